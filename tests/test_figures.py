import io
import re

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence

import raccer
from printing import check_printed, printed_pages, svg_text
from raccer.core.jobs import finish
from raccer.core.world import Outcome
from raccer.text import wording
from raccer.text.metrics import table_text
from raccer_explorer.explain.figures.answers import methods_figure, step_ends
from raccer_explorer.explain.figures.making import LAYOUTS, making_figure, question_slide
from raccer_explorer.explain.searches import worded
from raccer_explorer.export.files import Look, saving, saving_pages
from raccer_explorer.exporting import export_figure, figure_png
from raccer_explorer.paint.board import Grid
from raccer_explorer.paint.layout import SIZES, Figure, FigureOptions, Moment
from raccer_explorer.paint.panels import Observations
from raccer_explorer.shell.selection import EXAMPLE_STATE, EXAMPLE_TARGET

pytestmark = pytest.mark.usefixtures("qapp")


def explained(state, target, method="raccer", **settings):
    world = raccer.load_world("gridworld")
    agent = raccer.load_agent("careful", world)
    return raccer.explain(world, agent, state, target, method, raccer.Settings(**settings))


@pytest.fixture(scope="module")
def paths():
    short = explained(".AT.D/..W../..W../..W../..T..", "shoot", ["raccer", "ganterfactual"])
    long = explained(
        "...../A..../....D/...../.....", "chop", "exact", weights=(0, 0, 1), budget=200
    )
    return {len(each.results[0].actions): each for each in (short, long)}


@pytest.mark.parametrize("length", [1, 20])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_prints_at_every_size(paths, tmp_path, layout, length):
    world = raccer.load_world("gridworld")
    agent = raccer.load_agent("careful", world)
    for name, size in reversed(SIZES.items()):
        options = FigureOptions(size)
        figure = finish(making_figure(world, agent, paths[length], layout, [4, 5], False, options))
        check_printed(finish(saving(figure, tmp_path / "f.pdf", Look())), name)
        assert b"/Subtype /Image" not in (tmp_path / "f.pdf").read_bytes()
    for extension in ("png", "svg"):
        finish(saving(figure, tmp_path / f"f.{extension}", Look("transparent", dpi=96)))
    assert "<image" not in (tmp_path / "f.svg").read_text(encoding="utf-8")
    with Image.open(tmp_path / "f.png") as image:
        left, top, right, bottom = image.getchannel("A").getbbox()
        assert min(left, top, image.width - right, image.height - bottom) >= 5


def test_the_measure_of_type_is_right(tmp_path):
    def draw(pen, area):
        with pen.moved(area.topLeft(), 0.5):
            pen.text(area, "twelve pixels at half scale", size=12)

    [page] = printed_pages(finish(saving(Figure(372, 84, draw), tmp_path / "f.pdf", Look())))
    assert page[:3] == pytest.approx((4, 1, 4.5), abs=0.01)


def test_size_dpi_and_style(paths, tmp_path):
    export_figure(paths[1], tmp_path / "f.PNG", width=800, dpi=600, style="Dark")
    with Image.open(tmp_path / "f.PNG") as image:
        assert (image.width, round(image.info["dpi"][0])) == (800, 600)
        assert np.asarray(image.convert("L")).mean() < 60
    export_figure(paths[1], tmp_path / "f.png", width=690)
    with Image.open(tmp_path / "f.png") as image:
        assert image.width / image.info["dpi"][0] == pytest.approx(6.9, abs=0.01)


@pytest.mark.parametrize("layout", ["storyboard", "tree"])
def test_a_gif_moves(paths, tmp_path, layout):
    export_figure(paths[1], tmp_path / "f.gif", layout=layout, width=200)
    with Image.open(tmp_path / "f.gif") as image:
        assert image.n_frames > 5 and image.info["loop"] == 0
        image.seek(image.n_frames - 1)
        assert image.info["duration"] >= 2000


def test_a_figure_without_frames_is_a_still_gif(paths, tmp_path):
    figure = methods_figure(raccer.load_world("gridworld"), paths[1], FigureOptions())
    with Image.open(finish(saving(figure, tmp_path / "f.gif", Look()))) as image:
        assert image.n_frames == 1


def test_the_path_plays_beside_a_state_that_stands_still(paths, tmp_path):
    export_figure(paths[1], tmp_path / "f.gif", width=450, captions=False)
    with Image.open(tmp_path / "f.gif") as image:
        frames = [np.asarray(frame.convert("L"), int) for frame in ImageSequence.Iterator(image)]
    moves = np.abs(frames[0] - frames[-1]).max(axis=0) > 60
    assert [third.any() for third in np.split(moves, 3)] == [False, True, False]
    assert frames[0][40:-30, 300:].min() < 100


