"""The worlds that an agent's file may have been trained in. No environment is made to find them."""

import re
from collections.abc import Callable, Mapping
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from raccer.agents import agent_file, checkpoints, networks
from raccer.agents.csv_tables import read_csv_agent
from raccer.agents.keras import keras_network, read_keras_agent
from raccer.agents.observations import ATARI_FRAMES, Shape, frame_stack, layout
from raccer.agents.onnx import onnx_shapes, read_onnx_agent
from raccer.agents.q_tables import keyed_table
from raccer.agents.sb3 import choices_of, observation_spaces, read_sb3_agent, read_zip, unpickled
from raccer.agents.training_records import Record, highway_config, record_beside
from raccer.core.choices import Pushes
from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.storage.data_files import as_array, reading
from raccer.storage.tables import read_table
from raccer.storage.weights import weights_notes
from raccer.worlds import imports_code


class Spaces(NamedTuple):
    """Those of a world."""

    actions: int
    """How many numbers a policy gives."""
    shape: Shape
    categories: Shape = ()
    keys: frozenset[str] = frozenset()
    """Of a Dict observation."""
    is_box: bool = False

    @classmethod
    def of(cls, observation_space: Any, action_space: Any) -> "Spaces":
        choices = choices_of(action_space)
        actions, is_box = choices.outputs, isinstance(choices, Pushes)
        if isinstance(observation_space, gymnasium.spaces.Tuple):
            parts = {str(n): observation_spaces(p)[""] for n, p in enumerate(observation_space)}
        else:
            parts = observation_spaces(observation_space)
        if "" in parts:
            return cls(actions, parts[""].shape, parts[""].categories, is_box=is_box)
        size = sum(prod(part.shape) for part in parts.values())
        categories = tuple(count for part in parts.values() for count in part.categories)
        return cls(
            actions,
            (size,),
            categories if len(categories) == size else (),
            frozenset(parts),
            is_box,
        )


class Match(NamedTuple):
    wrapper: str = ""
    """What the world needs to fit, if anything."""
    is_exact: bool = True


class Signature(NamedTuple):
    match: Callable[[Spaces], Match | None] | None
    """None if the file's shapes are unknown."""
    world: str = ""
    arguments: Mapping[str, Any] = {}
    hint: str = ""
    """Text that may hold the world's name, such as the folder of its logs."""
    is_atari: bool = False
    """Whether it takes the usual four frames of an Atari game."""


def signature_of(source: Path) -> Signature:
    path, read = agent_file(str(source))
    if read is read_sb3_agent:
        return _of_zip(path)
    if read is read_onnx_agent:
        taken, widths = onnx_shapes(path)
        return Signature(lambda s: _network_match(taken, s) if s.actions in widths else None)
    if read is read_keras_agent:
        return Signature(_layers_match(keras_network(path)))
    if read is read_csv_agent:
        return _of_text(path)
    if (notes := weights_notes(path)).get("format") == "raccer-agent":
        return Signature(None, notes.get("world", ""))
    fields, found = checkpoints.agents_saved_in(path)
    return Signature(_saved_match(path, found[0]), *checkpoints.recorded_world(fields))


def _of_zip(path: Path) -> Signature:
    data, _ = read_zip(path)
    with reading(path):
        choices = choices_of(unpickled(data["action_space"]))
        parts = observation_spaces(unpickled(data["observation_space"]))

    def match(spaces: Spaces) -> Match | None:
        if (choices.outputs, isinstance(choices, Pushes)) != (spaces.actions, spaces.is_box):
            return None
        if (taken := parts.get("")) is None:
            return Match() if frozenset(parts) == spaces.keys else None
        if taken.categories != spaces.categories:
            return None
        return Match() if taken.categories else _shape_match(taken.shape, spaces)

    is_atari = "" in parts and parts[""].shape == ATARI_FRAMES
    return Signature(match, hint=str(data.get("tensorboard_log") or "")[:500], is_atari=is_atari)


