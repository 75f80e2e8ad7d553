"""The four layouts of an explanation."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF

from raccer.core.errors import InputError
from raccer.core.replay import PHASES, Replay
from raccer.core.results import Result
from raccer.core.tree import SearchTree
from raccer.core.world import State, World
from raccer.english import counted
from raccer.formats.documents import Explanation
from raccer.reporting import wording
from raccer.reporting.metrics import METRICS
from raccer_explorer.drawing.answers import draw_counterfactual, draw_metric_rows, method_title
from raccer_explorer.drawing.pen import CENTRE, RIGHT, Pen
from raccer_explorer.drawing.states import aspect_of, draw_journey, draw_state
from raccer_explorer.drawing.tree import TreeDrawing, draw_legend
from raccer_explorer.drawing.tree_layout import TreeLayout
from raccer_explorer.figures.figure import TYPE, Figure, Frame
from raccer_explorer.figures.old_panels import GAP, WIDTH, Panel, column_count, panel_figure

FRAMES_PER_ACTION = 8
TREE_FRAMES = 48


class NothingToDraw(InputError):
    def __init__(self, what: str, explanation: Explanation) -> None:
        reasons = [result.note for result in explanation.results[:1]]
        super().__init__(" ".join([f"There is no {what} to draw.", *reasons]))


def question(explanation: Explanation) -> str:
    names = explanation.action_names
    chosen, target = names[explanation.chosen], names[explanation.target]
    return f"{explanation.agent.name} plays {chosen}. Why not {target}?"


def _state_picture(
    world: World, state: State, since: Sequence[State] = (), method: str = ""
) -> Callable[[Pen, QRectF], None]:
    return lambda pen, area: draw_state(pen, area, world, state, since, pen.theme.method(method))


def _fact_panel(world: World, explanation: Explanation) -> Panel:
    chosen = explanation.action_names[explanation.chosen]
    return Panel("Fact", _state_picture(world, explanation.state), f"It plays {chosen}")


def _answer_panel(world: World, explanation: Explanation, result: Result, title: str) -> Panel:
    picture = partial(draw_counterfactual, world=world, explanation=explanation, result=result)
    headline = wording.headline(explanation, result) if result.status == "found" else ""
    caption = wording.sentence(world, explanation, result)
    if result.status == "not-found":
        caption = caption.partition(" Try ")[0]  # The advice is for the user, not the reader.
    return Panel(title, picture, headline, caption, result.method)


def targets_figure(world: World, explanations: Sequence[Explanation]) -> Figure:
    """One fact, and the first result of each explanation of it."""
    first = explanations[0]
    panels = [_fact_panel(world, first)]
    for each in explanations:
        title = f"Why not {each.action_names[each.target]}?"
        panels += [_answer_panel(world, each, result, title) for result in each.results[:1]]
    return panel_figure("", panels, aspect_of(world, first.state), 4 if len(panels) == 4 else 3)


def methods_figure(world: World, explanation: Explanation) -> Figure:
    results = explanation.results
    panels = [_fact_panel(world, explanation)]
    panels += [_answer_panel(world, explanation, r, method_title(r.method)) for r in results]
    aspect = aspect_of(world, explanation.state)
    most = 4 if len(panels) == 4 else 3
    top = panel_figure(question(explanation), panels, aspect, most)
    if not any(result.status == "found" for result in results):
        return top
    line = TYPE + 8
    # Where the panels fill one row, each method's numbers stand right under it.
    aligned = column_count(len(panels), aspect, most) == len(panels)
    header = 0 if aligned else line

    def draw(pen: Pen, area: QRectF) -> None:
        top.draw(pen, area)
        table = area.adjusted(0, top.height + 8 + header, 0, 0)
        pitch = (area.width() + GAP) / len(panels)
        edges = [area.left() - GAP / 2 + pitch * count for count in range(1, len(panels) + 1)]
        draw_metric_rows(pen, table, results, edges, TYPE, centred=True)
        for result, left in zip(() if aligned else results, edges, strict=False):
            title, colour = method_title(result.method, short=True), pen.theme.method(result.method)
            pen.text(
                QRectF(left, table.top() - line, pitch, line), title, colour, TYPE, True, CENTRE
            )

    return Figure(top.width, top.height + 8 + header + line * len(METRICS), draw)


def path_result(explanation: Explanation) -> Result:
    for result in explanation.results:
        if result.actions:
            return result
    raise NothingToDraw("path", explanation)


def _step_words(world: World, explanation: Explanation, result: Result) -> list[tuple[str, str]]:
    """For the start and after each action: a title, and what happened."""
    names, states = explanation.action_names, (explanation.state, *result.path)
    words = [("Start", f"It plays {names[explanation.chosen]}.")]
    for done, action in enumerate(result.actions):
        happened = wording.happenings(world, states[done], action, states[done + 1])
        words.append((f"{done + 1}. {names[action]}", happened))
    return words


def storyboard_figure(world: World, explanation: Explanation) -> Figure:
    result = path_result(explanation)
    states, words = (explanation.state, *result.path), _step_words(world, explanation, result)
    panels = [
        Panel(title, _state_picture(world, state, states[:done][-1:], result.method), "", happened)
        for done, (state, (title, happened)) in enumerate(zip(states, words, strict=True))
    ]
    ending = wording.promise(explanation, result)
    panels[-1] = panels[-1]._replace(caption=", ".join(filter(None, [words[-1][1], ending])))
    columns = 4 if len(panels) <= 8 else 5
    return panel_figure(question(explanation), panels, aspect_of(world, states[0]), columns)


def path_animation(world: World, explanation: Explanation) -> Figure:
    result = path_result(explanation)
    states, words = (explanation.state, *result.path), _step_words(world, explanation, result)
    count, aspect = len(result.actions), aspect_of(world, states[0])
    width = 300 * max(1.0, aspect) ** 0.5

    def draw(pen: Pen, area: QRectF, position: float = count) -> None:
        colour = pen.theme.method(result.method)
        pen.text(
            QRectF(area.x(), area.y(), width, 22), question(explanation), None, TYPE, True, CENTRE
        )
        board = QRectF(area.x(), area.y() + 28, width, width / aspect)
        draw_journey(pen, board, world, states, position, colour)
        title, happened = words[int(np.ceil(position))]
        line = QRectF(area.x(), board.bottom() + 6, width, 20)
        pen.text(line, ": ".join(filter(None, [title, happened])), colour, TYPE, True, CENTRE)
        if position == count:
            ending = wording.promise(explanation, result)
            pen.text(line.translated(0, 20), ending, None, TYPE, align=CENTRE)

    frames = []
    for tick in range(count * FRAMES_PER_ACTION + 1):
        position = tick / FRAMES_PER_ACTION
        pause = 2000 if position == count else 500 if position.is_integer() else 40
        frames.append(Frame(partial(draw, position=position), pause))
    return Figure(width, width / aspect + 74, draw, frames)


def tree_figure(explanation: Explanation, tree: SearchTree, step: int | None = None) -> Figure:
    """The tree at a step, or at its end. Its frames show it grow to there."""
    whole = Replay(tree)
    layout = TreeLayout(whole, rows=24)
    last = whole.step if step is None else step
    names, size = explanation.action_names, TYPE - 1

    def draw(pen: Pen, area: QRectF, at: int = last) -> None:
        replay = Replay(tree)
        replay.seek(at)
        line = QRectF(area.x(), area.y(), area.width(), 22)
        pen.text(line, question(explanation), None, TYPE + 1, True)
        tally = f"{counted(replay.iteration_number, 'iteration')}, {counted(replay.nodes, 'state')}"
        if replay.best is not None:
            tally += f", best loss {tree.terms(replay.best).loss:.2f}"
        pen.text(line.translated(0, 20), tally, pen.theme.muted, size, align=RIGHT)
        TreeDrawing(replay, layout, area.adjusted(0, 42, 0, -26), names, size=size).draw(pen)
        legend = QRectF(area.x(), area.bottom() - 20, area.width(), 20)
        draw_legend(pen, legend, tree.method, names[explanation.target], size)

    # Most of what shows happens early, so the frames speed up.
    iterations = np.geomspace(1, max(1, last // PHASES), TREE_FRAMES).round().astype(int)
    steps = sorted({0, *(min(last, count * PHASES) for count in iterations.tolist()), last})
    frames = [Frame(partial(draw, at=at), 2500 if at == last else 160) for at in steps]
    return Figure(WIDTH + 20, 110 + min(520, max(120, layout.rows * 14)), draw, frames)
