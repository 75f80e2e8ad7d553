"""Beam search for the sequence of least loss, in any world, from its simulator alone."""

from contextlib import closing
from math import inf
from time import perf_counter

import numpy as np
from msgspec.structs import replace

from raccer.core.english import counted
from raccer.core.jobs import Events, Job, Progress
from raccer.core.world import State
from raccer.documents.results import Result
from raccer.simulate.graph import StateGraph
from raccer.simulate.stepping import GraphStepper, Stepper, WorldStepper
from raccer.whynot.judging import impossible_targets
from raccer.whynot.methods.beam_passes import (
    LABEL,
    BeamSearch,
    Sequences,
    empty_sequence,
    extending,
    is_certain_enough,
)
from raccer.whynot.paths import fresh_runs, judging_paths
from raccer.whynot.problem import Problem
from raccer.whynot.sampling import sampling
from raccer.whynot.scoring import ExactScorer, short_list
from raccer.whynot.tree import ROOT, Actions, Iteration, SearchTree, Terms, TreeKind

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


MAX_RECORDED = 3_000
"""Expansions. Past these, only the way to each better answer is added."""


class _ShownStates:
    """One for each node of the tree."""

    def __init__(self, state: State, action: int) -> None:
        self.states, self.greedy, self.shares = [state], np.full(1, action), [1.0]

    def add(self, state: State, action: int, share: float) -> int:
        number = len(self.states)
        if number == len(self.greedy):
            self.greedy = np.pad(self.greedy, (0, number))
        self.greedy[number] = action
        self.states.append(state)
        self.shares.append(share)
        return number

    def chance(self, number: int, action: int, successor: int) -> float:
        return self.shares[successor]


class Recorder:
    def __init__(self, problem: Problem, stepper: Stepper) -> None:
        self._problem, self._stepper = problem, stepper
        self._shown = _ShownStates(
            problem.state, problem.agent.action(problem.world, problem.state)
        )
        self.tree = SearchTree("beam", TreeKind.BEAM, self._shown, 0)
        self._nodes: dict[Actions, int] = {(): ROOT}
        self._best: int | None = None

    def record(self, children: Sequences, best: Actions | None) -> None:
        choices = len(self._problem.world.action_names)
        for first in range(0, len(children.actions), choices):
            if len(self.tree.log) < MAX_RECORDED:
                self._expand(children.only(slice(first, first + choices)), best)

    def show_best(self, best: Actions | None, runs: int, terms: Terms | None = None) -> Job[None]:
        """Add the way to an answer if the tree lacks it. `terms` replace those from few runs."""
        if best is None:
            return
        if best not in self._nodes:
            prefix = empty_sequence(self._problem, self._stepper, runs)
            for action in best:
                children = yield from extending(self._problem, self._stepper, prefix)
                self._expand(children, best)
                prefix = children.only(slice(action, action + 1))
        if (node := self._nodes.get(best)) is None:
            return
        if terms is not None:
            self.tree.edge_terms[self.tree.node_edge[node]] = terms
        if node != self._best:
            self._best, self.tree.node_valid[node] = node, True
            self._log(self.tree.parent(node))

    def _expand(self, siblings: Sequences, best: Actions | None) -> None:
        tree = self.tree
        node = self._nodes.get(tuple(siblings.actions[0, :-1].tolist()))
        if node is None or tree.node_edges[node]:
            return
        answers = is_certain_enough(self._problem, 1 - siblings.terms[:, 2])
        going = siblings.nodes.alive.sum(axis=1) > 0
        outcomes = [
            [self._show(siblings, action, bool(answers[action]))] if goes else []
            for action, goes in enumerate(going)
        ]
        edges = tree.grow(node, outcomes, answers[going].tolist())
        tree.score(edges, [Terms(*values) for values in siblings.terms.tolist()])
        for edge in edges:
            [child], actions = tree.edge_nodes[edge], tree.edge_actions[edge]
            self._nodes[actions] = child
            tree.edge_bound.append(float(siblings.bounds[actions[-1]]))
            self._best = child if actions == best else self._best
        self._log(node)

    def _show(self, siblings: Sequences, row: int, is_answer: bool) -> int:
        """The commonest state among the runs, and for an answer, among those that succeed."""
        places, alive, scores = (part[row] for part in siblings.nodes)
        greedy, everywhere = scores.argmax(axis=1), places.tolist()
        runs = np.flatnonzero(alive & self._problem.is_goal(greedy) if is_answer else alive)
        run = max(runs.tolist(), key=lambda run: everywhere.count(everywhere[run]))
        share = everywhere.count(everywhere[run]) / len(everywhere)
        return self._shown.add(self._stepper.state(everywhere[run]), int(greedy[run]), share)

    def _log(self, node: int) -> None:
        counts = len(self.tree.node_value), len(self.tree.edge_value)
        self.tree.log.append(Iteration(self.tree.path(node), *counts, [], [], self._best))
