"""Stable-Baselines3's models, live or from a zip's plain JSON and tensors. No pickled code runs."""

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from raccer.agents.arguments import CLIP, TANH
from raccer.agents.loading import (
    SAME_WORLD,
    Loading,
    Transform,
    actions_in_words,
    binary_scores,
    digest,
    into_box,
    with_inputs,
    with_outputs,
)
from raccer.agents.normalisation import (
    Batches,
    ByKey,
    Evidence,
    is_beyond_one_step,
    live_statistics,
    with_statistics,
)
from raccer.agents.observations import (
    Shape,
    categorical,
    layout,
    mismatch_advice,
    raw,
    unflattened,
)
from raccer.agents.python_objects import module_checksum, needs_code
from raccer.core.agent import Agent
from raccer.core.arrays import Floats
from raccer.core.choices import Actions, Choices, Parts, Pushes
from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.core.mlp import ACTIVATIONS, Mlp, linear_layers
from raccer.storage import data_files
from raccer.storage.pickles import read_pickle
from raccer.worlds.gym.spaces import UNBOUNDED

OWN_EXTRACTORS = [
    f"<class 'stable_baselines3.common.torch_layers.{name}'>"
    for name in ("FlattenExtractor", "CombinedExtractor", "NatureCNN")
]
NEAR_TIE = 4e-6
"""Of the largest Q-value. Rounding to float32 moves one by up to about this much."""


class Family(NamedTuple):
    """The algorithms whose policies have one layout."""

    algorithm: str
    """The package and the class of the usual one."""
    layers: tuple[str, ...]
    """The prefixes of the tensors that lead to the outputs, in order."""
    activation: str = "ReLU"
    """Its default."""
    extractor: str = "features_extractor."
    has_values: bool = False
    is_off_policy: bool = False
    can_sample: bool = False


_ACTOR_CRITIC = Family(
    "stable_baselines3.PPO",
    ("mlp_extractor.shared_net.", "mlp_extractor.policy_net.", "action_net."),
    "Tanh",
    can_sample=True,
)
_TD3 = Family(
    "stable_baselines3.TD3", ("actor.mu.",), "ReLU", "actor.features_extractor.", is_off_policy=True
)
_SAC = _TD3._replace(
    algorithm="stable_baselines3.SAC", layers=("actor.latent_pi.", "actor.mu."), can_sample=True
)


def _q_learning(algorithm: str, net: str) -> Family:
    extractor = f"{net}.features_extractor."
    return Family(algorithm, (f"{net}.{net}.",), "ReLU", extractor, True, is_off_policy=True)


FAMILIES = {
    "stable_baselines3.dqn": _q_learning("stable_baselines3.DQN", "q_net"),
    "sb3_contrib.qrdqn": _q_learning("sb3_contrib.QRDQN", "quantile_net"),
    "stable_baselines3.common": _ACTOR_CRITIC,
    "sb3_contrib.common.maskable": _ACTOR_CRITIC._replace(algorithm="sb3_contrib.MaskablePPO"),
    "sb3_contrib.common.recurrent": _ACTOR_CRITIC._replace(algorithm="sb3_contrib.RecurrentPPO"),
    "sb3_contrib.ars": Family("sb3_contrib.ARS", ("action_net.",)),
    "stable_baselines3.td3": _TD3,
    "stable_baselines3.sac": _SAC,
    "sb3_contrib.tqc": _SAC._replace(algorithm="sb3_contrib.TQC"),
}
"""By the package of the policy's class."""
ZOO_NAMES = {"RecurrentPPO": "ppo_lstm", "MaskablePPO": "ppo_mask"}


class Space(NamedTuple):
    """One part of an observation, as the model knows it."""

    shape: Shape
    categories: Shape = ()
    """How many values each number takes, if it is made one-hot."""
    is_image: bool = False
    low: NDArray[Any] | None = None
    high: NDArray[Any] | None = None


class Model(NamedTuple):
    """What a zip and a live model have in common."""

    agent: Agent
    """Its policy takes the parts of an observation, after any statistics."""
    label: str
    """For messages."""
    taken: Mapping[str, Space]
    action_space: Any
    output: str
    """How its output becomes a Box action."""
    evidence: Evidence
    checksum: Callable[[Agent, ByKey], str]
    is_from_gym: bool = False
    in_torch: Callable[[], Callable[..., Any]] | None = None
    """Makes the policy of a DQN that runs in numpy, in the library's arithmetic."""


