"""The Review workspace, through clicks and keys, against plain Gymnasium loops."""

import asyncio
import json

import gymnasium as gym
import numpy as np
import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication

import raccer
from raccer.documents.reviews import Review
from raccer.simulate.episodes import Change
from raccer_explorer.review import episode_list as review_list
from raccer_explorer.review.seed_dialog import SeedDialog
from raccer_explorer.shell.selection import first_state

LEFT, DOWN, RIGHT, UP = range(4)
LAKE_POLICY = [DOWN, RIGHT, DOWN, LEFT, DOWN, 0, DOWN, 0, RIGHT, DOWN, DOWN, 0, 0, RIGHT, RIGHT, 0]
"""The shortest way, which is a poor one on slippery ice."""
Key = Qt.Key


@pytest.fixture(autouse=True)
def few_episodes(monkeypatch, no_training):
    monkeypatch.setattr(review_list, "BATCH", 8)


def plain_loop(seed, forced=None):
    """The cells, the actions and the return of the lake's episode, without the product."""
    env, forced = gym.make("FrozenLake-v1"), forced or {}
    cells, actions, total, over = [env.reset(seed=seed)[0]], [], 0, False
    while not over:
        actions.append(forced.get(len(actions), LAKE_POLICY[cells[-1]]))
        cell, reward, ended, truncated, _ = env.step(actions[-1])
        cells.append(cell)
        total, over = total + reward, ended or truncated
    return cells, tuple(actions), total


def played(run):
    return [state[0] for state in run.states], tuple(run.actions), run.total


async def review_of(user, world, agent):
    user.stage.select(world, raccer.load_agent(agent, world), first_state(world))
    user.window.show_workspace("Review")
    await settled(user)
    return user.window.workspace


async def settled(user):
    await asyncio.sleep(0.01)
    await user.idle()
    await asyncio.sleep(0.01)


async def on_the_lake(user, folder):
    np.save(folder / "table.npy", np.eye(4)[LAKE_POLICY])
    return await review_of(user, raccer.load_world("FrozenLake-v1"), folder / "table.npy")


async def type_seed(user, seed, actions="", from_explain=False):
    user.click(user.window.workspace.picking.seed)
    dialog = user.dialog(SeedDialog)
    user.type(dialog.seed, seed)
    if actions:
        user.type(dialog.given, actions)
    if from_explain:
        user.press(dialog.from_explain, Key.Key_Space)
    user.click(dialog.go)
    await settled(user)
    return dialog


async def type_goal(user, text):
    box = user.window.workspace.rescuing.goal
    user.type(box.lineEdit(), text)
    user.press(box, Key.Key_Return)
    await settled(user)


def test_the_list_is_worst_first_and_every_rescue_plays_as_in_gymnasium(in_window, tmp_path):
    async def scenario(user):
        space = await on_the_lake(user, tmp_path)
        table, subject = space.picking.table, space.subject
        user.click(space.picking.more)
        await settled(user)
        expected = sorted((plain_loop(seed)[2], seed) for seed in range(16))
        assert [(episode.total, episode.seed) for episode in table.episodes] == expected
        assert subject.episode == table.episodes[0]
        user.press(table, Key.Key_Down)
        await settled(user)
        seed = expected[1][1]
        assert played(subject.happened) == plain_loop(seed)
        assert space.heading[0].startswith(f"It fell into a hole at step {subject.episode.steps}.")
        assert space.watching.sentence.text().startswith("It could expect 0.74.")
        shown = [button for button in space.rescuing.rescues if button.isVisible()]
        assert shown
        first, card = subject.review.rescues[0].changes[0].step, space.watching.changed
        assert space.lines.playhead.position == first and card.position >= card.run.steps
        assert card.words.startswith(f"Step {first}: changed to")
        user.press(space.watching.timeline, Key.Key_Right)
        assert card.position >= first + 1 == min(space.lines.step, first + 1)
        for button in shown:
            user.click(button)
            await settled(user)
            changes = button.shown[2].changes
            forced = {step: c.action for c in changes for step in range(c.step, c.end)}
            assert played(space.watching.changed.run) == plain_loop(seed, forced)
            assert space.watching.changed.run.total == 1
            assert space.lines.playhead.playing
            assert space.watching.happened.position == space.watching.changed.position

    in_window(scenario)


def test_the_map_is_true_and_its_cells_play_by_hover_click_and_key(in_window, tmp_path):
    async def scenario(user):
        space = await on_the_lake(user, tmp_path)
        view, lines, seed = space.watching.timeline, space.lines, space.subject.episode.seed
        space.subject.show_hold(1)
        _, actions, _ = plain_loop(seed)
        for step, action in np.ndindex(len(actions), 4):
            met = plain_loop(seed, {step: action})[2] == 1
            assert view.timeline.cell_at(step, action).trial.met == met
        chosen, other = lines.chosen, (actions[1] + 1) % 4
        user.hover(view, view.cell_centre(1, other))
        await user.until(lambda: lines.hovered)
        assert played(space.watching.changed.run) == plain_loop(seed, {1: other})
        assert " at step 1: " in space.watching.sentence.text()
        QApplication.sendEvent(view, QEvent(QEvent.Type.Leave))
        await user.until(lambda: lines.hovered is None)
        assert space.watching.changed.run is chosen
        assert lines.playhead.resting and lines.step == chosen.changes[0].step
        user.click(view, view.cell_centre(0, UP))
        await settled(user)
        assert played(lines.chosen) == plain_loop(seed, {0: UP})
        for key in (Key.Key_Home, *[Key.Key_Down] * 3, Key.Key_Return):
            user.press(view, key)
        await settled(user)
        assert lines.chosen.changes == (Change(0, RIGHT),)

    in_window(scenario)


