"""Choosing and training worlds and agents."""

import asyncio

import numpy as np
import pytest
from PySide6.QtCore import Qt

import raccer
from raccer.api.models import model_path
from raccer.whynot.training import ganterfactual, prototype
from raccer_explorer.window.agent_dialogs import TrainingDialog
from raccer_explorer.window.world_dialogs import GymnasiumDialog, RulesDialog


def test_switching_worlds_and_agents(in_window):
    async def scenario(user):
        selectors = user.window.selectors
        user.pick(selectors.agents, "hasty")
        await user.idle()
        assert user.stage.agent.name == selectors.agents.currentText() == "hasty"
        user.stage.randomise()
        await user.idle()
        left = user.stage.scene
        assert 5 < float(selectors.score.text().split()[1]) < 10
        user.pick(selectors.worlds, "Frozen Lake")
        await user.idle()
        assert (user.stage.world.name, user.stage.agent.name, len(user.inquiry.policy)) == (
            "frozen-lake",
            "trained",
            5,
        )
        user.pick(selectors.worlds, "GridWorld")
        await user.idle()
        assert user.stage.scene == left

    in_window(scenario)


def test_new_rules_and_training_that_stops_and_goes_on(in_window, data_folder):
    async def scenario(user):
        selectors = user.window.selectors
        user.pick(selectors.worlds, "Rules and name")
        rules = user.dialog(RulesDialog)
        user.type(rules.fields["size"], "4")
        user.click(rules.apply)
        await user.idle()
        assert (user.stage.world.rows, user.stage.agent.name) == (4, "optimal")
        assert selectors.worlds.currentText() == "My GridWorld"
        assert selectors.agents.findText("careful") < 0

        user.pick(selectors.agents, "Train")
        training = user.dialog(TrainingDialog)
        user.type(training.name, "careful")
        user.click(training.start)
        assert "already" in training.message.text()
        user.type(training.name, "tiny")
        user.type(training.steps, "20000")
        user.click(training.start)
        await user.until(lambda: len(training.curve) > 1)
        user.click(training.start)
        await user.idle()
        assert not list(data_folder.rglob("*.safetensors")) and training.start.text() == "Go on"
        so_far = list(training.curve)
        user.click(training.start)
        await user.until(lambda: len(training.curve) > len(so_far))
        assert training.curve[: len(so_far)] == so_far
        user.click(training.start)
        await user.idle()
        user.click(training.keep)
        await user.until(lambda: user.stage.agent.name != "optimal")
        assert selectors.agents.currentText() == "tiny"

    in_window(scenario)


def test_training_an_autoencoder_for_the_agent(in_window, monkeypatch):
    monkeypatch.setattr(prototype, "STEPS", 30)

    async def scenario(user):
        user.pick(user.window.selectors.agents, "Train")
        training = user.dialog(TrainingDialog)
        user.pick(training.kind, "This agent's autoencoder")
        user.click(training.start)
        await user.idle()
        assert (
            training.curve and model_path("prototype", user.stage.world, user.stage.agent).exists()
        )

    in_window(scenario)


def test_training_on_first_use_outlasts_edits_and_new_questions(in_window, monkeypatch):
    for module, name in (
        (prototype, "STEPS"),
        (ganterfactual, "ACTION_HEAD_STEPS"),
        (ganterfactual, "GENERATOR_STEPS"),
    ):
        monkeypatch.setattr(module, name, 40)
    seeds, train = [], ganterfactual.train
    monkeypatch.setattr(
        ganterfactual, "train", lambda *given: seeds.append(given[2]) or train(*given)
    )

    async def scenario(user):
        stage, explain = user.stage, user.window.explain
        careful = stage.agent
        stage.select(
            stage.world,
            raccer.load_agent(lambda seen: 2 * careful.policy(seen), stage.world),
            stage.state,
        )
        user.press(explain.ask.bars, Qt.Key.Key_Return)
        await user.until(lambda: seeds)
        user.click(explain.build.board, explain.build.board.cell_centre(10))
        user.inquiry.set_target(5)
        await user.idle()
        assert seeds == [0]
        assert explain.rivals[0].result.status == "found"

    in_window(scenario)


