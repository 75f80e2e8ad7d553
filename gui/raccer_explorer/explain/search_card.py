"""Step 3: watch the search, weigh the alternatives, see the risk."""

from collections.abc import Sequence

from msgspec.structs import replace
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QResizeEvent, QShortcut
from PySide6.QtWidgets import QStackedLayout, QTabBar, QWidget

from raccer.core.settings import Settings
from raccer.documents.results import Alternative, Result
from raccer.text.wording import promise, route, short_percent
from raccer_explorer.explain.answer_cards import BUTTON_ROOM, OfferingCanvas
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.painting import NO_AGENT, draw_endings
from raccer_explorer.explain.searches import Answer, Attempt, Walk, start_trial
from raccer_explorer.explain.tree.view import Inspector, Timeline, TreeView
from raccer_explorer.paint.pen import CENTRE, LEFT, RIGHT, Pen, dim, draw_message
from raccer_explorer.paint.plots import Axes, span_of
from raccer_explorer.paint.theme import BODY, SMALL
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    button,
    column,
    fix_size,
    grid,
    label,
    panel,
    quietly,
    row,
    slider,
)
from raccer_explorer.shell.playhead import Transport
from raccer_explorer.shell.selection import Stage

Way = Result | Alternative
HEADER = ("Point at one to play it", "Actions", "Works", "Own way", "Loss")
NUMBER_WIDTH = 62
LIST_SHARE = 0.62
ROWS = 7
"""The header, and the longest list."""


def way_area(area: QRectF, place: int, count: int) -> QRectF:
    """Place −1 is the header."""
    height = min(36.0, area.height() / max(ROWS, count + 1))
    width = area.width() * (LIST_SHARE if count > 1 else 1)
    return QRectF(area.x(), area.y() + (place + 1) * height, width, height)


def way_points(area: QRectF, ways: Sequence[Way]) -> list[QPointF]:
    """Where each is in the chart. A single answer has no chart."""
    if len(ways) < 2:
        return []
    axes = _axes(area, ways)
    return [axes.at(len(way.actions), 100 * _works(way)) for way in ways]


def draw_alternatives(
    pen: Pen,
    area: QRectF,
    names: Sequence[str],
    ways: Sequence[Way],
    colour: str,
    lit: int | None = None,
) -> None:
    """The first of `ways` is the answer."""
    theme, count = pen.theme, len(ways)
    _draw_row(pen, way_area(area, -1, count), HEADER, theme.muted, SMALL)
    for place, way in enumerate(ways):
        line = way_area(area, place, count)
        if place == lit:
            pen.box(line, theme.tint(colour))
        cells = (
            f"{place + 1}.  {route(names, way.actions)}",
            str(len(way.actions)),
            short_percent(_works(way)),
            short_percent(1 - (way.fidelity or 0)),
            f"{way.loss or 0:.2f}",
        )
        _draw_row(pen, line, cells, None, BODY, bold=place == 0)
    if count == 1:
        alone = "The search met no other path that is shorter, surer or more like the agent."
        pen.text(way_area(area, 1, count).adjusted(6, 0, 0, 0), alone, theme.muted, SMALL)
        return
    _axes(area, ways).draw(pen, "Actions (larger dots are more like the agent)", "Works, %")
    for place, at in reversed(list(enumerate(way_points(area, ways)))):
        solid, radius = place == (lit or 0), 8 + 6 * (1 - (ways[place].fidelity or 0))
        pen.dot(at, radius, colour if solid else theme.card, colour, 1.5)
        number = QRectF(at.x() - 8, at.y() - 8, 16, 16)
        pen.text(number, str(place + 1), theme.card if solid else colour, 11, True, CENTRE)


def _works(way: Way) -> float:
    return 1 - (way.uncertainty or 0)


def _axes(area: QRectF, ways: Sequence[Way]) -> Axes:
    chances = [100 * _works(way) for way in ways]
    longest = max(len(way.actions) for way in ways)
    plot = area.adjusted(area.width() * LIST_SHARE + 20, 0, 0, 0)
    return Axes(plot, (0, longest + 2), span_of([*chances, min(chances) - 5, 100]))


def _draw_row(
    pen: Pen, line: QRectF, cells: Sequence[str], colour: str | None, size: int, bold: bool = False
) -> None:
    pen.line([line.bottomLeft(), line.bottomRight()], pen.theme.border)
    first, *numbers = cells
    pen.paragraph(
        line.adjusted(6, 0, -len(numbers) * NUMBER_WIDTH, 0), first, colour, size, bold, LEFT
    )
    for place, cell in enumerate(reversed(numbers)):
        pen.text(line.adjusted(0, 0, -6 - place * NUMBER_WIDTH, 0), cell, colour, size, bold, RIGHT)


STEPS_PER_WEIGHT = 10
REACH = 14
"""How near a point of the chart the pointer must come."""


