import asyncio
import gc
import threading

import pytest
from PySide6.QtCore import QEvent
from qasync import QEventLoop

import raccer
from driving import User
from raccer.whynot.registry import available_methods
from raccer_explorer.explain import preferences
from raccer_explorer.paint import theme
from raccer_explorer.shell.playhead import INSTANT
from raccer_explorer.shell.workspace import AppState
from raccer_explorer.window import agent_files, top_bar
from raccer_explorer.window.main_window import MainWindow

FIGURE_2 = "..T.D/A.W../..W../..W../..T.."


@pytest.fixture(scope="session")
def loop(qapp):
    qapp.setQuitOnLastWindowClosed(False)
    theme.follow_system(qapp)
    with QEventLoop(qapp) as event_loop:
        yield event_loop


@pytest.fixture
def no_training(monkeypatch):
    """A new agent's first question would otherwise train a GAN and an autoencoder."""
    for method in available_methods():
        if method.learned:
            monkeypatch.setitem(vars(method), "unsupported", lambda *_: "Not in this test.")


@pytest.fixture
def in_window(qapp, qtbot, loop, monkeypatch):
    """Runs `async def scenario(user)` against a fresh window that shows the paper's Figure 2."""

    monkeypatch.setattr(agent_files, "HINT_SECONDS", 0.02)
    for budget in ("QUICK_SECONDS", "THOROUGH_SECONDS"):
        monkeypatch.setattr(top_bar, budget, 0.1)
    monkeypatch.setattr(preferences, "LISTING_SECONDS", 0)

    def run(scenario):
        faults = []

        async def live():
            world = raccer.load_world("gridworld")
            agent = raccer.load_agent("careful", world)
            app = AppState(world, agent, world.read_state(FIGURE_2))
            app.jobs.failed.connect(
                lambda error: isinstance(error, raccer.InputError) or faults.append(error)
            )
            window = MainWindow(app)
            window.inquiry.playback.set_speed(INSTANT)
            window.resize(1280, 720)
            window.show()
            window.activateWindow()
            try:
                await asyncio.sleep(0.02)
                await scenario(User(window, faults))
            finally:
                window.close()
                window.inquiry.cancel()
                stopped = await app.jobs.close(seconds=60)
                window.deleteLater()
            assert stopped

        asyncio.set_event_loop(loop)
        loop.set_exception_handler(lambda _, context: faults.append(context.get("exception")))
        loop.run_until_complete(live())
        qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()
        gc.freeze()  # Or each test would look through all of the libraries' objects again.
        for fault in faults:
            raise fault
        assert not [t for t in threading.enumerate() if t.name.startswith("job")]

    return run
