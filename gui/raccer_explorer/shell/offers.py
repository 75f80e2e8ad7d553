"""What a file could be used for: the worlds that fit an agent, and what a Python file defines."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from raccer.agents import read_agent, runs_code
from raccer.agents.fitting import Fit, fitting_worlds
from raccer.agents.python_files import agents_in
from raccer.agents.signatures import Spaces, signature_of
from raccer.api.reopening import SavedWorld
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.world import World
from raccer.storage.disk import read_bytes
from raccer.worlds import environments_in, imports_code, load_world
from raccer.worlds.files import spaces_in
from raccer_explorer.shell.loading import COMMON_WORLDS

NEIGHBOURS_READ = 40
SOURCE_LIMIT_MB = 1


class Definitions(NamedTuple):
    worlds: list[str]
    agents: list[str]


def definitions_in(file: Path) -> Definitions:
    """Runs the file."""
    return Definitions(environments_in(str(file)), agents_in(str(file)))


def fitting_definitions(file: Path, names: Sequence[str], source: str) -> Job[list[str]]:
    """Those of a file's environments whose spaces fit an agent's file, exact fits first."""
    exact: dict[str, bool] = {}
    match = None if runs_code(source) else signature_of(Path(source)).match
    for place, name in enumerate(names):
        yield Progress(f"Trying it in {name}", place, len(names))
        if match is not None and (spaces := spaces_in(str(file), name)) is not None:
            with suppress(AttributeError, KeyError, TypeError):  # Spaces that no agent takes.
                if (found := match(Spaces.of(*spaces))) is not None and not found.wrapper:
                    exact[name] = found.is_exact
    return sorted(exact, key=lambda name: not exact[name])


def worlds_for(source: str) -> Job[list[Fit]]:
    """Best first. Code records nothing about its world, so it is tried in the common ones."""
    yield Progress("Reading the agent", 0, 1)
    if not runs_code(source):
        return fitting_worlds(Path(source))
    fits = []
    for place, name in enumerate(COMMON_WORLDS):
        yield Progress(f"Trying it in {name}", place, len(COMMON_WORLDS))
        with suppress(InputError):
            read_agent(source, load_world(name), {})
            fits.append(Fit(name, {}, "It gives a score for each of this world's actions."))
    return fits


def with_open_world(fits: list[Fit], world: World) -> list[Fit]:
    """For an agent that loads in the world on show. That leads if the user must have meant it."""
    others = [fit for fit in fits if not is_world(world, fit.name, fit.arguments)]
    if len(others) < len(fits) and not is_world(world, fits[0].name, fits[0].arguments):
        return fits
    own = Fit(world.name, dict(world.arguments), "It is open now, and the agent fits it.")
    meant = imports_code(world.name, world.arguments) or not fits or fits[0].name == world.name
    return [own, *others] if meant else [*others, own]


def is_world(world: World, name: str, arguments: Mapping[str, Any]) -> bool:
    loaded = not isinstance(world, SavedWorld)
    return loaded and world.name == name and dict(world.arguments) == dict(arguments)


def environment_files_beside(source: Path) -> list[Path]:
    """Python files that seem to define an environment. They are read, not run."""
    found = []
    with suppress(OSError):
        for file in sorted(source.parent.glob("*.py"))[:NEIGHBOURS_READ]:
            with suppress(InputError):
                text = read_bytes(file, SOURCE_LIMIT_MB)
                if b"action_space" in text and b"def step" in text:
                    found.append(file)
    return found
