"""Each sentence is a claim, and must hold for all numbers that it can be given."""

from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import replace

import raccer
from raccer.core.choices import Actions, Pushes
from raccer.documents.demos import Claims
from raccer.documents.diagnoses import Played
from raccer.simulate.episodes import Change
from raccer.text import captions, diagnoses, reviews
from raccer.text.explanations import verdict
from raccer.text.metrics import plain_table, plain_values

STORED = Path(__file__).parent / "stored"
BOARD = "..T.D/A.W../..W../..W../..T.."
LEGS = Pushes(("hip", "knee", "ankle", "toe"), (-1,) * 4, (1,) * 4, (1, 1, 1, 0.1))


def asked(name, agent, state, target, methods="raccer", **settings):
    world = raccer.load_world(name)
    agent, settings = raccer.load_agent(agent, world), raccer.Settings(**settings)
    return world, raccer.explain(world, agent, state, target, methods, settings)


@pytest.mark.parametrize(
    ("offset", "words"),
    [
        ((0.6, 0, 0, 0), "more hip, +0.6, for 8 steps from step 279"),
        ((0.3, -0.6, 0, 0), "knee −0.6 and hip +0.3 for 8 steps from step 279"),
        ((0.3, -0.6, 0.1, 0.09), "4 pushes at once, led by toe +0.09, for 8 steps from step 279"),
    ],
)
def test_a_rescue_names_few_pushes_and_counts_many(offset, words):
    assert (
        reviews.changes_label(LEGS, [Change(279, steps=8, offset=offset)], "for {} steps") == words
    )


def test_pushes_that_were_only_counted_follow_in_full():
    stored = raccer.Review.open(STORED / "review-1.json")
    rescue = replace(stored.rescues[0], changes=(Change(2, offset=(0.3, -0.6, 0.1, 0)),))
    review = replace(stored, action_space=LEGS)
    assert reviews.details_sentence(review, rescue) == (
        "The pushes are knee −0.6, hip +0.3 and ankle +0.1."
    )


def test_a_second_rescue_does_not_deny_the_mistake_that_the_first_shows():
    stored = raccer.Review.open(STORED / "review-1.json")
    sure = replace(stored.rescues[0], verdict="mistake", chance=0.9, chance_without=0.2, runs=0)
    lucky = replace(sure, kind="smallest", verdict="luck", chance=0.22)
    review = replace(stored, rescues=(sure, lucky))
    assert reviews.verdict_sentence(review, lucky) == "Under other luck, this one gains little."


def test_a_rescue_that_ends_well_early_is_not_said_to_last():
    stored = raccer.Review.open(STORED / "review-1.json")
    rescue = replace(stored.rescues[0], ending="won", verdict="mistake")
    for more, words in ((0, f"lasted to step {len(rescue.actions)}."), (1, "won.")):
        review = replace(stored, goal=f"lasts>={len(rescue.actions) + more}", rescues=(rescue,))
        assert reviews.rescue_sentence(review).endswith(f"it would have {words}")


def test_a_certainty_that_was_asked_for_is_not_rounded():
    _, explanation = asked(
        "frozen-lake",
        "trained",
        "0 1 0 7 12 18 20",
        "EXIT",
        "exact",
        max_actions=1,
        min_certainty=0.504,
    )
    assert explanation.results[0].note.endswith("at least 50.4% of the time.")


def test_given_actions_are_not_blamed_where_the_agent_would_fail_too():
    stored = raccer.Review.open(STORED / "review-1.json")
    lucky = replace(stored.rescues[0], verdict="luck", chance=0.05, chance_without=0.02, runs=0)
    episode = replace(stored.episode, given=stored.episode.steps)
    review = replace(stored, rescues=(lucky,), episode=episode)
    assert reviews.verdict_sentence(review, lucky).startswith("No mistake was found")


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ([9], ", playing A"),
        ([5, 4, 1], ", mostly playing A and B"),
        ([3, 1, 1, 1, 1, 1, 1, 1], ""),
    ],
)
def test_mostly_means_more_than_half(counts, words):
    played = Counter(dict(enumerate(counts)))
    assert reviews.kept_playing(Actions(tuple("ABCDEFGH")), played) == words


def test_only_nothing_is_written_as_0():
    values = (-1e-12, 0.0031, -0.00004, 0.5, 7, -1234.4)
    assert list(map(reviews.number, values)) == ["0", "0.003", "−0.00004", "0.50", "7", "−1,234"]


def test_a_bad_ending_with_a_high_return_is_not_counted_as_a_low_return():
    played = (Played(0, 5, 9.0, "fell", True), Played(1, 5, 1.0, "ended", True))
    diagnosis = replace(
        raccer.Diagnosis.open(STORED / "diagnosis-1.json"),
        endings={"fell": False, "ended": None},
        worst_return=1.0,
        played=(*played, Played(2, 5, 8.0, "ended", False)),
    )
    assert diagnoses.headline(diagnosis)[0] == (
        "It ends badly or returns 1 or less in 2 of 3 episodes."
    )
    assert "a bad ending or a return of 1 or less" in diagnoses.basis(diagnosis)


@pytest.mark.parametrize(
    ("board", "path", "settings"),
    [
        (BOARD, ["LEFT"], {"weights": (20, 1, 0.1)}),
        ("....D/A.W../..W../..W../..T..", ["UP"], {"min_certainty": 0.9}),
    ],
)
def test_a_cheap_path_that_falls_short_is_not_proved_best(board, path, settings):
    methods = [lambda *_: path, "exact"]
    _, explanation = asked("gridworld", "careful", board, "SHOOT", methods, **settings)
    own, best = explanation.results
    assert own.loss < best.loss
    assert verdict(explanation, own).label == "an answer exists"


def test_a_caption_counts_what_changed_as_the_table_does():
    world, explanation = asked("frozen-lake", "trained", "0 1 3 7 12 18 20", "EXIT")
    column = plain_values(world, explanation.state, explanation.results[0])
    row = plain_table(world, [column])[3]
    assert (row.label, row.texts) == ("Cells changed", ("2",))
    assert captions.question_facts(world, explanation).values["changed"] == "2 cells"


def test_no_answer_has_no_length_and_no_certainty():
    world, explanation = asked("gridworld", "careful", BOARD, "SHOOT", iterations=1)
    facts = captions.question_facts(world, explanation)
    assert captions.filled("$length, $changed, $certainty", facts.values) == "–, –, –"
    claims = Claims(length=(0, 3), certainty=(0.9, 1))
    assert captions.untrue_claims(claims, facts, world) == ("length", "certainty")


def test_a_piped_table_keeps_each_row_on_one_line(raccer_command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    output = raccer_command("review", "--world", "gridworld", "--agent", "novice", "--seeds", "5")[
        1
    ]
    [row] = [line for line in output.splitlines() if line.startswith("5 ")]
    assert " step " in row and row.split()[-1] == "mistake"
