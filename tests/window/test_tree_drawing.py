import re
from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import QRectF, QSizeF

import raccer
from raccer.whynot.tree import PHASES, ROOT, Phase, next_expansion
from raccer_explorer.explain.tree import narration
from raccer_explorer.explain.tree.branches import Tip
from raccer_explorer.explain.tree.narration import (
    describe,
    draw_narration,
    narrate,
    overview,
    progress_line,
)
from raccer_explorer.explain.tree.painting import Arranger, TreeDrawing
from raccer_explorer.paint.pen import inset
from raccer_explorer.paint.states import BoardPresenter, Presenter
from trees import Corridor, drawn, recording, searched

pytestmark = pytest.mark.usefixtures("qapp")

RIGHT, DOWN, LEFT, UP, CHOP, SHOOT = range(6)
REGROWTH = "....D/..W../A.W../..W../..T.."
FOLDED = "..T../..W../..W.D/..W../A.T.."
AREAS = [(670, 280, 11), (1080, 470, 14), (305, 330, 10), (520, 210, 11), (2600, 900, 11)]


def in_gridworld(board, method="raccer", **settings):
    world = raccer.load_world("gridworld")
    agent, state = raccer.load_agent("careful", world), world.read_state(board)
    return world, searched(world, agent, state, SHOOT, method, **settings)


def searches(name, rng):
    if name == "corridor":
        many = [f"A LONG NAME FOR ACTION {number}" for number in range(18)]
        for names, noise, distance, method in (
            (("LEFT", "RIGHT"), 0, 20, "beam"),
            (("LEFT", "RIGHT"), 0, 1, "raccer"),
            (("NOTHING", "LEFT ENGINE", "MAIN ENGINE", "RIGHT ENGINE"), 1, 3, "raccer"),
            (many, 0, 4, "raccer"),
            (many[:5], 0, 20, "beam"),
        ):
            world = Corridor(names, noise)
            agent = world.agent(distance)
            yield world, searched(world, agent, (0, 0), 1, method, iterations=40, budget=120), 1
        return
    world = raccer.load_world(name)
    agent = raccer.load_agent("careful" if name == "gridworld" else "optimal", world)
    for method in ("raccer", "raccer", "raccer", "exact", "exact", "beam"):
        state = world.start(rng)
        others = set(range(len(world.action_names))) - {agent.action(world, state)}
        target = int(rng.choice(sorted(others)))
        if replay := searched(world, agent, state, target, method, iterations=150, budget=300):
            yield world, replay, target


def assert_nothing_overlaps(pen, area):
    things = [*pen.texts, *(("a board", at) for _, at in pen.boards)]
    things += [("a wedge", at) for at in pen.wedges]
    for name, at in things:
        assert inset(area, -0.6).contains(at), f"{name} is outside"
    for (first, here), (second, there) in combinations(things, 2):
        assert not inset(here, 0.2).intersects(inset(there, 0.2)), f"{first} overlaps {second}"
    for curve, *_ in pen.curves:
        near = [
            (n, at) for n, at in things if n != "a wedge" and at.intersects(curve.boundingRect())
        ]
        for point in map(curve.pointAtPercent, np.linspace(0, 1, 16) if near else ()):
            assert not [name for name, at in near if inset(at, 0.8).contains(point)]


@pytest.mark.parametrize(
    "name", ["gridworld", "frozen-lake-published", "Taxi-v4", "CliffWalking-v1", "corridor"]
)
def test_no_label_or_board_overlaps_another(name):
    rng, frames = np.random.default_rng(0), 0
    for world, replay, target in searches(name, rng):
        for width, height, size in AREAS:
            steps = rng.integers(replay.last_step, size=2 if width < 2000 else 0).tolist()
            for step, stepping in zip([replay.last_step, *steps], (0, 1, 0), strict=False):
                replay.seek(step)
                pen = drawn(world, replay, target, width, height, size, stepping=bool(stepping))
                assert_nothing_overlaps(pen, QRectF(0, 0, width, height))
                frames += 1
    assert frames > 30


