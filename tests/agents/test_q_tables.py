"""Each way of saving a table gives the actions that the user's own lookup gives."""

import json
import pickle
from collections import defaultdict, namedtuple
from pathlib import Path

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from raccer import InputError, load_agent, load_world
from raccer.agents import UnclearAgent
from raccer.agents.q_tables import keyed_table

RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(16, 4)).round(4)
CELLS = np.arange(16)
NAMES = ("left", "down", "right", "up")
PAIRS = list(np.ndindex(16, 4))
CARDS = RNG.normal(size=(32, 11, 2, 2))
HANDS = [(total, card, bool(ace)) for total, card, ace in np.ndindex(22, 11, 2) if total > 3]
Hand = namedtuple("Hand", "total card ace")
LOW, HIGH = np.array([-1.2, -0.07]), np.array([0.6, 0.07])
CARS = RNG.uniform(LOW, HIGH, size=(500, 2))


class Learner:
    def __init__(self):
        self.rewards, self.visits, self.q_table, self.me = [0.0, 1.0], TABLE * 0 + 1, TABLE, self


@pytest.fixture(scope="module")
def lake():
    return load_world("FrozenLake-v1", is_slippery=False)


@pytest.fixture(scope="module")
def blackjack():
    return load_world("Blackjack-v1")


@pytest.fixture(scope="module")
def car():
    return load_world("MountainCar-v0")


@pytest.fixture
def saved(tmp_path):
    def save(value, name="q.pkl", dumps=cloudpickle.dumps):
        (tmp_path / name).write_bytes(value.encode() if isinstance(value, str) else dumps(value))
        return tmp_path / name

    return save


FORMS = {
    "array": TABLE,
    "by column": np.asfortranarray(TABLE),
    "big-endian": TABLE.astype(">f8"),
    "by row and column": TABLE.reshape(4, 4, 4),
    "lists": TABLE.tolist(),
    "list of arrays": list(TABLE),
    "list of dicts": [dict(enumerate(row)) for row in TABLE],
    "dict": dict(enumerate(TABLE)),
    "numpy keys, reversed": {cell: TABLE[cell] for cell in CELLS[::-1]},
    "text keys": {str(cell): TABLE[cell].tolist() for cell in CELLS},
    "keys of row and column": {divmod(cell, 4): TABLE[cell] for cell in range(16)},
    "pairs": {pair: TABLE[pair] for pair in PAIRS},
    "pairs with names": {(cell, NAMES[a].upper()): TABLE[cell, a] for cell, a in PAIRS},
    "dict of dicts": {cell: {a: TABLE[cell, a] for a in (3, 1, 0, 2)} for cell in range(16)},
    "course": {"env_id": "FrozenLake-v1", "eval_seed": [], "slippery": False, "qtable": TABLE},
    "with its history": (TABLE, [0.0] * 50),
}


@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
@pytest.mark.parametrize("form", FORMS)
def test_pickles(form, protocol, lake, saved):
    agent = load_agent(saved(FORMS[form], dumps=lambda v: pickle.dumps(v, protocol)), lake)
    assert agent.policy(CELLS).tolist() == TABLE.tolist()
    assert (agent.checksum, agent.notes) == (load_agent(TABLE, lake).checksum, ())


def test_a_pickle_from_numpy_1_and_python_2(lake, saved):
    old = pickle.dumps(TABLE, 2).replace(b"numpy._core", b"numpy.core")
    assert load_agent(saved(old, dumps=bytes), lake).policy(CELLS).tolist() == TABLE.tolist()
    older = (
        "cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I16\nI4\nt"
        "cnumpy\ndtype\n(S'f8'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\n"
        f"S{repr(TABLE.tobytes())[1:]}\ntb."
    )
    assert load_agent(saved(older), lake).policy(CELLS).tolist() == TABLE.tolist()


def test_a_whole_learner_is_searched_for_its_table(lake, saved):
    agent = load_agent(saved(Learner()), lake)
    assert agent.policy(CELLS).tolist() == TABLE.tolist()
    assert "q_table was used" in agent.notes[0]


def test_of_two_tables_the_user_chooses(lake, tmp_path):
    np.savez_compressed(path := tmp_path / "double.npz", q1=-TABLE, q2=TABLE, rewards=np.ones(9))
    with pytest.raises(InputError, match=r"(?s)several agents: q1, q2.*key=q1"):
        load_agent(path, lake)
    assert load_agent(path, lake, key="q2").policy(CELLS).tolist() == TABLE.tolist()
    with pytest.raises(InputError, match="Choose from q1, q2"):
        load_agent(path, lake, key="q3")


