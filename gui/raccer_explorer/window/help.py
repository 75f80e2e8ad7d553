"""F1: the keys, and what the terms mean."""

import html
from collections.abc import Mapping

from PySide6.QtWidgets import QTextBrowser, QWidget

from raccer_explorer.explain.terms import TERMS
from raccer_explorer.shell.controls import column, label, magnification_of, row
from raccer_explorer.shell.dialogs import Dialog

OTHER_TERMS = {
    "agent": "A trained policy: it sees an observation, and plays an action.",
    "world": "The environment that the agent plays in.",
    "state": "One situation of the world. The agent may see only a part of it, its observation.",
    "episode": "One run of the agent, from a first state to an ending.",
    "seed": "The number that fixes an episode's first state and its luck.",
    "optimal": "The agent with the best possible return, worked out from the world's rules.",
    "rescue": "A change to what the agent played that makes a failed episode meet its goal.",
    "mistake": "A step where another action had a clearly better chance, also under other luck.",
    "stuck": "The agent goes on without getting anywhere, until its time is up.",
    "rule": "Conditions on what the agent sees, and what to play in its place when they hold.",
}


def _table(heading: str, entries: Mapping[str, str]) -> str:
    rows = "".join(
        f'<tr><td width="30%"><b>{html.escape(name)}</b></td><td>{html.escape(text)}</td></tr>'
        for name, text in entries.items()
    )
    title = f"<h4>{html.escape(heading)}</h4>" if heading else ""
    return f'{title}<table width="100%" cellpadding="3">{rows}</table>'


def _page(name: str, content: str) -> QTextBrowser:
    page = QTextBrowser()
    page.setAccessibleName(name)
    page.setStyleSheet("QTextBrowser { border: none; }")
    page.setHtml(content)
    return page


class HelpDialog(Dialog):
    def __init__(self, parent: QWidget, keys: Mapping[str, Mapping[str, str]]) -> None:
        """`keys` says what each key does, under a heading for each place where some work."""
        super().__init__(parent, "Keys and glossary")
        terms = {
            term[0].upper() + term[1:]: meaning for term, meaning in (TERMS | OTHER_TERMS).items()
        }
        self.glossary = _page("Glossary", _table("", dict(sorted(terms.items()))))
        self.keys = _page("Keys", "".join(_table(*each) for each in keys.items() if each[1]))
        pages = (
            column(label(each.accessibleName(), "title"), each)
            for each in (self.glossary, self.keys)
        )
        self.lay_out((row(*pages, gap=20), 1), main=self.close_button)
        scale = magnification_of(self)
        self.resize(round(1040 * scale), round(560 * scale))
