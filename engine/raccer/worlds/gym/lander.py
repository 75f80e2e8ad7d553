"""LunarLander. Box2D cannot be copied, so every state is replayed from its reset."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.core.world import State
from raccer.worlds.gym.base import rendered
from raccer.worlds.gym.general import GeneralWorld
from raccer.worlds.gym.runs import Run

FADE = 0.15
"""What one drawn frame takes from the life of a spark of exhaust."""
SPARK_STEPS = 8


class Lander(GeneralWorld):
    checked_episodes = 2
    pool_size = 256
    summary = (
        "Land between the flags: +100. A crash costs 100.",
        "Being near, slow and level earns more.",
        "MAIN costs 0.3 a step, and a side engine 0.03.",
    )

    def _run_to_film(self, state: State) -> Run:
        return self.run_in(state[: max(1, len(state) - SPARK_STEPS)])

    def _play_on_film(self, run: Run, state: State) -> None:
        """The library makes sparks only with a render mode, and fades them only as it draws."""
        if len(state) - len(run.history) > SPARK_STEPS:
            run.core._clean_particles(True)
            run.play_on(state[:-SPARK_STEPS])
        run.core.render_mode = "rgb_array"
        while len(run.history) < len(state):
            run.play_on(state[: len(run.history) + 1])
            _fade(run.core, FADE)
            run.core._clean_particles(False)
        run.core.render_mode = None

    def _rendered(self, core: Any) -> NDArray[np.uint8] | None:
        _fade(core, -FADE)
        return rendered(core)


def _fade(core: Any, amount: float) -> None:
    for spark in core.particles:
        spark.ttl -= amount
