"""The command with --export: figures of a saved document or a question, or a demo's slides."""

from collections.abc import Callable
from pathlib import Path

from raccer.api.demos import Library, code_in, gathered
from raccer.api.explaining import explaining
from raccer.api.models import stored_model
from raccer.api.reopening import Document, code_needed, reopen
from raccer.cli.console import say, with_progress
from raccer.cli.options import announced_agent
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.world import World, describe_state
from raccer.documents import demos
from raccer.documents.demos import Demo, read_demo
from raccer.documents.diagnoses import COMPARISON, DIAGNOSIS, Comparison, Diagnosis
from raccer.documents.explanations import Explanation
from raccer.documents.paths import attached, with_files
from raccer.documents.questions import AgentName, WorldName
from raccer.documents.reviews import Review
from raccer.documents.states import read_states
from raccer.documents.stored import format_of
from raccer.storage.user_code import split_source
from raccer.text.wording import ties_note
from raccer.whynot.problem import Problem
from raccer.whynot.registry import DEFAULT_METHOD, Method, available_methods
from raccer_explorer.cli.request import Request, no_agent
from raccer_explorer.demos.pages import exporting_demo
from raccer_explorer.explain.figures.answers import NothingToDraw
from raccer_explorer.explain.figures.making import LAYOUTS
from raccer_explorer.export.files import numbered
from raccer_explorer.exporting import Export, ensure_application, exporting
from raccer_explorer.paint.layout import SIZES, check_among
from raccer_explorer.paint.pictures import PICTURES
from raccer_explorer.shell.first_question import finding_target
from raccer_explorer.shell.selection import first_fitting_agent

OPENERS: dict[str, Callable[[Path], Document]] = {
    Review.FORMAT: Review.open,
    DIAGNOSIS: Diagnosis.open,
    COMPARISON: Comparison.open,
}


def export_figures(request: Request, export: Export) -> None:
    if request.file is None:
        _export_question(request, export)
    elif (kind := format_of(request.file)) == demos.FORMAT:
        _export_demo(request, request.file, export)
    else:
        _export_document(request, request.file, kind, export)


def _export_document(request: Request, file: Path, kind: str, export: Export) -> None:
    document = OPENERS.get(kind, Explanation.open)(file)
    subject = reopen(document, file.parent, request.load_world())
    if request.agent:
        given = announced_agent(request.agent, subject.world, request.agent_arguments)
        subject = reopen(document, file.parent, subject.world, given)
        if subject.agent is None:
            raise InputError(f"{request.agent} is not the agent that {file.name} was saved with.")
    if subject.warning:
        say(subject.warning)
    with_progress(exporting(subject.world, subject.agent, document, export, request.methods))
    _say_why_no_pictures(subject.world)


def _say_why_no_pictures(world: World) -> None:
    if fault := PICTURES.faults.get(world):
        say(fault)


def _export_question(request: Request, export: Export) -> None:
    layout = (export.layout or LAYOUTS[0]).lower()
    check_among("layout", layout, LAYOUTS)
    world = request.load_world()
    targets = request.read_targets(world)
    if request.agent:
        agent = announced_agent(request.agent, world, request.agent_arguments)
    elif (bundled := first_fitting_agent(world)) is not None:
        agent = bundled
    else:
        raise no_agent(world)
    states = request.states
    facts = [request.find_state(world, agent)] if states is None else read_states(states, world)
    if request.state.state is not None and (meaning := describe_state(world, facts[0])):
        say(meaning)
    rivals = _ready_rivals(world, agent) if layout == "methods" and not request.methods else []
    methods = request.methods or [DEFAULT_METHOD, *rivals]
    for number, fact in enumerate(facts, 1):
        target = targets[0] if targets else with_progress(finding_target(world, agent, fact))
        if ties := ties_note(world, agent.scores(world, [fact])[0]):
            say(ties if states is None else f"State {number}: {ties}")
        problem = Problem(world, agent, fact, target, request.settings)
        explanation = with_progress(explaining(problem, methods))
        for result in explanation.results:
            if result.status == "error":
                raise InputError(result.note)
        path = export.path if states is None else numbered(export.path, number, len(facts))
        each = export._replace(path=path, targets=targets)
        try:
            with_progress(exporting(world, agent, explanation, each, methods))
        except NothingToDraw as error:
            if states is None:
                raise
            say(f"No figure for state {number}. {error}")
    _say_why_no_pictures(world)


def _ready_rivals(world: World, agent: Agent) -> list[Method]:
    """The learned methods that need no training first."""
    return [
        method
        for method in available_methods()
        if method.learned
        and not method.unsupported(world, agent)
        and stored_model(method.name, world, agent)
    ]


def _export_demo(request: Request, file: Path, export: Export) -> None:
    options = export.options
    if export.layout or export.targets or not options.table or options.size == SIZES["column"]:
        raise InputError(
            "A demo's pages are slides, each with its own view. --layout, --target, --size and "
            "--no-table do not apply."
        )
    demo = gathered(read_demo(file), file.parent)
    if options.title is not None:
        demo = Demo(options.title, demo.pages, demo.files)
    ensure_application()
    library = Library(_has_consent(demo, request))
    job = exporting_demo(demo, library, export.path, export.look, options.captions)
    for note in with_progress(job):
        say(note)


def _has_consent(demo: Demo, request: Request) -> bool:
    """Naming code beside a demo consents to it, if the demo holds that very code."""
    world = WorldName(request.world or "", dict(request.world_arguments))
    agent = AgentName("", request.agent or "", "", dict(request.agent_arguments))
    own = code_needed(*with_files(world, agent, lambda file: attached(file, {})))
    named = {split_source(name)[0] for name in own}
    needed = [name for name in code_in(demo.pages) if split_source(name)[0] not in named]
    if needed:
        files = ", ".join(Path(name).name for name in needed)
        say(
            f"This demo holds Python code, which was not run: {files}. To run it, name your own "
            "copy with --world or --agent, or export from the window."
        )
    return not needed