def test_several_figures_as_one_pdf_or_as_numbered_images(paths, tmp_path):
    world = raccer.load_world("gridworld")
    slides = [
        methods_figure(world, paths[1], FigureOptions(SIZES["slide"], f"Page{n}")) for n in range(9)
    ]
    figures = [*slides, methods_figure(world, paths[1], FigureOptions(SIZES["column"], "Page9"))]
    [path] = finish(saving_pages(figures[-3:], tmp_path / "talk.pdf", Look()))
    pages = [(page.text[:5], round(page.width, 1)) for page in printed_pages(path)]
    assert pages == [("Page7", 13.3), ("Page8", 13.3), ("Page9", 3.3)]
    saved = finish(saving_pages(figures, tmp_path / "talk.png", Look(width=60)))
    assert [path.name for path in saved[::9]] == ["talk-01.png", "talk-10.png"]
    assert all(path.exists() for path in saved)


@pytest.mark.parametrize("title", ['<b>&"x', "$x^2$ 50% &amp; <img src=a>", "W" * 300])
def test_a_title_appears_as_typed(paths, tmp_path, title):
    for extension in ("svg", "pdf"):
        export_figure(paths[1], tmp_path / f"f.{extension}", title=title, size="column")
    typed = title.replace(" ", "")
    assert check_printed(tmp_path / "f.pdf", "column").text.startswith(f"{typed}Itwouldafter")
    assert typed in svg_text(tmp_path / "f.svg").replace(" ", "")


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"title": ""}, "Why not"),
        ({"captions": False}, "It would after"),
        ({"table": False}, "Loss"),
    ],
)
def test_each_part_can_be_left_out(paths, tmp_path, choice, words):
    export_figure(paths[1], tmp_path / "f.svg", **choice)
    text = svg_text(tmp_path / "f.svg")
    assert {each for each in ("Why not", "It would after", "Loss") if each not in text} == {words}


def test_advice_is_left_out_whatever_its_words_and_a_note_is_kept_whole(paths, tmp_path):
    results = (
        raccer.Result(method="raccer", status="not-found", note="None met.", advice="Ask again."),
        raccer.Result(method="exact", status="not-found", note="No answer. Raise the budget."),
        raccer.Result(method="mine", status="error", note="It failed. Try block 3 raised."),
    )
    explanation = msgspec.structs.replace(paths[1], results=results)
    figure = methods_figure(raccer.load_world("gridworld"), explanation, FigureOptions())
    text = svg_text(finish(saving(figure, tmp_path / "f.svg", Look())))
    assert "It failed. Try block 3 raised." in text and text.count("No answer found") == 2
    assert "Ask again" not in text and "Raise the budget" not in text


def test_the_second_opinion_shows_where_the_first_search_found_nothing(tmp_path):
    explanation = explained("..T.D/A.W../..W../..W../..T..", "shoot", iterations=1)
    assert [result.status for result in explanation.results] == ["not-found"]
    best = explained("..T.D/A.W../..W../..W../..T..", "shoot", "exact")
    route = wording.route(best.action_names, best.results[0].actions)
    for layout in ("methods", "storyboard", "tree"):
        export_figure(explanation, tmp_path / "f.svg", layout=layout)
        assert f"RACCER found no answer. Exact search: It would after {route}" in svg_text(
            tmp_path / "f.svg"
        )
    export_figure(explanation, tmp_path / "f.svg", layout="targets", targets=["shoot"])
    assert route in svg_text(tmp_path / "f.svg")


class Tank(raccer.World):
    """No picture, and more readings than a figure lists. Only `level` ever changes."""

    name, action_names, deterministic = "tank", ("FILL", "WAIT"), True
    field_names = (*(f"gauge{number}" for number in range(29)), "level")

    def start(self, rng):
        return (0,) * 30

    def checked(self, numbers):
        return tuple(numbers)

    def step(self, state, action, rng):
        return Outcome((*state[:-1], state[-1] + 11 * (action == 0)), 0.0, False)


def tank_explanation(methods):
    world = Tank()
    agent = raccer.Agent("valve", "", "", lambda seen: np.c_[seen[:, -1] * 0 + 100, seen[:, -1]])
    return world, agent, raccer.explain(world, agent, (0,) * 30, "WAIT", methods)


def fill_up(world, agent, state, target, settings):
    return [0] * 10


def teleport(world, agent, state, target, settings):
    return raccer.At((0,) * 29 + (777,))


@pytest.mark.parametrize("size", SIZES)
def test_a_pictureless_world_and_users_methods(tmp_path, size):
    world, agent, explanation = tank_explanation([fill_up, teleport])
    export_figure(explanation, tmp_path / "f.pdf", size=size, world=world, agent=agent)
    text = check_printed(tmp_path / "f.pdf", size).text
    assert all(
        words in text for words in ("fill_up", "teleport", "level110", "level777", "FILL×10")
    )
    assert "16ofthe30values" in text
    export_figure(
        explanation, tmp_path / "f.pdf", layout="storyboard", size=size, world=world, agent=agent
    )
    assert "level110" in check_printed(tmp_path / "f.pdf", size).text


def test_only_what_changed_is_marked():
    world = Tank()
    before, after = world.start(None), (0,) * 29 + (11,)
    lines = Observations(world, [before, after]).lines(after, before)
    assert [line for line in lines if line.changed] == [("level", "11", True)]


