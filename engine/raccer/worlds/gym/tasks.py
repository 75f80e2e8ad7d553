"""What Gymnasium's own tasks call their actions, observations and endings, under any wrapper."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from raccer.core.rollouts import GOAL, TIME_LIMIT

REACHING = MappingProxyType({GOAL: True, TIME_LIMIT: False})


class Task(NamedTuple):
    actions: tuple[str, ...]
    observations: tuple[str, ...]
    endings: Mapping[str, bool | None] = REACHING
    ending: Callable[[Any, float], str] = lambda env, reward: GOAL
    """From the unwrapped environment once it has terminated, and the last reward."""


CART_POLE = Task(
    ("LEFT", "RIGHT"),
    ("cart position", "cart velocity", "pole angle", "pole angular velocity"),
    MappingProxyType({TIME_LIMIT: True, "fell": False}),
    lambda env, reward: "fell",
)
MOUNTAIN_CAR = Task(("LEFT", "COAST", "RIGHT"), ("position", "velocity"))
ACROBOT = Task(
    ("CLOCKWISE", "COAST", "ANTICLOCKWISE"),
    (
        *(f"{part} {link} angle" for link in ("upper", "lower") for part in ("cos", "sin")),
        "upper angular velocity",
        "lower angular velocity",
    ),
)
LAKE = Task(
    ("LEFT", "DOWN", "RIGHT", "UP"),
    ("cell",),
    MappingProxyType({GOAL: True, "hole": False, TIME_LIMIT: False}),
    lambda env, reward: "hole" if env.desc.flat[env.s] == b"H" else GOAL,
)
CLIFF = Task(("UP", "RIGHT", "DOWN", "LEFT"), ("cell",))
TAXI = Task(("SOUTH", "NORTH", "EAST", "WEST", "PICKUP", "DROPOFF"), ("observation",))
BLACKJACK = Task(
    ("STICK", "HIT"),
    ("hand", "dealer shows", "usable ace"),
    MappingProxyType({"won": True, "drew": True, "lost": False}),
    lambda env, reward: "won" if reward > 0 else "lost" if reward < 0 else "drew",
)
LANDER = Task(
    ("IDLE", "LEFT", "MAIN", "RIGHT"),
    # The first leg is the one on the right of the picture.
    ("x", "height", "x speed", "y speed", "angle", "spin", "right leg down", "left leg down"),
    MappingProxyType({"landed": True, "crashed": False, TIME_LIMIT: False}),
    lambda env, reward: "crashed" if env.lander.awake else "landed",
)

TASKS = {
    "gymnasium.envs.classic_control.cartpole": CART_POLE,
    "gymnasium.envs.classic_control.mountain_car": MOUNTAIN_CAR,
    "gymnasium.envs.classic_control.acrobot": ACROBOT,
    "gymnasium.envs.toy_text.frozen_lake": LAKE,
    "gymnasium.envs.toy_text.cliffwalking": CLIFF,
    "gymnasium.envs.toy_text.taxi": TAXI,
    "gymnasium.envs.toy_text.blackjack": BLACKJACK,
    "gymnasium.envs.box2d.lunar_lander": LANDER,
}


def task_of(core: Any) -> Task | None:
    """Also for a subclass."""
    modules = (kind.__module__ for kind in type(core).__mro__)
    return next((TASKS[module] for module in modules if module in TASKS), None)
