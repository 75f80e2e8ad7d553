"""The cards that show a finding: its plot or map, its endings and its returns."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QComboBox,
    QMenu,
    QStackedLayout,
    QWidget,
)

from raccer_explorer.diagnose.paint_policy_map import MapScene
from raccer_explorer.diagnose.policy_map import MapView
from raccer_explorer.diagnose.views import Axes, Chart, View
from raccer_explorer.paint.plot_view import PlotView
from raccer_explorer.paint.plots import Spot
from raccer_explorer.paint.tables import Table, draw_table
from raccer_explorer.paint.theme import SMALL, TITLE
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    Gallery,
    button,
    column,
    fix_size,
    label,
    menu_button,
    row,
    tip,
)

SEEDS_OFFERED = 20


class SmallPrint(Canvas):
    """One line, which gives way where there is too little room."""

    def __init__(self, text: str = "") -> None:
        super().__init__(lambda pen, area: pen.text(area, self.text, pen.theme.muted, SMALL))
        fix_size(self, height=20)
        self.say(text)

    def say(self, text: str) -> None:
        self.text = text
        self.setAccessibleName(text)
        self.setToolTip(tip(text))
        self.update()


class _ChartView(PlotView):
    review_wanted = Signal(object)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.chart: Chart | None = None
        self.clicked.connect(self._clicked)

    def show_chart(self, chart: Chart | None, waiting: str = "") -> None:
        self.chart, self.waiting = chart, waiting
        self.show_plot(chart.plot if chart else None)

    def _clicked(self, spot: Spot) -> None:
        if self.chart is not None and (seed := self.chart.seed_at(spot)) is not None:
            self.review_wanted.emit(seed)


class Evidence(QWidget):
    """A plot, a map or some states, above the endings and the returns."""

    review_wanted = Signal(object)
    """With a seed."""
    rule_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.view: View | None = None
        self.table = Table([])
        self.heading, self.hint = label(role="title"), SmallPrint()
        self.axes = QComboBox(), QComboBox()
        self.trails, self.map = _ChartView("The episodes' paths"), MapView()
        self.gallery = Gallery("States where the two disagree")
        self._main = QStackedLayout()
        for widget in (self.trails, self.map, self.gallery):
            self._main.addWidget(widget)
        for box, name in zip(self.axes, "xy", strict=True):
            box.setAccessibleName(f"The {name} axis")
            box.activated.connect(self._plot_anew)
            fix_size(box, 150)
        self.table_heading, self.table_hint = label(role="title"), label(role="muted")
        self._numbers = Canvas(lambda pen, area: draw_table(pen, area, self.table, TITLE - 1, 36))
        self.use = button("Use the agent with this rule", self.rule_wanted.emit, "primary")
        self.review = menu_button("Review an episode", self._list_seeds)
        self.returns_heading, self.returns = label(role="title"), _ChartView("Returns")
        for chart in (self.trails, self.returns):
            chart.review_wanted.connect(self.review_wanted)
        main = Card(row(self.heading, (self.hint, 1), *self.axes), (self._main, 1))
        numbers = Card(
            row(self.table_heading, self.table_hint, None),
            (self._numbers, 1),
            row(self.review, None, self.use),
        )
        below = row((numbers, 1), (Card(self.returns_heading, (self.returns, 1)), 1))
        self.setLayout(column((main, 58), (below, 42)))

    @property
    def chosen_axes(self) -> Axes:
        return self.axes[0].currentIndex(), self.axes[1].currentIndex()

    @property
    def scene(self) -> MapScene | None:
        return self.map.map.current if self._main.currentWidget() is self.map else None

    def show_view(self, view: View, can_play: bool, waiting: str) -> None:
        """A later state of what is on show keeps its axes and its zoom."""
        earlier, self.view, self.table = self.view, view, view.table()
        self._numbers.setAccessibleName("; ".join(" ".join(cells) for cells in view.rows()))
        self._numbers.update()
        title, seeds = view.table_heading
        self.table_heading.setText(title)
        self.table_hint.setText(seeds)
        self.use.setVisible(can_play and view.finding is not None and view.finding.kind == "rule")
        self.review.setVisible(can_play and bool(view.seeds))
        self.returns.show_chart(returns := view.returns())
        self.returns_heading.setText(returns.title if returns else "Returns")
        same = earlier and (earlier.finding, earlier.axis_names) == (view.finding, view.axis_names)
        if not same:
            for box, name, usual in zip(self.axes, "xy", view.usual_axes, strict=True):
                box.clear()
                box.addItems([f"{name}: {each}" for each in view.axis_names])
                box.setCurrentIndex(usual)
            self.returns.show_whole()
            self.trails.show_whole()
        self.trails.show_chart(view.trails(self.chosen_axes), waiting)
        hint = "; ".join(filter(None, [view.hint, "click one to review it" * can_play]))
        self._turn_to(self.trails, view.heading, hint if view.axis_names else "")

    def forget_world(self) -> None:
        """So that it can be freed."""
        self.map.map.set(None)
        self.gallery.show_tiles(())

    def show_map(self, scene: MapScene, seed: int) -> None:
        self.map.show_scene(scene)
        hint = f"on a board from seed {seed}; click a cell to ask why not"
        self._turn_to(self.map, "What it plays in each cell", hint)

    def show_gallery(self, names: Sequence[str], has_tiles: bool) -> None:
        hint = f"the action of {' or of '.join(names)}; click one to ask why not" * has_tiles
        self._turn_to(self.gallery if has_tiles else self.trails, "Where they disagree", hint)

    def _turn_to(self, widget: QWidget, heading: str, hint: str) -> None:
        self._main.setCurrentWidget(widget)
        self.heading.setText(heading)
        self.hint.say(hint)
        for box in self.axes:
            box.setVisible(widget is self.trails and box.count() > 2)

    def _plot_anew(self) -> None:
        if self.view is not None:
            self.trails.show_chart(self.view.trails(self.chosen_axes))
            self.trails.show_whole()

    def _list_seeds(self, menu: QMenu) -> None:
        assert self.view is not None
        for seed in self.view.seeds[:SEEDS_OFFERED]:
            menu.addAction(self.view.describe(seed), partial(self.review_wanted.emit, seed))
