"""HTML for notebooks, and a diagnosis or a comparison as a report that needs nothing else."""

import logging
from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape
from importlib import import_module
from itertools import chain, repeat
from types import ModuleType

from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.documents.diagnoses import Comparison, Diagnosis, Finding, Paired
from raccer.documents.explanations import Explanation
from raccer.documents.reviews import Review
from raccer.text import diagnoses as words
from raccer.text import reviews

FIGURE_WIDTH = 680
OVERVIEW, EXAMPLE = "overview", "example"
Pictures = Mapping[int | str, bytes]
"""A PNG for the place of each finding, or for the OVERVIEW, and a GIF of an EXAMPLE."""

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 Inter, system-ui, sans-serif; color: #1b2030; background: #f1f3f7;
 max-width: 760px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; }}
section {{ background: #fff; border: 1px solid #dde1e9; border-radius: 9px; padding: .6em 1.4em 1em;
 margin: 1em 0; }}
h2 {{ font-size: 1.7em; margin: .2em 0; }}
h3 {{ font-size: 1.15em; margin: .2em 0; }}
small {{ color: #5c677d; }}
img {{ display: block; max-width: 100%; height: auto; margin: .8em auto; }}
code {{ background: #eef0f5; border-radius: 4px; padding: .1em .4em; }}
table {{ border-collapse: collapse; margin: .8em auto; min-width: 60%; }}
th, td {{ border-bottom: 1px solid #dde1e9; padding: .3em .8em; text-align: right; }}
th:first-child, td:first-child {{ text-align: left; }}
</style></head><body>
<small>{title}</small>
{body}
<p><small>Made with RACCER Explorer. {method}</small></p>
</body></html>
"""
_DIAGNOSIS_METHOD = (
    "A finding is shown only if it passed a test on seeds that did not suggest it. A lead is only "
    "a count. To fix an episode is to turn a failure into a good one, and to break it is the "
    "reverse."
)
_COMPARISON_METHOD = (
    "The verdict is from a sign test of the episodes fixed against those broken, at 5%. If that "
    "does not decide, it is from a signed-rank test of the returns."
)


def figures() -> ModuleType:
    """The window's package draws figures. The engine may not import it, so it is a plug-in."""
    from importlib.metadata import entry_points  # Slow, so not before the window's first paint.

    try:
        plug_in, *_ = entry_points(group="raccer.figures")
        return import_module(plug_in.module)
    except (ImportError, ValueError) as error:
        raise InputError(f"What draws figures cannot be loaded: {error}") from None


def figure_html(document: Explanation | Review, text: str) -> str:
    """`text` stands in for a figure that cannot be drawn.

    A fresh document has its world and agent in `__dict__`, as no name may bring them back.
    """
    try:
        picture = figures().figure_png(document, *vars(document).get("live", (None, None)))
    except (ImportError, InputError) as error:
        return _lines([text, f"There is no figure: {error}"])
    return html_image(picture, text)


def review_html(review: Review) -> str:
    return figure_html(review, f"{reviews.lead(review)} {reviews.answer(review)}")


def drawn(
    document: Diagnosis | Comparison, world: World | None = None, agents: Sequence[Agent] = ()
) -> Pictures:
    """By the window's package. With the world and the agents, there is an example."""
    try:
        pictures: Pictures = figures().report_pictures(document, world, agents)
    except (ImportError, InputError) as error:
        logging.getLogger("raccer").warning("There are no figures: %s", error)
        return {}
    return pictures


def report_html(document: Diagnosis | Comparison, pictures: Pictures) -> str:
    if isinstance(document, Diagnosis):
        subject, method = f"Diagnosis of {document.agent.name}", _DIAGNOSIS_METHOD
    else:
        old, new = document.agents
        subject, method = f"{new.name} against {old.name}", _COMPARISON_METHOD
    title = escape(f"{subject} in {words.world_title(document)}")
    return _PAGE.format(title=title, body=_body(document, pictures), method=method)


def notebook_html(document: Diagnosis | Comparison) -> str:
    return f"<div>{_body(document, drawn(document))}</div>"


def _body(document: Diagnosis | Comparison, pictures: Pictures) -> str:
    gaps = words.gaps(document) if isinstance(document, Diagnosis) else []
    answer, sequel = words.headline(document)
    sections = [html_image(pictures.get(OVERVIEW), answer)]
    if isinstance(document, Comparison):
        sections[0] += _paired(document, document.endings)
    else:
        sections += [
            _finding(document, finding, pictures.get(place))
            for place, finding in enumerate(document.findings)
        ]
    if EXAMPLE in pictures:
        example = html_image(pictures[EXAMPLE], "An episode, playing")
        sections.insert(2, f"<small>An example</small>{example}")
    cards = "\n".join(f"<section>{section}</section>" for section in sections if section)
    foot = _lines([*gaps, words.basis(document)])
    return f"<h2>{html_text(answer)}</h2>{_lines([sequel])}\n{cards}\n{foot}"


def _finding(diagnosis: Diagnosis, finding: Finding, picture: bytes | None) -> str:
    html = f"<small>{words.TITLES[finding.kind]}</small><h3>{html_text(finding.text)}</h3>"
    html += _lines([finding.evidence]) + html_image(picture, finding.text)
    if finding.paired is not None:
        html += _paired(finding.paired, diagnosis.endings)
    else:
        html += _lines([f"The failures: {words.seeds_text(finding.seeds)}."])
    if finding.rule is not None:
        argument = html_text(f'--agent-arg rule="{words.rule_argument(diagnosis, finding)}"')
        html += f"<p>To play it, give <code>{argument}</code></p>"
    return html


def _paired(result: Paired, endings: Mapping[str, bool | None]) -> str:
    table = html_table(words.paired_rows(result, endings))
    return table + _lines([words.return_change(result), *words.changed_seeds(result)])


def html_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is its header."""
    header, *body = (
        f"<tr>{''.join(f'<{tag}>{html_text(cell)}</{tag}>' for cell in row)}</tr>"
        for row, tag in zip(rows, chain(["th"], repeat("td")), strict=False)
    )
    return f"<table><thead>{header}</thead><tbody>{''.join(body)}</tbody></table>"


def html_text(text: str) -> str:
    """Notebooks typeset what stands between dollar signs, unless each has an element of its own."""
    return escape(text).replace("$", "<span>$</span>")


def _lines(sentences: Sequence[str]) -> str:
    return "".join(f"<p>{html_text(sentence)}</p>" for sentence in sentences if sentence)


def html_image(picture: bytes | None, meaning: str) -> str:
    if picture is None:
        return ""
    kind = "gif" if picture.startswith(b"GIF") else "png"
    source = f"data:image/{kind};base64,{b64encode(picture).decode()}"
    return f'<img src="{source}" alt="{escape(meaning)}" width="{FIGURE_WIDTH}">'
