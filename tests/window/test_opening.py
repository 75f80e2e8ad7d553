"""From a dropped file to an explanation, and what may go wrong on the way."""

import asyncio
import json
import os
import pickle
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog
from safetensors.numpy import load_file as load_weights
from safetensors.numpy import save_file

import raccer
from raccer.core.jobs import finish
from raccer.storage.user_code import load_file
from raccer_explorer import cli
from raccer_explorer.cli import opening as command
from raccer_explorer.shell.controls import Card
from raccer_explorer.shell.dialogs import ChoiceDialog, ConsentDialog
from raccer_explorer.shell.first_question import finding_question
from raccer_explorer.window.agent_dialogs import AgentDialog
from raccer_explorer.window.agent_files import AgentFileDialog
from raccer_explorer.window.documents import last_work_path
from raccer_explorer.window.help import HelpDialog
from raccer_explorer.window.world_dialogs import arguments_text, read_arguments

pytestmark = pytest.mark.usefixtures("no_training")
KEY = Qt.Key

LADDERS = """
import pathlib, threading
import gymnasium, numpy as np

pathlib.Path(__file__).with_suffix(".ran").touch()
stuck, released = threading.Event(), threading.Event()

class Ladder(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(7)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.rung = self.steps = 0
        return 0, {}

    def step(self, action):
        self.rung = min(6, self.rung + 1) if action else max(0, self.rung - 1)
        self.steps += 1
        return self.rung, float(self.rung == 6), self.rung == 6, self.steps == 8, {}

class JammedLadder(Ladder):
    def step(self, action):
        if self.rung == 3 and pathlib.Path(__file__).with_suffix(".jam").exists():
            stuck.set()
            released.wait(600)
        return super().step(action)

def timid(seen):
    return np.where(np.reshape(seen, (-1, 1)) < 4, [0.0, 5.0], [5.0, 0.0])
"""


@pytest.fixture
def ladders(tmp_path):
    (path := tmp_path / "ladders.py").write_text(LADDERS)
    return path


@pytest.fixture
def climber(tmp_path):
    """It climbs to rung 4, and steps down from there."""
    np.save(path := tmp_path / "climber.npy", 5 * np.eye(2)[[1, 1, 1, 1, 0, 0, 0]])
    return path


def has_run(file):
    return file.with_suffix(".ran").exists()


def choose(user, dialog, title):
    [row] = [place for place, each in enumerate(dialog.choices) if each.title == title]
    spot = dialog.list.visualItemRect(dialog.list.item(row)).center()
    user.click(dialog.list.viewport(), spot)
    user.click(dialog.take)


async def answer(user):
    await user.until(lambda: user.inquiry.revealed)
    user.inquiry.playback.skip_to_end()
    await user.idle()
    return user.inquiry.explanation().results[0]


async def on_ladder(user, ladders, climber, name="Ladder"):
    user.drop(climber, ladders)
    user.click(user.dialog(ConsentDialog).run)
    choose(user, await user.opened(ChoiceDialog), name)


def test_a_pickled_table_offers_its_world_and_enter_explains_it(in_window, tmp_path):
    table = np.eye(4)[[1, 2, 1, 0, 1, 0, 1, 0, 2, 2, 1, 0, 0, 2, 2, 0]]
    course = {"env_id": "FrozenLake-v1", "slippery": False, "qtable": table}
    (path := tmp_path / "q-learning.pkl").write_bytes(pickle.dumps(course))

    async def scenario(user):
        user.drop(path)
        dialog = await user.opened(ChoiceDialog)
        assert dialog.choices[0].title.startswith("FrozenLake-v1") and dialog.choices[0].reason
        user.press(dialog.list, KEY.Key_Return)
        result = await answer(user)
        assert user.stage.world.name == "FrozenLake-v1" and result.status == "found"
        assert table[int(result.counterfactual[0])].argmax() == user.inquiry.target
        user.click(user.window.explain.build.undo)
        assert user.stage.agent.name == "careful"

    in_window(scenario)


