"""The worlds that an agent's file may have been trained in. No environment is made to find them."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium

from raccer.agents.formats.saved import parsed_json, reading
from raccer.agents.signatures import Match, Signature, Spaces, signature_of
from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.storage.disk import read_bytes, read_text
from raccer.worlds import imports_code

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
