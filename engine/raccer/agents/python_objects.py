"""Agents that are the user's own code: functions, torch modules, and files that define them."""

import ast
import copy
import inspect
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents.arguments import CLIP, PIXELS, TANH
from raccer.agents.loading import (
    Loading,
    Transform,
    digest,
    first_outputs,
    outputs_in_words,
    pair_from,
    probed,
    with_inputs,
    with_output_read,
    with_scores_read,
)
from raccer.agents.observations import as_pixels, categorical, raw
from raccer.agents.q_tables import is_keyed_by_states
from raccer.core.agent import Agent, Memory
from raccer.core.arrays import Floats
from raccer.core.choices import Actions, Pushes
from raccer.core.errors import InputError
from raccer.storage.disk import read_bytes
from raccer.storage.user_code import Project, load_file, load_object

NETWORK_FORM = "FILE.py:Class(ARGUMENTS)"
SOURCE_LIMIT_MB = 1


def is_sb3_model(source: Any) -> bool:
    return hasattr(source, "policy") and hasattr(source, "get_vec_normalize_env")


def is_torch_module(source: Any) -> bool:
    """It does not touch torch, which another thread may be halfway through importing."""
    kinds = {(kind.__module__, kind.__name__) for kind in type(source).__mro__}
    return ("torch.nn.modules.module", "Module") in kinds


def unique_checksum() -> str:
    """Nothing shows what a function depends on, so each load of one counts as a new agent."""
    return uuid.uuid4().hex


def function_agent(function: Callable[..., Any], loading: Loading) -> Agent:
    name = getattr(function, "__name__", "function")
    agent = _agent_calling(name, function, np.asarray, loading)
    return _with_outputs_read(replace(agent, checksum=unique_checksum()), loading)


def _takes_memory(function: Callable[..., Any]) -> bool:
    with suppress(ValueError, TypeError):  # A compiled function has no signature.
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
        return any(p.name == "memory" and p.kind != p.VAR_POSITIONAL for p in parameters)
    return False


def _agent_calling(
    name: str, function: Callable[..., Any], convert: Callable[[Any], Any], loading: Loading
) -> Agent:
    """`convert` turns an array of the memory into what the function takes."""
    width, is_box = loading.outputs, isinstance(loading.choices, Pushes)

    def policy(seen: Any, *memory: Memory, noise: Floats | None = None) -> Any:
        shape = (len(seen), width)
        if not memory:
            return _outputs_in(function(seen), shape, is_box, noise)
        given, kept = pair_from(name, function(seen, memory=_mapped(convert, memory[0])))
        return _outputs_in(given, shape, is_box, noise), _mapped(_array, kept)

    return Agent(name, "", "", policy, remembers=_takes_memory(function))


def _mapped(convert: Callable[[Any], Any], memory: Any) -> Any:
    if isinstance(memory, tuple):
        return tuple(map(convert, memory))
    return None if memory is None else convert(memory)


def _array(values: Any) -> NDArray[Any]:
    if not hasattr(values, "detach"):
        return np.asarray(values)
    tensor = values.detach().cpu()
    return np.asarray(tensor.float() if tensor.element_size() == 2 else tensor)  # As bfloat16.


def _outputs_in(given: Any, shape: tuple[int, int], is_box: bool, noise: Any) -> NDArray[Any]:
    """From an array, a tensor, a distribution, or a tuple such as (logits, value)."""
    if isinstance(given, tuple):
        arrays = [_outputs_in(part, shape, is_box, noise) for part in given if part is not None]
        given = next((array for array in arrays if array.shape == shape), given)
    if hasattr(given, "stddev") and is_box:
        spread = 0 if noise is None else _array(given.stddev) * noise
        given = _array(given.mean) + spread
    outputs = _array(getattr(given, "logits", given))
    if is_box and outputs.shape[:1] == shape[:1] and outputs.size == prod(shape):
        return outputs.reshape(shape)
    return outputs


def _with_outputs_read(agent: Agent, loading: Loading, usual: str | None = None) -> Agent:
    checked = probed(agent, loading)
    first, second = (first_outputs(checked, loading.observations) for _ in range(2))
    if not np.allclose(first, second):
        kind = "actions" if isinstance(loading.choices, Pushes) else "scores"
        note = (
            f"{agent.name} gives other {kind} each time for the same observation, so answers will "
            "not hold. Turn off its exploration, and call eval() on a network with dropout."
        )
        agent = replace(agent, notes=(*agent.notes, note))
    if isinstance(loading.choices, Pushes):
        return with_output_read(replace(agent, has_values=False), loading, usual)
    return with_scores_read(agent, loading)


