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
from raccer_explorer.review import episodes
from raccer_explorer.review.episodes import SeedDialog
from raccer_explorer.shell.selection import first_state
from raccer_explorer.shell.workspace import ReviewRequest

LEFT, DOWN, RIGHT, UP = range(4)
LAKE_POLICY = [DOWN, RIGHT, DOWN, LEFT, DOWN, 0, DOWN, 0, RIGHT, DOWN, DOWN, 0, 0, RIGHT, RIGHT, 0]
"""The shortest way, which is a poor one on slippery ice."""
Key = Qt.Key


@pytest.fixture(autouse=True)
def few_episodes(monkeypatch, no_training):
    monkeypatch.setattr(episodes, "BATCH", 8)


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
    return [state[0] for state in run.states], tuple(run.actions), run.played.total


async def review_of(user, world, agent):
    user.stage.select(world, raccer.load_agent(agent, world), first_state(world))
    space = user.go_to("Review")
    await settled(user)
    await user.until(lambda: space.timeline.view.graphics)
    return space


def cell(view, step, row):
    return view.graphics.viewport(), view.place_of(step + 0.5, row, view.timeline.map_lane)


async def settled(user):
    await asyncio.sleep(0.01)
    await user.idle()
    await asyncio.sleep(0.01)


async def on_the_lake(user, folder):
    np.save(folder / "table.npy", np.eye(4)[LAKE_POLICY])
    return await review_of(user, raccer.load_world("FrozenLake-v1"), folder / "table.npy")


async def type_seed(user, seed, actions="", from_explain=False):
    user.click(user.window.workspace.episodes.seed)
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
    box = user.window.workspace.episodes.goal
    user.type(box.lineEdit(), text)
    user.press(box, Key.Key_Return)
    await settled(user)


def test_the_list_is_worst_first_and_every_rescue_plays_as_in_gymnasium(in_window, tmp_path):
    async def scenario(user):
        space = await on_the_lake(user, tmp_path)
        table, subject = space.episodes.table, space.subject
        user.click(space.episodes.more)
        await settled(user)
        expected = sorted((plain_loop(seed)[2], seed) for seed in range(16))
        assert [(episode.total, episode.seed) for episode in table.episodes] == expected
        assert subject.listed == table.episodes[0]
        user.press(table, Key.Key_Down)
        await settled(user)
        seed = expected[1][1]
        assert played(subject.happened) == plain_loop(seed)
        assert space.headline.lead == f"It fell into a hole at step {subject.listed.steps}."
        assert space.rescues.note.text().startswith("The best play could expect 0.74.")
        shown = [button for button in space.rescues.rescues if button.isVisible()]
        assert shown
        step = space.player.step
        assert step == min(space.happened.run.steps, space.changed.run.steps)
        user.press(space.timeline.view, Key.Key_Left)
        assert space.happened.words.startswith(f"Step {step - 1}: ")
        assert space.changed.words.startswith(f"Step {step - 1}: ")
        for button in shown:
            user.click(button)
            await settled(user)
            changes = button.changes
            forced = {step: c.action for c in changes for step in range(c.step, c.end)}
            assert played(space.changed.run) == plain_loop(seed, forced)
            assert space.changed.run.played.total == 1
            assert space.player.playhead.playing and button.isChecked()

    in_window(scenario)


def test_the_map_is_true_and_its_cells_play_by_hover_click_and_key(in_window, tmp_path):
    async def scenario(user):
        space = await on_the_lake(user, tmp_path)
        view, lines, seed = space.timeline.view, space.player, space.subject.listed.seed
        lines.show_hold(1)
        _, actions, _ = plain_loop(seed)
        for step, action in np.ndindex(len(actions), 4):
            met = plain_loop(seed, {step: action})[2] == 1
            assert view.timeline.trial_at(step, action).met == met
        chosen, before, other = lines.chosen, lines.step, (actions[1] + 1) % 4
        user.hover(*cell(view, 1, other))
        await user.until(lambda: lines.hovered)
        assert played(space.changed.run) == plain_loop(seed, {1: other})
        assert " at step 1\n" in view.readout.text()
        QApplication.sendEvent(view.graphics.viewport(), QEvent(QEvent.Type.Leave))
        await user.until(lambda: lines.hovered is None)
        assert space.changed.run is chosen
        assert not lines.playhead.playing and lines.step == before
        user.click(*cell(view, 0, UP))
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
        seed = space.subject.listed.seed
        user.press(space.timeline.view, Key.Key_Home)
        assert space.happened.words == "Step 0: it played DOWN"
        assert space.happened.run.scores[0].tolist() == [0, 1, 0, 0]
        scores = space.happened.scores
        user.click(scores, scores.places()[UP].center())
        # Keys that come before the line has loaded must not be lost.
        user.press(space.changed.picture, Key.Key_Up)
        user.press(space.changed.picture, Key.Key_Left)
        await settled(user)
        assert played(space.changed.run) == plain_loop(seed, {0: UP, 1: UP, 2: LEFT})
        assert (space.changed.title, space.player.step) == ("With your moves", 3)
        user.click(space.adopt)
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
        assert space.subject.listed in space.episodes.table.episodes
        assert space.episodes.tally.text().split()[:2] == ["8", "played"]
        user.stage.edit((10,))
        await type_seed(user, "5", from_explain=True)
        assert space.subject.happened.states[0] == (10,)

    in_window(scenario)