def test_an_environment_beside_the_agent_runs_only_after_consent(in_window, ladders, climber):
    async def scenario(user):
        for consents in (False, True):
            user.drop(climber)
            choose(user, await user.opened(ChoiceDialog), "ladders.py")
            consent = user.dialog(ConsentDialog)
            assert consent.code.text() == str(ladders)
            if consents:
                user.click(consent.run)
            else:
                user.press(consent, KEY.Key_Return)
                consent.reject()
                await user.idle()
                assert not has_run(ladders)
        choose(user, await user.opened(ChoiceDialog), "Ladder")
        assert (await answer(user)).actions == (1, 1, 1)
        assert user.window.selectors.worlds.currentText() == "ladders.py:Ladder"

    in_window(scenario)


def test_a_world_and_an_agent_from_the_picker_that_says_their_code_will_run(in_window, ladders):
    async def scenario(user):
        selectors = user.window.selectors
        user.pick(selectors.worlds, "Python file")
        assert "code will run" in user.dialog(QFileDialog).windowTitle()
        user.choose_file(ladders)
        dialog = await user.opened(ChoiceDialog)
        assert {choice.title for choice in dialog.choices} == {"Ladder", "JammedLadder"}
        choose(user, dialog, "Ladder")
        await user.idle()
        user.pick(selectors.agents, "Python file")
        user.choose_file(ladders)
        assert (await answer(user)).actions == (1, 1, 1)
        assert user.stage.agent.source.endswith("ladders.py:timid")

    in_window(scenario)


def test_states_by_observation_by_step_and_by_the_clipboard(in_window, ladders, climber):
    async def scenario(user):
        await on_ladder(user, ladders, climber)
        await answer(user)
        fields, stage = user.window.explain.build.fields, user.stage

        async def rung():
            await user.idle()
            return stage.world.observe([stage.state]).item()

        assert (fields.seed.value(), fields.step.value(), await rung()) == (0, 1, 1)
        user.press(fields.step, KEY.Key_Up)
        assert await rung() == 2
        copy, paste = fields.clipboard.menu().actions()
        QGuiApplication.clipboard().clear()
        copy.trigger()
        await user.until(QGuiApplication.clipboard().text)
        assert stage.world.read_state(QGuiApplication.clipboard().text()) == stage.state
        user.type(fields.observation, "3")
        user.press(fields.observation, KEY.Key_Return)
        assert await rung() == 3 and fields.step.text() == "–"
        paste.trigger()
        assert await rung() == 2
        user.type(fields.step, "5")
        assert await rung() == 3

    in_window(scenario)


def test_naming_the_agent_and_the_actions_keeps_the_question(in_window, ladders, climber):
    async def scenario(user):
        await on_ladder(user, ladders, climber)
        before = await answer(user)
        user.click(user.window.selectors.score)
        dialog = user.dialog(AgentDialog)
        assert "mean return 0 over" in dialog.score.text()
        user.type(dialog.fields["name"], "1e3")
        user.type(dialog.actions_field, "DROP")
        user.click(dialog.apply)
        await user.idle()
        assert "2" in dialog.message.text()
        user.type(dialog.actions_field, "DROP, CLIMB")
        user.type(dialog.world_field, "max_episode_steps=30")
        user.click(dialog.apply)
        await user.idle()
        assert (await answer(user)).actions == before.actions
        explanation = user.inquiry.explanation()
        assert (explanation.agent.name, explanation.action_names) == ("1e3", ("DROP", "CLIMB"))
        assert user.stage.world.time_limit == 30

        user.stage.go_to_step(0, 1)
        await answer(user)
        user.pick(user.window.selectors.worlds, "Name the actions")
        dialog = user.dialog(AgentDialog)
        user.type(dialog.actions_field, "DOWN, UP")
        user.click(dialog.apply)
        await user.idle()
        assert user.stage.world.action_names == ("DOWN", "UP")
        assert user.stage.origin[:2] == (0, 1) and user.window.explain.look_back.isVisible()
        user.pick(user.window.selectors.agents, "Name and assumptions")
        assert user.dialog(AgentDialog).fields["name"].text() == "1e3"

    in_window(scenario)


@pytest.fixture
def unclear(tmp_path):
    """A network whose file does not name its activation, and its scores under tanh."""
    dice = np.random.default_rng(0)
    first, last = dice.normal(size=(8, 4)), dice.normal(size=(2, 8))
    tensors = {"0.weight": first, "0.bias": np.zeros(8), "2.weight": last, "2.bias": np.zeros(2)}
    save_file(tensors, path := tmp_path / "cartpole.safetensors")
    return path, lambda state: last @ np.tanh(first @ state)