def module_agent(source: Any, loading: Loading, name: str = "", checksum: str = "") -> Agent:
    """The module is copied, so that training it further changes nothing."""
    import torch

    module, name = copy.deepcopy(source).cpu().eval(), name or type(source).__name__
    recurrent = torch.nn.RNNBase | torch.nn.RNNCellBase
    if any(isinstance(part, recurrent) for part in module.modules()) and not _takes_memory(module):
        raise InputError(
            f"{name} is recurrent. Give it a method forward(self, observations, memory) that "
            "returns its outputs and its memory, or give such a function."
        )
    kind = next(module.parameters(), torch.zeros(1)).dtype
    looks_up = any(isinstance(layer, torch.nn.Embedding) for layer in module.modules())
    if looks_up and loading.world.spaces.categories:
        kind = torch.int64
    network = _acting_part(module, name, loading)
    caller = _agent_calling(name, network, torch.tensor, loading)

    def policy(inputs: NDArray[Any], *memory: Memory, **noise: Floats) -> Any:
        with torch.no_grad():
            return caller.policy(torch.tensor(inputs, dtype=kind), *memory, **noise)

    failures = []
    for prepare, form, options in _input_forms(loading):
        notes = (f"{name} was given {form}.",) if form else ()
        agent = with_inputs(replace(caller, policy=policy, notes=notes, options=options), prepare)
        try:
            probed(agent, loading)
        except InputError as error:
            failures.append(error)
            continue
        own = (
            digest(checksum, str(options)) if checksum else module_checksum(module, agent, loading)
        )
        agent, usual = replace(agent, checksum=own), None
        if isinstance(loading.choices, Pushes):
            memory = {"memory": None} if agent.remembers else {}
            given = network(torch.tensor(prepare(loading.observations), dtype=kind), **memory)
            parts = given[0] if agent.remembers else given
            parts = parts if isinstance(parts, tuple) else (parts,)
            agent = replace(agent, can_sample=any(hasattr(part, "stddev") for part in parts))
            # A mean, alone or beside its spread, is not yet an action.
            shape = (len(loading.observations), loading.outputs)
            is_pair = sum(getattr(part, "shape", None) == shape for part in parts) > 1
            usual = CLIP if agent.can_sample or network is not module else TANH if is_pair else None
        return _with_outputs_read(agent, loading, usual)
    raise failures[0]


def _acting_part(module: Any, name: str, loading: Loading) -> Any:
    """CleanRL's actor-critics have no method forward, and some have a shared network first."""
    import torch

    if getattr(module.forward, "__func__", None) is not torch.nn.Module.forward:
        return module
    parts = [part for part in ("network", "actor", "actor_mean") if hasattr(module, part)]
    if parts in ([], ["network"]):
        raise InputError(
            f"{name} has no method forward. Give it one that takes a batch of observations, and "
            f"returns for each {outputs_in_words(loading.choices)}."
        )
    return torch.nn.Sequential(*(getattr(module, part) for part in parts))


def _input_forms(loading: Loading) -> Iterator[tuple[Transform, str, dict[str, str]]]:
    """Each way to prepare a batch, with words for a note, and the argument that chooses it."""
    has_planes = len(loading.shape) == 3
    if has_planes and (form := loading.arguments.get("pixels")):
        yield partial(as_pixels, form), f"images {PIXELS[form]}", {"pixels": form}
        return
    yield np.asarray, "", {"pixels": "unchanged"} if has_planes else {}
    if sizes := loading.world.spaces.categories:
        yield partial(categorical, sizes), "each observation one-hot", {}
    if has_planes:
        words = "images with their channels first, and not divided by 255"
        yield partial(as_pixels, "channels-first"), words, {"pixels": "channels-first"}
    yield raw, "each observation as a flat row", {}


def _weights_of(module: Any) -> list[NDArray[Any]]:
    return [tensor.cpu().double().numpy() for tensor in module.state_dict().values()]


def module_checksum(module: Any, agent: Agent, loading: Loading) -> str:
    """Of the weights, and of some outputs, which show a change in the code that uses them."""
    with suppress(Exception):  # The probe that follows names the cause.
        outputs = first_outputs(agent, loading.observations).astype(np.float64)
        return digest(repr(module), *_weights_of(module), outputs)
    return unique_checksum()


def agents_in(file: str) -> list[str]:
    """The names in it that look like agents. This runs the file, but calls none of them."""
    module = load_file(file)
    return [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and _looks_like_agent(value, module.__name__)
    ]


def _looks_like_agent(value: Any, module_name: str) -> bool:
    if inspect.isfunction(value):
        parameters = inspect.signature(value).parameters.values()
        needed = [p for p in parameters if p.default is p.empty and p.name != "memory"]
        return value.__module__ == module_name and len(needed) == 1
    if isinstance(value, np.ndarray):
        return value.ndim > 1
    if isinstance(value, type) or inspect.ismodule(value):
        return False
    is_model = isinstance(value, Agent) or is_torch_module(value) or is_sb3_model(value)
    return is_model or is_keyed_by_states(value)


