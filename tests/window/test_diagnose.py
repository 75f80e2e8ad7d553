import dataclasses
import re
import shutil
import threading
import time

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

import flawed
import raccer
from agent_pages import choose_entry, export_all, open_map, turn_to
from raccer.agents.named import named_agents, user_folder
from raccer.core.jobs import Progress
from raccer.text.reports import report_html
from raccer_explorer.exporting import report_pictures
from raccer_explorer.shell.selection import first_state

CHOP, SHOOT = 4, 5


@pytest.fixture(autouse=True)
def few_seeds(monkeypatch):
    monkeypatch.setattr("raccer_explorer.diagnose.workspace.SEEDS", range(60))
    monkeypatch.setattr("raccer.diagnosis.diagnosing.REVIEWED", 0)
    monkeypatch.setattr("raccer.batch.many.every_core", lambda: 1)


def select(user, world, agent):
    user.stage.select(world, agent, first_state(world))


def asked(user):
    assert user.window.workspace is user.window.explain
    return user.stage.state, user.inquiry.target


def pick_from(user, button, start):
    (menu := button.menu()).popup(button.mapToGlobal(button.rect().center()))
    menu.setActiveAction(next(each for each in menu.actions() if each.text().startswith(start)))
    user.press(menu, Qt.Key.Key_Return)


def test_from_an_agent_to_its_rule_a_review_and_a_saved_diagnosis(in_window, tmp_path):
    callers = set()

    def watched(seen):
        callers.add(threading.current_thread())
        return flawed.one_sided(seen)

    world, agent = flawed.pair(flawed.Ridge, watched)
    expected, state = raccer.diagnose(world, agent, range(60)), first_state(world)
    rule = expected.findings[0]
    callers.clear()

    async def scenario(user):
        user.stage.select(world, agent, state)
        page = await turn_to(user, "Diagnose")
        evidence = page.evidence
        assert page.diagnosis.findings == expected.findings
        assert page.headline.lead == f"It fails in {expected.failures} of 60 episodes."
        assert f"prevents {rule.fixed} of those" in page.headline.text
        assert evidence.view.finding == rule
        assert threading.main_thread() not in callers
        assert export_all(user, tmp_path) == 2
        callers.clear()

        user.click(page.report)
        user.choose_file(tmp_path / "report.html")
        await user.idle()
        assert (tmp_path / "report.html").read_text().count("<img") == len(expected.findings) + 1

        await choose_entry(user, "Where it starts")
        assert not evidence.use.isVisible()
        user.pick(evidence.axes[1], f"y: {world.inputs.names[2]}")
        seed = rule.seeds[0]
        start = flawed.Ridge().reset(seed=seed)[0]
        await user.until(lambda: evidence.trails.graphics)
        user.click(evidence.trails.graphics.viewport(), evidence.trails.place_of(*start[1:]))
        await user.until(lambda: user.window.workspace is not page)
        await user.until(lambda: user.window.workspace.document())
        assert user.window.workspace.document().file_name == f"review-{seed}.json"

        await turn_to(user, "Diagnose")
        user.click(user.window.save_button)
        user.choose_file(tmp_path / "saved.json")
        await choose_entry(user, "A rule")
        user.click(evidence.use)
        await user.idle()
        assert user.stage.agent.arguments["rule"] == rule.rule
        assert page.diagnosis.failures == expected.failures - rule.fixed + rule.broken
        user.drop(tmp_path / "saved.json")
        await user.idle()
        assert page.diagnosis.findings == expected.findings
        assert threading.main_thread() not in callers

    in_window(scenario)


def test_an_unfinished_diagnosis_waits_for_its_agent_to_be_chosen_again(in_window, monkeypatch):
    def never_ending(self):
        while True:
            yield Progress("Waiting", 0, 1)
            time.sleep(0.01)

    monkeypatch.setattr("raccer.diagnosis.diagnosing._Diagnoser._rules", never_ending)
    world, agent = flawed.pair(flawed.Ridge, flawed.one_sided)
    other = dataclasses.replace(agent, name="other", checksum="other")

    async def scenario(user):
        select(user, world, agent)
        page = await turn_to(user, "Diagnose", wait=False)
        await user.until(lambda: "Every figure is from seeds 60 to 119" in page.gaps.text())
        await user.until(lambda: page.diagnosis.findings)
        found = page.diagnosis.findings
        select(user, world, other)
        user.pick(user.window.selectors.agents, agent.name)
        await user.idle()
        assert user.stage.agent is agent
        assert page.diagnosis.findings == found and page.again.isVisible()

    in_window(scenario)


def test_in_a_board_world_the_map_marks_where_the_rule_applies(in_window, monkeypatch):
    monkeypatch.setattr("raccer_explorer.diagnose.workspace.SEEDS", range(7))

    async def scenario(user):
        world = raccer.load_world("FrozenLake-v1", is_slippery=False, max_episode_steps=12)
        scores = raccer.load_agent("optimal", world).scores(world, [(cell,) for cell in range(16)])
        scores[14] = [0, 9, 0, 0]
        select(user, world, raccer.load_agent(scores, world))
        page = await turn_to(user, "Diagnose")
        assert page.diagnosis.findings[0].fixed == 7
        assert 14 in page.evidence.scene.marked
        user.click(page.evidence.map, page.evidence.map.cell_centre(14))
        assert asked(user) == ((14,), world.read_action("right"))

    in_window(scenario)


