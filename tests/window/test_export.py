from pathlib import Path

from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog

from printing import check_printed
from raccer.storage.disk import data_folder, make_folder
from raccer_explorer.export.dialog import ExportDialog

ODD_TITLE = '<b>&"x, y'


async def opened(user, target="SHOOT"):
    user.inquiry.set_target(user.stage.world.read_action(target))
    user.inquiry.ask(instant=True)
    await user.idle()
    user.click(user.window.export_button)
    await user.idle()
    return user.dialog(ExportDialog)


async def choose_layout(user, dialog, title):
    item = dialog.layouts.findItems(title, Qt.MatchFlag.MatchStartsWith)[0]
    user.click(dialog.layouts.viewport(), dialog.layouts.visualItemRect(item).center())
    await user.idle()
    dialog.preview.repaint()


async def save(user, dialog, path):
    user.click(dialog.save)
    user.choose_file(path)
    await user.idle()
    return path


def test_the_dialog_stays_open_and_saves_what_was_chosen(in_window, tmp_path):
    async def scenario(user):
        dialog = await opened(user)
        assert dialog.height() <= 680
        assert dialog.content.title.text() == "careful plays RIGHT. Why not SHOOT?"
        user.pick(dialog.file.sizes, "Column")
        user.pick(dialog.file.formats, "PDF")
        user.type(dialog.content.title, ODD_TITLE)
        page = check_printed(await save(user, dialog, tmp_path / "a.pdf"), "column")
        assert ODD_TITLE.replace(" ", "") in page.text and "Loss" in page.text
        assert dialog.isVisible() and dialog.status.text() == "Saved a.pdf"

        for box in (dialog.content.has_title, dialog.content.captions, dialog.content.table):
            user.press(box, Qt.Key.Key_Space)
        bare = check_printed(await save(user, dialog, tmp_path / "b.pdf"), "column")
        assert bare.text.startswith("OriginalRACCER") and bare.height < page.height
        assert "Loss" not in bare.text and "plays" not in bare.text

        dialog.copy_table.menu().actions()[1].trigger()
        assert "| Reachability cost ↓ | 0.15 |" in QGuiApplication.clipboard().text()
        user.pick(dialog.file.formats, "PNG")
        user.type(dialog.file.pixels, "700")
        user.click(dialog.copy)
        await user.idle()
        assert QGuiApplication.clipboard().image().width() == 700

    in_window(scenario)


def test_an_animation_leaves_the_other_layouts_their_format_and_dpi(in_window, tmp_path):
    async def scenario(user):
        dialog = await opened(user)
        user.pick(dialog.file.sizes, "Column")
        await choose_layout(user, dialog, "The path, animated")
        assert (dialog.file.extension, dialog.file.dpi.value()) == ("gif", 144)
        assert [box.text() for box in dialog.options if box.isChecked()] == [
            "Beside GANterfactual-RL"
        ]
        with Image.open(await save(user, dialog, tmp_path / "a.gif")) as image:
            assert image.width == round(3.3 * 144) and image.n_frames > 10
        for title in ("The search tree", "Storyboard", "Several targets", "Methods"):
            await choose_layout(user, dialog, "The path, animated")
            await choose_layout(user, dialog, title)
            assert (dialog.file.extension, dialog.file.dpi.value()) == ("png", 300)
            assert dialog.save.isEnabled()
        with Image.open(await save(user, dialog, tmp_path / "a.png")) as image:
            assert (image.width, round(image.info["dpi"][0])) == (990, 300)

    in_window(scenario)


def test_the_choices_are_remembered_and_a_title_only_for_its_question(in_window, tmp_path):
    async def choose(user):
        dialog = await opened(user)
        await choose_layout(user, dialog, "Storyboard")
        user.pick(dialog.file.sizes, "Slide")
        user.type(dialog.file.dpi, "150")
        user.pick(dialog.file.formats, "SVG")
        user.pick(dialog.file.styles, "Dark")
        user.type(dialog.content.title, ODD_TITLE)
        user.press(dialog.content.captions, Qt.Key.Key_Space)
        await save(user, dialog, tmp_path / "a.svg")

    async def come_back(user):
        dialog = await opened(user)
        assert dialog.layouts.currentItem().text().startswith("Storyboard")
        assert (dialog.file.extension, dialog.file.look) == ("svg", ("Dark", 2000, 150))
        assert dialog.content.title.text() == ODD_TITLE and not dialog.content.captions.isChecked()
        user.click(dialog.save)
        chooser = user.dialog(QFileDialog)
        assert Path(chooser.directory().absolutePath()) == tmp_path
        chooser.reject()
        user.press(dialog, Qt.Key.Key_Escape)
        assert (await opened(user, "CHOP")).content.title.text().endswith("Why not CHOP?")

    in_window(choose)
    in_window(come_back)


def test_damaged_choices_and_a_failed_save_lose_nothing(in_window, tmp_path):
    (make_folder(data_folder()) / "explorer.ini").write_text(
        "[export]\nsize=huge\nformat=a, b\npng-dpi=-3\npng-width=99999999999\nlayout=Pie\n"
    )

    async def scenario(user):
        dialog = await opened(user)
        assert (dialog.file.extension, dialog.file.look) == ("png", ("Light", 2070, 300))
        dialog.save_to(tmp_path / "missing" / "a.png")
        await user.idle()
        assert "no folder" in dialog.message.text() and dialog.save.isEnabled()
        await choose_layout(user, dialog, "Several targets")
        for box in [box for box in dialog.options if box.isChecked()]:
            user.press(box, Qt.Key.Key_Space)
        await user.idle()
        assert dialog.message.text() == "Tick at least one action." and not dialog.save.isEnabled()

    in_window(scenario)
