"""What Explain has on screen, as a slide and as a page."""

from msgspec.structs import replace

from raccer.api.demos import Subject, question_page
from raccer.documents.demos import QUESTION_VIEWS
from raccer_explorer.demos.pages import question_slide
from raccer_explorer.shell.workspace import AppState, Shown


def shown_question(app: AppState, wanted: str) -> Shown | None:
    """`wanted` is one of the views of a question."""
    stage, inquiry, playback = app.stage, app.inquiry, app.inquiry.playback
    explanation, replay = inquiry.explanation(), inquiry.current_replay
    answers = [each for name in inquiry.shown_methods if (each := inquiry.answer(name).current)]
    if explanation is None or not (answers or replay):
        return None
    views = [view for view in QUESTION_VIEWS if view != "search" or replay is not None]
    view = next((each for each in views if each == wanted), views[0])
    tree, stepping = replay.tree if replay else None, view == "search" and playback.stepping
    step = replay.step if replay and stepping else None
    playing = view != "search" or (playback.playing and playback.finished and not stepping)
    page = None
    if inquiry.revealed:
        methods = [name for name in inquiry.shown_methods if name in inquiry.results]
        page = question_page(view, explanation, methods)
        page = replace(page, step=step, playing=playing, caption="" if stepping else "$answer")
    settled = [each for each in answers if each.result.gives == "path"]
    settled = [each for each in settled if each.result.status != "not-found"] or answers
    return Shown(
        question_slide(view, stage.world, explanation, answers, tree),
        page,
        "" if view == "search" or not answers else settled[0].sentence,
        step,
        playing,
        Subject(stage.world, stage.agent),
        tree if inquiry.revealed else None,
        [*views[views.index(view) :], *views[: views.index(view)]],
        playback.seek if view == "search" else None,
        "Methods that are still at work are not on it." * inquiry.running,
    )
