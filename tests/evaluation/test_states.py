import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raccer import InputError, load_world
from raccer.documents.states import read_states
from raccer.storage import tables

WORLDS = {
    name: load_world(name) for name in ("frozen-lake", "gridworld", "MountainCar-v0", "Taxi-v4")
}
LAKES = [(15, 14, 1, 2, 3, 4, 5), (0, 7, 5, 6, 7, 8, 9)]
CARS = [(-0.5, 0.01), (0.25, -0.025)]
BOARD = "..T.D/A.W../..W../..W../..T.."


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "states.csv"

    def read(text, world="frozen-lake"):
        path.write_bytes(text.encode())
        return read_states(path, WORLDS.get(world) or load_world(world))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "15,14,1,2,3,4,5\n0,7,5,6,7,8,9",
        "0,1,2,3,4,5,6\n15,14,1,2,3,4,5\n0,7,5,6,7,8,9\n",
        "0.0,1.0,2.0,3.0,4.0,5.0,6.0\n15,14,1,2,3,4,5\n0,7,5,6,7,8,9\n",
        ",0,1,2,3,4,5,6\n4,15,14,1,2,3,4,5\n9,0,7,5,6,7,8,9\n",
        "1,15,14,1,2,3,4,5\n2,0,7,5,6,7,8,9\n",
        "\ufeffLakes, run 3\r\n\r\n15.0;14.0;1;2;3;4;5;\r\n;;;\r\n0;7;5;6;7;8;9;\r\n",
        "sep=;\nAgent;Goal;A;B;C;D;E\n15,0;14,0;1;2;3;4;5\n0;7;5;6;7;8;9\n",
        '"15"\t"14"\t1\t2\t3\t4\t5\r0\t7\t5\t6\t7\t8\t9\r',
        "# saved by numpy\n1.5e+01 1.4e+01 1 2 3 4 5\n0 7 5 6 7 8 9\n",
        'Name,STATE\nfirst,"[15, 14, 1, 2, 3, 4, 5]"\nsecond,0 7 5 6 7 8 9\n',
        "state,target,note\n15 14 1 2 3 4 5,UP,a; b\n15 14 1 2 3 4 5,EXIT,c; d\n0 7 5 6 7 8 9,UP,",
        "0,1,2,3,4,5,6,label\n15,14,1,2,3,4,5,near\n0,7,5,6,7,8,9,far\n",
    ],
)
def test_lakes_as_people_save_them(read, text):
    assert read(text) == LAKES


@pytest.mark.parametrize(
    "text",
    [
        "-0,5;0,01\n0,25;−0,025\n",
        '"-0,5","0,01"\n"0,25","-0,025"\n',
        "Velocity,note,Position\n0.01,a,-0.5\n-0.025,b,.25\n",
        "0,1\n-0.5,0.01\n0.25,-2.5E-2\n",
    ],
)
def test_decimals_and_named_columns(read, text):
    assert read(text, "MountainCar-v0") == CARS


@pytest.mark.parametrize("text", [f"{BOARD}\n", f"Boards\n{BOARD.lower()}\n", f",state\n0,{BOARD}"])
def test_boards_as_text(read, text):
    assert list(map(WORLDS["gridworld"].write_state, read(text, "gridworld"))) == [BOARD]


def test_seeds_are_not_taken_for_an_index(read):
    text = "1,2,forward\n2\n3,left\n"
    assert read(text, "MiniGrid-Empty-5x5-v0") == [(1, 2, 2), (2,), (3, 0)]