def test_joblib_and_pandas(lake, tmp_path):
    joblib, pandas = pytest.importorskip("joblib"), pytest.importorskip("pandas")
    frame = pandas.DataFrame(TABLE, columns=NAMES).iloc[::-1, ::-1]
    joblib.dump({"Q": TABLE}, tmp_path / "q.joblib")
    frame.to_csv(tmp_path / "q.csv")
    frame.to_json(tmp_path / "q.json")
    for name in ("q.joblib", "q.csv", "q.json"):
        assert load_agent(tmp_path / name, lake).policy(CELLS).tolist() == TABLE.tolist()
    frame.to_pickle(tmp_path / "q.pkl")
    with pytest.raises(InputError, match="to_csv"):
        load_agent(tmp_path / "q.pkl", lake)


@pytest.mark.parametrize(
    "value",
    [
        TABLE.tolist(),
        {"q_table": TABLE.tolist(), "alpha": 0.1},
        {cell: TABLE[cell].tolist() for cell in range(16)},
        {str(pair): TABLE[pair] for pair in PAIRS},
        {f"{cell}_{a}": TABLE[cell, a] for cell, a in PAIRS},
        {repr((np.int64(cell), NAMES[a])): TABLE[cell, a] for cell, a in PAIRS},
    ],
    ids=range(6),
)
def test_json(value, lake, saved):
    agent = load_agent(saved(json.dumps(value), "q.json"), lake)
    assert agent.policy(CELLS).tolist() == TABLE.tolist()


def rows(form, order=CELLS, columns=(3, 1, 0, 2), mark=","):
    return "".join(form.format(c, mark.join(map(str, TABLE[c, list(columns)]))) for c in order)


@pytest.mark.parametrize(
    "text",
    [
        "# up,down,left,right\n" + rows("{1}\n"),
        "# Trained on Monday\n#UP, DOWN, LEFT, RIGHT\n" + rows("{1}\n"),
        "# up down left right\n" + rows("{1}\n", mark=" "),
        "# Q_up Q_down Q_left Q_right\n" + rows("{1}\n"),
        "up down left right\n" + rows("{1}\n", mark=" "),
        "state,Q_up,Q_down,Q_left,Q_right\n" + rows("{0},{1}\n"),
        "S,Q(up),Q(down),Q(left),Q(right),best\n" + rows("{0},{1},up\n"),
        "action_3,action_1,action_0,action_2\n" + rows("{1}\n"),
        "state,q3,q1,q0,q2\n" + rows("{0},{1}\n"),
        "U,D,L,R\n" + rows("{1}\n"),
        "cell,left,down,right,up\n" + rows("{0},{1}\n", CELLS[::-1], range(4)),
        "up,down,left,right,tile\n" + rows("{1},{0}\n", CELLS[::-1]),
        ",state,up,down,left,right\n" + rows("9{0},{0},{1}\n", CELLS[::-1]),
        "state,,up,down,left,right\n" + rows("State {0},,{1}\n", CELLS[::-1]),
        "state,action,q\n" + "".join(f"{c},{NAMES[a]},{TABLE[c, a]}\n" for c, a in PAIRS[::-1]),
        "value,action,state\n" + "".join(f"{TABLE[c, a]},{NAMES[a]},{c}\n" for c, a in PAIRS),
        ",action,cell,Q-value\n"
        + "".join(f"{4 * c + a},{a},{c},{TABLE[c, a]}\n" for c, a in PAIRS),
        "# up,down,left,right\npoints,points,points,points\n" + rows("{1}\n"),
    ],
    ids=lambda text: text.partition("\n")[0],
)
def test_a_header_says_which_column_is_which(text, lake, saved):
    agent = load_agent(saved(text, "q.csv"), lake)
    assert (agent.policy(CELLS).tolist(), agent.notes) == (TABLE.tolist(), ())


@pytest.mark.parametrize("value", ['"0.5"', '"n/a"', "null"])
def test_a_value_that_is_no_number_is_named_and_not_taken_for_0(value, lake, saved):
    text = '{"0": {"LEFT": 1, "DOWN": 2, "RIGHT": 3, "UP": %s}}' % value  # noqa: UP031
    with pytest.raises(InputError, match=r"no number under the key \(0, up\)"):
        load_agent(saved(text, "q.json"), lake)


