"""GANterfactual-RL: one pass through the generator. Its output is never repaired or filtered."""

import numpy as np

from raccer.properties.graph import state_graph
from raccer.properties.judging import judge_state
from raccer.storage.weights import Weights
from raccer.types.jobs import Job
from raccer.types.mlp import Mlp, likeliest_categories, linear_layers, one_hot
from raccer.types.results import Query, Result

NAME = "ganterfactual"


def search(query: Query, weights: Weights) -> Job[Result]:
    world = query.world
    assert world.categories is not None
    if query.target not in weights.tensors["domains"]:
        note = f"The agent never played {query.target_name} in the GAN's data, so it has no domain."
        return Result(method=NAME, status="unsupported", note=note)
    encoded = one_hot(world.features(query.state)[None], world.categories)
    wish = np.eye(len(world.action_names))[[query.target]]
    generator = Mlp(linear_layers(weights.tensors, ""))
    scores = generator(np.hstack([encoded, wish])) + weights.tensors["skip"] * encoded
    state = world.from_features(likeliest_categories(scores, world.categories)[0].tolist())
    # Listed here, where it can be cancelled, so that judging finds the graph ready.
    yield from state_graph(world, query.agent, query.state)
    return judge_state(query, NAME, state)
