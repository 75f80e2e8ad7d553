"""The command without --export, up to the window that it opens."""

import pytest

import raccer
from raccer_explorer.cli import main, opening

METHOD = "def twice_up(world, agent, state, target, settings):\n    return [3, 3]\n"


@pytest.fixture
def launched(in_window, monkeypatch):
    """Runs the command, and then a scenario in the window that it began."""

    def run(arguments, scenario):
        calls = []
        monkeypatch.setattr(opening, "run_window", lambda *given: calls.append(given))
        with pytest.raises(SystemExit, match="0"):
            main([str(argument) for argument in arguments])
        [(selection, begin)] = calls

        async def begun(user):
            user.stage.select(*selection)
            begin(user.window)
            await user.idle()
            await scenario(user)

        in_window(begun)

    return run


def test_a_method_in_a_file_reaches_the_window_and_its_figures(launched, tmp_path):
    (tmp_path / "mine.py").write_text(METHOD)

    async def scenario(user):
        results = {result.method: result for result in user.inquiry.explanation().results}
        assert results["twice_up"].actions == (3, 3) and results["twice_up"].valid
        assert ("twice_up", True) in user.window.workspace.figures()[0].options

    launched(["--method", f"{tmp_path / 'mine.py'}:twice_up"], scenario)


def test_a_step_of_an_episode_opens_with_its_origin(launched):
    async def scenario(user):
        episode = raccer.play(user.stage.world, user.stage.agent, 3)
        assert user.stage.state == episode.states[1]
        assert user.stage.origin[:2] == (3, 1)
        assert user.inquiry.explanation().target == user.stage.world.read_action("chop")

    launched(["--episode", 3, "--step", 1, "--target", "chop"], scenario)
