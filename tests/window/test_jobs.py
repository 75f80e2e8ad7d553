"""The job runner, with no window."""

import asyncio
import itertools
import sys
import threading

import pytest

from raccer.core.errors import InputError
from raccer.core.jobs import Progress, as_job
from raccer_explorer.shell import jobs as module
from raccer_explorer.shell.jobs import Jobs, Priority


@pytest.fixture
def with_jobs(loop):
    def run(scenario):
        async def live():
            jobs = Jobs()
            try:
                await asyncio.wait_for(scenario(jobs), 60)
            finally:
                await jobs.close(seconds=60)

        asyncio.set_event_loop(loop)
        loop.run_until_complete(live())

    return run


async def until(condition):
    while not condition():
        await asyncio.sleep(0.002)


def test_work_runs_in_a_worker_and_its_last_progress_comes_before_its_result(with_jobs):
    heard = []

    def counting():
        yield from (Progress("Counting", done, 3) for done in (1, 2, 3))
        return threading.current_thread()

    async def scenario(jobs):
        def hear(event):
            heard.append((event, threading.current_thread()))

        jobs.start("a", counting(), hear, hear)
        assert jobs.busy("a") and not jobs.busy("b")
        await until(lambda: not jobs.busy())

    with_jobs(scenario)
    assert heard[-2][0].done == 3 and heard[-1][0] is not threading.main_thread()
    assert {thread for _, thread in heard} == {threading.main_thread()}


def test_a_replaced_job_is_closed_and_never_heard_from(with_jobs):
    heard, running, closed = [], threading.Event(), threading.Event()

    def endless():
        try:
            for done in itertools.count():
                running.set()
                yield Progress("Old", done, 0)
        finally:
            closed.set()

    async def scenario(jobs):
        jobs.start("a", endless(), heard.append, heard.append, heard.append)
        await until(running.is_set)
        heard.clear()
        jobs.start("a", as_job(lambda: "new"), heard.append)
        await until(lambda: closed.is_set() and not jobs.busy())

    with_jobs(scenario)
    assert heard == ["new"]


@pytest.mark.parametrize(
    "behind", [{"priority": Priority.LATER}, {"priority": Priority.IDLE}, {"workspace": "Hidden"}]
)
def test_a_less_urgent_job_waits_for_the_answer(with_jobs, behind):
    heard = []

    def slow():
        yield Progress("Slow", 0, 1)
        threading.Event().wait(0.1)
        return "in front"

    async def scenario(jobs):
        jobs.bring_to_front("Review")
        jobs.start("review", slow(), heard.append, workspace="Review")
        jobs.start("other", as_job(lambda: "behind"), heard.append, **behind)
        await until(lambda: not jobs.busy())

    with_jobs(scenario)
    assert heard == ["in front", "behind"]


def test_an_endless_answer_holds_up_only_idle_work_for_good(with_jobs, monkeypatch):
    monkeypatch.setitem(module.HEAD_START_SECONDS, Priority.ANSWER, 0.05)
    heard = []

    def endless():
        while not threading.Event().wait(0.005):
            yield Progress("Searching", 0, 0)

    async def scenario(jobs):
        jobs.start("answer", endless(), heard.append)
        jobs.start("idle", as_job(lambda: "idle"), heard.append, priority=Priority.IDLE)
        jobs.start("later", as_job(lambda: "later"), heard.append, priority=Priority.LATER)
        await until(lambda: heard)
        await asyncio.sleep(0.05)
        assert heard == ["later"]
        jobs.cancel("answer")
        await until(lambda: not jobs.busy())

    with_jobs(scenario)
    assert heard == ["later", "idle"]


def test_an_error_goes_to_its_handler_or_else_to_the_window(with_jobs):
    own, general = [], []

    async def scenario(jobs):
        jobs.failed.connect(general.append)
        jobs.start("a", as_job(lambda: 1 / 0), own.append, on_error=own.append)
        jobs.start("b", as_job(lambda: sys.exit(3)), own.append)
        await until(lambda: not jobs.busy())

    with_jobs(scenario)
    assert [type(error) for error in own + general] == [ZeroDivisionError, InputError]


def test_a_stuck_job_has_not_recovered_because_another_goes_first(with_jobs, monkeypatch):
    monkeypatch.setattr(module, "STALL_SECONDS", 0.2)
    stuck, release, heard = threading.Event(), threading.Event(), []

    def hang():
        stuck.set()
        release.wait(60)

    async def scenario(jobs):
        jobs.stalled.connect(lambda: heard.append("stalled"))
        jobs.recovered.connect(lambda: heard.append("recovered"))
        jobs.start("stuck", as_job(hang), heard.append, priority=Priority.LATER)
        await until(lambda: stuck.is_set() and heard)
        heard.clear()
        jobs.start("urgent", as_job(lambda: None), lambda _: None)
        await asyncio.sleep(0.1)
        assert "recovered" not in heard
        release.set()
        await until(lambda: "recovered" in heard)

    with_jobs(scenario)


def test_stuck_jobs_hold_up_neither_other_jobs_nor_closing(loop, monkeypatch):
    monkeypatch.setattr(module, "STALL_SECONDS", 0.05)
    release, stuck, heard, stalls = threading.Event(), [], [], []

    def hang():
        stuck.append(threading.current_thread())
        release.wait(60)

    async def scenario():
        jobs = Jobs()
        jobs.stalled.connect(lambda: stalls.append(1))
        for number in range(40):
            jobs.start(f"stuck {number}", as_job(hang), heard.append)
        await until(lambda: len(stuck) == 40 and stalls)
        jobs.start("quick", as_job(lambda: "done"), heard.append)
        await until(lambda: heard)
        assert not await jobs.close(seconds=0.01)
        jobs.start("late", as_job(lambda: "late"), heard.append)
        assert not jobs.busy()

    asyncio.set_event_loop(loop)
    try:
        loop.run_until_complete(asyncio.wait_for(scenario(), 60))
    finally:
        release.set()
        for thread in threading.enumerate():
            if thread.name.startswith("job"):
                thread.join()
    assert heard == ["done"]
