"""MuJoCo's robots: exact snapshots, names from the model's joints, and pictures off screen."""

import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import numpy as np

from raccer.core.world import WorldError
from raccer.worlds.gym.adapter import STAYING_UP, UNJUDGED, Adapter
from raccer.worlds.gym.layers import Env
from raccer.worlds.gym.pictures import Picture
from raccer.worlds.gym.restoring import Engine

FALLING = ("hopper", "walker2d", "ant", "humanoid", "inverted_pendulum", "inverted_double_pendulum")
TASKS = {
    "hopper": "Hop forwards without falling.",
    "walker2d": "Walk forwards without falling.",
    "ant": "Walk forwards without falling.",
    "humanoid": "Walk forwards without falling.",
    "half_cheetah": "Run forwards.",
    "swimmer": "Swim forwards.",
    "humanoidstandup": "Stand up.",
    "inverted_pendulum": "Keep the pole up, by pushing the cart.",
    "inverted_double_pendulum": "Keep both poles up, by pushing the cart.",
    "reacher": "Bring the fingertip to the target.",
    "pusher": "Push the object to the goal.",
}
LIMBS = {"thigh": "hip", "leg": "knee", "shin": "knee", "foot": "ankle"}
JOINTS = {
    **{"rootx": "x", "rootz": "height", "rooty": "torso", "slider": "cart", "hinge": "pole"},
    **{"slider1": "x", "slider2": "y", "free_body_rot": "head", "hinge2": "upper pole"},
    **{"motor1_rot": "front joint", "motor2_rot": "back joint"},
    **{"joint0": "shoulder", "joint1": "elbow"},
    **{f"{end[0]}{limb}": f"{end} {LIMBS[limb]}" for end in ("back", "front") for limb in LIMBS},
}
"""Plain names for those in the models."""
FREE_PLACES = ("x", "y", "height", *(f"orientation {axis}" for axis in "wxyz"))
FREE_SPEEDS = (*(f"{axis} speed" for axis in "xyz"), *(f"{axis} spin" for axis in "xyz"))
OBSERVATIONS = {
    "reacher": (
        *("cos shoulder", "cos elbow", "sin shoulder", "sin elbow", "target x", "target y"),
        *("shoulder speed", "elbow speed", "x from target", "y from target", "z from target"),
    ),
    "inverted_double_pendulum": (
        *("cart position", "sin pole", "sin upper pole", "cos pole", "cos upper pole"),
        *("cart speed", "pole speed", "upper pole speed"),
    ),
}
"""Where an observation is not the joints' places and then their speeds."""
FREE, SLIDE = 0, 2
MAX_SHAPES = 2_000
NO_OPENGL = (
    "MuJoCo's pictures need OpenGL. On Debian and Ubuntu, install it: "
    "apt install libegl1 libegl-mesa0 libgl1-mesa-dri"
)


class Mujoco(Adapter):
    hidden_draws = "none"
    deterministic = True
    step_cost = 3
    checked_episodes = 2

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        core, model = self.core, self.core.model
        modules = [kind.__module__ for kind in type(core).__mro__]
        found = (re.fullmatch(r"gymnasium\.envs\.mujoco\.(\w+)_v\d", name) for name in modules)
        self._task = next((match[1] for match in found if match), "")
        self.survival = self._task in FALLING and getattr(core, "_terminate_when_unhealthy", True)
        self.endings = STAYING_UP if self.survival else UNJUDGED
        if self._task:
            self.actions = tuple(map(self._joint, model.actuator_trnid[:, 0].tolist()))
            count = core.observation_space.shape[0]
            names = [*self._observed(), *(f"observation[{n}]" for n in range(count))]
            known = len(names) - count
            self.observations = (*names[: min(known, count)], *names[2 * known :])

    def _joint(self, index: int) -> str:
        name: str = self.core.model.joint(index).name
        if leg := re.fullmatch(r"(thigh|leg|foot)(_left)?_joint", name):
            side = "left " if leg[2] else "right " * (self._task == "walker2d")
            return side + LIMBS[leg[1]]
        return JOINTS.get(name) or re.sub("^r_|_joint$", "", name).replace("_", " ")

    def _observed(self) -> Sequence[str]:
        if self._task in OBSERVATIONS:
            return OBSERVATIONS[self._task]
        places: list[str] = []
        speeds: list[str] = []
        is_pusher = self._task == "pusher"
        for index, kind in enumerate(self.core.model.jnt_type[: 7 if is_pusher else None].tolist()):
            name = self._joint(index)
            if kind == FREE:
                places, speeds = [*places, *FREE_PLACES], [*speeds, *FREE_SPEEDS]
            else:
                places.append(
                    {"cart": "cart position"}.get(name, name) + " angle" * (kind != SLIDE)
                )
                speeds.append(f"{'z' if name == 'height' else name} speed")
        if getattr(
            self.core,
            "_exclude_current_positions_from_observation",
            self._task == "humanoidstandup",
        ):
            places = [name for name in places if name not in ("x", "y")]
        things = ("fingertip", "object", "goal") * is_pusher
        return [*places, *speeds, *(f"{thing} {axis}" for thing in things for axis in "xyz")]

    def summary(self, time_limit: int | None) -> tuple[str, ...]:
        if not (self.is_library and self._task in TASKS):
            return ()
        falls = ["A fall ends the episode."] * self.survival
        return (TASKS[self._task], *falls)

    def engine(self) -> Engine:
        return _Physics(self.core)

    def rendered(self, core: Any) -> Picture:
        return _CAMERA.thread.submit(_CAMERA.picture, core).result()


