"""The Explain workspace."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from msgspec.structs import replace
from PySide6.QtGui import QKeySequence, QShortcut

from raccer.core.board import BoardWorld
from raccer.core.jobs import Job, as_job
from raccer.reporting.metrics import metric_rows
from raccer_explorer.controls import Card, grid, label, row
from raccer_explorer.drawing.answers import method_title
from raccer_explorer.figures import layouts
from raccer_explorer.figures.figure import Figure, FigureChoice, FigureOptions
from raccer_explorer.figures.making import making_figure
from raccer_explorer.state.app_state import AppState
from raccer_explorer.state.inquiry import RIVALS
from raccer_explorer.views.answer_card import AnswerCard
from raccer_explorer.views.changes_table import ChangesTable
from raccer_explorer.views.metrics_table import MetricsTable
from raccer_explorer.workspaces.base import Workspace
from raccer_explorer.workspaces.explain.asking import AskCard
from raccer_explorer.workspaces.explain.building import BuildCard
from raccer_explorer.workspaces.explain.watching import WatchCard


class ExplainWorkspace(Workspace):
    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        stage, inquiry = app.stage, app.inquiry
        self.build, self.ask = BuildCard(stage), AskCard(stage, inquiry)
        self.watch = WatchCard(stage, inquiry)
        importing = as_job(partial(import_module, "pyqtgraph"))
        app.jobs.start("pyqtgraph", importing, lambda _: self.watch.tree)
        self.answer = AnswerCard(stage, inquiry)
        self.rivals = [AnswerCard(stage, inquiry, method) for method in RIVALS]
        self.metrics = MetricsTable(inquiry)
        metrics = Card(label("Metrics", "title"), (self.metrics, 1), gap=0)
        self.changes = ChangesTable(stage, inquiry)
        self._changes_card = Card(label("What changes", "title"), (self.changes, 1), gap=0)
        cards = [(card, 10) for card in (self.answer, *self.rivals)]
        self._answers = row(*cards, (self._changes_card, 17), (metrics, 13))
        self.setLayout(table := grid())
        table.addWidget(self.build, 0, 0)
        table.addWidget(self.ask, 1, 0)
        table.addWidget(self.watch, 0, 1)
        table.addLayout(self._answers, 1, 1)
        table.setColumnMinimumWidth(0, 286)
        for place, (across, down) in enumerate(((22, 53), (78, 47))):
            table.setColumnStretch(place, across)
            table.setRowStretch(place, down)

        self.watch.run_wanted.connect(self.answer.show_run)
        keys: dict[str | QKeySequence.StandardKey, Callable[[], object]] = {
            QKeySequence.StandardKey.Undo: stage.undo,
            QKeySequence.StandardKey.Redo: stage.redo,
            "R": stage.randomise,
            "Ctrl+Return": inquiry.ask,
        }
        for key, act in keys.items():
            QShortcut(QKeySequence(key), self).activated.connect(act)
        stage.selection_changed.connect(self._show_cards)
        self._show_cards()

    def _show_cards(self) -> None:
        """Methods that do not apply to the world leave their room to the one that does."""
        world, methods = self.app.stage.world, self.app.inquiry.shown_methods
        for card in self.rivals:
            card.setVisible(card.method in methods)
        numbered = bool(world.field_names) and not isinstance(world, BoardWorld)
        self._changes_card.setVisible(numbered and len(methods) == 1)
        self._answers.setStretchFactor(self.answer, 10 if len(methods) > 1 else 17)

    def figures(self) -> list[FigureChoice]:
        stage, inquiry = self.app.stage, self.app.inquiry
        if not inquiry.revealed and inquiry.playback.replay is None:
            return []
        whole = inquiry.explanation()
        assert whole is not None
        results = tuple(r for r in whole.results if r.method in inquiry.shown_methods)
        explanation = replace(whole, results=results)
        world, agent = stage.world, stage.agent
        others = [a for a in range(len(world.action_names)) if a != explanation.chosen]

        def methods(options: FigureOptions) -> Job[Figure]:
            chosen = replace(explanation, results=tuple(results[place] for place in options.ticked))
            return making_figure(world, agent, chosen, "methods")

        def targets(options: FigureOptions) -> Job[Figure]:
            return making_figure(
                world, agent, explanation, "targets", [others[p] for p in options.ticked]
            )

        def plain(draw: Callable[[], Figure]) -> Callable[[FigureOptions], Job[Figure]]:
            return lambda _: as_job(draw)

        titles = [method_title(result.method) for result in results]
        likeliest = max(
            (a for a in others if a != inquiry.target), key=whole.policy.__getitem__, default=None
        )
        ticked = {inquiry.target, likeliest if agent else None}
        choices = [
            FigureChoice(
                "Methods side by side",
                methods,
                [(title, True) for title in titles],
                [["Metric", *titles], *metric_rows(results)],
            ),
            FigureChoice(
                "Several targets", targets, [(world.action_names[a], a in ticked) for a in others]
            ),
        ]
        if any(result.actions for result in results):
            storyboard = partial(layouts.storyboard_figure, world, explanation)
            animation = partial(layouts.path_animation, world, explanation)
            choices.append(FigureChoice("Storyboard of the path", plain(storyboard)))
            choices.append(FigureChoice("The path, animated", plain(animation), animated=True))
        if (replay := inquiry.playback.replay) is not None:
            tree = partial(layouts.tree_figure, explanation, replay.tree, replay.step)
            choices.append(FigureChoice("The search tree", plain(tree)))
        return choices
