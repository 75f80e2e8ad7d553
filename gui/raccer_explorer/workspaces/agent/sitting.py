"""One participant's screens."""

from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QProgressBar, QPushButton, QWidget

from raccer.core.errors import InputError
from raccer.study.answers import Sitting
from raccer.study.script import Screen
from raccer_explorer.controls import Canvas, button, clear, column, label, row
from raccer_explorer.drawing.agent.choices import Tile, draw_tile, tile_areas
from raccer_explorer.drawing.agent.study import screen_tiles
from raccer_explorer.drawing.pen import CENTRE, LEFT, Pen

THANKS = Screen("Finished", "Thank you", "All your answers are saved.")
TYPE = 17
TEXT_WIDTH = 520


class SittingDialog(QDialog):
    """Covers the window, whose other views would give the answers away.

    An answer takes a choice and then Next, so that a double click cannot answer unseen.
    """

    def __init__(self, parent: QWidget, sitting: Sitting) -> None:
        super().__init__(parent)
        self.setWindowTitle("Study")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setGeometry(parent.window().geometry())
        self.sitting = sitting
        self.screen_shown, self._chosen = THANKS, ""
        self._tiles: list[Tile] = []
        self.options: list[QPushButton] = []
        self._section, self._bar = label(role="title"), QProgressBar(textVisible=False)
        self._bar.setFixedWidth(220)
        self._canvas, self._option_row = Canvas(self._draw), row()
        self.message, self._keys = label(role="bad", wrap=True), label(role="muted")
        self.next = button("Next", self._go_on, "primary")
        self.next.setMinimumSize(130, 40)
        self.leave = button("Stop for now", self.reject, hint="Answers so far are saved.")
        for words in (self.message, self._keys):
            words.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout = column(
            row(self._section, None, self._bar, self.leave, gap=14),
            (self._canvas, 1),
            self.message,
            row(None, self._option_row, self.next, None, gap=24),
            self._keys,
        )
        layout.setContentsMargins(20, 14, 20, 14)
        self.setLayout(layout)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._show()

    def _show(self) -> None:
        screen = self.screen_shown = self.sitting.screen or THANKS
        self._tiles = screen_tiles(screen)
        self._section.setText(screen.section)
        self._bar.setValue(100 * self.sitting.place // len(self.sitting.screens))
        self._canvas.setAccessibleName(f"{screen.title} {screen.text}")
        self.setFocus()
        clear(self._option_row)
        self.options = [button(option, partial(self._choose, option)) for option in screen.options]
        for option in self.options:
            option.setCheckable(True)
            option.setMinimumSize(96, 40)
            self._option_row.addWidget(option)
        self.next.setText("Done" if screen is THANKS else "Next")
        self.leave.setEnabled(screen is not THANKS)
        digits = f"Keys 1 to {len(screen.options)} choose. " if screen.options else ""
        self._keys.setText(f"{digits}Enter goes on.")
        self.message.clear()
        self._choose("")
        self._canvas.update()

    def _choose(self, chosen: str) -> None:
        self._chosen = chosen
        for widget, option in zip(self.options, self.screen_shown.options, strict=True):
            widget.setChecked(option == chosen)
            widget.setText(f"✓ {option}" if option == chosen else option)
        self.next.setEnabled(bool(chosen) or not self.options)

    def _go_on(self) -> None:
        if self.sitting.screen is None:
            self.accept()
            return
        try:
            self.sitting.go_on(self._chosen)
        except InputError as error:
            self.message.setText(f"This answer is not saved yet. {error}")
        else:
            self._show()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        place, options = event.key() - Qt.Key.Key_1, self.screen_shown.options
        if 0 <= place < len(options):
            self._choose(options[place])
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not event.isAutoRepeat():
            self.next.click()
        else:
            super().keyPressEvent(event)

    def _draw(self, pen: Pen, area: QRectF) -> None:
        screen, tiles = self.screen_shown, self._tiles
        top = 0.0 if tiles else area.height() * 0.38
        pen.text(QRectF(0, top, area.width(), 48), screen.title, None, 22, True, CENTRE)
        body = area.adjusted(0, top + 48, 0, 0)
        if not tiles:
            pen.text(QRectF(0, body.y(), area.width(), 30), screen.text, None, TYPE, align=CENTRE)
        elif screen.text:
            side = min(body.height() - 24, body.width() - TEXT_WIDTH - 80)
            left = body.center().x() - (side + TEXT_WIDTH + 40) / 2
            tiles[0].picture(pen, QRectF(left, body.y(), side, body.height()))
            words = QRectF(left + side + 40, body.y(), TEXT_WIDTH, body.height())
            pen.paragraph(words, screen.text, None, TYPE, align=LEFT)
        else:
            for tile, box in zip(tiles, tile_areas(body, len(tiles), 1.0)[0], strict=True):
                draw_tile(pen, box.adjusted(14, 0, -14, 0), tile._replace(title=""))
                below = QRectF(box.x(), box.bottom() - 48, box.width(), 26)
                pen.text(below, tile.title, None, TYPE, True, CENTRE)