def test_ragged_rows_are_no_keyed_table():
    with pytest.raises(InputError, match="not observations"):
        keyed_table([[1.0, 2.0], [3.0]], "q", ("A", "B"))


@pytest.mark.parametrize("header", ["west,south,east,north", "# west,south,east,north"])
def test_a_header_that_cannot_be_matched_is_reported(header, lake, saved):
    agent = load_agent(saved(f"{header}\n" + rows("{1}\n", columns=range(4)), "q.csv"), lake)
    assert agent.policy(CELLS).tolist() == TABLE.tolist()
    assert "west, south, east and north were taken as LEFT, DOWN, RIGHT and UP" in agent.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("up,down,west,east\n" + rows("{1}\n"), "names only some"),
        (
            "state,up,down,left,right\n" + rows("{0},{1}\n", [0, 1, 1]),
            "line 4: .*has a row already",
        ),
        ("state,up,down,left,right\n" + "0,1,2,3,4\n16,1,2,3,4", r"key \(16\)"),
        (rows("{1}\n", columns=range(3)), "3 values, and FrozenLake-v1 has 4 actions"),
        (rows("{1}\n", columns=(0, 1, 2, 3, 3)), "not an observation"),
    ],
    ids=range(5),
)
def test_unusable_text(text, message, lake, saved):
    with pytest.raises(InputError, match=message):
        load_agent(saved(text, "q.csv"), lake)


def test_hands(blackjack, saved, tmp_path):
    table = {hand: CARDS[hand[0], hand[1], int(hand[2])] for hand in HANDS}
    np.save(tmp_path / "array.npy", CARDS)
    np.save(tmp_path / "dict.npy", table)
    pairs = {(hand, a): row[a] for hand, row in table.items() for a in (0, 1)}
    lines = [f'"{hand}",{row[1]},{row[0]}' for hand, row in table.items()]
    for path in (
        tmp_path / "array.npy",
        tmp_path / "dict.npy",
        saved(defaultdict(lambda: np.zeros(2), table)),
        saved(defaultdict(float, pairs), "pairs.pkl"),
        saved({Hand(*hand): row for hand, row in table.items()}, "named.pkl"),
        saved(json.dumps({str(hand): list(row) for hand, row in table.items()}), "q.json"),
        saved("\n".join(["state,hit,stick", *lines]), "q.csv"),
    ):
        scores = load_agent(path, blackjack).policy(np.array(HANDS))
        assert scores.tolist() == np.array(list(table.values())).tolist()


def test_missing_states_and_values_are_said_to_be_zero(lake, saved):
    agent = load_agent(saved({(3, 1): 2.0, (5, 2): -1.0, (None, 0): 7.0}), lake)
    assert agent.policy(np.array([3, 4, 5])).tolist() == [[0, 2, 0, 0], [0] * 4, [0, 0, -1, 0]]
    assert "2 of the 16 states" in agent.notes[-1] and "plays LEFT" in agent.notes[-1]


def test_what_the_course_records_is_held_against_the_world(saved):
    path = saved(FORMS["course"])
    assert "is_slippery=false" in load_agent(path, load_world("FrozenLake-v1")).notes[0]


class Still(gymnasium.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, space):
        self.observation_space = space

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.at = int(self.np_random.integers(3))
        return self.see(), {}

    def see(self):
        if isinstance(self.observation_space, spaces.Dict):
            return {"a": self.at - 1, "b": 1}
        return np.array([self.at - 1, 1], self.observation_space.dtype)

    def step(self, action):
        return self.see(), 0.0, False, False, {}


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(np.array([-1, 0]), np.array([1, 1]), dtype=int),
        spaces.Box(-np.inf, np.inf, (2,)),
        spaces.Dict(a=spaces.Discrete(3, start=-1), b=spaces.Discrete(2)),
    ],
    ids=["box", "unbounded", "dict"],
)
def test_any_observation_of_whole_numbers_is_a_key(space):
    world, env = load_world(Still(space)), Still(space)
    agent = load_agent({(a, 1): [a, 0.5] for a in (-1, 0, 1)}, world)
    for seed in range(8):
        env.reset(seed=seed)
        assert agent.scores(world, [world.rollout(seed).state]).tolist() == [[env.at - 1, 0.5]]


