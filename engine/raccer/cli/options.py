"""The command-line options that both programs share, and how they are read."""

import json
from collections.abc import Callable, Iterable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import msgspec
from typer import Option

from raccer.core.errors import InputError
from raccer.core.settings import SETTINGS, Settings
from raccer.core.world import World
from raccer.worlds import load_world

WORLD_HELP = (
    "A built-in world (gridworld, frozen-lake, or either with -published) or a Gymnasium id."
)
AGENT_HELP = "The name of a bundled or trained agent, or a file."
STATE_HELP = "The observation's numbers, or a board such as ..T.D/A.W../..W../..W../..T.."
TARGET_HELP = "The action to ask about, by name or index."

WorldOption = Annotated[str, Option(help=WORLD_HELP)]
AgentOption = Annotated[str, Option(help=AGENT_HELP)]
WorldArguments = Annotated[
    list[str] | None,
    Option("--world-arg", metavar="KEY=VALUE", help="A rule or argument of the world. Repeatable."),
]
MethodsOption = Annotated[
    list[str] | None,
    Option("--method", help="raccer, exact, ganterfactual or prototype. Repeatable."),
]
SeedOption = Annotated[int, Option(min=0, max=2**31 - 1, help="The seed of every random draw.")]


def with_search_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the search options, in place of its parameter `settings`."""

    @wraps(command)
    def run(**given: Any) -> None:
        chosen = {name: given.pop(name) for name in SETTINGS}
        chosen |= {"weights": _weights(chosen["weights"]), "fidelity": chosen["fidelity"].lower()}
        command(**given, settings=Settings(**chosen))

    defaults = msgspec.structs.asdict(Settings()) | {"weights": "1,1,1"}
    parameters = [p for p in signature(command).parameters.values() if p.name != "settings"]
    for name, setting in SETTINGS.items():
        kind: Any = int | None if defaults[name] is None else type(defaults[name])
        option = Option(
            metavar=setting.metavar, help=setting.help, rich_help_panel="Search options"
        )
        annotation: Any = Annotated[kind, option]
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=defaults[name], annotation=annotation)
        )
    vars(run)["__signature__"] = signature(command).replace(parameters=parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _weights(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise InputError(f"Weights are three numbers, such as 1,1,1, not {text!r}.") from None


def world_from_options(name: str, arguments: Iterable[str] | None) -> World:
    return load_world(name, **world_arguments(arguments or ()))


def world_arguments(pairs: Iterable[str]) -> dict[str, Any]:
    return dict(map(_key_and_value, pairs))


def _key_and_value(argument: str) -> tuple[str, Any]:
    """A value is JSON if it reads as JSON, True and False included, and otherwise text."""
    key, equals, text = (part.strip() for part in argument.partition("="))
    if not (key and equals):
        raise InputError(f"A world's argument is KEY=VALUE, such as size=7, not {argument!r}.")
    text = {"true": "true", "false": "false", "none": "null"}.get(text.lower(), text)
    try:
        return key, json.loads(text.replace("'", '"'))
    except (ValueError, RecursionError):
        return key, text
