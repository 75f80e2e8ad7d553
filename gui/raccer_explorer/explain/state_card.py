"""Step 1: build a state, on a board or by typing and playing."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QCoreApplication, QEvent, QObject, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication, QHideEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QLineEdit,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QWidget,
)

from raccer.core.board import ERASE
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.world import EpisodeState, World
from raccer.worlds.lake_maps import SIDES
from raccer_explorer.paint.board import Grid, draw_sprite, draw_way
from raccer_explorer.paint.pen import Pen, text_width
from raccer_explorer.paint.pictures import PICTURES
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import SMALL
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    DrawnButton,
    GlyphButton,
    button,
    clear,
    column,
    fix_size,
    grid,
    label,
    literal,
    panel,
    quietly,
    row,
    tip,
    whole_field,
)
from raccer_explorer.shell.selection import Origin, Stage

_ARROWS = {
    Qt.Key.Key_Right: (0, 1),
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Up: (-1, 0),
}


def tools_of(stage: Stage) -> tuple[str, ...]:
    board = presenter_of(stage.world).board
    return (*board.tools, *stage.map_tools) if board else ()


class BoardEditor(Canvas):
    """A click uses the tool. A drag moves the piece under it, or else paints with the tool."""

    refused = Signal(str)
    remarked = Signal(str)
    """What a click did that it was not aimed at."""
    tool_wanted = Signal(int)

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage
        self.tool = ""
        self._cursor = 0
        self._cursor_shown = False
        self._pressed: int | None = None
        self._held: tuple[str, int] | None = None
        self._stroke_tool = ""
        self._stroke_edited = self._dragged = False
        self.refused_cell: int | None = None
        self.moved: tuple[int, int] | None = None
        """The cells between which the last click moved a piece, where it could not add one."""
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName(
            "Board. Arrows move, Enter places, Delete erases, digits pick a tool."
        )
        self._placing = False
        stage.state_changed.connect(self._state_changed)

    def _state_changed(self) -> None:
        """A change from elsewhere, such as an undo or a world that has loaded, ends the stroke."""
        painting = self._stage.revised and self._paints(self._stroke_tool)
        if not (self._placing or painting):
            self._held = self._pressed = None
        if board := presenter_of(self._stage.world).board:
            self._cursor %= board.rows * board.columns
        self.withdraw_marks()

    def withdraw_marks(self) -> None:
        self.refused_cell = self.moved = None
        self.update()

    def _paints(self, tool: str) -> bool:
        """Whether a tool changes the world's map, rather than the state."""
        return tool in (*self._stage.map_tools, ERASE) and bool(self._stage.map_tools)

    def _grid(self) -> Grid | None:
        board = presenter_of(self._stage.world).board
        return None if board is None else Grid(board, self.area())

    def cell_centre(self, cell: int) -> QPointF:
        grid = self._grid()
        return grid.cell(cell).center() if grid else QPointF()

    def draw(self, pen: Pen, area: QRectF) -> None:
        presenter_of(self._stage.world).draw(pen, area, self._stage.state)
        if grid := self._grid():
            if self.hasFocus() and self._cursor_shown:
                grid.outline(pen, [self._cursor], pen.theme.ink, dashed=True)
            if self.refused_cell is not None:
                grid.outline(pen, [self.refused_cell], pen.theme.bad)
            if self.moved is not None:
                grid.outline(pen, self.moved[:1], pen.theme.orange, dashed=True)
                draw_way(pen, grid, [(*self.moved, False)], pen.theme.orange)

    def _place(self, tool: str, cell: int, origin: int | None = None) -> bool:
        world, before = presenter_of(self._stage.world).board, self._stage.state
        assert world is not None
        try:
            if self._paints(tool):
                drawn = list(self._stage.map)
                self._stage.paint(tool, cell, continued=self._stroke_edited)
                self._stroke_edited |= list(self._stage.map) != drawn
                return True
            if tool not in world.tools:
                raise InputError("Nothing can be erased in this world. Drag pieces instead.")
            state = world.place(before, tool, cell, origin)
        except InputError as error:
            self.refused_cell = cell
            self.refused.emit(str(error))
            self.update()
            return False
        self._placing = True
        self._stage.edit(state, continued=self._stroke_edited)
        self._placing = False
        self._stroke_edited |= state != before
        alike = [at for at, kind in world.pieces(before) if kind == tool]
        left = set(alike) - {at for at, kind in world.pieces(state) if kind == tool}
        if origin is None and len(alike) > 1 and left and cell not in alike:
            self.moved = left.pop(), cell
            self.remarked.emit(f"There are always {len(alike)} cells of {tool}, so one moved here.")
        return True

    def mousePressEvent(self, event: QMouseEvent) -> None:
        grid = self._grid()
        self._pressed = cell = grid.cell_at(self.point(event)) if grid else None
        if grid is None or cell is None:
            return
        self._cursor, self._cursor_shown = cell, False
        self._stroke_edited = self._dragged = False
        self._stroke_tool = ERASE if event.button() == Qt.MouseButton.RightButton else self.tool
        pieces = grid.world.pieces(self._stage.state)
        kinds = [kind for at, kind in pieces if at == cell and kind in grid.world.tools]
        self._held = (kinds[-1], cell) if kinds and self._stroke_tool != ERASE else None
        if self._held is None:
            self._place(self._stroke_tool, cell)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        grid = self._grid()
        cell = grid.cell_at(self.point(event)) if grid else None
        if self._pressed is None or cell is None or cell == self._pressed:
            return
        self._pressed, self._dragged = cell, True
        if self._held is None:
            self._place(self._stroke_tool, cell)
        elif grid is not None:
            kind, origin = self._held
            others = {at for at, other in grid.world.pieces(self._stage.state) if other != kind}
            # Passing over another piece must not knock it off the board.
            replaces = (
                cell in others and cell in grid.world.fertile_cells and kind != grid.world.mover
            )
            if not replaces and self._place(kind, cell, origin):
                self._held = kind, cell

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._held is not None and self._pressed is not None and not self._dragged:
            self._place(self._stroke_tool, self._pressed)
        self._held = self._pressed = None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        grid, key = self._grid(), event.key()
        if grid is None:
            super().keyPressEvent(event)
            return
        self._stroke_edited = False
        rows, columns = grid.world.rows, grid.world.columns
        if key in _ARROWS:
            down, right = _ARROWS[Qt.Key(key)]
            row, column = divmod(self._cursor, columns)
            self._cursor = (row + down) % rows * columns + (column + right) % columns
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self._place(self.tool, self._cursor)
        elif key in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self._place(ERASE, self._cursor)
        elif Qt.Key.Key_1 <= key < Qt.Key.Key_1 + len(tools_of(self._stage)):
            self.tool_wanted.emit(key - Qt.Key.Key_1)
        else:
            super().keyPressEvent(event)
            return
        self._cursor_shown = True
        self.update()


