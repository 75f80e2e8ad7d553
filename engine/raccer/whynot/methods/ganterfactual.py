"""GANterfactual-RL: one pass through the generator. Its output is never repaired or filtered."""

import numpy as np

from raccer.core.jobs import Job
from raccer.core.mlp import Mlp, likeliest_categories, linear_layers, one_hot
from raccer.documents.results import Result
from raccer.storage.weights import Weights
from raccer.whynot.judging import judging_state
from raccer.whynot.problem import Problem

NAME = "ganterfactual"


def search(problem: Problem, weights: Weights | None) -> Job[Result]:
    world = problem.world
    assert weights and world.categories is not None and isinstance(problem.target, int)
    if problem.target not in weights.tensors["domains"]:
        note = f"The GAN has no domain for {problem.target_name}: the agent never played it."
        return Result(method=NAME, status="unsupported", note=note)
    encoded = one_hot(world.features(problem.state)[None], world.categories)
    wish = np.eye(len(world.action_names))[[problem.target]]
    generator = Mlp(linear_layers(weights.tensors, ""))
    scores = generator(np.hstack([encoded, wish])) + weights.tensors["skip"] * encoded
    state = world.from_features(likeliest_categories(scores, world.categories)[0].tolist())
    return (yield from judging_state(problem, NAME, state))