def test_the_tree_says_what_chance_did_and_how_likely():
    world, replay = in_gridworld(REGROWTH)
    pen = drawn(world, replay, SHOOT)
    assert {"tree grew 20%", "80%", "stays put ×3", "plays UP", "plays SHOOT"} <= set(pen.words)
    assert [world.write_state(state) for state, _ in pen.boards] == [
        REGROWTH,
        "....D/A.W../..W../..W../..T..",
        "A...D/..W../..W../..W../..T..",
    ]


def test_draws_that_never_repeat_are_given_no_chance():
    world = Corridor(("GO", "WAIT"), noise=1)
    pen = drawn(world, searched(world, world.agent(2), (0, 0), 1, iterations=30), 1)
    assert "19 outcomes" in pen.words or "18 outcomes" in pen.words
    assert not [words for words in pen.words if "%" in words]


def test_sampled_chances_and_mean_losses_say_what_they_are():
    class Dice(Corridor):
        def step(self, state, action, rng):
            return raccer.Outcome((state[0] + (action == 0), float(rng.integers(2))), -1.0, False)

    world = Dice(("GO", "WAIT"), noise=1)
    replay = searched(world, world.agent(2), (0, 0), 1, iterations=30)
    words = drawn(world, replay, 1).words
    chances = [each for each in words if "%" in each]
    assert chances and all("≈" in each for each in chances)
    assert any("≈ partial sample" in each for each in words)
    assert overview(replay, world).header[-1] == "mean loss"


def test_a_wedge_that_hangs_from_a_lone_bead_has_its_count():
    world = Corridor(("GO ON, STRAIGHT AHEAD", "WAIT"))
    replay = searched(world, world.agent(3), (0, 0), 1, iterations=60)
    pen = drawn(world, replay, 1, width=600, key=False)
    assert any(at.height() > at.width() for at in pen.wedges)
    assert len([each for each in pen.words if each.isdigit()]) == len(pen.wedges)


def test_a_path_of_twenty_actions_is_spelt_out():
    world = Corridor(("GO", "WAIT"))
    replay = searched(world, world.agent(20), (0, 0), 1, "beam", budget=120)
    pen = drawn(world, replay, 1, key=False)
    runs = [re.fullmatch(r"GO(?: ×(\d+))?", words) for words in pen.bold_words]
    assert sum(int(run[1] or 1) for run in runs if run) == 20
    assert [pen.boards[0][0][0], pen.boards[-1][0][0]] == [0, 20]


def test_every_node_is_drawn_or_counted_exactly_once():
    for method in ("raccer", "exact"):
        world, replay = in_gridworld(REGROWTH, method)
        for step in range(0, replay.last_step + 1, 37):
            replay.seek(step)
            layout = Arranger(world, replay.tree, SHOOT).layout(replay, QSizeF(600, 250))
            drawing = TreeDrawing(replay, layout, selecting=False)
            folded = sum(
                drawing.folded(b) for b in drawing.branches if b.tip in (Tip.WEDGE, Tip.BEAD)
            )
            alone = sum(b.tip in (Tip.STATE, Tip.BOARD, Tip.BEAD) for b in drawing.branches)
            end = layout.path[-1]
            behind_board = replay.descendants[end] if ROOT < end < replay.nodes else 0
            assert 1 + alone + folded + behind_board == replay.nodes


def test_the_lake_s_tree_grows_to_its_last_iteration():
    world = raccer.load_world("frozen-lake")
    agent, state = raccer.load_agent("trained", world), world.read_state("0 2 0 1 7 12 18")
    replay, inks = searched(world, agent, state, 4), []
    for iteration in (128, 200, 300):
        replay.seek(iteration * PHASES)
        pen = drawn(world, replay, 4, key=False)
        inks.append(sum(width for *_, width in pen.curves) + sum(w.width() for w in pen.wedges))
    assert inks[0] + 1 < inks[1] < inks[2] - 1


