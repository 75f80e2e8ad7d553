"""Small random worlds, and the definitions of the properties worked out by brute force."""

from itertools import product

import numpy as np
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

import raccer
from raccer.core.world import Outcome
from raccer.whynot.problem import Problem

FEW = hypothesis_settings(max_examples=30)
"""For tests that enumerate every sequence of each example."""


class TableWorld(raccer.World):
    name = "table"
    lists_outcomes = True

    def __init__(self, table):
        """table[state][action] lists (chance, next state); None ends the episode."""
        self.table = table
        self.action_names = tuple("ABCD"[: len(table[0])])

    def start(self, rng):
        return (0,)

    def checked(self, numbers):
        return (int(numbers[0]),)

    def outcomes(self, state, action):
        listed = self.table[state[0]][action]
        return [Outcome((after or 0,), 0.0, after is None, chance) for chance, after in listed]

    def step(self, state, action, rng):
        outcomes = self.outcomes(state, action)
        return outcomes[rng.choice(len(outcomes), p=[each.probability for each in outcomes])]


def table_agent(scores):
    return raccer.Agent("table", "", "", lambda seen: np.array(scores)[seen[:, 0].astype(int)])


@st.composite
def queries(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    states, actions = rng.integers(2, 8), rng.integers(2, 4)

    def outcomes():
        count = rng.integers(1, 4)
        ends = [None if rng.random() < 0.1 else int(rng.integers(states)) for _ in range(count)]
        return list(zip(rng.dirichlet(np.ones(count)).tolist(), ends, strict=True))

    table = [[outcomes() for _ in range(actions)] for _ in range(states)]
    if rng.random() < 0.4:  # Twin actions, so that distributions repeat and get merged.
        table = [[*row[:-1], row[0]] for row in table]
    scores = rng.normal(size=(states, actions)) * rng.choice([0.3, 1, 4])
    weights = rng.choice([0, 0.2, 1, 3], size=3)
    settings = raccer.Settings(
        fidelity=draw(st.sampled_from(["product", "mean"])),
        weights=tuple(weights) if weights.any() else (1, 1, 1),
        max_actions=int(rng.integers(1, 6)),
        min_certainty=draw(st.sampled_from([0, 0, 0.4, 0.8])),
        iterations=40,
        temperature=1,
    )
    target = (scores[0].argmax() + rng.integers(1, actions)) % actions
    return Problem(TableWorld(table), table_agent(scores), (0,), int(target), settings)


def runs_of(query, actions):
    """Every run as (chance, the policy's chances along it, end state or None)."""
    runs = [(1.0, [], query.state)]
    for action in actions:
        earlier, runs = runs, []
        for chance, liked, state in earlier:
            if state is None:
                runs.append((chance, liked, None))
                continue
            odds = np.exp(query.agent.scores(query.world, [state])[0])
            for outcome in query.world.outcomes(state, action):
                after = None if outcome.ended else outcome.state
                runs.append(
                    (chance * outcome.probability, [*liked, odds[action] / odds.sum()], after)
                )
    return runs


def brute_terms(query, actions):
    """(R, F, S, loss, chance of success)"""
    settings, agreement, success = query.settings, 0.0, 0.0
    for chance, liked, end in runs_of(query, actions):
        if settings.fidelity == "mean":
            agreement += chance * sum(liked) / len(actions)
        elif end is not None:
            agreement += chance * np.prod(liked)
        if end is not None and query.agent.action(query.world, end) == query.target:
            success += chance
    terms = (len(actions) / settings.max_actions, 1 - agreement, 1 - success)
    return (*terms, float(np.dot(terms, settings.weights)), success)


def all_sequences(query):
    actions = range(len(query.world.action_names))
    for length in range(1, query.settings.max_actions + 1):
        yield from product(actions, repeat=length)


def brute_answers(query):
    """The loss of each sequence that is an answer."""
    scored = ((actions, brute_terms(query, actions)) for actions in all_sequences(query))
    least = max(0, query.settings.min_certainty - 1e-9)
    return {actions: terms[3] for actions, terms in scored if terms[4] > least}