def test_the_map_follows_edits_lights_cells_and_leads_to_explain(in_window, tmp_path):
    async def scenario(user):
        page, world, agent = await open_map(user), user.stage.world, user.stage.agent
        assert page.view.scene.choices[1].action == CHOP
        board = page.build.board
        user.click(board, board.cell_centre(2), Qt.MouseButton.RightButton)
        await user.until(lambda: page.view.map.current)
        scene = page.view.scene
        assert scene.choices[1].action == SHOOT
        assert all(agent.action(world, c.state) == c.action for c in scene.choices.values())
        await user.idle()
        assert page.view.scene.audits.keys() == scene.choices.keys()
        user.click(page.actions_asked[SHOOT])
        assert "SHOOT in 8 of the 20 cells" in page.answer.text()
        assert export_all(user, tmp_path) == 1
        for key in (Qt.Key.Key_Right, Qt.Key.Key_Right):
            user.press(page.view, key)
        assert page.cell_title.text() == "Row 2, column 4"
        user.click(page.view, page.view.cell_centre(20))
        assert asked(user) == (world.read_state("....D/..W../..W../..W../A.T.."), SHOOT)

    in_window(scenario)


def test_a_comparison_shows_where_the_agents_disagree_and_opens_again(
    in_window, tmp_path, monkeypatch
):
    monkeypatch.setattr("raccer_explorer.diagnose.workspace.SEEDS", range(12))

    async def scenario(user):
        world, careful = user.stage.world, user.stage.agent
        hasty, page = raccer.load_agent("hasty", world), await turn_to(user, "Diagnose")
        pick_from(user, page.compare, "hasty")
        await user.idle()
        expected = raccer.compare(world, careful, hasty, range(12))
        assert page.headline.lead == str(expected).partition(" It fixes")[0]
        assert export_all(user, tmp_path) >= 2
        user.click(user.window.save_button)
        user.choose_file(tmp_path / "compared.json")
        user.stage.select(world, None, user.stage.state)
        user.click(page.cover.next_step)
        QApplication.activePopupWidget().close()
        assert not page.figures()
        user.drop(tmp_path / "compared.json")
        await user.idle()
        assert page.compared.comparison.agents == expected.agents
        user.click(page.evidence.gallery, page.evidence.gallery.areas()[1].center())
        state, target = asked(user)
        assert careful.action(world, state) != hasty.action(world, state) == target

    in_window(scenario)


def test_a_saved_comparison_carries_a_rival_that_was_trained_here(in_window, tmp_path, monkeypatch):
    monkeypatch.setattr("raccer_explorer.diagnose.workspace.SEEDS", range(4))
    world = raccer.load_world("gridworld")
    user_folder(world).mkdir(parents=True)
    shutil.copy(named_agents(world)["hasty"], user_folder(world) / "pupil.safetensors")

    async def compare(user):
        page = await turn_to(user, "Diagnose")
        pick_from(user, page.compare, "pupil")
        await user.idle()
        page.document().save(tmp_path / "compared.json")

    async def open_elsewhere(user):
        user.drop(tmp_path / "compared.json")
        await user.idle()
        page = user.window.workspace
        assert [agent.name for agent in page.compared.agents] == ["careful", "pupil"]

    in_window(compare)
    monkeypatch.setenv("RACCER_HOME", str(tmp_path / "elsewhere"))
    in_window(open_elsewhere)


def test_a_report_needs_no_network_and_keeps_names_as_text(qapp):
    name = "<script>alert(1)</script>"
    world, agent = flawed.pair(flawed.Ridge, flawed.one_sided, name=name)
    other = raccer.load_agent(flawed.steady, world)
    for document, agents in (
        (raccer.diagnose(world, agent, range(30)), [agent]),
        (raccer.compare(world, agent, other, range(12)), [agent, other]),
    ):
        html = report_html(document, report_pictures(document, world, agents))
        assert "<script" not in html and "&lt;script&gt;" in html
        sources = re.findall(r'(?:src|href)="([^;"]*)', html)
        assert set(sources) == {"data:image/png", "data:image/gif"}
        assert "data:image/png" in document._repr_html_()


def test_a_world_whose_inputs_are_not_finite_is_plotted(in_window, tmp_path):
    class Blind(flawed.Ridge):
        observation_space = flawed.Box(-np.inf, np.inf, (3,))

        def seen(self):
            return np.float32([self.place, self.wind, np.inf])

    async def scenario(user):
        select(user, *flawed.pair(Blind, flawed.one_sided))
        page = await turn_to(user, "Diagnose")
        user.pick(page.evidence.axes[0], f"x: {user.stage.world.inputs.names[2]}")
        user.window.grab()
        page.diagnosis.save(tmp_path / "blind.json")
        assert raccer.Diagnosis.open(tmp_path / "blind.json").findings == page.diagnosis.findings

    in_window(scenario)
