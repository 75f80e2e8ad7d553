"""Diagnose: what an agent's failures share, its policy map, and how another agent compares."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from msgspec.structs import replace
from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QProgressBar, QStackedLayout

from raccer.agents import READERS, UnclearAgent, agent_names, read_agent
from raccer.api.demos import diagnosis_page
from raccer.api.diagnosing import SEEDS
from raccer.api.reopening import Subject, reload, reopen, with_weights
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress, as_job
from raccer.core.world import World
from raccer.diagnosis.comparing import Disagreement, comparing, disagreeing
from raccer.diagnosis.diagnosing import diagnosing, treated
from raccer.documents.diagnoses import COMPARISON, Comparison, Diagnosis, Finding
from raccer.documents.stored import format_of
from raccer.storage.disk import write_bytes
from raccer.text import diagnoses as words
from raccer.text.reports import report_html
from raccer.whynot.problem import needs_plain_play
from raccer_explorer.diagnose.cards import Evidence, SmallPrint
from raccer_explorer.diagnose.figures import (
    disagreements_figure,
    drawing_report,
    playing_example,
    view_figure,
    view_slide,
)
from raccer_explorer.diagnose.paint_policy_map import MapScene, mapping_finding
from raccer_explorer.diagnose.policy_map import WORKSPACE, MapPane
from raccer_explorer.diagnose.views import View
from raccer_explorer.explain.painting import NO_AGENT
from raccer_explorer.paint.decisions import draw_move, tile_aspect
from raccer_explorer.paint.layout import FigureChoice, offer
from raccer_explorer.paint.panels import Panel
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.paint.theme import TITLE
from raccer_explorer.shell.controls import (
    Card,
    Headline,
    NextStep,
    Placeholder,
    button,
    column,
    label,
    literal,
    menu_button,
    panel,
    row,
)
from raccer_explorer.shell.dialogs import choose_file
from raccer_explorer.shell.entries import Entry, EntryList
from raccer_explorer.shell.selection import Origin, Scene, Selection, first_state, ready
from raccer_explorer.shell.workspace import AppState, Document, ReviewRequest, Shown, Workspace

T = TypeVar("T")

REDRAW_MS = 250
STARTING = Progress("Getting ready", 0, 1)
DIAGNOSING, COMPARING, MAPPING = "diagnosis", "comparison", "finding's map"
OVERVIEW, MAP, COMPARED = "overview", "map", "compared"
"""The keys of the entries that are no findings."""
DISAGREEMENTS, SEEDS_ASKED = 8, 24
KEPT = 6
"""How many agents' diagnoses are kept, so that going back to one is instant."""


class Compared(NamedTuple):
    comparison: Comparison
    agents: tuple[Agent, ...] = ()
    """The old and the new, or none if they are not loaded."""
    disagreements: Sequence[Disagreement] = ()
    aspect: float = 1.0


def _comparing(world: World, old: Agent, source: str | Path | Agent) -> Job[Compared]:
    yield Progress("Loading the other agent", 0, 1)
    try:
        new = source if isinstance(source, Agent) else read_agent(source, world, {})
    except UnclearAgent as unclear:
        advice = "Open it as the agent to answer that, and then compare with the earlier one."
        raise InputError(f"{unclear.question} {advice}") from None
    comparison = yield from comparing(world, old, new, SEEDS)
    return (yield from _with_states(world, old, new, comparison))


def _with_states(world: World, old: Agent, new: Agent, comparison: Comparison) -> Job[Compared]:
    seeds = list(dict.fromkeys([*comparison.broken, *comparison.fixed, *comparison.seeds]))
    found = yield from disagreeing(world, old, new, seeds[:SEEDS_ASKED], DISAGREEMENTS)
    aspect = tile_aspect(world, found[0].state) if found else 1.0
    return Compared(comparison, (old, new), found, aspect)