def _shape_match(taken: Shape, spaces: Spaces) -> Match | None:
    if layout(taken, spaces.shape):
        return Match()
    wrapper = None if spaces.categories else frame_stack(taken, spaces.shape)
    return None if wrapper is None else Match(wrapper, is_exact=False)


def _network_match(taken: Shape, spaces: Spaces) -> Match | None:
    if spaces.categories and taken in ((sum(spaces.categories),), (prod(spaces.categories),)):
        return Match()
    return _shape_match(taken, spaces)


def _layers_match(network: networks.Network) -> Callable[[Spaces], Match | None]:
    inputs, outputs = network.layers[0].weight.shape[1:], len(network.layers[-1].weight)

    def match(spaces: Spaces) -> Match | None:
        fits = outputs == spaces.actions and (spaces.is_box or not network.box_tensors)
        return _network_match(inputs, spaces) if fits else None

    return match


def _tensors_match(tensors: Mapping[Any, Any]) -> Callable[[Spaces], Match | None] | None:
    """For a network of the user's class: its first layer takes the observation, and one acts."""
    shapes = [t.shape for t in tensors.values() if isinstance(t, np.ndarray) and t.ndim > 1]
    if not shapes or any(len(shape) > 2 for shape in shapes):
        return None
    # A safetensors file keeps no order, so a first layer is one that no other layer feeds.
    widths = {inputs for _, inputs in shapes}
    first = sorted(widths - {outputs for outputs, _ in shapes} or widths)

    def match(spaces: Spaces) -> Match | None:
        acts = any(outputs == spaces.actions for outputs, _ in shapes)
        matches = (_network_match((inputs,), spaces) for inputs in first if acts)
        found = next((each for each in matches if each is not None), None)
        return found and found._replace(is_exact=False)

    return match


def _of_text(path: Path) -> Signature:
    table = read_table(path, ["state", "action"])
    rows, width = len(table.lines), len(" ".join(table.lines[-1].cells).split())

    def match(spaces: Spaces) -> Match | None:
        states = prod(spaces.categories)
        if spaces.is_box:
            return None
        if "action" in table.header:
            return Match(is_exact=rows == states * spaces.actions) if spaces.categories else None
        if not spaces.categories:
            return _array_match((rows, spaces.actions), spaces) if width == spaces.actions else None
        has_labels = 0 < width - spaces.actions <= len(spaces.categories) + 1
        if rows == states and (has_labels or width == spaces.actions):
            return Match()
        is_sparse = has_labels and rows < states and not table.counts_rows()
        is_keyed = len(spaces.categories) == 1 or width - spaces.actions != 2
        return Match(is_exact=False) if is_sparse and is_keyed else None

    return Signature(match)


def _saved_match(path: Path, found: checkpoints.Found) -> Callable[[Spaces], Match | None] | None:
    if networks.is_state_dict(found.value):
        try:
            network = checkpoints.chained_network(path, found)
        except networks.NotAChain:
            return _tensors_match(found.value)
        # A single output may be a value head, which only happens to continue the chain.
        other = _tensors_match(found.value) if len(network.layers[-1].weight) == 1 else None
        return lambda spaces: _layers_match(network)(spaces) or (other(spaces) if other else None)
    if (array := as_array(found.value)) is not None:
        return lambda spaces: _array_match(array.shape, spaces)
    if checkpoints.kind_of(found.value) != "table":
        return None
    by_actions: dict[int, Any] = {}

    def match(spaces: Spaces) -> Match | None:
        if spaces.is_box:
            return None
        if spaces.actions not in by_actions:
            names = [str(action) for action in range(spaces.actions)]
            try:
                table = keyed_table(found.value, path.name, names)
                by_actions[spaces.actions] = table.states.max(axis=0) + 1, table.values[:, -1].any()
            except InputError:
                by_actions[spaces.actions] = np.zeros(0), False
        sizes, uses_last_action = by_actions[spaces.actions]
        if len(sizes) != prod(spaces.shape) or (sizes > (spaces.categories or np.inf)).any():
            return None
        # A table seldom holds every state, but it holds some of the later ones.
        is_filled = bool(spaces.categories) and (2 * sizes > spaces.categories).all()
        return Match(is_exact=bool(is_filled and uses_last_action))

    return match


