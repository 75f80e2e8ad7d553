"""An explanation's answers side by side: those of several methods, or for several targets."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.documents.results import Result
from raccer.text import wording
from raccer.text.events import spoiling_cells
from raccer.text.explanations import NOTICEABLE_GAIN, verdict
from raccer.text.headline import answer, player, question
from raccer.text.metrics import Row, paper_rows, plain_rows
from raccer.whynot.registry import described_method
from raccer_explorer.explain.figures.observations import Observations
from raccer_explorer.paint.layout import Figure, FigureOptions, Part, beside, blank, caption, sheet
from raccer_explorer.paint.panels import Panel, panels
from raccer_explorer.paint.pen import draw_message
from raccer_explorer.paint.tables import Table, table


class NothingToDraw(InputError):
    def __init__(self, what: str, explanation: Explanation) -> None:
        reasons = [result.note for result in explanation.results[:1]]
        super().__init__(" ".join([f"There is no {what} to draw.", *reasons]))


def worded(explanation: Explanation) -> Explanation:
    """An action without a name is "action 2": a bare number reads as a step or a count."""
    names = explanation.action_names
    spelled = (f"action {name}" if name.lstrip("-").isdigit() else name for name in names)
    return replace(explanation, action_names=tuple(spelled))


def leading_result(explanation: Explanation) -> Result | None:
    """The first search that settles the question, which may be the second opinion."""
    paths = [r for r in explanation.results if wording.is_path(r)]
    settled = [r for r in paths if r.status in ("found", "impossible")]
    return next(iter([*settled, *explanation.results]), None)


def _failed_first(explanation: Explanation) -> Result | None:
    """The first search's result, if it found nothing and a second opinion settled the question."""
    lead = leading_result(explanation)
    if lead is None or lead is (first := explanation.results[0]):
        return None
    return first if first.status == "not-found" and described_method(lead.method).proves else None


def answer_sentence(world: World, explanation: Explanation) -> str:
    """Says whose answer it is, if the first search found none."""
    if (lead := leading_result(explanation)) is None:
        return ""
    sentence = answer(world, explanation, lead)
    if (failed := _failed_first(explanation)) is None:
        return sentence
    first, second = (described_method(result.method).title for result in (failed, lead))
    return f"{first} found no answer. {second}: {sentence}"


def answer_caption(world: World, explanation: Explanation, options: FigureOptions) -> Part:
    return caption(f"{answer_sentence(world, explanation)} {options.remarks}".strip())


def without_failed_first(explanation: Explanation) -> Explanation:
    """The second opinion takes the place of a search that found nothing."""
    if _failed_first(explanation) is None:
        return explanation
    return replace(explanation, results=explanation.results[1:])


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
        # In an older document, the note of a failed search ends in advice for its user.
        is_open = result.status == "not-found"
        reason = answer(seen.world, explanation, result) if is_open else result.note
        return Panel(
            title,
            lambda pen, area: draw_message(pen, area, headline, "", pen.theme.muted),
            headline if seen.aspect is None else "",
            reason,
            result.method,
        )
    picture = seen.picture(found, start, result.method)
    if wording.is_path(result):
        risky = _risky_cells(seen.world, explanation, result)
        states = (start, *result.path)
        picture = seen.journey(states, result.actions, len(result.path), result.method, risky)
    sentence = wording.sentence(seen.world, explanation, result)
    if wording.is_unfinished(result):
        sentence += f" {wording.BEST_SO_FAR}"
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


def _filled_rows(world: World, explanation: Explanation, plain: bool) -> list[Row]:
    results = explanation.results
    rows = plain_rows(world, explanation.state, results) if plain else paper_rows(results)
    return [row for row in rows if set(row.texts) != {"–"}]


def _table_notes(world: World, explanation: Explanation, options: FigureOptions) -> Part:
    """What the rows mean, and whether the lower of two losses may be luck."""
    if not options.table:
        return Part(lambda _: blank())
    # A slide has a speaker, and needs the room for larger type.
    on_paper = options.size.height is None
    rows = _filled_rows(world, explanation, not options.paper_metrics) if on_paper else []
    notes = [f"{row.label}: {row.meaning[0].lower()}{row.meaning[1:]}" for row in rows]
    ruling = verdict(explanation, explanation.results[0])
    if ruling and ruling.kind == "open" and (ruling.gain or 0) > NOTICEABLE_GAIN:
        notes.insert(0, ruling.reason)
    return caption(" ".join(notes), muted=True)


def metrics_table(world: World, explanation: Explanation, plain: bool) -> Table:
    """The plain rows, or the paper's metrics. A row that no method has a value for is left out."""
    results, rows = explanation.results, _filled_rows(world, explanation, plain)
    header = ["", *(described_method(result.method).short_title for result in results)]
    return Table(
        [header, *([row.label, *row.texts] for row in rows)],
        [result.method for result in results],
        {(r, c) for r, row in enumerate(rows, 1) for c, best in enumerate(row.best, 1) if best},
    )


def methods_figure(world: World, whole: Explanation, options: FigureOptions) -> Figure:
    whole = worded(whole)
    explanation, size = without_failed_first(whole), options.size
    seen, results = observations_of(world, [explanation]), explanation.results
    shown = [fact_panel(seen, explanation), *(answer_panel(seen, explanation, r) for r in results)]
    row = partial(panels, shown, seen.aspect, _least_width(seen, shown))
    numbers = metrics_table(world, explanation, plain=not options.paper_metrics)
    has_answer = any(result.counterfactual for result in results)
    if not has_answer:
        body = row()
    elif len(shown) == 2 and not size.is_narrow and (seen.aspect or 1) < 2:
        body = beside(row(), table(numbers), 0.68)
    else:
        body = row(numbers=numbers)
    parts = [answer_caption(world, whole, options), body]
    if has_answer:
        parts.append(_table_notes(world, explanation, options))
    # A slide has a speaker to explain a board's marks, and needs the room for larger type.
    if size.height is None or not seen.presenter.board:
        parts.append(key_of(seen, [(explanation, result) for result in results]))
    return sheet(options, question(explanation), *parts)


def _least_width(seen: Observations, shown: Sequence[Panel]) -> float:
    """Three boards fill one row of a column, where two and one would leave a hole."""
    return 90 if len(shown) == 3 and seen.presenter.board else 125


def targets_figure(
    world: World, explanations: Sequence[Explanation], options: FigureOptions
) -> Figure:
    """One fact, and the leading result of each explanation of it."""
    explanations = [worded(each) for each in explanations]
    first, seen = explanations[0], observations_of(world, explanations)
    shown = [fact_panel(seen, first)]
    answers = [(each, result) for each in explanations if (result := leading_result(each))]
    for each, result in answers:
        panel = answer_panel(seen, each, result)
        words = panel.caption if result is each.results[0] else f"{panel.caption} ({panel.title})"
        heading = f"Why not {each.action_names[each.target]}?"
        shown.append(panel._replace(title=heading, caption=words))
    title = f"{player(first)} plays {first.action_names[first.chosen]}. Why not another action?"
    return sheet(
        options, title, panels(shown, seen.aspect, _least_width(seen, shown)), key_of(seen, answers)
    )
