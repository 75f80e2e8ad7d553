"""The command-line options that both programs share, and how they are read."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from raccer.agents import read_agent
from raccer.agents.arguments import ARGUMENTS, GREEDY, LOGITS, NO_STATISTICS, Q_VALUES
from raccer.api.locating import state_in_episode, state_of_observation
from raccer.batch.executors import MAX_JOBS
from raccer.batch.many import check_workers
from raccer.cli.console import only_results_on_stdout, say, with_progress
from raccer.core.agent import Agent
from raccer.core.choices import finite_number
from raccer.core.errors import InputError
from raccer.core.settings import AUTO, SETTINGS, Settings, Unstated
from raccer.core.world import State, World
from raccer.documents.results import plain_numbers
from raccer.reviews.many import MAX_EPISODES
from raccer.simulate.episodes import MAX_SEED
from raccer.simulate.returns import estimated_return
from raccer.storage.disk import check_writable
from raccer.storage.user_code import is_python_file
from raccer.whynot.registry import METHODS
from raccer.worlds import load_world

WORLD_HELP = "gridworld, frozen-lake, a Gymnasium id, FILE.py[:Class] or module:Class."
AGENT_HELP = "A bundled or trained agent's name, optimal, a file, or FILE.py:name."
STATE_HELP = (
    "A state's numbers, or a board such as ..T.D/A.W../..W../..W../..T.. In an environment that is "
    "replayed: a seed, then the actions since."
)
TARGET_HELP = "The action to ask about, by name or index. Where an action has parts: 'main>0.5'."

WorldOption = Annotated[str, Option(help=WORLD_HELP)]
WorldArguments = Annotated[
    list[str] | None,
    Option("--world-arg", metavar="KEY=VALUE", help="A rule or argument of the world. Repeatable."),
]
AgentArguments = Annotated[
    list[str] | None,
    Option("--agent-arg", metavar="KEY=VALUE", help=f"One of {', '.join(ARGUMENTS)}. Repeatable."),
]
MethodsOption = Annotated[
    list[str] | None,
    Option("--method", help=f"{', '.join(METHODS)}, FILE.py:function or a plug-in. Repeatable."),
]
SeedOption = Annotated[int, Option(min=0, max=2**31 - 1, help="The seed of every random draw.")]
JsonOption = Annotated[bool, Option("--json", help="Print a document for the explorer.")]

UNREMARKABLE = (Q_VALUES, LOGITS, GREEDY, NO_STATISTICS)
"""Nearly every agent has these options, so they are no assumption worth a line."""


@dataclass(frozen=True)
class Subject:
    """The world and the agent."""

    world: WorldOption
    agent: Annotated[str, Option(help=AGENT_HELP)]
    world_arguments: WorldArguments = None
    agent_arguments: AgentArguments = None

    def load_world(self) -> World:
        return load_world(self.world, **keys_and_values(self.world_arguments))

    def load_agent(self, world: World) -> Agent:
        return announced_agent(self.agent, world, keys_and_values(self.agent_arguments))

    def load(self) -> tuple[World, Agent]:
        world = self.load_world()
        return world, self.load_agent(world)


def announced_agent(source: str, world: World, arguments: Mapping[str, Any]) -> Agent:
    """Says what had to be assumed, and shows by its return whether a file came through whole."""
    for note in world.notes:
        say(f"Note: {note}")
    agent = read_agent(source, world, arguments)
    for note in agent.notes:
        say(f"Note: {note}")
    keys = [
        key
        for key, value in agent.options.items()
        if key not in arguments and value not in UNREMARKABLE
    ]
    if agent.notes and keys:
        say(f"To change what was assumed, give --agent-arg KEY=VALUE for: {', '.join(keys)}.")
    if Path(agent.source).is_absolute() and not is_python_file(agent.source):
        say(f"{agent.name}: {with_progress(estimated_return(world, agent)).text}.")
    return agent


@dataclass(frozen=True)
class NamedState:
    """The three ways to name a state."""

    state: Annotated[str | None, Option(help=STATE_HELP)] = None
    observation: Annotated[
        str | None, Option(help="In place of --state: what the agent sees. It is found by playing.")
    ] = None
    episode: Annotated[
        int | None, Option(metavar="SEED", min=0, help="In place of --state: this seed's episode.")
    ] = None
    step: Annotated[int | None, Option(min=0, help="With --episode: the step, counted from 0.")] = (
        None
    )

    @property
    def given(self) -> bool:
        return self != NamedState()

    def check(self, required: bool) -> None:
        if (self.episode is None) != (self.step is None):
            raise InputError("--episode SEED and --step N go together.")
        ways = sum(way is not None for way in (self.state, self.observation, self.episode))
        if ways > 1 or (required and not ways):
            raise InputError("Give one of --state, --observation, or --episode with --step.")

    def find(self, world: World, agent: Agent) -> State:
        if self.observation is not None:
            return with_progress(state_of_observation(world, agent, self.observation))
        if self.episode is not None:
            return with_progress(state_in_episode(world, agent, self.episode, self.step or 0))
        return plain_numbers(world.read_state(self.state or ""))


@dataclass(frozen=True)
class Seeds:
    count: Annotated[int | None, Option(min=1, max=MAX_EPISODES, help="Seeds 0 to N − 1.")] = None
    seeds: Annotated[
        str | None, Option(metavar="A-B", help="In place of --count: these seeds, with both ends.")
    ] = None

    def read(self) -> range | None:
        """None if neither is given."""
        if self.seeds is None:
            return None if self.count is None else range(self.count)
        if self.count is not None:
            raise InputError("Give either --count N or --seeds A-B.")
        match = re.fullmatch(r"\s*([0-9]{1,10})\s*(?:[-–−]\s*([0-9]{1,10})\s*)?", self.seeds)
        chosen = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 1 <= len(chosen) <= MAX_EPISODES or chosen[-1] > MAX_SEED:
            raise InputError(
                f"--seeds is A-B, such as 200-399, with up to {MAX_EPISODES:,} seeds from 0 to "
                f"{MAX_SEED}, not {self.seeds!r}."
            )
        return chosen


@dataclass(frozen=True)
class Workers:
    jobs: Annotated[
        int | None, Option(min=1, max=MAX_JOBS, help="Local processes.", show_default="every core")
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None

    def __post_init__(self) -> None:
        check_workers(self.jobs, self.scheduler)


Command = Callable[..., None]


def command(*settings: str, prints_results: bool = True) -> Callable[[Command], Command]:
    """Prepares a function for Typer, which knows no groups of options.

    A parameter that is a dataclass gets an option for each of its fields. One of `Settings` gets
    those named here.
    """

    def options_of(parameter: Parameter) -> list[Parameter]:
        if parameter.annotation is Settings:
            return list(map(_search_option, settings))
        if is_dataclass(group := parameter.annotation) and callable(group):
            return list(signature(group).parameters.values())
        return [parameter]

    def decorate(function: Command) -> Command:
        parameters = [(each, options_of(each)) for each in signature(function).parameters.values()]

        @wraps(function)
        def run(**given: Any) -> None:
            for parameter, options in parameters:
                if options != [parameter]:
                    make = _settings if parameter.annotation is Settings else parameter.annotation
                    given[parameter.name] = make(**{o.name: given.pop(o.name) for o in options})
            with only_results_on_stdout() if prints_results else nullcontext():
                function(**given)

        flat = [o.replace(kind=o.KEYWORD_ONLY) for _, options in parameters for o in options]
        vars(run)["__signature__"] = Signature(flat)
        run.__annotations__ = {option.name: option.annotation for option in flat}
        return run

    return decorate


def _search_option(name: str) -> Parameter:
    setting, default = SETTINGS[name], "1,1,1" if name == "weights" else getattr(Settings(), name)
    shown, default = (str(default), None) if isinstance(default, Unstated) else (True, default)
    kind: Any = (int if setting.whole else float) | None if default is None else type(default)
    option = Option(
        metavar=setting.metavar,
        help=setting.help,
        show_default=shown,
        rich_help_panel="Search options",
    )
    annotation: Any = Annotated[kind, option]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _settings(**given: Any) -> Settings:
    readers = {"weights": _weights, "fidelity": str.lower, "temperature": _temperature}
    given |= {name: read(given[name]) for name, read in readers.items() if name in given}
    return Settings(**{name: value for name, value in given.items() if value is not None})


def _weights(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise InputError(f"Weights are three numbers, such as 1,1,1, not {text!r}.") from None


def _temperature(text: str) -> float | str:
    return AUTO if text.strip().lower() == AUTO else finite_number(text)


def check_out(path: Path | None, *suffixes: str) -> None:
    """Refuse before the work, rather than after it."""
    if path is not None:
        if suffixes and path.suffix.lower() not in suffixes:
            raise InputError(
                f"{path.name} is not of a kind that this writes: {', '.join(suffixes)}."
            )
        check_writable(path)


def keys_and_values(pairs: Iterable[str] | None) -> dict[str, Any]:
    return dict(map(_key_and_value, pairs or ()))


def _key_and_value(argument: str) -> tuple[str, Any]:
    """A value is JSON if it reads as JSON, True and False included, and otherwise text."""
    key, equals, text = (part.strip() for part in argument.partition("="))
    if not (key and equals):
        raise InputError(f"An argument is KEY=VALUE, such as size=7, not {argument!r}.")
    text = {"true": "true", "false": "false", "none": "null"}.get(text.lower(), text)
    for spelling in (text, text.replace("'", '"')):  # Python's quotes are typed as often as JSON's.
        with suppress(ValueError, RecursionError):
            return key, json.loads(spelling)
    return key, text