class AlternativesList(OfferingCanvas):
    run_wanted = Signal(object)
    """The Walk of the answer that is pointed at, or None."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__(stage, inquiry)
        self.answers: list[Way] = []
        self._lit: int | None = None
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName("Alternatives. Up and down play each.")
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        answer = self._inquiry.path_answer().shown
        result = answer.result if answer else None
        answers: list[Way] = [result, *result.alternatives] if result and result.actions else []
        if answers != self.answers:
            self.answers, self._lit = answers, None

    def row_area(self, place: int) -> QRectF:
        return way_area(self.area(), place, len(self.answers))

    def draw(self, pen: Pen, area: QRectF) -> None:
        held, names = self._inquiry.path_answer(), self._stage.world.action_names
        if held.shown is None or not self.answers:
            self.draw_empty(pen, area, "", "Shorter, surer and more natural paths show here.")
            return
        dim(pen, held.dimmed)
        colour = pen.theme.method(held.shown.result.method)
        draw_alternatives(pen, area, names, self.answers, colour, self._lit)

    def _light(self, place: int | None) -> None:
        if place != self._lit:
            self._lit = place
            self.run_wanted.emit(None if place is None else self._run_of(self.answers[place]))
            self.update()

    def _run_of(self, way: Way) -> Walk:
        answer = self._inquiry.path_answer().shown
        assert answer is not None
        return Walk(way.actions, way.path, promise(answer.question, way))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at, points = self.point(event), way_points(self.area(), self.answers)
        near = [place for place in range(len(self.answers)) if self.row_area(place).contains(at)]
        near += [p for p, point in enumerate(points) if (point - at).manhattanLength() < REACH]
        self._light(near[0] if near else None)

    def leaveEvent(self, event: QEvent) -> None:
        self._light(None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.answers and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            step = 1 if event.key() == Qt.Key.Key_Down else -1
            self._light(((self._lit or 0) + step) % len(self.answers))
        else:
            super().keyPressEvent(event)


class WeightSliders(QWidget):
    edited = Signal(Settings)

    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__()
        self._inquiry = inquiry
        self._names = ("Short", "Like the agent", "Reliable", "Works at least")
        self.sliders = [slider(0, 5 * STEPS_PER_WEIGHT, name) for name in self._names[:3]]
        self.sliders.append(slider(0, 100, self._names[3]))
        self._labels = [label(role="muted") for _ in self._names]
        table = grid(0)
        table.setHorizontalSpacing(22)
        for place, (caption, control) in enumerate(zip(self._labels, self.sliders, strict=True)):
            table.addWidget(caption, 0, place)
            table.addWidget(control, 1, place)
            table.setColumnStretch(place, 1)
            caption.setMinimumWidth(150)
            control.valueChanged.connect(lambda value, place=place: self._moved(place, value))
        self.setLayout(table)
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        settings = self._inquiry.settings
        values = [*(w * STEPS_PER_WEIGHT for w in settings.weights), settings.min_certainty * 100]
        texts = [*(f"× {weight:g}" for weight in settings.weights), f"{values[-1]:.10g}%"]
        for place, control in enumerate(self.sliders):
            with quietly(control):
                control.setValue(round(values[place]))
            self._labels[place].setText(f"{self._names[place]}  {texts[place]}")

    def _moved(self, place: int, value: int) -> None:
        settings = self._inquiry.settings
        if place == len(settings.weights):
            self.edited.emit(replace(settings, min_certainty=value / 100))
            return
        weights = list(settings.weights)
        weights[place] = value / STEPS_PER_WEIGHT
        if any(weights):
            self.edited.emit(replace(settings, weights=tuple(weights)))
        else:
            self._refresh()


class Endings(OfferingCanvas):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__(stage, inquiry)
        self.setAccessibleName("The likeliest end states")

    def draw(self, pen: Pen, area: QRectF) -> None:
        held = self._inquiry.path_answer()
        if held.shown is None or not held.shown.result.endings:
            self.draw_empty(pen, area, "", "The ways that a path can turn out show here.")
            return
        question, endings = held.shown.question, held.shown.result.endings
        dim(pen, held.dimmed)
        draw_endings(pen, area, self._stage.world, question.state, question.target, endings)


class Trial(QWidget):
    """Plays the path at random, and counts how often it works."""

    tried = Signal(object)
    """The Walk."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self._answer: Answer | None = None
        self._tries: list[bool] = []
        self.tally = label(role="muted")
        self.try_it = button("Try it", self._try, "primary", "Play the path once, at random.")
        self.setLayout(row(self.tally, self.try_it))
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        held = self._inquiry.path_answer()
        if held.current is not self._answer:
            self._answer, self._tries = held.current, []
            self.tally.clear()
        self.try_it.setEnabled(bool(held.shown and held.shown.result.actions and self._stage.agent))

    def _try(self) -> None:
        stage = self._stage
        if stage.agent is not None and self._answer is not None:
            start_trial(self._inquiry.jobs, stage.world, stage.agent, self._answer, self._show)

    def _show(self, attempt: Attempt) -> None:
        if attempt.answer is self._answer:
            self._tries.append(attempt.worked)
            self.tally.setText(f"It worked in {sum(self._tries)} of {len(self._tries)}")
            self.tried.emit(attempt.run)