async def load_environment(user, name, arguments=""):
    user.pick(user.window.selectors.worlds, "Gymnasium")
    dialog = user.dialog(GymnasiumDialog)
    dialog.name.setCurrentText(name)
    dialog.arguments.setText(arguments)
    user.click(dialog.load)
    await user.idle()
    return dialog


@pytest.mark.parametrize("entry", ["Gymnasium", "Rules and name"])
def test_closing_a_worlds_dialog_stops_its_loading(in_window, entry):
    async def scenario(user):
        world = user.stage.world
        user.pick(user.window.selectors.worlds, entry)
        dialog = user.dialog((GymnasiumDialog, RulesDialog)[entry != "Gymnasium"])
        user.press(dialog, Qt.Key.Key_Return)
        assert dialog.message.text().startswith("Loading")
        user.click(dialog.close_button)
        await user.idle()
        assert user.stage.world is world

    in_window(scenario)


def test_a_toy_text_world_with_a_q_table(in_window, tmp_path, no_training):
    np.save(table := tmp_path / "mine.npy", np.eye(4)[[2, 1, 0, 3]])

    async def scenario(user):
        dialog = await load_environment(user, "FrozenLak-v1")
        assert "FrozenLake-v1" in dialog.message.text()
        dialog.reject()
        await load_environment(user, "FrozenLake-v1", 'desc=["SF", "FG"] is_slippery=False')
        user.pick(user.window.selectors.agents, "Open a file")
        user.choose_file(table)
        await user.idle()
        build = user.window.explain.build
        user.drag(build.board, *map(build.board.cell_centre, (0, 1)))
        await user.idle()
        assert user.stage.state == (1,) and user.inquiry.chosen == 1

    in_window(scenario)


def test_a_simulated_world_by_fields_and_by_playing(in_window):
    async def scenario(user):
        await load_environment(user, "CartPole-v1")
        stage, explain = user.stage, user.window.explain
        leaning = raccer.load_agent(lambda seen: seen[:, 2:3] * [-1, 1], stage.world)
        stage.select(stage.world, leaning, stage.state)
        fields = explain.build.fields
        for field, text in zip(fields.fields, ("0", "0", "0,01", "0"), strict=True):
            user.type(field, text)
        await user.idle()
        assert stage.state == (0, 0, 0.01, 0)
        user.type(fields.fields[0], "far")
        await user.idle()
        assert "'far'" in explain.build.message
        user.click(fields.action_buttons[1])
        await user.idle()
        assert stage.state[1] > 0
        user.press(explain.ask.bars, Qt.Key.Key_Return)
        await user.idle()
        assert explain.answer.result.valid
        assert not any(card.isVisible() for card in explain.rivals)
        assert explain.answer.result.counterfactual[2] < 0

    in_window(scenario)


def test_a_dialog_grows_to_hold_its_error(in_window):
    async def scenario(user):
        dialog = await load_environment(user, "Nothing-v1")
        await asyncio.sleep(0.05)
        assert dialog.message.height() >= dialog.message.heightForWidth(dialog.message.width())
        assert dialog.arguments.height() >= dialog.arguments.sizeHint().height()

    in_window(scenario)


def test_the_complaint_about_an_agent_goes_with_the_next_choice(in_window, tmp_path):
    async def scenario(user):
        user.window.open(tmp_path / "absent.npy")
        await user.idle()
        assert user.message
        user.pick(user.window.selectors.agents, "hasty")
        await user.idle()
        assert not user.message

    in_window(scenario)


def test_a_world_with_long_action_names_and_no_board(in_window):
    async def scenario(user):
        await load_environment(user, "Acrobot-v1")
        await asyncio.sleep(0.05)
        explain = user.window.explain
        assert explain.watch.no_tree.title == "No agent yet"
        for each in explain.build.fields.action_buttons:
            assert each.width() >= each.sizeHint().width()

    in_window(scenario)


def test_an_agent_that_loads_during_an_undo_gets_no_state_of_the_other_world(in_window):
    async def scenario(user):
        user.window.opener.choose_world("FrozenLake-v1", {})
        await user.idle()
        lake, state = user.stage.world, user.stage.state
        user.window.opener.choose_agent("optimal")
        user.stage.undo()
        assert user.stage.world.name == "gridworld"
        await user.idle()
        assert (user.stage.world, user.stage.state) == (lake, state)

    in_window(scenario)