@dataclass
class _TieBreaker:
    """A DQN that hovers sits where two Q-values cross, so some of its episodes hang on rounding."""

    in_torch: Callable[[], Callable[..., Any]]
    prepare: Callable[[Any], Batches]

    @cached_property
    def _policy(self) -> Callable[..., Any]:
        return self.in_torch()

    def __call__(self, observation: NDArray[Any], scores: Floats) -> int:
        values = scores.tolist()
        least = max(values) - NEAR_TIE * max(abs(value) for value in values if value > -np.inf)
        tied = [action for action, value in enumerate(values) if value >= least]
        if len(tied) == 1:
            return tied[0]
        return tied[int(self._policy(self.prepare(observation[None]))[0, tied].argmax())]


def _fields(space: Any) -> Mapping[str, Any]:
    """Of a live space, or of a pickled one."""
    return space if isinstance(space, dict) else vars(space)


def _shape(space: Any) -> Shape:
    return tuple(map(int, _fields(space).get("_shape", _fields(space).get("shape")) or ()))


def observation_spaces(space: Any) -> dict[str, Space]:
    """For each key of a Dict. Any other has the one key ""."""
    fields, shape = _fields(space), _shape(space)
    if "spaces" in fields:
        return {str(key): observation_spaces(part)[""] for key, part in fields["spaces"].items()}
    if "nvec" in fields or ("n" in fields and not shape):
        counts = np.ravel(fields["nvec" if "nvec" in fields else "n"])
        return {"": Space(shape, tuple(counts.tolist()))}
    if "low" not in fields:
        return {"": Space(shape)}
    low, high = np.asarray(fields["low"]), np.asarray(fields["high"])
    is_image = len(shape) == 3 and low.dtype == np.uint8 and not low.any() and (high == 255).all()
    return {"": Space(shape, (), bool(is_image), low, high)}


def choices_of(space: Any) -> Choices:
    """Those of an action space, with no names."""
    fields = _fields(space)
    count = prod(_shape(space) or [1 if "low" in fields else int(fields["n"])])
    if not 0 < count < 100_000:
        raise ValueError("it has too many actions")
    if "low" in fields:
        low, high = (tuple(np.ravel(fields[end]).tolist()) for end in ("low", "high"))
        return Pushes(("",) * count, low, high, ())
    if not _shape(space):
        return Actions(("",) * count)
    return Parts(("",) * count, tuple(np.ravel(fields.get("nvec", [2] * count)).tolist()))


def _check_actions(space: Any, label: str, loading: Loading) -> None:
    own, given, world = choices_of(space), loading.choices, loading.world.name
    if actions_in_words(own) != actions_in_words(given):
        raise InputError(
            f"{label} has {actions_in_words(own)}, and {world} has {actions_in_words(given)}. "
            "Choose the world that it was trained on."
        )
    if isinstance(own, Parts) and np.any(_fields(space).get("start", 0)):
        raise InputError(
            f"The actions of {label} do not start at 0, and Stable-Baselines3 sends them "
            "unshifted. Give a function that scores the values that it sends."
        )
    bounds = [each.bounds for each in (own, given) if isinstance(each, Pushes)]
    if bounds and not np.allclose(bounds[0], bounds[1]):
        loading.refuse_difference(
            f"{label} has actions from {_ranges(*bounds[0])}, and {world} from "
            f"{_ranges(*bounds[1])}, as if it was trained under RescaleAction. {SAME_WORLD}"
        )


def _ranges(low: NDArray[Any], high: NDArray[Any]) -> str:
    ends = (", ".join(f"{n:.3g}" for n in end[:4]) + ", …" * (len(end) > 4) for end in (low, high))
    return " to ".join(f"({end})" for end in ends)


def _check_bounds(model: Model, loading: Loading) -> None:
    """The library refuses another observation space too. Bounds have changed since `gym`."""
    world, own, given = loading.world, model.taken.get(""), loading.world.spaces.observation
    if own is None or own.low is None or own.high is None or not isinstance(given, spaces.Box):
        return
    ends = np.array([end.ravel() for end in (own.low, own.high, given.low, given.high)], np.float64)
    ends = np.where(np.abs(ends) < UNBOUNDED, ends, np.copysign(np.inf, ends))
    is_unbounded = np.isinf(ends[:2]).all()
    is_earlier_lander = world.name.startswith("LunarLander") and ends[1, 0] in (1.5, 90)
    # Sorted, since images are transposed and stacked frames are laid out in two ways.
    is_same = np.allclose(np.sort(ends[:2]), np.sort(ends[2:]), rtol=0.01)
    if is_same or is_earlier_lander or model.is_from_gym or world.spaces.is_normalised:
        return
    cause = "A wrapper such as RescaleObservation does that."
    if is_unbounded:
        cause = "NormalizeObservation does that, and its statistics are not saved with the model."
    loading.refuse_difference(
        f"{model.label} was trained on observations from {_ranges(*ends[:2])}, and those of "
        f"{world.name} run from {_ranges(*ends[2:])}. {cause} {SAME_WORLD}"
    )


