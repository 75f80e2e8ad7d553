"""The one-sentence answer, against boards worked out by hand."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

import raccer
from raccer.core.board import DIRECTIONS
from raccer.text import headline
from raccer.text.metrics import plain_table, plain_values
from raccer.text.wording import route


def told(world_name, agent_name, state, target, actions):
    world = raccer.load_world(world_name)
    agent = raccer.load_agent(agent_name, world)
    explanation = raccer.explain(
        world, agent, state, target, settings=raccer.Settings(iterations=1)
    )
    result = raccer.score(world, agent, state, target, actions)
    rows = plain_table(world, [plain_values(world, explanation.state, result)])
    return headline.answer(world, explanation, result), rows


@pytest.mark.parametrize(
    ("board", "actions", "ending"),
    [
        (
            "....D/..W../A.W../..W../..T..",
            "UP UP",
            "UP ×2, unless a tree grows between it and the dragon (36%).",
        ),
        (
            "....D/A.W../..W../..W../..T..",
            "UP",
            "UP, unless a tree grows between it and the dragon (20%).",
        ),
        (".AT.D/..W../..W../..W../..T..", "CHOP", "CHOP, every time."),
    ],
)
def test_the_sentence_names_what_can_spoil_a_shot(board, actions, ending):
    sentence, _ = told("gridworld", "careful", board, "SHOOT", actions.split())
    assert sentence == f"It would after {ending}"


def test_a_slip_on_the_lake():
    sentence, rows = told("frozen-lake", "trained", "0 1 0 7 12 18 20", "EXIT", ["RIGHT"])
    assert sentence == "It would after RIGHT, unless it slips on the ice (50%)."
    assert [row.texts[0] for row in rows[:2]] == ["1", "50%"]


def test_a_path_that_needs_a_slip_says_so():
    world = raccer.load_world("FrozenLake-v1")
    explanation = raccer.explain(world, raccer.load_agent("optimal", world), 4, "up")
    sentence = headline.answer(world, explanation, explanation.results[0])
    assert sentence == "It would after LEFT, but only if it slips down (33%)."


def every_run(world, state, actions):
    """As (chance, the states passed, whether the episode ended)."""
    runs = [(1.0, [state], False)]
    for action in actions:
        runs = [run for run in runs if run[2]] + [
            (chance * outcome.probability, [*states, outcome.state], outcome.ended)
            for chance, states, ended in runs
            for outcome in (() if ended else world.outcomes(states[-1], action))
        ]
    return runs


def happens(clause, world, shown, actions, states, ended):
    """What a reader takes the words to mean, worked out from rows and columns."""

    def place(state, kind=world.mover):
        return next(divmod(cell, world.columns) for cell, k in world.pieces(state) if k == kind)

    if clause == "the episode ends on the way":
        return ended
    steps = list(zip(states, actions, states[1:], strict=False))
    if grows := re.fullmatch(r"a (\w+) grows (.+)", clause):
        (row, column), dragon = place(shown[-1]), place(shown[-1], "dragon")
        for before, _, after in steps:
            for cell, kind in set(world.pieces(after)) - set(world.pieces(before)):
                r, c = divmod(cell, world.columns)
                places = {
                    "between it and the dragon": min((row, column), dragon)
                    < (r, c)
                    < max((row, column), dragon)
                    and (r == row == dragon[0] or c == column == dragon[1]),
                    "in its way": (r, c) in map(place, shown),
                    "beside it": abs(r - row) + abs(c - column) == 1,
                    "in the top row": r == 0,
                    "in the bottom row": r == world.rows - 1,
                    f"in row {r + 1}": True,
                }
                if kind == grows[1] and places.get(grows[2]):
                    return True
        return False
    [way] = re.fullmatch(r"it (?:slips ?(?:on the ice|(\w*))|falls off the cliff)", clause).groups()
    for before, action, after in steps:
        move = tuple(np.subtract(place(after), place(before)))
        meant = DIRECTIONS[world.moves[action]] if action < 4 else (0, 0)
        aimed = np.clip(np.add(place(before), meant), 0, (world.rows - 1, world.columns - 1))
        is_fall = world.name.startswith("Cliff") and (
            sum(map(abs, move)) > 1 or (move == (0, 0) and (tuple(aimed) == (3, 1)))
        )
        slipped = (
            place(after) != tuple(aimed) and not is_fall and (not way or move == DIRECTIONS[way])
        )
        if is_fall if "falls" in clause else slipped:
            return True
    return False


FAILS = r"but (only (?P<works>.+) of the time: it fails|that fails (?P<fails>.+) of the time,)"
WORDINGS = {
    r"unless (?P<event>.+) \((?P<fails>.+)\)": lambda won, lost: (won, lost) == (0, 1),
    r"but only if (?P<event>.+) \((?P<works>.+)\)": lambda won, lost: (won, lost) == (1, 0),
    r"but only (?P<works>.+) of the time, and only when (?P<event>.+)": lambda won, _: won == 1,
    r"(?P<works>.+) of the time: it helps if (?P<event>.+)": lambda won, lost: won > lost,
    rf"{FAILS} mostly when (?P<event>.+)": lambda won, lost: lost > max(won, 0.5),
    rf"{FAILS} for example when (?P<event>.+)": lambda won, lost: lost > won,
}
"""What each claims of the shares of the successes, and of the failures, that have its event."""


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("gridworld", {"size": 4}),
        ("frozen-lake", {"size": 3}),
        ("frozen-lake-published", {"size": 3}),
        ("FrozenLake-v1", {}),
        ("CliffWalking-v1", {"is_slippery": True}),
    ],
)
def test_the_wording_of_a_risk_is_true_of_every_run(name, arguments):
    world, rng, met = raccer.load_world(name, **arguments), np.random.default_rng(0), set()
    count, state = len(world.action_names), world.start(rng)
    # Its action is an arbitrary function of what it sees.
    mix = rng.normal(size=(world.observe([state]).size, count))
    agent = raccer.load_agent(lambda seen: 3 * np.sin(7 * seen.reshape(len(seen), -1) @ mix), world)
    agents = [agent, raccer.load_agent("optimal", world)]
    for agent in agents * 40:
        outcome = world.step(state, int(rng.integers(4)), rng)
        state = world.start(rng) if outcome.ended or world.fertile_cells else outcome.state
        actions = rng.integers(count, size=rng.integers(1, 3)).tolist()
        runs = every_run(world, state, actions)
        played = [None if ended else agent.action(world, run[-1]) for _, run, ended in runs]
        target = played[rng.integers(len(runs))]
        if target in (None, agent.action(world, state)):
            continue
        explanation = raccer.explain(world, agent, state, target, lambda *_, a=actions: a)
        [result] = explanation.results
        risk = headline.answer(world, explanation, result).partition(", ")[2].removesuffix(".")
        chances, works = np.array([run[0] for run in runs]), np.equal(played, target)
        assert (risk == "every time") == works.all()
        for pattern, claim in WORDINGS.items():
            if said := re.fullmatch(pattern, risk):
                has = np.array(
                    [happens(said["event"], world, result.path, actions, *run[1:]) for run in runs]
                )
                shares = (
                    round(np.average(has[part], weights=chances[part]), 9)
                    for part in (works, ~works)
                )
                assert claim(*shares), (state, actions, risk)
                for figure, part in (("works", works), ("fails", ~works)):
                    if text := said.groupdict().get(figure):
                        assert abs(int(re.search(r"\d+", text)[0]) - 100 * chances[part].sum()) <= 1
                met.add(pattern)
    assert len(met) >= 2


@pytest.mark.parametrize(
    ("board", "settings", "note"),
    [
        ("A..D./...../...../...../.....", {}, "It cannot be reached: the dragon cannot move."),
        (
            "A.W.D/...../...../...../.....",
            {},
            "It cannot be reached: no wall ever gets to row 1, column 3.",
        ),
        (
            "A...D/...../...../...../.....",
            {"max_actions": 3},
            "It is 4 actions away, and the limit is 3.",
        ),
    ],
)
def test_a_state_that_cannot_be_reached_says_why(board, settings, note):
    world = raccer.load_world("gridworld")
    agent = raccer.load_agent(lambda seen: np.outer(seen[:, 0] - 0.5, np.eye(6)[5]), world)
    fact, answer = "....D/...../...../...../A....", raccer.At(board)
    assert (
        raccer.score(world, agent, fact, "SHOOT", answer, raccer.Settings(**settings)).note == note
    )


@pytest.mark.parametrize(
    ("own", "asked", "words"),
    [
        ((5, 0.05), (4, 1.0), "be riskier: 100% bad endings, against 5%."),
        ((-97, 1.0), (129, 0.0), "be safer: 0% bad endings, against 100%."),
        ((-97, None), (129, None), "return more: 129 against −97.0."),
        ((7.3, 0.0), (3.0, 0.1), "return less: 3.0 against 7.3."),
        ((7.3, 0.0), (6.9, 0.1), ""),
        ((0.0, 1.0), (0.001, 1.0), ""),
        ((10, 0.25, (2, 18), (0.05, 0.7)), (5, 0.75, (1, 9), (0.3, 0.95)), ""),
    ],
)
def test_only_a_clear_difference_in_consequences_is_told(own, asked, words):
    question = SimpleNamespace(chosen=0, target=1, target_name="MAIN")
    both = [raccer.Consequence("IDLE", *own), raccer.Consequence("MAIN", *asked)]
    assert headline.would_it_help(question, both) == (words and f"Playing MAIN now would {words}")


def test_names_that_end_in_numbers_do_not_run_into_counts():
    names = ("order 0", "order 1", "WAIT")
    assert route(names, (1, 0, 0)) == "order 1, then order 0 twice"
    assert route(names, (2, 2, 2, 1)) == "WAIT (3 times), then order 1"
    assert route(names, (2, 2)) == "WAIT ×2"


def test_a_second_agent_is_counted():
    world = raccer.load_world("gridworld")
    before = world.read_state("A...D/...../...../...../.....")
    after = (0, 1, 0, 0, 2, 1, *before[6:])
    assert world.describe_change(before, after) == "there were 2 agents, in other places"


def test_a_note_calls_an_unnamed_action_an_action():
    world = raccer.load_world("CartPole-v1", action_names=["0", "1"])
    agent = raccer.load_agent(lambda seen: [[2.0, 0.0]] * len(seen), world)
    [result] = raccer.explain(world, agent, "0 0 0 0", 0).results
    assert result.note == "The agent already plays action 0 here."
