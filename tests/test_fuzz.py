"""Damaged files and mistyped text are read or refused. RACCER_FUZZ=20 tries 20 times as many."""

from pathlib import Path

import pytest
from PySide6.QtGui import QImage

import raccer
from mutating import check_reader, damaged_documents, damaged_texts
from raccer.api import locating
from raccer.api.demos import Library, gathered
from raccer.api.reopening import reopen
from raccer.api.reviewing import read_actions
from raccer.cli.options import keys_and_values
from raccer.core.jobs import finish
from raccer.documents.demos import Demo, read_demo
from raccer.reviews.goals import given_goal
from raccer.text import reviews as words
from raccer_explorer.demos.pages import exporting_demo
from raccer_explorer.export.files import Look
from raccer_explorer.exporting import export_figure

STORED = Path(__file__).with_name("stored")


def draws(document, path):
    export_figure(document, path, width=200)
    assert QImage(str(path)).width() == 200


@pytest.mark.parametrize("name", ["explanation-1.json", "explanation-2.json"])
def test_an_explanation_that_opens_can_be_shown_and_saved_again(qapp, tmp_path, name):
    path = tmp_path / name

    def read(text):
        path.write_text(text)
        explanation = raccer.Explanation.open(path)
        reopen(explanation, tmp_path)
        assert str(explanation)
        draws(explanation, tmp_path / "figure.png")
        explanation.save(path)
        assert raccer.Explanation.open(path).results == explanation.results

    check_reader(read, damaged_documents((STORED / name).read_text(), 25))


def test_a_review_that_opens_can_be_shown_and_saved_again(qapp, tmp_path):
    path = tmp_path / "review.json"

    def read(text):
        path.write_text(text)
        review = raccer.Review.open(path)
        assert repr(review) and words.headline(review) and words.answer(review)
        draws(review, tmp_path / "figure.png")
        review.save(path)
        assert raccer.Review.open(path).rescues == review.rescues

    check_reader(read, damaged_documents((STORED / "review-1.json").read_text(), 35))


@pytest.mark.parametrize("name", ["demo-1.json", "demo-2.json"])
def test_a_demo_that_opens_can_be_shown_and_saved_again(qapp, tmp_path, name):
    path, shown, library = tmp_path / name, set(), Library()

    def read(text):
        path.write_text(text)
        demo = gathered(read_demo(path), tmp_path)
        demo.save(path)
        assert len(read_demo(path).pages) == len(demo.pages)
        for page in demo.pages:
            if repr(page) not in shown:
                shown.add(repr(page))
                alone = Demo(demo.title, (page,), demo.files)
                finish(exporting_demo(alone, library, tmp_path / "slide.png", Look(width=200)))

    check_reader(read, damaged_documents((STORED / name).read_text(), 25))


def test_damaged_results_are_resumed_whole_or_left_as_they_are(tmp_path):
    world = raccer.load_world("FrozenLake-v1")
    agent, path = raccer.load_agent("optimal", world), tmp_path / "rows.csv"

    def evaluate():
        rows = raccer.evaluate(world, agent, [[0], [9]], "exact", out=path)
        assert rows.records()
        return [(row.state, row.target) for row in rows]

    questions, whole = evaluate(), path.read_text()

    def read(text):
        path.write_bytes(content := text.encode(errors="replace"))
        try:
            assert evaluate() == questions
        except raccer.InputError:
            assert path.read_bytes() == content
            raise

    check_reader(read, damaged_texts([whole], 80))


def test_wrappers():
    samples = [
        "FrameStackObservation(stack_size=4, padding_type='zero')",
        "TimeLimit(50),ClipReward(-1, 1.0)",
        "gymnasium.wrappers.FlattenObservation",
        "ReshapeObservation((2, 2))",
        "StickyAction(0.25)",
    ]
    check_reader(
        lambda text: raccer.load_world("CartPole-v1", wrapper=text), damaged_texts(samples, 40)
    )


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("gridworld", ["size=4", "regrowth=0.25"]),
        ("FrozenLake-v1", ["is_slippery=False", 'desc=["SF","HG"]', "action_names=a,b,c,d"]),
    ],
)
def test_a_worlds_arguments(name, samples):
    check_reader(
        lambda text: raccer.load_world(name, **keys_and_values([text])), damaged_texts(samples, 40)
    )


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("CartPole-v1", ["array([0.01, -0.2, 0.03, 4e-1], dtype=float32)", "0 0 0 0"]),
        ("Blackjack-v1", ["(14, 10, False)", "player sum=14, dealer card=A, usable ace=no"]),
        ("Taxi-v4", ["328", "3,1,2,0"]),
        ("gridworld", ["..T.D/A.W../..W../..W../..T.."]),
    ],
)
def test_typed_observations_and_states(monkeypatch, name, samples):
    monkeypatch.setattr(locating, "MAX_STEPS_PLAYED", 10)
    world = raccer.load_world(name)
    agent = raccer.load_agent(lambda seen: [[0.0] * len(world.action_names)] * len(seen), world)
    samples = [*samples, world.write_state(world.rollout(3).state)]

    def read(text):
        try:
            state = world.read_state(text)
        except raccer.InputError:
            state = finish(locating.state_of_observation(world, agent, text))
        assert world.read_state(world.write_state(state)) == pytest.approx(state)

    check_reader(read, damaged_texts(samples, 60))


def test_an_exponent_of_any_length_is_read(monkeypatch):
    monkeypatch.setattr(locating, "MAX_STEPS_PLAYED", 10)
    world = raccer.load_world("Blackjack-v1")
    agent = raccer.load_agent(lambda seen: [[0.0, 0.0]] * len(seen), world)
    with pytest.raises(raccer.InputError, match="never saw"):
        finish(locating.state_of_observation(world, agent, "14, 1e-999999999999999999999, 0"))


def test_a_whole_number_past_64_bits_is_read_as_a_float(tmp_path):
    text = (STORED / "review-1.json").read_text().replace('"start":[0]', f'"start":[{10**30}]')
    (path := tmp_path / "review.json").write_text(text)
    assert repr(raccer.Review.open(path).episode.start) == "(1e+30,)"


def test_a_goal_reads_back_from_its_own_text():
    world = raccer.load_world("FrozenLake-v1")

    def read(text):
        goal = given_goal(world, text)
        assert given_goal(world, goal.text) == goal

    samples = [
        "goal or time limit",
        "return>=0.5",
        "return>0",
        "lasts>=9",
        "plays=LEFT@3",
        "plays=2@10",
    ]
    check_reader(read, damaged_texts(samples, 1_000))


def test_typed_actions():
    world = raccer.load_world("FrozenLake-v1")

    def read(text):
        assert set(read_actions(world, text)) <= {0, 1, 2, 3}

    check_reader(read, damaged_texts(["LEFT up, 2", "[0 1 3]", "('DOWN', 'RIGHT')"], 1_000))
