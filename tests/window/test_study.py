import asyncio
import csv
import shutil
from pathlib import Path

from PySide6.QtCore import Qt

from printing import check_every_size
from raccer_explorer.papers.study import QuestionnaireDialog

STORED = Path(__file__).parents[1] / "stored"
NAME = '=HYPERLINK("x") <b>&'


async def study_page(user):
    workspace = user.go_to("Study")
    await asyncio.sleep(0)
    return workspace


async def sit(user, page, count):
    """Give right answers and ratings of 4, by mouse for agent A and by keys for the rest."""
    await user.idle()
    user.type(page.name, NAME)
    user.click(page.start)
    dialog, seen = user.dialog(QuestionnaireDialog), []
    while dialog.questionnaire.screen and len(dialog.questionnaire.answers) < count:
        await asyncio.sleep(0.002)
        screen = dialog.screen_shown
        seen.append(screen)
        if screen.options:
            user.press(dialog, Qt.Key.Key_Return)
            assert dialog.screen_shown is screen
            place = screen.options.index(screen.expected or "4")
            if screen.section.endswith("A"):
                user.click(dialog.options[place])
            else:
                user.press(dialog, str(place + 1))
            gap = dialog.options[0].geometry().top() - dialog.question.geometry().bottom()
            assert 0 < gap < 70
        user.click(dialog.next)
        assert dialog.screen_shown is not screen, dialog.message.text()
    return dialog, seen


def rows_in(folder):
    [path] = folder.glob("answers/*")
    with path.open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def test_the_whole_study_with_an_interruption(in_window, tmp_path):
    shutil.copy(STORED / "study.json", tmp_path)

    async def first_day(user):
        page = await study_page(user)
        user.click(page.open)
        user.choose_file(tmp_path)
        dialog, seen = await sit(user, page, 7)
        assert sum(screen.lesson is not None for screen in seen) == 10
        assert len(rows_in(tmp_path)) == 7
        user.press(dialog, Qt.Key.Key_Escape)
        await user.idle()

    async def second_day(user):
        page = await study_page(user)
        user.window.open(tmp_path / "study.json")
        dialog, seen = await sit(user, page, 99)
        assert seen[0].question == "attention-a"
        assert dialog.screen_shown.title == "You predicted 20 of 20 actions correctly"
        user.press(dialog, Qt.Key.Key_Return)
        await user.idle()
        assert page.marks.item(0).text().endswith("<b>&: 20 of 20 right")
        user.type(page.name, NAME)
        user.click(page.start)
        assert "finished already" in page.refusal.text()
        user.click(page.add)
        user.choose_file(STORED / "study-answers.csv")
        await user.idle()
        assert page.analysis.table()[2] == ["Prediction", "92.5%"]
        assert check_every_size(user.window.workspace.figures(), tmp_path) == 2

    in_window(first_day)
    in_window(second_day)
    rows = rows_in(tmp_path)
    assert len(rows) == len({row["question"] for row in rows}) == 34
    assert all(row["participant"].startswith("'=") for row in rows)


def test_bad_folders_and_files_are_named_and_building_can_stop(in_window, tmp_path):
    async def scenario(user):
        page = await study_page(user)
        offered = [page.method.itemData(place) for place in range(page.method.count())]
        assert offered == ["raccer", "exact", "ganterfactual", "prototype"]
        user.click(page.open)
        user.choose_file(tmp_path)
        assert "no study pack" in page.status.text()
        assert not page.start.isEnabled()
        (tmp_path / "other.csv").write_text("a,b\n1,2\n")
        user.click(page.add)
        user.choose_file(tmp_path / "other.csv")
        await user.idle()
        assert "no file of study answers" in user.message
        user.click(page.build)
        user.choose_file(tmp_path)
        await user.until(lambda: "careful" in page.status.text())
        user.click(page.build)
        assert not user.app.jobs.busy()
        assert not (tmp_path / "study.json").exists()

    in_window(scenario)