def _text_of(path: Path) -> str:
    """For a checksum that is the same with either kind of line ending."""
    return "\n".join(path.read_bytes().decode("latin-1").splitlines())


def function_checksum(path: Path, function: Any, agent: Agent, loading: Loading) -> str:
    """Of the file's text, the tables and networks that the function names, and some outputs."""
    parts: list[Any] = [_text_of(path)]
    for name in function.__code__.co_names if inspect.isfunction(function) else ():
        value = function.__globals__.get(name)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            parts.append(value)
        elif is_torch_module(value):
            parts += _weights_of(value)
    if isinstance(loading.choices, Actions) and not agent.remembers:
        outputs = agent.scores(loading.world, loading.states)
    else:
        outputs = first_outputs(agent, loading.observations)
    return digest(*parts, outputs.round(4) + 0.0)  # The last digits depend on the machine.


def networks_in(file: Path) -> dict[str, ast.ClassDef]:
    """Its torch modules, each under the argument `network` with its parameters. Nothing is run."""
    try:
        tree = ast.parse(read_bytes(file, SOURCE_LIMIT_MB))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    found, bases = {}, {"Module", "Sequential"}
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and bases & {
            getattr(base, "attr", getattr(base, "id", "")) for base in node.bases
        }:
            bases.add(node.name)
            makers = [
                m for m in node.body if isinstance(m, ast.FunctionDef) and m.name == "__init__"
            ]
            names = [a.arg for m in makers for a in m.args.args[1 : -len(m.args.defaults) or None]]
            found[f"{file}:{node.name}({', '.join(names)})"] = node
    return found


def likely_network(path: Path, tensors: Mapping[Any, Any]) -> str:
    """The class beside a state_dict that names all its layers, or else the argument's form."""
    layers = {str(name).removeprefix("module.").partition(".")[0] for name in tensors}
    with suppress(OSError):
        for file in sorted(path.parent.glob("*.py"))[:40]:
            shown = Path(file.name) if file.parent == Path.cwd() else file
            for text, node in networks_in(shown).items():
                if layers <= {getattr(part, "attr", "") for part in ast.walk(node)}:
                    return text
    return NETWORK_FORM


def own_network(text: str, folder: Path) -> tuple[Any, str, str]:
    """The module that `network=` names, that argument with its whole path, and a checksum."""
    found = re.fullmatch(r"(.+?\.py):\s*(\w+)\s*(\(.*\))?", text, re.IGNORECASE | re.DOTALL)
    if found is None:
        raise InputError(f"The argument network is {NETWORK_FORM}, not {text[:80]!r}.")
    file, name, brackets = Path(found[1]).expanduser(), found[2], found[3] or "()"
    file = (file if file.is_file() or not (folder / file).is_file() else folder / file).absolute()
    try:
        call = ast.parse(f"f{brackets}", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise ValueError
        given = [ast.literal_eval(node) for node in call.args]
        named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(
            f"In {name}{brackets[:80]}, give the values that training used, as plain numbers, text "
            f"and lists. For other arguments, write a function in {file.name} that makes the "
            "network, and name that."
        ) from None
    maker = load_object(f"{file}:{name}")
    try:
        module = maker(*given, **named)
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:300]}"
        raise InputError(f"{name}{brackets[:80]} cannot be made. {cause}") from error
    if not is_torch_module(module):
        raise InputError(f"{name}{brackets[:80]} is no torch module, so it takes no state_dict.")
    texts = sorted(_text_of(each) for each in Project(file).files if each.suffix.lower() == ".py")
    return module, f"{file}:{name}{brackets}", digest(*texts, name, repr((given, named)))


def load_state_dict(module: Any, tensors: Mapping[Any, Any], label: str) -> None:
    """Its names may have the prefixes of DataParallel or torch.compile."""
    import torch

    arrays = {str(name): torch.tensor(t) for name, t in tensors.items() if hasattr(t, "ndim")}
    if arrays.keys() != module.state_dict().keys():
        arrays = {re.sub(r"^((module|_orig_mod)\.)+", "", name): t for name, t in arrays.items()}
    try:
        module.load_state_dict(arrays)
    except RuntimeError as error:
        cause = " ".join(str(error).partition("\n")[2].split())[:400]
        raise InputError(f"{label} does not fit {type(module).__name__}. {cause}") from None


def needs_code(path: Path, reason: str, lines: Sequence[str]) -> InputError:
    """A refusal that shows the few lines which load a file as `FILE.py:name`."""
    code = "\n".join(f"    {line}" for line in lines)
    return InputError(
        f"{path.name} {reason}, so it can be loaded only by running code. If you trust it, save "
        "these lines as my_agent.py beside your training code, and give --agent my_agent.py:agent"
        f"\n\n{code}\n"
    )