def test_goals_and_the_way_to_explain_and_back(in_window, tmp_path):
    async def scenario(user):
        space = await on_the_lake(user, tmp_path)
        subject, before = space.subject, space.subject.review
        for goal, cause in (("landed", "no goal here"), ("plays=UP@999", "past the end")):
            await type_goal(user, goal)
            assert cause in space.episodes.refusal.text()
            assert subject.review is before
        await type_goal(user, "HOLE")
        assert (subject.review.status, space.player.chosen) == ("already", None)
        for typed, shown, goal in (
            ("lasts>=9", "last to step 9", "lasts>=9"),
            ("Return more than  0.5", "return more than 0.50", "return>0.5"),
            ("return at least 1", "return at least 1", "return>=1"),
            ("play up at step 1", "play UP at step 1", "plays=UP@1"),
        ):
            await type_goal(user, typed)
            assert (space.episodes.goal.currentText(), subject.review.goal) == (shown, goal)
        user.pick(space.episodes.goal, "(default)")
        await settled(user)
        assert subject.review == before
        assert space.episodes.goal.currentText() == "reach the goal"
        assert space.player.chosen.changes == before.rescues[0].changes

        seed, view = subject.listed.seed, space.timeline.view
        for key in (Key.Key_Home, Key.Key_Right, Key.Key_Right):
            user.press(view, key)
        asked = space.rescues.explain.text()
        user.click(space.rescues.explain)
        target = user.stage.world.action_names[user.inquiry.target]
        assert (user.window.workspace, asked) == (user.window.explain, f"Why not {target} here?")
        assert user.stage.state == (plain_loop(seed)[0][2],)
        assert (user.stage.state.seed, user.stage.state.step) == (seed, 2)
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
        user.go_to("Explain")
        user.stage.edit((13,))
        await settled(user)
        assert past.isHidden()

    in_window(scenario)


def test_a_goal_and_a_review_last_only_as_long_as_their_world_and_agent(in_window):
    async def scenario(user):
        world = raccer.load_world("gridworld")
        space = await review_of(user, world, "novice")
        agent = user.stage.agent
        failed = [seed for seed in range(8) if raccer.play(world, agent, seed).ending != "goal"]
        assert space.subject.listed.seed in failed
        assert space.episodes.histogram.plot.lanes[0].marks[1].sides[3].sum() == len(failed)
        await type_goal(user, "Reach the goal")
        assert space.subject.goal.text == "goal"
        user.stage.select(world, raccer.load_agent("careful", world), first_state(world))
        assert (space.subject.goal, space.subject.review, space.figures()) == (None, None, [])
        await settled(user)
        # It never fails, so its worst episode is reviewed for a better return.
        assert {episode.ending for episode in space.episodes.own} == {"goal"}
        assert space.subject.review.episode.total == min(e.total for e in space.episodes.own)
        assert space.subject.review.agent.name == "careful"
        user.app.take_to_review(ReviewRequest(20))
        await settled(user)
        assert space.subject.listed == raccer.play(world, user.stage.agent, 20).record()
        user.stage.select(world, None, user.stage.state)
        assert (space.cover.title, space.document()) == ("No agent yet", None)

    in_window(scenario)


def test_the_first_episode_shows_while_the_others_are_played(in_window, monkeypatch):
    monkeypatch.setattr(episodes, "BATCH", 100_000)

    async def scenario(user):
        space = user.go_to("Review")
        await user.until(lambda: space.happened.run)
        assert space.episodes.playing and space.happened.run.states
        user.click(space.episodes.more)
        assert not space.episodes.playing

    in_window(scenario)


