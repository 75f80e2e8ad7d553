"""The methods, as objects that declare what they need and what they give."""

import hashlib
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.core.world import World
from raccer.documents.results import Result
from raccer.storage.user_code import is_python_file, load_object, split_source
from raccer.storage.weights import Weights
from raccer.whynot.methods import beam, exact, ganterfactual, own, raccer
from raccer.whynot.problem import Problem, needs_plain_play

PLUG_IN_GROUP = "raccer.methods"

Colour = Literal["accent", "teal", "orange", "purple", "pink"]


def _not_installed(*_: object) -> Job[Result]:
    raise InputError("This method is not installed here.")


@dataclass(frozen=True, kw_only=True)
class Method:
    name: str
    title: str
    short_title: str
    colour: Colour
    how: str = "Your own method"
    """One line on how it works."""
    grows_tree: bool = False
    """A watched search has its SearchTree as the detail of its progress."""
    proves: bool = False
    """It can prove an answer best, and so can be the second opinion on another method's."""
    learned: bool = False
    """It needs a model that is trained for the agent, and answers with a state, not a path."""
    needs_torch: bool = False
    """Even once it is trained."""
    model_title: str = ""
    training_curve: str = ""
    """What the value in its training's progress is."""
    unsupported: Callable[[World, Agent | None], str] = lambda *_: ""
    """The reason that it does not apply to a world and an agent, or "" if it does."""
    search: Callable[[Problem, bool, Weights | None], Job[Result]] = _not_installed
    """It is told whether it is watched, and if it is `learned`, it gets its model."""
    function: Callable[[], own.MethodFunction | None] = lambda: None
    """Loads a user's function."""

    def checksum(self) -> str:
        """Of a user's code, so that the results of two versions are not mixed. Else empty."""
        try:
            source = inspect.getsource(function) if (function := self.function()) else ""
        except (OSError, TypeError):
            return ""
        return source and hashlib.sha256(source.encode()).hexdigest()


def _why_not_learned(world: World, agent: Agent | None) -> str:
    if reason := needs_plain_play(world, agent):
        return f"It needs discrete actions and an agent with no memory, but {reason}."
    if world.categories is None:
        return f"It needs states made of categories, such as cells, and {world.name} has none."
    return ""


def _prototype(problem: Problem, watched: bool, model: Weights | None) -> Job[Result]:
    from raccer.whynot.methods import prototype  # It imports torch.

    return prototype.search(problem, model)


RACCER = Method(
    name="raccer",
    title="RACCER",
    short_title="RACCER",
    colour="accent",
    how="Searches a tree of actions",
    grows_tree=True,
    search=lambda problem, watched, _: raccer.search(problem),
)
EXACT = Method(
    name="exact",
    title="Exact search",
    short_title="Exact",
    how="Rules out every worse path",
    colour="teal",
    grows_tree=True,
    proves=True,
    unsupported=exact.unsupported,
    search=lambda problem, watched, _: exact.search(problem, watched),
)
BEAM = Method(
    name="beam",
    title="Beam search",
    short_title="Beam",
    how="Extends the best few paths",
    colour="teal",
    grows_tree=True,
    proves=True,
    search=lambda problem, watched, _: beam.search(problem, watched),
)
GANTERFACTUAL = Method(
    name="ganterfactual",
    title="GANterfactual-RL",
    short_title="GAN",
    how="A network redraws the state",
    colour="orange",
    learned=True,
    model_title="This agent's GAN",
    training_curve="Share of outputs that the critic accepts",
    unsupported=_why_not_learned,
    search=lambda problem, _, model: ganterfactual.search(problem, model),
)
PROTOTYPE = Method(
    name="prototype",
    title="Prototype",
    short_title="Prototype",
    how="Moves towards typical states",
    colour="purple",
    learned=True,
    needs_torch=True,
    model_title="This agent's autoencoder",
    training_curve="Loss",
    unsupported=_why_not_learned,
    search=_prototype,
)
DEFAULT_METHOD = RACCER
METHODS = {method.name: method for method in (RACCER, EXACT, BEAM, GANTERFACTUAL, PROTOTYPE)}
"""The built-in ones."""

GivenMethod = str | Method | own.MethodFunction


def _own(name: str, load: Callable[[], own.MethodFunction]) -> Method:
    if name.lower() in METHODS:
        raise InputError(f"The name {name} is a built-in method's. Give your function another.")

    def function() -> own.MethodFunction:
        try:
            return load()
        except Exception as error:
            raise InputError(
                f"The plug-in {name} cannot be loaded. {type(error).__name__}: {error}"
            ) from error

    return replace(
        described_method(name),
        function=function,
        search=lambda problem, *_: own.search(problem, name, function()),
    )


@cache
def _plug_ins() -> dict[str, Method]:
    """None is imported until it is used."""
    from importlib.metadata import entry_points  # Slow, so not before the window's first paint.

    found = entry_points(group=PLUG_IN_GROUP)
    return {p.name: _own(p.name, p.load) for p in found if p.name.lower() not in METHODS}


def available_methods() -> list[Method]:
    """The built-in methods, then the installed plug-ins."""
    return [*METHODS.values(), *_plug_ins().values()]


def described_method(name: str) -> Method:
    """For showing a result. A document may name a method that is not installed here."""
    return METHODS.get(name) or Method(name=name, title=name, short_title=name, colour="pink")


def find_method(given: GivenMethod) -> Method:
    if isinstance(given, Method):
        return given
    if callable(given):
        function = given
        return _own(getattr(function, "__name__", type(function).__name__), lambda: function)
    if not isinstance(given, str):
        raise InputError(f"A method is a name or a function, not {type(given).__name__}.")
    if is_python_file(given):
        loaded = load_object(given)
        if not callable(loaded):
            raise InputError(f"{given} is not a function.")
        return _own(split_source(given)[1], lambda: loaded)
    if (name := given.strip().lower()) in METHODS:
        return METHODS[name]
    for method in _plug_ins().values():
        if method.name.lower() == name:
            return method
    names = ", ".join(method.name for method in available_methods())
    raise InputError(f"There is no method {given!r}. Choose from {names}, or FILE.py:function.")


def find_methods(given: GivenMethod | Iterable[GivenMethod]) -> list[Method]:
    several = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    found: dict[str, Method] = {}
    for method in map(find_method, several or [""]):
        first = found.setdefault(method.name, method)
        if first is not method and first.function() is not method.function():
            raise InputError(f"Two different methods are called {method.name}. Rename one.")
    return list(found.values())
