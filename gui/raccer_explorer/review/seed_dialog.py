"""An episode of the user's own: its seed, the actions to play first, and where it starts."""

from collections.abc import Callable

from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from raccer.api.reviewing import read_actions
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.simulate.episodes import Episode, EpisodeRecord, playing
from raccer_explorer.shell.controls import button, form, label
from raccer_explorer.shell.dialogs import Dialog
from raccer_explorer.shell.workspace import AppState

PLAYING = "review seed"
MAX_CHARACTERS = 10_000_000
"""A field's usual limit would cut a long list of actions short, silently."""


class SeedDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        app: AppState,
        present: EpisodeRecord | None,
        take: Callable[[Episode], object],
    ) -> None:
        super().__init__(parent, "Review your own episode")
        self._app, self._take = app, take
        names = app.stage.world.action_names
        self.seed = QLineEdit(str(present.seed if present else 0))
        self.seed.selectAll()
        self.given = QLineEdit(placeholderText=f"None, or such as {names[0]} {names[-1]} 0")
        self.given.setMaxLength(MAX_CHARACTERS)
        self.from_explain = QCheckBox("Start from the state in Explain")
        self.go = button("Review", self._play, "primary")
        how = (
            "The seed is the one that your loop gives env.reset. Your actions, as names or "
            "numbers, are played first, and then the agent takes over."
        )
        fields = form(("Seed", self.seed), ("Actions", self.given))
        self.lay_out(label(how, "muted", wrap=True), fields, self.from_explain, main=self.go)
        self.setMinimumWidth(440)
        self.finished.connect(lambda: app.jobs.cancel(PLAYING))

    def _play(self) -> None:
        stage, seed, given = self._app.stage, self.seed.text().strip(), self.given.text()
        world, agent = stage.world, stage.agent
        state = stage.state if self.from_explain.isChecked() else None

        def job() -> Job[Episode]:
            assert agent is not None
            try:
                number = int(seed)
            except ValueError:
                raise InputError(f"A seed is a whole number, such as 18, not {seed!r}.") from None
            return (yield from playing(world, agent, number, state, read_actions(world, given)))

        def take(episode: Episode) -> None:
            self.accept()
            self._take(episode)

        def refuse(error: Exception) -> None:
            self.go.setEnabled(True)
            self.show_error(error)

        self.message.clear()
        self.go.setEnabled(False)
        self._app.jobs.start(PLAYING, job(), take, on_error=refuse)
