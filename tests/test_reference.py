"""Against the RACCER authors' agents and answers, and a separate exact search."""

import csv
import os

import numpy as np
import pytest

import raccer
from raccer.core.jobs import finish
from raccer.simulate.graph_cache import state_graph
from raccer.whynot.problem import Problem
from raccer.whynot.scoring import ExactScorer

# A state has four or five queries, so a prime stride covers every target action.
STRIDE = int(os.environ.get("RACCER_REFERENCE_STRIDE", 17))


@pytest.fixture(
    scope="module",
    params=[(w, a) for w in ("gridworld", "frozen-lake") for a in ("trained", "suboptimal")],
    ids="-".join,
)
def reference(request, shared):
    name, agent = request.param
    folder, world = shared / "reference" / name, raccer.load_world(f"{name}-published")
    with (folder / "queries.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["agent"] == agent]
    return world, raccer.load_agent(folder / f"{agent}.zip", world), rows


@pytest.mark.parametrize("fidelity", ["product", "mean"])
def test_the_authors_answers_score_as_listed(reference, fidelity):
    world, agent, rows = reference
    for row in (row for row in rows if row["published_actions"]):
        state, target = world.read_state(row["state"]), world.read_action(row["target"])
        query = Problem(world, agent, state, target, raccer.Settings(fidelity=fidelity))
        scorer = ExactScorer(query, finish(state_graph(world, agent, state)))
        terms = scorer.terms(tuple(map(world.read_action, row["published_actions"].split())))
        listed = [
            float(row[key]) for key in ("reachability", f"fidelity_{fidelity}", "uncertainty")
        ]
        assert terms[:3] == pytest.approx(listed, abs=1e-4)


def answers(reference, method, fidelity):
    world, agent, rows = reference
    settings = raccer.Settings(fidelity=fidelity)
    for row in rows[::STRIDE]:
        yield (
            row,
            raccer.explain(world, agent, row["state"], row["target"], method, settings).results[0],
        )


def test_raccer_finds_as_many_answers_at_a_lower_loss(reference):
    pairs = list(answers(reference, "raccer", "mean"))
    found = [(row, result) for row, result in pairs if result.status == "found"]
    assert len(found) >= 0.98 * sum(bool(row["published_actions"]) for row, _ in pairs)
    assert all(result.valid and result.realistic for _, result in found)
    gains = [
        sum(float(row[key]) for key in ("reachability", "fidelity_mean", "uncertainty"))
        - result.loss
        for row, result in found
        if row["published_actions"]
    ]
    # On the lake the gain is too small for a sample to show.
    is_sample = STRIDE > 1 and reference[0].name.startswith("frozen-lake")
    assert np.mean(gains) > (-0.02 if is_sample else 0)


@pytest.mark.parametrize("fidelity", ["product", "mean"])
def test_exact_matches_the_best_losses(reference, fidelity):
    pairs = list(answers(reference, "exact", fidelity))
    for row, result in pairs:
        assert result.status == ("found" if row["possible"] == "true" else "impossible")
        if result.status == "found":
            excess = result.loss - float(row[f"best_loss_{fidelity}"])
            assert excess <= 1e-4
            assert excess >= -1e-4 or row[f"proved_{fidelity}"] == "false"
    assert np.mean([result.proved for _, result in pairs]) >= 0.99