def digitized(edges):
    return lambda x: tuple(np.digitize(x[i], np.linspace(LOW[i], HIGH[i], edges)) for i in (0, 1))


LOOKUPS = {
    "equal": lambda x: tuple(((x - LOW) / ((HIGH - LOW) / 12)).astype(int)),
    "digitize": digitized(12),
    "digitize-padded": digitized(11),
    "digitize-1": lambda x: tuple(i - 1 for i in digitized(12)(x)),
    "round": lambda x: tuple(np.round((x - LOW) / (HIGH - LOW) * 11).astype(int)),
}


def visited(form):
    """A table as training leaves it, and the values that its own lookup finds."""
    table, rng = np.zeros((12, 12, 3)), np.random.default_rng(1)
    for seen in CARS:
        table[LOOKUPS[form](seen)] = rng.normal(size=3)
    return table, [table[LOOKUPS[form](seen)].tolist() for seen in CARS]


@pytest.mark.parametrize("form", LOOKUPS)
def test_each_form_of_bins(form, car, saved):
    table, expected = visited(form)
    assert load_agent(saved(table), car, bins=form).policy(CARS).tolist() == expected


@pytest.mark.parametrize("form", ["equal", "digitize", "digitize-padded"])
def test_the_bins_that_a_table_has_visited_are_offered_first(form, car, saved):
    table, expected = visited(form)
    with pytest.raises(UnclearAgent) as unclear:
        load_agent(saved(table), car)
    agent = load_agent(saved(table), car, **unclear.value.readings[0].arguments)
    assert (agent.policy(CARS).tolist(), agent.options["bins"]) == (expected, form)
    assert "12 × 12 bins over -1.2 to 0.6 and -0.07 to 0.07" in agent.notes[0]
    assert load_agent(agent.source, car, **agent.options).policy(CARS).tolist() == expected
    assert agent.checksum != load_agent(agent.source, car, bins="round").checksum


def test_bins_from_edges_keys_and_flat_rows(car, saved):
    table, expected = visited("digitize-padded")
    edges = [np.linspace(low, high, 11) for low, high in zip(LOW, HIGH, strict=True)]
    keyed = saved({place: table[place] for place in np.ndindex(12, 12)}, "keyed.pkl")
    for agent in (
        load_agent(saved({"Q": table, "bins": edges}), car),
        load_agent(table, car, bins=edges),
        load_agent(keyed, car, bins=edges),
        load_agent(keyed, car, bins="digitize-padded", shape="12,12"),
        load_agent(table.reshape(-1, 3), car, bins="digitize-padded"),
    ):
        assert agent.policy(CARS).tolist() == expected
    with pytest.raises(InputError, match=r'"shape=\[12,12\]"'):
        load_agent(keyed, car)


def test_unbounded_numbers_need_bounds_and_the_advice_works():
    pole, table = load_world("CartPole-v1"), RNG.normal(size=(3, 3, 6, 6, 2))
    with pytest.raises(InputError, match="no bounds") as refusal:
        load_agent(table, pole)
    usual = refusal.value.readings[0]
    assert usual.needs == ("low", "high")
    agent = load_agent(table, pole, **usual.arguments, **usual.fields)
    assert agent.policy(np.array([[0, -9, 0.01, 3.9]]))[0].tolist() == table[1, 0, 3, 5].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bins": "wide"}, "bins is equal, digitize"),
        ({"bins": [5, 5]}, r"has \[12, 12\] bins, not \[5, 5\]"),
        ({"bins": [[0.0], [0.0]]}, "do not fit"),
        ({"low": [1, 2, 3]}, "list of 2 numbers"),
        ({"low": 5}, "under its high"),
        ({"activation": "tanh", "bins": "equal"}, "does not apply"),
        ({"activation": "tan"}, "one of ReLU, Tanh"),
        ({"colour": "red"}, "no argument 'colour'"),
    ],
)
def test_unusable_arguments(arguments, message, car):
    with pytest.raises(InputError, match=message):
        load_agent(visited("equal")[0], car, **arguments)


def test_the_name_changes_nothing_else(lake, saved):
    plain, named = load_agent(saved(TABLE), lake), load_agent(saved(TABLE), lake, name="Ada")
    assert (named.name, named.arguments, named.checksum) == ("Ada", {"name": "Ada"}, plain.checksum)
    assert Path(named.source).name == "q.pkl"
