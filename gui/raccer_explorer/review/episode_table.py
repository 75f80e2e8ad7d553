"""The list of episodes."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QTreeView

from raccer.simulate.episodes import EpisodeRecord
from raccer_explorer.paint import theme
from raccer_explorer.review.paint_runs import ending_colour
from raccer_explorer.review.scene import marked

COLUMNS = {"Seed": 0.19, "Ending": 0.38, "Steps": 0.2, "Return": 0.23}
"""With each one's share of the width."""
Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ROOT = QModelIndex()


def _alignment(column: int) -> Qt.AlignmentFlag:
    flag = Qt.AlignmentFlag
    return flag.AlignVCenter | (flag.AlignLeft if column < 2 else flag.AlignRight)


class _Model(QAbstractTableModel):
    episodes: Sequence[EpisodeRecord] = ()
    endings: Mapping[str, bool | None] = {}
    decimals = 0

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.episodes)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if role == Role.TextAlignmentRole:
            return _alignment(section)
        return list(COLUMNS)[section] if role == Role.DisplayRole else None

    def data(self, index: Index, role: int = 0) -> object:
        episode, column = self.episodes[index.row()], index.column()
        if role == Role.DisplayRole:
            seed = f"{episode.seed}{'*' * (episode.from_state or episode.given > 0)}"
            total = f"{episode.total:z,.{self.decimals}f}".replace("-", "−")
            ending = marked(episode.ending, self.endings)
            return (seed, ending, str(episode.steps), total)[column]
        if role == Role.ForegroundRole and column == 1:
            return QColor(ending_colour(theme.current(), episode.ending, self.endings))
        return _alignment(column) if role == Role.TextAlignmentRole else None


class EpisodeTable(QTreeView):
    chosen = Signal(object)
    """An EpisodeRecord that the user went to."""

    def __init__(self) -> None:
        super().__init__()
        self._model, self._filling = _Model(self), False
        self.setModel(self._model)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAllColumnsShowFocus(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName("Episodes, worst first")
        self.header().setMinimumSectionSize(20)
        self.header().setSectionsMovable(False)
        self.setStyleSheet(
            "QTreeView { border: none; } QTreeView::item { padding: 3px 0; }"
            "QHeaderView { border: none; }"
            "QHeaderView::section { background: transparent; border: none; padding: 2px 3px;"
            " color: palette(placeholder-text); }"
        )

    @property
    def episodes(self) -> Sequence[EpisodeRecord]:
        return self._model.episodes

    def show_episodes(
        self,
        episodes: Sequence[EpisodeRecord],
        endings: Mapping[str, bool | None],
        current: EpisodeRecord | None,
    ) -> None:
        self._filling, scrolled = True, self.verticalScrollBar().value()
        if episodes != self._model.episodes:
            self._model.beginResetModel()
            self._model.episodes, self._model.endings = episodes, endings
            totals = [abs(episode.total) for episode in episodes]
            is_fine = max(totals, default=0) < 100 and any(total % 1 for total in totals)
            self._model.decimals = 2 if is_fine else 0
            self._model.endResetModel()
        self.setAutoScroll(False)
        if current in episodes:
            self.setCurrentIndex(self._model.index(episodes.index(current), 0))
        else:
            self.setCurrentIndex(_ROOT)
        self.setAutoScroll(True)
        self.verticalScrollBar().setValue(scrolled)
        self._filling = False

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if current.isValid() and not self._filling and current.row() != previous.row():
            self.chosen.emit(self.episodes[current.row()])

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        for column, share in enumerate(COLUMNS.values()):
            self.setColumnWidth(column, int(share * self.viewport().width()))