def test_curves_are_the_observations_of_both_runs_and_the_cursor_can_be_dragged(in_window):
    async def scenario(user):
        world = raccer.load_world("CartPole-v1", max_episode_steps=45)
        space = await review_of(user, world, lambda rows: np.outer(rows[:, 2], [-1, 1]))
        view, menu = space.timeline.view, space.timeline.curves.menu()
        assert space.timeline.curves.text() == "Curves: 2 of 4"
        menu.aboutToShow.emit()
        next(entry for entry in menu.actions() if not entry.isChecked()).trigger()
        assert space.timeline.curves.text() == "Curves: 3 of 4"
        lanes = {lane.title: lane for lane in view.plot.lanes}
        for place, run in enumerate((space.happened.run, space.changed.run)):
            env = gym.make("CartPole-v1")
            seen = [env.reset(seed=space.subject.listed.seed)[0]]
            seen += [env.step(action)[0] for action in run.actions]
            for index in view.timeline.curves:
                steps, values = lanes[world.inputs.names[index]].marks[place].points
                assert steps[-1] == run.steps
                assert np.allclose(values, np.array(seen)[steps.astype(int), index])
        port = view.graphics.viewport()
        user.click(port, view.place_of(5.4, 50))
        await settled(user)
        assert space.player.step == 5
        span = view.span
        user.drag(port, *(view.place_of(step, 50) for step in (5, 8, 12)))
        await settled(user)
        assert (space.player.step, view.span) == (12, span)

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
        user.click(space.timeline.stop)
        review = space.subject.review
        await settled(user)
        assert space.subject.review is review
        assert not review.complete and "stopped early" in review.note
        assert space.timeline.stop.text() == "Search longer"
        space.document().save(tmp_path / "stopped.json")
        assert Review.open(tmp_path / "stopped.json").trials == review.trials

        view, steps = space.timeline.view, review.episode.steps
        for key in (Key.Key_End, Key.Key_Plus, Key.Key_Plus):
            user.press(view, key)
        assert view.span[1] >= steps and np.ptp(view.span) < space.player.playhead.last / 2
        user.press(view, Key.Key_Home)
        assert view.span[0] == 0
        for _ in range(9):
            user.press(view, Key.Key_Minus)
        assert view.span == view.plot.whole

    in_window(scenario)


def test_a_saved_review_opens_without_its_agent_and_without_its_world(in_window, tmp_path):
    async def scenario(user):
        space, path = await on_the_lake(user, tmp_path), tmp_path / "review.json"
        review, rescued = space.subject.review, played(space.player.chosen)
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
        assert played(space.changed.run) == rescued
        assert not space.rescues.explain.isVisible()
        user.click(*cell(space.timeline.view, 0, UP))
        await settled(user)
        assert "only the saved rescues" in user.message

        document = json.loads(path.read_text())
        document["world"]["name"] = "NoSuchLake-v9"
        path.write_text(json.dumps(document))
        user.window.open(path)
        await settled(user)
        assert space.player.chosen.actions == review.rescues[0].actions
        assert [choice.title for choice in space.figures()] == ["The timeline"]
        assert not space.grab().isNull()

        document["episode"]["actions"][0] = 17
        path.write_text(json.dumps(document))
        user.window.open(path)
        await settled(user)
        assert "cannot be used" in user.message
        assert space.subject.review.rescues == review.rescues

    in_window(scenario)


def test_a_file_of_several_reviews_lists_them_and_searches_nothing(in_window, tmp_path):
    world = raccer.load_world("FrozenLake-v1")
    agent = raccer.load_agent("optimal", world)
    reviews = [raccer.review(world, agent, raccer.play(world, agent, seed)) for seed in (0, 1, 2)]
    path = tmp_path / "reviews.jsonl"
    path.write_text("".join(f"{review.to_json()}\n" for review in reviews))
    with pytest.raises(raccer.InputError, match="holds 3 documents"):
        Review.open(path)

    async def scenario(user):
        user.drop(path)
        await settled(user)
        space = user.window.workspace
        assert set(space.episodes.table.episodes) == {review.episode for review in reviews}
        for place, episode in enumerate(list(space.episodes.table.episodes)):
            user.press(space.episodes.table, Key.Key_Down if place else Key.Key_Home)
            await settled(user)
            assert space.subject.review.to_json() == reviews[episode.seed].to_json()
        path.write_text(path.read_text().replace('"optimal"', '"other"', 1))
        user.drop(path)
        await settled(user)
        assert "not all of one world and one agent" in user.message

    in_window(scenario)
