"""The size and the slipping of a lake that is being drawn."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QWidget

from raccer.worlds.lake_maps import SIDES
from raccer_explorer.shell.controls import button, fix_size, label, row, tip
from raccer_explorer.shell.selection import Stage


class LakeControls(QWidget):
    """It shows only for a world whose map can be drawn."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage
        self.smaller = button("−", partial(stage.resize_map, -1), hint="A smaller lake")
        self.larger = button("+", partial(stage.resize_map, 1), hint="A larger lake")
        for each in (self.smaller, self.larger):
            fix_size(each, 26, 24)
            each.setStyleSheet("padding: 0")
        self._size, self.slippery = label(), QCheckBox("Slippery")
        self.slippery.setToolTip(tip("On slippery ice, a move may go to either side."))
        self.slippery.clicked.connect(stage.set_slippery)
        self.setLayout(row(self.smaller, self._size, self.larger, None, self.slippery, gap=6))
        stage.selection_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        rows = self._stage.map
        if self.parentWidget() is not None or not rows:
            self.setVisible(bool(rows))
        if rows:
            sides = len(rows), len(rows[0])
            self._size.setText("{}×{}".format(*sides))
            self.smaller.setEnabled(min(sides) > SIDES[0])
            self.larger.setEnabled(max(sides) < SIDES[-1])
            self.slippery.setChecked(bool(self._stage.world.arguments.get("is_slippery", True)))