@pytest.mark.parametrize(
    ("text", "world", "message"),
    [
        ("15,14,1,x,3,4,5\n0,7,5,6,7,8,9\n", "frozen-lake", "line 1: "),
        ("15,14,1,2,3,4,5\n\n0,7,5,6\n", "frozen-lake", "line 3: .*7 numbers"),
        ("15,14,1,2,3,4,5\n0,7,,6,7,8,9\n", "frozen-lake", "line 2: A cell is empty"),
        (f"{BOARD.replace('A', 'X')}\n{BOARD}\n", "gridworld", "line 1: .*'X'"),
        ("0\n4\n8\n", "FrozenLake-v1", "line 1: 0 may be a state, or the header"),
        ("-0,5;0,01\n0.25;0\n", "MountainCar-v0", "line 2: .*one decimal mark"),
        ("position,velocity\n#DIV/0!,0\n0,0\n", "MountainCar-v0", "line 2: '#DIV/0!'"),
        ("state\n", "Taxi-v4", "no rows"),
        ("", "Taxi-v4", "no rows"),
        ("1\n" * (tables.MAX_LINES + 1), "Taxi-v4", "over the limit"),
        ("1," * tables.MAX_LINE_LENGTH, "Taxi-v4", "characters on a line"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, world, message):
    with pytest.raises(InputError, match=message):
        read(text, world)


def test_the_authors_states(shared):
    for name in ("gridworld", "frozen-lake"):
        path = shared / "reference" / name / "facts.csv"
        _, *rows = csv.reader(path.read_text().splitlines())
        expected = [tuple(map(int, row)) for row in rows]
        assert read_states(path, load_world(f"{name}-published")) == expected


PIECES = [*'01239,;\t\n\n\r" .-e#/\0²', "state", "position", "nan", "1e999", BOARD]


@given(pieces=st.lists(st.sampled_from(PIECES), max_size=25), world=st.sampled_from(list(WORLDS)))
def test_any_text_gives_states_or_a_message(read, pieces, world):
    try:
        assert read("".join(pieces), world)
    except InputError as error:
        assert "states.csv" in str(error)


@given(
    states=st.lists(st.tuples(st.floats(-1.2, 0.6), st.floats(-0.07, 0.07)), min_size=1),
    marks=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), (" ", ".")]),
    top=st.sampled_from(["", "\ufeff", "Cars\n\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_every_style_reads_back_exactly(read, states, marks, top, ending):
    lines = [marks[0].join(str(n).replace(".", marks[1]) for n in state) for state in states]
    assert read(top + ending.join(lines), "MountainCar-v0") == states


@pytest.mark.parametrize("text", ["=1+1", " @SUM(A1)", "\t-2+3", "+cmd"])
def test_text_cannot_become_a_formula(text):
    assert tables.inert_text(text) == f"'{text.strip()}"


@pytest.mark.parametrize(
    "text",
    [
        "# velocity,position\n0.01,-0.5\n-0.025,0.25\n",
        "# velocity,position\nm/s,m\n0.01,-0.5\n-0.025,0.25\n",
        "# velocity position\n0.01 -0.5\n-0.025 0.25\n",
        "# Run 3\n#Velocity, Position\n0.01 -0.5\n-0.025 0.25\n",
        "Cars\n# velocity;position\n0,01;-0,5\n-0,025;0,25\n",
        "velocity position\n0.01 -0.5\n-0.025 0.25\n",
        "# my cars\n-0.5,0.01\n0.25,-0.025\n",
        "-0.5,,0.01\n0.25,,-0.025\n",
        ",-0.5,0.01\n,0.25,-0.025\n",
        "x,note,v\n-0.5,,0.01\n0.25,,-0.025\n",
        ",velocity,,position\n,0.01,,-0.5\n,-0.025,,0.25\n",
    ],
)
def test_commented_headers_and_empty_columns(read, text):
    assert read(text, "MountainCar-v0") == CARS


def test_names_may_have_underscores_and_are_never_overruled(read):
    header = "pole_angle,pole_angular_velocity,cart_position,cart_velocity"
    assert read(f"# {header}\n0.1,2,1,3\n", "CartPole-v1") == [(1, 3, 0.1, 2)]
    with pytest.raises(InputError, match="Call them position, velocity"):
        read("velocity,x\n0.01,0.02\n", "MountainCar-v0")


def test_arrays(tmp_path):
    car, cars = WORLDS["MountainCar-v0"], np.array(CARS)
    fields = [("velocity", float), ("position", float)]
    np.save(tmp_path / "plain.npy", cars)
    np.save(tmp_path / "objects.npy", np.array(CARS, dtype=object))
    np.save(tmp_path / "records.npy", np.array([state[::-1] for state in CARS], dtype=fields))
    np.savez(tmp_path / "only.npz", cars)
    np.savez_compressed(tmp_path / "named.npz", rewards=[1, 2], states=cars)
    np.savez(tmp_path / "fields.npz", velocity=cars[:, 1], position=cars[:, 0])
    for path in tmp_path.iterdir():
        assert read_states(path, car) == CARS
    np.save(tmp_path / "one.npy", cars[0])
    assert read_states(tmp_path / "one.npy", car) == CARS[:1]
    np.save(tmp_path / "taxis.npy", [1, 2, 3, 1])
    assert read_states(tmp_path / "taxis.npy", WORLDS["Taxi-v4"]) == [(1,), (2,), (3,), (1,)]


def test_unusable_arrays_and_spreadsheets(tmp_path):
    np.save(tmp_path / "far.npy", [CARS[0], (9, 0)])
    np.savez(tmp_path / "two.npz", a=CARS, b=CARS)
    (tmp_path / "book.xlsx").write_bytes(b"PK\x03\x04\xff")
    messages = {"far.npy": "row 1: The position", "two.npz": "name states", "book.xlsx": "Save As"}
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            read_states(tmp_path / name, WORLDS["MountainCar-v0"])
