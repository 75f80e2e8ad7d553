"""Episodes and reviews in the real worlds, against plain Gymnasium and hand-worked cases."""

import csv
import itertools
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from msgspec.structs import replace

import raccer
from raccer.core.choices import Actions
from raccer.core.jobs import finish
from raccer.reviews.reviewer import reviewing
from raccer.simulate.episodes import Change, States, playing_changed, replaying
from raccer.text import reviews as words
from raccer.worlds.gym.box2d import ByTape

STORED = Path(__file__).parents[1] / "stored" / "review-1.json"


def loaded(world_name, agent, **arguments):
    world = raccer.load_world(world_name, **arguments)
    return world, raccer.load_agent(agent, world)


def by_rule(name, rule, **arguments):
    world = raccer.load_world(name, **arguments)
    one_hot = np.eye(len(world.action_names))
    policy = lambda seen: one_hot[[rule(row) for row in seen.reshape(len(seen), -1)]]  # noqa: E731
    return world, raccer.Agent("rule", "", "", policy)


def plain_loop(name, seed, rule=None, actions=()):
    env, played, total, over = gymnasium.make(name), [], 0.0, False
    seen, _ = env.reset(seed=seed)
    while not over:
        played.append(actions[len(played)] if rule is None else rule(np.ravel(seen)))
        seen, reward, terminated, truncated, _ = env.step(played[-1])
        total, over = total + reward, terminated or truncated
    return tuple(played), pytest.approx(total)


RULES = {
    "FrozenLake-v1": lambda seen: [0, 3, 0, 3, 0, 0, 0, 0, 2, 1, 0, 0, 0, 2, 1, 0][int(seen[0])],
    "Blackjack-v1": lambda seen: int(seen[0] < 20),
    "CartPole-v1": lambda seen: int(seen[2] > 0),
}


@pytest.mark.parametrize("name", RULES)
def test_episodes_and_rescues_replay_in_plain_gymnasium(name):
    world, agent = by_rule(name, RULES[name])
    rescues = 0
    for seed in range(2 if name == "CartPole-v1" else 4):
        episode = raccer.play(world, agent, seed)
        assert (episode.actions, episode.total) == plain_loop(name, seed, RULES[name])
        goal = f"return>={episode.total + 5}" if name == "CartPole-v1" else None
        work = reviewing(world, agent, episode, goal, scope="rescues")
        for rescue in finish(work).rescues:
            assert (rescue.actions, rescue.total) == plain_loop(name, seed, None, rescue.actions)
            assert rescue.total > episode.total
            assert finish(playing_changed(world, agent, episode, rescue.changes)).actions == (
                rescue.actions
            )
            rescues += 1
    assert rescues


def test_cost_and_luck_by_hand():
    # One row: start, goal. DOWN, RIGHT and UP each slide right with chance 1/3, and LEFT never.
    world, agent = by_rule("FrozenLake-v1", lambda seen: 2, desc=["SG"], max_episode_steps=3)
    episode = next(
        each
        for each in (raccer.play(world, agent, seed, actions=["LEFT"]) for seed in range(20))
        if each.ending == "time limit"
    )
    review = raccer.review(world, agent, episode)
    # With 3, 2 and 1 steps left, it can expect 19/27, 15/27 and 9/27.
    assert review.expected_return == pytest.approx(19 / 27)
    assert review.costs == pytest.approx([4 / 27, 0, 0])
    assert review.luck == pytest.approx([0, -6 / 27, -9 / 27])
    assert words.skill_sentence(review) == (
        "The best play could expect 0.70. The mistakes cost 0.15, and bad luck 0.56."
    )


@pytest.mark.parametrize("name", ["gridworld", "frozen-lake"])
def test_cost_and_luck_add_up_to_the_return(name):
    world, agent = loaded(name, "novice")
    for seed in range(3):
        episode = raccer.play(world, agent, seed)
        review = raccer.review(world, agent, episode, "return>=-1000")
        assert review.status == "already" and min(review.costs) >= 0
        total = review.expected_return - sum(review.costs) + sum(review.luck)
        assert total == pytest.approx(episode.total)


