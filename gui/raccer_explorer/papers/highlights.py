"""A gallery of the states that matter most to the agent."""

from functools import partial
from typing import NamedTuple

from raccer.batch.sampling import importance
from raccer.core.agent import Agent
from raccer.core.english import action_name, counted
from raccer.core.jobs import Job
from raccer.core.world import World
from raccer.diagnosis.policy_map import Choice
from raccer.study.highlights import Likeness, highlighting
from raccer_explorer.paint.decisions import draw_move, tile_aspect
from raccer_explorer.paint.layout import FigureChoice, offer
from raccer_explorer.paint.panels import Panel
from raccer_explorer.papers.workspaces import AgentWorkspace, drop_down, states_figure
from raccer_explorer.shell.controls import Card, Gallery, Placeholder, button, label, quietly, row
from raccer_explorer.shell.workspace import AppState

SIZE = 12


class _Found(NamedTuple):
    choices: list[Choice]
    aspect: float
    has_distance: bool
    """Whether states can be told apart by their own numbers, which an image's cannot."""


def _finding(world: World, agent: Agent, seed: int, likeness: Likeness) -> Job[_Found]:
    has_distance = world.feature_ranges is not None  # Some worlds play to find their ranges.
    likeness = likeness if has_distance else "scores"
    choices = yield from highlighting(world, agent, SIZE, seed, likeness)
    return _Found(choices, tile_aspect(world, choices[0].state), has_distance)


class HighlightsWorkspace(AgentWorkspace):
    channel = "highlights"

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.choices: list[Choice] = []
        self._seed = 0
        self.gallery, self.tally = Gallery("Highlights"), label(role="muted")
        self._waiting = Placeholder(self.gallery)
        self.likeness = drop_down("Tell states apart by")
        self.likeness.addItem("The agent's scores", "scores")
        self.likeness.addItem("Their own numbers", "states")
        self.again = button("Play again", self._play_again, hint="Summarise other episodes.")
        heading = row(
            *(label("Where the choice matters most", "title"), self.tally, None),
            *(label("Tell states apart by", "muted"), self.likeness, self.again),
        )
        self.lay_out(row(Card(heading, (self._waiting, 1))))
        self.likeness.currentIndexChanged.connect(self.outdate)
        self.gallery.picked.connect(lambda place: app.take_to_explain(self.choices[place].state))

    def _play_again(self) -> None:
        self._seed += 1
        self.outdate()

    def forget(self) -> None:
        self.choices = []
        self.gallery.show_tiles(())
        self.tally.clear()

    def refresh(self, agent: Agent) -> None:
        job = _finding(self.app.stage.world, agent, self._seed, self.likeness.currentData())
        self.work(job, self._waiting, self._show)

    def _show(self, found: _Found) -> None:
        self.choices = choices = found.choices
        world = self.app.stage.world
        self.likeness.setEnabled(found.has_distance)
        if not found.has_distance:
            with quietly(self.likeness):
                self.likeness.setCurrentIndex(0)
        tiles = [
            Panel(
                action_name(world.action_names, choice.action),
                partial(draw_move, world=world, state=choice.state, action=choice.action),
                caption=f"importance {importance(choice.scores):.2f}",
            )
            for choice in choices
        ]
        self.gallery.show_tiles(tiles, found.aspect)
        actions = counted(len({choice.action for choice in choices}), "distinct action")
        self.tally.setText(f"{counted(len(choices), 'state')}, {actions}. Click one to explain it.")

    def figures(self) -> list[FigureChoice]:
        world, agent = self.app.stage.world, self.app.stage.agent
        if agent is None or not self.choices:
            return []
        heading, states = f"Highlights of {agent.name}", [each.state for each in self.choices]
        key = "Above each state is its action. Importance is the best score minus the worst."
        gallery = partial(states_figure, heading, world, self.gallery.tiles, states, key=key)
        return [offer("The highlights", gallery)]
