"""Agents named as `FILE.py:name`. Loading one runs the file."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from raccer.agents.keyed_tables import is_keyed_by_states
from raccer.agents.live import is_sb3_model, is_torch_module, live_agent, weights_of
from raccer.agents.probing import Loading, digest, probed
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.storage.user_code import load_file, load_object, split_source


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
        needed = value.__code__.co_argcount - len(value.__defaults__ or ())
        return value.__module__ == module_name and needed == 1
    if isinstance(value, np.ndarray):
        return value.ndim > 1
    if isinstance(value, type) or inspect.ismodule(value):
        return False
    is_model = isinstance(value, Agent) or is_torch_module(value) or is_sb3_model(value)
    return is_model or is_keyed_by_states(value)


def read_python_agent(source: str, loading: Loading) -> Agent:
    file, name = split_source(source)
    path = Path(file).expanduser().absolute()
    if not name:
        if len(names := agents_in(file)) != 1:
            listed = f"Choose from {', '.join(names)}." if names else "It seems to define none."
            raise InputError(f"Name the agent in {path.name}, as {path.name}:NAME. {listed}")
        name = names[0]
    found = load_object(f"{path}:{name}")
    agent = found if isinstance(found, Agent) else live_agent(found, loading)
    is_function = callable(found) and not is_torch_module(found)
    if is_function or isinstance(found, Agent):
        agent = replace(agent, checksum=_checksum(path, found, probed(agent, loading), loading))
    return replace(agent, name=path.stem if name == "agent" else name, source=f"{path}:{name}")


def _checksum(path: Path, function: Any, agent: Agent, loading: Loading) -> str:
    """Of the file's text, the tables and networks that the function names, and some scores."""
    parts: list[Any] = ["\n".join(path.read_bytes().decode("latin-1").splitlines())]
    for name in function.__code__.co_names if inspect.isfunction(function) else ():
        value = function.__globals__.get(name)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            parts.append(value)
        elif is_torch_module(value):
            parts += weights_of(value)
    # Rounded, since the last digits depend on the machine.
    return digest(*parts, agent.scores(loading.world, loading.states).round(4) + 0.0)
