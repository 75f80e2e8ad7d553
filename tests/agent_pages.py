"""Steps that the tests of the workspaces under More share."""

import asyncio

from PySide6.QtCore import Qt

from printing import check_every_size

PAGES = ("Highlights", "Scoreboard")


async def turn_to(user, title, wait=True):
    workspace = user.go_to(title)
    await asyncio.sleep(0)
    if wait:
        await user.idle()
        await asyncio.sleep(0.01)
    return workspace


def export_all(user, folder):
    return check_every_size(user.window.workspace.figures(), folder)


async def choose_entry(user, start):
    """In Diagnose, by the start of its words."""
    entries = user.window.workspace.entries
    [item] = entries.findItems(start, Qt.MatchFlag.MatchStartsWith)
    entries.scrollToItem(item)
    user.click(entries.viewport(), entries.visualItemRect(item).center())
    await user.idle()


async def open_map(user):
    """Without waiting for the diagnosis."""
    workspace = await turn_to(user, "Diagnose", wait=False)
    if workspace.stop.isVisible():
        user.click(workspace.stop)
    await choose_entry(user, "Policy map")
    return workspace.map
