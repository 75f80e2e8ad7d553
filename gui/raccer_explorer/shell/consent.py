"""The Python code that a document would have to run."""

from pathlib import Path

from msgspec import Struct

from raccer.agents import runs_code
from raccer.api.reopening import code_needed
from raccer.core.errors import InputError
from raccer.documents.explanations import read_versioned
from raccer.documents.paths import located
from raccer.documents.questions import AgentName, WorldName
from raccer_explorer.shell.offers import is_world
from raccer_explorer.shell.stage import Stage

ANY_VERSION = 2**31


class _Names(Struct):
    world: WorldName
    agent: AgentName


def code_in_document(path: Path, kind: str, stage: Stage) -> list[str]:
    """Nothing if its world and agent are on the stage already."""
    try:
        names = read_versioned(path, kind, ANY_VERSION, _Names)
    except InputError:
        return []  # Opening it, untrusted, says what is wrong.
    world, agent = located(names.world, names.agent, path.parent)
    staged = is_world(stage.world, world.name, world.arguments)
    same_agent = stage.agent is not None and stage.agent.checksum == agent.checksum
    if staged and (same_agent or not runs_code(agent.source)):
        return []
    return code_needed(world, agent)
