"""The autoencoder whose code space holds the prototypes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from raccer.core.jobs import Job

P = ParamSpec("P")
T = TypeVar("T")
Network = TypeVar("Network", bound=nn.Module)

HIDDEN, CODE = 128, 64


class Autoencoder(nn.Module):
    """Supervised if it has a head, which turns a code into class logits."""

    def __init__(self, encoder: nn.Module, decoder: nn.Module, head: nn.Module | None = None):
        super().__init__()
        self.encoder, self.decoder, self.head = encoder, decoder, head

    def forward(self, items: Tensor) -> Tensor:
        rebuilt: Tensor = self.decoder(self.encoder(items))
        return rebuilt


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs))


def state_autoencoder(width: int, actions: int) -> Autoencoder:
    """For one-hot states."""
    return Autoencoder(dense(width, CODE), dense(CODE, width), dense(CODE, actions))


def initialised(network: Network, generator: torch.Generator) -> Network:
    """Draw the weights again, since torch draws them from a generator that all threads share."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
            nn.init.xavier_uniform_(layer.weight, generator=generator)
            nn.init.zeros_(layer.bias)
    return network


def tensors_of(network: nn.Module) -> dict[str, NDArray[Any]]:
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def restored(network: Network, tensors: Mapping[str, NDArray[Any]]) -> Network:
    """Fill a network from `tensors_of`, and freeze it."""
    network.load_state_dict({name: torch.tensor(tensors[name]) for name in network.state_dict()})
    return network.requires_grad_(False).eval()


@contextmanager
def one_thread() -> Iterator[None]:
    """On a busy machine, more threads make networks this small several times slower."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def on_one_thread(job: Callable[P, Job[T]]) -> Callable[P, Job[T]]:
    """Makes a job run under `one_thread`."""

    @wraps(job)
    def limited(*arguments: P.args, **keywords: P.kwargs) -> Job[T]:
        with one_thread():
            return (yield from job(*arguments, **keywords))

    return limited