async def asked(user):
    dialog = await user.opened(AgentFileDialog)
    await user.idle()
    return dialog, dialog.form


def choose_reading(user, form, label):
    [item] = form.list.findItems(label, Qt.MatchFlag.MatchFixedString)
    form.list.scrollToItem(item)
    user.click(form.list.viewport(), form.list.visualItemRect(item).center())


def test_an_open_question_is_asked_in_the_dialog_and_its_answer_remembered(in_window, unclear):
    path, scores = unclear

    def is_read_with_tanh(stage):
        found = stage.agent.scores(stage.world, [stage.state])[0]
        return found == pytest.approx(scores(stage.state), abs=1e-5)

    async def first_time(user):
        user.drop(path)
        dialog, form = await asked(user)
        assert user.stage.agent.name == "careful" and form.reading.usual
        assert form.list.topLevelItem(0).text(1).startswith("mean return")
        choose_reading(user, form, "tanh")
        user.click(dialog.take)
        await user.until(lambda: user.inquiry.asked)
        assert is_read_with_tanh(user.stage)

    async def next_time(user):
        user.drop(path)
        user.click((await user.opened(AgentFileDialog)).take)
        await user.until(lambda: user.inquiry.asked)
        assert is_read_with_tanh(user.stage)
        save_file({**load_weights(path), "2.bias": np.ones(2)}, path)
        user.pick(user.window.selectors.agents, "Open a file")
        user.choose_file(path)
        _, form = await asked(user)
        assert not any("before" in each.label for each in form.readings)

    in_window(first_time)
    in_window(next_time)


def test_a_tables_bounds_are_typed_in_the_dialog(in_window, tmp_path):
    table = np.random.default_rng(0).random((6, 6, 6, 6, 2))
    np.save(path := tmp_path / "cartpole.npy", table)

    async def scenario(user):
        user.drop(path)
        dialog, form = await asked(user)
        user.type(form.fields["low"], "[-1, -2, -1, -2]")
        user.type(form.fields["high"], "[1, 2, 1, 2]")
        user.click(dialog.take)
        await user.until(lambda: user.stage.world.name == "CartPole-v1")
        assert user.stage.agent.arguments["low"] == [-1, -2, -1, -2]

    in_window(scenario)


TWO_HEADS = """
import pathlib, torch
pathlib.Path(__file__).with_suffix(".ran").touch()

class Heads(torch.nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.body = torch.nn.Linear(inputs, 3)
        self.V, self.A = torch.nn.Linear(3, 1), torch.nn.Linear(3, 2)

    def forward(self, x):
        return self.V(self.body(x)) + self.A(self.body(x))
"""


def test_a_class_dropped_with_its_weights_runs_only_at_a_click_each_time(in_window, tmp_path):
    (tmp_path / "code").mkdir()
    (code := tmp_path / "code" / "model.py").write_text(TWO_HEADS)
    dice, shapes = np.random.default_rng(0), {"body": (3, 4), "V": (1, 3), "A": (2, 3)}
    tensors = {f"{name}.weight": dice.normal(size=shape) for name, shape in shapes.items()}
    tensors |= {f"{name}.bias": np.zeros(shape[0]) for name, shape in shapes.items()}
    save_file(tensors, weights := tmp_path / "cartpole.safetensors")

    async def scenario(user):
        user.drop(weights, code)
        dialog, form = await asked(user)
        assert dialog.choices[0].title == "CartPole-v1"
        user.type(form.fields["network"], "Heads(4)")
        user.press(form.fields["network"], KEY.Key_Return)
        user.press(dialog.list, KEY.Key_Return)
        await user.idle()
        assert not has_run(code)
        user.click(dialog.take)
        await user.until(lambda: user.inquiry.revealed and user.inquiry.explanation())
        assert user.stage.agent.arguments["network"] == f"{code}:Heads(4)"
        user.save(tmp_path / "why.json")

        code.write_text(TWO_HEADS + "\n")
        code.with_suffix(".ran").unlink()
        user.pick(user.window.selectors.worlds, "GridWorld")
        await user.idle()
        user.drop(weights)
        dialog, form = await asked(user)
        assert "before" in form.reading.label and dialog.take.text().startswith("Run the code")
        dialog.reject()
        user.drop(tmp_path / "why.json")
        assert "model.py" in user.dialog(ConsentDialog).code.text() and not has_run(code)

    in_window(scenario)


