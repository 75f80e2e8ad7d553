"""What an agent's file shows of its world: shapes, and any name or arguments that it records."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from math import prod
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from raccer.agents import agent_file, checkpoints, networks
from raccer.agents.csv_tables import read_csv_agent
from raccer.agents.observations import Shape, frame_stack, layout
from raccer.agents.onnx import onnx_shapes, read_onnx_agent
from raccer.agents.q_tables import keyed_table
from raccer.agents.sb3 import read_sb3_agent, read_zip
from raccer.agents.sb3_spaces import observation_spaces, space_kind, unpickled
from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.storage.data_files import as_array, parsed_json, read_saved, reading, refuse_placeholder
from raccer.storage.disk import read_bytes, read_text
from raccer.storage.tables import read_table
from raccer.storage.weights import weights_notes
from raccer.worlds import imports_code


class Spaces(NamedTuple):
    """Those of a world."""

    actions: int
    shape: Shape
    categories: Shape = ()
    keys: frozenset[str] = frozenset()
    """Of a Dict observation."""

    @classmethod
    def of(cls, observation_space: Any, action_space: Any) -> "Spaces":
        actions = int(action_space.n)
        if isinstance(observation_space, gymnasium.spaces.Tuple):
            parts = {str(n): observation_spaces(p)[""] for n, p in enumerate(observation_space)}
        else:
            parts = observation_spaces(observation_space)
        if "" in parts:
            return cls(actions, parts[""].shape, parts[""].categories)
        size = sum(prod(part.shape) for part in parts.values())
        categories = tuple(count for part in parts.values() for count in part.categories)
        return cls(
            actions, (size,), categories if len(categories) == size else (), frozenset(parts)
        )


class Match(NamedTuple):
    wrapper: str = ""
    """What the world needs to fit, if anything."""
    is_exact: bool = True


class Signature(NamedTuple):
    match: Callable[[Spaces], Match | None] | None
    """None if the file's shapes are unknown."""
    world: str = ""
    arguments: Mapping[str, Any] = MappingProxyType({})
    hint: str = ""
    """Text that may hold the world's name, such as the folder of its logs."""


def signature_of(source: Path) -> Signature:
    path, read = agent_file(str(source))
    refuse_placeholder(path)
    if read is read_sb3_agent:
        return _of_zip(path)
    if read is read_onnx_agent:
        taken, widths = onnx_shapes(path)
        return Signature(lambda s: _network_match(taken, s) if s.actions in widths else None)
    if read is read_csv_agent:
        return _of_text(path)
    if (notes := weights_notes(path)).get("format") == "raccer-agent":
        return Signature(None, notes.get("world", ""))
    fields = list(islice(checkpoints.fields_of(read_saved(path)), checkpoints.MAX_FIELDS))
    found = checkpoints.agents_among(fields)
    if not found:
        raise checkpoints.no_agent(path)
    return Signature(_saved_match(path, found[0]), *checkpoints.recorded_world(fields))


def _of_zip(path: Path) -> Signature:
    data, _ = read_zip(path)
    with reading(path):
        if space_kind(data["action_space"]) != "Discrete":
            raise InputError(f"{path.name} has actions that are not Discrete, as they must be.")
        actions = int(data["action_space"]["n"])
        parts = observation_spaces(unpickled(data["observation_space"]))

    def match(spaces: Spaces) -> Match | None:
        if (taken := parts.get("")) is None:
            return Match() if (actions, frozenset(parts)) == (spaces.actions, spaces.keys) else None
        if actions != spaces.actions or taken.categories != spaces.categories:
            return None
        return Match() if taken.categories else _shape_match(taken.shape, spaces)

    return Signature(match, hint=str(data.get("tensorboard_log") or "")[:500])


def _shape_match(taken: Shape, spaces: Spaces) -> Match | None:
    if layout(taken, spaces.shape):
        return Match()
    wrapper = None if spaces.categories else frame_stack(taken, spaces.shape)
    return None if wrapper is None else Match(wrapper, is_exact=False)


def _network_match(taken: Shape, spaces: Spaces) -> Match | None:
    if spaces.categories and taken in ((sum(spaces.categories),), (prod(spaces.categories),)):
        return Match()
    return _shape_match(taken, spaces)


def _of_text(path: Path) -> Signature:
    table = read_table(path, ["state", "action"])
    rows, width = len(table.lines), len(" ".join(table.lines[-1].cells).split())

    def match(spaces: Spaces) -> Match | None:
        states = prod(spaces.categories)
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
            layers = checkpoints.chained_network(path, found).layers
        except networks.Ambiguous:
            return None
        inputs, outputs = layers[0].weight.shape[1:], len(layers[-1].weight)
        return lambda spaces: _network_match(inputs, spaces) if outputs == spaces.actions else None
    if (array := as_array(found.value)) is not None:
        return lambda spaces: _array_match(array.shape, spaces)
    if checkpoints.kind_of(found.value) != "table":
        return None
    by_actions: dict[int, Any] = {}

    def match(spaces: Spaces) -> Match | None:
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
    if actions != spaces.actions:
        return None
    if spaces.categories:
        return Match() if prod(sizes) == prod(spaces.categories) else None
    numbers = prod(spaces.shape)
    if len(sizes) == numbers:
        return Match()
    is_flat_grid = len(sizes) == 1 and round(sizes[0] ** (1 / numbers)) ** numbers == sizes[0]
    return Match(is_exact=False) if is_flat_grid else None


