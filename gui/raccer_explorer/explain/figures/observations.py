"""How a figure shows its states: each as a picture, above what the agent sees by name."""

from collections.abc import Sequence
from pathlib import PureWindowsPath

from PySide6.QtCore import QRectF

from raccer.api.reopening import SavedWorld
from raccer.core.world import State, World
from raccer.storage.user_code import is_python_file
from raccer_explorer.paint.layout import Picture
from raccer_explorer.paint.panels import Line
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.states import presenter_of

MOST_LINES, MOST_LINES_WITHOUT_PICTURE = 10, 16
EXCERPT_LINES = 6
"""Under a picture, where there are too many to list all."""


class Observations:
    """Every state lists the same readings. Of very many, those that change are preferred."""

    def __init__(self, world: World, states: Sequence[State]) -> None:
        self.world, self.presenter = world, presenter_of(world)
        seen = [] if self.presenter.board else [self._readings(state) for state in states]
        self._count = len(seen[0]) if seen else 0
        pictured = self.presenter.has_picture(states[0]) or not self._count
        self.aspect = self.presenter.aspect(states[0]) if pictured else None
        """None if the world has no pictures."""
        # The first reading is usually the agent's own, which the others are relative to.
        steady = [p > 0 and len(set(each)) == 1 for p, each in enumerate(zip(*seen, strict=False))]
        changing_first = sorted(range(len(steady)), key=steady.__getitem__)
        most = MOST_LINES if self._count <= MOST_LINES else EXCERPT_LINES
        self._places = sorted(changing_first[: most if pictured else MOST_LINES_WITHOUT_PICTURE])

    def _readings(self, state: State) -> Sequence[tuple[str, str]]:
        return self.presenter.readings(state) or ()

    def picture(self, state: State, before: State | None = None, method: str = "") -> Picture:
        def draw(pen: Pen, area: QRectF) -> None:
            since = [] if before is None else [before]
            self.presenter.draw(pen, area, state, since, pen.theme.method(method), numbered=False)

        return draw

    def journey(
        self,
        states: Sequence[State],
        actions: Sequence[int],
        position: float,
        method: str,
        may_grow: Sequence[int] = (),
    ) -> Picture:
        def draw(pen: Pen, area: QRectF) -> None:
            colour = pen.theme.method(method)
            self.presenter.draw_journey(
                pen, area, states, position, colour, actions, False, may_grow
            )

        return draw

    def lines(self, state: State, before: State | None = None) -> list[Line]:
        if not self._places:
            return []
        rows = self.presenter.changes(state if before is None else before, state) or []
        shown = (rows[place] for place in self._places if place < len(rows))
        return [Line(row.name, row.after, row.changed) for row in shown]

    def key(
        self, reference: str, paths: bool = False, states: bool = False, risks: bool = False
    ) -> str:
        """What the marks mean. `reference` is what the states are compared with.

        A board has marks for `paths`, for generated `states`, and for the `risks` of regrowth.
        """
        if self.presenter.board:
            outlined = "On boards without them, outlined" if paths else "Outlined"
            marks = {
                "Arrows are the agent's moves.": paths,
                f"{outlined} cells differ from {reference}.": states,
                "In a dashed cell, something may grow.": risks,
            }
            return " ".join(mark for mark, shown in marks.items() if shown)
        # A world in a Python file is named by its path, which is no business of a reader's.
        name = self.world.name
        name = PureWindowsPath(name).name if is_python_file(name) else name
        if isinstance(self.world, SavedWorld):
            return f"{name} could not be loaded, so states show as their saved numbers."
        task = f"{name}: {self.world.summary[0]}" if self.world.summary else f"The world is {name}."
        if not self._places:
            return task
        listed = len(self._places)
        some = f"{listed} of the {self._count} values" if listed < self._count else "the values"
        marked = f" Marked ones differ from {reference}." if paths or states else ""
        return f"{task} Listed are {some} that the agent sees.{marked}"
