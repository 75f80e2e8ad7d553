"""A user's method: a plain function, whose answer the engine scores."""

import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.world import State, World
from raccer.documents.results import Result
from raccer.whynot.judging import is_drawable, judging_paths, judging_state
from raccer.whynot.problem import Problem
from raccer.whynot.tree import Actions


@dataclass(frozen=True)
class At:
    """A method's answer that is a state, with no way to get there.

    Args:
        state: Its numbers, or text that the world reads.
    """

    state: str | Sequence[float] | float


Answer = str | Iterable[str | int] | At
MethodFunction = Callable[..., Answer | None]


def search(problem: Problem, name: str, function: MethodFunction) -> Job[Result]:
    """A fault in the function is its result, so that the other methods' results are not lost."""
    yield Progress("Searching", 0, 1)
    world, agent, settings = problem.world, problem.agent, problem.settings_in_use
    try:
        answer = function(world, agent, problem.state, problem.target, settings)
        if isinstance(answer, Iterable) and not isinstance(answer, str):
            answer = list(answer)
    except (Exception, SystemExit) as error:
        return Result(method=name, status="error", note=_failure(name, error))
    if answer is None or answer == []:
        return Result(method=name, status="not-found", note=f"The method {name} gave no answer.")
    try:
        checked = read_answer(problem, answer)
    except InputError as error:
        note = f"The method {name} gave an answer that cannot be scored. {error}"
        return Result(method=name, status="error", note=note)
    return (yield from scoring(problem, name, checked))


def _failure(name: str, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    if not frames:
        return (
            f"The method {name} must take the arguments world, agent, state, target and settings. "
            f"{error}"
        )
    own = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    where = f"line {own.lineno} of {Path(own.filename).name}"
    return f"The method {name} failed on {where}. {type(error).__name__}: {str(error)[:300]}"


def read_answer(problem: Problem, answer: Any) -> Actions | At:
    world, limit = problem.world, problem.longest
    if isinstance(answer, At):
        return At(_read_any_state(world, answer.state))
    if isinstance(answer, str):
        # The names of pushes have spaces.
        has_parts = isinstance(problem.target, str)
        answer = answer.split(",") if has_parts else answer.replace(",", " ").split()
    if not isinstance(answer, Iterable):
        raise InputError(
            f"An answer is a list of actions, or raccer.At(state), not {type(answer).__name__}."
        )
    given = list(answer)
    if not 1 <= len(given) <= limit:
        by_time = limit < problem.settings.max_actions
        cause = "the time left" if by_time else "the setting max_actions"
        raise InputError(f"A path has from 1 to {limit} actions ({cause}), not {len(given):,}.")
    return tuple(map(world.read_action, given))


def _read_any_state(world: World, given: Any) -> State:
    """Also one that breaks a board's rules, as a generative model's may."""
    try:
        return world.read_state(given)
    except InputError as refusal:
        try:
            numbers = world.numbers_in(given) if isinstance(given, str) else np.ravel(given)
            state = tuple(int(number) for number in numbers)
            if state == tuple(numbers) and is_drawable(world, state):
                return state
        except (TypeError, ValueError, OverflowError):
            pass
        raise refusal from None


def scoring(problem: Problem, name: str, answer: Actions | At) -> Job[Result]:
    if not isinstance(answer, At):
        return (yield from judging_paths(problem, name, (yield from problem.space()), [answer]))
    assert isinstance(answer.state, tuple)
    return (yield from judging_state(problem, name, answer.state))
