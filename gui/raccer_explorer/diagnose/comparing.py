"""One compared agent's side of a question. It is made in a job, since that calls the world."""

from typing import NamedTuple

from raccer.api.explaining import second_opinion_for
from raccer.core.english import action_name, counted
from raccer.core.jobs import Job, Progress, relayed
from raccer.simulate.episodes import playing
from raccer.text.events import happenings
from raccer.text.wording import route
from raccer.whynot.problem import Problem
from raccer.whynot.registry import DEFAULT_METHOD
from raccer_explorer.explain.searches import Answer, Watched, searching
from raccer_explorer.paint.decisions import signed
from raccer_explorer.paint.states import presenter_of

ACTIONS_NAMED = 6
PLAYING_SECONDS = 2.0
CONCLUSIVE = ("found", "impossible", "already")


class Report(NamedTuple):
    """What is known so far. The window sees only the latest progress, so each event has it all."""

    action: int
    plays: str
    """Such as "plays CHOP: wall chopped"."""
    own_way: str = ""
    """How the agent plays on from the state, in words."""
    answer: Answer | None = None


def reporting(problem: Problem) -> Job[Report]:
    """Ends without an answer only if the second opinion has none either."""
    report = _first_report(problem)

    def with_report(progress: Progress) -> Progress:
        nonlocal report
        best = progress.detail.best if isinstance(progress.detail, Watched) else None
        if best is not None and best is not report.answer:
            report = report._replace(answer=best)
        return progress._replace(detail=report)

    own_way = yield from relayed(_own_way(problem), with_report)
    report = report._replace(own_way=own_way)
    second = yield from relayed(second_opinion_for(problem), with_report)
    # Where it has to simulate, the default search is slow and misses many answers.
    is_listed = (yield from relayed(problem.graph(), with_report)) is not None
    for method in (DEFAULT_METHOD, second) if is_listed else (second, DEFAULT_METHOD):
        answer = (yield from relayed(searching(problem, method), with_report)).answer
        if answer.result.status in CONCLUSIVE:
            break
    return report._replace(answer=answer)


def _first_report(problem: Problem) -> Report:
    world, state = problem.world, problem.state
    action, effect = problem.agent.action(world, state), ""
    if (board := presenter_of(world).board) is not None and board.lists_outcomes:
        likeliest = max(board.outcomes(state, action), key=lambda each: each.probability)
        effect = happenings(board, state, action, likeliest.state)
    plays = f"plays {action_name(world.action_names, action)}"
    return Report(action, f"{plays}: {effect}" if effect else plays)


def _own_way(problem: Problem) -> Job[str]:
    world, agent = problem.world, problem.agent
    episode = yield from playing(world, agent, problem.settings.seed, problem.state)
    actions = [action for action in episode.actions if isinstance(action, int)]
    way = route(world.action_names, actions[:ACTIONS_NAMED])
    way += " → …" if len(actions) > ACTIONS_NAMED else ""
    extent = "" if episode.steps < world.horizon else f" in {counted(len(actions), 'step')}"
    return f"{way}, for a return of {signed(episode.total)}{extent}"
