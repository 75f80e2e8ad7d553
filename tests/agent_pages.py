"""Steps that the tests of the workspaces under More share."""

import asyncio

from printing import check_every_size

PAGES = ("Policy map", "Highlights", "Compare", "Scoreboard")


async def turn_to(user, title, wait=True):
    workspace = user.go_to(title)
    await asyncio.sleep(0)
    if wait:
        await user.idle()
        await asyncio.sleep(0.01)
    return workspace


def export_all(user, folder):
    return check_every_size(user.window.workspace.figures(), folder)
