"""Play an episode, and ask what would have saved it."""

import re
from collections.abc import Callable, Iterable, Sequence

from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import finish
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.documents.reviews import Review
from raccer.reviews.reviewer import reviewing
from raccer.simulate.episodes import Episode, EpisodeRecord, playing


def play(
    world: World,
    agent: Agent,
    seed: int,
    state: str | Sequence[float] | float | None = None,
    actions: str | Iterable[str | int] = (),
) -> Episode:
    """Play one episode, with the agent's own actions, until it ends or runs out of time.

    Args:
        world: From `load_world`.
        agent: From `load_agent`.
        seed: In a Gymnasium world, the episode is that of `env.reset(seed=seed)`.
        state: Begin in this state instead, with the seed for the draws.
        actions: Names or indices to play first, before the agent takes over.

    Raises:
        InputError: If the actions outlast the episode, or an argument is not valid in this world.
    """
    start = None if state is None else world.read_state(state)
    return finish(playing(world, agent, seed, start, read_actions(world, actions)))


def review(
    world: World,
    agent: Agent,
    episode: EpisodeRecord,
    goal: str | Callable[[Episode], object] | None = None,
    settings: Settings | None = None,
) -> Review:
    """Find the changes that would have let an episode meet a goal, and whether that was luck.

    Args:
        world: The world in which the episode was played.
        agent: It plays every step that is not changed, from the first change on.
        episode: From `play`, or the `episode` of an earlier review.
        goal: An ending's name, "return>=R", "return>R", "lasts>=STEP", "plays=ACTION@STEP", or a
            function that takes an `Episode` and tells whether it is good enough. By default a
            good ending or, if the episode has one or the world names none, a better return.
        settings: Only `max_actions`, `seconds`, `seed` and `simulations` apply.

    Raises:
        InputError: If the goal makes no sense here, or the episode is not from this world.
    """
    if not isinstance(episode, EpisodeRecord):
        raise InputError(f"A review takes an episode from raccer.play, not {episode!r}.")
    found = finish(reviewing(world, agent, episode, goal, settings))
    vars(found)["live"] = world, agent  # For its figure in a notebook.
    return found


def read_actions(world: World, given: str | Iterable[str | int]) -> tuple[int, ...]:
    """Text holds names or indices, apart by spaces or commas, as a printed list or array does."""
    if not isinstance(given, str):
        return tuple(map(world.read_action, given))
    names = sorted(world.action_names, key=len, reverse=True)
    apart = r"\s,;\[\]()'\""
    # A name may itself hold a space or a comma.
    word = rf"(?:{'|'.join(map(re.escape, names))})(?![^{apart}])|[^{apart}]+"
    return tuple(map(world.read_action, re.findall(word, given, re.IGNORECASE)))