def _splitter(taken: Mapping[str, Space], name: str, loading: Loading) -> Callable[[Any], Batches]:
    """From a world's rows to the batches that the model's own environment gave it."""
    world, space = loading.world, loading.world.spaces.observation
    if "" in taken:
        convert = _converter(taken[""], loading.shape, world.spaces.categories)
        if convert is None:
            given = world.spaces.categories
            advice = SAME_WORLD if given else mismatch_advice(taken[""].shape, loading)
            raise InputError(
                f"{name} takes {_described(taken[''].shape, taken[''].categories)}, and "
                f"{world.name} gives {_described(loading.shape, given)}. {advice}"
            )
        return lambda rows: {"": convert(rows)}
    if not (isinstance(space, spaces.Dict) and space.is_np_flattenable) or (
        set(taken) != set(space.spaces)
    ):
        raise InputError(
            f"{name} takes a Dict of {in_words(list(taken)[:10])}, which {world.name} does not "
            f"give. {SAME_WORLD}"
        )
    converters = {}
    for key, part in observation_spaces(space).items():
        if (found := _converter(taken[key], part.shape, part.categories or None)) is None:
            raise InputError(
                f"For {key}, {name} takes {_described(taken[key].shape, taken[key].categories)}, "
                f"and {world.name} gives {_described(part.shape, part.categories)}. {SAME_WORLD}"
            )
        converters[key] = found

    def split(rows: NDArray[Any]) -> Batches:
        parts = unflattened(space, rows)
        return {key: converters[key](parts[key]) for key in taken}

    return split


def _converter(taken: Space, shape: Shape, categories: Shape | None) -> Transform | None:
    if taken.categories:
        is_same = categories is None and len(taken.categories) == prod(shape)
        if not (is_same or categories == taken.categories):
            return None
        return lambda rows: rows.reshape(len(rows), *taken.shape)
    return layout(taken.shape, shape)


def _described(shape: Shape, categories: Shape | None) -> str:
    if categories:
        return f"one of {' × '.join(map(str, categories))} observations"
    return f"observations of shape {shape}"


def _evidence_in(
    original: Any, last: Any, taken: Mapping[str, Space], is_off_policy: bool, is_trained: bool
) -> Evidence:
    """From a model's `_last_original_obs` and `_last_obs`.

    PPO and A2C keep an original observation only under VecNormalize. DQN and SAC always keep one:
    the last observation before it was normalised, or else the one before the last.
    """
    if original is None:
        return Evidence(False if is_trained else None)
    before, after = (
        {k: np.asarray(v, np.float64) for k, v in (x if isinstance(x, dict) else {"": x}).items()}
        for x in (original, {} if last is None else last)
    )
    frame = {key: part.shape[1:] for key, part in before.items()}
    if not is_off_policy or frame != {key: part.shape[1:] for key, part in after.items()}:
        return Evidence(None if is_off_policy else True, after, frame=frame)
    has_left = any(
        _is_within(before[key], space) and not _is_within(after[key], space)
        for key, space in taken.items()
    )
    return Evidence(has_left or None, after, before, frame)


def _is_within(batch: Floats, space: Space) -> bool:
    if space.low is None or space.high is None or batch.shape[1:] != space.shape:
        return True
    return bool(((space.low <= batch) & (batch <= space.high)).all())


