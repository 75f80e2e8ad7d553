"""The subcommands of `raccer`."""

from typer import Typer

from raccer.cli import digits, study, train
from raccer.cli.consequences import consequences
from raccer.cli.diagnose import compare, diagnose
from raccer.cli.explain import evaluate, explain
from raccer.cli.review import episodes, review

app = Typer(
    help="Ask a reinforcement-learning agent: why not that action?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(explain)
app.command()(consequences)
app.command()(episodes)
app.command()(review)
app.command()(diagnose)
app.command()(compare)
app.command()(evaluate)
app.add_typer(train.app, name="train")
app.add_typer(digits.app, name="digits")
app.add_typer(study.app, name="study")