def test_taking_over_and_reviewing_that_run(in_window, tmp_path):
    async def scenario(user):
        space = await on_the_lake(user, tmp_path)
        watching, seed = space.watching, space.subject.episode.seed
        user.press(watching.timeline, Key.Key_Home)
        assert watching.happened.words == "Step 0: it played DOWN"
        assert watching.happened.run.scores[0].tolist() == [0, 1, 0, 0]
        scores = watching.happened.scores
        user.click(scores, scores.tiles()[UP].center())
        # Keys that come before the line has loaded must not be lost.
        user.press(watching.changed.picture, Key.Key_Up)
        user.press(watching.changed.picture, Key.Key_Left)
        await settled(user)
        assert played(watching.changed.run) == plain_loop(seed, {0: UP, 1: UP, 2: LEFT})
        assert (watching.changed.title, space.lines.step) == ("With your moves", 3)
        user.click(watching.adopt)
        await settled(user)
        assert space.subject.review.episode.given == 3
        assert played(space.subject.happened) == plain_loop(seed, {0: UP, 1: UP, 2: LEFT})

    in_window(scenario)


def test_a_typed_seed_actions_and_start_and_what_is_wrong_with_them(in_window, tmp_path):
    async def scenario(user):
        space = await on_the_lake(user, tmp_path)
        before = space.subject.review
        refusals = (("x", "", "whole number"), ("1", "JUMP", "JUMP"), ("1", "1 " * 200, "outlast"))
        for seed, actions, cause in refusals:
            dialog = await type_seed(user, seed, actions)
            assert cause in dialog.message.text()
            dialog.reject()
            assert space.subject.review is before
        await type_seed(user, "1234", "up, 3 Left")
        assert played(space.subject.happened) == plain_loop(1234, {0: UP, 1: UP, 2: LEFT})
        assert space.subject.episode in space.picking.table.episodes
        assert space.picking.tally.text().split()[:2] == ["8", "played"]
        user.stage.edit((10,))
        await type_seed(user, "5", from_explain=True)
        assert space.subject.happened.states[0] == (10,)

    in_window(scenario)


def test_goals_and_the_way_to_explain_and_back(in_window, tmp_path):
    async def scenario(user):
        space = await on_the_lake(user, tmp_path)
        subject, before = space.subject, space.subject.review
        for goal, cause in (("landed", "no goal in FrozenLake"), ("plays=UP@999", "past the end")):
            await type_goal(user, goal)
            assert cause in space.rescuing.refusal.text()
            assert subject.review is before
        await type_goal(user, "HOLE")
        assert (subject.review.status, space.lines.chosen) == ("already", None)
        user.pick(space.rescuing.goal, "(default)")
        await settled(user)
        assert subject.review == before
        assert space.rescuing.goal.currentText() == "reach the goal"
        assert space.lines.chosen.changes == before.rescues[0].changes

        seed, view = subject.episode.seed, space.watching.timeline
        for key in (Key.Key_Home, Key.Key_Right, Key.Key_Right):
            user.press(view, key)
        asked = space.watching.explain.text()
        user.click(space.watching.explain)
        target = user.stage.world.action_names[user.inquiry.target]
        assert (user.window.workspace, asked) == (user.window.explain, f"Why not {target} here?")
        assert user.stage.state == (plain_loop(seed)[0][2],)
        user.inquiry.set_target(RIGHT)
        past = user.window.explain.past
        assert past.isHidden()
        user.click(user.window.explain.look_back)
        await user.until(lambda: past.review and past.review.complete)
        assert past.review.goal == "plays=RIGHT@2"
        possible = any(
            LAKE_POLICY[cells[2]] == RIGHT
            for first in np.ndindex(4, 4)
            if len(cells := plain_loop(seed, dict(enumerate(first)))[0]) > 3
        )
        assert bool(past.review.rescues) == possible
        user.click(past.open)
        await settled(user)
        assert user.window.workspace is space
        assert (subject.review.goal, subject.review.rescues) == (
            "plays=RIGHT@2",
            past.review.rescues,
        )
        user.stage.edit((13,))
        assert past.isHidden()

    in_window(scenario)


