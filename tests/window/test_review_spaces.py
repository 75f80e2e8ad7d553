"""Review where actions are continuous or have parts, and where the agent sees an image."""

import gymnasium as gym
import numpy as np
import pytest
from PySide6.QtCore import Qt

import raccer
from raccer.core.goals import read_target
from raccer.core.jobs import finish
from raccer_explorer.export.files import Look, saving
from raccer_explorer.paint.layout import SIZES, FigureOptions
from raccer_explorer.review import episodes
from raccer_explorer.shell.selection import first_state


class Beam(gym.Env):
    """A gust at step 4 blows it off, unless the second part of its action has leant against it."""

    observation_space = gym.spaces.Box(-20, 20, (2,))

    def __init__(self, action_space):
        self.action_space = action_space

    def see(self):
        return np.array([self.steps, self.lean], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.lean = 0, 0.0
        return self.see(), {}

    def step(self, action):
        self.steps, self.lean = self.steps + 1, self.lean + float(np.ravel(action)[-1])
        fell = self.steps == 5 and self.lean < 0.9
        over = fell or self.steps == 8
        return self.see(), 1.0, over, False, {"is_success": not fell} if over else {}


class PicturedBeam(Beam):
    observation_space = gym.spaces.Box(0, 255, (40, 40, 3), np.uint8)

    def see(self):
        return np.full((40, 40, 3), 10 * self.steps, np.uint8)


@pytest.fixture(autouse=True)
def few_episodes(monkeypatch, no_training):
    monkeypatch.setattr(episodes, "BATCH", 2)


async def reviewed(user, env, outputs):
    world = raccer.load_world(env)
    agent = raccer.load_agent(lambda rows: np.tile(outputs, (len(rows), 1)), world)
    user.stage.select(world, agent, first_state(world))
    space = user.go_to("Review")
    await user.until(lambda: space.player.chosen and space.timeline.view.graphics)
    await user.idle()
    return space


@pytest.mark.parametrize(
    ("actions", "outputs", "saving_rows"),
    [
        (gym.spaces.Box(-1, 1, (2,)), [0.25, 0.0], [2]),
        (gym.spaces.MultiDiscrete([2, 3]), [1.0, 0, 1, 0, 0], [3, 4]),
    ],
    ids=["box", "parts"],
)
def test_the_map_has_a_row_for_each_choice_and_explain_gets_the_step(
    in_window, tmp_path, actions, outputs, saving_rows
):
    async def scenario(user):
        space = await reviewed(user, Beam(actions), outputs)
        view, world = space.timeline.view, user.stage.world
        timeline = view.timeline
        assert timeline.rows == world.action_names[1:] == view.plot.lanes[-1].rows
        tried = [(n, timeline.trial_at(s, n)) for s, n in np.ndindex(5, len(timeline.rows))]
        assert sorted({row for row, trial in tried if trial and trial.met}) == saving_rows
        if isinstance(actions, gym.spaces.Box):
            [played] = [lane for lane in view.plot.lanes if lane.title == "It played"]
            heights = played.marks[0].points[1]
            # Rows count downwards, and a value in the middle of its range lies on its row.
            assert np.unique(heights[np.isfinite(heights)]) == pytest.approx([-0.105, 1])

        user.click(view.graphics.viewport(), view.place_of(2.5, saving_rows[0], timeline.map_lane))
        await user.until(lambda: space.player.playhead.playing)
        assert space.changed.run.played.ending == "goal"
        user.press(view, Qt.Key.Key_Home)
        user.click(
            space.happened.scores, space.happened.scores.places()[saving_rows[0] + 1].center()
        )
        await user.idle()
        assert [action[1] for action in space.changed.run.actions[:2]] == [1, 0]
        for size in SIZES.values():
            figure = finish(space.figures()[0].make(FigureOptions(size)))
            finish(saving(figure, tmp_path / "review.svg", Look()))
            assert timeline.rows[0] in (tmp_path / "review.svg").read_text()

        user.click(space.rescues.rescues[0])
        await user.idle()
        step, runs = space.player.scene.decisive_step, (space.happened.run, space.changed.run)
        user.click(space.rescues.explain)
        target = read_target(world.choices, user.inquiry.target)
        assert target.met([run.actions[step] for run in runs]).tolist() == [False, True]
        assert (user.stage.state.seed, user.stage.state.step) == (runs[0].played.seed, step)

    in_window(scenario)


def test_an_image_has_no_curves(in_window):
    async def scenario(user):
        space = await reviewed(user, PicturedBeam(gym.spaces.Discrete(2)), [1.0, 0.0])
        assert not space.timeline.view.timeline.curves and not space.timeline.curves.isVisible()
        assert space.changed.run.played.ending == "goal"

    in_window(scenario)
