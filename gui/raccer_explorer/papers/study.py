"""The paper's study: make or open a pack, let a participant take it, analyse the answers."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QDialog,
    QLineEdit,
    QListWidget,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.core.settings import SETTINGS
from raccer.study.answers import FOLDER, MAX_NAME, Analysis, Questionnaire, analysing
from raccer.study.building import building
from raccer.study.pack import FILE_NAME, STUDY_METHODS, Pack, Screen, closing_screen, read_pack
from raccer_explorer.paint.layout import FigureChoice, offer
from raccer_explorer.paint.panels import Panel, grid_in
from raccer_explorer.paint.pen import CENTRE, LEFT, TOP_CENTRE, Pen
from raccer_explorer.paint.plot_view import PlotView
from raccer_explorer.paint.tables import draw_table
from raccer_explorer.papers.study_figures import (
    ratings_figure,
    ratings_plot,
    saving_pack_figures,
    screen_panels,
)
from raccer_explorer.papers.workspaces import drop_down, methods_table, run_under, table_figure
from raccer_explorer.shell.controls import (
    Canvas,
    Card,
    NextStep,
    Placeholder,
    button,
    clear,
    column,
    fix_size,
    label,
    panel,
    row,
    tip,
    whole_field,
    with_role,
)
from raccer_explorer.shell.dialogs import choose_files, choose_folder
from raccer_explorer.shell.workspace import AppState, Workspace

BUILDING, ANALYSING = "study pack", "study analysis"


def _building(method: str, seed: int, folder: Path) -> Job[Path]:
    pack = yield from building(method, seed, folder)
    yield from saving_pack_figures(pack, folder)
    return folder


class StudyWorkspace(Workspace):
    """It is always on GridWorld, with the agents of its pack."""

    uses_stage = False

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.pack: Pack | None = None
        self.analysis: Analysis | None = None
        self._folder = Path()
        self._files: list[Path] = []
        self.method, self.seed = drop_down("Method"), whole_field(*SETTINGS["seed"].limits)
        self.seed.setAccessibleName("Seed")
        fix_size(self.seed, 80)
        for name, method in STUDY_METHODS.items():
            self.method.addItem(method.title, name)
        self.build = button("Build a pack…", self._build_or_stop)
        self.open = button(
            "Open a pack…", partial(choose_folder, self, "Open a pack", self.open_pack)
        )
        self.status = label("No pack is open.", "muted", wrap=True)
        self._bar = QProgressBar(textVisible=False)
        self._bar.hide()
        self.name = QLineEdit(placeholderText="Name or code", maxLength=MAX_NAME)
        self.name.setEnabled(False)
        self.name.setAccessibleName("The participant's name or code")
        self.start, self.refusal = button("Start", self._start, "primary"), label("", "bad", True)
        self.start.setEnabled(False)
        self.add = button("Add answer files…", self._choose_answers)
        self.clear = button("Clear", partial(self._analyse, []))
        self._results, self.notes = Canvas(self._draw_results), label(role="muted", wrap=True)
        self.ratings = PlotView("The ratings")
        self._waiting = Placeholder(
            panel(column((self.ratings, 1), (self._results, 1), self.notes))
        )
        self.marks = QListWidget()
        self.marks.setAccessibleName("How each participant did")
        heading = row(label("3  Analyse the answers", "title"), None, self.clear, self.add)
        left = panel(column(self._pack_card(), (self._participant_card(), 1)))
        fix_size(left, 350)
        self.setLayout(row(left, (Card(heading, (self._waiting, 1)), 1)))
        self.name.returnPressed.connect(self._start)
        self._analyse([])

    def _pack_card(self) -> Card:
        about = (
            "A pack holds the states and one method's explanations of them. Give each group the "
            "pack of its own method, all built with the same seed."
        )
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        return Card(
            *(label("1  Get a pack", "title"), label(about, wrap=True)),
            row(label("Method", "muted"), (self.method, 1), label("Seed", "muted"), self.seed),
            *(row(self.build, self.open), self.status, self._bar),
            gap=10,
        )

    def _participant_card(self) -> Card:
        about = (
            "They learn two agents, predict their actions, choose between them, and rate the "
            "explanations.\n\nEvery answer is saved in the pack's folder as it is given. The same "
            "name resumes after its last answer."
        )
        title = label("2  Let someone take it", "title")
        entry, marks = row((self.name, 1), self.start), label("How each one did", "muted")
        return Card(title, label(about, wrap=True), entry, self.refusal, marks, (self.marks, 1))

    def _build_or_stop(self) -> None:
        if self.app.jobs.busy(BUILDING):
            self._stop_building("Building stopped.")
        else:
            self._choose_new_folder()

    def _choose_new_folder(self) -> None:
        choose_folder(self, "A new folder for the pack", self._build)

    def _build(self, folder: Path) -> None:
        job = _building(self.method.currentData(), self.seed.value(), folder)
        self.app.jobs.start(BUILDING, job, self.open_pack, self._advance, self._fail)
        self.build.setText("Stop")
        self._bar.show()

    def _advance(self, progress: Progress) -> None:
        if self.status.text() != f"{progress.label}…":
            with_role(self.status, "muted").setText(f"{progress.label}…")
        self._bar.setValue(100 * progress.done // max(1, progress.total))

    def _stop_building(self, status: str, role: str = "muted") -> None:
        self.app.jobs.cancel(BUILDING)
        self.build.setText("Build a pack…")
        self._bar.hide()
        with_role(self.status, role).setText(status)
        self.status.setToolTip(tip(status))

    def _fail(self, error: Exception) -> None:
        self._stop_building(str(error), "bad")
        if not isinstance(error, InputError):
            self.app.jobs.failed.emit(error)

    def open_file(self, path: Path) -> bool:
        if is_pack := path.name == FILE_NAME or (path / FILE_NAME).is_file():
            self.open_pack(path if path.is_dir() else path.parent)
        return is_pack

    def open_pack(self, folder: Path) -> None:
        try:
            pack = read_pack(folder)
        except InputError as error:
            self._fail(error)
            return
        self.pack, self._folder = pack, folder
        self._stop_building(
            f"✓ {folder.name}: {STUDY_METHODS[pack.method].title}, seed {pack.seed}"
        )
        self.name.setEnabled(True)
        self.start.setEnabled(True)
        self.name.setFocus()
        self._add_own_answers()

    def _start(self) -> None:
        assert self.pack is not None
        try:
            questionnaire = Questionnaire(self.pack, self._folder, self.name.text())
            if questionnaire.screen is None:
                raise InputError("Someone of that name has finished already. Use another name.")
        except InputError as error:
            self.refusal.setText(str(error))
            return
        self.refusal.clear()
        self.name.clear()
        dialog = QuestionnaireDialog(self, questionnaire)
        dialog.finished.connect(self._add_own_answers)
        dialog.open()

    def _add_own_answers(self) -> None:
        self._add(sorted((self._folder / FOLDER).glob("*.csv")))

    def _choose_answers(self) -> None:
        choose_files(self, "Add answer files", "Answers (*.csv *.tsv *.txt)", self._add)

    def _add(self, files: Sequence[Path]) -> None:
        self._analyse(list(dict.fromkeys([*self._files, *files])))

    def _analyse(self, files: list[Path]) -> None:
        """The list of files is kept only if all can be read, so a bad one is not tried again."""
        add = NextStep("Add answer files…", self._choose_answers)
        self.analysis = None
        self.marks.clear()
        self.clear.setEnabled(bool(files))
        if files:
            show = partial(self._show, files)
            run_under(self._waiting, self.app.jobs, ANALYSING, analysing(files), show, add)
            return
        self._files = []
        self.app.jobs.cancel(ANALYSING)
        advice = "The open pack's answers show here. Add another group's files to compare methods."
        step = add if self.pack else NextStep("Build a pack…", self._choose_new_folder)
        self._waiting.say("No answers yet", advice, step=step)

    def _show(self, files: list[Path], analysis: Analysis) -> None:
        self._files, self.analysis = files, analysis
        self.marks.addItems([f"{name}: {mark}" for name, mark in analysis.marks])
        self.notes.setText(" ".join([f"From {counted(len(files), 'file')}.", *analysis.notes()]))
        if not any(group.size for group in analysis.groups.values()):
            self._waiting.say("No complete answers yet", self.notes.text())
        else:
            self.ratings.show_plot(ratings_plot(analysis))
        self._results.update()

    def _draw_results(self, pen: Pen, area: QRectF) -> None:
        if (analysis := self.analysis) is None:
            return
        means, tests = methods_table(analysis.table(), [*analysis.groups]), analysis.test_table()
        share = len(means.header) / (len(means.header) + 1.4 * len(tests[0]))
        draw_table(pen, QRectF(0, 0, area.width() * share - 16, area.height()), means)
        if analysis.tests:
            draw_table(pen, area.adjusted(area.width() * share + 16, 0, 0, 0), methods_table(tests))

    def figures(self) -> list[FigureChoice]:
        if (analysis := self.analysis) is None:
            return []

        means, tests = analysis.table(), analysis.test_table()
        by_group = partial(table_figure, "The study", methods_table(means, [*analysis.groups]), "")
        tested = partial(table_figure, "One-tailed tests", methods_table(tests), "")
        return [
            offer("The ratings", partial(ratings_figure, analysis), means),
            offer("Each group's means", by_group, means),
            *[offer("The tests", tested, tests)] * bool(analysis.tests),
        ]


TYPE = 17
TEXT_WIDTH = 520
TITLE_HEIGHT, TEXT_HEIGHT = 48, 40


class QuestionnaireDialog(QDialog):
    """Covers the window, whose other views would give the answers away.

    An answer takes a choice and then Next, so that a double click cannot answer unseen.
    """

    def __init__(self, parent: QWidget, questionnaire: Questionnaire) -> None:
        super().__init__(parent)
        self.setWindowTitle("Study")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setGeometry(parent.window().geometry())
        self.questionnaire = questionnaire
        self.screen_shown, self._chosen = Screen("", ""), ""
        self._tiles: list[Panel] = []
        self.options: list[QPushButton] = []
        self._section, self._bar = label(role="title"), QProgressBar(textVisible=False)
        self._bar.setFixedWidth(220)
        self._canvas, self._option_row = Canvas(self._draw), row()
        self.question, self._scale = Canvas(self._draw_question), Canvas(self._draw_text)
        fix_size(self.question, height=TITLE_HEIGHT)
        fix_size(self._scale, height=TEXT_HEIGHT)
        self.message, self._keys = label(role="bad", wrap=True), label(role="muted")
        self.next = button("Next", self._go_on, "primary")
        self.next.setMinimumSize(130, 40)
        self.leave = button("Stop for now", self.reject, hint="Answers so far are saved.")
        for words in (self.message, self._keys):
            words.setAlignment(Qt.AlignmentFlag.AlignCenter)
        buttons = row(None, self._option_row, self.next, None, gap=24)
        asking = column(self.question, self._scale, buttons, self._keys, self.message)
        # The question stands right above its buttons. Without a picture, both are centred.
        heading, self._below = row(self._section, None, self._bar, self.leave, gap=14), Canvas()
        layout = column(heading, (self._canvas, 1), asking, (self._below, 1))
        layout.setContentsMargins(20, 14, 20, 8)
        self.setLayout(layout)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._show()

    def _show(self) -> None:
        finished = self.questionnaire.screen is None
        screen = self.screen_shown = self.questionnaire.screen or closing_screen(
            self.questionnaire.score
        )
        self._tiles = screen_panels(screen)
        self._scale.setVisible(not self._tiles)
        self._below.setVisible(not self._tiles)
        self._section.setText(screen.section)
        self._bar.setValue(100 * self.questionnaire.place // len(self.questionnaire.screens))
        self.question.setAccessibleName(f"{screen.title} {screen.text}")
        self.setFocus()
        clear(self._option_row)
        self.options = [button(option, partial(self._choose, option)) for option in screen.options]
        for option in self.options:
            option.setCheckable(True)
            option.setMinimumSize(96, 40)
            self._option_row.addWidget(option)
        self.next.setText("Done" if finished else "Next")
        self.leave.setEnabled(not finished)
        digits = f"Keys 1 to {len(screen.options)} choose. " if screen.options else ""
        self._keys.setText(f"{digits}Enter goes on.")
        self.message.clear()
        self._choose("")
        self.update()

    def _choose(self, chosen: str) -> None:
        self._chosen = chosen
        for widget, option in zip(self.options, self.screen_shown.options, strict=True):
            widget.setChecked(option == chosen)
            widget.setText(f"✓ {option}" if option == chosen else option)
        self.next.setEnabled(bool(chosen) or not self.options)

    def _go_on(self) -> None:
        if self.questionnaire.screen is None:
            self.accept()
            return
        try:
            self.questionnaire.go_on(self._chosen)
        except InputError as error:
            self.message.setText(f"This answer is not saved yet. {error}")
        else:
            self._show()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        place, options = event.key() - Qt.Key.Key_1, self.screen_shown.options
        if 0 <= place < len(options):
            self._choose(options[place])
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and not event.isAutoRepeat():
            self.next.click()
        else:
            super().keyPressEvent(event)

    def _draw_question(self, pen: Pen, area: QRectF) -> None:
        pen.text(area, self.screen_shown.title, None, 22, True, CENTRE)

    def _draw_text(self, pen: Pen, area: QRectF) -> None:
        pen.text(area, self.screen_shown.text, None, TYPE, align=TOP_CENTRE)

    def _draw(self, pen: Pen, body: QRectF) -> None:
        screen, tiles = self.screen_shown, self._tiles
        if not tiles:
            return
        if screen.text:
            side = min(body.height() - 24, body.width() - TEXT_WIDTH - 80)
            left = body.center().x() - (side + TEXT_WIDTH + 40) / 2
            tiles[0].picture(pen, QRectF(left, body.y(), side, body.height()))
            words = QRectF(left + side + 40, body.y(), TEXT_WIDTH, body.height())
            pen.paragraph(words, screen.text, None, TYPE, align=LEFT)
        else:
            grid = grid_in(body, tiles, 1.0, TYPE)
            grid.draw(tiles, pen, body.translated(0, (body.height() - grid.height) / 2))
