"""Choose a figure, see it, and save or copy it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QCheckBox, QFrame, QListWidget, QMenu, QScrollArea, QWidget
from shiboken6 import isValid

from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.text.metrics import TableStyle, table_text
from raccer_explorer.export import files
from raccer_explorer.export.fields import ContentFields, FileFields, Remembered
from raccer_explorer.export.preview import Preview
from raccer_explorer.paint.layout import Figure, FigureChoice, FigureOptions
from raccer_explorer.shell.controls import (
    button,
    clear,
    column,
    fix_size,
    label,
    literal,
    magnification_of,
    panel,
    row,
)
from raccer_explorer.shell.dialogs import Dialog, choose_file
from raccer_explorer.shell.workspace import AppState

PREVIEW, COPY, EXPORT = "preview", "copy figure", "export"
TABLE_STYLES: dict[str, TableStyle] = {"CSV": "csv", "Markdown": "markdown", "LaTeX": "latex"}
SIDE_WIDTH = 250


class ExportDialog(Dialog):
    """It stays open after a save, and opens with the choices that it was left with."""

    def __init__(self, parent: QWidget, app: AppState, choices: Sequence[FigureChoice]) -> None:
        super().__init__(parent, "Export a figure")
        self._app, self._choices, self._remembered = app, choices, Remembered()
        self._ticks = [[ticked for _, ticked in choice.options] for choice in choices]
        self.figure: Figure | None = None
        titles = [choice.title for choice in choices]
        self.layouts = self._layout_list(titles)
        self.options: list[QCheckBox] = []
        self._option_column = column(gap=4)
        option_area = QScrollArea(widgetResizable=True)
        option_area.setFrameShape(QFrame.Shape.NoFrame)
        option_area.setWidget(panel(column(self._option_column, None)))
        for ground in option_area.findChildren(QWidget):
            ground.setAutoFillBackground(False)
        self.file, self.content = FileFields(self._remembered), ContentFields(self._remembered)
        self.preview, self.status = Preview(), label(role="muted")
        self.preview.setMinimumSize(QSize(720, 460) * magnification_of(self))
        self.copy = button("Copy image", self._copy_image)
        self.copy_table = button("Copy table", lambda: None, "menu")
        menu = QMenu(self.copy_table)
        for title, style in TABLE_STYLES.items():
            menu.addAction(f"As {title}", partial(self._copy_table, style))
        self.copy_table.setMenu(menu)
        self.save = button("Save…", self._choose_file, "primary")
        side = panel(column(self.layouts, (option_area, 1), self.file))
        fix_size(side, SIDE_WIDTH)
        body = row(side, (column(self.content, (self.preview, 1)), 1), gap=16)
        self.lay_out((body, 1), main=self.save, extras=(self.copy, self.copy_table, self.status))
        self.resize(self.sizeHint().expandedTo(parent.window().size() * 0.8))

        self.layouts.currentRowChanged.connect(self._layout_chosen)
        self.content.changed.connect(self._make)
        self.file.size_changed.connect(self._make)
        self.file.look_changed.connect(self._refresh)
        self.finished.connect(lambda: app.jobs.cancel(PREVIEW, COPY))
        last = self._remembered.text("layout")
        self.layouts.setCurrentRow(titles.index(last) if last in titles else 0)

    def _layout_list(self, titles: list[str]) -> QListWidget:
        layouts, row_height = QListWidget(), round(28 * magnification_of(self))
        layouts.setAccessibleName("Layout")
        layouts.addItems(titles)
        for place in range(len(titles)):
            layouts.item(place).setSizeHint(QSize(0, row_height))
        layouts.setFixedHeight(row_height * len(titles) + 4)
        return layouts

    @property
    def _choice(self) -> FigureChoice:
        return self._choices[self.layouts.currentRow()]

    def _options(self) -> FigureOptions:
        ticked = [place for place, box in enumerate(self.options) if box.isChecked()]
        return self.content.applied_to(FigureOptions(self.file.figure_size, ticked=ticked))

    def _layout_chosen(self, place: int) -> None:
        self._remembered.keep("layout", self._choice.title)
        clear(self._option_column)
        self.options = []
        for (title, _), ticked in zip(self._choice.options, self._ticks[place], strict=True):
            self.options.append(box := QCheckBox(literal(title)))
            box.setChecked(ticked)
            box.toggled.connect(self._make)
            self._option_column.addWidget(box)
        for before, after in zip([self.layouts, *self.options], self.options, strict=False):
            self.setTabOrder(before, after)
        self.figure = None
        self.content.forget_figure()
        self.file.begin_layout(self._choice.animated)
        self._make()

    def _make(self) -> None:
        """The last figure stays on show until this one is ready."""
        self._ticks[self.layouts.currentRow()] = [box.isChecked() for box in self.options]
        self.message.clear()
        self.status.clear()
        job = self._choice.make(self._options())
        self._app.jobs.start(PREVIEW, job, self._made, self._progressed, self._not_made)
        self._refresh()

    def _made(self, figure: Figure) -> None:
        self.figure = figure
        self.status.clear()
        self.file.show_figure(figure)
        self.content.show_figure(figure)
        self._refresh()

    def _not_made(self, error: Exception) -> None:
        self.figure = None
        self.status.clear()
        try:
            self.show_error(error)
        finally:
            self._refresh()

    def _refresh(self) -> None:
        self.save.setEnabled(self.figure is not None)
        self.copy.setEnabled(self.figure is not None)
        self.copy_table.setEnabled(bool(self._choice.table))
        waiting = "" if self.message.text() else "Drawing…"
        self.preview.show_figure(self.figure, self.file.look, self.file.extension == "gif", waiting)

    def _copy_image(self) -> None:
        def drawing(making: Job[Figure], look: files.Look) -> Job[QImage]:
            return files.image_of((yield from making), look)

        job = drawing(self._choice.make(self._options()), self.file.look)
        self._app.jobs.start(COPY, job, self._copied, on_error=self.show_error)

    def _copied(self, image: QImage) -> None:
        QGuiApplication.clipboard().setImage(image)
        self.status.setText("Copied the image.")

    def _copy_table(self, style: TableStyle) -> None:
        QGuiApplication.clipboard().setText(table_text(self._choice.table, style))
        self.status.setText("Copied the table.")

    def _choose_file(self) -> None:
        extension, folder = self.file.extension, Path(self._remembered.text("folder"))
        proposed = (folder if folder.is_dir() else Path()) / f"figure.{extension}"
        kinds = f"{extension.upper()} (*.{extension})"
        choose_file(self, "Save the figure", kinds, self.save_to, str(proposed))

    def save_to(self, path: Path) -> None:
        """The saving goes on if the dialog is closed."""
        app, remembered = self._app, self._remembered

        def saving(making: Job[Figure], look: files.Look) -> Job[Path]:
            return (yield from files.saving((yield from making), path, look))

        def is_open() -> bool:
            return isValid(self) and self.isVisible()

        def done(saved: Path) -> None:
            remembered.keep("folder", str(saved.absolute().parent))
            if is_open():
                self.status.setText(f"Saved {saved.name[:60]}")
            else:
                app.noticed.emit(f"Saved {saved}")

        def failed(error: Exception) -> None:
            if is_open() and isinstance(error, InputError):
                self.status.clear()
                self.message.setText(str(error))
            else:
                app.jobs.failed.emit(error)

        self.message.clear()
        job = saving(self._choice.make(self._options()), self.file.look)
        app.jobs.start(f"{EXPORT} {path}", job, done, self.unless_closed(self._progressed), failed)

    def _progressed(self, progress: Progress) -> None:
        if progress.total > 1:
            self.status.setText(f"{progress.label}: {progress.done:,} of {progress.total:,}")
