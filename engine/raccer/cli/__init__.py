"""The `raccer` command."""

from collections.abc import Sequence

from typer import Typer

from raccer.cli import train
from raccer.cli.console import say
from raccer.cli.explain import explain
from raccer.types.errors import InputError

app = Typer(
    help="Ask a reinforcement-learning agent: why not that action?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(explain)
app.add_typer(train.app, name="train")


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, prog_name="raccer")
    except InputError as error:
        say(f"Error: {error}")
        raise SystemExit(2) from None
