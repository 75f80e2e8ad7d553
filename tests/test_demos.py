"""The demo format, the bundled course, and slides from the command line."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

import raccer
from printing import printed_pages, svg_text
from raccer.agents.rules import holding
from raccer.api.demos import Library, gathered, packed, page_about, question_page
from raccer.core.jobs import finish
from raccer.documents import paths
from raccer.documents.demos import QUESTION_VIEWS, Claims, Demo, as_typed, demo_files, read_demo
from raccer.text.captions import filled
from raccer.whynot.tree import Replay
from raccer_assets import DEMOS
from raccer_explorer.cli import main
from raccer_explorer.demos.pages import exporting_demo, preparing
from raccer_explorer.explain.figures.making import LAYOUTS
from raccer_explorer.export.files import Look

STORED = Path(__file__).with_name("stored")
COURSE = read_demo(DEMOS / "course.json")
RISKY = {
    "view": "risk",
    "world": "gridworld",
    "agent": "careful",
    "state": "....D/..W../A.W../..W../..T..",
    "target": "SHOOT",
}
SHY = """
import pathlib, numpy as np
pathlib.Path(RAN).touch()
def shy(seen):
    return np.where(np.reshape(seen, (-1, 1)) < 4, [0.0, 5, 0, 0], [5.0, 0, 0, 0])
