"""The `raccer` command. The window shares its options, and must not wait for its subcommands."""

from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    from raccer.cli.commands import app
    from raccer.cli.console import run_app

    run_app(app, "raccer", arguments)
