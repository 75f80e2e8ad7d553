"""Explain with continuous and multi-part actions, a memory, a clock, and images."""

import threading

import numpy as np
import pytest
from gymnasium.spaces import Box
from PySide6.QtCore import Qt

import raccer
from asking import headline
from raccer.core.agent import Agent
from raccer.core.choices import Actions, Parts, Pushes
from raccer.core.world import EpisodeState, Spaces

pytestmark = pytest.mark.usefixtures("no_training")
KEY = Qt.Key


class Rail(raccer.World):
    """The action's first number is added to the place."""

    name, field_names, deterministic, time_limit = "rail", ("place",), True, 12

    def __init__(self, choices):
        self._choices, self.action_names, self.callers = choices, choices.names, set()

    @property
    def choices(self):
        return self._choices

    def start(self, rng):
        return (0.0,)

    def checked(self, numbers):
        return tuple(numbers)

    def step(self, state, action, rng):
        self.callers.add(threading.current_thread())
        return raccer.Outcome((state[0] + float(np.ravel(action)[0]),), 1.0, False)


async def begin(user, world, policy, **options):
    user.inquiry.configure("raccer", raccer.Settings(iterations=20, budget=100, max_actions=6))
    user.stage.select(world, Agent("toy", "", "toy", policy, **options), (0.0,))
    await user.idle()
    return user.window.explain


def test_a_box_is_asked_about_by_a_click_a_key_or_typing(in_window):
    async def scenario(user):
        world = Rail(Pushes(("drive", "horn"), (-1, -1), (1, 1), (1, 1)))
        explain = await begin(user, world, lambda seen: np.clip(seen * [0, 0.2], -1, 1))
        ask, tracks = explain.ask, explain.ask.tracks
        assert tracks.isVisible() and not ask.bars.isVisible()
        user.click(tracks, tracks.place_of(1, 0.5))
        await user.idle()
        assert headline(user).startswith("toy plays horn = 0. Why not horn > 0.5?")
        assert "more drive ×3" in headline(user) and explain.answer.result.counterfactual == (3,)
        assert user.inquiry.results["beam"].actions == explain.answer.result.actions
        user.press(tracks, KEY.Key_Left)
        user.press(tracks, KEY.Key_Left)
        await user.idle()
        assert ask.typed.text() == "horn>0.3" and explain.answer.result.counterfactual == (2,)
        for text, refusal in (("horn", "NAME>VALUE"), ("bell>1", "no part"), ("HORN < −0.1?", "")):
            ask.typed.setText(text)
            user.press(ask.typed, KEY.Key_Return)
            assert refusal in ask.message.text() and ask.message.isVisible() == bool(refusal)
        await user.idle()
        assert explain.answer.result.counterfactual == (-1,)
        user.click(explain.watch.transport.forward)
        assert explain.watch.inspector.narration().caption == "the root · it plays horn = 0"
        explain.watch.tabs.setCurrentIndex(2)
        user.window.grab()
        user.click(explain.watch.trial.try_it)
        await user.idle()
        assert explain.answer.run.caption.startswith("✓ This time it plays horn = −0.")
        assert threading.main_thread() not in world.callers

    in_window(scenario)


def test_a_click_on_a_part_s_value_asks_for_that_value(in_window):
    def policy(seen):
        """It stands still, and opens the valve fully from place 2 on."""
        return np.array([[3, 0, 1, 0, 2 * (place >= 2)] for [place] in seen], float)

    async def scenario(user):
        explain = await begin(user, Rail(Parts(("step", "valve"), (2, 3))), policy)
        assert user.inquiry.target == "valve=1"
        user.click(explain.ask.tracks, explain.ask.tracks.place_of(1, 2))
        await user.idle()
        assert "Why not valve = 2? It would after step=1 twice" in headline(user)
        user.window.grab()

    in_window(scenario)


def test_a_step_of_an_episode_keeps_the_memory_and_the_clock(in_window, tmp_path):
    def policy(seen, memory):
        """It waits for ten steps, and then goes."""
        steps = 1 + (np.zeros((len(seen), 1)) if memory is None else memory)
        return np.hstack([np.full_like(steps, 10.5), steps]), steps

    async def scenario(user):
        world = Rail(Actions(("WAIT", "GO")))
        user.inquiry.configure("raccer", raccer.Settings(iterations=30, budget=100))
        agent = Agent("toy", "", "toy", policy, remembers=True)
        user.stage.select(world, agent, raccer.play(world, agent, 0).states[0])
        explain = user.window.explain
        assert "has a memory" in explain.build.rules and not explain.build.fields.action_buttons
        for step, needed in ((7, 3), (9, 1)):
            user.type(explain.build.fields.step, str(step))
            await user.until(lambda step=step: user.stage.state.step == step)
            await user.idle()
            user.click(explain.ask.bars, explain.ask.bars.row_area(1).center())
            await user.idle()
            assert len(explain.answer.result.actions) == needed
            assert f"step {step}, with {12 - step} steps left" in explain.build.rules
            assert user.inquiry.preferences.consequences.current[0].expected_return == 12 - step
        assert user.inquiry.explanation().step == 9
        explain.watch.tabs.setCurrentIndex(2)
        user.click(explain.watch.trial.try_it)
        await user.idle()
        assert explain.answer.run.caption == "✓ This time it plays GO."
        user.save(tmp_path / "step.json")
        user.type(explain.build.fields.step, "2")
        await user.until(lambda: user.stage.state.step == 2)
        user.window.open(tmp_path / "step.json")
        await user.idle()
        assert (user.stage.state.step, user.stage.state.memory) == (9, [[9]])

    in_window(scenario)


def test_a_path_needs_the_time_that_its_episode_has_left(in_window):
    async def scenario(user):
        world = Rail(Actions(("WAIT", "GO")))
        await begin(user, world, lambda seen: np.hstack([seen * 0 + 2.5, seen]))
        for step, status in ((8, "found"), (9, "impossible")):
            user.stage.edit((1.0,))
            user.app.take_to_explain(EpisodeState((0.0,), 0, step), 1)
            await user.idle()
            assert user.inquiry.results["beam"].status == status
            assert ("It would after GO ×3" in headline(user)) == (status == "found")

    in_window(scenario)


def test_an_agent_that_sees_images_is_answered_in_pictures_with_nothing_to_type(in_window):
    class Screen(Rail):
        spaces, field_names = Spaces(observation=Box(0, 255, (8, 8, 3), np.uint8)), ()

        def picture(self, state):
            return np.full((8, 8, 3), (50 * min(5, int(state[0])), 0, 0), np.uint8)

        def observe(self, states):
            return np.array([self.picture(state) for state in states])

        def readings(self, state):
            return ()

    def policy(seen):
        return np.array([[1, frame[0, 0, 0] / 75] for frame in seen])

    async def scenario(user):
        explain = await begin(user, Screen(Actions(("WAIT", "GO"))), policy)
        user.click(explain.ask.bars, explain.ask.bars.row_area(1).center())
        await user.idle()
        await user.until(lambda: not explain.answer.playhead.playing)
        user.window.grab()
        await user.idle()
        assert "It would after GO ×2" in headline(user)
        card = explain.answer.canvas.grab().toImage()
        assert card.pixelColor(60, card.height() // 2).name() == "#640000"
        assert explain.build.fields.observation.isHidden()
        assert explain.answers.changes_card.isHidden()

    in_window(scenario)
