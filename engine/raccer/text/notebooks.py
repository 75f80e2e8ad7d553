"""An explanation as a notebook shows it: its figure above a table."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from importlib.metadata import entry_points

from raccer.api.methods import described_method
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.documents.explanations import Explanation
from raccer.text import headline, wording
from raccer.text.metrics import metric_rows

FIGURE_GROUP = "raccer.figures"
"""The window's package draws figures. The engine may not import it, so it is a plug-in."""
FIGURE_WIDTH = 680


def explanation_html(explanation: Explanation, world: World | None, agent: Agent | None) -> str:
    results = explanation.results
    header = ["", *(described_method(result.method).title for result in results)]
    answers = ["Answer", *(wording.headline(explanation, result) for result in results)]
    body = "".join(_row(row, "td") for row in [answers, *metric_rows(results)])
    table = f"<table><thead>{_row(header, 'th')}</thead><tbody>{body}</tbody></table>"
    return f"<div>{_figure(explanation, world, agent)}{table}</div>"


def _row(cells: Sequence[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{_text(cell)}</{tag}>' for cell in cells)}</tr>"


def _text(words: str) -> str:
    """Notebooks typeset what stands between dollar signs, unless each has an element of its own."""
    return escape(words).replace("$", "<span>$</span>")


def _figure(explanation: Explanation, world: World | None, agent: Agent | None) -> str:
    question = headline.question(explanation)
    for plug_in in entry_points(group=FIGURE_GROUP, name="png"):
        try:
            picture = b64encode(plug_in.load()(explanation, world, agent)).decode()
        except (ImportError, InputError) as error:
            return f"<p>{_text(question)}</p><p>There is no figure: {_text(str(error))}</p>"
        source = f"data:image/png;base64,{picture}"
        return f'<img src="{source}" alt="{escape(question)}" width="{FIGURE_WIDTH}">'
    return f"<p>{_text(question)}</p>"