def test_a_file_with_an_agent_and_a_function_that_makes_its_world(in_window, tmp_path):
    (file := tmp_path / "both.py").write_text(
        "import gymnasium\n"
        "def make(render_mode=None): return gymnasium.make('Pendulum-v1', max_episode_steps=20)\n"
        "def scaled(seen): return seen / 8\n"
        "def agent(seen): return 2 * scaled(seen)[:, 2:]\n"
    )

    async def scenario(user):
        user.drop(file)
        user.click(user.dialog(ConsentDialog).run)
        user.click((await user.opened(ChoiceDialog)).take)
        user.click((await user.opened(AgentFileDialog)).take)
        await user.until(lambda: user.inquiry.asked)
        assert (user.stage.world.name, user.stage.agent.source) == (f"{file}:make", f"{file}:agent")
        assert user.inquiry.target.startswith("torque")

    in_window(scenario)


def test_a_huge_review_is_refused_unread(in_window, tmp_path):
    with (path := tmp_path / "review.json").open("wb") as stream:
        stream.write(b'{"format": "raccer-review", "version": 1, "note": "')
        stream.truncate(60 * 2**20)

    async def scenario(user):
        user.drop(path)
        await user.until(lambda: "over the limit" in user.message)

    in_window(scenario)


def test_a_document_and_a_demo_run_code_only_after_consent(in_window, ladders, climber, tmp_path):
    world = raccer.load_world(f"{ladders}:Ladder")
    raccer.explain(world, raccer.load_agent(climber, world), "0", 0).save(tmp_path / "why.json")
    page = {"world": "ladders.py:Ladder", "agent": "climber.npy", "state": "0", "target": 0}
    demo = {"format": "raccer-demo", "version": 1, "title": "Up"}
    (tmp_path / "up.json").write_text(json.dumps(demo | {"steps": [page | {"caption": "$length"}]}))

    def forget_run():
        ladders.write_text(ladders.read_text() + "\n")
        ladders.with_suffix(".ran").unlink()

    async def scenario(user):
        forget_run()
        user.drop(tmp_path / "why.json")
        user.click(user.dialog(ConsentDialog).without)
        await user.idle()
        assert user.inquiry.explanation().results[0].actions == (1, 1, 1, 1)
        user.drop(tmp_path / "up.json")
        user.dialog(ConsentDialog).reject()
        await user.idle()
        assert not has_run(ladders) and user.stage.agent is None
        user.drop(tmp_path / "up.json")
        user.click(user.dialog(ConsentDialog).run)
        await user.until(lambda: user.window.demos.editor.words.caption == "4 actions")
        user.click(user.window.demos.card.explore)
        await user.until(lambda: user.stage.agent is not None)
        await answer(user)

    async def return_later(user):
        forget_run()
        user.window.documents.restore()
        await user.idle()
        assert not has_run(ladders) and "code has to run" in user.message
        user.click(user.window.notice.remedy)
        user.click(user.dialog(ConsentDialog).run)
        await user.idle()
        assert has_run(ladders) and user.stage.agent.name == "climber"

    in_window(scenario)
    in_window(return_later)


def test_typed_arguments_read_back_with_a_wrapper_that_has_its_own():
    arguments = {"wrapper": "FrameStackObservation(stack_size=4, padding_type='zero')", "a": [1, 2]}
    assert read_arguments(arguments_text(arguments)) == arguments


def test_a_missing_extra_is_one_message_with_the_command(in_window, monkeypatch):
    monkeypatch.setitem(sys.modules, "Box2D", None)
    for name in [name for name in sys.modules if name.startswith("gymnasium.envs.box2d")]:
        monkeypatch.delitem(sys.modules, name)

    async def scenario(user):
        errors = []
        user.app.jobs.failed.connect(errors.append)
        user.pick(user.window.selectors.worlds, "LunarLander")
        await user.idle()
        assert len(errors) == 1 and "pip install" in user.message
        assert user.window.selectors.worlds.currentText() == "GridWorld"

    in_window(scenario)


def test_taxi_opens_with_the_optimal_agent_and_a_question(in_window):
    async def scenario(user):
        user.pick(user.window.selectors.worlds, "Taxi")
        assert (await answer(user)).status == "found"
        assert user.window.selectors.agents.currentText() == "optimal"

    in_window(scenario)