def test_an_optimal_agent_falls_into_a_hole_by_luck():
    world, agent = loaded("FrozenLake-v1", "optimal")
    falls = [e for seed in range(30) if (e := raccer.play(world, agent, seed)).ending == "hole"]
    assert len(falls) >= 2
    for episode in falls:
        review = raccer.review(world, agent, episode)
        assert [rescue.verdict for rescue in review.rescues] == ["luck", "luck"]
        assert words.answer(review).startswith("Only luck would have saved it.")


def test_cells_that_a_change_does_not_touch_regrow_as_before():
    world, agent = loaded("gridworld", "novice")
    start = "....D/...../.AT../...../....."
    stays = raccer.play(world, agent, 3, start, ["LEFT"] * 12)
    chops = raccer.play(world, agent, 3, start, ["CHOP"] + ["LEFT"] * 11)
    untouched = [
        [[e.states[t][c] for c in (2, 7, 17, 22)] for t in range(13)] for e in (stays, chops)
    ]
    assert untouched[0] == untouched[1] and untouched[0][0] != untouched[0][-1]
    assert stays.states[1][12] != chops.states[1][12]


def test_a_function_is_a_goal_and_sees_the_states():
    world, agent = by_rule("FrozenLake-v1", RULES["FrozenLake-v1"], max_episode_steps=8)
    episode = raccer.play(world, agent, 1)

    def visits_the_second_cell(changed):
        assert len(changed.states) == len(changed.rewards) + 1 == changed.steps + 1
        return (1,) in changed.states

    settings = raccer.Settings(max_actions=2, simulations=50)
    review = raccer.review(world, agent, episode, visits_the_second_cell, settings)
    assert (review.status, review.goal) == ("found", "function visits_the_second_cell")
    for rescue in review.rescues:
        assert (1,) in finish(replaying(world, None, episode, rescue.actions)).states
        assert rescue.runs == 50 and rescue.chance > 0


def test_given_actions_that_lose_an_episode_are_not_called_bad_luck():
    world, agent = loaded("FrozenLake-v1", "optimal", is_slippery=False)
    review = raccer.review(world, agent, raccer.play(world, agent, 0, actions="RIGHT DOWN"))
    assert words.answer(review).endswith("the agent does about as well: the given actions lost it.")


def test_a_masked_action_is_never_part_of_a_rescue():
    world = raccer.load_world("Taxi-v4", max_episode_steps=25)
    best = raccer.load_agent("optimal", world)

    def never_drops_off(seen):
        return best.scores(world, [(int(n),) for n in np.ravel(seen)]) - 1e3 * np.eye(6)[5]

    agent = raccer.Agent("masked", "", "", never_drops_off, obeys_masks=True)
    episode = raccer.play(world, agent, 0)
    review = raccer.review(world, agent, episode)
    assert review.rescues[0].changes[0].action == 5
    for trial in review.trials:
        assert world.action_masks([episode.states[trial.step]])[0, trial.action]


def test_a_seed_repeats_and_the_note_says_when_time_ran_out():
    world, agent = by_rule("FrozenLake-v1", RULES["FrozenLake-v1"], max_episode_steps=12)
    episode = raccer.play(world, agent, 0)
    settings = raccer.Settings(simulations=40, max_actions=2)
    first, second = (raccer.review(world, agent, episode, None, settings) for _ in range(2))
    assert first == second and first.complete and "--seconds" not in first.note

    world, agent = by_rule("MountainCar-v0", lambda seen: 1)
    episode = raccer.play(world, agent, 0)
    stopped = raccer.review(world, agent, episode, None, raccer.Settings(seconds=0.05))
    assert stopped.status == "not-found" and not stopped.complete and "--seconds" in stopped.note


def test_snapshots_stay_as_they_were_and_can_be_saved(tmp_path):
    world, agent = loaded("frozen-lake", "novice")
    seen = {}

    def keep(progress):
        if isinstance(progress.detail, raccer.Review) and id(progress.detail) not in seen:
            seen[id(progress.detail)] = progress.detail, progress.detail.to_json()

    review = finish(reviewing(world, agent, raccer.play(world, agent, 1)), keep)
    assert len(seen) >= 2
    for snapshot, text in seen.values():
        assert snapshot.to_json() == text and not snapshot.complete
        snapshot.save(tmp_path / "review.json")
        assert raccer.Review.open(tmp_path / "review.json") == snapshot
    cells = {(t.step, t.action) for t in review.trials if t.steps == 1}
    assert len(cells) == review.episode.steps * len(world.action_names)
    assert review.no_return == max(t.step for t in review.trials if t.met) + 1


