"""The bar along the top: workspaces, the world and the agent, and commands."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QFrame, QMenu, QPushButton, QTabBar, QWidget

from raccer_explorer.shell.controls import GAP, button, row


def menu_button(text: str, fill: Callable[[QMenu], None]) -> QPushButton:
    """Its menu is filled each time that it opens."""
    widget = button(text, lambda: None, "menu")
    menu = QMenu(widget)
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(lambda: fill(menu))
    widget.setMenu(menu)
    return widget


class CommandBar(QFrame):
    def __init__(
        self, pages: Sequence[str], selectors: QWidget, commands: Sequence[QWidget]
    ) -> None:
        super().__init__()
        self.tabs = QTabBar(expanding=False, usesScrollButtons=False)
        for name in pages:
            self.tabs.addTab(name)
        layout = row(self.tabs, None, selectors, None, *commands, gap=6)
        layout.setContentsMargins(GAP, 6, GAP, 6)
        self.setObjectName("bar")
        self.setLayout(layout)