def _agent_in_world(
    model: Model, loading: Loading, path: Path | None, statistics: ByKey | None = None
) -> Agent:
    """The model on this world's observations and actions. `statistics` are its own, if known."""
    split, network = _splitter(model.taken, model.label, loading), model.agent
    _check_bounds(model, loading)
    fields = _fields(model.action_space)
    if "low" in fields:
        low, high = (np.ravel(fields[end]) for end in ("low", "high"))
        network = with_outputs(network, into_box(model.output, low, high))
    elif "nvec" not in fields and _shape(model.action_space) and not network.obeys_masks:
        network = with_outputs(network, binary_scores)
    if network.obeys_masks and not loading.mask and loading.world.rollout(0).action_mask is None:
        loading.refuse_difference(
            f"{model.label} was trained with action masks, and {loading.world.name} gives none. "
            'Give the environment a method action_masks, or info["action_mask"].'
        )

    def agent_with(statistics: ByKey) -> Agent:
        def parts(observations: Any, /) -> Batches:
            found = split(observations)
            return found | {key: statistics[key](found[key]) for key in statistics}

        prepare = parts if statistics else split
        agent = with_inputs(network, prepare)
        # A world that lists its states has one action for each, whoever asks.
        if model.in_torch and not (loading.world.lists_outcomes or np.any(fields.get("start"))):
            agent = replace(agent, tie_breaker=_TieBreaker(model.in_torch, prepare))
        agent = replace(agent, checksum=model.checksum(agent, statistics))
        return _with_actions_as_sent(agent, fields.get("start", 0), loading)

    if statistics is not None:
        return agent_with(statistics)
    shapes = {key: space.shape for key, space in model.taken.items()}
    evidence = model.evidence._replace(
        is_beyond_one_step=lambda: is_beyond_one_step(
            model.evidence, agent_with({}), split, loading
        )
    )
    return with_statistics(agent_with, shapes, evidence, path, loading)


def _with_actions_as_sent(agent: Agent, start: Any, loading: Loading) -> Agent:
    """The library sends its index as the action, even if the space's `start` is not 0."""
    if not np.any(start) or start != loading.world.spaces.first_action:
        return agent
    indices = np.arange(loading.outputs) + start
    is_sent = (indices >= 0) & (indices < loading.outputs)
    if not is_sent.any():
        raise InputError(f"{agent.name} sends 0 to {loading.outputs - 1}, and none is an action.")
    never = in_words([loading.world.action_names[a] for a in np.flatnonzero(~is_sent)])
    note = (
        f"The actions start at {start}, but Stable-Baselines3 sends 0 to {loading.outputs - 1} "
        f"unshifted. So the agent never plays {never}, and where it would send a number that is no "
        "action, it plays its best that is one."
    )
    agent = with_outputs(agent, lambda s: np.where(is_sent, s[:, indices % len(indices)], -np.inf))
    checksum = digest(agent.checksum, f"start {start}")
    return replace(agent, checksum=checksum, notes=(*agent.notes, note))


def live_sb3_agent(source: Any, loading: Loading) -> Agent:
    """The model is copied, so that training it further changes nothing."""
    from raccer.agents.torch_actors import copied_policy, live_actor

    name, action_space = type(source).__name__, source.policy.action_space
    _check_actions(action_space, "This model", loading)
    distribution = getattr(getattr(source.policy, "actor", source.policy), "action_dist", None)
    policy = copied_policy(source.policy)
    actor, output = live_actor(policy, getattr(distribution, "use_expln", False))
    agent = Agent(
        name,
        "",
        "",
        actor,
        has_values=hasattr(policy, "q_net") or hasattr(policy, "quantile_net"),
        obeys_masks="Maskable" in type(distribution).__name__,
        remembers=actor.lstm is not None,
        can_sample=distribution is not None,
    )
    taken, last = observation_spaces(policy.observation_space), source._last_obs
    is_off_policy = hasattr(source, "replay_buffer")
    evidence = _evidence_in(source._last_original_obs, last, taken, is_off_policy, True)

    def checksum(agent: Agent, _: ByKey) -> str:
        return module_checksum(policy, agent, loading)

    model = Model(agent, "This model", taken, action_space, output, evidence, checksum)
    wrapper, is_given = source.get_vec_normalize_env(), "statistics" in loading.arguments
    if wrapper is not None and not is_given:
        own = {} if loading.world.spaces.is_normalised else live_statistics(wrapper)
        return _agent_in_world(model, loading, None, own)
    agent = _agent_in_world(model, loading, None)
    is_unsettled = evidence.is_normalised is None and last is None and not is_given
    if is_unsettled and not agent.notes and not loading.world.spaces.categories:
        note = (
            f"No VecNormalize statistics were applied to this {name}. If it was trained with some, "
            "give their file as the agent's argument statistics."
        )
        return replace(agent, notes=(note,))
    return agent


def unpickled(field: Any) -> Any:
    """A field of a zip's JSON."""
    return None if field is None else read_pickle(base64.b64decode(field[":serialized:"]))


