"""The methods, as objects that declare what they need and what they give."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.core.results import Result
from raccer.core.world import World
from raccer.dynamics.problem import Problem
from raccer.dynamics.transitions import why_not_listed
from raccer.methods import exact, raccer
from raccer.storage.weights import Weights

Colour = Literal["accent", "teal", "orange", "purple", "pink"]


@dataclass(frozen=True, kw_only=True)
class Method:
    name: str
    title: str
    short_title: str
    colour: Colour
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

    def unsupported(self, world: World) -> str:
        """The reason that it does not apply to a world, or "" if it does."""
        return ""

    def search(self, problem: Problem, watched: bool, model: Weights | None) -> Job[Result]:
        raise NotImplementedError


class _Raccer(Method):
    def search(self, problem: Problem, watched: bool, model: Weights | None) -> Job[Result]:
        return raccer.search(problem)


class _Exact(Method):
    def unsupported(self, world: World) -> str:
        return "" if world.lists_outcomes else exact.refusal(why_not_listed(world))

    def search(self, problem: Problem, watched: bool, model: Weights | None) -> Job[Result]:
        return exact.search(problem, watched)


class _Learned(Method):
    """Its search and its training are imported on first use, because they may import torch."""

    def unsupported(self, world: World) -> str:
        if world.categories is None:
            return f"It needs states made of categories, such as cells, and {world.name} has none."
        return ""

    def search(self, problem: Problem, watched: bool, model: Weights | None) -> Job[Result]:
        job: Job[Result] = import_module(f"raccer.methods.{self.name}").search(problem, model)
        return job


RACCER = _Raccer(
    name="raccer", title="RACCER", short_title="RACCER", colour="accent", grows_tree=True
)
EXACT = _Exact(
    name="exact",
    title="Exact search",
    short_title="Exact",
    colour="teal",
    grows_tree=True,
    proves=True,
)
GANTERFACTUAL = _Learned(
    name="ganterfactual",
    title="GANterfactual-RL",
    short_title="GAN",
    colour="orange",
    learned=True,
    model_title="This agent's GAN",
    training_curve="Share of outputs that the critic accepts",
)
PROTOTYPE = _Learned(
    name="prototype",
    title="Prototype",
    short_title="Prototype",
    colour="purple",
    learned=True,
    needs_torch=True,
    model_title="This agent's autoencoder",
    training_curve="Loss",
)
DEFAULT_METHOD = RACCER
METHODS = {method.name: method for method in (RACCER, EXACT, GANTERFACTUAL, PROTOTYPE)}
"""The built-in ones."""

GivenMethod = str | Method


def available_methods() -> list[Method]:
    """The built-in methods, then the installed plug-ins."""
    return list(METHODS.values())


def described_method(name: str) -> Method:
    """For showing a result. A document may name a method that is not installed here."""
    return METHODS.get(name) or Method(name=name, title=name, short_title=name, colour="pink")


def find_method(given: GivenMethod) -> Method:
    if isinstance(given, Method):
        return given
    if given.lower() not in METHODS:
        raise InputError(f"There is no method {given!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[given.lower()]


def find_methods(given: GivenMethod | Iterable[GivenMethod]) -> list[Method]:
    several = [given] if isinstance(given, str | Method) else list(given)
    return list({method.name: method for method in map(find_method, several or [""])}.values())
