"""The playhead of a tree search."""

from time import sleep

from raccer.core.jobs import Job, Progress
from raccer.whynot.problem import Problem
from raccer.whynot.tree import PHASES, Replay, SearchTree, improvements, next_expansion
from raccer_explorer.shell.jobs import Jobs
from raccer_explorer.shell.playhead import FRAME_MS, RunPlayhead

NARRATED_RATE = 8
"""Up to this many phases a second, each can be read."""
FIRST_PACE = 0.007
"""The share of its speed at which a search starts to play: about a second an iteration."""
STEPS_TO_FULL_PACE = 560
REPLAYING = "replaying the search"
STEPS_BETWEEN_YIELDS = 400


def _replaying(tree: SearchTree) -> Job[Replay]:
    replay = Replay(tree)
    sleep(FRAME_MS / 1000)  # The answer is painted first.
    while replay.step < replay.last_step:
        yield Progress("Growing the tree", replay.step, replay.last_step)
        replay.seek(replay.step + STEPS_BETWEEN_YIELDS)
    return replay


class Playback(RunPlayhead[Replay]):
    """One question's tree stays on show until the next is ready, so that no frame is blank."""

    long_step = PHASES
    wraps = True
    decades = 4.0
    scrubbing = False
    """While the timeline is dragged, the tree grows and shrinks, and shows no single step."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self.problem: Problem | None = None
        """The question that the tree on show was grown for."""
        self.is_current = False

    def outdate(self) -> None:
        self._jobs.cancel(REPLAYING)
        self.is_current = False

    def drop_outdated(self) -> None:
        if not self.is_current and self.replay is not None:
            self.problem = None
            self.show(None)

    def follow(self, problem: Problem, tree: SearchTree, instant: bool) -> None:
        """A search that goes on. If `instant`, the playhead keeps up with it."""
        if not self.is_current:
            self._replace(problem, Replay(tree))
        if instant and self.playing:
            self.skip_to_end()

    def conclude(self, problem: Problem, tree: SearchTree | None, instant: bool) -> None:
        """The search has ended."""

        def show_grown(replay: Replay) -> None:
            self._replace(problem, replay)
            self.finish()

        if tree is None:
            self.drop_outdated()
        elif instant and not self.is_current:
            self._jobs.start(REPLAYING, _replaying(tree), show_grown)
            return
        else:
            self.follow(problem, tree, instant)
        self.finish()

    def _replace(self, problem: Problem, replay: Replay) -> None:
        self.problem, self.is_current = problem, True
        self.show(replay)

    @property
    def stepping(self) -> bool:
        """Whether the user is looking at single steps, rather than at the tree growing."""
        slow = not self.playing or self.rate <= NARRATED_RATE
        return slow and not self.at_end and not self.scrubbing

    @property
    def readable(self) -> bool:
        """Whether phases pass slowly enough to be told apart."""
        if self.stepping or self.replay is None:
            return self.stepping
        return self.playing and self._pace(self.replay.step) <= 2 * NARRATED_RATE

    def next_to_expand(self) -> None:
        """Skips the iterations that add no node. It stops at Select, which says why that leaf."""
        if self.replay is not None:
            expand = next_expansion(self.replay.tree, 0 if self.at_end else self.replay.step + 1)
            self.seek(self.replay.last_step if expand is None else expand - 1)

    def next_better(self) -> None:
        if self.replay is not None:
            later = [step for step, _ in improvements(self.replay.tree) if step > self.replay.step]
            self.seek(later[0] if later else self.replay.last_step)

    def _pace(self, step: float) -> float:
        """Early steps shape the tree and later ones only add to it, so a fast run gathers pace."""
        return (
            self.rate
            if self.stepping
            else self.rate * min(6, FIRST_PACE + step / STEPS_TO_FULL_PACE)
        )