MAX_FIELDS = 6
MAX_BUTTON_ROWS = 2
LEAST_WIDTH = 264
MAX_SEED, MAX_STEP = 2**31 - 1, 1_000_000
_COMPACT = "padding: 2px 5px"


def _draw_caption(name: str, pen: Pen, area: QRectF) -> None:
    """Drawn, because a label would cut a long name off."""
    pen.text(area, name, pen.theme.muted, SMALL)


def _text_field(name: str) -> QLineEdit:
    field = QLineEdit()
    field.setAccessibleName(name)
    field.setStyleSheet(_COMPACT)
    return field


def _sees_images(world: World) -> bool:
    """Whether the agent sees a picture, which nobody can type."""
    return len(getattr(world.spaces.observation, "shape", None) or ()) >= 3


class StateFields(QWidget):
    refused = Signal(str)

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage
        self.fields: list[QLineEdit] = []
        """One for each number of the state, in a world where they can be typed."""
        self.action_buttons: list[QPushButton] = []
        self.observation = _text_field("Observation")
        self.observation.setToolTip(tip("Its numbers, in order. It is looked for by playing."))
        self.observation.setPlaceholderText("Or type an observation")
        self.observation.returnPressed.connect(self._find)
        self.seed = self._counter(MAX_SEED, "The seed of an episode that the agent plays")
        self.step = self._counter(MAX_STEP, "A step of that episode. ↑ and ↓ go through it")
        self.clipboard = button("Copy", lambda: None, "link", "The state, as --state takes it")
        self.clipboard.setStyleSheet("padding-right: 18px")
        self.clipboard.setMenu(menu := QMenu(self))
        menu.addAction("Copy this state", self._copy)
        menu.addAction("Paste a state", lambda: stage.read(QGuiApplication.clipboard().text()))
        episode = row(label("Episode", "muted"), (self.seed, 1), gap=4)
        step = row(label("step", "muted"), (self.step, 1), gap=4)
        self._numbers, self._actions = grid(2), grid(4)
        self._numbers.setHorizontalSpacing(6)
        places = row((episode, 6), (step, 5), self.clipboard, gap=6)
        self.setLayout(column(self._numbers, self._actions, places, self.observation, gap=4))
        stage.selection_changed.connect(self._rebuild)
        stage.state_changed.connect(self._show_state)
        stage.refused.connect(self._refuse)
        self._rebuild()

    def _counter(self, most: int, hint: str) -> QSpinBox:
        field = whole_field(-1, most, -1)
        field.setSpecialValueText("–")
        field.setKeyboardTracking(False)
        field.setAccessibleName(hint)
        field.setToolTip(tip(hint))
        field.setStyleSheet(_COMPACT)
        field.setAlignment(Qt.AlignmentFlag.AlignRight)
        field.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        field.valueChanged.connect(self._go_to_step)
        return field

    def _rebuild(self) -> None:
        world = self._stage.world
        clear(self._numbers)
        clear(self._actions)
        free = not (self._stage.agent and self._stage.agent.remembers)
        typed = free and len(world.field_names) == len(self._stage.state) <= MAX_FIELDS
        self.fields, self.action_buttons = [], []
        for place, name in enumerate(world.field_names if typed else ()):
            field = _text_field(name)
            caption = Canvas(partial(_draw_caption, name))
            fix_size(caption, height=14)
            field.editingFinished.connect(self._read)
            self._numbers.addWidget(caption, place // 2 * 2, place % 2)
            self._numbers.addWidget(field, place // 2 * 2 + 1, place % 2)
            self.fields.append(field)
        self.observation.setVisible(free and not typed and not _sees_images(world))
        for needs_agent in (self.seed, self.step, self.observation):
            needs_agent.setEnabled(self._stage.agent is not None)
        if free:
            self._offer_actions(world.action_names)
        self._show_state()

    def _offer_actions(self, names: Sequence[str]) -> None:
        """As buttons or, where those would crowd out the picture, in a menu."""
        longest = max(text_width(name, SMALL, True) for name in names)
        columns = max(1, min(5, int(LEAST_WIDTH // (longest + 20))))
        if len(names) > columns * MAX_BUTTON_ROWS:
            opener = button("Play an action from here", lambda: None, "link")
            opener.setMenu(menu := QMenu(opener))
            for action, name in enumerate(names):
                menu.addAction(literal(name), partial(self._stage.play, action))
            self._actions.addWidget(opener, 0, 0)
            return
        for action, name in enumerate(names):
            play = button(name, partial(self._stage.play, action), "link", f"Play {name} from here")
            play.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self._actions.addWidget(play, *divmod(action, columns))
            self.action_buttons.append(play)

    def _show_state(self) -> None:
        for field, number in zip(self.fields, self._stage.state, strict=False):
            if not (field.hasFocus() and field.isModified()):
                field.setText(f"{number:.6g}")
                field.setCursorPosition(0)
        self.observation.clear()
        self._show_origin()

    def _show_origin(self) -> None:
        origin, state = self._stage.origin, self._stage.state
        if origin is None and isinstance(state, EpisodeState):
            origin = Origin(state.seed, state.step)
        own = origin is not None and origin.start is None and not origin.actions
        numbers = (origin.seed, origin.step) if origin and own else (-1, -1)
        for counter, number in zip((self.seed, self.step), numbers, strict=True):
            with quietly(counter):
                counter.setValue(number if number <= counter.maximum() else -1)

    def _refuse(self, reason: str) -> None:
        self._show_origin()
        self.refused.emit(reason)

    def _read(self) -> None:
        if any(field.isModified() for field in self.fields):
            texts = [field.text().replace(",", ".") for field in self.fields]
            for field in self.fields:
                field.setModified(False)
            # A field that was left alone keeps the digits that it does not show.
            pairs = zip(texts, self._stage.state, strict=True)
            self._stage.read(" ".join(str(n) if t == f"{n:.6g}" else t for t, n in pairs))

    def _find(self) -> None:
        if text := self.observation.text().strip():
            self._stage.find(text)

    def _go_to_step(self) -> None:
        self._stage.go_to_step(max(0, self.seed.value()), max(0, self.step.value()))

    def _copy(self) -> None:
        self._stage.write(QGuiApplication.clipboard().setText)


class LakeControls(QWidget):
    """The size and the slipping of a lake that is being drawn."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self._stage = stage
        self.smaller = button("−", partial(stage.resize_map, -1), hint="A smaller lake")
        self.larger = button("+", partial(stage.resize_map, 1), hint="A larger lake")
        for each in (self.smaller, self.larger):
            fix_size(each, 26, 24)
            each.setStyleSheet("padding: 0")
        self._size, self.slippery = label(), QCheckBox("Slippery")
        self.slippery.setToolTip(tip("On slippery ice, a move may go to either side."))
        self.slippery.clicked.connect(stage.set_slippery)
        self.setLayout(row(self.smaller, self._size, self.larger, None, self.slippery, gap=6))
        stage.selection_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        rows = self._stage.map
        if rows:
            sides = len(rows), len(rows[0])
            self._size.setText("{}×{}".format(*sides))
            self.smaller.setEnabled(min(sides) > SIDES[0])
            self.larger.setEnabled(max(sides) < SIDES[-1])
            self.slippery.setChecked(bool(self._stage.world.arguments.get("is_slippery", True)))


RULES_HEIGHT = 50
MESSAGE_MS = 8_000
_NEXT_MOVES = (QEvent.Type.MouseButtonPress, QEvent.Type.KeyPress)


class StateCard(Card):
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.board, self.fields = BoardEditor(stage), StateFields(stage)
        self.lake = LakeControls(stage)
        self.message, self._message_colour = "", ""
        """On the last edit, such as why it was refused. It hides the rules until the next move."""
        self._kinds: tuple[str, ...] = ()
        self._foot = Canvas(self._draw_foot)
        self.undo = GlyphButton("undo", "Undo (Ctrl+Z)", stage.undo, side=24)
        self.redo = GlyphButton("redo", "Redo (Ctrl+Shift+Z)", stage.redo, side=24)
        self.random = button("Random", stage.randomise, "link", "A random start (R)")
        self._tool_row = row(gap=3)
        self._toolbar = panel(row(None, self._tool_row, None, gap=0))
        super().__init__(
            row(label("1  Build a state", "title"), None, self.undo, self.redo, self.random, gap=3),
            self._toolbar,
            (self.board, 1),
            self.fields,
            self.lake,
            self._foot,
            gap=4,
        )
        fix_size(self._foot, height=RULES_HEIGHT)
        self._expiry = QTimer(self, singleShot=True, interval=MESSAGE_MS)
        self._expiry.timeout.connect(self.withdraw_message)
        self.tools = QButtonGroup(self)
        self.tools.idToggled.connect(self._tool_picked)
        self.board.tool_wanted.connect(lambda place: self.tools.button(place).click())
        for source in (self.board, self.fields, stage):
            source.refused.connect(partial(self._say, "bad"))
        self.board.remarked.connect(partial(self._say, "orange"))
        stage.selection_changed.connect(self._show_world)
        stage.state_changed.connect(self._show_state)
        self._show_world()

    @property
    def _hint(self) -> str:
        board = presenter_of(self._stage.world).board
        return board.hint if board else "Type a state, or play your way there."

    @property
    def rules(self) -> str:
        world, agent, state, _ = self._stage.scene
        rules = PICTURES.faults.get(world) or " ".join(world.summary) or self._hint
        if agent is not None and agent.remembers:
            rules = f"{agent.name} has a memory, so it is asked about a step of its own episodes."
        if isinstance(state, EpisodeState) and state.step and world.time_limit:
            left = counted(world.time_limit - state.step, "step")
            return f"This is step {state.step}, with {left} left. {rules}"
        return rules

    def _show_world(self) -> None:
        """The tool in hand stays through the changes of world that drawing makes."""
        stage, kinds = self._stage, tools_of(self._stage)
        self.fields.setVisible(not kinds or bool(stage.agent and stage.agent.remembers))
        self.lake.setVisible(bool(stage.map))
        self._toolbar.setVisible(len(kinds) > 1)
        if kinds != self._kinds:
            self._kinds = kinds
            for old in self.tools.buttons():
                self.tools.removeButton(old)
            clear(self._tool_row)
            for place, kind in enumerate(kinds):
                hint = f"{kind.capitalize()} ({place + 1}). {self._hint}"
                tool = DrawnButton(partial(draw_sprite, kind=kind), hint, 30)
                tool.setCheckable(True)
                self.tools.addButton(tool, place)
                self._tool_row.addWidget(tool)
                tool.setChecked(kind == (stage.map_tools or kinds)[0])
        self._show_state()

    def _tool_picked(self, place: int, checked: bool) -> None:
        if checked:
            self.board.tool = self._kinds[place]

    def _show_state(self) -> None:
        self.withdraw_message()
        self._show_foot()
        self.undo.setEnabled(self._stage.can_undo)
        self.redo.setEnabled(self._stage.can_redo)

    def _show_foot(self) -> None:
        self._foot.setToolTip(tip(text := self.message or self.rules))
        self._foot.setAccessibleName(text)
        self._foot.update()

    def _draw_foot(self, pen: Pen, area: QRectF) -> None:
        colour = pen.theme.named(self._message_colour if self.message else "muted")
        pen.paragraph(area, self.message or self.rules, colour, SMALL)

    def _say(self, colour: str, message: str) -> None:
        self.message, self._message_colour = message, colour
        self._expiry.start()
        if (application := QCoreApplication.instance()) is not None:
            application.installEventFilter(self)
        self._show_foot()

    def withdraw_message(self) -> None:
        if self.message:
            self.message = ""
            if (application := QCoreApplication.instance()) is not None:
                application.removeEventFilter(self)
            self.board.withdraw_marks()
            self._show_foot()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in _NEXT_MOVES and event.spontaneous():
            self.withdraw_message()
        return False

    def hideEvent(self, event: QHideEvent) -> None:
        self.withdraw_message()
