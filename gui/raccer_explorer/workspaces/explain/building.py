"""Step 1: build a state."""

from functools import partial

from PySide6.QtWidgets import QButtonGroup

from raccer.core.board import BoardWorld
from raccer_explorer.controls import (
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
    with_role,
)
from raccer_explorer.drawing.board import draw_sprite
from raccer_explorer.state.stage import Stage
from raccer_explorer.views.board_editor import BoardEditor
from raccer_explorer.views.state_fields import StateFields


class BuildCard(Card):
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.board, self.fields = BoardEditor(stage), StateFields(stage)
        self.hint = label(role="muted", wrap=True)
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
            self.hint,
        )
        fix_size(self.hint, height=self.hint.fontMetrics().height() * 2)
        self.tools = QButtonGroup(self)
        self.tools.idToggled.connect(self._tool_picked)
        self.board.tool_wanted.connect(lambda place: self.tools.button(place).click())
        self.board.refused.connect(self._refuse)
        self.fields.refused.connect(self._refuse)
        stage.selection_changed.connect(self._show_world)
        stage.state_changed.connect(self._show_state)
        self._show_world()

    def _show_world(self) -> None:
        world = self._stage.world
        for old in self.tools.buttons():
            self.tools.removeButton(old)
        clear(self._tool_row)
        self.fields.setVisible(not isinstance(world, BoardWorld))
        for place, kind in enumerate(world.tools if isinstance(world, BoardWorld) else ()):
            tool = DrawnButton(
                partial(draw_sprite, kind=kind), f"{kind.capitalize()} ({place + 1})", 34
            )
            tool.setCheckable(True)
            self.tools.addButton(tool, place)
            self._tool_row.addWidget(tool)
            tool.setChecked(place == 0)
        self._toolbar.setVisible(len(self.tools.buttons()) > 1)
        self._show_state()

    def _tool_picked(self, place: int, checked: bool) -> None:
        if checked and isinstance(self._stage.world, BoardWorld):
            self.board.tool = self._stage.world.tools[place]

    def _show_state(self) -> None:
        world = self._stage.world
        hint = (
            world.hint if isinstance(world, BoardWorld) else "Type a state, or play your way there."
        )
        with_role(self.hint, "muted").setText(hint)
        self.undo.setEnabled(self._stage.can_undo)
        self.redo.setEnabled(self._stage.can_redo)

    def _refuse(self, reason: str) -> None:
        with_role(self.hint, "bad").setText(reason)
        self.hint.setToolTip(tip(reason))