def test_the_first_question_is_a_step_of_the_agents_episode_that_has_an_answer():
    world = raccer.load_world("MountainCar-v0")
    agent = raccer.load_agent(lambda seen: seen[:, 1:] * [-1, 0, 1], world)
    state, target, origin = finish(finding_question(world, agent))
    rollout, played = world.rollout(origin.seed), []
    for step in range(origin.step + 4):
        assert step != origin.step or rollout.state == state
        played.append(agent.action(world, rollout.state))
        rollout.step(played[-1])
    assert played[origin.step] != target == played[-1]


def test_other_worlds_work_while_one_is_stuck(in_window, ladders, climber):
    module = load_file(str(ladders))

    async def scenario(user):
        try:
            await on_ladder(user, ladders, climber, "JammedLadder")
            await answer(user)
            ladders.with_suffix(".jam").touch()
            user.window.opener.choose_agent(climber)
            await user.until(module.stuck.is_set)
            user.stage.play(1)
            user.window.grab()
            user.window.opener.explore_world("FrozenLake-v1", {})
            await user.until(lambda: user.stage.world.name == "FrozenLake-v1")
            await user.until(lambda: user.inquiry.revealed)
            user.window.opener.choose_world(f"{ladders}:Ladder", {})
            await user.until(lambda: user.stage.world.name.endswith(":Ladder"))
        finally:
            module.released.set()

    in_window(scenario)


@pytest.mark.parametrize(
    ("flags", "question"),
    [
        ("--agent hasty --target chop --iterations 20", ("gridworld", "hasty", "CHOP", None, 20)),
        (
            "--world FrozenLake-v1 --world-arg is_slippery=false --agent optimal --agent-arg "
            "name=best --episode 3 --step 2 --target left --method exact",
            ("FrozenLake-v1", "best", "LEFT", (3, 2), 300),
        ),
        ("--world Taxi-v4 --state 328 --target 0", ("Taxi-v4", "optimal", "SOUTH", None, 300)),
    ],
)
def test_the_commands_flags_open_the_window_on_their_question(
    in_window, monkeypatch, flags, question
):
    started = []
    monkeypatch.setattr(command, "run_window", lambda *given: started.extend(given))
    with suppress(SystemExit):
        cli.main(flags.split())
    selection, begin = started

    async def scenario(user):
        user.stage.select(*selection)
        begin(user.window)
        await user.until(lambda: user.inquiry.revealed and user.inquiry.explanation())
        found, origin = user.inquiry.explanation(), user.stage.origin
        named = found.world.name, found.agent.name, found.target_name
        assert (*named, origin and origin[:2], found.settings.iterations) == question

    in_window(scenario)


CLOSE_WHEN_STUCK = """
import sys
from PySide6.QtCore import QTimer
from raccer.storage.user_code import load_file
from raccer_explorer import cli
from raccer_explorer.cli import opening

def run_until_stuck(selection, begin, run=opening.run_window):
    def begin_and_close(window):
        begin(window)
        assert load_file(sys.argv[1]).stuck.wait(60)
        QTimer.singleShot(200, window.close)
    run(selection, begin_and_close)

load_file(sys.argv[1])
opening.PATIENCE_SECONDS, opening.run_window = 0, run_until_stuck
cli.main(["--world", f"{sys.argv[1]}:JammedLadder", "--agent", sys.argv[2]])
"""


def test_a_world_that_sticks_while_it_loads_gets_a_window_that_closes(ladders, climber):
    ladders.with_suffix(".jam").touch()
    command = [sys.executable, "-c", CLOSE_WHEN_STUCK, ladders, climber]
    assert subprocess.run(command, timeout=120).returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_exits_2_and_mentions_export():
    unset = ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE")
    bare = {key: value for key, value in os.environ.items() if key not in unset}
    run = subprocess.run(
        [sys.executable, "-m", "raccer_explorer"], env=bare, capture_output=True, text=True
    )
    assert run.returncode == 2 and "--export" in run.stderr and "einstall" not in run.stderr


