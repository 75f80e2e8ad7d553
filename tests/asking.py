"""The moves that tests of the Explain workspace share."""

import msgspec

RIGHT, DOWN, LEFT, UP, CHOP, SHOOT = range(6)
AGENT, DRAGON, TREE, WALL, ERASE = range(5)
RISKY = "....D/..W../A.W../..W../..T.."
"""UP twice leads to SHOOT, unless the top tree regrows in one of two steps: 0.8² is 64%."""


def board_text(user):
    return user.stage.world.write_state(user.stage.state)


def use(user, tool, cell):
    build = user.window.explain.build
    user.click(build.tools.button(tool))
    user.click(build.board, build.board.cell_centre(cell))


async def ask(user, action):
    bars = user.window.explain.ask.bars
    await user.until(user.inquiry.explanation)
    user.click(bars, bars.row_area(action).center())


async def answered(user, state, action):
    user.stage.edit(user.stage.world.read_state(state))
    await ask(user, action)
    await user.idle()
    return user.window.explain.answer.result


def timeless(result):
    return msgspec.structs.replace(result, seconds=0)


def headline(user):
    shown = user.window.explain.headline
    return f"{shown.lead} {shown.text.removesuffix(shown.effect).rstrip()}"


def column(table, place):
    return {row.label: row.texts[place] for row in table.rows()}
