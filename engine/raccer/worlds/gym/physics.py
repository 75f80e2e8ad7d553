"""The equations of classic control, for many states at once.

Each function reads its constants from the environment, so that a changed one is respected.
"""

from math import pi
from typing import Any, NamedTuple

import numpy as np

from raccer.core.arrays import Bools, Floats, Ints

ACROBOT_GRAVITY = 9.8


class Batch(NamedTuple):
    states: Floats
    rewards: Floats
    ended: Bools


def cart_pole(env: Any, states: Floats, actions: Ints) -> Batch:
    """The frictionless cart and pole of Barto, Sutton and Anderson."""
    angle, spin = states[:, 2], states[:, 3]
    sine, cosine = np.sin(angle), np.cos(angle)
    push = np.where(actions == 1, env.force_mag, -env.force_mag)
    drive = (push + env.polemass_length * spin**2 * sine) / env.total_mass
    inertia = env.length * (4 / 3 - env.masspole * cosine**2 / env.total_mass)
    turning = (env.gravity * sine - cosine * drive) / inertia
    sliding = drive - env.polemass_length * turning * cosine / env.total_mass
    reached = states.copy()
    reached[:, 1::2] += env.tau * np.column_stack([sliding, turning])
    speeds = states if env.kinematics_integrator == "euler" else reached
    reached[:, 0::2] += env.tau * speeds[:, 1::2]
    off_track = np.abs(reached[:, 0]) > env.x_threshold
    fell = off_track | (np.abs(reached[:, 2]) > env.theta_threshold_radians)
    rewards = np.where(fell, -1.0, 0.0) if env._sutton_barto_reward else np.ones(len(states))
    return Batch(reached, rewards, fell)


def mountain_car(env: Any, states: Floats, actions: Ints) -> Batch:
    pull = (actions - 1) * env.force - env.gravity * np.cos(3 * states[:, 0])
    speed = np.clip(states[:, 1] + pull, -env.max_speed, env.max_speed)
    place = np.clip(states[:, 0] + speed, env.min_position, env.max_position)
    speed[(place == env.min_position) & (speed < 0)] = 0
    arrived = (place >= env.goal_position) & (speed >= env.goal_velocity)
    return Batch(np.column_stack([place, speed]), np.full(len(states), -1.0), arrived)


def acrobot(env: Any, states: Floats, actions: Ints) -> Batch:
    """One fourth-order Runge-Kutta step, without torque noise."""
    torque, start = np.asarray(env.AVAIL_TORQUE)[actions], np.ascontiguousarray(states.T)
    slopes = [_acrobot_rates(env, start, torque)]
    for span in (env.dt / 2, env.dt / 2, env.dt):
        slopes.append(_acrobot_rates(env, start + span * slopes[-1], torque))
    reached = start + env.dt / 6 * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3])
    angles, fastest = reached[:2], np.array([[env.MAX_VEL_1], [env.MAX_VEL_2]])
    angles -= 2 * pi * np.round(angles / (2 * pi))
    reached[2:] = np.clip(reached[2:], -fastest, fastest)
    raised = -np.cos(angles[0]) - np.cos(angles[0] + angles[1]) > 1
    return Batch(reached.T, np.where(raised, 0.0, -1.0), raised)


def _acrobot_rates(env: Any, state: Floats, torque: Floats) -> Floats:
    """The double pendulum of Sutton and Barto's book, or of Sutton's 1996 paper."""
    upper, lower, upper_spin, lower_spin = state
    length, mass, centre = env.LINK_LENGTH_1, env.LINK_MASS_2, env.LINK_COM_POS_2
    coupling = mass * length * centre
    aligned, bent = coupling * np.cos(lower), coupling * np.sin(lower)
    lower_inertia = mass * centre**2 + env.LINK_MOI
    upper_inertia = env.LINK_MASS_1 * env.LINK_COM_POS_1**2 + env.LINK_MOI + mass * length**2
    whole, shared = upper_inertia + lower_inertia + 2 * aligned, lower_inertia + aligned
    lower_load = mass * centre * ACROBOT_GRAVITY * np.sin(upper + lower)
    upper_weight = (env.LINK_MASS_1 * env.LINK_COM_POS_1 + mass * length) * ACROBOT_GRAVITY
    swing = bent * lower_spin * (lower_spin + 2 * upper_spin)
    whole_load = upper_weight * np.sin(upper) + lower_load - swing
    net = torque + shared / whole * whole_load - lower_load
    if env.book_or_nips != "nips":
        net -= bent * upper_spin**2
    lower_rate = net / (lower_inertia - shared**2 / whole)
    upper_rate = -(shared * lower_rate + whole_load) / whole
    return np.array([upper_spin, lower_spin, upper_rate, lower_rate])
