"""Counterfactuals guided by class prototypes (Guyomard et al. 2021), for an agent's states."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.core.mlp import likeliest_categories, one_hot
from raccer.core.world import State
from raccer.documents.results import Result
from raccer.storage.weights import Weights
from raccer.whynot.judging import judging_state
from raccer.whynot.methods.descent import PAPER, Model, Objective, descend, nearest_of_class
from raccer.whynot.networks import on_one_thread, restored, state_autoencoder
from raccer.whynot.problem import Problem

NAME = "prototype"
STEPS = 40
ATTEMPTS = (PAPER, PAPER._replace(neighbours=3), PAPER._replace(neighbours=1))
"""A mean of states can lie where the agent plays otherwise, so later prototypes take fewer."""


@on_one_thread
def search(problem: Problem, weights: Weights | None) -> Job[Result]:
    world, categories = problem.world, problem.world.categories
    assert weights and categories is not None and isinstance(problem.target, int)
    try:
        network = state_autoencoder(sum(categories), len(world.action_names))
        network = restored(network, weights.tensors)
        known, labels = weights.tensors["features"], torch.tensor(weights.tensors["actions"])
    except (KeyError, RuntimeError):
        raise InputError(
            f"This autoencoder does not fit {world.name}. Train one with `raccer train prototype`."
        ) from None
    is_target = labels == problem.target
    if not is_target.any():
        note = f"The agent was never seen to play {problem.target_name}, so it has no prototype."
        return Result(method=NAME, status="unsupported", note=note)

    def states_of(items: Tensor) -> list[State]:
        rows = likeliest_categories(items.numpy(), categories).tolist()
        return [world.from_features(row) for row in rows]

    def agent_scores(items: Tensor) -> Tensor:
        return torch.tensor(problem.agent.scores(world, states_of(items)))

    def decode(items: Tensor) -> Tensor:
        return encoded(likeliest_categories(items.numpy(), categories), categories)

    original = encoded(world.features(problem.state)[None], categories)
    target = torch.tensor([problem.target])
    codes = network.encoder(encoded(known[is_target.numpy()], categories))
    neighbours = nearest_of_class(network.encoder(original), target, codes, labels[is_target])
    model = Model(agent_scores, has_gradient=False)
    objective = Objective(model, network, original, target, codes[neighbours], decode)
    answers = yield from descend(objective, ATTEMPTS, STEPS)
    if not answers.valid[0]:
        note = f"The agent plays {problem.target_name} in no state on the way to the prototype."
        return Result(method=NAME, status="not-found", note=note)
    return (yield from judging_state(problem, NAME, states_of(answers.items)[0]))


def encoded(features: NDArray[np.number], categories: Sequence[int]) -> Tensor:
    return torch.tensor(one_hot(features, categories), dtype=torch.float32)
