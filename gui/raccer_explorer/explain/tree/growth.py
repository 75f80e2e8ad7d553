"""Hands the leading search's tree to the playback, without a blank frame between two trees."""

from time import sleep

from raccer.core.jobs import Job, Progress
from raccer.whynot.tree import Replay, SearchTree
from raccer_explorer.shell.jobs import Jobs
from raccer_explorer.shell.playback import FRAME_MS, Playback

REPLAYING = "replaying the search"
STEPS_BETWEEN_YIELDS = 400


def pausing(seconds: float) -> Job[None]:
    yield Progress("Waiting", 0, 1)
    sleep(seconds)


def _replaying(tree: SearchTree) -> Job[Replay]:
    replay = Replay(tree)
    yield from pausing(FRAME_MS / 1000)  # The answer is painted first.
    while replay.step < replay.last_step:
        yield Progress("Growing the tree", replay.step, replay.last_step)
        replay.seek(replay.step + STEPS_BETWEEN_YIELDS)
    return replay


class Growth:
    def __init__(self, playback: Playback, jobs: Jobs) -> None:
        self._playback, self._jobs = playback, jobs
        self.is_current = False
        """False while the tree on show, if any, is that of an earlier question."""

    def outdate(self) -> None:
        self._jobs.cancel(REPLAYING)
        self.is_current = False

    def drop_outdated(self) -> None:
        if not self.is_current and self._playback.replay is not None:
            self._playback.show(None)

    def follow(self, tree: SearchTree, instant: bool) -> None:
        """Of a search that goes on. If `instant`, the playhead keeps up with it."""
        if not self.is_current:
            self.is_current = True
            self._playback.show(Replay(tree))
        if instant and self._playback.playing:
            self._playback.skip_to_end()

    def finish(self, tree: SearchTree | None, instant: bool) -> None:
        if tree is None:
            self.drop_outdated()
        elif instant and not self.is_current:
            self._jobs.start(REPLAYING, _replaying(tree), self._show_grown)
            return
        else:
            self.follow(tree, instant)
        self._playback.finish()

    def _show_grown(self, replay: Replay) -> None:
        self.is_current = True
        self._playback.show(replay)
        self._playback.finish()
