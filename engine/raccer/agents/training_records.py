"""What the RL Zoo and the Hugging Face Hub keep beside an agent about its world."""

import io
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from raccer.agents.arguments import MAX_TEXT, argument_text, quoted
from raccer.agents.loading import Loading
from raccer.core.english import in_words
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.storage.data_files import parsed_json, reading
from raccer.storage.disk import MEGABYTE, read_bytes
from raccer.storage.pickles import TooLarge
from raccer.worlds import LIVE

LIMIT_MB = 1
HIGHWAY_FIELDS = {"observation", "action", "lanes_count", "vehicles_count", "duration"}
_LIBRARY_WRAPPER = re.compile(r"(gym|gymnasium|minigrid|gym_minigrid)\.wrappers\.|.*\.TimeFeature")


class Record(NamedTuple):
    world: str = ""
    """Its id, or "" if nothing is recorded."""
    file: str = ""
    arguments: Mapping[str, Any] = {}
    wrappers: tuple[str, ...] = ()
    """As `load_world` takes them. One that is no library's names its module, and so runs code."""
    unread: tuple[str, ...] = ()
    """The records that are there, but cannot be read."""

    def is_of(self, world_name: str) -> bool:
        """In any version."""
        return len({re.sub(r"-v\d+$", "", name) for name in (self.world, world_name)}) == 1


def record_beside(path: Path) -> Record:
    unread: list[str] = []

    def fields_of(file: Path) -> dict[str, Any]:
        try:
            return _fields(file)
        except InputError:
            # A JSON file may be any program's.
            if file.suffix == ".yml" and os.path.isfile(file):  # noqa: PTH113
                unread.append(file.name)
            return {}

    files = [path.with_suffix("") / "args.yml", path.with_name("args.yml")]
    with suppress(OSError):
        files += below if len(below := list(path.parent.glob("*/args.yml"))) == 1 else []
    files += map(path.with_name, ("config.json", "results.json", "hyperparameters.json"))
    for file in dict.fromkeys(files):
        fields = fields_of(file)
        for name in map(fields.get, ("env", "env_id", "env_name")):
            if isinstance(name, str) and re.fullmatch(r"[\w/-]{1,80}", name):
                settings = fields_of(file.with_name("config.yml"))
                parts = (each.get("env_kwargs") for each in (settings, fields))
                given = {k: v for part in parts if isinstance(part, dict) for k, v in part.items()}
                return Record(name, file.name, given, _wrappers(settings), tuple(unread))
    return Record(unread=tuple(unread))


def _fields(file: Path) -> dict[str, Any]:
    """JSON values only."""
    content, text = read_bytes(file, LIMIT_MB), io.StringIO()
    with reading(file):
        data = parsed_json(content) if file.suffix == ".json" else _parsed_yaml(content)
        for piece in json.JSONEncoder(skipkeys=True, default=str).iterencode(data):
            if text.write(piece) and text.tell() > LIMIT_MB * MEGABYTE:  # YAML's aliases multiply.
                raise TooLarge(f"unpacks to over the limit of {LIMIT_MB} MB")
        fields = json.loads(text.getvalue())
    return fields if isinstance(fields, dict) else {}


def _parsed_yaml(content: bytes) -> Any:
    import yaml

    class PlainData(yaml.SafeLoader):
        def flatten_mapping(self, node: Any) -> None:
            """Merge keys are left alone, since a few of them can stand for billions."""

    def tagged(loader: yaml.SafeLoader, tag: str, node: Any) -> Any:
        if not isinstance(node, yaml.SequenceNode):
            return None
        members = loader.construct_sequence(node, deep=True)
        return dict(*members) if tag.endswith("collections.OrderedDict") else members

    PlainData.add_multi_constructor("tag:yaml.org,2002:python/", tagged)
    return yaml.load(content, PlainData)


def _wrappers(settings: Mapping[str, Any]) -> tuple[str, ...]:
    listed, texts = settings.get("env_wrapper") or [], []
    for entry in listed[:20] if isinstance(listed, list) else [listed]:
        for path, named in entry.items() if isinstance(entry, dict) else [(str(entry), None)]:
            module, _, name = path.rpartition(".")
            given = named.items() if isinstance(named, dict) else ()
            call = f"({', '.join(f'{key}={value!r}' for key, value in given)})" if given else ""
            texts.append(name + call if _LIBRARY_WRAPPER.match(path) else f"{module}:{name}{call}")
    frames = settings.get("frame_stack")
    if frames == 4 and [text.rpartition(":")[2] for text in texts] == ["AtariWrapper"]:
        return ("atari",)
    if type(frames) is int and frames > 1:
        texts.append(f"FrameStackObservation(stack_size={frames}, padding_type='zero')")
    return tuple(text[:MAX_TEXT] for text in texts)


def highway_config(path: Path) -> dict[str, Any]:
    with suppress(InputError):
        if HIGHWAY_FIELDS & (fields := _fields(path.with_name("config.json"))).keys():
            return fields
    return {}


def check_record(path: Path, loading: Loading) -> list[str]:
    """Refuses a world without the recorded wrappers. Gives notes on its other differences."""
    record, world = record_beside(path), loading.world
    notes = [
        f"The {name} beside {path.name} cannot be read, so what it records was not checked."
        for name in record.unread
    ]
    if not record.is_of(world.name) or LIVE in world.arguments:
        return notes
    if record.wrappers and not world.arguments.get("wrapper"):
        wrappers = ",".join(record.wrappers)
        loading.refuse_difference(
            f"The config.yml beside {path.name} records that it was trained under a wrapper that "
            f"this world lacks. Give --world-arg {quoted(f'wrapper={wrappers}')}."
        )
    recorder = f"The {record.file} beside {path.name}"
    return notes + world_notes(recorder, "", record.arguments, world)


def world_notes(recorder: str, name: str, arguments: Mapping[str, Any], world: World) -> list[str]:
    """An agent may be tried on purpose in a world with other rules, so these refuse nothing."""
    if name and re.sub(r"(8x8)?-v\d+$", "", name).casefold() not in world.name.casefold():
        return [f"{recorder} records that it was trained on {name}, not {world.name}."]
    given = dict(world.arguments)
    if world.name.startswith("FrozenLake"):
        given = {"is_slippery": True, "map_name": arguments.get("map_name"), **given}
    others = [f"{k}={argument_text(v)[:60]}" for k, v in arguments.items() if given.get(k) != v]
    if not others or LIVE in given:
        return []
    shown = in_words(others[:8])
    return [f"{recorder} records that it was trained with {shown}, which this world was not given."]