def read_zip(path: Path) -> tuple[Mapping[str, Any], bytes]:
    """Its JSON, and its policy's saved tensors."""
    content = data_files.read_data(path, data_files.LIMIT_MB)
    with data_files.reading(path), data_files.opened_zip(content) as archive:
        if not {"data", "policy.pth"} <= set(archive.namelist()):
            raise InputError(
                f"{path.name} is no Stable-Baselines3 agent: it lacks data or policy.pth. Give "
                "the zip that model.save(…) wrote."
            )
        return data_files.parsed_json(archive.read("data")), archive.read("policy.pth")


def read_sb3_agent(path: Path, loading: Loading) -> Agent:
    data, content = read_zip(path)
    with data_files.reading(path):
        model = _zipped_model(path, data, content, loading)
    return _agent_in_world(model, loading, path)


def _zipped_model(path: Path, data: Mapping[str, Any], content: bytes, loading: Loading) -> Model:
    action_space, observation_space = (
        unpickled(data[f"{kind}_space"]) for kind in ("action", "observation")
    )
    _check_actions(action_space, path.name, loading)
    family, activation = _architecture(path, data)
    taken, options = observation_spaces(observation_space), data.get("policy_kwargs") or {}
    if options.get("normalize_images", True) is not True:
        taken = {key: space._replace(is_image=False) for key, space in taken.items()}
    tensors = data_files.parsed(content)
    layers = [layer for prefix in family.layers for layer in linear_layers(tensors, prefix)]
    extras = [name for name in tensors if "features_extractor" in name]
    is_known = all(re.search(r"\.(cnn\.[024]|linear\.0)\.", name) for name in extras)
    if not is_known or any(weight.ndim != 2 for weight, _ in layers):
        raise _needs_library(path, data, "has layers of its own")
    if family.has_values:
        # QR-DQN's Q-value is the mean of its quantiles, which folds into the last layer.
        (weight, bias), actions = layers.pop(), loading.outputs
        layers.append(
            (weight.reshape(len(weight), -1, actions).mean(1), bias.reshape(-1, actions).mean(0))
        )
    remembers, output = family.algorithm.endswith("RecurrentPPO"), _output(family, data)
    summary = f"{activation} {any(space.is_image for space in taken.values())}"
    numbers = [part for layer in layers for part in layer]
    policy: Callable[..., Any]
    in_torch = None
    if extras or remembers or isinstance(loading.choices, Pushes):
        policy = _torch_actor(family, tensors, layers, activation, taken, options)
        summary = digest(summary, output, *tensors.values())
    else:
        if len(layers[0][0]) != sum(sum(s.categories) or prod(s.shape) for s in taken.values()):
            raise ValueError("its network does not fit its observations")
        policy = partial(_in_numpy, Mlp(layers, ACTIVATIONS[activation]), taken)
        if family.algorithm.endswith(".DQN"):
            in_torch = partial(_torch_actor, family, {}, layers, activation, taken, {})
    agent = Agent(
        _name(path, _algorithm(data)),
        "",
        "",
        policy,
        family.has_values,
        obeys_masks=family.algorithm.endswith("MaskablePPO"),
        remembers=remembers,
        can_sample=family.can_sample,
    )
    original, last = (unpickled(data.get(f"_last{kind}_obs")) for kind in ("_original", ""))
    is_trained = data.get("num_timesteps") != 0
    evidence = _evidence_in(original, last, taken, family.is_off_policy, is_trained)

    def checksum(_: Agent, statistics: ByKey) -> str:
        return digest(summary, *numbers, *(n for part in statistics.values() for n in part))

    is_from_gym = observation_space.module.startswith("gym.")
    return Model(
        agent, path.name, taken, action_space, output, evidence, checksum, is_from_gym, in_torch
    )


def _in_numpy(network: Mlp, taken: Mapping[str, Space], parts: Batches) -> Floats:
    """A small network with scores needs no torch, which takes seconds to import."""
    features = [_features(part, taken[key]) for key, part in parts.items()]
    return network(features[0] if len(features) == 1 else np.hstack(features))


def _features(part: NDArray[Any], space: Space) -> Floats:
    if space.categories:
        return categorical(space.categories, part)
    return raw(part) / 255 if space.is_image else raw(part)


