"""The command-line options that both programs share, and how they are read."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any, NamedTuple, Self

from typer import Option

from raccer.agents.arguments import ARGUMENTS
from raccer.api.locating import state_in_episode, state_of_observation
from raccer.batch.executors import MAX_JOBS
from raccer.core.agent import Agent
from raccer.core.choices import finite_number
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.core.settings import AUTO, SETTINGS, Settings, Unstated
from raccer.core.world import State, World
from raccer.documents.results import plain_numbers
from raccer.reviews.many import MAX_EPISODES
from raccer.simulate.episodes import MAX_SEED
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
AgentOption = Annotated[str, Option(help=AGENT_HELP)]
WorldArguments = Annotated[
    list[str] | None,
    Option("--world-arg", metavar="KEY=VALUE", help="A rule or argument of the world. Repeatable."),
]
AgentArguments = Annotated[
    list[str] | None,
    Option("--agent-arg", metavar="KEY=VALUE", help=f"One of {', '.join(ARGUMENTS)}. Repeatable."),
]
StateOption = Annotated[str | None, Option(help=STATE_HELP)]
ObservationOption = Annotated[
    str | None, Option(help="In place of --state: what the agent sees. It is found by playing.")
]
EpisodeOption = Annotated[
    int | None, Option(metavar="SEED", min=0, help="In place of --state: this seed's episode.")
]
StepOption = Annotated[int | None, Option(min=0, help="With --episode: the step, counted from 0.")]
MethodsOption = Annotated[
    list[str] | None,
    Option("--method", help=f"{', '.join(METHODS)}, FILE.py:function or a plug-in. Repeatable."),
]
SeedOption = Annotated[int, Option(min=0, max=2**31 - 1, help="The seed of every random draw.")]


CountOption = Annotated[int | None, Option(min=1, max=MAX_EPISODES, help="Seeds 0 to N − 1.")]
SeedsOption = Annotated[
    str | None, Option(metavar="A-B", help="In place of --count: these seeds, with both ends.")
]
JobsOption = Annotated[
    int | None, Option(min=1, max=MAX_JOBS, help="Local processes.", show_default="every core")
]
SchedulerOption = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


def seeds_from_options(count: int | None, seeds: str | None) -> range | None:
    """None if neither is given."""
    if seeds is None:
        return None if count is None else range(count)
    if count is not None:
        raise InputError("Give either --count N or --seeds A-B.")
    match = re.fullmatch(r"\s*([0-9]{1,10})\s*(?:[-–−]\s*([0-9]{1,10})\s*)?", seeds)
    chosen = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not 1 <= len(chosen) <= MAX_EPISODES or chosen[-1] > MAX_SEED:
        raise InputError(
            f"--seeds is A-B, such as 200-399, with up to {MAX_EPISODES:,} seeds from 0 to "
            f"{MAX_SEED}, not {seeds!r}."
        )
    return chosen


class NamedState(NamedTuple):
    """The three ways to name a state."""

    state: str | None
    observation: str | None
    episode: int | None
    step: int | None

    @property
    def given(self) -> bool:
        return any(part is not None for part in self)

    def checked(self, required: bool) -> Self:
        if (self.episode is None) != (self.step is None):
            raise InputError("--episode SEED and --step N go together.")
        ways = sum(part is not None for part in self[:3])
        if ways > 1 or (required and not ways):
            raise InputError("Give one of --state, --observation, or --episode with --step.")
        return self

    def finding(self, world: World, agent: Agent) -> Job[State]:
        if self.observation is not None:
            return (yield from state_of_observation(world, agent, self.observation))
        if self.episode is not None:
            return (yield from state_in_episode(world, agent, self.episode, self.step or 0))
        return plain_numbers(world.read_state(self.state or ""))


Command = Callable[..., None]


def with_options(*names: str) -> Callable[[Command], Command]:
    """Give a command these search options, in place of its parameter `settings`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            chosen = {name: _READERS.get(name, _as_given)(given.pop(name)) for name in names}
            stated = {name: value for name, value in chosen.items() if value is not None}
            command(**given, settings=Settings(**stated))

        parameters = [p for p in signature(command).parameters.values() if p.name != "settings"]
        parameters += map(_parameter, names)
        vars(run)["__signature__"] = signature(command).replace(parameters=parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


with_search_options = with_options(*SETTINGS)


def _parameter(name: str) -> Parameter:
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


def _as_given(value: Any) -> Any:
    return value


def _weights(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise InputError(f"Weights are three numbers, such as 1,1,1, not {text!r}.") from None


def _temperature(text: str) -> float | str:
    return AUTO if text.strip().lower() == AUTO else finite_number(text)


_READERS: dict[str, Callable[[Any], Any]] = {
    "weights": _weights,
    "fidelity": str.lower,
    "temperature": _temperature,
}


def world_from_options(name: str, arguments: Iterable[str] | None) -> World:
    return load_world(name, **keys_and_values(arguments))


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
