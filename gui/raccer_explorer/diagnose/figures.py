"""A view of Diagnose as a figure, and the pictures of a report."""

from collections.abc import Sequence

from raccer.core.agent import Agent
from raccer.core.jobs import Job
from raccer.core.world import World
from raccer.diagnosis.comparing import Disagreement
from raccer.diagnosis.diagnosing import treated
from raccer.documents.diagnoses import Comparison, Diagnosis
from raccer.simulate.episodes import playing
from raccer.text import diagnoses as words
from raccer.text.reports import EXAMPLE, OVERVIEW, Pictures
from raccer_explorer.diagnose.paint_policy_map import MapScene, map_part, mapping_finding
from raccer_explorer.diagnose.views import Axes, Chart, View
from raccer_explorer.export.files import Look, gif_of, png_of
from raccer_explorer.paint.layout import (
    LONGEST_TITLE,
    Composed,
    Figure,
    FigureOptions,
    Part,
    Slide,
    beside,
    caption,
    plot,
    sheet,
    stack,
)
from raccer_explorer.paint.panels import Observations, Panel, panels
from raccer_explorer.paint.plot_view import draw_plot
from raccer_explorer.paint.tables import table
from raccer_explorer.review.figures import animation
from raccer_explorer.review.scene import ReviewScene, Run

REPORT_DPI, EXAMPLE_DPI = 160, 100
LARGEST_EXAMPLE = 250
LAST_STEPS = 65
"""An example with no other run beside it begins about so long before its end."""


def _plotted(chart: Chart, aspect: float) -> Part:
    return plot(lambda pen, area, size: draw_plot(pen, area, chart.plot, size - 1), aspect, 150)


def _main(view: View, scene: MapScene | None, axes: Axes | None, aspect: float) -> Part | None:
    if scene is not None:
        return map_part(scene)
    chart = view.trails(axes)
    return None if chart is None else _plotted(chart, aspect)


def view_figure(
    view: View, scene: MapScene | None, axes: Axes | None, options: FigureOptions
) -> Figure:
    """The plot or the map, with the endings and the returns."""
    main, returns = _main(view, scene, axes, 2.2), view.returns()
    numbers = table(view.table())
    is_slide = options.size.height is not None
    if is_slide and main is not None:
        body = beside(main, numbers, 0.66)
    elif returns is None or (options.size.is_narrow and main is not None):
        body = stack(*filter(None, [main, numbers]))
    else:
        small = _plotted(returns, 1.7)
        pair = stack(small, numbers) if options.size.is_narrow else beside(small, numbers, 0.55)
        body = stack(*filter(None, [main, pair]))
    evidence = view.finding.evidence if view.finding else words.headline(view.document)[1]
    shows_trails = scene is None and main is not None and view.hint
    notes = [f"The lines are {view.hint}."] * bool(shows_trails) + [words.basis(view.document)]
    small_print = [] if is_slide else [caption(" ".join(notes), muted=True)]
    return sheet(options, view.sentence[:LONGEST_TITLE], caption(evidence), body, *small_print)


def view_slide(view: View, scene: MapScene | None, axes: Axes | None = None) -> Slide:
    main, numbers = _main(view, scene, axes, 2.2), table(view.table())
    if main is None and (returns := view.returns()) is not None:
        main = _plotted(returns, 1.7)
    body = numbers if main is None else beside(main, numbers, 0.62)
    return Slide(view.sentence, Composed(lambda _: body))


def disagreements_figure(
    world: World, comparison: Comparison, found: Sequence[Disagreement], options: FigureOptions
) -> Figure:
    seen = Observations(world, [each.state for each in found])
    shown = [
        Panel(
            words.disagreement_text(world.choices, each.actions),
            seen.picture(each.state),
            caption=f"Seed {each.seed}, step {each.step}",
            lines=seen.lines(each.state),
        )
        for each in found[: 8 if seen.is_board else 4]
    ]
    first, second = (side.name for side in comparison.agents)
    grid = panels(shown, seen.aspect, least_width=90 if seen.is_board else 125)
    key = f"Above each state are the actions of {first} and of {second}."
    return sheet(options, f"Where {first} and {second} disagree", seen.keyed(grid, "", key))


def playing_example(
    view: View, world: World, agents: Sequence[Agent], options: FigureOptions
) -> Job[Figure]:
    """One of the view's episodes, beside the same seed with the rule or the other agent."""
    seed, names = view.seeds[0], ["What happened"]
    if (result := view.paired) is not None:
        seed = (max(result.fixed, result.broken, key=len) or [seed])[0]
        names = [side.name for side in result.agents]
    if view.finding is not None and view.paired is not None:
        agents = [agents[0], treated(world, agents[0], view.finding)]
    runs = []
    for agent in agents[: len(names)]:
        runs.append(Run((yield from playing(world, agent, seed))))
    scene = ReviewScene(world, runs[0], runs[1] if len(runs) > 1 else None, titles=names)
    first = scene.decisive_step if scene.changed else scene.steps - LAST_STEPS
    both = animation(scene, first, largest=LARGEST_EXAMPLE)
    return sheet(options, f"The episode of seed {seed}", both)


def drawing_report(
    document: Diagnosis | Comparison, world: World | None, agents: Sequence[Agent]
) -> Job[Pictures]:
    findings = document.findings if isinstance(document, Diagnosis) else ()
    views: dict[int | str, View] = {n: View(document, each) for n, each in enumerate(findings)}
    views = views or {OVERVIEW: View(document)}
    pictures, options = {}, FigureOptions()
    for key, view in views.items():
        scene = None
        if world is not None and agents and isinstance(document, Diagnosis):
            scene = yield from mapping_finding(world, agents[0], view.finding, view.seeds)
        is_sampling = view.finding is not None and view.finding.kind == "sampling"
        main = None if is_sampling else _main(view, scene, None, 2.2)
        returns = view.returns() if view.paired or not main or not findings else None
        parts = [part for part in (main, returns and _plotted(returns, 2.6)) if part]
        if main and not scene and view.hint:
            parts.insert(1, caption(f"The lines are {view.hint}.", muted=True))
        if parts:
            pictures[key] = png_of(sheet(options, "", *parts), Look(dpi=REPORT_DPI))
    leading = next(iter(views.values()))
    if world is not None and agents and leading.seeds:
        example = yield from playing_example(leading, world, agents, options)
        pictures[EXAMPLE] = yield from gif_of(example, Look(dpi=EXAMPLE_DPI))
    return pictures
