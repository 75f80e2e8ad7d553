import inspect
import io
import re
from base64 import b64decode

import pandas
import pytest
from PIL import Image

import raccer

BOARD = "....D/..W../A.W../..W../..T.."


@pytest.fixture
def grid():
    world = raccer.load_world("gridworld")
    return world, raccer.load_agent("careful", world)


def test_an_explanation_prints_as_a_short_text(grid):
    assert str(raccer.explain(*grid, BOARD, "shoot")).splitlines() == [
        "careful plays UP. Why not SHOOT?",
        "  RACCER: UP ×2, then it plays SHOOT, 64% of the time. Loss 1.22.",
    ]


def test_it_shows_as_its_figure_and_a_table_even_with_a_live_agent(qapp, grid):
    world, careful = grid
    agent = raccer.load_agent(careful.policy, world, name="<b>x")
    page = raccer.explain(world, agent, BOARD, "shoot", ["raccer", "exact"])._repr_html_()
    [picture] = re.findall(r'base64,([^"]+)"', page)
    assert Image.open(io.BytesIO(b64decode(picture))).width > 600
    assert "<th>Exact search</th>" in page and "<td>UP ×2</td>" in page and "<b>" not in page


def test_a_review_shows_as_its_figure_with_a_live_agent_and_from_its_file(qapp, tmp_path):
    world = raccer.load_world("FrozenLake-v1")
    agent = raccer.load_agent(raccer.load_agent("optimal", world).policy, world)
    review = raccer.review(world, agent, raccer.play(world, agent, 0))
    review.save(tmp_path / "review.json")
    page = review._repr_html_()
    [picture] = re.findall(r'base64,([^"]+)"', page)
    assert Image.open(io.BytesIO(b64decode(picture))).width > 600
    assert f"at step {review.episode.steps}" in page
    assert raccer.Review.open(tmp_path / "review.json")._repr_html_() == page


def test_an_evaluation_makes_a_flat_data_frame(grid):
    rows = raccer.evaluate(*grid, [BOARD], "exact")
    frame = pandas.DataFrame(rows.records()).set_index("target")
    assert (frame.loc["SHOOT", "actions"], frame.loc["SHOOT", "length"]) == ("UP UP", 2)
    assert frame["loss"].dtype == float and isinstance(rows, list)


@pytest.mark.parametrize("name", [name for name in raccer.__all__ if name.islower()])
def test_public_functions_document_every_argument(name):
    function = getattr(raccer, name)
    for parameter in inspect.signature(function).parameters:
        assert re.search(rf"^\s+\**{parameter}: \S", function.__doc__, re.MULTILINE), parameter