def _torch_actor(
    family: Family,
    tensors: Mapping[str, NDArray[Any]],
    layers: list[tuple[Floats, Floats]],
    activation: str,
    taken: Mapping[str, Space],
    options: Mapping[str, Any],
) -> Callable[..., Any]:
    from raccer.agents import torch_actors

    def holds(prefix: str) -> bool:
        return any(name.startswith(prefix) for name in tensors)

    extractor = f"pi_{family.extractor}" if holds(f"pi_{family.extractor}") else family.extractor
    prefixes = {key: f"{extractor}extractors.{key}." if key else extractor for key in taken}
    features = torch_actors.features(
        {key: space.categories for key, space in taken.items() if space.categories},
        {key: torch_actors.nature_cnn(tensors, at) for key, at in prefixes.items() if holds(at)},
        {key for key, space in taken.items() if space.is_image},
    )
    hidden = torch_actors.chain(layers[:-1], [activation] * len(layers[:-1]))
    head, deviation = torch_actors.chain(layers[-1:], ["Identity"]), None
    if (log_std := tensors.get("log_std", tensors.get("actor.log_std"))) is not None:
        deviation = torch_actors.deviation(log_std, options.get("use_expln") is True)
    elif layer := linear_layers(tensors, "actor.log_std."):
        deviation = torch_actors.deviation(torch_actors.chain(layer, ["Identity"]))
    if "actor.log_std" in tensors and (bound := float(options.get("clip_mean", 2))) > 0:
        head = torch_actors.clamped(head, bound)  # SAC and TQC with gSDE.
    lstm = torch_actors.lstm(tensors, "lstm_actor.") if holds("lstm_actor.") else None
    return torch_actors.Actor(features, hidden, head, deviation, lstm)


def _output(family: Family, data: Mapping[str, Any]) -> str:
    is_ars_network = family.algorithm.endswith("ARS") and "Linear" not in str(
        unpickled(data["policy_class"]).name
    )
    squashes = (data.get("policy_kwargs") or {}).get("squash_output", is_ars_network)
    return TANH if family.is_off_policy or squashes else CLIP


def _family(data: Mapping[str, Any]) -> Family | None:
    return FAMILIES.get(str(data["policy_class"].get("__module__")).removesuffix(".policies"))


def _architecture(path: Path, data: Mapping[str, Any]) -> tuple[Family, str]:
    family, options = _family(data), data.get("policy_kwargs") or {}
    if family is None:
        module = str(data["policy_class"].get("__module__"))[:80]
        raise _needs_library(path, data, f"has a policy from {module}")
    if options.get("features_extractor_class", OWN_EXTRACTORS[0]) not in OWN_EXTRACTORS:
        raise _needs_library(path, data, "has a features extractor of its own")
    if (named := options.get("activation_fn")) is None:
        return family, family.activation
    found = re.fullmatch(r"<class 'torch\.nn\.modules\.\w+\.(\w+)'>", named)
    if not found or found[1] not in ACTIVATIONS:
        raise _needs_library(path, data, f"has the activation {named[:80]}")
    return family, found[1]


def _algorithm(data: Mapping[str, Any]) -> str:
    """A zip does not name its algorithm, but its settings tell those of one family apart."""
    if (family := _family(data)) and family not in (_ACTOR_CRITIC, _TD3):
        return family.algorithm
    if "cg_max_steps" in data:
        return "sb3_contrib.TRPO"
    if "target_noise_clip" in data:
        return f"stable_baselines3.{'TD3' if data['target_noise_clip'] else 'DDPG'}"
    telling = {"clip_range": "PPO", "exploration_rate": "DQN", "target_entropy": "SAC"}
    return f"stable_baselines3.{next((telling[key] for key in telling if key in data), 'A2C')}"


def _name(path: Path, algorithm: str) -> str:
    """A zoo calls every agent after its world, or best_model. No folder of the user's is named."""
    if not re.fullmatch(r"[\w-]+-v\d+|(best_|final_)?model|rl_model_\d+_steps", path.stem):
        return path.stem
    short = algorithm.rpartition(".")[2]
    short, parts = ZOO_NAMES.get(short, short.lower()), [path.stem]
    if short in re.split(r"[-_]", path.stem.casefold()):
        return path.stem
    if (run := re.fullmatch(r"(.+-v\d+)_\d+", path.parent.name)) and run[0] != f"{path.stem}_1":
        parts = [run[0]] if run[1] == path.stem else [run[0], path.stem]
    return "/".join([short, *parts])


def _needs_library(path: Path, data: Mapping[str, Any], reason: str) -> InputError:
    package, _, name = _algorithm(data).rpartition(".")
    lines = [f"from {package} import {name}", f'agent = {name}.load({str(path)!r}, device="cpu")']
    return needs_code(path, reason, lines)
