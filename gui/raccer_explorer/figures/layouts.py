"""An explanation's answers side by side: those of several methods, or for several targets."""

from collections.abc import Sequence

from raccer.api.methods import described_method
from raccer.core.errors import InputError
from raccer.core.results import Result
from raccer.core.world import World
from raccer.formats.documents import Explanation
from raccer.reporting import wording
from raccer.reporting.events import spoiling_cells
from raccer.reporting.headline import answer
from raccer.reporting.headline import question as question
from raccer.reporting.metrics import paper_rows, plain_rows
from raccer_explorer.drawing.answers import draw_message
from raccer_explorer.figures.figure import Figure, FigureOptions
from raccer_explorer.figures.observations import Observations
from raccer_explorer.figures.panels import Panel, panels
from raccer_explorer.figures.sheet import Part, beside, caption, sheet
from raccer_explorer.figures.tables import Table, table


class NothingToDraw(InputError):
    def __init__(self, what: str, explanation: Explanation) -> None:
        reasons = [result.note for result in explanation.results[:1]]
        super().__init__(" ".join([f"There is no {what} to draw.", *reasons]))


def leading_result(explanation: Explanation) -> Result | None:
    """The first search that settles the question, which may be the second opinion."""
    paths = [r for r in explanation.results if wording.is_path(r)]
    settled = [r for r in paths if r.status in ("found", "impossible")]
    return next(iter([*settled, *explanation.results]), None)


def answer_sentence(world: World, explanation: Explanation) -> str:
    """Says whose answer it is, if the first search found none."""
    lead = leading_result(explanation)
    if lead is None:
        return ""
    first, sentence = explanation.results[0], answer(world, explanation, lead)
    if first is lead or first.status != "not-found":
        return sentence
    failed, second = (described_method(result.method).title for result in (first, lead))
    return f"{failed} found no answer. {second}: {sentence}"


def observations_of(world: World, explanations: Sequence[Explanation]) -> Observations:
    found = [r.counterfactual for e in explanations for r in e.results if r.counterfactual]
    return Observations(world, [explanations[0].state, *found])


def fact_panel(seen: Observations, explanation: Explanation) -> Panel:
    state, chosen = explanation.state, explanation.action_names[explanation.chosen]
    return Panel(
        "Original state", seen.picture(state), f"It plays {chosen}", lines=seen.lines(state)
    )


def answer_panel(seen: Observations, explanation: Explanation, result: Result) -> Panel:
    title, headline = described_method(result.method).title, wording.headline(explanation, result)
    start, found = explanation.state, result.counterfactual
    if found is None:
        return Panel(
            title,
            lambda pen, area: draw_message(pen, area, headline, "", pen.theme.muted),
            headline if seen.aspect is None else "",
            result.note,
            result.method,
        )
    picture = seen.picture(found, start, result.method)
    if wording.is_path(result):
        risky = _risky_cells(seen.world, explanation, result)
        states = (start, *result.path)
        picture = seen.journey(states, result.actions, len(result.path), result.method, risky)
    sentence = wording.sentence(seen.world, explanation, result)
    return Panel(title, picture, headline, sentence, result.method, seen.lines(found, start))


def _risky_cells(world: World, explanation: Explanation, result: Result) -> Sequence[int]:
    if result.counterfactual is None:
        return ()
    return spoiling_cells(world, result.counterfactual, result.endings, explanation.target)


def key_of(seen: Observations, answers: Sequence[tuple[Explanation, Result]]) -> Part:
    """The small print that explains the marks in these answers' panels."""
    found = [(each, result) for each, result in answers if result.counterfactual is not None]
    paths = [(each, result) for each, result in found if wording.is_path(result)]
    risks = any(_risky_cells(seen.world, *answer) for answer in paths)
    return caption(
        seen.key("the original state", bool(paths), len(paths) < len(found), risks), True
    )


def metrics_table(world: World, explanation: Explanation, plain: bool) -> Table:
    """The plain rows, or the paper's metrics. A row that no method has a value for is left out."""
    results = explanation.results
    rows = plain_rows(world, explanation.state, results) if plain else paper_rows(results)
    rows = [row for row in rows if set(row.texts) != {"–"}]
    header = ["", *(described_method(result.method).short_title for result in results)]
    return Table(
        [header, *([row.label, *row.texts] for row in rows)],
        [result.method for result in results],
        {(r, c) for r, row in enumerate(rows, 1) for c, best in enumerate(row.best, 1) if best},
    )


def methods_figure(world: World, explanation: Explanation, options: FigureOptions) -> Figure:
    size, results = options.size, explanation.results
    seen = observations_of(world, [explanation])
    shown = [fact_panel(seen, explanation), *(answer_panel(seen, explanation, r) for r in results)]
    if not any(result.counterfactual for result in results):
        return sheet(options, question(explanation), panels(shown, seen.aspect))
    numbers = metrics_table(world, explanation, plain=size.height is not None)
    if len(shown) == 2 and not size.is_narrow and (seen.aspect or 1) < 2:
        body = beside(panels(shown, seen.aspect), table(numbers), 0.68)
    else:
        body = panels(shown, seen.aspect, numbers=numbers)
    # The panels say what the answer is. The sentence adds why it can fail, or who found it.
    lead = leading_result(explanation)
    adds = (
        lead is not None
        and wording.is_path(lead)
        and (lead.uncertainty or results[0].status == "not-found")
    )
    key = key_of(seen, [(explanation, result) for result in results])
    sentence = caption(answer_sentence(world, explanation) if adds else "")
    return sheet(options, question(explanation), sentence, body, key)


def targets_figure(
    world: World, explanations: Sequence[Explanation], options: FigureOptions
) -> Figure:
    """One fact, and the leading result of each explanation of it."""
    first, seen = explanations[0], observations_of(world, explanations)
    shown = [fact_panel(seen, first)]
    answers = [(each, result) for each in explanations if (result := leading_result(each))]
    for each, result in answers:
        panel = answer_panel(seen, each, result)
        words = panel.caption if result is each.results[0] else f"{panel.caption} ({panel.title})"
        heading = f"Why not {each.action_names[each.target]}?"
        shown.append(panel._replace(title=heading, caption=words))
    title = f"{first.agent.name} plays {first.action_names[first.chosen]}. Why not another action?"
    least_width = 90 if len(shown) == 3 and seen.presenter.board else 125
    return sheet(options, title, panels(shown, seen.aspect, least_width), key_of(seen, answers))
