"""The search's settings, in a panel that drops from a button."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QComboBox, QWidget

from raccer.api.methods import METHODS
from raccer.core.errors import InputError
from raccer.core.settings import SETTINGS, Settings
from raccer.core.world import World
from raccer_explorer.controls import (
    Card,
    button,
    fix_size,
    form,
    label,
    number_field,
    row,
    tip,
    whole_field,
)

_TERMS = ("reachability", "fidelity", "uncertainty")
_WHOLE = {
    "iterations": ("Iterations (T)", "How many leaves RACCER's search selects."),
    "max_actions": ("Most actions (k)", "The longest path that counts as an answer."),
    "simulations": ("Simulations (N)", "Runs that estimate each score. The paper uses 10."),
    "budget": ("Exact budget", "The most sequences that the exact search expands."),
    "seed": ("Seed", "The same seed gives the same search."),
}


class SettingsForm(Card):
    edited = Signal(str, Settings)

    def __init__(self, parent: QWidget) -> None:
        self.message = label(role="bad", wrap=True)
        reset = button("The paper's defaults", lambda: self.edited.emit("raccer", Settings()))
        super().__init__(label("Search settings", "title"), self.message, reset)
        self.setObjectName("popup")
        self.setParent(parent, Qt.WindowType.Popup)
        self._showing = False
        self.method, self.fidelity = QComboBox(), QComboBox()
        for name, method in METHODS.items():
            if not method.learned:
                self.method.addItem(method.title, name)
        self.fidelity.addItem("Product of chances", "product")
        self.fidelity.addItem("Mean chance", "mean")
        self.weights = [number_field(*SETTINGS["weights"].limits) for _ in range(3)]
        for field, term in zip(self.weights, _TERMS, strict=True):
            fix_size(field, 52)
            field.setToolTip(tip(f"The weight of {term} in the loss."))
        self.certainty = whole_field(0, 100)
        self.certainty.setSuffix("%")
        self.certainty.setToolTip(tip("A path that works less often than this is no answer."))
        self.whole = {name: whole_field(*SETTINGS[name].limits) for name in _WHOLE}
        self.whole["simulations"].setMinimum(0)
        self.whole["simulations"].setSpecialValueText("exact if possible")

        fields = form(
            ("Method", self.method),
            ("Fidelity", self.fidelity),
            ("Weights R, F, S", row(*self.weights, gap=4)),
            ("Works at least", self.certainty),
            *((title, self.whole[name]) for name, (title, _) in _WHOLE.items()),
        )
        self.body.insertLayout(1, fields)
        for name, (_, hint) in _WHOLE.items():
            self.whole[name].setToolTip(tip(hint))
        for box in (self.method, self.fidelity):
            box.currentIndexChanged.connect(self._read)
        for weight in self.weights:
            weight.valueChanged.connect(self._read)
        for whole in (self.certainty, *self.whole.values()):
            whole.valueChanged.connect(self._read)

    def show_settings(self, world: World, method: str, settings: Settings) -> None:
        self._showing = True
        model = self.method.model()
        assert isinstance(model, QStandardItemModel)
        for place in range(self.method.count()):
            reason = METHODS[self.method.itemData(place)].unsupported(world)
            model.item(place).setEnabled(not reason)
            model.item(place).setToolTip(tip(reason))
        self.method.setCurrentIndex(self.method.findData(method))
        self.fidelity.setCurrentIndex(self.fidelity.findData(settings.fidelity))
        for field, weight in zip(self.weights, settings.weights, strict=True):
            if field.value() != weight:
                field.setValue(weight)
        values = {self.certainty: round(settings.min_certainty * 100)}
        values |= {whole: getattr(settings, name) or 0 for name, whole in self.whole.items()}
        for whole, value in values.items():
            if whole.value() != value:
                whole.setValue(value)
        self.message.hide()
        self._showing = False

    def _read(self) -> None:
        if self._showing:
            return
        alpha, beta, gamma = (field.value() for field in self.weights)
        whole = {name: field.value() for name, field in self.whole.items()}
        try:
            settings = Settings(
                fidelity=self.fidelity.currentData(),
                weights=(alpha, beta, gamma),
                min_certainty=self.certainty.value() / 100,
                simulations=whole.pop("simulations") or None,
                **whole,
            )
        except InputError as error:
            self.message.setText(str(error))
            self.message.show()
            return
        self.message.hide()
        self.edited.emit(self.method.currentData(), settings)
