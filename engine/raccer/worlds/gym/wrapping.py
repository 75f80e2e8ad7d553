"""Wrappers by name, such as `FrameStackObservation(stack_size=4)`. Nothing is evaluated."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import gymnasium

from raccer.core.errors import InputError
from raccer.storage.user_code import split_source
from raccer.worlds.gym.layers import Env
from raccer.worlds.gym.registry import imported

WRAPPER = "wrapper"
"""The argument that names a wrapper, or a list of them from the inside out."""
TRUSTED_MODULES = ("gymnasium.wrappers", "minigrid.wrappers")
HARMLESS = (
    *("FrameStackObservation", "MaxAndSkipObservation", "StickyAction", "TimeLimit"),
    *("ClipReward", "NormalizeReward", "ActionBonus", "PositionBonus", "NoDeath"),
    *("StochasticActionWrapper", "ReseedWrapper", "DiscretizeAction"),
)
"""A document can name these and the observation wrappers. Others open windows or files."""
MAX_WRAPPERS = 8
MAX_SIZE = 256
"""Of a whole number in the arguments of a library's wrapper, since it may set an array's size."""


def wrapper_texts(arguments: Mapping[str, Any]) -> list[str]:
    given = arguments.get(WRAPPER) or []
    texts = given if isinstance(given, list | tuple) else _split_outside_brackets(str(given))
    return [text for text in (str(text).strip() for text in texts) if text]


def _split_outside_brackets(text: str) -> Iterator[str]:
    depth = start = 0
    for place, letter in enumerate(text):
        depth += (letter in "([{") - (letter in ")]}")
        if letter == "," and depth == 0:
            yield text[start:place]
            start = place + 1
    yield text[start:]


def _place_and_name(text: str) -> tuple[str, str]:
    path = text.partition("(")[0].strip()
    place, name = split_source(path)
    return (place, name) if name else (path.rpartition(".")[0], path.rpartition(".")[2])


def is_trusted(text: str) -> bool:
    return _place_and_name(text)[0] in ("", *TRUSTED_MODULES)


def wrapper_makers(arguments: Mapping[str, Any]) -> list[Callable[[Env], Env]]:
    if len(texts := wrapper_texts(arguments)) > MAX_WRAPPERS:
        raise InputError(f"A world can have up to {MAX_WRAPPERS} wrappers.")
    return [partial(_wrapped, _wrapper_class(text), *_arguments(text)) for text in texts]


def _wrapped(kind: Any, given: list[Any], named: dict[str, Any], env: Env) -> Env:
    try:
        wrapped: Env = kind(env, *given, **named)
    except Exception as error:
        raise InputError(
            f"The wrapper {kind.__name__} cannot be applied. {type(error).__name__}: "
            f"{str(error)[:300]}. Its arguments go in brackets: {kind.__name__}(name=value)."
        ) from error
    return wrapped


def _wrapper_class(text: str) -> Any:
    place, name = _place_and_name(text)
    if not place and name.endswith(("Wrapper", "Bonus", "NoDeath")):
        place = TRUSTED_MODULES[1]
    found = vars(imported(place or TRUSTED_MODULES[0])).get(name)
    any_kind = name in HARMLESS or not is_trusted(text)
    kind = gymnasium.Wrapper if any_kind else gymnasium.ObservationWrapper
    if not (isinstance(found, type) and issubclass(found, kind)):
        raise InputError(
            f"There is no {kind.__name__} called {name}. Name one of Gymnasium's or MiniGrid's, "
            "such as FlatObsWrapper, or your own as FILE.py:Class."
        )
    return found


def _arguments(text: str) -> tuple[list[Any], dict[str, Any]]:
    _, bracket, rest = text.partition("(")
    try:
        call = ast.parse(f"f({rest if bracket else ')'}", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise ValueError
        given = [_value(node) for node in call.args]
        named = {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise InputError(
            f"Cannot read the wrapper {text[:80]!r}. Its arguments are plain numbers, text and "
            "lists, as in FrameStackObservation(stack_size=4, padding_type='zero')."
        ) from None
    sizes = map(int, re.findall(r"(?<![\d.])\d+(?![\d.e])", repr([given, list(named.values())])))
    limit = 10_000 if _place_and_name(text)[1] in ("TimeLimit", "ReseedWrapper") else MAX_SIZE
    if is_trusted(text) and max(sizes, default=0) > limit:
        raise InputError(f"A whole number in {text[:80]} is over the limit of {limit:,}.")
    return given, named


def _value(node: ast.expr) -> Any:
    """A bare word is text, since a shell may have taken its quotes."""
    if isinstance(node, ast.Name):
        return {"true": True, "false": False, "null": None}.get(node.id, node.id)
    return ast.literal_eval(node)
