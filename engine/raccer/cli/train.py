"""`raccer train`: agents, and the models that the learned methods need."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from raccer.api import models
from raccer.cli import options
from raccer.cli.console import say, stopping_on_interrupt, with_progress
from raccer.cli.digits import train_digits
from raccer.core.errors import InputError
from raccer.whynot.registry import METHODS
from raccer.worlds import load_world

app = Typer(help="Train an agent, or the models that the methods need.", no_args_is_help=True)

Out = Annotated[Path | None, Option(help="A .safetensors file, instead of your data folder.")]


@app.command("agent")
@options.command()
def train_agent(
    world: options.WorldOption,
    name: Annotated[str | None, Option(help="Keep it in your data folder under this name.")] = None,
    out: Out = None,
    world_arguments: options.WorldArguments = None,
    steps: Annotated[int, Option(min=1, help="Steps in the world.")] = models.AGENT_STEPS,
    seed: options.SeedOption = 0,
) -> None:
    """Train a DQN agent with Stable-Baselines3. Ctrl-C stops early, and keeps it."""
    loaded = load_world(world, **options.keys_and_values(world_arguments))
    if (name is None) == (out is None) or (out and out.suffix != ".safetensors"):
        raise InputError("Give either --name NAME or --out FILE.safetensors.")
    path = out or models.new_agent_path(name or "", loaded)
    with stopping_on_interrupt() as stop:
        with_progress(models.train_agent(loaded, path, steps, seed, stop))
    say(f"Saved {path}")


def _model_trainer(method: str) -> Callable[..., None]:
    @options.command()
    def train(subject: options.Subject, out: Out = None, seed: options.SeedOption = 0) -> None:
        world, agent = subject.load()
        with stopping_on_interrupt() as stop:
            with_progress(models.train_model(method, world, agent, seed, out, stop))
        say(f"Saved {out or models.model_path(method, world, agent)}")

    return train


for _name, _method in METHODS.items():
    if _method.learned:
        app.command(_name, help=f"Train {_method.title}'s model of an agent.")(
            _model_trainer(_name)
        )
app.command("digits")(train_digits)
