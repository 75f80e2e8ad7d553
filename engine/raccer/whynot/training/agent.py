"""DQN training with Stable-Baselines3."""

import gymnasium
import numpy as np
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from raccer.agents.observations import encoder, encoding_for
from raccer.core.jobs import Job, Progress
from raccer.core.world import World
from raccer.storage.weights import Weights
from raccer.whynot.networks import on_one_thread, tensors_of
from raccer.worlds.builtin import Observation, WorldEnv, family

ENVIRONMENTS = 16
STEPS_PER_REPORT = 8 * ENVIRONMENTS
BUFFER_BYTES = 400 * 2**20
ROUNDS_PER_UPDATE = {"frozen-lake": 8}
"""Elsewhere 1. No lake is seen twice, so frequent updates learn each one's lucky slips by heart."""


@on_one_thread
def train(world: World, steps: int, seed: int) -> Job[Weights]:
    """Progress carries the mean return of the last hundred episodes, exploration included."""
    encoding = encoding_for(world)
    environments = DummyVecEnv([lambda: _environment(world, encoding)] * ENVIRONMENTS)
    inputs = int(np.prod(environments.observation_space.shape or 1))
    model = DQN(
        "MlpPolicy",
        environments,
        buffer_size=min(steps, BUFFER_BYTES // (8 * inputs)) + ENVIRONMENTS,
        learning_starts=min(5_000, steps // 4),
        batch_size=128,
        gamma=0.98,
        train_freq=ROUNDS_PER_UPDATE.get(family(world.name), 1),
        target_update_interval=4_000,
        policy_kwargs={"net_arch": [128, 128], "optimizer_kwargs": {"fused": True}},
        seed=seed,
        device="cpu",
    )
    model.set_logger(Logger(None, []))
    # The library's schedules start again with each call of learn, so ours count the steps.
    model.exploration_schedule = lambda _: max(0.1, 1 - 3 * model.num_timesteps / steps)
    model.lr_schedule = lambda _: 1e-3 * max(0.02, 1 - model.num_timesteps / steps)
    # These arrays share their memory with the network, so they always hold what it has learnt.
    tensors = tensors_of(model.q_net.q_net)
    weights = Weights("agent", tensors, {"encoding": encoding, "world": family(world.name)})
    while model.num_timesteps < steps:
        model.learn(STEPS_PER_REPORT, reset_num_timesteps=False, log_interval=steps)
        returns = [episode["r"] for episode in model.ep_info_buffer or ()]
        mean_return = float(np.mean(returns)) if returns else None
        done = min(model.num_timesteps, steps)
        yield Progress("Training the agent", done, steps, mean_return, best=weights)
    return weights


def _environment(world: World, encoding: str) -> gymnasium.Env[Observation, np.int64]:
    encode = encoder(encoding, world)

    def encoded(observation: Observation) -> Observation:
        return np.asarray(encode(observation[None])[0], dtype=np.float32)

    plain = gymnasium.wrappers.TimeLimit(WorldEnv(world), world.horizon)
    space = gymnasium.spaces.Box(-np.inf, np.inf, encoded(plain.reset(seed=0)[0]).shape)
    return Monitor(gymnasium.wrappers.TransformObservation(plain, encoded, space))