PAGES = {"search": "3  Watch the search", "alternatives": "Alternatives", "risk": "Risk"}
INSPECTOR_WIDTH = 250


class NoTree(OfferingCanvas):
    """What stands where there is no tree, with a button for the next step."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__(stage, inquiry)
        self.another = button("Try another state", stage.randomise, "primary")
        self.another.setParent(self)
        inquiry.changed.connect(self._offer_another)
        self._offer_another()

    @property
    def _settled_without_search(self) -> bool:
        result = self._inquiry.results.get(self._inquiry.method)
        settled = result is not None and result.status in ("impossible", "already")
        return settled and self._stage.agent is not None

    def _offer_another(self) -> None:
        self.another.setVisible(self._settled_without_search and self.next_step.isHidden())

    def words(self) -> tuple[str, str]:
        inquiry = self._inquiry
        result = inquiry.results.get(inquiry.method)
        if self._stage.agent is None:
            saved = "A saved answer", "The search cannot be shown without its agent."
            return NO_AGENT if result is None else saved
        if not inquiry.asked:
            return "The search grows its tree here", ""
        if self._settled_without_search:
            return "This needed no search", ""
        if inquiry.preferences.fault or (result is not None and result.status != "found"):
            return "There is no search to show", ""
        return "Getting ready…", ""

    def draw(self, pen: Pen, area: QRectF) -> None:
        offering = self.another.isVisible() or self.next_step.isVisible()
        draw_message(pen, area, *self.words(), room_below=BUTTON_ROOM * offering)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        size, middle = self.another.sizeHint(), self.rect().center()
        self.another.resize(size)
        self.another.move(middle.x() - size.width() // 2, middle.y() + size.height() // 2)


def _draw_divider(pen: Pen, area: QRectF) -> None:
    pen.box(area, pen.theme.border, radius=0)


class SearchCard(Card):
    run_wanted = Signal(object)
    """A Walk to play on the answer's card, or None for the answer itself."""

    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        self._inquiry, playback = inquiry, inquiry.playback
        self.tabs = QTabBar(expanding=False)
        self.transport = Transport(playback, "a whole iteration")
        hint = "Skip the iterations that add no node (N)"
        self.expansion = button("Next expansion", playback.next_expansion, hint=hint)
        self.transport.add_button(self.expansion)
        for key, jump in (("N", playback.next_expansion), ("B", playback.next_better)):
            QShortcut(QKeySequence(key), self.transport).activated.connect(jump)
        self.tree, self.timeline = TreeView(stage, inquiry), Timeline(playback)
        self.inspector, self.no_tree = Inspector(stage, inquiry), NoTree(stage, inquiry)
        self.inspector.setMinimumWidth(INSPECTOR_WIDTH)
        divider = Canvas(_draw_divider)
        fix_size(divider, width=1)
        self.fit = button("Fit", self.tree.fit, "link", "Show the whole tree again (Esc)")
        tree = column((self.tree, 1), row((self.timeline, 1), self.fit), gap=0)
        self._search = QStackedLayout()
        self._search.addWidget(self.no_tree)
        self._search.addWidget(panel(row((tree, 3), divider, (self.inspector, 1), gap=9)))
        self.alternatives, self.weights = AlternativesList(stage, inquiry), WeightSliders(inquiry)
        self.trial = Trial(stage, inquiry)
        self._pages = QStackedLayout()
        pages = (
            self._search,
            column((self.alternatives, 1), self.weights),
            column((Endings(stage, inquiry), 1)),
        )
        for title, page in zip(PAGES.values(), pages, strict=True):
            self.tabs.addTab(title)
            self._pages.addWidget(panel(page))
        super().__init__(row(self.tabs, None, self.transport, self.trial), (self._pages, 1))
        self.body.setContentsMargins(12, 4, 12, 6)
        self.tabs.currentChanged.connect(self._turn_page)
        self.tree.carried.connect(self.inspector.show_carried)
        self.tree.looked_at.connect(self.inspector.show_node)
        self.alternatives.run_wanted.connect(self.run_wanted)
        self.trial.tried.connect(self.run_wanted)
        self.weights.edited.connect(lambda settings: inquiry.configure(inquiry.method, settings))
        playback.replaced.connect(self._refresh)
        self._turn_page(0)

    def placeholder(self) -> tuple[str, str]:
        return self.no_tree.words()

    def _turn_page(self, place: int) -> None:
        page = list(PAGES)[place]
        self._pages.setCurrentIndex(place)
        self.transport.setVisible(page == "search")
        self.trial.setVisible(page == "risk")
        if page != "search" and self._inquiry.playback.replay is not None:
            self._inquiry.playback.skip_to_end()
        self.run_wanted.emit(None)
        self._refresh()

    def _refresh(self) -> None:
        self._search.setCurrentIndex(self._inquiry.playback.replay is not None)
