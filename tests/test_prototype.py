from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from torch import nn

from raccer.agents import load_agent
from raccer.agents.named import bundled_folder
from raccer.batch import sampling
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import finish
from raccer.core.settings import Settings
from raccer.storage.weights import read_weights
from raccer.whynot.methods.descent import (
    PAPER,
    Attempt,
    Model,
    Objective,
    descend,
    nearest_of_class,
)
from raccer.whynot.methods.prototype import search
from raccer.whynot.networks import Autoencoder
from raccer.whynot.problem import Problem
from raccer.whynot.training import prototype
from raccer.worlds import load_world

BUNDLED = [
    ("gridworld", "careful"),
    ("gridworld", "hasty"),
    ("gridworld", "novice"),
    ("frozen-lake", "trained"),
    ("frozen-lake", "novice"),
]
LAKE = load_world("frozen-lake", size=4)
START = LAKE.read_state("0 15 1 2 3 4")


def bundled(world_name, agent_name):
    world = load_world(world_name)
    path = bundled_folder(world) / "prototype" / f"{agent_name}.safetensors"
    return world, load_agent(agent_name, world), read_weights(path, "prototype")


def linear(matrix):
    return lambda items: items @ torch.tensor(matrix, dtype=torch.float32)


def test_the_search_reaches_the_minimum_that_scipy_finds():
    rng = np.random.default_rng(0)
    encode = rng.normal(size=(6, 3)) / 4
    decode, start, codes = np.linalg.pinv(encode), rng.random(6), rng.random((5, 3)) / 4

    def loss(parts):
        """The change is split into rises and falls, which makes its L1 norm smooth."""
        x = start + parts[:6] - parts[6:]
        return (
            0.1 * parts.sum()
            + np.sum((x - start) ** 2)
            + 100 * np.sum((x - x @ encode @ decode) ** 2)
            + 100 * np.sum((x @ encode - codes.mean(0)) ** 2)
        )

    limits = [(0, room) for room in (*(1 - start), *start)]
    best = minimize(loss, np.zeros(12), bounds=limits, tol=1e-12).x
    original = torch.tensor(start[None], dtype=torch.float32)
    any_change = Model(
        lambda x: nn.functional.one_hot((x != original).any(1).long(), 2) * 1.0, False
    )
    problem = Objective(
        any_change,
        Autoencoder(linear(encode), linear(decode)),
        original,
        torch.tensor([1]),
        torch.tensor(codes[None], dtype=torch.float32),
    )
    answers = finish(descend(problem, [PAPER], 300))
    assert answers.items[0].numpy() == pytest.approx(start + best[:6] - best[6:], abs=2e-3)


def test_only_the_rows_that_fail_get_a_firmer_hinge():
    """Class 1 lies above 0.8. The second row's prototype lies short of it."""
    problem = Objective(
        Model(lambda x: torch.cat([0 * x, x - 0.8], 1), has_gradient=True),
        Autoencoder(nn.Identity(), nn.Identity()),
        torch.zeros(2, 1),
        torch.tensor([1, 1]),
        torch.tensor([[[0.9]], [[0.5]]]),
    )
    assert finish(descend(problem, [PAPER], 40)).valid.tolist() == [True, False]
    answers = finish(descend(problem, [PAPER, Attempt(100, 2)], 40))
    assert answers.valid.all()
    assert answers.items[0].item() == pytest.approx((200 * 0.9 - 0.1) / 202, abs=1e-3)


def test_neighbours_are_the_nearest_of_the_target_class():
    codes, labels = torch.arange(20.0)[:, None], torch.tensor([0, 1] * 9 + [2, 2])
    found = nearest_of_class(torch.tensor([[6.4], [0.0]]), torch.tensor([1, 2]), codes, labels)
    assert found.tolist() == [[7, 5, 9, 3, 11], [18, 19, 18, 19, 18]]


@pytest.fixture(scope="module")
def row_agent():
    """It plays DOWN in the top two rows, and UP below them."""
    agent = Agent("rows", "", "rows", lambda seen: np.eye(5)[np.where(seen[:, 0] < 8, 1, 3)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prototype, "STEPS", 300)
        patch.setattr(sampling, "LABELLED_ROUNDS", 30)
        trainings = [finish(prototype.train(LAKE, agent, 0)) for _ in range(2)]
    assert trainings[0].checksum() == trainings[1].checksum()
    return agent, trainings[0]


def test_a_new_agents_rule_is_found(row_agent):
    agent, weights = row_agent
    result = finish(search(Problem(LAKE, agent, START, 3, Settings()), weights))
    assert result.valid and result.counterfactual[0] >= 8


def test_an_action_never_played_has_no_prototype(row_agent):
    agent, weights = row_agent
    result = finish(search(Problem(LAKE, agent, START, 0, Settings()), weights))
    assert result.status == "unsupported" and "RIGHT" in result.note


def test_the_real_agent_judges_validity(row_agent):
    stubborn = Agent("down", "", "down", lambda seen: np.eye(5)[[1] * len(seen)])
    result = finish(search(Problem(LAKE, stubborn, START, 3, Settings()), row_agent[1]))
    assert result.status == "not-found" and "UP" in result.note


def test_another_worlds_autoencoder_is_refused(row_agent):
    query = Problem(LAKE, row_agent[0], START, 3, Settings())
    with pytest.raises(InputError, match="does not fit"):
        finish(search(query, bundled("gridworld", "careful")[2]))


@pytest.mark.parametrize(("world_name", "agent_name"), BUNDLED)
def test_each_bundled_agent_has_a_working_autoencoder(world_name, agent_name):
    world, agent, weights = bundled(world_name, agent_name)
    assert weights.notes["agent"] == agent.checksum
    state = world.start(np.random.default_rng(1))
    targets = set(weights.tensors["actions"].tolist()) - {agent.action(world, state)}
    played = []
    for target in targets:
        result = finish(search(Problem(world, agent, state, target, Settings()), weights))
        played.append(result.valid and agent.action(world, result.counterfactual) == target)
    assert played.count(True) >= len(targets) - 1


def test_answers_repeat_across_threads_and_global_seeds():
    world, agent, weights = bundled("gridworld", "careful")
    query = Problem(world, agent, world.read_state("..T.D/A.W../..W../..W../..T.."), 5, Settings())

    def answer(seed):
        torch.manual_seed(seed)
        return finish(search(query, weights))

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(answer, range(3))) == {answer(3)}