class _Physics:
    """A step's reward may use where the bodies were last computed to be, so those are kept too."""

    def __init__(self, core: Any) -> None:
        self._mujoco = import_module("mujoco")
        self._model, self._data = core.model, core.data
        self.objects = (core.model, core.data, core.mujoco_renderer)
        self._kind = int(self._mujoco.mjtState.mjSTATE_INTEGRATION)
        self._size = self._mujoco.mj_stateSize(core.model, self._kind)
        self._places = [core.data.xpos.reshape(-1), core.data.xipos.reshape(-1)]

    def save(self) -> bytes:
        state = np.empty(self._size)
        self._mujoco.mj_getState(self._model, self._data, state, self._kind)
        return b"".join([state.data, *(places.data for places in self._places)])

    def load(self, saved: bytes) -> None:
        numbers = np.frombuffer(saved)
        self._mujoco.mj_setState(self._model, self._data, numbers[: self._size].copy(), self._kind)
        self._places[0][:], self._places[1][:] = numbers[self._size :].reshape(2, -1)


class _Camera:
    """An OpenGL context belongs to one thread, so all pictures are taken there."""

    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1, "MuJoCo pictures")
        self._opengl: Any = None
        self._model: Any = None
        self._context: Any = None

    def picture(self, core: Any) -> Picture:
        mujoco, model = import_module("mujoco"), core.model
        if self._model is not model:
            self._opengl = self._opengl or _opened()
            if self._context is not None:
                self._context.free()
            self._model = None
            try:
                self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
            except mujoco.FatalError as error:
                raise WorldError(NO_OPENGL) from error
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
            self._model, self._data = model, mujoco.MjData(model)
        data, scene = self._data, mujoco.MjvScene(model, MAX_SHAPES)
        data.qpos[:], data.mocap_pos[:] = core.data.qpos, core.data.mocap_pos
        mujoco.mj_forward(model, data)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        view = _view(mujoco, core)
        mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, view, everything, scene)
        # Without a graphics card, these two take most of the time.
        scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        size = model.vis.global_
        width, height = min(core.width, size.offwidth), min(core.height, size.offheight)
        area, pixels = mujoco.MjrRect(0, 0, width, height), np.empty((height, width, 3), np.uint8)
        mujoco.mjr_render(area, scene, self._context)
        mujoco.mjr_readPixels(pixels, None, area, self._context)
        return pixels[::-1].copy()


def _view(mujoco: Any, core: Any) -> Any:
    """The camera that was asked for, or the model's own that follows the robot, or a free one."""
    view, renderer = mujoco.MjvCamera(), core.mujoco_renderer
    tracking = mujoco.mj_name2id(core.model, mujoco.mjtObj.mjOBJ_CAMERA, "track")
    if (fixed := tracking if renderer.camera_id < 0 else renderer.camera_id) >= 0:
        view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, fixed
        return view
    mujoco.mjv_defaultFreeCamera(core.model, view)
    for name, value in (renderer.default_cam_config or {}).items():
        setattr(view, name, value)
    return view


def _backends() -> Iterator[str]:
    if sys.platform == "linux":
        yield from ("mujoco.egl", "mujoco.osmesa")
    yield "mujoco"


def _opened() -> Any:
    for backend in _backends():
        try:
            context = import_module(backend).GLContext(1, 1)
            context.make_current()
        except Exception:  # Each fails in its own way where its library is missing.
            continue
        return context
    raise WorldError(NO_OPENGL)


_CAMERA = _Camera()