"""


@pytest.fixture(scope="module")
def library():
    return Library()


def written(folder, *pages, **fields):
    demo = {"format": "raccer-demo", "version": 2, "title": "Mine", "pages": pages} | fields
    (folder / "mine.json").write_text(json.dumps(demo), encoding="utf-8-sig")
    return folder / "mine.json"


def export(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code


def titled(words):
    [page] = [page for page in COURSE.pages if words in page.title]
    return page


@pytest.mark.parametrize("page", COURSE.pages, ids=lambda page: page.title)
def test_every_caption_of_the_course_is_true(qapp, library, page):
    prepared = finish(preparing(page, {}, library))
    caption = prepared.words(page).caption
    assert (page.view == "text" or page.claims != Claims()) and not prepared.untrue
    assert "$" not in caption and "–" not in caption
    assert all(words in caption for words in re.split(r"\$\w+", page.caption))


def test_the_course_is_listed_first_and_has_its_parts_in_order():
    assert demo_files()[0] == DEMOS / "course.json"
    parts = "^What is a counterfactual.*The game.*One iteration.*Exploration.*against the GAN.*Risk"
    parts += ".*impossible.*Two agents.*mistake.*luck.*diagnosis.*Summary$"
    assert re.search(parts, " ".join(page.title for page in COURSE.pages))


def test_on_ice_the_failures_are_one_and_two_cells_short(library):
    page = titled("slipping on ice")
    explanation, _ = finish(library.answering(page, library.subject(page, {})))
    failures = [end for end in explanation.results[0].endings if end.action != explanation.target]
    assert sorted(end.state[1] - end.state[0] for end in failures) == [1, 2]
    assert "one or two cells short" in page.caption


def test_the_surer_paths_are_as_their_captions_say(library):
    chopping, detour = (
        finish(library.answering(page, library.subject(page, {}))).explanation
        for page in (titled("a surer answer"), titled("round the ice"))
    )
    assert chopping.action_names[chopping.results[0].actions[-1]] == "CHOP"
    answer, ice = detour.results[0], detour.state[2:]
    assert answer.alternatives and not any(state[0] in ice for state in answer.path)
    for other in answer.alternatives:
        assert len(other.actions) < len(answer.actions) and other.uncertainty > 0


@pytest.mark.parametrize(("name", "obstacle"), [("hasty", "wall"), ("careful", "tree")])
def test_each_agent_chops_what_its_caption_says(library, name, obstacle):
    page = titled(f"where {name} chops")
    world, agent, _ = library.subject(page, {})
    layout = world.read_state(page.state)
    pieces = {cell: kind for cell, kind in world.pieces(layout) if kind != world.mover}
    chopped = {
        pieces[cell + 1]
        for cell in set(range(25)) - set(pieces)
        if agent.action(world, world.place(layout, world.mover, cell)) == world.read_action("CHOP")
    }
    assert chopped == {obstacle} and obstacle in page.caption


@pytest.mark.parametrize(
    "claim",
    [
        {"plays": "left"},
        {"status": "impossible"},
        {"uses": ["CHOP"]},
        {"avoids": ["UP"]},
        {"length": [3, 9]},
        {"certainty": [0.65, 1]},
        {"changed": [0, 1]},
        {"verdict": "better"},
        {"phase": "select"},
        {"explores": True},
        {"finding": "rule"},
        {"unreachable": ["raccer"]},
        {"ending": "goal"},
    ],
    ids=lambda claim: next(iter(claim)),
)
def test_a_false_claim_withholds_the_caption(qapp, library, tmp_path, claim):
    [page] = read_demo(written(tmp_path, RISKY | {"caption": "Trust me.", "claims": claim})).pages
    caption = finish(preparing(page, {}, library)).words(page).caption
    assert f"claim about {next(iter(claim))} is untrue" in caption
    assert "Trust me" not in caption and "It would after UP ×2" in caption


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"view": "tree"}, "view is one of search, methods, alternatives, risk, .*, not 'tree'"),
        ({"claims": {"verdict": "good"}}, "claims.verdict is one of best, better, .*not 'good'"),
        ({"settings": {"fidelity": "sum"}}, "product.*mean"),
        ({"captoin": ""}, "has no field `captoin`, only view, title, caption"),
        ({"caption": "$secret"}, r"cannot use \$secret, only \$agent"),
        ({"target": None}, "the view risk needs target"),
        ({"step": -1}, "step: Expected `int` >= 0"),
        ({"settings": {"iterations": 0}}, "20,000"),
    ],
)
def test_a_bad_page_is_named_with_what_is_allowed(tmp_path, fault, words):
    with pytest.raises(raccer.InputError, match=f"mine.json.*Page 3: .*{words}"):
        read_demo(written(tmp_path, RISKY, RISKY, RISKY | fault))


@pytest.mark.parametrize(
    ("fault", "words"),
    [({"target": "JUMP"}, "RIGHT, DOWN"), ({"methods": ["mine.py:f"]}, "one of raccer, ")],
)
def test_a_page_that_fails_to_load_is_named_too(qapp, tmp_path, capsys, fault, words):
    path = written(tmp_path, RISKY | {"view": "map"}, RISKY | fault)
    assert export(path, "--export", tmp_path / "out.pdf") == 2
    assert re.search(f"Page 2 cannot be shown.*{words}", " ".join(capsys.readouterr().err.split()))
    assert not (tmp_path / "out.pdf").exists()


@pytest.mark.parametrize(
    ("pages", "fields", "words"),
    [
        ([RISKY] * 101, {}, "limit is 100"),
        ([], {"steps": [RISKY]}, 'version 2 has "pages"'),
        ([RISKY], {"files": {"0" * 16 + "/../x.py": ""}}, "no name for a file"),
        ([RISKY], {"files": {"0" * 16 + "/x.py": ""}}, "x.py is damaged"),
    ],
)
def test_a_bad_demo_is_refused(tmp_path, pages, fields, words):
    with pytest.raises(raccer.InputError, match=words):
        read_demo(written(tmp_path, *pages, **fields))


def test_a_typed_dollar_sign_stays_as_typed():
    typed = "$5 or $US, ${x} for $route"
    assert filled(as_typed(typed), {"route": "UP"}) == "$5 or $US, ${x} for UP"
    assert as_typed(as_typed(typed)) == as_typed(typed)


def test_version_1_gives_the_captions_that_it_did(qapp, library):
    demo = read_demo(STORED / "demo-1.json")
    assert [page.view for page in demo.pages] == ["search", "risk", "alternatives"]
    captions = [finish(preparing(page, {}, library)).words(page).caption for page in demo.pages]
    assert captions[0].endswith("UP ×2 gives a clean shot. But it works only 64% of the time.")
    assert not any("withheld" in caption for caption in captions)


def test_the_command_exports_slides_and_numbered_images(qapp, tmp_path):
    assert export(STORED / "demo-2.json", "--export", tmp_path / "s.pdf", "--title", '<b>&"x') == 0
    pages = printed_pages(tmp_path / "s.pdf")
    for page, words in zip(pages, ("Select", "Thepath", "Whathappened"), strict=True):
        assert page.width / page.height == pytest.approx(16 / 9, abs=1e-3)
        assert page.smallest_type >= 11 and page.overflow <= 0
        assert words in page.text and '<b>&"x' in page.text
    text = written(tmp_path, {"view": "text", "caption": "Words alone."})
    assert export(text, "--export", tmp_path / "s.png") == 0
    with Image.open(tmp_path / "s-1.png") as image:
        assert image.size == (1920, 1080)


def test_an_agent_beside_a_written_demo_moves_into_it(qapp, tmp_path, monkeypatch):
    (here := tmp_path / "here").mkdir()
    shutil.copy(STORED / "agent-1.safetensors", here / "a.safetensors")
    (tmp_path / "private.txt").write_text("not for sharing")
    page = {"view": "map", "world": "frozen-lake", "world_arguments": {"size": 3}}
    page |= {"agent": "a.safetensors", "state": [0, 8, 1, 2, 3], "caption": "$chosen"}
    path = written(here, page, page | {"agent": "../private.txt"})
    gathered(read_demo(path), here).save(tmp_path / "sent.json")
    shutil.rmtree(here)
    monkeypatch.setenv("RACCER_HOME", str(tmp_path / "other"))
    demo = read_demo(tmp_path / "sent.json")
    assert [name.partition("/")[2] for name in demo.files] == ["a.safetensors"]
    assert finish(preparing(demo.pages[0], demo.files, Library())).facts.values["chosen"] == "EXIT"


@pytest.mark.parametrize("arguments", [{}, {"statistics": "vecnormalize.pkl"}])
def test_statistics_travel_with_their_agent(shared, tmp_path, monkeypatch, arguments):
    desk = shutil.copytree(shared / "zoo" / "ppo-MountainCar-v0", tmp_path / "desk")
    world = raccer.load_world("MountainCar-v0")
    agent = raccer.load_agent(desk / "MountainCar-v0.zip", world, **arguments)
    page = packed(page_about("game", world, agent, (-0.5, 0)), files := {}, world)
    Demo("Car", (page,), files).save(tmp_path / "car.json")
    shutil.rmtree(desk)
    monkeypatch.setenv("RACCER_HOME", str(tmp_path / "other"))
    demo = gathered(read_demo(tmp_path / "car.json"), tmp_path)
    assert Library().subject(demo.pages[0], demo.files).agent.checksum == agent.checksum


def test_a_file_past_the_limit_is_named_without_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "LIMIT_MB", 0)
    np.save(tmp_path / "q.npy", np.eye(4)[[1] * 4 + [0] * 12])
    world = raccer.load_world("FrozenLake-v1")
    explanation = raccer.explain(world, raccer.load_agent(tmp_path / "q.npy", world), "0", 0)
    page = packed(question_page("risk", explanation, ["raccer"]), files := {})
    Demo("Large", (page,), files).save(tmp_path / "large.json")
    assert not files and read_demo(tmp_path / "large.json").pages[0].agent.source == "q.npy"


def test_the_command_runs_only_the_code_that_it_is_shown(qapp, tmp_path, monkeypatch, capsys):
    ran, code = tmp_path / "ran", tmp_path / "shy.py"
    code.write_text(text := SHY.replace("RAN", repr(str(ran))))
    world = raccer.load_world("FrozenLake-v1")
    explanation = raccer.explain(world, raccer.load_agent(f"{code}:shy", world), "0", 0)
    page = packed(replace(question_page("search", explanation, ["raccer"]), step=1), files := {})
    Demo("Shy", (page,), files).save(demo := tmp_path / "shy.json")
    assert str(tmp_path) not in demo.read_text()
    monkeypatch.setenv("RACCER_HOME", str(tmp_path / "other"))
    ran.unlink()
    code.write_text(f"{text}\n# Another file of the same name.")
    for consent in ([], ["--agent", f"{code}:shy"]):
        assert export(demo, "--export", tmp_path / "s.svg", *consent) == 0
        assert not ran.exists() and "was not run" in " ".join(capsys.readouterr().err.split())
        assert "Original" in (tmp_path / "s-1.svg").read_text()
    (tmp_path / "copy").mkdir()
    (code := tmp_path / "copy" / "shy.py").write_text(text)
    assert export(demo, "--export", tmp_path / "s.svg", "--agent", f"{code}:shy") == 0
    assert ran.exists() and "Select" in (tmp_path / "s-1.svg").read_text()


ROPE = """
import gymnasium, numpy as np
from rope_settings import STRIDE