RECORDS_LIMIT_MB = 1
HIGHWAY_FIELDS = {"observation", "action", "lanes_count", "vehicles_count", "duration"}
_HIGHWAY, _MINIGRID = Spaces(5, (5, 5)), Spaces(7, (7, 7, 3))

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
    recorded, recorder = (
        (signature.world, "the file") if signature.world else _recorded_beside(path)
    )
    names = " ".join([*path.parts[-4:-1], path.stem, signature.hint])
    config = _highway_config(path)
    ranked = []
    for name, spaces in _candidates(f"{recorded} {names}").items():
        spellings = [_letters(name), NICKNAMES.get(name, _letters(name))]
        is_recorded = _letters(recorded) in spellings
        is_named = any(spelling in _letters(names) for spelling in spellings)
        arguments = _lake_arguments(name, signature, names)
        reasons = [f"{recorder} records it"] * is_recorded + [
            "its name or folder says so"
        ] * is_named
        if config and spaces is _HIGHWAY:
            arguments, spaces = {"config": config}, _configured(config)
            reasons.append("the config.json beside it is for this environment")
        if signature.match is None or spaces is None:
            match = Match(is_exact=False) if reasons else None
        elif (match := signature.match(spaces)) is not None:
            reasons.append(f"its shapes fit{' stacked frames' if match.wrapper else ''}")
        if match is not None and match.wrapper:
            arguments["wrapper"] = match.wrapper
        if match is not None and not imports_code(name, arguments):
            is_whole_id = name == recorded or name in names
            rank = (is_recorded, is_named, is_whole_id, len(reasons), match.is_exact)
            reason = in_words(reasons)
            ranked.append((rank, Fit(name, arguments, f"{reason[0].upper()}{reason[1:]}.")))
    return [fit for _, fit in sorted(ranked, key=lambda pair: pair[0], reverse=True)]


def _letters(text: str) -> str:
    """Without case, marks or versions, so that LunarLander-v2 finds LunarLander-v3."""
    return re.sub(r"[-_]v\d+|[^a-z0-9]", "", text.casefold())


def _candidates(text: str) -> dict[str, Spaces | None]:
    """The known worlds, and any other whose whole id is in the text."""
    found: dict[str, Spaces | None] = dict(KNOWN_WORLDS)
    for pattern, spaces in _FAMILIES.items():
        found.update(dict.fromkeys(re.findall(pattern, text), spaces))
    by_letters = {_letters(name): spaces for name, spaces in KNOWN_WORLDS.items()}
    for name in gymnasium.registry:
        if name in text:
            found.setdefault(name, by_letters.get(_letters(name)))
    return found


def _lake_arguments(name: str, signature: Signature, names: str) -> dict[str, Any]:
    if not name.startswith("FrozenLake"):
        return {}
    is_firm = re.search(r"(no|not|non)slip|slippery(false|0)", _letters(names))
    slippery = signature.arguments.get("is_slippery", False if is_firm else None)
    return {} if slippery is None else {"is_slippery": slippery}


def _recorded_beside(path: Path) -> tuple[str, str]:
    """The id in the files that the RL Zoo and the Hugging Face Hub keep, and that file's name."""
    patterns = ("args.yml", "*/args.yml", "config.json", "results.json", "hyperparameters.json")
    for pattern in patterns:
        with suppress(InputError, OSError):
            if len(files := list(path.parent.glob(pattern))) == 1:
                text = read_text(files[0], RECORDS_LIMIT_MB)
                if found := re.search(r"""\benv(?:_id|_name)?["':\s-]{1,20}([\w/-]{1,80})""", text):
                    return found[1], f"the {files[0].name} beside it"
    return "", ""


def _highway_config(path: Path) -> dict[str, Any]:
    file = path.with_name("config.json")
    with suppress(InputError), reading(file):
        config = parsed_json(read_bytes(file, RECORDS_LIMIT_MB))
        if isinstance(config, dict) and HIGHWAY_FIELDS & config.keys():
            return config
    return {}


def _configured(config: Mapping[str, Any]) -> Spaces | None:
    match config.get("observation", {"type": "Kinematics"}):
        case {"type": "Kinematics", **options} if "action" not in config:
            vehicles, features = options.get("vehicles_count", 5), options.get("features")
            if isinstance(vehicles, int) and vehicles > 0:
                return Spaces(5, (vehicles, len(features) if isinstance(features, list) else 5))
    return None
