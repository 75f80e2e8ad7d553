"""Refusals that show the few lines which load a file as `FILE.py:name`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from raccer.storage.pickles import Instance

FILE = "my_agent.py"
IMPORT = "from train import {}  # from your own code"
SB3_CLASSES = {
    "dqn": ("stable_baselines3", "DQN"),
    "qrdqn": ("sb3_contrib", "QRDQN"),
    "maskable": ("sb3_contrib", "MaskablePPO"),
    "ars": ("sb3_contrib", "ARS"),
}


def _refusal(path: Path, reason: object, lines: Sequence[str]) -> str:
    code = "\n".join(f"    {line}" for line in lines)
    return (
        f"{path.name} {reason}, so it can be loaded only by running code. If you trust it, save "
        f"these lines as {FILE} beside your training code, and give --agent {FILE}:agent"
        f"\n\n{code}\n"
    )


def _loaded(path: Path, keys: Sequence[Any]) -> str:
    with path.open("rb") as stream:
        opening = stream.read(14)
    if path.suffix.lower() == ".safetensors":
        call = f"safetensors.torch.load_file({str(path)!r})"
    elif opening.startswith(b"PK") or b"\x6c\xfc\x9c\x46" in opening:  # torch's two formats.
        call = f'torch.load({str(path)!r}, map_location="cpu", weights_only=False)'
    else:
        call = f"pickle.loads(pathlib.Path({str(path)!r}).read_bytes())"
    return call + "".join(f"[{key!r}]" for key in keys)


def _imports(call: str) -> list[str]:
    modules = {"safetensors": "safetensors.torch", "pickle": "pathlib, pickle", "torch": "torch"}
    return [f"import {modules[call.partition('.')[0]]}"]


def for_state_dict(
    path: Path, keys: Sequence[Any], tensors: Mapping[Any, Any], reason: object
) -> str:
    call = _loaded(path, keys)
    lines = [*_imports(call), IMPORT.format("Network"), f"weights = {call}"]
    for prefix in ("module.", "_orig_mod."):  # From DataParallel and from torch.compile.
        if all(str(name).startswith(prefix) for name in tensors):
            lines.append(f'weights = {{k.removeprefix("{prefix}"): v for k, v in weights.items()}}')
    lines += [
        "agent = Network()  # with the arguments of training",
        "agent.load_state_dict(weights)",
    ]
    return _refusal(path, reason, lines)


def for_module(path: Path, keys: Sequence[Any], module: Instance) -> str:
    if module.module == "torch.jit":
        lines = ["import torch", f'agent = torch.jit.load({str(path)!r}, map_location="cpu")']
        return _refusal(path, "is a TorchScript program", lines)
    call = _loaded(path, keys)
    lines = _imports(call)
    # The pickle looks for a training script's classes in whichever program is running.
    if own := list(dict.fromkeys(_script_classes(module)))[:10]:
        lines += ["import __main__", IMPORT.format(", ".join(own))]
        lines += [f"__main__.{name} = {name}" for name in own]
    return _refusal(path, "holds a whole module, not its state_dict", [*lines, f"agent = {call}"])


def _script_classes(value: Any) -> Iterator[str]:
    if isinstance(value, Instance) and value.module == "__main__" and value.name.isidentifier():
        yield value.name
    if isinstance(value, dict):
        for member in value.values():
            yield from _script_classes(member)


def for_zip(path: Path, data: Mapping[str, Any], reason: str) -> str:
    module = str(data["policy_class"].get("__module__"))
    on_policy = "PPO" if "clip_range" in data else "A2C"
    usual = ("stable_baselines3", "DQN" if "exploration_rate" in data else on_policy)
    package, name = next((v for k, v in SB3_CLASSES.items() if f".{k}." in module), usual)
    lines = [f"from {package} import {name}", f'agent = {name}.load({str(path)!r}, device="cpu")']
    return _refusal(path, reason, lines)
