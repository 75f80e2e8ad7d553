"""The helpers that drive one job from inside another."""

import inspect

import pytest

from raccer.core import jobs
from raccer.core.jobs import Progress, finish, relayed, stopped_early, timed


def counting():
    for done in range(3):
        yield Progress("Counting", done, 3)
    return "counted"


def test_paused_time_is_not_counted(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(jobs, "perf_counter", lambda: now[0])

    def working():
        for done in range(3):
            now[0] += 1
            yield Progress("Working", done, 3)
        now[0] += 0.5
        return "worked"

    def pause(_):
        now[0] += 100

    assert finish(timed(working()), pause) == ("worked", 3.5)


@pytest.mark.parametrize(
    "wrap",
    [timed, lambda job: relayed(job, lambda p: p), lambda job: stopped_early(job, lambda: False)],
)
def test_cancelling_reaches_the_inner_job(wrap):
    inner = counting()
    outer = wrap(inner)
    assert next(outer).done == 0
    outer.close()
    assert inspect.getgeneratorstate(inner) == inspect.GEN_CLOSED