def _opening(
    path: Path, here: Scene, trusted: bool
) -> Job[tuple[Diagnosis | Compared, Selection | None, str]]:
    """What to show, its world and agent if they can be had, and a warning if not."""
    yield Progress("Opening", 0, 1)
    saved = (Comparison if format_of(path) == COMPARISON else Diagnosis).open(path)
    shown: Diagnosis | Compared = Compared(saved) if isinstance(saved, Comparison) else saved
    loaded = reopen(saved, path.parent, here.world, here.agent, trusted)
    world, agent = loaded.world, loaded.agent
    if agent is None:
        return shown, None, loaded.warning
    if isinstance(saved, Comparison):
        # The consent, if there was one, was for the first agent's code alone.
        loaded = reload(saved.world, saved.against, path.parent, world, agent)
        if loaded.agent is not None:
            shown = yield from _with_states(world, agent, loaded.agent, saved)
    state = here.state if world is here.world else first_state(world)
    return shown, ready(world, agent, state), loaded.warning


class DiagnoseWorkspace(Workspace):
    keys = MappingProxyType(
        {"↑ ↓": "Another finding", "Arrows, Enter": "On a map: move, and ask why not"}
    )

    def __init__(self, app: AppState) -> None:
        super().__init__(app)
        self.diagnosis: Diagnosis | None = None
        self.compared: Compared | None = None
        self._kept: dict[str, Diagnosis] = {}
        self._world, self._outdated = app.stage.world, True
        self._chosen: object = None
        """The key of the entry that the user chose. Until then, the best one is on show."""
        self._keys: Sequence[object] = ()
        self._on_show: object = None
        """What the evidence was last drawn from."""
        self._is_playable = True
        """False for a document whose world or agent could not be loaded."""
        self._fault, self._progress = "", STARTING
        self.headline = Headline()
        self.entries, self.evidence, self.map = EntryList("Findings"), Evidence(), MapPane(app)
        self.gaps, self.doing = label(role="muted", wrap=True), SmallPrint()
        self._bar = QProgressBar(textVisible=False)
        self.stop = button("Stop", self._stop, "link", "Keep what is confirmed so far.")
        self._work = panel(column(row((self.doing, 1), self.stop), self._bar, gap=4))
        self.again = button("Start again", self._start, "link")
        self.compare = menu_button("Compare with an agent", self._list_rivals)
        hint = "One HTML file, for someone who does not have this program."
        self.report = button("Save a report…", self._choose_report, hint=hint)
        tested = SmallPrint("each tested on seeds that did not suggest it")
        heading = row(label("Findings", "title"), (tested, 1), self.again)
        buttons = row(self.compare, self.report, None)
        findings = Card(heading, (self.entries, 1), self.gaps, self._work, buttons, gap=8)
        findings.setMinimumWidth(350)
        self._panes = QStackedLayout()
        for pane in (Card(), self.evidence, self.map):
            self._panes.addWidget(pane)
        body = row((findings, 29), (self._panes, 71))
        self.cover = Placeholder(panel(column(self.headline, (body, 1), gap=2)))
        self.setLayout(column(self.cover))

        self._later = QTimer(self, singleShot=True, interval=REDRAW_MS)
        self._later.timeout.connect(self._show)
        self.entries.currentRowChanged.connect(self._choose)
        self.evidence.review_wanted.connect(self._review)
        self.evidence.rule_wanted.connect(self._use_rule)
        self.evidence.map.picked.connect(app.take_to_explain)
        self.evidence.gallery.picked.connect(self._explain_disagreement)
        app.stage.selection_changed.connect(self._follow_stage)

    def showEvent(self, event: QShowEvent) -> None:
        if self._outdated:
            self._follow_stage()

    def _follow_stage(self) -> None:
        stage = self.app.stage
        self.app.jobs.cancel(DIAGNOSING, COMPARING, MAPPING)
        if self.diagnosis is not None and self.diagnosis.findings and self._is_playable:
            self._keep(self.diagnosis)  # Even if it is unfinished, as a finding takes minutes.
        if stage.world is not self._world:
            self._world, self._kept, self.compared = stage.world, {}, None
            self.evidence.forget_world()
        if self.compared is not None and stage.agent not in self.compared.agents:
            self.compared = None
        self._chosen = self._chosen if self._chosen in (MAP, COMPARED) else None
        self.diagnosis, self._is_playable, self._fault = None, True, ""
        self._outdated, self._on_show = not self.isVisible(), None
        self._panes.setCurrentIndex(0)
        if stage.agent is None:
            step = NextStep("Choose an agent", self.app.stage.agent_wanted.emit)
            self.cover.say(*NO_AGENT, step=step)
            return
        self.cover.show_content()
        self.diagnosis = self._kept.get(stage.agent.checksum)
        if self.diagnosis is None and not self._outdated:
            self._start()
        self._show()

    def _keep(self, diagnosis: Diagnosis) -> None:
        self._kept = dict([*self._kept.items(), (diagnosis.agent.checksum, diagnosis)][-KEPT:])

    def _start(self) -> None:
        world, agent = self.app.stage.world, self.app.stage.agent
        if agent is None:
            return

        def finished(diagnosis: Diagnosis) -> None:
            self._keep(diagnosis)
            self.diagnosis = diagnosis
            self._show()

        self.diagnosis, self._fault = None, ""
        self._run(DIAGNOSING, diagnosing(world, agent, SEEDS), finished)

    def _run(self, channel: str, job: Job[T], then: Callable[[T], object]) -> None:
        def progressed(progress: Progress) -> None:
            if channel == COMPARING or not self.app.jobs.busy(COMPARING):
                self._progress = progress
            if isinstance(progress.best, Diagnosis):
                self.diagnosis = progress.best
            if not self._later.isActive():
                self._later.start()

        def failed(error: Exception) -> None:
            self._fault = str(error) if channel == DIAGNOSING else self._fault
            self._show()
            self.app.jobs.failed.emit(error)

        self._progress = STARTING
        jobs = self.app.jobs
        jobs.start(channel, job, then, progressed, failed, workspace=WORKSPACE)
        self._show()

    def _stop(self) -> None:
        jobs = self.app.jobs
        jobs.cancel(COMPARING if jobs.busy(COMPARING) else DIAGNOSING)
        self._show()

    def _listed(self) -> Iterator[tuple[object, Entry]]:
        """Each entry with its key, which for a finding is the finding."""
        stage, diagnosis = self.app.stage, self.diagnosis
        entry, findings = partial(Entry, size=TITLE), diagnosis.findings if diagnosis else ()
        for each in findings:
            yield each, entry(each.text, each.evidence, words.TITLES[each.kind])
        if not findings and (diagnosis is not None or self.compared is None):
            yield OVERVIEW, entry("All episodes", "How they end, and their returns.")
        if self.compared is not None:
            comparison = self.compared.comparison
            verdict = words.headline(comparison)[0]
            yield COMPARED, entry(verdict, words.return_change(comparison), "A comparison")
        is_mappable = stage.agent is not None and not needs_plain_play(stage.world, stage.agent)
        if self._is_playable and is_mappable and presenter_of(stage.world).board is not None:
            yield MAP, entry("Policy map", "What it plays on a board that you build.")

    def _choose(self, place: int) -> None:
        if place >= 0:
            self._chosen = self._keys[place]
            self._show()

    def _show(self) -> None:
        diagnosis, jobs = self.diagnosis, self.app.jobs
        self._keys, entries = zip(*self._listed(), strict=True)
        key = self._chosen if self._chosen in self._keys else self._keys[0]
        self.entries.show_entries(entries, self._keys.index(key))
        document = self.compared.comparison if self.compared and key == COMPARED else diagnosis
        is_running = jobs.busy(DIAGNOSING)
        answer, sequel = words.headline(document) if document else ("", "")
        if document is diagnosis and is_running and not (diagnosis and diagnosis.played):
            answer = "Playing the first episode…"
        elif diagnosis and document is diagnosis and is_running and not diagnosis.is_tested:
            sequel = "So far. Fresh seeds will test the findings, and give the final count."
        self.headline.say(answer, sequel)
        gaps = words.gaps(diagnosis, is_running) if diagnosis else []
        if diagnosis is not None and diagnosis.is_tested:
            gaps.insert(0, words.basis(diagnosis))
        self.gaps.setText("\n".join([*gaps, *filter(None, [self._fault])]))
        doing, done, total = self._progress[:3]
        self.doing.say(f"{doing}…" if total == 1 else f"{doing}: {self._progress.extent}")
        self._bar.setMaximum(total)
        self._bar.setValue(done)
        self._work.setVisible(jobs.busy(DIAGNOSING, COMPARING))
        is_whole = diagnosis is not None and not diagnosis.unfinished
        self.again.setVisible(self._is_playable and not is_running and not is_whole)
        self.compare.setEnabled(self._is_playable)
        self.report.setEnabled(document is not None)
        self._panes.setCurrentIndex(2 if key == MAP else int(document is not None))
        subject: object = self.compared if key == COMPARED else key
        if key == OVERVIEW:
            # Once its trails are there, later steps of the work leave an overview as it is.
            subject = diagnosis.trails if diagnosis and diagnosis.trails.episodes else diagnosis
        if key != MAP and subject is not self._on_show:
            self._on_show = subject
            self._show_evidence(document, key if isinstance(key, Finding) else None)
        elif key == MAP:
            self._on_show = None

    def _show_evidence(
        self, document: Diagnosis | Comparison | None, finding: Finding | None
    ) -> None:
        world, agent, evidence = self.app.stage.world, self.app.stage.agent, self.evidence
        self.app.jobs.cancel(MAPPING)
        if document is None:
            return
        view = View(document, finding)
        if isinstance(document, Comparison):
            assert self.compared is not None
            waiting = "They played alike in the episodes that were looked at."
            evidence.show_view(view, self._is_playable, waiting * bool(self.compared.agents))
            self._show_disagreements(self.compared)
            return
        is_early = len(document.played) < len(document.seeds)
        waiting = "This agent sees an image, so there are no inputs to plot."
        if is_early:
            waiting = f"They are plotted once all {len(document.seeds):,} have been played."
        evidence.show_view(view, self._is_playable, waiting)
        if agent is not None and self._is_playable and not is_early:

            def mapped(scene: MapScene | None) -> None:
                if scene is not None:
                    evidence.show_map(scene, view.seeds[0])

            job = mapping_finding(world, agent, finding, view.seeds)
            self.app.jobs.start(MAPPING, job, mapped, workspace=WORKSPACE)

    def _show_disagreements(self, compared: Compared) -> None:
        world = self.app.stage.world
        tiles = [
            Panel(
                words.disagreement_text(world.choices, each.actions),
                partial(draw_move, world=world, state=each.state, action=None),
                caption=f"seed {each.seed}, step {each.step}",
            )
            for each in compared.disagreements
        ]
        self.evidence.gallery.show_tiles(tiles, compared.aspect)
        self.evidence.show_gallery([side.name for side in compared.comparison.agents], bool(tiles))

    def _explain_disagreement(self, place: int) -> None:
        """Asks the first agent why it does not play as the second does."""
        assert self.compared is not None
        found, old = self.compared.disagreements[place], self.compared.agents[0]
        target = found.actions[1] if isinstance(found.actions[1], int) else None
        self.app.take_to_explain(found.state, target, old, Origin(found.seed, found.step))

    def _review(self, seed: int) -> None:
        """Of a comparison, it is the episode of the agent that fails."""
        review = partial(self.app.take_to_review, ReviewRequest(seed))
        if (compared := self._compared_on_show) is not None and compared.agents:
            failing = compared.agents[seed in compared.comparison.broken]
            self._select(f"Loading {failing.name}", lambda: failing, review)
        elif self._is_playable:
            review()

    def _use_rule(self) -> None:
        (world, agent, _, _), view = self.app.stage.scene, self.evidence.view
        if agent is not None and view is not None and view.finding is not None:
            self._select("Adding the rule", partial(treated, world, agent, view.finding))

    def _select(
        self, label: str, agent: Callable[[], Agent], then: Callable[[], object] = lambda: None
    ) -> None:
        world, _, state, _ = self.app.stage.scene

        def show(selection: Selection) -> None:
            self.app.stage.select(*selection)
            then()

        self.app.load(label, as_job(lambda: ready(world, agent(), state)), show)

    def _list_rivals(self, menu: QMenu) -> None:
        stage = self.app.stage
        rivals: dict[str, str | Agent] = {name: name for name in agent_names(stage.world)}
        rivals.pop(stage.agent.name if stage.agent else "", None)
        rivals |= stage.earlier_agents
        for name, rival in rivals.items():
            menu.addAction(literal(name), partial(self.compare_with, rival))
        kinds = f"Agents ({' '.join(f'*{suffix}' for suffix in READERS)})"
        kinds += ";;A Python file, whose code will run (*.py)"
        choose = partial(choose_file, self, "Compare with", kinds, self.compare_with)
        menu.addAction("From a file…", choose)

    def compare_with(self, source: str | Path | Agent) -> None:
        if (agent := self.app.stage.agent) is not None:
            job = _comparing(self.app.stage.world, agent, source)
            self._run(COMPARING, job, self._show_compared)

    def _show_compared(self, compared: Compared) -> None:
        self.compared, self._chosen = compared, COMPARED
        self._show()

    @property
    def _compared_on_show(self) -> Compared | None:
        return self.compared if self._on_show is self.compared else None

    @property
    def _document(self) -> Diagnosis | Comparison | None:
        return compared.comparison if (compared := self._compared_on_show) else self.diagnosis

    @property
    def _agents(self) -> Sequence[Agent]:
        """Those of what is on show, if they are loaded."""
        if (compared := self._compared_on_show) is not None:
            return compared.agents
        return [agent] if self._is_playable and (agent := self.app.stage.agent) else []

    def _choose_report(self) -> None:
        def writing(
            path: Path, document: Diagnosis | Comparison, world: World, agents: Sequence[Agent]
        ) -> Job[str]:
            pictures = yield from drawing_report(document, world, agents)
            write_bytes(path, report_html(document, pictures).encode())
            return f"Saved {path}"

        def save(path: Path) -> None:
            """With the findings that were confirmed while the user chose the file."""
            if (document := self._document) is not None:
                job = writing(path, document, self.app.stage.world, self._agents)
                self.app.noticed.emit(f"Drawing the pictures for {path.name}…")
                self.app.jobs.start(f"writing {path}", job, self.app.noticed.emit)

        choose_file(self, "Save a report", "HTML (*.html)", save, "report.html")

    def document(self) -> Document | None:
        if (document := self._document) is None:
            return None
        world, name = self.app.stage.world, "diagnosis"
        document = replace(document, agent=with_weights(document.agent, world))
        if isinstance(document, Comparison):
            name = "comparison"
            document = replace(document, against=with_weights(document.against, world))
        return Document(f"the {name}", f"{name}.json", document.save)

    def open_document(self, path: Path, trusted: bool) -> None:
        job = _opening(path, self.app.stage.scene, trusted)
        self.app.load(f"Opening {path.name}", job, lambda opened: self._show_opened(*opened))

    def _show_opened(
        self, shown: Diagnosis | Compared, selection: Selection | None, warning: str
    ) -> None:
        if selection is not None:
            self.app.stage.select(*selection)
        self.app.jobs.cancel(DIAGNOSING, COMPARING)
        self._outdated, self._is_playable, self._chosen = False, selection is not None, None
        self.cover.show_content()
        if isinstance(shown, Compared):
            self.diagnosis = self._kept.get(shown.comparison.agent.checksum)
            self._show_compared(shown)
        else:
            self.diagnosis, self.compared = shown, None
            if selection is not None:
                self._keep(shown)
            self._show()
        if warning:
            self.app.warned.emit(warning)

    def shown(self, view: str = "") -> Shown | None:
        if self._panes.currentWidget() is self.map:
            return self.map.shown()
        evidence, stage = self.evidence, self.app.stage
        if self._on_show is None or (seen := evidence.view) is None or not seen.rows():
            return None
        if not isinstance(seen.document, Diagnosis):
            return None  # A comparison is shown by its figure.
        page = replace(
            diagnosis_page(seen.document, seen.finding), caption="$note" * bool(seen.finding)
        )
        return Shown(
            view_slide(seen, evidence.scene, evidence.chosen_axes),
            page,
            seen.finding.evidence if seen.finding else "",
            subject=Subject(stage.world, stage.agent) if self._is_playable else None,
        )

    def figures(self) -> list[FigureChoice]:
        if self._panes.currentWidget() is self.map:
            return self.map.figures()
        if self._on_show is None or (view := self.evidence.view) is None or not view.rows():
            return []
        world, agents, evidence = self.app.stage.world, self._agents, self.evidence
        layout = partial(view_figure, view, evidence.scene, evidence.chosen_axes)
        name = "The finding" if view.finding else "The endings and the returns"
        choices = [offer(name, layout, view.rows())]
        if (compared := self._compared_on_show) is not None and compared.disagreements:
            states = partial(
                disagreements_figure, world, compared.comparison, compared.disagreements
            )
            choices.append(offer("The disagreements", states))
        if agents and view.seeds:
            example = partial(playing_example, view, world, agents)
            choices.append(FigureChoice("An example, playing", example, animated=True))
        return choices
