"""Step 1: build a state."""

from functools import partial

from PySide6.QtCore import QCoreApplication, QEvent, QObject, QRectF, QTimer
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QButtonGroup

from raccer_explorer.explain.board_editor import BoardEditor
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.state_fields import StateFields
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.sprites import draw_sprite
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    DrawnButton,
    GlyphButton,
    button,
    clear,
    fix_size,
    label,
    panel,
    row,
    tip,
)
from raccer_explorer.shell.stage import Stage

RULES_HEIGHT = 50
REFUSAL_MS = 8_000
_NEXT_MOVES = (QEvent.Type.MouseButtonPress, QEvent.Type.KeyPress)


class BuildCard(Card):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        self._stage = stage
        self.board, self.fields = BoardEditor(stage), StateFields(stage)
        self.refusal = ""
        """Why the last edit was refused. It stands in place of the rules until the next move."""
        self._foot = Canvas(self._draw_foot)
        self.undo = GlyphButton("undo", "Undo (Ctrl+Z)", stage.undo, side=24)
        self.redo = GlyphButton("redo", "Redo (Ctrl+Shift+Z)", stage.redo, side=24)
        self.random = button("Random", stage.randomise, "link", "A random start (R)")
        self._tool_row = row(gap=3)
        self._toolbar = panel(row(None, self._tool_row, None, gap=0))
        super().__init__(
            row(label("1  Build a state", "title"), None, self.undo, self.redo, self.random, gap=3),
            self._toolbar,
            (self.board, 1),
            self.fields,
            self._foot,
            gap=4,
        )
        fix_size(self._foot, height=RULES_HEIGHT)
        self._expiry = QTimer(self, singleShot=True, interval=REFUSAL_MS)
        self._expiry.timeout.connect(self._withdraw_refusal)
        self.tools = QButtonGroup(self)
        self.tools.idToggled.connect(self._tool_picked)
        self.board.tool_wanted.connect(lambda place: self.tools.button(place).click())
        for source in (self.board, self.fields, stage):
            source.refused.connect(self._refuse)
        inquiry.posed.connect(self._withdraw_refusal)
        stage.selection_changed.connect(self._show_world)
        stage.state_changed.connect(self._show_state)
        self._show_world()

    @property
    def rules(self) -> str:
        world = self._stage.world
        return " ".join(world.summary) or presenter_of(world).hint

    def _show_world(self) -> None:
        presenter = presenter_of(self._stage.world)
        for old in self.tools.buttons():
            self.tools.removeButton(old)
        clear(self._tool_row)
        self.fields.setVisible(presenter.board is None)
        for place, kind in enumerate(presenter.board.tools if presenter.board else ()):
            hint = f"{kind.capitalize()} ({place + 1}). {presenter.hint}"
            tool = DrawnButton(partial(draw_sprite, kind=kind), hint, 30)
            tool.setCheckable(True)
            self.tools.addButton(tool, place)
            self._tool_row.addWidget(tool)
            tool.setChecked(place == 0)
        self._toolbar.setVisible(len(self.tools.buttons()) > 1)
        self._show_foot()
        self._show_state()

    def _tool_picked(self, place: int, checked: bool) -> None:
        if checked and (board := presenter_of(self._stage.world).board) is not None:
            self.board.tool = board.tools[place]

    def _show_state(self) -> None:
        self._withdraw_refusal()
        self.undo.setEnabled(self._stage.can_undo)
        self.redo.setEnabled(self._stage.can_redo)

    def _show_foot(self) -> None:
        self._foot.setToolTip(tip(text := self.refusal or self.rules))
        self._foot.setAccessibleName(text)
        self._foot.update()

    def _draw_foot(self, pen: Pen, area: QRectF) -> None:
        colour = pen.theme.bad if self.refusal else pen.theme.muted
        pen.paragraph(area, self.refusal or self.rules, colour, SMALL)

    def _refuse(self, reason: str) -> None:
        self.refusal = reason
        self._expiry.start()
        if (application := QCoreApplication.instance()) is not None:
            application.installEventFilter(self)
        self._show_foot()

    def _withdraw_refusal(self) -> None:
        if self.refusal:
            self.refusal = ""
            if (application := QCoreApplication.instance()) is not None:
                application.removeEventFilter(self)
            self.board.withdraw_refusal()
            self._show_foot()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in _NEXT_MOVES and event.spontaneous():
            self._withdraw_refusal()
        return False

    def hideEvent(self, event: QHideEvent) -> None:
        self._withdraw_refusal()
