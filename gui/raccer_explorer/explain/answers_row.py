"""The row of answers: a card for each method, what the agent sees, and the metrics."""

from PySide6.QtWidgets import QWidget

from raccer_explorer.explain.answer_card import AnswerCard
from raccer_explorer.explain.changes_table import IN_ORDER, ChangesTable
from raccer_explorer.explain.inquiry import Inquiry
from raccer_explorer.explain.metrics_table import MetricsTable
from raccer_explorer.explain.runs import Run
from raccer_explorer.paint.pictures import SIGHTS
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.shell.controls import Card, button, label, panel, row, scrolling
from raccer_explorer.shell.stage import Stage

CARD, CHANGES, METRICS = 10, 14, 7
"""Shares of the row's width."""


class AnswerRow(QWidget):
    def __init__(self, stage: Stage, inquiry: Inquiry) -> None:
        super().__init__()
        self._stage, self._inquiry = stage, inquiry
        self.leading = AnswerCard(stage, inquiry)
        self.others: dict[str, AnswerCard] = {}
        self._arranged: object = None
        self._cards = row((self.leading, CARD))
        self.changes = ChangesTable(inquiry)
        self.changes_card = Card(
            label("What it sees", "title"), (scrolling(self.changes), 1), gap=0
        )
        self.metrics = MetricsTable(stage, inquiry)
        self.unfold = button("The paper's eight metrics", lambda: None, "link")
        self.metrics_card = Card(
            label("Metrics", "title"), (self.metrics, 1), row(self.unfold, None), gap=2
        )
        self._scroller = scrolling(panel(self._cards))
        self._row = row(self._scroller, (self.changes_card, CHANGES), (self.metrics_card, METRICS))
        self.setLayout(self._row)
        inquiry.changed.connect(self._arrange)
        SIGHTS.arrived.connect(self._arrange)
        self._arrange()

    def shown_cards(self) -> list[AnswerCard]:
        return [self.leading, *(self.others[name] for name in self._inquiry.shown_methods[1:])]

    def show_run(self, run: Run | None) -> None:
        """On the card whose path the Alternatives and the Risk are about."""
        answer = self._inquiry.path_answer().shown
        for card in self.shown_cards():
            if answer is not None and card.method == answer.result.method:
                card.show_run(run)

    def _needs_table(self) -> bool:
        """A board shows all that the agent sees, and so does a card of a few readings."""
        presenter = presenter_of(self._stage.world)
        situation = self._inquiry.outlook.situation.shown
        if presenter.board is not None or situation is None or not situation.readings:
            return False
        if len(situation.readings) > IN_ORDER:
            return True
        pictured = presenter.has_picture(situation.question.state)
        return not self.changes_card.isHidden() if pictured is None else pictured

    def _arrange(self) -> None:
        methods, tabled = self._inquiry.shown_methods, self._needs_table()
        if (methods, tabled) == self._arranged:
            return
        self._arranged = methods, tabled
        for name, card in self.others.items():
            card.setVisible(name in methods[1:])
        for place, name in enumerate(methods[1:], 1):
            if name not in self.others:
                self.others[name] = AnswerCard(self._stage, self._inquiry, name)
            self._cards.removeWidget(self.others[name])
            self._cards.insertWidget(place, self.others[name], CARD)
            self.others[name].show()
        for card in self.shown_cards():
            card.numbered = not tabled
            card.update()
        self.changes_card.setVisible(tabled)
        self._row.setStretchFactor(self._scroller, CARD * max(len(methods), 2) - 3)
