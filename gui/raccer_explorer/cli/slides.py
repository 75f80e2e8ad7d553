"""The command with a demo and --export: its slides."""

from pathlib import Path

from raccer.api.demos import Library, code_in, gathered
from raccer.api.reopening import code_needed
from raccer.cli.console import say, with_progress
from raccer.core.errors import InputError
from raccer.documents.demos import Demo, read_demo
from raccer.documents.paths import attached, with_files
from raccer.documents.questions import AgentName, WorldName
from raccer.storage.user_code import split_source
from raccer_explorer.cli.request import Request
from raccer_explorer.demos.pages import exporting_demo
from raccer_explorer.exporting import Export, ensure_application
from raccer_explorer.paint.layout import SIZES


def export_demo(request: Request, file: Path, export: Export) -> None:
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
    notes = with_progress(job)
    for note in notes:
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
