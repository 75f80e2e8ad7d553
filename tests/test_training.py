import numpy as np
import pytest

import raccer
from playing import mean_return
from raccer.api import models
from raccer.whynot.training import ganterfactual


def test_an_agent_learns_a_small_board_and_is_found_by_name(raccer_command):
    arguments = ("--world", "gridworld", "--world-arg", "size=3", "--name", "Mine")
    assert raccer_command("train", "agent", *arguments, "--steps", 24_000)[0] == 0
    world = raccer.load_world("gridworld", size=3)
    assert mean_return(world, raccer.load_agent("mine", world), 100) > 0
    code, _, message = raccer_command("train", "agent", *arguments)
    assert code == 2 and "already" in message


@pytest.fixture
def walker(monkeypatch):
    """Goes left or right to the goal's column, then exits. It never goes up or down."""
    monkeypatch.setattr(ganterfactual, "ACTION_HEAD_STEPS", 400)
    monkeypatch.setattr(ganterfactual, "GENERATOR_STEPS", 300)
    world = raccer.load_world("frozen-lake", size=3)

    def scores(seen):
        way = np.sign(seen[:, 1] % 3 - seen[:, 0] % 3)
        return np.column_stack([way > 0, 0 * way, way < 0, 0 * way, way == 0]).astype(float)

    return world, raccer.load_agent(scores, world)


def test_a_gan_trains_on_first_use_learns_and_is_kept(walker, monkeypatch):
    world, agent = walker
    rng, valid = np.random.default_rng(0), []
    assert models.stored_model("ganterfactual", world, agent) is None
    [never] = raccer.explain(world, agent, world.start(rng), "UP", "ganterfactual").results
    assert never.status == "unsupported" and "no domain" in never.note
    monkeypatch.delattr(ganterfactual, "train")
    for state in (world.start(rng) for _ in range(40)):
        target = 0 if agent.action(world, state) else 2
        valid += [
            r.valid for r in raccer.explain(world, agent, state, target, "ganterfactual").results
        ]
    assert np.mean(valid) > 0.7


def test_cancelled_training_keeps_nothing(walker, data_folder):
    job = models.train_model("ganterfactual", *walker)
    next(progress for progress in job if progress.value is not None)
    job.close()
    assert not list(data_folder.rglob("*.safetensors"))
