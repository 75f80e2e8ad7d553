"""Takes a page's question to Explain, or its episode to Review. Undo leads back."""

from collections.abc import Callable
from functools import partial

from raccer.api.demos import Library, state_of
from raccer.core.jobs import Job, Progress
from raccer.documents.attachments import Files
from raccer.documents.demos import Page
from raccer.simulate.episodes import replaying
from raccer_explorer.shell.selection import first_state, ready
from raccer_explorer.shell.workspace import AppState, ReviewRequest


def explore(app: AppState, page: Page, files: Files, library: Library) -> None:
    app.load("Loading the page", _loading(app, page, files, library), lambda show: show())


def _loading(app: AppState, page: Page, files: Files, library: Library) -> Job[Callable[[], None]]:
    yield Progress("Loading", 0, 1)
    subject = library.subject(page, files)
    world, agent = subject.world, subject.needed_agent()
    state, request = state_of(page, world) or first_state(world), None
    target = None if page.target is None else world.read_action(page.target)
    if page.view == "review":
        review = yield from library.reviewing(page, subject)
        episode = yield from replaying(world, agent, review.episode)
        state, request = episode.start, ReviewRequest(episode, review.goal)
    select = partial(app.stage.select, *ready(world, agent, state))

    def show() -> None:
        select()
        if request is not None:
            app.take_to_review(request)
        else:
            app.inquiry.configure(next(iter(page.methods), app.inquiry.method), page.settings)
            app.take_to_explain(state, target)

    return show
