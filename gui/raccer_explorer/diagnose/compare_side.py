"""One of two compared agents: its action in the state, and its counterfactual."""

from functools import partial

from PySide6.QtCore import QRectF

from raccer.core.english import action_name
from raccer.core.jobs import Progress
from raccer.documents.results import Result
from raccer.whynot.problem import Problem
from raccer_explorer.diagnose.comparing import Report, reporting
from raccer_explorer.explain.painting import draw_counterfactual, method_title
from raccer_explorer.paint.decisions import draw_move
from raccer_explorer.paint.panels import Panel
from raccer_explorer.paint.pen import CENTRE, Pen, draw_message, text_height
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import BODY, SMALL
from raccer_explorer.shell.controls import Canvas, Card, button, label, row
from raccer_explorer.shell.workspace import AppState

LEAST_WORDS = 210
"""The width kept for the text beside the pictures."""
LABEL_HEIGHT, READINGS_HEIGHT, GAP = 20, 110, 16


class Side(Card):
    def __init__(self, app: AppState, channel: str) -> None:
        self._app, self._channel = app, channel
        self.query: Problem | None = None
        self.report: Report | None = None
        self._name = self._target = self._fault = ""
        self.title, self._canvas = label(role="title"), Canvas(self._draw)
        self.explain = button("Explain", self._explain, "link", "Watch this agent's search.")
        super().__init__(row(self.title, None, self.explain), (self._canvas, 1))

    @property
    def result(self) -> Result | None:
        """While the search goes on, its best so far."""
        return self.report.answer.result if self.report and self.report.answer else None

    def forget(self) -> None:
        self.query, self.report, self._fault = None, None, ""

    def ask(self, query: Problem, name: str) -> None:
        self.forget()
        self.query, self._name = query, name
        self._target = action_name(query.world.action_names, query.target)
        self.title.setText(name)
        self._canvas.update()
        self._app.jobs.start(
            self._channel, reporting(query), self._show, self._progressed, self._failed
        )

    def _progressed(self, progress: Progress) -> None:
        if isinstance(progress.detail, Report) and progress.detail is not self.report:
            self._show(progress.detail)

    def _show(self, report: Report) -> None:
        self.report = report
        self.title.setText(f"{self._name} {report.plays}")
        self._canvas.update()

    def _failed(self, error: Exception) -> None:
        self._fault = str(error)
        self._canvas.update()
        self._app.jobs.failed.emit(error)

    def _explain(self) -> None:
        if (query := self.query) is not None:
            self._app.take_to_explain(query.state, query.target, query.agent)

    def tiles(self) -> list[Panel]:
        """The state that was asked about, and the answer."""
        query, report = self.query, self.report
        assert query is not None
        action, plays = (report.action, report.plays) if report else (None, "")
        picture = partial(draw_move, world=query.world, state=query.state, action=action)
        fact, title = Panel(self._name, picture, caption=plays), f"Why not {self._target}?"
        if report is None or (answer := report.answer) is None:
            waiting = "The search failed" if self._fault else "Searching…"
            return [fact, Panel(title, partial(draw_message, title=waiting, text=""))]
        found = partial(
            draw_counterfactual,
            world=query.world,
            explanation=answer.question,
            result=answer.result,
        )
        return [fact, Panel(title, found, caption=answer.sentence)]

    def labels(self) -> tuple[str, str]:
        """Of the two pictures."""
        is_found = self.result is None or self.result.counterfactual is not None
        return (
            "Where it is now",
            f"Where it would play {self._target}" if is_found else "The answer",
        )

    def _draw(self, pen: Pen, area: QRectF) -> None:
        if self.query is None:
            return
        presenter, state = presenter_of(self.query.world), self.query.state
        aspect, room = presenter.aspect(state), area.height() - LABEL_HEIGHT
        width = min(room * aspect, (area.width() - LEAST_WORDS) / 2 - GAP)
        height = min(room, width / aspect + (0 if presenter.board else READINGS_HEIGHT))
        top = (room - height) / 2
        for place, (tile, text) in enumerate(zip(self.tiles(), self.labels(), strict=True)):
            line = QRectF(place * (width + GAP), top, width, LABEL_HEIGHT - 2)
            pen.text(line, text, pen.theme.muted, SMALL, align=CENTRE)
            tile.picture(pen, QRectF(line.x(), top + LABEL_HEIGHT, width, height))
        self._draw_words(pen, area.adjusted(2 * (width + GAP), 0, 0, 0))

    def _draw_words(self, pen: Pen, area: QRectF) -> None:
        muted, report = pen.theme.muted, self.report
        lines: list[tuple[str, str | None, int, bool, int]] = []
        if report and report.own_way:
            lines.append(("Left alone, in one run", muted, SMALL, False, 2))
            lines.append((report.own_way, None, BODY, False, 14))
        if report and (answer := report.answer):
            lines.append((f"Why not {self._target}?", muted, SMALL, False, 2))
            lines.append((answer.sentence, None, BODY, True, 2))
            lines.append((self._source(answer.result), muted, SMALL, False, 2))
        lines.append((self._fault, pen.theme.bad, BODY, False, 0))
        needed = sum(
            text_height(text, area.width(), size, bold) + gap for text, _, size, bold, gap in lines
        )
        area.setTop(max(0.0, (area.height() - needed) / 2))
        for text, colour, size, bold, gap in lines:
            area.setTop(area.top() + pen.paragraph(area, text, colour, size, bold) + gap)

    def _source(self, result: Result) -> str:
        if result.status == "already":
            return ""
        loss = "" if result.loss is None else f", loss {result.loss:.2f}"
        so_far = ". Still searching…" if self._app.jobs.busy(self._channel) else ""
        return f"{method_title(result.method)}{loss}{so_far}"
