"""Beside the page: its view, its step, and the live values that its caption can use."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QSizePolicy

from raccer.documents.demos import QUESTION_VIEWS, Claims, View
from raccer_explorer.demos.model import OpenDemo
from raccer_explorer.demos.preparing import Preparer
from raccer_explorer.demos.showing import PageEditor
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    button,
    clear,
    column,
    fix_size,
    label,
    panel,
    quietly,
    row,
    scrolling,
    slider,
    tip,
)

VIEW_TITLES: dict[View, str] = {
    "search": "The search",
    "methods": "Methods side by side",
    "alternatives": "Alternatives",
    "risk": "Risk",
    "game": "The agent playing",
    "map": "The policy map",
    "review": "A review",
    "digits": "Digits",
    "picture": "A picture",
}


class PageCard(Card):
    def __init__(
        self,
        opened: OpenDemo,
        preparer: Preparer,
        editor: PageEditor,
        explore: Callable[[], object],
    ) -> None:
        self._opened, self._preparer, self._editor = opened, preparer, editor
        self.view, self.step = QComboBox(), slider(0, 0, "Where the page stands")
        self.view.setAccessibleName("View")
        self.playing = QCheckBox("Play up to here")
        self.explore = button(
            "Explore it", explore, hint="Open this page's question, to go on from it."
        )
        self.warning = label(role="bad", wrap=True)
        self.values: dict[str, object] = {}
        self._offered: Mapping[str, str] | None = None
        self._list = column(gap=3)
        self._hint = label("Click one to put it in the caption.", "muted", wrap=True)
        super().__init__(
            label("This page", "title"),
            row((self.view, 1), self.explore),
            row((self.step, 1), self.playing),
            self.warning,
            label("Live values", "title"),
            self._hint,
            (scrolling(panel(column(self._list, None))), 1),
            gap=8,
        )
        self.view.activated.connect(self._change_view)
        self.playing.clicked.connect(lambda playing: opened.change(playing=playing))
        self.step.valueChanged.connect(self._slide_to)
        self.step.sliderReleased.connect(lambda: self._stand_at(self.step.value()))
        editor.stepped.connect(self._stand_at)
        opened.changed.connect(self._refresh)
        preparer.changed.connect(self._refresh)
        self._refresh()

    def _change_view(self) -> None:
        view, page = self.view.currentData(), self._opened.page
        if page is not None and view != page.view:
            self._opened.change(view=view, step=None, playing=view != "search", claims=Claims())

    def _slide_to(self, step: int) -> None:
        with quietly(self._editor):
            self._editor.seek(step)
        if not self.step.isSliderDown():
            self._stand_at(step)

    def _stand_at(self, step: int) -> None:
        self._opened.change(step=None if step >= self._editor.slide.last else step)

    def _refresh(self) -> None:
        page = self._opened.page
        self.setEnabled(page is not None)
        self.view.clear()
        if page is None:
            self._offer({})
            self.warning.hide()
            return
        is_question = page.view in QUESTION_VIEWS or (page.view == "game" and page.methods)
        for view in (*QUESTION_VIEWS, "game") if is_question else (page.view,):
            self.view.addItem(VIEW_TITLES[view], view)
        self.view.setCurrentIndex(self.view.findData(page.view))
        self.explore.setEnabled(page.world is not None)
        self.playing.setChecked(page.playing)
        if (ready := self._preparer.ready(self._opened.place)) is None:
            return
        prepared = ready.prepared
        with quietly(self.step):
            self.step.setMaximum(prepared.slide.last)
            self.step.setValue(prepared.slide.end(page.step))
            self.step.setPageStep(prepared.slide.long_step)
        for widget in (self.step, self.playing):
            widget.setEnabled(prepared.slide.last > 0)
        self.warning.setText(prepared.warning)
        self.warning.setVisible(bool(prepared.warning))
        self._offer(prepared.facts.values)

    def _offer(self, values: Mapping[str, str]) -> None:
        if values == self._offered:
            return
        self._offered, self.values = values, {}
        self._hint.setText("Click one to put it in the caption." if values else "There are none.")
        clear(self._list)
        for name, value in values.items():
            insert = button(f"${name}", partial(self._editor.insert_value, name), "link", value)
            insert.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            fix_size(insert, width=92)
            shown = Canvas(partial(_draw_value, value))
            shown.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
            shown.setToolTip(tip(value))
            self._list.addWidget(panel(row(insert, (shown, 1))))
            self.values[name] = insert


def _draw_value(value: str, pen: Pen, area: QRectF) -> None:
    pen.text(area, value, None, SMALL)