def test_more_room_opens_more_of_the_tree():
    world, replay = in_gridworld(REGROWTH)
    lines = [len(drawn(world, replay, SHOOT, 670 * n, 280 * n).curves) for n in (1, 2, 4)]
    assert lines[0] * 1.5 < lines[1] < lines[2]


def test_the_selected_path_never_enters_a_fold():
    world, replay = in_gridworld(FOLDED)
    for iteration in (133, 134, 135, *range(1, 300, 23)):
        replay.seek(iteration * PHASES)
        path = replay.iteration.path
        layout = Arranger(world, replay.tree, SHOOT).layout(replay, QSizeF(600, 250), stepping=True)
        drawing = TreeDrawing(replay, layout, selecting=True)
        folded = {node for b in drawing.branches if b.tip is Tip.WEDGE for node in b.nodes}
        assert folded.isdisjoint(path)
        across = [drawing.place_of(node).x() for node in path]
        assert across == sorted(set(across))
        pen = drawn(world, replay, SHOOT, stepping=True)
        assert_nothing_overlaps(pen, QRectF(0, 0, 670, 280))
        assert pen.boards[-1][0] == replay.tree.state(path[-1])


@pytest.mark.parametrize("method", ["exact", "beam"])
def test_the_bound_phase_gives_one_number_for_an_action(method):
    world, replay = in_gridworld(FOLDED, method)
    tree, verdicts = replay.tree, set()
    for step in range(PHASES, replay.last_step + 1, PHASES):
        replay.seek(step)
        told = narrate(replay, world, SHOOT)
        layout = Arranger(world, tree, SHOOT).layout(replay, QSizeF(900, 400), stepping=True)
        drawing = TreeDrawing(replay, layout, selecting=True)
        cut = {}
        for edge, (name, bound, verdict) in zip(replay.new_edges, told.rows, strict=True):
            assert name == world.action_names[tree.edge_actions[edge][-1]]
            assert bound in ("none", f"{tree.edge_bound[edge]:.3f}")
            cut[edge] = verdict == "cut"
            assert cut[edge] == (tree.edge_bound[edge] >= replay.best_loss - 1e-7)
        for branch in drawing.branches:
            if branch.edges and branch.edges[0] in cut:
                assert drawing.is_cut(branch) == all(cut[edge] for edge in branch.edges)
        pen = drawn(world, replay, SHOOT, stepping=True)
        assert not [words for words in pen.words if re.search(r"\d\.\d", words)]
        verdicts |= set(cut.values())
    assert verdicts == {True, False}


def test_nodes_are_not_counted_as_states():
    _, replay = in_gridworld(REGROWTH)
    nodes = replay.tree.node_number
    assert len(set(nodes)) < len(nodes)
    assert progress_line(replay) == f"Iteration 300 · {len(nodes):,} nodes"


def test_the_arithmetic_adds_up_and_picks_what_the_search_picked():
    weights = (2, 1, 0.5)
    world, replay = in_gridworld(REGROWTH, iterations=60, weights=weights, exploration=1.5)
    tree, explored = replay.tree, 0

    def numbers(row):
        return [float(cell.replace("−", "-")) for cell in row[1:]]

    for step in range(PHASES + 1, replay.last_step + 1):
        replay.seek(step)
        told = narrate(replay, world, SHOOT, weights)
        if replay.phase == Phase.SELECT:
            path = replay.iteration.path
            taken = path[path.index(told.node) + 1]
            assert told.lit_row == 0
            assert told.rows[0][0] == world.action_names[tree.actions(taken)[-1]]
            here = int(re.search(r"ln\((\d+) visits", told.formula)[1])
            for visits, _, bonus, _ in map(numbers, told.rows):
                assert bonus == pytest.approx(1.5 * np.sqrt(np.log(here) / visits), abs=0.0051)
            values = [numbers(row)[1] for row in told.rows]
            if "bonus wins" in told.text:
                visits = [numbers(row)[0] for row in told.rows]
                assert any(
                    v >= values[0] and n > visits[0] for v, n in zip(values, visits, strict=True)
                )
                explored += 1
            else:
                assert values[0] == max(values)
            told = told._replace(rows=[row[1:] for row in told.rows])
        elif replay.phase == Phase.EVALUATE and replay.expands:
            assert "takes the place of a random rollout" in told.text
            losses = [numbers(row)[-1] for row in told.rows]
            assert losses == sorted(losses)
            assert (
                told.formula == "loss = 2 × reachability cost + fidelity cost + 0.5 × uncertainty"
            )
        else:
            continue
        for *parts, total in map(numbers, told.rows):
            assert sum(parts) == pytest.approx(total, abs=0.021)
    assert explored > 3


