import asyncio
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from raccer.core.jobs import finish
from raccer_explorer.export.files import Look, image_of, saving
from raccer_explorer.paint.layout import Figure
from raccer_explorer.paint.plot_view import PlotView, draw_plot
from raccer_explorer.paint.plots import Curve, Dots, Lane, Plot, cells, histogram
from raccer_explorer.paint.theme import DARK, LIGHT

NAME = "<b>a & b</b>"
STEPS = np.arange(101)


def lanes():
    curve = Curve(STEPS[::5], STEPS[::5] * 2, colour="bad", name=NAME, width=4)
    played = cells([STEPS < 50, STEPS >= 50], "good")
    return Plot(
        [Lane("height", [curve, Dots([20], [150])]), Lane("played", [played], rows=["UP", NAME])],
        "Step",
        (0, 100),
        whole_x=True,
    )


@pytest.fixture
def view(qtbot, loop):
    view = PlotView("A plot")
    qtbot.addWidget(view)
    view.show_plot(lanes())
    view.resize(700, 400)
    view.show()
    qtbot.waitUntil(lambda: view.graphics is not None, timeout=20_000)
    return view


def scroll(view, at):
    none, plain = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    port, phase = view.graphics.viewport(), Qt.ScrollPhase.NoScrollPhase
    turn = QWheelEvent(
        at, port.mapToGlobal(at), QPoint(), QPoint(0, 360), none, plain, phase, False
    )
    QApplication.sendEvent(port, turn)


def test_a_lane_that_comes_back_has_its_names_again(view):
    before = view.grab().toImage()
    view.show_plot(Plot(lanes().lanes[:1]))
    view.show_plot(lanes())
    assert view.grab().toImage() == before


def test_lanes_zoom_and_pan_together_and_one_click_shows_the_whole(view):
    port, clicks = view.graphics.viewport(), []
    view.clicked.connect(clicks.append)
    assert view.span == (0, 100) and not view.whole.isVisible()
    scroll(view, view.place_of(60, 1, lane=1))
    low, high = view.span
    assert 0 < low < 60 < high < 100
    assert view.place_of(70, 0, 0).x() == view.place_of(70, 0, 1).x()
    start = view.place_of(60, 100).toPoint()
    QTest.mousePress(port, Qt.MouseButton.LeftButton, pos=start)
    for across in (30, 60):
        QTest.qWait(15)
        QTest.mouseMove(port, start + QPoint(across, 0))
    QTest.mouseRelease(port, Qt.MouseButton.LeftButton, pos=start + QPoint(60, 0))
    QTest.qWait(5)
    panned = view.span
    assert panned[0] < low and panned[1] - panned[0] == pytest.approx(high - low) and not clicks
    view.show_plot(lanes())
    assert view.span == pytest.approx(panned)
    QTest.mouseClick(view.whole, Qt.MouseButton.LeftButton)
    assert view.span == (0, 100) and not view.whole.isVisible()


def test_it_says_what_is_under_the_pointer_and_reports_a_click_there(view, qtbot):
    port = view.graphics.viewport()
    QTest.mouseMove(port, (view.place_of(40, 80) + QPointF(0, 1)).toPoint())
    assert view.readout.text().splitlines() == [NAME, "Step 40", "height 80"]
    assert view.readout.textFormat() == Qt.TextFormat.PlainText
    with qtbot.waitSignal(view.clicked) as heard:
        QTest.mouseClick(port, Qt.MouseButton.LeftButton, pos=view.place_of(70.5, 1, 1).toPoint())
    spot = heard.args[0]
    assert (spot.lane, int(spot.x), round(spot.y)) == (1, 70, 1)
    assert spot.mark is view.plot.lanes[1].marks[0]


def test_marks_are_drawn_where_their_values_are(view):
    image = view.grab().toImage()
    for colour, place in ((LIGHT.bad, (30, 60, 0)), (LIGHT.good, (25, 0, 1))):
        assert image.pixelColor(view.place_of(*place).toPoint()) == QColor(colour)
    assert image.pixelColor(view.place_of(75, 0, 1).toPoint()) != QColor(LIGHT.good)


def figure_of(plot):
    return Figure(600, 300, lambda pen, area: draw_plot(pen, area, plot))


def test_a_figure_made_in_a_worker_has_the_axes_and_names_as_text(loop, tmp_path):
    job = saving(figure_of(lanes()), tmp_path / "plot.svg", Look())
    asyncio.set_event_loop(loop)
    loop.run_until_complete(asyncio.to_thread(finish, job))
    root = ElementTree.parse(tmp_path / "plot.svg").getroot()
    texts = [each.text for each in root.findall(".//{*}text")]
    assert {"height", "Step", "UP", "100", "200"} <= set(texts) and texts.count(NAME) == 2
    assert root.find(".//{*}image") is None


def test_a_figure_s_curves_take_its_theme_and_grow_with_its_resolution(loop):
    def share(dpi):
        image = image_of(figure_of(lanes()), Look("dark", dpi=dpi))
        pixels = np.frombuffer(image.constBits(), np.uint32)
        return np.mean(pixels == QColor(DARK.bad).rgba())

    assert share(384) == pytest.approx(share(192), rel=0.2) != 0


def test_a_plot_is_the_same_whatever_was_drawn_before_it(loop):
    def after_a_dot(pen, area):
        pen.dot(QPointF(-50, -50), 5, LIGHT.accent, LIGHT.bad, 6)
        draw_plot(pen, area, lanes())

    look = Look(dpi=96)
    assert image_of(Figure(600, 300, after_a_dot), look) == image_of(figure_of(lanes()), look)


@pytest.mark.parametrize("values", [[], [np.nan], [3.0], [1e15, 1e15], [-np.inf, 1e-9, 2e-9]])
def test_any_values_can_be_shown(view, values):
    x = np.arange(len(values))
    plot = Plot([Lane("", [Curve(x, values), Dots(x, values)])], zooms_y=True)
    view.show_plot(plot)
    view.grab()
    low, high = plot.lanes[0].whole
    assert all(low < value < high for value in values if np.isfinite(value))
    assert not image_of(figure_of(plot), Look(dpi=48)).isNull()


def test_histograms_and_maps_hold_their_values():
    assert histogram([0, 1, 1, 5], [0, 2, 4, 6]).sides[3].tolist() == [3, 0, 1]
    sides = cells([[0, 1, 1, 0], [1, 0, 0, 1]], "good").sides
    assert np.transpose(sides).tolist() == [[1, 3, -0.5, 0.5], [0, 1, 0.5, 1.5], [3, 4, 0.5, 1.5]]


def test_pyqtgraph_is_not_imported_with_the_window():
    code = (
        "import sys, raccer_explorer.window.main_window, raccer_explorer.paint.plot_view;"
        "sys.exit('pyqtgraph' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_click_on_a_plot_that_is_taken_away_at_once_is_dropped(view, qtbot):
    spots = []
    view.clicked.connect(spots.append)
    for plot in (lanes(), None):
        at = view.place_of(50, 100).toPoint()
        QTest.mouseClick(view.graphics.viewport(), Qt.MouseButton.LeftButton, pos=at)
        view.show_plot(plot)
        qtbot.wait(10)
    assert len(spots) == 1
