"""Where two agents disagree, and how much both of them care."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from raccer.batch.sampling import importance, score_vector, watching
from raccer.core.agent import Agent
from raccer.core.jobs import Job, Progress
from raccer.core.world import State, World
from raccer.diagnosis.policy_map import Choice

EPISODES = 500
MOST_STEPS = 4_000
SECONDS = 4.0
"""Each agent's play stops at whichever of these three comes first."""
SCORING_BATCH = 64
ALIKE = 0.15
"""Scores are alike if none differs by more than this share of the best minus the worst."""


class Disagreement(NamedTuple):
    first: Choice
    second: Choice

    @property
    def state(self) -> State:
        return self.first.state

    @property
    def actions(self) -> tuple[int, int]:
        return self.first.action, self.second.action

    @property
    def stakes(self) -> float:
        """The geometric mean of what each agent thinks the other's action loses.

        It is near 0 if either agent is indifferent. Scaling an agent's scores changes no ranking.
        """
        first = self.first.value - score_vector(self.first.scores)[self.second.action]
        second = self.second.value - score_vector(self.second.scores)[self.first.action]
        return math.sqrt(first * second)

    def resembles(self, other: "Disagreement") -> bool:
        """Whether both agents score the two states alike, as they do neighbouring moments."""
        return all(
            np.abs(score_vector(mine.scores) - score_vector(theirs.scores)).max()
            <= ALIKE * importance(mine.scores)
            for mine, theirs in zip(self, other, strict=True)
        )


class Comparison(NamedTuple):
    states: int
    """How many distinct states the two met."""
    disagreements: list[Disagreement]
    """The highest stakes first."""
    finishing_action: int | None
    """The action that ended most episodes."""

    def varied(self, count: int) -> list[Disagreement]:
        """Up to `count` unlike disagreements, taken in turn from each pair of actions."""
        kept: defaultdict[tuple[int, int], list[Disagreement]] = defaultdict(list)
        turns: dict[int, int] = {}
        for place, each in enumerate(self.disagreements):
            earlier = kept[each.actions]
            if len(earlier) < count and not any(map(each.resembles, earlier)):
                turns[place] = len(earlier)
                earlier.append(each)
        places = sorted(turns, key=turns.__getitem__)[:count]
        return [self.disagreements[place] for place in sorted(places)]

    def question_for(self, disagreement: Disagreement) -> int:
        """An action worth asking both about: the finishing one, or else one that neither plays."""
        scores = disagreement.first.scores
        by_score = sorted(range(len(scores)), key=lambda action: -scores[action])
        for action in (self.finishing_action, *by_score):
            if action is not None and action not in disagreement.actions:
                return action
        return disagreement.second.action


def comparing(world: World, first: Agent, second: Agent, seed: int) -> Job[Comparison]:
    """Both play from the same starts, and both are asked about every state that either met."""
    plays = []
    for agent in (first, second):
        plays.append((yield from watching(world, agent, EPISODES, MOST_STEPS, seed, SECONDS)))
    states = list(
        {world.identity(state): state for play in plays for state in play.states}.values()
    )
    found = []
    for done in range(0, len(states), SCORING_BATCH):
        yield Progress("Asking both agents", done, len(states))
        batch = states[done : done + SCORING_BATCH]
        ones, others = (map(Choice, batch, each.scores(world, batch)) for each in (first, second))
        pairs = map(Disagreement, ones, others)
        found += [pair for pair in pairs if pair.first.action != pair.second.action]
    endings = Counter(a for play in plays for a in play.last_actions if isinstance(a, int))
    found.sort(key=lambda each: -each.stakes)
    return Comparison(len(states), found, max(endings, key=endings.__getitem__, default=None))
