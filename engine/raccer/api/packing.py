"""Takes the user's files that a demo's pages name into the demo."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from raccer.agents import runs_code
from raccer.agents.normalisation import files_beside
from raccer.agents.trained import named_agents, user_folder
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.documents import attachments
from raccer.documents.demos import Demo, Page
from raccer.documents.paths import located, with_files
from raccer.storage.disk import MEGABYTE


def packed(
    page: Page, files: dict[str, bytes], world: World | None = None, below: Path | None = None
) -> Page:
    """The page with its files added to `files`, as far as they fit, and named as they are there.

    With its `world`, an agent that was trained on this computer is found by its name. `below` keeps
    a page that was read from a demo from taking in files outside the demo's folder.
    """
    if page.world is None or page.agent is None:
        return page
    agent, world_name = page.agent, page.world.name
    trained = named_agents(world).get(agent.source) if world else None
    if world and trained and trained.is_relative_to(user_folder(world)):
        agent = replace(agent, source=str(trained))
    statistics = Path(agent.source).parent / str(agent.arguments.get("statistics", ""))
    if "statistics" in agent.arguments and _is_file(statistics):
        agent = replace(agent, arguments=agent.arguments | {"statistics": str(statistics)})

    def attach(file: str) -> str:
        with suppress(InputError, OSError, ValueError):
            if _is_file(Path(file)) and (below is None or _lies_in(Path(file), below)):
                beside = _companions(file, world_name) if file == agent.source else []
                allowed = [each for each in beside if below is None or _lies_in(each, below)]
                name = attachments.attached(file, more := dict(files), allowed)
                if sum(map(len, more.values())) <= attachments.LIMIT_MB * MEGABYTE:
                    files.update(more)
                    return name
        return file

    return page.named(*with_files(page.world, agent, attach))


def gathered(demo: Demo, folder: Path) -> Demo:
    """A demo that was read from `folder`, with the files that it names there taken in."""
    files = dict(demo.files)

    def beside(file: str) -> str:
        path = folder.absolute() / file
        return str(path) if file not in demo.files and _is_file(path) else file

    def found(page: Page) -> Page:
        if page.world is None or page.agent is None:
            return page
        names = page.world, page.agent
        # With no checksum to tell agents apart, a place noted for another demo must not come first.
        names = names if page.agent.checksum else with_files(*names, beside)
        return packed(page.named(*located(*names, folder)), files, below=folder)

    return Demo(demo.title, tuple(map(found, demo.pages)), files)


def _companions(source: str, world_name: str) -> list[Path]:
    """The files that loading an agent looks for beside its own."""
    weights = filter(_is_file, [Path(f"{source}.data")])
    return [] if runs_code(source) else [*files_beside(Path(source), world_name), *weights]


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  Path.is_file raises in a locked folder.


def _lies_in(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())
