"""The export dialog's fields, which remember what they were last set to."""

from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import QSettings, Signal
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from raccer.storage.disk import data_folder
from raccer_explorer.export import files
from raccer_explorer.paint.layout import LONGEST_TITLE, MARGIN, SIZES, Figure, FigureOptions, Size
from raccer_explorer.paint.theme import STYLES
from raccer_explorer.shell.controls import form, quietly, row, whole_field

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
        with quietly(self.pixels):
            self.pixels.setValue(round(dpi * self._inches))

    def _width_typed(self, width: int) -> None:
        self._remembered.keep(f"{self._raster}-width", width)
        with quietly(self.dpi):
            self.dpi.setValue(round(width / self._inches))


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
        self.captions.setEnabled("captions" in figure.optional)
        self.table.setEnabled("table" in figure.optional)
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
