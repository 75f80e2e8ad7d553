import pytest

import raccer
from raccer.core.jobs import finish
from raccer.simulate import graph_cache as problem
from raccer_explorer.explain import preferences


@pytest.mark.parametrize(
    ("name", "rules", "piece"),
    [("gridworld", {"wall_regrowth": 0}, "dragon"), ("frozen-lake", {}, "goal")],
)
def test_after_listing_ahead_a_drag_lists_nothing(name, rules, piece, monkeypatch):
    monkeypatch.setattr(preferences, "LISTING_SECONDS", 600)
    world = raccer.load_world(name, **rules)
    agent = raccer.load_agent("careful" if rules else "trained", world)
    state = world.read_state("....D/...../A..../...../....." if rules else "10 13 3 7 11 17 20")
    finish(preferences.listing_ahead(world, agent, state))
    monkeypatch.setattr(problem, "listing", None)
    [origin] = [cell for cell, kind in world.pieces(state) if kind == piece]
    for cell in {*range(25)} - {cell for cell, _ in world.pieces(state)}:
        moved = world.place(state, piece, cell, origin)
        assert moved in finish(problem.state_graph(world, agent, moved)).numbers
