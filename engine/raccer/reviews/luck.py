"""Other luck: it makes fresh all that the agent had not seen by the first changed step."""

import numpy as np

from raccer.core.choices import Pushes
from raccer.core.jobs import Work
from raccer.core.rollouts import Rollout
from raccer.documents.reviews import OtherLuck
from raccer.reviews.what_ifs import Holds, Line, WhatIfs
from raccer.simulate.graph import StateGraph
from raccer.simulate.look_alikes import LookAlikes, may_hide_draws, sees_all

PICKING, MEASURING, CONFIRMING, CURVE = range(4)
"""Streams of runs. No chance is reported from the runs that picked its rescue."""


class Luck:
    """Later draws are reseeded, and hidden earlier ones come from look-alikes."""

    def __init__(self, what_ifs: WhatIfs, seed: int) -> None:
        self._what_ifs, self._world, self._seed = what_ifs, what_ifs.world, seed
        self._sees_all, episode = sees_all(self._world), what_ifs.episode
        self._searches = may_hide_draws(self._world) and not episode.from_state
        self._look_alikes = LookAlikes(self._world, episode.actions, seed)
        self._hides: dict[int, bool | None] = {}
        """By step: whether look-alikes are in other situations. None if there are too few."""
        self.is_exact = False
        """Whether one run tells all."""

    def see(self, rollout: Rollout) -> None:
        """Each step of the episode, in order."""
        if self._searches:
            self._look_alikes.see(rollout)

    def preparing(self, graph: StateGraph | None) -> Work[bool]:
        """Tells whether the episode's states are all that there is to know, as a graph assumes."""
        simulator, world = self._what_ifs.simulator, self._world
        if simulator.agent.sampled or not (world.deterministic or graph):
            return False
        hidden = bool((yield from self._finding_hidden(0)))
        self.is_exact = world.deterministic and not hidden and not isinstance(world.choices, Pushes)
        if graph is None or hidden or self._sees_all:
            return not hidden
        seen = world.observe(graph.states[1:])
        return len(np.unique(seen, axis=0)) == len(seen)

    def kind(self, step: int) -> OtherLuck:
        """As far as it is known, once lines from that step have been asked for."""
        if self._hides.get(step) is not None or self._sees_all:
            return "all"
        if self.is_exact:
            return "later" if self._hides.get(0) is None else "all"
        return "later" if self._what_ifs.drew else "none"

    def lines(self, holds: Holds, stream: int, runs: range) -> Work[list[Line]]:
        """Run i of every change has the same draws. There are fewer if look-alikes run out."""
        step, first_luck = holds[0].step, ((self._seed + 1) << 28) + (stream << 24)
        if self.is_exact or not (yield from self._finding_hidden(step)):
            none = self.kind(step) == "none"
            return [] if none else [Line(holds, first_luck + run) for run in runs]
        seeds = (yield from self._look_alikes.finding(step, 2 * runs.stop))[stream != PICKING :: 2]
        return [Line(holds, first_luck + run, seeds[run]) for run in runs if run < len(seeds)]

    def _finding_hidden(self, step: int) -> Work[bool | None]:
        if step not in self._hides and self._searches:
            first_draw = self._what_ifs.first_draw
            as_at_start = step and (first_draw is None or step <= first_draw)
            if as_at_start and (yield from self._finding_hidden(0)) is False:
                self._hides[step] = False
            else:
                own = (yield from self._what_ifs.branch_at(step)).rollout
                self._hides[step] = yield from self._look_alikes.differing(own)
        return self._hides.get(step)
