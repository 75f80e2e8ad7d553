"""`raccer train`: agents, and the models that the learned methods need."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from raccer.api import models
from raccer.cli import options
from raccer.cli.agents import announced_agent
from raccer.cli.console import say, stopping_on_interrupt, with_progress
from raccer.cli.digits import train_digits
from raccer.core.errors import InputError
from raccer.whynot.registry import METHODS

app = Typer(help="Train an agent, or the models that the methods need.", no_args_is_help=True)

Out = Annotated[Path | None, Option(help="A .safetensors file, instead of your data folder.")]


@app.command("agent")
def train_agent(
    world: options.WorldOption,
    name: Annotated[str | None, Option(help="Keep it in your data folder under this name.")] = None,
    out: Out = None,
    world_arguments: options.WorldArguments = None,
    steps: Annotated[int, Option(min=1, help="Steps in the world.")] = models.AGENT_STEPS,
    seed: options.SeedOption = 0,
) -> None:
    """Train a DQN agent with Stable-Baselines3. Ctrl-C stops early, and keeps it."""
    place = options.world_from_options(world, world_arguments)
    if (name is None) == (out is None) or (out and out.suffix != ".safetensors"):
        raise InputError("Give either --name NAME or --out FILE.safetensors.")
    path = out or models.new_agent_path(name or "", place)
    with stopping_on_interrupt() as stop:
        with_progress(models.train_agent(place, path, steps, seed, stop))
    say(f"Saved {path}")


def _model_trainer(method: str) -> Callable[..., None]:
    def train(
        world: options.WorldOption,
        agent: options.AgentOption,
        out: Out = None,
        world_arguments: options.WorldArguments = None,
        agent_arguments: options.AgentArguments = None,
        seed: options.SeedOption = 0,
    ) -> None:
        place = options.world_from_options(world, world_arguments)
        player = announced_agent(agent, place, options.keys_and_values(agent_arguments))
        with stopping_on_interrupt() as stop:
            with_progress(models.train_model(method, place, player, seed, out, stop))
        say(f"Saved {out or models.model_path(method, place, player)}")

    return train


for _name, _method in METHODS.items():
    if _method.learned:
        app.command(_name, help=f"Train {_method.title}'s model of an agent.")(
            _model_trainer(_name)
        )
app.command("digits")(train_digits)