def _array_match(shape: Shape, spaces: Spaces) -> Match | None:
    *sizes, actions = shape
    if actions != spaces.actions or spaces.is_box:
        return None
    if spaces.categories:
        return Match() if prod(sizes) == prod(spaces.categories) else None
    numbers = prod(spaces.shape)
    if len(sizes) == numbers:
        return Match()
    is_flat_grid = len(sizes) == 1 and round(sizes[0] ** (1 / numbers)) ** numbers == sizes[0]
    return Match(is_exact=False) if is_flat_grid else None


_HIGHWAY, _MINIGRID = Spaces(5, (5, 5)), Spaces(7, (7, 7, 3))
_BOXES = {
    "Pendulum-v1": (1, 3),
    "MountainCarContinuous-v0": (1, 2),
    "LunarLanderContinuous-v3": (2, 8),
    "BipedalWalker-v3": (4, 24),
    "Hopper-v4": (3, 11),
    "Walker2d-v4": (6, 17),
    "HalfCheetah-v4": (6, 17),
    "Swimmer-v4": (2, 8),
    "Ant-v4": (8, 27),
    "Ant-v5": (8, 105),
    "Humanoid-v4": (17, 376),
    "Humanoid-v5": (17, 348),
}
"""The numbers of an action and of an observation. The zoo's -v3 agents play in MuJoCo's -v4."""

KNOWN_WORLDS = {
    "CartPole-v1": Spaces(2, (4,)),
    "MountainCar-v0": Spaces(3, (2,)),
    "Acrobot-v1": Spaces(3, (6,)),
    "LunarLander-v3": Spaces(4, (8,)),
    "FrozenLake-v1": Spaces(4, (), (16,)),
    "CliffWalking-v1": Spaces(4, (), (48,)),
    "FrozenLake8x8-v1": Spaces(4, (), (64,)),
    "Taxi-v4": Spaces(6, (), (500,)),
    "Blackjack-v1": Spaces(2, (3,), (32, 11, 2)),
    "gridworld": Spaces(6, (26,)),
    "gridworld-published": Spaces(6, (26,)),
    "frozen-lake": Spaces(5, (7,)),
    "frozen-lake-published": Spaces(5, (7,)),
    "highway-fast-v0": _HIGHWAY,
    "highway-v0": _HIGHWAY,
    "MiniGrid-Empty-5x5-v0": _MINIGRID,
    **{name: Spaces(actions, (size,), is_box=True) for name, (actions, size) in _BOXES.items()},
}
"""With default arguments. Of those that fit equally well, the earlier is offered first."""
NICKNAMES = {
    "FrozenLake8x8-v1": "frozenlake",
    "CliffWalking-v1": "cliff",
    "LunarLander-v3": "lander",
    "highway-fast-v0": "highway",
}
_FAMILIES = {r"(?:MiniGrid|BabyAI)-[\w-]+?-v\d": _MINIGRID, r"(?:merge|roundabout)-v\d": _HIGHWAY}
"""Ids that are registered only once their package has been imported."""


class Fit(NamedTuple):
    name: str
    arguments: Mapping[str, Any]
    """`load_world(name, **arguments)` makes it, and runs none of the user's code."""
    reason: str


