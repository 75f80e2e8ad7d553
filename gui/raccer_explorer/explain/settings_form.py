"""The search's settings: the weights, which stay in view, and the rest in a panel."""

from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QComboBox, QLineEdit, QToolTip, QWidget

from raccer.core.errors import InputError
from raccer.core.settings import SETTINGS, Settings, title_of
from raccer.text.metrics import CERTAINTY, FIDELITY, LENGTH
from raccer.whynot.registry import DEFAULT_METHOD
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.shell.controls import (
    Card,
    button,
    fix_size,
    form,
    grid,
    label,
    quietly,
    row,
    slider,
    tip,
)
from raccer_explorer.shell.selection import Stage

DEFAULTS = Settings()
BESIDE_ALTERNATIVES = ("weights", "min_certainty")
STEPS_PER_WEIGHT, LARGEST_SLID_WEIGHT = 10, 5


def _text(value: object) -> str:
    """Without rounding, so that what is shown is what is used."""
    return "" if value is None else f"{value}".removesuffix(".0")


def _value(name: str, text: str) -> object:
    default, text = getattr(DEFAULTS, name), text.strip()
    try:
        if not text or text.lower() == default:
            return default
        if SETTINGS[name].whole:
            return int(text.replace(",", "").replace(" ", ""))
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        kind = "a whole number" if SETTINGS[name].whole else "a number"
        raise InputError(f"{title_of(name)} takes {kind}, not {text!r}.") from None
    return round(number / 100, 12) if text.endswith("%") else number


class SettingsForm(Card):
    """An edit changes that one setting, and no other."""

    def __init__(self, parent: QWidget, stage: Stage, inquiry: Inquiry) -> None:
        self.message = label(role="bad", wrap=True)
        reset = button("Back to the defaults", self._reset)
        super().__init__(label("Search settings", "title"), self.message, reset)
        self._stage, self._inquiry = stage, inquiry
        self.setObjectName("popup")
        self.setParent(parent, Qt.WindowType.Popup)
        self.method = QComboBox()
        self.method.activated.connect(self._pick_method)
        self.fields = {
            name: self._field(name) for name in SETTINGS if name not in BESIDE_ALTERNATIVES
        }
        self.own_method = QLineEdit(placeholderText="FILE.py:function")
        self.own_method.setToolTip(tip("Adds your own method. This runs the file's code."))
        self.own_method.returnPressed.connect(self._load_method)
        self.add = button("Run and add", self._load_method, hint="This runs the file's code.")
        inquiry.catalogue.added.connect(self._method_added)
        fields = form(
            ("Search to watch", self.method),
            *((title_of(name), field) for name, field in self.fields.items()),
            ("Your own method", row((self.own_method, 1), self.add, gap=4)),
        )
        fields.setVerticalSpacing(3)
        self.body.insertLayout(1, fields)
        self.message.hide()

    def refresh(self) -> None:
        inquiry, model = self._inquiry, self.method.model()
        assert isinstance(model, QStandardItemModel)
        self.method.clear()
        for place, method in enumerate(inquiry.catalogue.watchable()):
            self.method.addItem(method.title, method.name)
            reason = method.unsupported(self._stage.world, self._stage.agent)
            model.item(place).setEnabled(not reason)
            model.item(place).setToolTip(tip(reason))
        self.method.setCurrentIndex(self.method.findData(inquiry.method))
        for name in self.fields:
            self._show(name)
        self.message.hide()

    def _field(self, name: str) -> QComboBox | QLineEdit:
        setting, default = SETTINGS[name], getattr(DEFAULTS, name)
        field: QComboBox | QLineEdit
        if name == "fidelity":
            field = QComboBox()
            field.addItems(setting.metavar.split("|"))
            field.currentTextChanged.connect(partial(self._set, name))
        else:
            field = QLineEdit(placeholderText=_text(default) or "automatic")
            field.editingFinished.connect(partial(self._read, name, field))
        field.setToolTip(tip(setting.help))
        field.setAccessibleName(title_of(name))
        return field

    def _show(self, name: str) -> None:
        field, text = self.fields[name], _text(getattr(self._inquiry.settings, name))
        with quietly(field):
            if isinstance(field, QComboBox):
                field.setCurrentText(text)
            else:
                field.setText(text)

    def _read(self, name: str, field: QLineEdit) -> None:
        if field.isModified():
            try:
                self._set(name, _value(name, field.text()))
            except InputError as error:
                self._refuse(error)

    def _set(self, name: str, value: object) -> None:
        inquiry = self._inquiry
        inquiry.configure(inquiry.method, replace(inquiry.settings, **{name: value}))
        self.message.hide()
        self._show(name)

    def _pick_method(self) -> None:
        self._inquiry.configure(self.method.currentData(), self._inquiry.settings)

    def _reset(self) -> None:
        self._inquiry.configure(DEFAULT_METHOD.name, DEFAULTS)
        self.refresh()

    def _load_method(self) -> None:
        if not (source := self.own_method.text().strip()):
            self._refuse(InputError("Type a file and a function in it, such as mine.py:search."))
            return
        self._inquiry.catalogue.load(source, self._refuse)

    def _method_added(self) -> None:
        self.own_method.clear()
        self.hide()

    def _refuse(self, error: Exception) -> None:
        self.message.setText(str(error))
        self.message.show()


