"""The terms of a why-not question, and drawings that explain each where it stands."""

import re

from PySide6.QtCore import QEvent, QPointF, QRectF, QTimer
from PySide6.QtGui import QFontMetricsF, QHelpEvent, QImage, QPainter
from PySide6.QtWidgets import QToolTip

from raccer.text.metrics import CERTAINTY, FIDELITY, LOSS, METRICS, TEMPERATURE
from raccer_explorer.paint import theme
from raccer_explorer.paint.pen import Pen, inset
from raccer_explorer.shell.controls import Canvas, tip
from raccer_explorer.shell.playhead import FRAME_MS

_COSTS = ("reachability", "fidelity", "uncertainty")
TERMS = {
    "counterfactual": "A state in which the agent would play the action that you asked about. "
    "A search also gives the actions that lead there.",
    **{each.title.lower(): each.meaning for each in (CERTAINTY, FIDELITY, LOSS, TEMPERATURE)},
    "mean loss": "The search's estimate for an action: the mean over its outcomes of the best "
    "loss that each has led to. It steers the search, and is not the loss of any one answer.",
    **{each.title.lower(): each.meaning for each in METRICS if each.field in _COSTS},
    "visits": "How often the search has gone through an action. Being added is its first visit.",
    "bonus": "What makes the search explore: it is larger for an action with fewer visits. "
    "The exploration constant in Settings scales it.",
    "score": "The bonus minus the mean loss (UCT). The search selects the highest.",
    "iteration": "One round of the search's four phases.",
    "select": "Walk from the root to a leaf. Of an action's outcomes, one is drawn at random.",
    "expand": "Try every action in the leaf, and add what comes of each to the tree.",
    "evaluate": "Work out the loss of each new path.",
    "back up": "Pass the new losses along the selected path to the root.",
    "rollout": "Random play to the end of an episode, by which other tree searches value a leaf.",
    "root": "The state that you asked about, where the tree begins.",
    "leaf": "A node from which the search has tried no action yet.",
    "node": "One way of reaching a state. A tree often meets the same state in several.",
    "outcome": "One of the states that an action can lead to.",
    "chance": "The world's own luck, which gives an action several outcomes.",
    "folded": "A part of the tree that is counted, not drawn. Click it to open it.",
    "stays put": "Actions that change nothing themselves. The world may still change.",
    "bound": "The least loss that any longer path could have.",
    "cut": "Dropped, because nothing that follows can beat the best answer.",
    "beam": "The few most promising paths of each length, which are all that a beam search keeps.",
    "prefers": "The softmax of the agent's scores. It plays the action with the largest share.",
    "return": "The sum of the rewards to expect if it played this once, and then went on.",
    "bad end": "The chance that the episode ends badly if it plays this once, and then goes on.",
    "own": "As a step of a path: the agent's own action, with no part of it changed.",
    "push": "The agent's own action, with one dimension of it moved up or down.",
    "proved best": "The exact search has shown that no path has a lower loss.",
    "reached": "Whether some path within the limit on actions leads to this state.",
}
"""For tooltips and the glossary."""
_SHORT_FORMS = {"reach.": "reachability cost", "fid.": "fidelity cost", "unc.": "uncertainty"}
_TERM = re.compile(rf"\b({'|'.join(sorted(TERMS, key=len, reverse=True))})s?\b")


def meanings_in(text: str) -> str:
    words = " ".join(_SHORT_FORMS.get(word, word) for word in text.casefold().split())
    terms = dict.fromkeys(_TERM.findall(words))
    return " ".join(f"{term.capitalize()}: {TERMS[term]}" for term in terms)


class _TextFinder(Pen):
    def __init__(self, painter: QPainter, at: QPointF) -> None:
        super().__init__(painter, theme.current())
        self._at, self.found = at, ""

    def _write(
        self, area: QRectF, text: str, colour: str | None, size: int, bold: bool, flags: int
    ) -> None:
        ink = QFontMetricsF(theme.font(size, bold)).boundingRect(area, flags, text)
        if text and inset(self.painter.transform().mapRect(ink), -2).contains(self._at):
            self.found = text


class ExplainedCanvas(Canvas):
    """Its tooltip explains the terms in the text under the pointer."""

    def update_after_answer(self) -> None:
        """A frame later, so that a table does not hold up the path that an edit leads to."""
        QTimer.singleShot(FRAME_MS, self, self.update)

    def meaning_at(self, point: QPointF) -> str:
        nowhere = QImage(1, 1, QImage.Format.Format_RGB32)
        with QPainter(nowhere) as painter:
            self.draw(finder := _TextFinder(painter, point), self.area())
        return meanings_in(finder.found)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            if meaning := self.meaning_at(self.point(event)):
                QToolTip.showText(event.globalPos(), tip(meaning), self)
                return True
            QToolTip.hideText()
        return super().event(event)
