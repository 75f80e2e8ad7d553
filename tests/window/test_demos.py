"""Making, presenting and exporting a demo, by clicks and keys."""

import asyncio
import json
import shutil
import threading
import time

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

import raccer
from agent_pages import open_map
from printing import printed_pages
from raccer.agents.named import named_agents, user_folder
from raccer.api.demos import Library, Originals
from raccer.documents.demos import demo_files, own_folder, read_demo
from raccer_explorer.demos.model import latest_draft
from raccer_explorer.shell.dialogs import ConsentDialog

KEY, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier
pytestmark = pytest.mark.usefixtures("no_training")


async def explained(user):
    user.inquiry.set_target(5)
    user.inquiry.ask(instant=True)
    await user.idle()


async def open_tab(user, tabs, place):
    user.click(tabs, tabs.tabRect(place).center())
    await user.idle()


async def shortcut(user, key, modifiers=CONTROL):
    user.window.activateWindow()
    await asyncio.sleep(0.02)
    user.press(QApplication.focusWidget(), key, modifiers)


def views(user):
    return [page.view for page in user.window.demos.opened.demo.pages]


def test_a_demo_is_built_saved_and_given_on_another_computer(in_window, tmp_path, monkeypatch):
    world = raccer.load_world("gridworld")
    (desk := tmp_path / "desk").mkdir()
    mine = shutil.copy(named_agents(world)["careful"], desk / "mine.safetensors")
    user_folder(world).mkdir(parents=True)
    shutil.copy(named_agents(world)["hasty"], user_folder(world) / "pupil.safetensors")
    seen = []

    async def build(user):
        window, watch = user.window, user.window.explain.watch
        user.stage.select(user.stage.world, raccer.load_agent(mine, world), user.stage.state)
        await explained(user)
        for _ in range(3):
            user.click(watch.transport.forward)
        user.click(window.add_button)
        assert user.message.startswith("Added as page 1")
        await open_tab(user, watch.tabs, 2)
        await shortcut(user, KEY.Key_D)
        user.pick(window.selectors.agents, "pupil")
        await open_map(user)
        await user.idle()
        user.click(window.add_button)
        user.go_to("Demos")
        await user.idle()
        demos, strip, editor = window.demos, window.demos.strip, window.demos.editor
        assert views(user) == ["search", "risk", "map"]

        user.drag(strip, strip.page_area(2).center(), QPointF(200, 40), strip.page_area(0).center())
        assert views(user) == ["map", "search", "risk"]
        user.click(strip, strip.page_area(2).center())
        user.pick(demos.card.view, "Methods")
        await user.idle()
        user.click(editor, editor.field_areas()[1].center())
        editor.caption_field.selectAll()
        QTest.keyClicks(editor.caption_field, "$targetis $chosen?")
        assert editor.words.caption == "SHOOT is RIGHT?"
        editor.caption_field.selectAll()
        QTest.keyClicks(editor.caption_field, 'For $US <b>&"x take')
        user.click(demos.card.values["route"])
        user.press(editor.caption_field, KEY.Key_Return)
        assert editor.words.caption == 'For $US <b>&"x take RIGHT → UP → CHOP'
        user.click(editor, editor.field_areas()[0].center())
        QTest.keyClicks(editor.title_field, "Last")
        user.press(editor.title_field, KEY.Key_Escape)
        user.type(demos.name, "Week 3")
        for place in range(3):
            user.click(strip, strip.page_area(place).center())
            seen.append((editor.words.title, editor.words.caption))
        user.click(window.save_button)
        user.choose_file(tmp_path / "lecture.json")

    async def give(user):
        window = user.window
        user.drop(tmp_path / "lecture.json")
        await user.idle()
        user.click(window.present_button)
        show = window.demos.presentation()
        assert window.isFullScreen() and show.isVisible() and not window.tabs["Explain"].isVisible()
        keys = [KEY.Key_Home, KEY.Key_Space, KEY.Key_PageDown, KEY.Key_Left, KEY.Key_PageUp]
        for key, place in zip(keys, (0, 1, 2, 1, 0), strict=True):
            user.press(show, key)
            show.repaint()
            assert show.words[:2] == seen[place]
            assert place != 1 or (show.position, show.playing) == (3, False)
        user.press(show, KEY.Key_Escape)
        for entry, name in enumerate(("slides.pdf", "slide.png")):
            user.click(window.export_button)
            menu = user.dialog(QMenu)
            user.click(menu, menu.actionGeometry(menu.actions()[entry]).center())
            user.choose_file(tmp_path / name)
            await user.idle()
            assert user.message.startswith("Saved") and "Page" not in user.message

    in_window(build)
    shutil.rmtree(desk)
    assert str(tmp_path.parent) not in (tmp_path / "lecture.json").read_text()
    monkeypatch.setenv("RACCER_HOME", str(tmp_path / "elsewhere"))
    in_window(give)
    assert [title for title, _ in seen] == [
        "What pupil plays in each cell",
        "mine plays RIGHT. Why not SHOOT?",
        "Last",
    ]
    first, second, third = (page.text for page in printed_pages(tmp_path / "slides.pdf"))
    assert "Whatpupilplays" in first and "Iteration1·7nodes" in second
    assert 'For$US<b>&"xtake' in third and "Week3·3" in third
    assert len(list(tmp_path.glob("slide-[123].png"))) == 3


