"""Choose a figure, see it, and save or copy it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF, QSize, QTimer
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QCheckBox, QComboBox, QListWidget, QMenu, QWidget

from raccer.core.jobs import Progress, as_job
from raccer.reporting.metrics import TableStyle, table_text
from raccer_explorer.controls import (
    Canvas,
    button,
    clear,
    column,
    fix_size,
    form,
    label,
    literal,
    magnification_of,
    quietly,
    row,
    whole_field,
)
from raccer_explorer.dialogs import Dialog, choose_file
from raccer_explorer.drawing.answers import draw_message
from raccer_explorer.drawing.pen import Pen, fitted, inset
from raccer_explorer.figures import files
from raccer_explorer.figures.figure import Figure, FigureChoice, FigureOptions
from raccer_explorer.state.app_state import AppState
from raccer_explorer.theme import STYLES

PREVIEW, EXPORT = "preview", "export"
TABLE_STYLES: dict[str, TableStyle] = {"CSV": "csv", "Markdown": "markdown", "LaTeX": "latex"}


class ExportDialog(Dialog):
    def __init__(self, parent: QWidget, app: AppState, choices: Sequence[FigureChoice]) -> None:
        super().__init__(parent, "Export a figure")
        self._app, self._choices = app, choices
        self.figure: Figure | None = None
        self._frame = 0
        self.layouts = QListWidget()
        self.layouts.addItems([choice.title for choice in choices])
        row_height = round(28 * magnification_of(self))
        for place in range(len(choices)):
            self.layouts.item(place).setSizeHint(QSize(0, row_height))
        self.layouts.setFixedHeight(row_height * len(choices) + 4)
        fix_size(self.layouts, 230)
        self.options: list[QCheckBox] = []
        self._option_column = column(gap=4)
        self.format, self.look = QComboBox(), QComboBox()
        self.format.addItems([extension.upper() for extension in files.FORMATS])
        self.look.addItems([style.capitalize() for style in STYLES])
        self.dpi, self.pixels = whole_field(24, 1_200, 300), whole_field(50, 10_000)
        self.pixels.setSuffix(" px")
        self._form = form(
            ("Format", self.format),
            ("Style", self.look),
            ("DPI", self.dpi),
            ("Width", self.pixels),
        )
        self.preview, self._status = Canvas(self._draw_preview), label(role="muted")
        self.preview.setMinimumSize(QSize(640, 480) * magnification_of(self))
        self.copy = button("Copy image", self._copy_image)
        self.copy_table = button("Copy table", lambda: None, "menu")
        menu = QMenu(self.copy_table)
        for title, style in TABLE_STYLES.items():
            menu.addAction(f"As {title}", partial(self._copy_table, style))
        self.copy_table.setMenu(menu)
        self.save = button("Save…", self._choose_file, "primary")
        side = column(self.layouts, self._option_column, None, self._form)
        extras = (self.copy, self.copy_table, self._status)
        self.lay_out((row(side, (self.preview, 1), gap=16), 1), main=self.save, extras=extras)

        self._player = QTimer(self, singleShot=True)
        self._player.timeout.connect(self._next_frame)
        self.layouts.currentRowChanged.connect(self._layout_chosen)
        self.format.currentIndexChanged.connect(self._format_chosen)
        self.look.currentIndexChanged.connect(self._refresh)
        self.dpi.valueChanged.connect(self._fit_width_to_dpi)
        self.finished.connect(lambda: app.jobs.cancel(PREVIEW))
        self.layouts.setCurrentRow(0)

    @property
    def _choice(self) -> FigureChoice:
        return self._choices[self.layouts.currentRow()]

    @property
    def _extension(self) -> str:
        return files.FORMATS[self.format.currentIndex()]

    def _look(self) -> files.Look:
        return files.Look(self.look.currentText(), self.pixels.value(), self.dpi.value())

    def _layout_chosen(self) -> None:
        clear(self._option_column)
        self.options = []
        for title, ticked in self._choice.options:
            self.options.append(box := QCheckBox(literal(title)))
            box.setChecked(ticked)
            box.toggled.connect(self._make)
            self._option_column.addWidget(box)
        self._make()

    def _make(self) -> None:
        ticked = [place for place, box in enumerate(self.options) if box.isChecked()]
        self.figure = None
        self.message.clear()
        self._app.jobs.start(
            PREVIEW,
            self._choice.make(FigureOptions(ticked=ticked)),
            self._made,
            on_error=self.show_error,
        )
        self._refresh()

    def _made(self, figure: Figure) -> None:
        self.figure = figure
        if self._choice.animated:
            self.format.setCurrentText("GIF")
        elif self._extension == "gif" and not figure.frames:
            self.format.setCurrentText("PNG")
        self._fit_width_to_dpi()
        self._refresh()

    def _format_chosen(self) -> None:
        with quietly(self.dpi):
            self.dpi.setValue(files.DEFAULT_DPI.get(self._extension, files.DEFAULT_DPI["png"]))
        self._fit_width_to_dpi()
        self._refresh()

    def _fit_width_to_dpi(self) -> None:
        if self.figure is not None:
            width = files.outer_size(self.figure).width() * self.dpi.value() / files.BASE_DPI
            self.pixels.setValue(round(width))

    def _refresh(self) -> None:
        for field in (self.dpi, self.pixels):
            field.setEnabled(self._extension in files.DEFAULT_DPI)
        self.save.setEnabled(self.figure is not None)
        self.copy.setEnabled(self.figure is not None)
        self.copy_table.setEnabled(bool(self._choice.table))
        self._frame = -1
        self._next_frame()

    def _next_frame(self) -> None:
        if self.figure is not None and self.figure.frames and self._extension == "gif":
            self._frame = (self._frame + 1) % len(self.figure.frames)
            self._player.start(self.figure.frames[self._frame].milliseconds)
        self.preview.update()

    def _draw_preview(self, pen: Pen, area: QRectF) -> None:
        figure = self.figure
        if figure is None:
            draw_message(pen, area, "", "" if self.message.text() else "Drawing…")
            return
        if self._frame >= 0:
            figure = figure._replace(draw=figure.frames[self._frame].draw)
        theme, size = self._look().theme, files.outer_size(figure)
        pen.box(area, STYLES["light"].border if theme.transparent else pen.theme.page, radius=8)
        sheet = fitted(inset(area, 12), size.width() / size.height())
        with pen.moved(sheet.topLeft(), sheet.width() / size.width()):
            files.draw_figure(Pen(pen.painter, theme), figure)

    def _copy_image(self) -> None:
        if self.figure is not None:
            job = as_job(partial(files.image_of, self.figure, self._look()))
            self._app.jobs.start(PREVIEW, job, self._copied, on_error=self.show_error)

    def _copied(self, image: QImage) -> None:
        QGuiApplication.clipboard().setImage(image)
        self._status.setText("Copied the image.")

    def _copy_table(self, style: TableStyle) -> None:
        QGuiApplication.clipboard().setText(table_text(self._choice.table, style))
        self._status.setText("Copied the table.")

    def _choose_file(self) -> None:
        kinds = f"{self._extension.upper()} (*.{self._extension})"
        choose_file(self, "Save the figure", kinds, self.save_to, f"figure.{self._extension}")

    def save_to(self, path: Path) -> None:
        """The saving goes on if the dialog is closed."""
        if self.figure is None:
            return
        app = self._app

        def done(saved: Path) -> None:
            app.noticed.emit(f"Saved {saved}")
            self.unless_closed(self.accept)()

        def failed(error: Exception) -> None:
            self.unless_closed(self.message.setText)(str(error))
            app.jobs.failed.emit(error)

        job = files.saving(self.figure, path, self._look())
        app.jobs.start(f"{EXPORT} {path}", job, done, self.unless_closed(self._progressed), failed)

    def _progressed(self, progress: Progress) -> None:
        self._status.setText(f"{progress.label}: {progress.done} of {progress.total}")