class Rope(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.knot = 0
        return np.float32([0, np.inf]), {}

    def step(self, action):
        self.knot += STRIDE * int(action)
        return np.float32([self.knot, np.inf]), 0.0, self.knot > 8, False, {}

def climb(seen):
    return np.column_stack([seen[:, 0], np.full(len(seen), 2.5)])
"""


@pytest.fixture
def rope_demo(tmp_path):
    (desk := tmp_path / "desk").mkdir()
    (desk / "rope.py").write_text(ROPE)
    (desk / "rope_settings.py").write_text("STRIDE = 1")
    world = raccer.load_world(str(desk / "rope.py"))
    agent = raccer.load_agent(f"{desk / 'rope.py'}:climb", world)
    explanation = raccer.explain(world, agent, 0, 0, "beam")
    page = packed(question_page("methods", explanation, ["beam"]), files := {})
    Demo("Rope", (page,), files).save(tmp_path / "rope.json")
    return tmp_path / "rope.json"


def test_a_page_with_an_infinite_observation_opens_again(rope_demo):
    assert read_demo(rope_demo).pages[0].answers.results[0].observation == (3, math.inf)


def test_elsewhere_a_page_names_the_module_that_it_lacks_and_where_to_put_it(rope_demo, tmp_path):
    def export_elsewhere():
        command = [sys.executable, "-m", "raccer_explorer", rope_demo, "--export", "s.svg"]
        command += ["--world", "rope.py", "--agent", "rope.py:climb"]
        environment = os.environ | {"RACCER_HOME": str(tmp_path / "home"), "COLUMNS": "999"}
        done = subprocess.run(command, cwd=other, env=environment, capture_output=True, text=True)
        assert done.returncode == 0
        return done.stderr

    (other := tmp_path / "other").mkdir()
    shutil.copy(tmp_path / "desk/rope.py", other)
    words = r"Page 1: .*No module named 'rope_settings'\. The demo holds rope\.py, .* in (.+)\."
    shutil.copy(tmp_path / "desk/rope_settings.py", re.search(words, export_elsewhere())[1])
    assert "Page 1" not in export_elsewhere()


def test_the_explored_action_wins_by_its_bonus_alone(qapp, library):
    page = titled("Exploration changes")
    values = finish(preparing(page, {}, library)).facts.values
    explanation, tree = finish(library.answering(page, library.subject(page, {})))
    (replay := Replay(tree)).seek(page.step)
    means, scores = {}, {}
    for edge in tree.node_edges[0]:
        name = explanation.action_names[tree.edge_actions[edge][-1]]
        means[name] = replay.edge_value[edge]
        bonus = 0.7 * math.sqrt(math.log(replay.node_visits[0]) / replay.edge_visits[edge])
        scores[name] = means[name] + bonus
    assert max(means, key=means.get) == values["favourite"] != values["explored"]
    assert scores[values["explored"]] == max(scores.values())


PUSHER = "def push(seen):\n    return -2 * seen[:, 1:2]\n"


@pytest.mark.parametrize("view", QUESTION_VIEWS)
def test_a_question_on_a_continuous_action_at_a_step_is_a_page(qapp, tmp_path, view):
    (tmp_path / "push.py").write_text(PUSHER)
    page = {"view": view, "world": "Pendulum-v1", "agent": "push.py:push", "episode": [0, 3]}
    page |= {"target": "torque>0.5", "caption": "$chosen; $target", "settings": {"budget": 40}}
    page["methods"] = ["beam"]
    demo, library = gathered(read_demo(written(tmp_path, page)), tmp_path), Library(trusted=True)
    subject = library.subject(demo.pages[0], demo.files)
    explanation, _ = finish(library.answering(demo.pages[0], subject))
    assert (explanation.episode, explanation.step) == (0, 3) and explanation.results[0].valid
    stored = replace(question_page(view, explanation, ["beam"]), caption=page["caption"])
    Demo("Again", (packed(stored, files := {}),), files).save(tmp_path / "again.json")
    again = read_demo(tmp_path / "again.json")
    assert again.pages[0].explanation().fact.step == 3
    for trusted in (True, False):
        finish(exporting_demo(again, Library(trusted), tmp_path / "s.svg", Look()))
        assert re.search(r"torque = \S+; torque > 0.5", svg_text(tmp_path / "s-1.svg"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_question_on_a_continuous_action_is_a_figure(qapp, tmp_path, layout):
    (tmp_path / "push.py").write_text(PUSHER)
    question = ["--world", "Pendulum-v1", "--agent", f"{tmp_path / 'push.py'}:push"]
    question += [
        "--episode",
        0,
        "--step",
        3,
        "--target",
        "torque>0.5",
        "--method",
        "beam",
        "--budget",
        40,
    ]
    assert export(*question, "--layout", layout, "--export", tmp_path / "f.svg") == 0
    assert "Why not torque > 0.5?" in svg_text(tmp_path / "f.svg")


@pytest.mark.parametrize(
    "arguments",
    [{"wrapper": "planted.Wrap"}, {"config": {"other_vehicles_type": "planted.Car"}}],
    ids=["wrapper", "config"],
)
def test_naming_a_world_is_no_consent_to_what_its_arguments_import(
    qapp, tmp_path, monkeypatch, capsys, arguments
):
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    name = "FrozenLake-v1" if "wrapper" in arguments else "highway-fast-v0"
    page = {"view": "game", "world": name, "world_arguments": arguments, "agent": "optimal"}
    assert export(written(tmp_path, page), "--world", name, "--export", tmp_path / "s.svg") == 2
    assert "not run: planted." in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "ran").exists()


def test_the_courses_stored_diagnosis_is_what_the_agent_does():
    [start], [rule] = (titled(words).diagnosis.findings for words in ("failures share", "a rule"))
    world, seeds = raccer.load_world("gridworld"), titled("a rule").diagnosis.test_seeds
    plain, ruled = (
        raccer.load_agent("novice", world, **more) for more in ({}, {"rule": rule.rule})
    )
    for seed in seeds[::5]:
        before, after = (raccer.play(world, agent, seed) for agent in (plain, ruled))
        failed, fails = before.ending != "goal", after.ending != "goal"
        assert (seed in rule.paired.fixed, seed in rule.paired.broken) == (
            failed > fails,
            fails > failed,
        )
        assert (seed in start.seeds) == (failed and holding(start.conditions, before.inputs[:1])[0])
    assert (len(rule.paired.fixed), len(rule.paired.broken)) == (rule.fixed, rule.broken)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_stored_demo_exports(qapp, tmp_path, version):
    demo = read_demo(STORED / f"demo-{version}.json")
    assert export(STORED / f"demo-{version}.json", "--export", tmp_path / "s.svg") == 0
    texts = [svg_text(path) for path in sorted(tmp_path.glob("s-*.svg"))]
    assert len(texts) == len(demo.pages) and not any("withheld" in text for text in texts)
    demo.save(tmp_path / "again.json")
    assert read_demo(tmp_path / "again.json") == demo


@pytest.mark.parametrize("kind", ["diagnosis", "comparison"])
def test_the_command_draws_a_stored_diagnosis_or_comparison(qapp, tmp_path, kind):
    file = STORED / f"{kind}-1.json"
    assert export(file, "--size", "column", "--export", tmp_path / "f.svg") == 0
    stored = json.loads(file.read_text())
    expected = stored["findings"][0]["text"] if kind == "diagnosis" else stored["agents"][1]["name"]
    assert " ".join(expected.split()) in svg_text(tmp_path / "f.svg")