def test_edits_to_the_strip_are_undone_and_redone_in_turn(in_window):
    async def scenario(user):
        user.window.show_workspace("Demos")
        demos = user.window.demos
        versions = [demos.opened.demo]
        for edit in (
            lambda: user.click(demos.duplicate),
            lambda: user.press(demos.strip, KEY.Key_End, CONTROL),
            lambda: user.press(demos.strip, KEY.Key_Left, CONTROL),
            lambda: user.press(demos.strip, KEY.Key_Delete),
            lambda: user.click(demos.delete),
        ):
            edit()
            assert demos.opened.demo != versions[-1]
            versions.append(demos.opened.demo)
        assert versions[4] == versions[0] and versions[5].pages == versions[0].pages[:-1]
        for version in reversed(versions[:-1]):
            await shortcut(user, KEY.Key_Z)
            assert demos.opened.demo == version
        user.click(demos.redo)
        assert demos.opened.demo == versions[1]

    in_window(scenario)


def test_work_is_autosaved_and_an_unreadable_draft_is_left_alone(in_window):
    async def add(user):
        await explained(user)
        user.click(user.window.add_button)

    async def first(user):
        await add(user)
        await user.until(latest_draft)
        assert len(read_demo(latest_draft()).pages) == 1
        user.click(user.window.add_button)

    async def second(user):
        assert views(user) == ["search", "search"]
        draft.write_text(damaged)
        await add(user)

    async def third(user):
        user.window.show_workspace("Demos")
        assert "left as it is" in user.message and "newer release" in user.message
        user.click(user.window.demos.delete)

    in_window(first)
    [draft] = own_folder().iterdir()
    damaged = json.dumps({"format": "raccer-demo", "version": 99})
    in_window(second)
    assert draft.read_text() == damaged and len(read_demo(latest_draft()).pages) == 3
    draft.touch()
    in_window(third)
    assert draft.read_text() == damaged and len(list(own_folder().iterdir())) == 3


def test_a_demo_spares_the_board_and_outlasts_a_key_too_many(in_window):
    async def scenario(user):
        window, stage = user.window, user.stage
        before = stage.scene
        stage.edit(built := stage.world.read_state("..T../A..../..W.D/...../....."))
        window.open(demo_files()[0])
        await shortcut(user, KEY.Key_F5, Qt.KeyboardModifier.NoModifier)
        show, pages = window.demos.presentation(), window.demos.opened.demo.pages
        for _ in range(len(pages) + 2):
            user.press(show, KEY.Key_Right)
        assert show.isVisible() and show.words.title == pages[-1].title
        assert "last page" in show.words.foot
        user.press(show, KEY.Key_Left)
        assert show.words.title == pages[-2].title
        assert stage.state == built
        stage.undo()
        assert stage.scene == before

    in_window(scenario)


def test_present_steps_the_search_and_shows_its_other_views(in_window):
    async def scenario(user):
        await explained(user)
        user.click(user.window.present_button)
        show, replay = user.window.presentation, user.inquiry.playback.replay
        for key in (KEY.Key_Space, KEY.Key_PageDown, KEY.Key_Right, KEY.Key_Down, KEY.Key_PageUp):
            user.press(show, key)
            show.repaint()
        assert show.position == replay.step == 3
        user.press(show, KEY.Key_B)
        assert show.position == 31 and replay.best is not None
        user.press(show, KEY.Key_V)
        await user.until(lambda: 0 < show.position < 3)
        assert show.words.caption == "It would after RIGHT → UP → CHOP, every time."
        await shortcut(user, KEY.Key_D)
        assert views(user) == ["methods"]
        user.press(show, KEY.Key_Escape)
        assert not user.window.isFullScreen()

    in_window(scenario)


def test_present_asks_the_question_if_nobody_has(in_window):
    async def scenario(user):
        user.click(user.window.present_button)
        await user.until(lambda: user.window.presentation.slide.last == 1200)
        assert "careful plays RIGHT. Why not" in user.window.presentation.words.title

    in_window(scenario)