def fitting_worlds(path: Path) -> list[Fit]:
    """Best first. Empty for a world of the user's own. An unreadable file is an InputError."""
    signature, path = signature_of(path), path.absolute()
    record = Record(signature.world) if signature.world else record_beside(path)
    recorder = f"the {record.file} beside it" if record.file else "the file"
    names = " ".join([*path.parts[-4:-1], path.stem, signature.hint])
    config = highway_config(path)
    ranked = []
    for name, spaces in _candidates(f"{record.world} {names}", signature.is_atari).items():
        spellings = [
            _letters(name.removeprefix("ALE/")),
            _letters(name),
            NICKNAMES.get(name, _letters(name)),
        ]
        is_recorded = _letters(record.world) in spellings
        is_named = any(spelling in _letters(names) for spelling in spellings)
        arguments = _lake_arguments(name, signature, names)
        reasons = [f"{recorder} records it"] * is_recorded
        reasons += ["its name or folder says so"] * is_named
        recorded = dict(record.arguments) if record.is_of(name) else {}
        if record.wrappers and record.is_of(name):
            recorded["wrapper"] = ",".join(record.wrappers)
        if config and spaces is _HIGHWAY:
            recorded, spaces = recorded | {"config": config}, _configured(config)
            reasons.append("the config.json beside it is for this environment")
        elif recorded:
            spaces = None  # Its arguments and wrappers may have changed them.
        if signature.match is None or spaces is None:
            match = Match("atari" * signature.is_atari, is_exact=False) if reasons else None
        elif (match := signature.match(spaces)) is not None:
            reasons.append(f"its shapes fit{' stacked frames' if match.wrapper else ''}")
        if match is None or imports_code(name, {}):
            continue
        arguments |= {"wrapper": match.wrapper} if match.wrapper else {}
        reason = f"{in_words(reasons)[0].upper()}{in_words(reasons)[1:]}."
        for key, value in recorded.items():
            if imports_code(name, {key: value}):
                reason += f" The recorded {key} names code, so give it yourself if you trust it."
            else:
                arguments[key] = value
        is_whole_id = name == record.world or name in names
        rank = (is_recorded, is_named, is_whole_id, len(reasons), match.is_exact)
        ranked.append((rank, Fit(name, arguments, reason)))
    return [fit for _, fit in sorted(ranked, key=lambda pair: pair[0], reverse=True)]


def _letters(world_name: str) -> str:
    """Without case, marks or versions, so that LunarLander-v2 finds LunarLander-v3."""
    return re.sub(r"[-_]v\d+|[^a-z0-9]", "", world_name.casefold())


def _candidates(text: str, is_atari: bool) -> dict[str, Spaces | None]:
    """The known worlds, and any other whose whole id is in the text."""
    found: dict[str, Spaces | None] = dict(KNOWN_WORLDS)
    for pattern, spaces in _FAMILIES.items():
        found.update(dict.fromkeys(re.findall(pattern, text), spaces))
    by_letters = {_letters(name): spaces for name, spaces in KNOWN_WORLDS.items()}
    for game, version in re.findall(r"([A-Z][A-Za-z]+)(NoFrameskip-v4|-v5)", text):
        if is_atari:
            found[f"ALE/{game}-v5" if version == "-v5" else f"{game}{version}"] = None
    for name, spec in gymnasium.registry.items():
        # An id that Gymnasium has given up, such as Hopper-v3, has a function that raises.
        if name in text and isinstance(spec.entry_point, str):
            found.setdefault(name, by_letters.get(_letters(name)))
    return found


def _lake_arguments(name: str, signature: Signature, names: str) -> dict[str, Any]:
    if not name.startswith("FrozenLake"):
        return {}
    is_firm = re.search(r"(no|not|non)slip|slippery(false|0)", _letters(names))
    slippery = signature.arguments.get("is_slippery", False if is_firm else None)
    return {} if slippery is None else {"is_slippery": slippery}


def _configured(config: Mapping[str, Any]) -> Spaces | None:
    match config.get("observation", {"type": "Kinematics"}):
        case {"type": "Kinematics", **options} if "action" not in config:
            vehicles, features = options.get("vehicles_count", 5), options.get("features")
            if isinstance(vehicles, int) and vehicles > 0:
                return Spaces(5, (vehicles, len(features) if isinstance(features, list) else 5))
    return None
