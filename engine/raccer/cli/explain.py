"""`raccer explain` for one question, and `raccer evaluate` for many."""

from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Exit, Option

from raccer.api.evaluating import check_evaluable, evaluating
from raccer.api.explaining import answering, explanation_of, second_opinion_for
from raccer.batch.sampling import sampling_states
from raccer.cli import options
from raccer.cli.console import say, show, show_table, with_progress
from raccer.core.board import BoardWorld
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.settings import SETTINGS, Settings, Unstated
from raccer.core.world import EpisodeState, describe_state
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.documents.states import MAX_STATES, read_states
from raccer.text import wording
from raccer.text.explanations import result_lines, second_opinion_in, verdict
from raccer.text.headline import place_in_episode
from raccer.text.metrics import metric_rows, summarize, summary_rows, temperature_note
from raccer.text.wording import ties_note
from raccer.whynot.problem import Problem, finding_temperature, stored_target
from raccer.whynot.registry import described_method, find_methods

CHECK_SECONDS = 5.0
"""For a second opinion. Where there is no answer yet, or they are given, it has --seconds."""


@options.command(*SETTINGS)
def explain(
    *,
    subject: options.Subject,
    named: options.NamedState,
    target: Annotated[str, Option(help=options.TARGET_HELP)],
    methods: options.MethodsOption = None,
    as_json: options.JsonOption = False,
    settings: Settings,
) -> None:
    """Ask why the agent does not play an action in a state."""
    named.check(required=True)
    chosen = find_methods(methods or "raccer")
    world = subject.load_world()
    action = stored_target(world, target)
    agent = subject.load_agent(world)
    problem = Problem(world, agent, named.find(world, agent), action, settings)
    with_progress(finding_temperature(world, agent, settings))
    explanation = explanation_of(problem, ())
    if not as_json:
        show(_question(problem, explanation))
    for remark in _remarks(problem, named):
        (say if as_json else show)(remark)
    for method in chosen:
        result = with_progress(answering(problem, method))
        explanation = replace(explanation, results=(*explanation.results, result))
        if not as_json:
            _show_result(problem, explanation, result, method.title)
    if as_json:
        show(explanation.to_json())
    else:
        _show_table(explanation)
        _show_second_opinion(problem, explanation)
    if errors := [result.note for result in explanation.results if result.status == "error"]:
        say(f"Error: {errors[0]}")
        raise Exit(2)


def _question(problem: Problem, explanation: Explanation) -> str:
    world, shown = problem.world, problem.world.show_state(problem.state)
    where = f"In {shown}" if isinstance(world, BoardWorld) else f"Seeing {shown},"
    playing = explanation.chosen_name
    return f"{where if shown else 'Here'} the agent plays {playing}. Why not {problem.target_name}?"


def _remarks(problem: Problem, named: options.NamedState) -> list[str]:
    """What the user should know before trusting the answer."""
    world, agent, state = problem.world, problem.agent, problem.state
    meaning = describe_state(world, state)
    if isinstance(state, EpisodeState):
        meaning = place_in_episode(state.seed, state.step)
    elif named.state is None:
        meaning = f'To name it again: --state "{world.write_state(state)}"'
    remarks = [meaning, ties_note(world, agent.scores(world, [state])[0])]
    if agent.sampled:
        remarks.append("This agent samples its actions. The question is about its likeliest one.")
    if 0 < problem.longest < problem.settings.max_actions:
        remarks.append(f"The episode has time for a path of {counted(problem.longest, 'action')}.")
    return list(filter(None, remarks))


def _show_result(problem: Problem, explanation: Explanation, result: Result, title: str) -> None:
    lines = result_lines(problem.world, explanation, result)
    show(f"\n{title}: {wording.headline(explanation, result)}")
    # Where another search follows by itself, advice to try one would be noise.
    if result.advice and described_method(result.method).proves:
        lines.append(result.advice)
    for line in lines:
        show(f"  {line}")


def _show_table(explanation: Explanation) -> None:
    results = explanation.results
    if any(result.status == "found" for result in results):
        show("")
        titles = [described_method(result.method).title for result in results]
        show_table([["", *titles], *metric_rows(results)])
        show(temperature_note(explanation.settings.temperature))


def _show_second_opinion(problem: Problem, explanation: Explanation) -> None:
    """On the first path search, unless the user asked for a search that can prove."""
    searches = [r for r in explanation.results if wording.is_path(r) and r.status != "already"]
    if not searches or searches[0].proved or second_opinion_in(explanation) is not None:
        return
    method, first = with_progress(second_opinion_for(problem)), searches[0]
    if any(result.method == method.name for result in searches):
        return
    settings = problem.settings
    if first.valid and isinstance(settings.seconds, Unstated):
        settings = replace(settings, seconds=CHECK_SECONDS)
    second = with_progress(answering(problem.with_settings(settings), method))
    explanation = replace(explanation, results=(*explanation.results, second))
    ruling, title = verdict(explanation, first), f"Second opinion, {method.title.lower()}"
    if ruling is not None and ruling.kind in ("best", "open"):
        show(f"\n{title}: {described_method(first.method).title}'s answer is {ruling.label}.")
        if second.unfinished:
            show(
                f"  It ran out of time after {settings.seconds:g} s, so a better answer may exist. "
                "Give it more with --seconds."
            )
    else:
        _show_result(problem, explanation, second, title)
        if ruling is not None and ruling.gain:
            show(f"  {ruling.reason}")


@options.command(*SETTINGS)
def evaluate(
    *,
    subject: options.Subject,
    states: Annotated[
        Path | None, Option(help="A CSV, .npy or .npz file with a state in each row.")
    ] = None,
    sample: Annotated[
        int | None, Option(min=1, max=MAX_STATES, help="Take this many states from play.")
    ] = None,
    methods: options.MethodsOption = None,
    out: Annotated[
        Path | None, Option(help="A CSV file for the rows. Run again to resume it.")
    ] = None,
    workers: options.Workers,
    settings: Settings,
) -> None:
    """Ask, in many states, about every action that the agent does not choose."""
    if (states is None) == (sample is None):
        raise InputError("Give either --states FILE or --sample N.")
    found = find_methods(methods or "raccer")
    world = subject.load_world()
    chosen = read_states(states, world) if states else []
    agent = subject.load_agent(world)
    check_evaluable(world, agent)
    if sample is not None:
        chosen = with_progress(sampling_states(world, agent, sample, settings.seed))
        if len(chosen) < sample:
            say(f"Play met only {counted(len(chosen), 'distinct state')}.")
    job = evaluating(world, agent, chosen, found, settings, out, workers.jobs, workers.scheduler)
    rows = with_progress(job)
    summaries = summarize(rows)
    titles = [described_method(name).title for name in summaries]
    show_table([["", *titles], *summary_rows(summaries)])
    show(temperature_note(rows.temperature))
    for status in ("unsupported", "error"):
        if notes := [row.result.note for row in rows if row.result.status == status]:
            say(f"{counted(len(notes), 'row')} with the status {status}. The first: {notes[0]}")
    if out is not None:
        say(f"Saved {counted(len(rows), 'row')} on {counted(len(chosen), 'state')} in {out}")