def test_all_failures_are_grouped_and_a_group_narrows_the_list(in_window):
    async def scenario(user):
        world = raccer.load_world("gridworld")
        space = await review_of(user, world, "novice")
        picking, agent = space.picking, user.stage.agent
        failed = [seed for seed in range(8) if raccer.play(world, agent, seed).ending != "goal"]
        assert picking.review_all.text() == f"Review {len(failed)} failures"
        user.click(picking.review_all)
        await settled(user)
        assert sorted(seed for group in space.listing.groups for seed in group.seeds) == failed
        assert f"of {len(failed)} timeouts: CHOP" in picking.groups.item(1).text()
        assert not picking.review_all.isEnabled()
        user.press(picking.groups, Key.Key_Down)
        assert {e.seed for e in picking.table.episodes} == set(space.listing.groups[0].seeds)
        user.press(picking.groups, Key.Key_Home)
        assert len(picking.table.episodes) == 8
        assert space.figures()[-1].title == "All failures, by rescue"

        pole = raccer.load_world("CartPole-v1", max_episode_steps=5)
        await type_goal(user, "return>=-50")
        assert not space.listing.groups and not picking.groups.isVisible()
        await type_goal(user, "Reach the goal")
        assert space.subject.review.goal == "goal"
        user.stage.select(pole, raccer.load_agent(lambda rows: rows[:, :2], pole), (0, 0, 0, 0))
        assert space.subject.goal is None
        user.stage.select(world, raccer.load_agent("careful", world), first_state(world))
        assert (space.subject.review, space.listing.groups, space.figures()) == (None, [], [])
        await settled(user)
        assert space.subject.review.agent.name == "careful"
        user.stage.select(world, None, user.stage.state)
        assert (space.cover.title, space.document()) == ("No agent yet", None)

    in_window(scenario)


def test_stop_keeps_the_best_so_far_and_a_long_timeline_zooms(in_window, tmp_path):
    def leaning(rows):
        push = rows[:, 2] + 0.01 * rows[:, 3]
        return np.stack([-push, push], axis=1)

    async def scenario(user):
        world = raccer.load_world("CartPole-v1")
        user.stage.select(world, raccer.load_agent(leaning, world), first_state(world))
        user.window.show_workspace("Review")
        space = user.window.workspace
        await user.until(lambda: space.subject.review and space.subject.review.trials)
        user.click(space.rescuing.stop)
        review = space.subject.review
        await settled(user)
        assert space.subject.review is review
        assert not review.complete and "stopped early" in review.note
        assert space.rescuing.stop.text() == "Search longer"
        space.document().save(tmp_path / "stopped.json")
        assert Review.open(tmp_path / "stopped.json").trials == review.trials

        view, steps = space.watching.timeline, review.episode.steps
        for key in (Key.Key_End, Key.Key_Plus, Key.Key_Plus):
            user.press(view, key)
        assert view.span.stop == steps and len(view.span) < steps / 2
        user.press(view, Key.Key_Home)
        assert view.span.start == 0
        for _ in range(3):
            user.press(view, Key.Key_Minus)
        assert view.span is None

    in_window(scenario)


def test_a_saved_review_opens_without_its_agent_and_without_its_world(in_window, tmp_path):
    async def scenario(user):
        space, path = await on_the_lake(user, tmp_path), tmp_path / "review.json"
        review, rescued = space.subject.review, played(space.lines.chosen)
        user.click(user.window.save_button)
        user.choose_file(path)
        (tmp_path / "table.npy").unlink()
        await review_of(user, raccer.load_world("frozen-lake"), "trained")
        user.window.show_workspace("Explain")
        user.drop(path)
        await settled(user)
        assert user.window.workspace is space
        assert (user.stage.agent, user.stage.world.name) == (None, "FrozenLake-v1")
        assert "missing" in user.message
        assert (space.subject.review.rescues, space.subject.review.trials) == (
            review.rescues,
            review.trials,
        )
        assert played(space.watching.changed.run) == rescued
        assert not space.watching.explain.isVisible()
        user.click(space.watching.timeline, space.watching.timeline.cell_centre(0, UP))
        assert "only the saved rescues" in user.message

        document = json.loads(path.read_text())
        document["world"]["name"] = "NoSuchLake-v9"
        path.write_text(json.dumps(document))
        user.window.open(path)
        await settled(user)
        assert space.lines.chosen.actions == review.rescues[0].actions
        assert [choice.title for choice in space.figures()] == ["The timeline"]
        assert not space.grab().isNull()

        document["episode"]["actions"][0] = 17
        path.write_text(json.dumps(document))
        user.window.open(path)
        await settled(user)
        assert "cannot be used" in user.message
        assert space.subject.review.rescues == review.rescues

    in_window(scenario)


def test_the_sentence_of_cost_and_luck_is_whole_in_a_small_window(in_window):
    async def scenario(user):
        space = await review_of(user, raccer.load_world("gridworld"), "careful")
        await type_seed(user, "20")
        sentence = space.watching.sentence
        assert "bad luck cost" in sentence.text()
        flags = Qt.TextFlag.TextWordWrap if sentence.wordWrap() else 0
        room = sentence.contentsRect()
        needed = sentence.fontMetrics().boundingRect(room, flags, sentence.text())
        assert needed.width() <= room.width() and needed.height() <= room.height()

    in_window(scenario)