@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        ("landed", r"no goal here.*goal, time limit"),
        ("return>=lots", "finite number"),
        ("return>=nan", "finite number"),
        ("plays=JUMP@1", "no action 'JUMP'"),
        ("plays=CHOP@3", "past the end.*0 to 2"),
        ("plays=CHOP", "plays=ACTION@STEP"),
    ],
)
def test_a_bad_goal_names_its_cause(goal, cause):
    world, agent = loaded("gridworld", "careful")
    with pytest.raises(raccer.InputError, match=cause):
        raccer.review(world, agent, raccer.play(world, agent, 0), goal)


def test_bad_episodes_name_their_cause():
    world, agent = loaded("gridworld", "careful")
    episode = raccer.play(world, agent, 0)
    with pytest.raises(raccer.InputError, match=r"outlast.*4 were given.*after 3 steps"):
        raccer.play(world, agent, 0, actions=[*episode.actions, 0])
    with pytest.raises(raccer.InputError, match="seed is a whole number"):
        raccer.play(world, agent, -1)
    with pytest.raises(raccer.InputError, match=r"from raccer\.play"):
        raccer.review(world, agent, 0)
    with pytest.raises(raccer.InputError, match="another world"):
        raccer.review(*loaded("frozen-lake", "trained"), episode, "goal")


@pytest.mark.parametrize("text", ["LEFT up 2", "[2, 3, 2]", "['left','UP','LEFT']", "2;3\n2"])
def test_actions_as_people_type_them(text):
    episode = raccer.play(*loaded("gridworld", "careful"), 0, actions=text)
    assert (episode.actions[:3], episode.given) == ((2, 3, 2), 3)


def test_states_share_their_prefixes():
    given, states = [(7,), (7, 1), (7, 1, 0), (3, 3), (3, 3), (7,)], States(0, "")
    for state in given:
        states.append(state)
    assert list(states) == given and states[-4:-2] == given[-4:-2]


def includes(new, old):
    if isinstance(old, dict):
        return all(includes(new[key], value) for key, value in old.items() if key != "version")
    return (
        all(map(includes, new, old)) and len(new) == len(old)
        if isinstance(old, list)
        else new == old
    )


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_review_opens_whole_and_replays_without_its_agent(version):
    review = raccer.Review.open(path := STORED.with_name(f"review-{version}.json"))
    assert includes(json.loads(review.to_json()), json.loads(path.read_text()))
    world = raccer.load_world(review.world.name, **review.world.arguments)
    assert finish(replaying(world, None, review.episode)).ending == "hole"
    assert (
        finish(replaying(world, None, review.episode, review.rescues[0].actions)).ending == "goal"
    )
    assert repr(review).startswith("Episode of seed") and "Surest: " in repr(review)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda doc: doc.update(version=3), "Upgrade"),
        (lambda doc: doc["episode"]["actions"].pop(), "a reward for each"),
        (lambda doc: doc["rescues"][0]["actions"].append(9), "an action does not fit"),
        (lambda doc: doc["rescues"][0].update(chance=None), "both chances"),
        (lambda doc: doc["rescues"][0]["changes"][0].update(step=-1), "outside"),
        (lambda doc: doc["trials"][0].__setitem__(0, -1), "outside"),
        (lambda doc: doc.update(goal="fly"), "no goal"),
        (lambda doc: doc["rescues"][0]["changes"][0].update(action=None, offset=[1]), "none of"),
        (lambda doc: doc.update(luck=None), "a number for each step"),
    ],
)
def test_a_damaged_document_is_refused(damage, cause, tmp_path):
    damage(document := json.loads(STORED.read_text()))
    (tmp_path / "review.json").write_text(json.dumps(document))
    with pytest.raises(raccer.InputError, match=cause):
        raccer.Review.open(tmp_path / "review.json")


