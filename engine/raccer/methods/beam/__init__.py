"""Beam search for the sequence of least loss, in any world, from its simulator alone."""

from contextlib import closing
from math import inf
from time import perf_counter

import numpy as np
from msgspec.structs import replace

from raccer.core.jobs import Events, Job, Progress
from raccer.core.results import Result
from raccer.core.tree import Actions, Terms
from raccer.dynamics.graph import StateGraph
from raccer.dynamics.problem import Problem
from raccer.dynamics.stepping import GraphStepper, Stepper, WorldStepper
from raccer.english import counted
from raccer.methods.beam.passes import LABEL, BeamSearch
from raccer.methods.beam.recording import Recorder
from raccer.methods.beam.sequences import Sequences, is_certain_enough
from raccer.properties.pareto import short_list
from raccer.properties.paths import fresh_runs, judging_paths
from raccer.properties.possibility import impossible_targets
from raccer.properties.sampling import sampling
from raccer.properties.scoring import ExactScorer

NAME = "beam"
LISTED_RUNS = 50
"""For each sequence. A run costs next to nothing where the transitions are listed."""
FINALISTS = 6
PROVISIONAL_RUNS = 10
SEARCH_SHARE, CHOICE_SHARE = 0.7, 0.85
"""In a random world: of the seconds, by when the search and the choice of its winner are over."""


def search(problem: Problem, watched: bool = False) -> Job[Result]:
    """Its progress carries the best Result so far, and if it is watched, its tree."""
    settings = problem.settings
    graph = yield from problem.graph()
    if graph is not None:
        reasons = impossible_targets(graph, problem.world, problem.state, settings.max_actions)
        if reason := reasons.get(problem.target):
            return Result(method=NAME, status="impossible", proved=True, note=reason)
    return (yield from _Search(problem, graph, watched).run())