class WeightControls(QWidget):
    """Each weight, and the least certainty, has a slider with its exact number above it."""

    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__()
        self._inquiry = inquiry
        names = [f"Weight of {each.title.lower()}" for each in (LENGTH, FIDELITY, CERTAINTY)]
        self.sliders = [slider(0, LARGEST_SLID_WEIGHT * STEPS_PER_WEIGHT, name) for name in names]
        self.sliders.append(slider(0, 100, f"Least {CERTAINTY.title.lower()}"))
        self.fields = [QLineEdit() for _ in self.sliders]
        table = grid(0)
        table.setHorizontalSpacing(22)
        for place, (field, control) in enumerate(zip(self.fields, self.sliders, strict=True)):
            field.setAccessibleName(control.accessibleName())
            field.setStyleSheet("padding: 1px 5px")
            fix_size(field, width=60)
            table.addLayout(row(label(control.accessibleName(), "muted"), field, None), 0, place)
            table.addWidget(control, 1, place)
            table.setColumnStretch(place, 1)
            control.setToolTip(tip(SETTINGS[BESIDE_ALTERNATIVES[place == len(names)]].help))
            control.valueChanged.connect(partial(self._slid, place))
            field.editingFinished.connect(partial(self._typed, place))
        self.setLayout(table)
        self._shown: Settings | None = None
        inquiry.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        if (settings := self._inquiry.settings) == self._shown:
            return
        self._shown, percent = settings, settings.min_certainty * 100
        steps = [*(weight * STEPS_PER_WEIGHT for weight in settings.weights), percent]
        texts = [*map(_text, settings.weights), f"{percent:.10g}%"]
        for control, step, field, text in zip(self.sliders, steps, self.fields, texts, strict=True):
            with quietly(control):
                control.setValue(round(step))
            field.setText(text)

    def _slid(self, place: int, step: int) -> None:
        self._set(place, str(step / (STEPS_PER_WEIGHT if place < len(DEFAULTS.weights) else 100)))

    def _typed(self, place: int) -> None:
        if self.fields[place].isModified():
            self._set(place, self.fields[place].text())

    def _set(self, place: int, text: str) -> None:
        inquiry, weights = self._inquiry, list[object](self._inquiry.settings.weights)
        try:
            if place < len(weights):
                weights[place] = _value("weights", text.strip() or "1")
                changed = replace(inquiry.settings, weights=tuple(weights))
            else:
                changed = replace(inquiry.settings, min_certainty=_value("min_certainty", text))
            inquiry.configure(inquiry.method, changed)
        except InputError as error:
            field = self.fields[place]
            QToolTip.showText(field.mapToGlobal(field.rect().bottomLeft()), tip(str(error)), field)
        self._shown = None
        self._refresh()
