"""The changes that were tried under the same luck, each simulated only once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from raccer.documents.reviews import Trial
from raccer.reviews.what_ifs import Changes, Line, Run, Simulator, Work
from raccer.simulate.episodes import Change


class Fate(NamedTuple):
    total: float
    ending: str
    steps: int
    rescue: Run | None
    """The whole run is kept only if it met the goal."""


class Trials:
    def __init__(self, simulator: Simulator, longest: int) -> None:
        self._simulator, self._episode, self.longest = simulator, simulator.episode, longest
        step = simulator.goal.step
        self.horizon = simulator.world.horizon if step is None else step
        """Every change is over by this step."""
        self.starts = min(self._episode.steps, self.horizon)
        """A first change begins before this step."""
        self.fates: dict[Changes, Fate | None] = {}
        """None for a change that the agent's action mask forbids."""
        self.rescues: dict[Changes, Run] = {}
        self.map: list[Trial] = []
        self.no_return: int | None = None
        self.least_single: tuple[int, int] | None = None
        """The size and the negated step of the smallest rescue that is one change."""
        self._known: dict[Changes, Fate | None] = {}

    def singles(self, length: int, steps: Iterable[int]) -> list[Changes]:
        """Each action, held from each of these steps, as far as such a change is allowed."""
        actions = range(len(self._simulator.world.action_names))
        last = min(self.starts - 1, self.horizon - length) if 1 <= length <= self.longest else -1
        return [(Change(step, a, length),) for step in steps if 0 <= step <= last for a in actions]

    def trying(self, candidates: Iterable[Changes]) -> Work[None]:
        waiting: dict[Changes, list[Changes]] = defaultdict(list)
        for changes in candidates:
            if changes in self.fates:
                continue
            if (shortest := self._shortest_form(changes)) is None:
                episode = self._episode
                self._record(changes, Fate(episode.total, episode.ending, episode.steps, None))
            elif shortest in self._known:
                self._record(changes, self._known[shortest])
            elif changes not in waiting[shortest]:
                waiting[shortest].append(changes)

        def report(line: Line, run: Run | None) -> None:
            fate = run and Fate(run.total, run.ending, run.actions.end, run if run.met else None)
            self._known[line.changes] = fate
            if run is not None and len(line.changes) == 1:
                self._extend(line.changes[0], run, fate)
            for changes in waiting[line.changes]:
                self._record(changes, fate)

        yield from self._simulator.running(map(Line, waiting), report)
        if self._simulator.pace.due():
            yield

    def _shortest_form(self, changes: Changes) -> Changes | None:
        """Without the steps at its start that repeat the episode. None if it changes nothing."""
        if len(changes) > 1:
            return changes
        (change,), played = changes, self._episode.actions
        step, end = change.step, min(change.end, len(played))
        while step < end - 1 and played[step] == change.action:
            step += 1
        if played[step] == change.action and end >= self._episode.given:
            return None
        return (Change(step, change.action, change.end - step),)

    def _extend(self, change: Change, run: Run, fate: Fate | None) -> None:
        """A longer hold gives the same run for as long as the agent went on with that action."""
        following = iter(run.actions.between(change.end, change.step + self.longest))
        for length in range(change.steps + 1, self.longest + 1):
            if next(following, change.action) != change.action:
                break
            self._known[(Change(change.step, change.action, length),)] = fate

    def _record(self, changes: Changes, fate: Fate | None) -> None:
        self.fates[changes] = fate
        if fate is None:
            return
        first, met = changes[0], fate.rescue is not None
        if len(changes) == 1:
            trial = Trial(first.step, first.action, first.steps, met, fate.total, fate.ending)
            self.map.append(trial)
        if fate.rescue is not None:
            self.rescues[changes] = fate.rescue
            self.no_return = max(self.no_return or 0, first.step + 1)
            if len(changes) == 1:
                rank = (first.steps, -first.step)
                self.least_single = min(self.least_single or rank, rank)

    def candidates(self) -> list[Changes]:
        """The rescues: pairs count only if no single change is one."""
        return [changes for changes in self.rescues if len(changes) == 1] or list(self.rescues)

    def smallness(self, changes: Changes) -> tuple[int, int, float, Changes]:
        """Orders rescues by least size, then latest, then highest return."""
        return size_of(changes), -changes[0].step, -round(self.rescues[changes].total, 9), changes


def size_of(changes: Changes) -> int:
    return sum(change.steps for change in changes)
