"""What the exact or the beam search says of the leading search's answer."""

from typing import NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.text.verdict import Verdict, verdict
from raccer_explorer.explain.searches import Searches
from raccer_explorer.shell.lingering import Lingering


class Ruling(NamedTuple):
    method: str
    verdict: Verdict | None
    """None while the leading search has no result to judge."""
    better: bool
    has_card: bool


class SecondOpinion(QObject):
    faded = Signal()

    def __init__(self, searches: Searches) -> None:
        super().__init__()
        self._searches = searches
        self.method: str | None = None
        """Known once it is chosen for the present question."""
        self.ruling = Lingering[Ruling](self, self.faded.emit)

    @property
    def verdict(self) -> Verdict | None:
        return self.ruling.shown.verdict if self.ruling.shown else None

    @property
    def better(self) -> str | None:
        """The method's name, if its answer beats the leading search's or is the only one yet."""
        ruling = self.ruling.shown
        return ruling.method if ruling and ruling.better else None

    @property
    def with_card(self) -> str | None:
        """A card that has shown stays, unless it repeats the leading answer or proves it best."""
        ruling = self.ruling.shown
        return ruling.method if ruling and ruling.has_card else None

    def failure(self, leading: str) -> Result | None:
        """Its result, if neither it nor the leading search found anything."""
        both = [self._searches.results.get(name or "") for name in (leading, self.method)]
        failed = all(result is not None and result.status == "not-found" for result in both)
        return both[1] if failed and self.method != leading else None

    def outdate(self) -> None:
        self.method = None
        self.ruling.outdate()

    def clear(self) -> None:
        self.method = None
        self.ruling.set(None)

    def weigh(self, explanation: Explanation | None, leading: str) -> None:
        """A search that goes on is taken at its best so far."""
        if explanation is None or self.method is None:
            return
        if (second := self._searches.answers[self.method].current) is None:
            return
        if (result := self._searches.results.get(leading)) is None:
            has_path = bool(second.result.actions)
            self.ruling.set(Ruling(self.method, None, has_path, has_path))
            return
        pair = {leading: result, self.method: second.result}
        found = verdict(replace(explanation, results=tuple(pair.values())), result)
        better, earlier = found is not None and found.kind == "better", self.ruling.current
        differs = second.result.actions not in ((), result.actions) and not second.result.proved
        stays = earlier is not None and earlier.has_card and differs
        self.ruling.set(Ruling(self.method, found, better, better or stays))
