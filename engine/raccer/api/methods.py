"""The registry of methods."""

from collections.abc import Iterable
from typing import NamedTuple

from raccer.properties.graph import why_no_graph
from raccer.types.errors import InputError
from raccer.types.world import World


class Method(NamedTuple):
    title: str
    short_title: str
    learned: bool
    """It needs a model from `raccer.training.<name>`, and answers with a state, not a path."""


METHODS = {
    "raccer": Method("RACCER", "RACCER", learned=False),
    "exact": Method("Exact search", "Exact", learned=False),
    "ganterfactual": Method("GANterfactual-RL", "GAN", learned=True),
    "prototype": Method("Prototype", "Prototype", learned=True),
}
"""Each is the function `search` in `raccer.methods.<name>`, imported on first use."""


def method_names(given: str | Iterable[str]) -> list[str]:
    names = [name.lower() for name in ([given] if isinstance(given, str) else given)]
    for name in names or [""]:
        if name not in METHODS:
            raise InputError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return list(dict.fromkeys(names))


def why_unavailable(method: str, world: World) -> str:
    """The reason that a method does not apply to a world, or "" if it does."""
    if METHODS[method].learned and world.categories is None:
        return f"It needs states made of categories, such as cells, and {world.name} has none."
    if method == "exact" and not world.lists_outcomes:
        return f"No exact search, because {why_no_graph(world)}. Use the method raccer."
    return ""