@given(st.lists(st.integers(0, 2), min_size=1, max_size=60), st.integers(3, 23))
def test_a_storyboard_covers_every_action_in_few_steps(actions, most):
    ends = step_ends(actions, most)
    assert ends == sorted(set(ends)) and ends[0] > 0 and ends[-1] == len(actions)
    assert min(3, len(actions)) <= len(ends) <= most


def test_a_notebook_gets_a_picture_even_of_a_world_that_cannot_load(paths):
    for explanation in (paths[1], tank_explanation([fill_up])[2]):
        with Image.open(io.BytesIO(figure_png(explanation, None, None))) as image:
            assert image.format == "PNG" and np.asarray(image.convert("L")).min() < 60


def test_a_name_appears_as_typed(paths, tmp_path):
    odd = msgspec.structs.replace(paths[1].agent, name='<b>&"x')
    export_figure(msgspec.structs.replace(paths[1], agent=odd), tmp_path / "f.svg")
    assert '<b>&"x plays CHOP' in svg_text(tmp_path / "f.svg")
    rows = [["a|b", "50%_&"], ['x,"y"', "<b>"]]
    assert table_text(rows, "csv") == 'a|b,50%_&\n"x,""y""",<b>\n'
    assert table_text(rows, "markdown").splitlines()[::2] == [
        r"| a\|b | 50%\_\& |",
        r'| x,"y" | \<b\> |',
    ]
    assert r"50\%\_\& \\" in table_text(rows, "latex")


@pytest.mark.parametrize("sign", ["\x00", "\x07", "\x1b", "\uffff", "\udcff"])
def test_a_control_character_leaves_an_svg_valid(paths, tmp_path, sign):
    export_figure(paths[1], tmp_path / "f.svg", title=f"Before{sign}after")
    assert re.search("Before.{0,3}after", svg_text(tmp_path / "f.svg"))


@pytest.fixture(scope="module")
def rivals():
    """The command's own example, with the methods that it shows by default."""
    return explained(EXAMPLE_STATE, EXAMPLE_TARGET, ["raccer", "ganterfactual", "prototype"])


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_column_is_short_and_a_slides_boards_are_large(rivals, tmp_path, monkeypatch, count):
    shown, heights = msgspec.structs.replace(rivals, results=rivals.results[:count]), []
    export_figure(shown, tmp_path / "f.pdf", size="column")
    assert check_printed(tmp_path / "f.pdf", "column").height < 5

    def measure(grid, pen):
        heights.append(pen.painter.transform().mapRect(grid.area).height())

    monkeypatch.setattr(Grid, "draw_ground", measure)
    export_figure(shown, tmp_path / "f.png", size="slide", width=1280)
    assert len(heights) >= count and min(heights) >= 720 / 2


@pytest.mark.parametrize(
    ("view", "words"),
    [
        ("methods", "UP ×2 then it plays SHOOT, 64% of the time."),
        ("alternatives", "RIGHT ×2 → CHOP is more certain."),
    ],
)
def test_a_slide_says_what_each_route_does(rivals, tmp_path, view, words):
    world = raccer.load_world("gridworld")
    slide = question_slide(view, world, rivals, [worded(world, rivals, rivals.results[0])], None)
    figure = Figure(900, 450, lambda pen, area: slide.draw(pen, area, Moment(slide.last)))
    assert words in svg_text(finish(saving(figure, tmp_path / "f.svg", Look())))


def test_with_no_answer_ticked_or_found_yet_the_original_stands_alone(rivals, tmp_path):
    world, bare = raccer.load_world("gridworld"), msgspec.structs.replace(rivals, results=())
    slide = question_slide("methods", world, bare, [], None)
    for figure in (
        methods_figure(world, bare, FigureOptions()),
        Figure(900, 450, lambda pen, area: slide.draw(pen, area, Moment(0))),
    ):
        text = svg_text(finish(saving(figure, tmp_path / "f.svg", Look())))
        assert "Original It plays UP" in text and "Certainty" not in text


def test_a_footnote_mentions_only_the_marks_that_are_drawn(paths, rivals, tmp_path):
    def mentioned(explanation, count, **options):
        shown = msgspec.structs.replace(explanation, results=explanation.results[:count])
        export_figure(shown, tmp_path / "f.svg", **options)
        text = svg_text(tmp_path / "f.svg")
        return {mark for mark in ("Arrows", "outlined", "dashed", "may grow") if mark in text}

    assert paths[1].action_names[paths[1].results[0].actions[0]] == "CHOP"
    assert mentioned(paths[1], 1) == set()
    assert mentioned(paths[1], 2) == {"outlined"}
    # Small cells hold the words "may grow" without the dashes around them.
    assert mentioned(rivals, 1, size="column") == {"Arrows", "may grow"}
    assert mentioned(rivals, 3, size="column") == {"Arrows", "outlined", "dashed", "may grow"}
