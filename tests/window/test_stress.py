"""Random use while jobs run. RACCER_STRESS=5000 makes the long form."""

import asyncio
import os
import random

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QDialog,
    QPushButton,
    QSlider,
    QTabBar,
    QWidget,
)

import raccer
from raccer.formats import demos
from raccer_explorer.controls import Canvas
from raccer_explorer.window.export_dialog import ExportDialog

ACTS = int(os.environ.get("RACCER_STRESS", 250))
KEY = Qt.Key
KEYS = [
    *(KEY.Key_Left, KEY.Key_Right, KEY.Key_Up, KEY.Key_Down, KEY.Key_Return, KEY.Key_Delete),
    *(KEY.Key_Home, KEY.Key_End, KEY.Key_Escape, KEY.Key_Plus, KEY.Key_1, KEY.Key_3, KEY.Key_R),
    *(KEY.Key_K, KEY.Key_B, KEY.Key_Comma, KEY.Key_Period, KEY.Key_PageDown),
]
WORLDS = ["gridworld", "frozen-lake", "gridworld-published", "Taxi-v4", "CartPole-v1"]


class Monkey:
    def __init__(self, user, seed, folder):
        self.user, self.window, self.folder = user, user.window, folder
        self.random, self.checked = random.Random(seed), None

    def any_visible(self, *kinds):
        widgets = [
            widget
            for widget in self.window.findChildren(QWidget)
            if isinstance(widget, kinds)
            and widget.isVisible()
            and not (isinstance(widget, QPushButton) and widget.menu())
        ]
        return self.random.choice(widgets or [self.window])

    def spot(self, widget):
        return QPointF(
            self.random.random() * widget.width(), self.random.random() * widget.height()
        )

    def click(self):
        widget = self.any_visible(QAbstractButton, QSlider, QTabBar, Canvas)
        self.user.click(widget, self.spot(widget))

    def drag(self):
        widget = self.any_visible(Canvas)
        self.user.drag(widget, *(self.spot(widget) for _ in range(3)))

    def poke_tree(self):
        if (viewport := self.window.explain.watch.tree).isVisible():
            self.user.hover(viewport, spot := self.spot(viewport))
            self.user.click(viewport, spot)

    def press(self):
        widget = self.any_visible(Canvas, QSlider, QTabBar, type(self.window.explain.watch.tree))
        self.user.press(widget, self.random.choice(KEYS))

    def pick(self):
        box = self.any_visible(QComboBox)
        if isinstance(box, QComboBox) and box.isEnabled() and box.count():
            self.user.pick(box, box.itemText(self.random.randrange(box.count())))

    def ask(self):
        self.user.inquiry.set_target(self.random.randrange(len(self.user.stage.world.action_names)))
        self.user.inquiry.ask(instant=self.random.random() < 0.5)

    def switch_world(self):
        self.window.selectors.choose_world(self.random.choice(WORLDS), {})

    def file(self):
        if self.random.random() < 0.4:
            self.window.open(self.random.choice(demos.demo_files()))
        elif self.random.random() < 0.5 and self.user.inquiry.explanation():
            self.window.documents.save(self.folder / "e.json")
        else:
            self.window.open(self.folder / "e.json")

    async def settle_dialogs(self):
        while popup := QApplication.activePopupWidget():
            popup.close()
        for dialog in self.window.findChildren(QDialog):
            if isinstance(dialog, ExportDialog) and dialog.isVisible():
                dialog.layouts.setCurrentRow(self.random.randrange(dialog.layouts.count()))
                await asyncio.sleep(0.05)
                dialog.preview.repaint()
                dialog.save_to(
                    self.folder / f"f.{self.random.choice(['png', 'svg', 'pdf', 'gif'])}"
                )
            if dialog.isVisible():
                dialog.reject()

    def check_nothing_is_stale(self):
        stage, inquiry, shown = (
            self.user.stage,
            self.user.inquiry,
            self.window.explain.answer.result,
        )
        if shown is None or shown is self.checked or stage.agent is None:
            return 0
        self.checked = shown
        question = (stage.state, inquiry.target, inquiry.method, inquiry.settings)
        [fresh] = raccer.explain(stage.world, stage.agent, *question).results
        assert (shown.status, shown.actions, shown.path) == (
            fresh.status,
            fresh.actions,
            fresh.path,
        )
        for card in self.window.explain.rivals:
            if card.result and card.result.counterfactual:
                played = stage.agent.action(stage.world, card.result.counterfactual)
                assert card.result.valid == (played == inquiry.target)
        return 1

    async def act(self):
        often = (
            [self.click] * 14 + [self.press] * 6 + [self.ask] * 4 + [self.drag, self.poke_tree] * 2
        )
        self.random.choice([*often, self.pick, self.switch_world, self.file, self.window.export])()
        await asyncio.sleep(self.random.choice([0, 0, 0.002, 0.02, 0.06]))
        await self.settle_dialogs()
        if self.window.isFullScreen() and self.random.random() < 0.2:
            self.window.toggle_presentation()


@pytest.mark.parametrize("seed", [0, 1])
def test_random_use_raises_nothing_hangs_nowhere_and_shows_nothing_stale(in_window, tmp_path, seed):
    async def scenario(user):
        monkey, checked = Monkey(user, seed, tmp_path), 0
        for _ in range(ACTS):
            await monkey.act()
            checked += monkey.check_nothing_is_stale()
            if user.faults:
                raise user.faults[0]
        user.window.selectors.choose_world("gridworld", {})
        await user.until(lambda: not user.app.jobs.busy("loading"))
        user.inquiry.ask(instant=True)
        await user.until(lambda: user.inquiry.revealed)
        assert checked + monkey.check_nothing_is_stale() > 0

    in_window(scenario)
