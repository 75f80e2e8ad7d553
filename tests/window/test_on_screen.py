"""What is on screen agrees with itself, and with what is saved and exported."""

import threading

import pytest
from PySide6.QtCore import Qt

import raccer
from asking import SHOOT, answered, ask, headline
from corridors import BACK, FORWARD, WAIT, Corridor, walker
from printing import check_printed
from raccer.core.jobs import Progress, as_job
from raccer.text.wording import BEST_SO_FAR
from raccer.whynot.registry import METHODS
from raccer_explorer.explain import inquiry
from raccer_explorer.explain.searches import Finished, Watched, worded
from raccer_explorer.export.dialog import ExportDialog
from raccer_explorer.shell import jobs
from raccer_explorer.shell.selection import Origin
from raccer_explorer.window.documents import last_work_path

pytestmark = pytest.mark.usefixtures("no_training")


@pytest.fixture
def gates(monkeypatch):
    """Each search shows an answer with a set loss, and ends when its gate is opened."""
    opened = {name: threading.Event() for name in METHODS}
    found = {"raccer": ((WAIT, FORWARD), 1.53), "beam": ((FORWARD, WAIT), 1.51)}

    def searching(problem, method, watched=False):
        actions, loss = found[method.name]
        result = raccer.Result(
            method=method.name,
            status="found",
            actions=actions,
            path=((actions[0] - 1,), (1,)),
            counterfactual=(1,),
            valid=True,
            loss=loss,
            uncertainty=0.4,
            uncertainty_interval=(0.35, 0.45),
        )
        question = raccer.api.explaining.explanation_of(problem, ())
        answer = worded(problem.world, question, result)
        while not opened[method.name].wait(0.01):
            yield Progress("Searching", 0, 1, None, Watched(best=answer))
        return Finished(answer, None)

    monkeypatch.setattr(inquiry, "searching", searching)
    return opened


async def exported(user, path):
    """The names of the ticked options, and the PDF's text without spaces."""
    user.click(user.window.export_button)
    dialog = user.dialog(ExportDialog)
    await user.until(lambda: dialog.figure)
    dialog.save_to(path)
    await user.until(lambda: dialog.status.text().startswith("Saved"))
    ticked = [box.text() for box in dialog.options if box.isChecked()]
    dialog.reject()
    return ticked, check_printed(path, "page").text


def has(text, *sentences):
    return all(sentence.replace(" ", "") in text for sentence in sentences)


def test_save_and_figures_hold_the_best_so_far_and_a_card_that_has_shown_stays(
    in_window, gates, tmp_path
):
    async def scenario(user):
        explain, inquiry = user.window.explain, user.inquiry
        user.stage.select(Corridor(), walker(turning_at=1), (0,))
        await ask(user, BACK)
        await user.until(lambda: explain.rivals and explain.answer.result)
        user.save(tmp_path / "e.json")
        saved = raccer.Explanation.open(tmp_path / "e.json").results
        assert [(each.method, each.loss) for each in saved] == [("raccer", 1.53), ("beam", 1.51)]
        assert all(each.unfinished for each in saved)
        user.window.documents.autosave.flush()
        assert not raccer.Explanation.open(last_work_path()).results

        gates["beam"].set()
        await user.until(lambda: "beam" in inquiry.results)
        ticked, text = await exported(user, tmp_path / "during.pdf")
        assert ticked == ["RACCER", "Beam search"]
        assert has(text, "WAIT → FORWARD", "FORWARD → WAIT", BEST_SO_FAR)

        gates["raccer"].set()
        await user.idle()
        marks = [card.mark()[0] for card in explain.answers.shown_cards()]
        assert marks == ["as good as any found", "equal within sampling error"]
        _, text = await exported(user, tmp_path / "after.pdf")
        assert has(text, "differ by less than their sampling error") and not has(text, BEST_SO_FAR)

    in_window(scenario)


def test_a_figure_has_the_headline_the_step_and_no_card_that_is_hidden(in_window, tmp_path):
    async def scenario(user):
        user.stage.select(Corridor(), walker(turning_at=2), (0,), Origin(7, 0))
        await ask(user, BACK)
        await user.idle()
        effect = "Playing BACK now would be riskier: 100% bad endings, against 0%."
        assert user.window.explain.headline.effect == effect
        ticked, text = await exported(user, tmp_path / "a.pdf")
        assert ticked == ["RACCER"] and "beam" in user.inquiry.results
        assert has(text, "It would after FORWARD ×2, every time.", effect, "step 0", "seed 7")
        assert has(text, "Certainty: how often") and not has(text, "Proximity")

        user.click(user.window.export_button)
        dialog = user.dialog(ExportDialog)
        user.press(dialog.options[-1], Qt.Key.Key_Space)
        dialog.save_to(tmp_path / "b.pdf")
        await user.idle()
        assert has(check_printed(tmp_path / "b.pdf", "page").text, "Sparsity ↓: the share of")

        user.stage.edit((1,))
        await user.idle()
        assert "riskier" not in user.window.explain.headline.effect

        dialog.reject()
        user.stage.go_to_step(7, 2)
        explain = user.window.explain
        await user.until(explain.look_back.isVisible)
        user.click(explain.look_back)
        await user.until(lambda: explain.past.review and explain.past.review.rescues, 20)
        await user.idle()
        _, text = await exported(user, tmp_path / "c.pdf")
        assert has(text, "Looking back, FORWARD ×2", "would have led to BACK here.")

    in_window(scenario)


class Windy(Corridor):
    """In a random world, a failed search proves nothing."""

    deterministic, time_limit = False, 3

    def step(self, state, action, rng):
        return super().step((state[0] + int(rng.integers(2)),), action, rng)


def test_where_both_searches_fail_the_advice_is_not_to_try_the_other(in_window):
    async def scenario(user):
        user.inquiry.configure("raccer", raccer.Settings(iterations=5, max_actions=2))
        user.stage.select(Windy(), walker(turning_at=20), (0,))
        await ask(user, BACK)
        await user.idle()
        _, words = user.window.explain.answer.message()
        assert "Beam search found none either" in words and "method beam" not in words
        assert "Neither search found" in headline(user)

    in_window(scenario)


def test_notices_cover_no_card_and_that_of_a_stall_goes_with_it(in_window, monkeypatch, tmp_path):
    async def scenario(user):
        await answered(user, "..T.D/A.W../..W../..W../..T..", SHOOT)
        window, release = user.window, threading.Event()
        user.save(tmp_path / "e.json")
        assert user.message.startswith("Saved")
        explain = window.explain
        await user.until(
            lambda: explain.mapTo(window, explain.rect().bottomLeft()).y() < window.notice.y(), 5
        )
        assert user.message.startswith("Saved")

        monkeypatch.setattr(jobs, "STALL_SECONDS", 0.05)
        user.app.jobs.start("slow", as_job(lambda: release.wait(60)), lambda _: None)
        await user.until(lambda: "no progress" in user.message)
        release.set()
        await user.until(lambda: not user.message)

    in_window(scenario)
