"""Choose a figure, see it, and save or copy it."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path

from PySide6.QtCore import QRectF, QSettings, QSize, Signal
from PySide6.QtGui import QGuiApplication, QImage, QStandardItemModel
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QLineEdit,
    QListWidget,
    QMenu,
    QWidget,
)
from shiboken6 import isValid

from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.storage.disk import data_folder
from raccer.text.metrics import TableStyle, table_text
from raccer_explorer.export import files
from raccer_explorer.paint.layout import (
    LONGEST_TITLE,
    MARGIN,
    SIZES,
    Figure,
    FigureChoice,
    FigureOptions,
    Size,
)
from raccer_explorer.paint.pen import CENTRE, Pen, draw_message, fitted
from raccer_explorer.paint.theme import LIGHT, SMALL, STYLES
from raccer_explorer.shell.controls import (
    Canvas,
    button,
    clear,
    column,
    fix_size,
    form,
    label,
    literal,
    magnification_of,
    panel,
    quietly,
    row,
    scrolling,
    whole_field,
)
from raccer_explorer.shell.dialogs import Dialog, choose_file
from raccer_explorer.shell.playhead import Playhead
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
        option_area = scrolling(panel(column(self._option_column, None)))
        self.file, self.content = FileFields(self._remembered), ContentFields(self._remembered)
        self.preview, self.status = Preview(), label(role="muted")
        self.preview.setMinimumSize(QSize(720, 460) * magnification_of(self))
        self.copy = button("Copy image", self._copy_image)
        self.copy_table = button("Copy table", lambda: None, "menu")
        self.copy_table.setMenu(menu := QMenu(self.copy_table))
        for title, style in TABLE_STYLES.items():
            menu.addAction(f"As {title}", partial(self._copy_table, style))
        self.save = button("Save…", self._choose_file, "primary")
        side = panel(column(self.layouts, (option_area, 1), self.file))
        fix_size(side, SIDE_WIDTH)
        body = row(side, (column(self.content, (self.preview, 1)), 1), gap=16)
        self.lay_out((body, 1), main=self.save, extras=(self.copy, self.copy_table, self.status))
        self.resize(self.sizeHint().expandedTo(parent.window().size() * 0.8))

        self.layouts.currentRowChanged.connect(self._layout_chosen)
        self.content.changed.connect(self._make)
        too_long = f"A figure's title has at most {LONGEST_TITLE} characters."
        self.content.title.inputRejected.connect(lambda: self.status.setText(too_long))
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

    def _making(self) -> Job[Figure]:
        ticked = [place for place, box in enumerate(self.options) if box.isChecked()]
        options = FigureOptions(self.file.figure_size, ticked=ticked)
        return self._choice.make(self.content.applied_to(options))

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
        self._app.jobs.start(PREVIEW, self._making(), self._made, self._progressed, self._not_made)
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

        job = drawing(self._making(), self.file.look)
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

        def progressed(progress: Progress) -> None:
            if is_open():
                self._progressed(progress)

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
        job = saving(self._making(), self.file.look)
        app.jobs.start(f"{EXPORT} {path}", job, done, progressed, failed)

    def _progressed(self, progress: Progress) -> None:
        if progress.total > 1:
            self.status.setText(f"{progress.label}: {progress.done:,} of {progress.total:,}")


SIZE_TITLES = {"column": "Column, 3.3 in", "page": "Page, 6.9 in", "slide": "Slide, 16:9"}


class Remembered:
    """Choices that outlast the program. One that cannot be read is as if never made."""

    def __init__(self) -> None:
        self._settings = QSettings(str(data_folder() / "explorer.ini"), QSettings.Format.IniFormat)
        self._settings.beginGroup("export")

    def text(self, key: str) -> str:
        value = self._settings.value(key)
        return value if isinstance(value, str) else ""

    def number(self, key: str, allowed: range) -> int | None:
        text = self.text(key)
        return int(text) if text.isdecimal() and len(text) < 9 and int(text) in allowed else None

    def keep(self, key: str, value: object) -> None:
        self._settings.setValue(key, str(value))
        self._settings.sync()


def _drop_down(titles: Iterable[str], chosen: str, default: str) -> QComboBox:
    box = QComboBox()
    box.addItems(list(titles))
    box.setCurrentText(default)
    box.setCurrentText(chosen)
    return box


class FileFields(QWidget):
    """The size, the format, the style and the resolution.

    GIF belongs to the layout that it was chosen for, and PNG and GIF each have their own DPI.
    """

    size_changed = Signal()
    look_changed = Signal()

    def __init__(self, remembered: Remembered) -> None:
        super().__init__()
        self._remembered = remembered
        self.sizes = _drop_down(SIZE_TITLES.values(), remembered.text("size"), SIZE_TITLES["page"])
        self.formats = _drop_down(map(str.upper, files.FORMATS), "", "PNG")
        self.styles = _drop_down(map(str.capitalize, STYLES), remembered.text("style"), "Light")
        self.dpi = whole_field(files.DPIS[0], files.DPIS[-1])
        self.pixels = whole_field(files.WIDTHS[0], files.WIDTHS[-1])
        self.pixels.setSuffix(" px")
        fields = {"Size": self.sizes, "Format": self.formats, "Style": self.styles}
        self.setLayout(layout := form(*fields.items(), ("DPI", self.dpi), ("Width", self.pixels)))
        layout.setContentsMargins(0, 0, 0, 0)
        self.sizes.currentTextChanged.connect(self._size_chosen)
        self.formats.activated.connect(self._format_chosen)
        self.styles.currentTextChanged.connect(self._style_chosen)
        self.dpi.valueChanged.connect(self._dpi_typed)
        self.pixels.valueChanged.connect(self._width_typed)

    @property
    def figure_size(self) -> Size:
        return SIZES[list(SIZE_TITLES)[self.sizes.currentIndex()]]

    @property
    def extension(self) -> str:
        return self.formats.currentText().lower()

    @property
    def look(self) -> files.Look:
        return files.Look(self.styles.currentText(), self.pixels.value(), self.dpi.value())

    @property
    def _raster(self) -> str:
        """The format whose resolution shows. A copied image has that of a PNG."""
        return "gif" if self.extension == "gif" else "png"

    @property
    def _inches(self) -> float:
        return (self.figure_size.width + 2 * MARGIN) / files.BASE_DPI

    def begin_layout(self, animated: bool) -> None:
        self.formats.setCurrentText("PNG")
        self.formats.setCurrentText("GIF" if animated else self._remembered.text("format"))
        self._show_resolution()

    def show_figure(self, figure: Figure) -> None:
        model = self.formats.model()
        assert isinstance(model, QStandardItemModel)
        model.item(files.FORMATS.index("gif")).setEnabled(bool(figure.frames))

    def _show_resolution(self) -> None:
        """A width that was typed holds until the DPI or the size is changed."""
        raster, remembered = self._raster, self._remembered
        dpi = remembered.number(f"{raster}-dpi", files.DPIS) or files.DEFAULT_DPI[raster]
        width = remembered.number(f"{raster}-width", files.WIDTHS)
        with quietly(self.dpi), quietly(self.pixels):
            self.dpi.setValue(round(width / self._inches) if width else dpi)
            self.pixels.setValue(width or round(dpi * self._inches))
        for field in (self.dpi, self.pixels):
            field.setEnabled(self.extension in files.DEFAULT_DPI)

    def _size_chosen(self, title: str) -> None:
        self._remembered.keep("size", title)
        for raster in files.DEFAULT_DPI:
            self._remembered.keep(f"{raster}-width", "")
        self._show_resolution()
        self.size_changed.emit()

    def _format_chosen(self) -> None:
        if self.extension != "gif":
            self._remembered.keep("format", self.formats.currentText())
        self._show_resolution()
        self.look_changed.emit()

    def _style_chosen(self, title: str) -> None:
        self._remembered.keep("style", title)
        self.look_changed.emit()

    def _dpi_typed(self, dpi: int) -> None:
        self._remembered.keep(f"{self._raster}-dpi", dpi)
        self._remembered.keep(f"{self._raster}-width", "")
        self._show_resolution()

    def _width_typed(self, width: int) -> None:
        self._remembered.keep(f"{self._raster}-width", width)
        self._show_resolution()


class ContentFields(QWidget):
    """The title, and what is left out.

    A typed title replaces one particular title of a layout, so it never lands on another question.
    """

    changed = Signal()

    def __init__(self, remembered: Remembered) -> None:
        super().__init__()
        self._remembered = remembered
        self._own_title: str | None = None
        self._typed_titles = {remembered.text("own-title"): remembered.text("typed-title")}
        self.title = QLineEdit(maxLength=LONGEST_TITLE, placeholderText="No title")
        self.title.setAccessibleName("The figure's title")
        self.title.textEdited.connect(self._title_typed)
        self.has_title, self.captions, self.table = map(self._box, ("Title", "Captions", "Table"))
        self.setLayout(row(self.has_title, (self.title, 1), self.captions, self.table, gap=10))
        self.setTabOrder(self.has_title, self.title)

    def _box(self, name: str) -> QCheckBox:
        box = QCheckBox(name)
        box.setChecked(self._remembered.text(name.lower()) != str(False))
        box.toggled.connect(partial(self._toggled, name.lower()))
        return box

    def applied_to(self, options: FigureOptions) -> FigureOptions:
        is_own = self._own_title is None or self.title.text() == self._own_title[:LONGEST_TITLE]
        title = None if is_own else self.title.text()
        return options._replace(
            title=title if self.has_title.isChecked() else "",
            captions=self.captions.isChecked(),
            table=self.table.isChecked(),
        )

    def forget_figure(self) -> None:
        self._own_title = None
        self.title.clear()
        self.title.setEnabled(False)

    def show_figure(self, figure: Figure) -> None:
        self.captions.setEnabled("captions" in figure.omissible)
        self.table.setEnabled("table" in figure.omissible)
        self.title.setEnabled(self.has_title.isChecked())
        if figure.title != self._own_title:
            self._own_title, typed = figure.title, self._typed_titles.get(figure.title)
            self.title.setText(typed or figure.title)
            self.title.setCursorPosition(0)
            if typed:
                self.changed.emit()

    def _title_typed(self, text: str) -> None:
        self._typed_titles[self._own_title or ""] = text
        self._remembered.keep("own-title", self._own_title)
        self._remembered.keep("typed-title", text)
        self.changed.emit()

    def _toggled(self, name: str, ticked: bool) -> None:
        self._remembered.keep(name, ticked)
        if name == "title" and ticked and not self.title.text():
            self.title.setText(self._own_title or "")
        self.changed.emit()


LARGEST_SCALE = 1.5
"""So that a column's figure looks as small as it is."""