@pytest.mark.parametrize(
    ("workspace", "view", "title"),
    [
        ("Review", "review", "What would have saved it?"),
        ("Digits", "digits", "The digit is read as 3. Why not 8?"),
        ("Highlights", "picture", "novice"),
    ],
)
def test_present_and_add_page_take_the_workspace_in_front(in_window, workspace, view, title):
    async def scenario(user):
        window, world = user.window, user.stage.world
        user.stage.select(world, novice := raccer.load_agent("novice", world), user.stage.state)
        window.show_workspace(workspace)
        if workspace == "Review":
            from raccer_explorer.shell.workspace import ReviewRequest

            user.app.take_to_review(ReviewRequest(raccer.play(world, novice, 5)))
        await user.idle()
        await shortcut(user, KEY.Key_F5, Qt.KeyboardModifier.NoModifier)
        await user.until(lambda: window.presentation.words.title)
        window.presentation.repaint()
        assert title in (presented := window.presentation.words.title)
        user.press(window.presentation, KEY.Key_Escape)
        user.click(window.add_button)
        await user.until(lambda: views(user) == [view])
        window.demos.drafts.autosave.flush()
        window.open(latest_draft())
        await user.idle()
        assert window.demos.editor.words.title == presented
        assert not window.demos.preparer.prepared(0).stands_in

    in_window(scenario)


def test_a_demos_code_runs_only_after_consent(in_window, tmp_path, monkeypatch):
    (code := tmp_path / "mine.py").write_text(
        f"import pathlib, raccer\npathlib.Path({str(ran := tmp_path / 'ran')!r}).touch()\n"
        "mine = raccer.load_agent('careful', raccer.load_world('gridworld')).policy\n"
    )

    async def build(user):
        world = user.stage.world
        user.stage.select(world, raccer.load_agent(f"{code}:mine", world), user.stage.state)
        await explained(user)
        user.click(user.window.add_button)
        user.go_to("Demos")
        await user.idle()
        assert not user.window.demos.consent.isVisible()
        user.window.documents.save(tmp_path / "lecture.json", user.window.demos.document())

    async def give(user):
        user.drop(tmp_path / "lecture.json")
        user.click(user.dialog(ConsentDialog).without)
        await user.idle()
        demos = user.window.demos
        assert not ran.exists() and "consent" in demos.card.warning.text()
        assert demos.editor.words.caption == "It would after RIGHT → UP → CHOP, every time."
        user.click(demos.consent)
        user.click(user.dialog(ConsentDialog).run)
        await user.idle()
        assert ran.exists() and demos.editor.slide.last == 1200

    in_window(build)
    code.unlink()
    ran.unlink()
    monkeypatch.setenv("RACCER_HOME", str(tmp_path / "elsewhere"))
    in_window(give)


def test_the_bar_fits_the_smallest_window(in_window):
    async def scenario(user):
        window = user.window
        window.resize(window.minimumSize())
        await asyncio.sleep(0.05)
        assert window.selectors.width() >= window.selectors.sizeHint().width()

    in_window(scenario)


def test_a_page_holds_the_agent_that_was_shown_though_its_file_has_changed(
    in_window, tmp_path, monkeypatch
):
    world = raccer.load_world("gridworld")
    file = shutil.copy(named_agents(world)["careful"], tmp_path / "latest.safetensors")
    shown, readers, keep = raccer.load_agent(file, world), [], Originals.keep

    def watched(*given):
        readers.append(threading.current_thread())
        keep(*given)

    monkeypatch.setattr(Originals, "keep", watched)

    async def scenario(user):
        user.stage.select(user.stage.world, shown, user.stage.state)
        await user.idle()
        assert readers and threading.main_thread() not in readers
        shutil.copy(named_agents(world)["hasty"], file)
        await explained(user)
        user.click(user.window.add_button)
        assert "holds a copy of latest.safetensors" in user.message
        user.window.demos.document().save(tmp_path / "demo.json")

    in_window(scenario)
    demo = read_demo(tmp_path / "demo.json")
    assert Library().subject(demo.pages[0], demo.files).agent.checksum == shown.checksum


def test_a_text_page_is_typed_and_autosaved_while_the_typing_goes_on(in_window):
    async def scenario(user):
        demos = user.go_to("Demos")
        demos.begin_afresh()
        user.click(demos.add_text)
        QTest.keyClicks(demos.editor.title_field, "Summary")
        field, deadline = demos.editor.caption_field, time.monotonic() + 30
        while not (latest_draft() and "xxx" in read_demo(latest_draft()).pages[0].caption):
            assert time.monotonic() < deadline
            QTest.keyClicks(field, "x")
            await asyncio.sleep(0.1)
        typed = demos.opened.page.caption
        QApplication.clipboard().setText("word " * 300)
        field.paste()
        assert "at most 1,000 characters" in user.message and demos.opened.page.caption == typed
        demos.editor.title_field.paste()
        assert "at most 100 characters" in user.message
        await user.idle()
        assert demos.editor.words.caption == typed and demos.editor.words.alone

    in_window(scenario)
