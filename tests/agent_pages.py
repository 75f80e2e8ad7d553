"""Steps that the tests of the Agent workspace share."""

import asyncio

from printing import check_every_size

PAGES = ("Policy map", "Highlights", "Compare", "Scoreboard")


async def turn_to(user, title, wait=True):
    user.window.show_workspace("Agent")
    await asyncio.sleep(0)
    workspace = user.window.workspace
    user.click(workspace.tabs, workspace.tabs.tabRect(PAGES.index(title)).center())
    if wait:
        await user.idle()
        await asyncio.sleep(0.01)
    return workspace.page


def export_all(user, folder):
    return check_every_size(user.window.workspace.figures(), folder)