class Preview(Canvas):
    """A figure as it will be saved, playing if it is a GIF."""

    def __init__(self) -> None:
        super().__init__()
        self._figure: Figure | None = None
        self._look, self._waiting = files.Look(), ""
        self._ends: list[int] = []
        """Of the frames that play, in milliseconds."""
        self.frame: int | None = None
        self._playhead = Playhead(self)
        self._playhead.moved.connect(self._follow)

    def show_figure(
        self, figure: Figure | None, look: files.Look, playing: bool, waiting: str
    ) -> None:
        """`waiting` is what shows while there is no figure."""
        self._figure, self._look, self._waiting = figure, look, waiting
        frames = figure.frames if figure and playing else ()
        self._ends = list(accumulate(frame.milliseconds for frame in frames))
        self._playhead.seek(0)
        if frames:
            self._playhead.span(self._ends[-1], self._ends[-1] / 1000, loop_after=0)
            self._playhead.play()
        self.update()

    def _follow(self) -> None:
        frame = bisect_left(self._ends, self._playhead.position) if self._ends else None
        if frame != self.frame:
            self.frame = frame
            self.update()

    def draw(self, pen: Pen, area: QRectF) -> None:
        if (figure := self._figure) is None:
            draw_message(pen, area, "", self._waiting)
            return
        if self.frame is not None:
            figure = figure._replace(draw=figure.frames[self.frame].draw)
        theme, size = self._look.theme, files.outer_size(figure)
        pen.box(area, pen.theme.border, radius=8)
        room = area.adjusted(12, 12, -12, -28)
        spare = max(0.0, room.width() - size.width() * LARGEST_SCALE) / 2
        sheet = fitted(room.adjusted(spare, 0, -spare, 0), size.width() / size.height())
        if theme.transparent:
            pen.box(sheet, LIGHT.page, radius=0)
        with pen.moved(sheet.topLeft(), sheet.width() / size.width()):
            files.draw_figure(Pen(pen.painter, theme), figure)
        inches = size / files.BASE_DPI
        below = QRectF(area.left(), sheet.bottom() + 4, area.width(), 20)
        pen.text(
            below, f"{inches.width():.1f} × {inches.height():.1f} in", None, SMALL, align=CENTRE
        )
