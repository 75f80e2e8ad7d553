"""Two agents side by side: where they disagree, and each one's answer to the same question."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from raccer.agents import READERS, agent_names, load_agent
from raccer.core.agent import Agent
from raccer.core.english import action_name, counted
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.world import State, World
from raccer.diagnosis.disagreements import Comparison, Disagreement, comparing
from raccer.whynot.problem import Problem
from raccer_explorer.diagnose.compare_side import Side
from raccer_explorer.paint.decisions import draw_move, tile_aspect
from raccer_explorer.paint.layout import FigureChoice, offer
from raccer_explorer.paint.panels import Panel, states_figure
from raccer_explorer.papers.page import Page, drop_down
from raccer_explorer.shell.controls import (
    Card,
    Gallery,
    NextStep,
    Placeholder,
    button,
    column,
    label,
    panel,
    row,
)
from raccer_explorer.shell.dialogs import choose_file
from raccer_explorer.shell.workspace import AppState

RANKING = "compare"
SIDES = ("compare first", "compare second")
SHOWN = 9


class _Found(NamedTuple):
    rival: Agent
    comparison: Comparison
    shown: list[Disagreement]
    aspect: float


def _comparing(world: World, agent: Agent, sources: list[str], strict: bool) -> Job[_Found | None]:
    """Compare with the first of `sources` that loads. If `strict`, a failure is an error."""
    for source in sources:
        yield Progress("Loading the other agent", 0, 1)
        rival = None
        with suppress(*(() if strict else (InputError,))):
            rival = load_agent(source, world)
        if rival is not None:
            comparison = yield from comparing(world, agent, rival, seed=0)
            shown = comparison.varied(SHOWN)
            aspect = tile_aspect(world, shown[0].state) if shown else 1.0
            return _Found(rival, comparison, shown, aspect)
    return None


def _names(*agents: Agent) -> list[str]:
    """Agents of the same name are told apart by their folders."""
    if len({agent.name for agent in agents}) == len(agents):
        return [agent.name for agent in agents]
    return ["/".join(Path(agent.source).parts[-2:]) or agent.name for agent in agents]


class ComparePage(Page):
    title = "Compare"
    purpose = "Where two agents disagree, and what would change each one's mind."
    channels = (RANKING, *SIDES)

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.shown: list[Disagreement] = []
        self._found: _Found | None = None
        self._pair: list[str] = []
        """The two agents last compared. If the second becomes the main one, they swap sides."""
        self._wish = ""
        self._picked: State = ()
        self._home = app.stage.world
        self.rivals = drop_down("The other agent", 130)
        self.target = drop_down("The action to ask about", 110)
        self.heading, self.tally = label(role="title"), label(role="muted")
        self.gallery = Gallery("Disagreements", selects=True)
        self.sides = [Side(app, channel) for channel in SIDES]
        ranked = Card(row(label("Disagreements", "title"), None, self.tally), (self.gallery, 1))
        question = Card(row(label("Ask both: why not", "title"), self.target, None))
        answers = column(question, *((side, 1) for side in self.sides))
        self.waiting = Placeholder(panel(row((ranked, 42), (answers, 58))))
        self.open = button("Open…", self._choose_rival, hint="Compare with an agent from a file.")
        self.lay_out(column(row(self.heading, self.rivals, self.open, None), (self.waiting, 1)))
        self._open_another = NextStep("Open an agent to compare with…", self._choose_rival)
        self.rivals.activated.connect(lambda: self._compare_with(self.rivals.currentData()))
        self.gallery.picked.connect(self._pick)
        self.target.activated.connect(self._ask)

    def _choose_rival(self) -> None:
        kinds = f"Agents ({' '.join(f'*{suffix}' for suffix in READERS)})"
        kinds += ";;A Python file, whose code will run (*.py)"
        choose_file(self, "Compare with", kinds, lambda path: self._compare_with(str(path)))

    def _compare_with(self, source: str) -> None:
        self._wish, self._picked = source, ()
        self.outdate()

    def forget(self) -> None:
        self.shown, self._found = [], None
        self.gallery.show_tiles(())
        for side in self.sides:
            side.forget()

    def refresh(self, agent: Agent) -> None:
        world, wish, self._wish = self.app.stage.world, self._wish, ""
        if world.name != self._home.name:
            self._home, self._pair = world, []
        known = dict.fromkeys([*agent_names(world), *self._pair, wish])
        sources = [source for source in known if source not in ("", agent.source)]
        self.heading.setText(f" Compare {agent.name} with")
        self.rivals.clear()
        for source in sources:
            self.rivals.addItem(Path(source).name, source)
        self.rivals.setVisible(bool(sources))
        sources.sort(key=lambda source: source not in self._pair)
        job = _comparing(world, agent, [wish] if wish else sources, strict=bool(wish))
        self.rivals.setCurrentIndex(self.rivals.findData(wish or next(iter(sources), "")))
        self.work(RANKING, job, self.waiting, partial(self._show, agent), self._open_another)

    def _show(self, agent: Agent, found: _Found | None) -> None:
        if found is None:
            self.waiting.say(
                "There is no second agent",
                "Open one from a file, or train another.",
                step=self._open_another,
            )
            return
        world, (rival, comparison, shown, aspect) = self.app.stage.world, found
        self._found, self._pair = found, [rival.source, agent.source]
        self.rivals.setCurrentIndex(self.rivals.findData(rival.source))
        self.shown, states = shown, counted(comparison.states, "state")
        if not self.shown:
            self.waiting.say(
                "They never disagree",
                f"They play alike in the {states} that they met.",
                step=self._open_another,
            )
            return
        self.tally.setText(f"{len(comparison.disagreements):,} in {states}, highest stakes first")
        tiles = [
            Panel(
                " or ".join(action_name(world.action_names, action) for action in each.actions),
                partial(draw_move, world=world, state=each.state, action=None),
                caption=f"stakes {each.stakes:.2f}",
            )
            for each in self.shown
        ]
        self.gallery.show_tiles(tiles, aspect)
        self.target.clear()
        self.target.addItems(world.action_names)
        states_shown = [each.state for each in self.shown]
        self._pick(states_shown.index(self._picked) if self._picked in states_shown else 0)

    def _pick(self, place: int) -> None:
        assert self._found is not None
        self.gallery.current, self._picked = place, self.shown[place].state
        self.target.setCurrentIndex(self._found.comparison.question_for(self.shown[place]))
        self._ask()

    def _ask(self) -> None:
        stage, settings = self.app.stage, self.app.inquiry.settings
        if self._found is None or stage.agent is None or not self.shown:
            return
        state, target = self.shown[self.gallery.current].state, self.target.currentIndex()
        agents = stage.agent, self._found.rival
        for side, agent, name in zip(self.sides, agents, _names(*agents), strict=True):
            side.ask(Problem(stage.world, agent, state, target, settings), name)

    def figures(self) -> list[FigureChoice]:
        world, agent = self.app.stage.world, self.app.stage.agent
        if self._found is None or agent is None or not self.shown:
            return []
        states = [each.state for each in self.shown]
        first, second = _names(agent, self._found.rival)
        heading = f"Where {first} and {second} disagree"
        key = (
            f"Above each state are the actions of {first} and of {second}. "
            "The stakes are the geometric mean of what each thinks that the other's action loses."
        )
        gallery = partial(states_figure, heading, world, self.gallery.tiles, states, key=key)
        choices = [offer("The disagreements", gallery)]
        answers = [
            (side.query.state, side.result.counterfactual)
            for side in self.sides
            if side.query and side.result
        ]
        if len(answers) == len(self.sides):
            tiles = [tile for side in self.sides for tile in side.tiles()]
            pairs = [state for answer in answers for state in answer]
            both = partial(states_figure, heading, world, tiles, pairs, since=pairs[0])
            choices.insert(0, offer("Both agents' answers", both))
        return choices
