"""One participant's screens."""

from functools import partial

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QProgressBar, QPushButton, QWidget

from raccer.core.errors import InputError
from raccer.study.answers import Sitting
from raccer.study.pack import Screen, closing_screen
from raccer_explorer.paint.decisions import Tile, draw_tile, tile_areas
from raccer_explorer.paint.pen import CENTRE, LEFT, TOP_CENTRE, Pen
from raccer_explorer.papers.paint_study import screen_tiles
from raccer_explorer.shell.controls import Canvas, button, clear, column, fix_size, label, row

TYPE = 17
TEXT_WIDTH = 520
TITLE_HEIGHT, TEXT_HEIGHT = 48, 40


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
        self.screen_shown, self._chosen = Screen("", ""), ""
        self._tiles: list[Tile] = []
        self.options: list[QPushButton] = []
        self._section, self._bar = label(role="title"), QProgressBar(textVisible=False)
        self._bar.setFixedWidth(220)
        self._canvas, self._option_row = Canvas(self._draw), row()
        self.question, self._scale = Canvas(self._draw_question), Canvas(self._draw_text)
        fix_size(self.question, height=TITLE_HEIGHT)
        fix_size(self._scale, height=TEXT_HEIGHT)
        self.message, self._keys = label(role="bad", wrap=True), label(role="muted")
        self.next = button("Next", self._go_on, "primary")
        self.next.setMinimumSize(130, 40)
        self.leave = button("Stop for now", self.reject, hint="Answers so far are saved.")
        for words in (self.message, self._keys):
            words.setAlignment(Qt.AlignmentFlag.AlignCenter)
        asking = column(
            self.question,
            self._scale,
            row(None, self._option_row, self.next, None, gap=24),
            self._keys,
            self.message,
        )
        # The question stands right above its buttons. Without a picture, both are centred.
        layout = column(row(self._section, None, self._bar, self.leave, gap=14))
        self._below = Canvas()
        layout.addWidget(self._canvas, 1)
        layout.addLayout(asking)
        layout.addWidget(self._below, 1)
        layout.setContentsMargins(20, 14, 20, 8)
        self.setLayout(layout)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._show()

    def _show(self) -> None:
        finished = self.sitting.screen is None
        screen = self.screen_shown = self.sitting.screen or closing_screen(self.sitting.score)
        self._tiles = screen_tiles(screen)
        self._scale.setVisible(not self._tiles)
        self._below.setVisible(not self._tiles)
        self._section.setText(screen.section)
        self._bar.setValue(100 * self.sitting.place // len(self.sitting.screens))
        self.question.setAccessibleName(f"{screen.title} {screen.text}")
        self.setFocus()
        clear(self._option_row)
        self.options = [button(option, partial(self._choose, option)) for option in screen.options]
        for option in self.options:
            option.setCheckable(True)
            option.setMinimumSize(96, 40)
            self._option_row.addWidget(option)
        self.next.setText("Done" if finished else "Next")
        self.leave.setEnabled(not finished)
        digits = f"Keys 1 to {len(screen.options)} choose. " if screen.options else ""
        self._keys.setText(f"{digits}Enter goes on.")
        self.message.clear()
        self._choose("")
        self.update()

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

    def _draw_question(self, pen: Pen, area: QRectF) -> None:
        pen.text(area, self.screen_shown.title, None, 22, True, CENTRE)

    def _draw_text(self, pen: Pen, area: QRectF) -> None:
        pen.text(area, self.screen_shown.text, None, TYPE, align=TOP_CENTRE)

    def _draw(self, pen: Pen, body: QRectF) -> None:
        screen, tiles = self.screen_shown, self._tiles
        if not tiles:
            return
        if screen.text:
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