def test_a_lander_crash_of_the_reference(shared):
    pytest.importorskip("Box2D")
    with (shared / "reference" / "lander-crashes.csv").open() as stream:
        row = next(row for row in csv.DictReader(stream) if row["seed"] == "30")
    zipped = shared / "zoo" / "a2c-LunarLander-v2" / "LunarLander-v2.zip"
    world, agent = loaded("LunarLander-v3", zipped)
    episode = raccer.play(world, agent, 30)
    settings = raccer.Settings(simulations=16)
    surest, smallest = finish(
        reviewing(world, agent, episode, None, settings, scope="rescues")
    ).rescues
    assert smallest.changes == (Change(int(row["smallest_step"]), int(row["smallest_action"])),)
    assert (surest.verdict, surest.ending) == ("mistake", "landed") and surest.chance >= 0.8
    assert (surest.actions, surest.total) == plain_loop("LunarLander-v3", 30, None, surest.actions)


@pytest.mark.parametrize("arguments", [{}, {"enable_wind": True}])
def test_a_lander_wound_on_from_its_tape_goes_on_as_in_gymnasium(arguments):
    pytest.importorskip("Box2D")
    world = raccer.load_world("LunarLander-v3", **arguments)
    env, rng = gymnasium.make("LunarLander-v3", **arguments), np.random.default_rng(0)
    played = rng.integers(4, size=44).tolist()
    for first in (44, 40, 3, 41, 20):
        actions = played[:first] + rng.integers(4, size=200).tolist()
        env.reset(seed=7)
        run = world.run_in((7, *actions[:first]))
        for step, action in enumerate(actions):
            seen, *rest, _ = env.step(action)
            if step >= first:
                run.play(action)
                assert run.seen.tolist() == seen.tolist()
                assert [run.reward, run.terminated] == rest[:2]
            if any(rest[1:]):
                break
    assert isinstance(world.restorer, ByTape)


def test_a_wound_lander_keeps_its_time_limit():
    pytest.importorskip("Box2D")
    rollout = raccer.load_world("LunarLander-v3", max_episode_steps=45).rollout(7)
    for _ in range(40):
        rollout.step(2)
    for fork in (rollout.fork(), rollout.fork(), rollout.fork(1)):
        while not fork.ending:
            fork.step(0)
        assert (fork.steps, fork.ending) == (45, "time limit")


@pytest.mark.parametrize(
    ("chance", "runs", "remedy"),
    [
        (0.5, 2, "too few runs"),
        (0.0, 4, "too few runs"),
        (0.05, 64, "Only luck"),
        (0.05, 0, "No mistake was found"),
    ],
)
def test_too_few_runs_are_not_called_bad_luck(chance, runs, remedy):
    review = raccer.Review.open(STORED)
    rescue = replace(
        review.rescues[0], chance=chance, chance_without=0.0, verdict="luck", runs=runs
    )
    review = replace(review, rescues=(rescue,))
    assert remedy in words.answer(review)


def test_an_action_without_a_name_reads_as_one():
    assert words.changes_label(Actions(("4", "5")), [Change(10, 1)]) == "action 5 at step 10"


def test_a_paused_review_uses_none_of_its_seconds(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("raccer.reviews.reviewer.perf_counter", lambda: now[0])
    world, agent = loaded("gridworld", "novice")
    job = reviewing(world, agent, raccer.play(world, agent, 1), None, raccer.Settings(seconds=9))
    assert finish(job, lambda _: now.insert(0, now[0] + 3_600)).complete


def test_seconds_that_are_given_count_by_the_clock_and_the_default_does_not(monkeypatch):
    monkeypatch.setattr("raccer.reviews.reviewer.perf_counter", itertools.count(0, 3_600).__next__)
    world, agent = loaded("CartPole-v1", lambda seen: np.tile([1.0, 0.0], (len(seen), 1)))
    episode, goal = raccer.play(world, agent, 0), "return>12"
    assert raccer.review(world, agent, episode, goal).complete
    assert not raccer.review(world, agent, episode, goal, raccer.Settings(seconds=30)).complete