class _Search:
    def __init__(self, problem: Problem, graph: StateGraph | None, watched: bool) -> None:
        self._problem, self._settings, self._started = problem, problem.settings, perf_counter()
        self._stepper: Stepper = (
            GraphStepper(graph) if graph else WorldStepper(problem.world, problem.agent)
        )
        runs = problem.settings.simulations or (
            LISTED_RUNS if graph else problem.world.runs_per_sequence
        )
        self._beam = BeamSearch(problem, self._stepper, runs)
        self._recorder = Recorder(problem, self._stepper) if watched else None
        self._exact_graph = graph if problem.settings.simulations is None else None
        self._best_so_far: Result | None = None
        self._timed_out = False

    def run(self) -> Job[Result]:
        """Time for which the job is paused does not count towards its seconds."""
        with closing(Events(self._run())) as events:
            for _ in events:
                paused = perf_counter()
                yield self._progress()
                self._started += perf_counter() - paused
        return events.result

    def _progress(self) -> Progress:
        tree = self._recorder.tree if self._recorder and self._recorder.tree.log else None
        budget, elapsed = self._settings.budget, perf_counter() - self._started
        done = max(self._beam.expansions, int(budget * elapsed / self._settings.seconds))
        return Progress(LABEL, min(done, budget), budget, None, tree, self._best_so_far)

    def _is_past(self, share: float) -> bool:
        late = perf_counter() > self._started + share * self._settings.seconds
        self._timed_out |= late
        return late

    def _run(self) -> Job[Result]:
        beam, recorder, reported = self._beam, self._recorder, None
        with closing(beam.run()) as passes:
            for progress in passes:
                if recorder is not None and isinstance(progress.detail, Sequences):
                    recorder.record(progress.detail, beam.best)
                    yield from recorder.show_best(beam.best, beam.runs)
                if beam.best != reported and beam.best is not None:
                    reported = beam.best
                    self._best_so_far = yield from self._provisional(reported)
                yield progress
                samples = self._stepper.random and self._exact_graph is None
                if self._is_past(SEARCH_SHARE if samples and reported else 1):
                    break
        result = yield from self._result()
        if recorder is not None and result.loss is not None:
            terms = Terms(*(getattr(result, name) for name in Terms._fields))
            yield from recorder.show_best(result.actions, beam.runs, terms)
            yield Progress(LABEL, 0, 1)
        if self._timed_out:
            stopped = (
                f"It was stopped after {self._settings.seconds:g} s, so the same seed may give "
                "another result."
            )
            result = replace(result, note=f"{result.note} {stopped}")
        return result

    def _provisional(self, actions: Actions) -> Job[Result | None]:
        result = yield from judging_paths(self._problem, NAME, [actions], PROVISIONAL_RUNS)
        if result.valid and is_certain_enough(
            self._problem, np.array(1 - (result.uncertainty or 0))
        ):
            return replace(result, note="The best that was found before the search was stopped.")
        return self._best_so_far

    def _result(self) -> Job[Result]:
        beam = self._beam
        sequences = yield from self._best_and_alternatives()
        if not sequences:
            return self._without_answer()
        result = yield from judging_paths(
            self._problem, NAME, sequences, None, lambda: self._is_past(1)
        )
        if not result.valid:
            return self._without_answer()
        effort = counted(beam.expansions, "expansion")
        if beam.proved:
            return replace(result, proved=True, gap=0.0, note=f"Proved best in {effort}.")
        gap = None if self._stepper.random else beam.best_loss - beam.lower_bound
        return replace(result, gap=gap, note=f"The best in {effort}. {result.note}".strip())

    def _best_and_alternatives(self) -> Job[list[Actions]]:
        beam, problem = self._beam, self._problem
        ranked = list(dict.fromkeys([*beam.ranked_answers(), *beam.earlier_answers]))
        if not self._stepper.random:
            terms = [Terms(*beam.answers[actions]) for actions in ranked]
        elif self._exact_graph is not None:
            terms = list(map(ExactScorer(problem, self._exact_graph).terms, ranked))
        else:
            return (yield from self._winner([*ranked[:FINALISTS], *beam.earlier_answers]))
        enough = is_certain_enough(problem, 1 - np.array([each.uncertainty for each in terms]))
        rows = np.flatnonzero(enough).tolist()
        front = short_list(np.round([terms[row] for row in rows], 12)) if rows else []
        return [ranked[rows[place]] for place in front]

    def _winner(self, finalists: list[Actions]) -> Job[list[Actions]]:
        """A few runs cannot rank close answers, so the best are compared on more."""
        winner, least = finalists[:1], inf
        if len(set(finalists)) < 2:
            return winner
        for actions in dict.fromkeys(finalists):
            if self._is_past(CHOICE_SHARE):
                break
            rng = np.random.default_rng([self._settings.seed, 0, 1])
            sample = yield from sampling(
                self._problem,
                actions,
                fresh_runs(self._problem.world) // 4,
                rng,
                lambda: self._is_past(CHOICE_SHARE),
            )
            certain = is_certain_enough(self._problem, np.array(1 - sample.terms.uncertainty))
            if certain and sample.terms.loss < least:
                winner, least = [actions], sample.terms.loss
        return winner

    def _without_answer(self) -> Result:
        beam, settings, target = self._beam, self._settings, self._problem.target_name
        if beam.proved:
            note = (
                f"No sequence of up to {counted(settings.max_actions, 'action')} leads to a state "
                f"where the agent plays {target}."
            )
            if beam.situations is not None:
                states = counted(beam.situations, "state")
                note = (
                    f"The agent plays {target} in none of the {states} that it can reach from here."
                )
            return Result(method=NAME, status="impossible", proved=True, note=note)
        surely = f" that works {settings.min_certainty:.0%} of the time" * bool(
            settings.min_certainty
        )
        remedy = "more seconds" if self._timed_out else "a higher budget, or more actions"
        if beam.lower_bound == inf:
            remedy = "more actions, or more simulations"
        note = (
            f"No answer{surely} in {counted(beam.expansions, 'expansion')}, though one may exist."
        )
        return Result(method=NAME, status="not-found", note=note, advice=f"Try {remedy}.")