def test_the_path_shows_its_numbers_and_back_up_changes_them_from_leaf_to_root():
    world, replay = in_gridworld(REGROWTH, iterations=60)
    tree = replay.tree

    def on_path(step, carried=np.inf):
        replay.seek(step)
        layout = Arranger(world, tree, SHOOT).layout(replay, QSizeF(900, 300), stepping=True)
        drawing = TreeDrawing(replay, layout, selecting=True)
        path = [each for each in drawing.branches if each.on_path and each.edges]
        return [drawing.numbers(each, carried) for each in path]

    for iteration in range(2, 60, 5):
        step, visited = iteration * PHASES, tree.log[iteration - 1].path[1:]
        before = [lines[0] for lines in on_path(step - 1)]
        after = on_path(step)
        assert [lines[0] for lines in after] == before
        for (_, (loss, visits)), node in zip(after, visited, strict=True):
            edge = tree.node_edge[node]
            passes = [each for done in tree.log[:iteration] for each in done.path[1:]]
            assert visits == f"({1 + sum(tree.node_edge[each] == edge for each in passes)})"
            assert loss == f"{-dict(tree.log[iteration - 1].edge_values)[edge]:.2f}"
        assert {" ".join(before[-1]), "→" + " ".join(after[-1][1])} <= set(
            drawn(world, replay, SHOOT, 900, stepping=True).words
        )
        for carried in range(len(visited) + 1):
            changed = [len(lines) == 2 for lines in on_path(step, carried)]
            assert changed == [False] * (len(visited) - carried) + [True] * carried
        promised = narrate(replay, world, SHOOT).formula
        [first] = tree.actions(tree.log[iteration].path[1])
        assert promised == f"The root would now select {world.action_names[first]}."


def test_next_expansion_stops_at_every_step_that_adds_nodes_and_no_other():
    _, replay = in_gridworld(FOLDED)
    counts = []
    for step in range(replay.last_step + 1):
        replay.seek(step)
        counts.append(replay.nodes)
    stops, step = [], 0
    while (step := next_expansion(replay.tree, step)) is not None:
        stops.append(step)
    assert stops == (np.flatnonzero(np.diff(counts)) + 1).tolist()
    assert len(stops) < 150


@pytest.mark.parametrize("name", ["gridworld", "corridor"])
def test_the_inspector_s_texts_keep_apart(name, monkeypatch):
    def board(pen, frame, world, *_):
        pen.note_board(frame, world, ())

    monkeypatch.setattr(narration, "draw_node_state", board)
    for presenter in (Presenter, BoardPresenter):
        monkeypatch.setattr(presenter, "aspect", lambda *_: 1.5)
    area = QRectF(0, 0, 250, 290)
    for world, replay, target in searches(name, np.random.default_rng(1)):
        for step in range(0, min(replay.last_step, 70), 3):
            replay.seek(step)
            told = describe(replay, world, target, replay.nodes - 1), narrate(replay, world, target)
            for each in told:
                with recording() as pen:
                    draw_narration(pen, area, world, replay.tree, each, 0)
                assert_nothing_overlaps(pen, area)
