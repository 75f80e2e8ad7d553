import numpy as np
from PIL import Image
from PySide6.QtCore import QPointF

from printing import check_every_size
from raccer.core.jobs import finish
from raccer.digits import explain_digit
from raccer.digits.api import sample_digits
from raccer_explorer.export.files import Look, saving
from raccer_explorer.paint.layout import FigureOptions


async def digits_workspace(user):
    user.go_to("Digits")
    user.window.workspace.transport.speed.setValue(100)
    return user.window.workspace


async def finished(user, workspace):
    playhead = workspace.playhead
    await user.until(lambda: not user.app.jobs.busy() and playhead.replay and playhead.at_end)
    return playhead.replay


def test_draw_a_digit_pick_a_target_step_and_export(in_window, tmp_path):
    async def scenario(user):
        workspace = await digits_workspace(user)
        await finished(user, workspace)
        assert workspace.reading.text().startswith("Read as 3 (")
        centre = QPointF(workspace.pad.rect().center())
        user.click(workspace.clear)
        assert not workspace.reading.text().strip()
        user.click(workspace.searches.next_step)
        user.click(workspace.targets.button(3))
        await finished(user, workspace)
        assert workspace.reading.text().startswith("Read as 3 already")
        user.click(workspace.clear)
        user.drag(
            workspace.pad,
            *(centre + QPointF(*point) for point in ((-45, -60), (45, -60), (-10, 70))),
        )
        user.click(workspace.targets.button(9))
        run = await finished(user, workspace)
        result = run.results["supervised"]
        assert (result.predicted, result.target, result.valid) == (7, 9, True)
        assert workspace.reading.text().startswith("Read as 7 (")
        assert np.array_equal(result.counterfactual, explain_digit(run.original, 9).counterfactual)
        user.click(workspace.transport.back)
        assert run.step == run.last_step - 1 > 0
        workspace.repaint()
        assert check_every_size(workspace.figures(), tmp_path) == 3
        for choice in workspace.figures():
            path = finish(
                saving(finish(choice.make(FigureOptions())), tmp_path / "figure.svg", Look())
            )
            assert "Supervised" in path.read_text() and "<image" not in path.read_text()

    in_window(scenario)


def test_open_a_dark_on_light_image(in_window, tmp_path):
    Image.fromarray(((1 - sample_digits()[4]) * 255).astype(np.uint8)).resize((300, 300)).save(
        tmp_path / "four.JPG"
    )
    (tmp_path / "broken.png").write_text("no image")

    async def scenario(user):
        workspace = await digits_workspace(user)
        user.window.open(tmp_path / "four.JPG")
        assert (await finished(user, workspace)).results["plain"].predicted == 4
        user.window.open(tmp_path / "broken.png")
        await user.idle()
        assert "broken.png" in user.message

    in_window(scenario)