def test_an_error_covers_no_card(in_window, tmp_path):
    (path := tmp_path / "notes.docx").write_bytes(b"PK")

    async def scenario(user):
        window = user.window

        def boxes():
            cards = [card for card in window.findChildren(Card) if card.isVisible()]
            return [QRect(card.mapTo(window, QPoint()), card.size()) for card in cards]

        await user.idle()
        before = boxes()
        user.drop(path)
        await asyncio.sleep(0.05)
        assert "notes.docx is not a kind of file" in user.message
        assert not any(box.intersects(window.notice.geometry()) for box in boxes())
        user.click(window.notice.close_button)
        await user.until(lambda: boxes() == before)

    in_window(scenario)


@pytest.mark.parametrize("restoring", [True, False])
def test_last_work_that_cannot_be_restored_is_kept(in_window, data_folder, restoring):
    last_work_path().write_text(newer := '{"format": "raccer-explanation", "version": 99}')

    async def scenario(user):
        if restoring:
            user.window.documents.restore()
        await user.until(lambda: user.message)
        [kept] = data_folder.glob("last-work-*.json")
        assert kept.read_text() == newer
        assert str(kept) in user.message and "newer release" in user.message
        await user.until(last_work_path().exists)

    in_window(scenario)


def test_an_unusable_data_folder_is_one_message(in_window, tmp_path, monkeypatch):
    # Too long a name fails for every user, as a folder that cannot be entered does for most.
    monkeypatch.setenv("RACCER_HOME", str(tmp_path / ("x" * 300)))

    async def scenario(user):
        user.window.documents.restore()
        await answer(user)
        user.window.documents.autosave.flush()
        assert "will not be restored" in user.message and not user.window.notice.details
        user.window.demos.others.menu().aboutToShow.emit()
        user.pick(user.window.selectors.agents, "hasty")
        await user.idle()
        user.save(tmp_path / "why.json")
        assert raccer.Explanation.open(tmp_path / "why.json").agent.name == "hasty"

    in_window(scenario)


def test_f1_has_the_glossary_and_the_keys_of_the_workspace_in_front(in_window):
    async def scenario(user):
        user.press(user.window, KEY.Key_F1)
        page = user.dialog(HelpDialog)
        assert "Counterfactual" in page.glossary.toPlainText()
        assert all(key in page.keys.toPlainText() for key in (*user.window.explain.keys, "Ctrl+E"))

    in_window(scenario)


def test_save_and_present_act_on_the_workspace_in_front(in_window):
    async def scenario(user):
        window = user.window
        window.show_workspace("Digits")
        user.click(window.save_button)
        assert user.message == "This page has nothing to save."
        user.click(window.present_button)
        assert window.isFullScreen() and not window.tabs["Explain"].isVisible()
        await user.until(lambda: window.presentation.words.title.startswith("The digit is read"))
        user.press(window.presentation, KEY.Key_Escape)
        assert not window.isFullScreen() and window.tabs["Explain"].isVisible()

    in_window(scenario)


SEVERAL = """
import gymnasium
from gymnasium import spaces

class Narrow(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)

class Broken(gymnasium.Env):
    def __init__(self):
        raise RuntimeError("no simulator")

class Tall(gymnasium.Env):
    def __init__(self):
        self.observation_space, self.action_space = spaces.Discrete(7), spaces.Discrete(2)

for kind in (Narrow, Tall):
    pass
"""


def test_of_a_files_environments_the_one_that_fits_the_agent_is_selected(in_window, climber):
    (file := climber.with_name("several.py")).write_text(SEVERAL)

    async def scenario(user):
        user.drop(climber, file)
        user.click(user.dialog(ConsentDialog).run)
        dialog = await user.opened(ChoiceDialog)
        await user.idle()
        assert [choice.title for choice in dialog.choices] == ["Tall", "Narrow", "Broken"]
        assert dialog.list.currentRow() == 0 and "fit climber.npy" in dialog.choices[0].reason

    in_window(scenario)


def test_an_agent_that_never_changes_its_action_is_asked_what_has_an_answer(tmp_path):
    table = np.tile([0.5, 1.0, 0.0, 0.2], (16, 1))
    table[1] = [0, 0, 1, 0]
    np.save(tmp_path / "down.npy", table)
    world = raccer.load_world("FrozenLake-v1", is_slippery=False)
    question = finish(finding_question(world, raccer.load_agent(tmp_path / "down.npy", world)))
    assert world.action_names[question.target] == "RIGHT"
