"""The playhead of a tree search."""

from raccer.whynot.tree import PHASES, Replay, improvements, next_expansion
from raccer_explorer.shell.playhead import RunPlayhead

NARRATED_RATE = 8
"""Up to this many phases a second, each can be read."""
FIRST_PACE = 0.007
"""The share of its speed at which a search starts to play: about a second an iteration."""
STEPS_TO_FULL_PACE = 560


class Playback(RunPlayhead[Replay]):
    long_step = PHASES
    wraps = True
    decades = 4.0
    scrubbing = False
    """While the timeline is dragged, the tree grows and shrinks, and shows no single step."""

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

    def next_expansion(self) -> None:
        """Skips the iterations that add no node."""
        if self.replay is not None:
            later = next_expansion(self.replay.tree, 0 if self.at_end else self.replay.step)
            self.seek(self.replay.last_step if later is None else later)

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
