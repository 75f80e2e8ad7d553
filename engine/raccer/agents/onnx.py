"""Networks in ONNX files."""

import hashlib
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raccer.agents.arguments import CLIP
from raccer.agents.loading import Loading, outputs_in_words, with_output_read, with_scores_read
from raccer.agents.normalisation import with_statistics_beside
from raccer.agents.observations import categorical, layout
from raccer.core.agent import Agent
from raccer.core.choices import Pushes
from raccer.core.errors import InputError
from raccer.core.world import World
from raccer.storage.data_files import read_data

LIMIT_MB = 256
SCORE_TYPES = ("tensor(float)", "tensor(double)", "tensor(float16)")


def read_onnx_agent(path: Path, loading: Loading) -> Agent:
    model, weights = _contents(path)
    policy = _OnnxPolicy(path.name, model, weights, loading.world)
    checksum = hashlib.sha256(model + weights).hexdigest()
    if isinstance(loading.choices, Pushes):
        agent = with_output_read(Agent(path.stem, "", checksum, policy, False), loading, CLIP)
    else:
        agent = Agent(path.stem, "", checksum, policy, "logit" not in policy.output.lower())
        agent = with_scores_read(agent, loading)
    return with_statistics_beside(agent, path, loading)


def onnx_shapes(path: Path) -> tuple[tuple[int, ...], list[int]]:
    """Of one observation, and the widths of the outputs that may be scores."""
    session = _session(path.name, *_contents(path))
    shapes = [end.shape for end in session.get_inputs()[:1]]
    taken = [size for shape in shapes for size in shape[len(shape) > 1 :] if isinstance(size, int)]
    widths = [out.shape[-1] for out in session.get_outputs() if out.shape]
    return tuple(taken), [width for width in widths if isinstance(width, int)]


def _contents(path: Path) -> tuple[bytes, bytes]:
    # torch's exporter keeps the weights in a second file.
    beside = path.with_name(f"{path.name}.data")
    return read_data(path, LIMIT_MB), read_data(beside, LIMIT_MB) if beside.exists() else b""


class _OnnxPolicy:
    def __init__(self, name: str, model: bytes, weights: bytes, world: World) -> None:
        self._made_from = (name, model, weights, world)
        self._session = _session(name, model, weights)
        inputs, actions = self._session.get_inputs(), world.choices.outputs
        if len(inputs) != 1:
            raise InputError(
                f"{name} has {len(inputs)} inputs. Export it with the observation as the only one."
            )
        outputs = [out for out in self._session.get_outputs() if out.type in SCORE_TYPES]
        fitting = [out for out in outputs if out.shape[-1:] == [actions]]
        fitting += [out for out in outputs if not all(isinstance(n, int) for n in out.shape[1:])]
        is_box = isinstance(world.choices, Pushes)
        if not fitting:
            advice = "" if is_box else " Export its Q-values or logits, not its chosen action."
            raise InputError(
                f"{name} has no output that gives {outputs_in_words(world.choices)}, as "
                f"{world.name} needs.{advice} Choose the world that it was trained on."
            )
        if is_box:  # A critic's value is as wide as an action of one number.
            fitting.sort(key=lambda out: not re.search(r"act|mean|mu", out.name.lower()))
        self.output: str = fitting[0].name
        self._input, self._shape = inputs[0].name, inputs[0].shape
        kind = inputs[0].type.removeprefix("tensor(").removesuffix(")")
        self._type = {"float": "float32"}.get(kind, kind)
        self._categories = world.spaces.categories

    def __reduce__(self) -> tuple[Any, ...]:
        return _OnnxPolicy, self._made_from

    def __call__(self, observations: NDArray[Any]) -> NDArray[Any]:
        fixed = [size for size in self._shape if isinstance(size, int)]
        if self._categories and fixed[-1:] == [sum(self._categories)]:
            observations = categorical(self._categories, observations)
        elif observations.ndim > 3 and (
            arrange := layout(tuple(self._shape[1:]), observations.shape[1:])
        ):
            observations = arrange(observations)
        values = observations.astype(self._type)
        if len(fixed) < len(self._shape):
            is_flat = len(self._shape) == 2
            batches = [values.reshape(len(values), -1) if is_flat else values]
        elif values.ndim > 2 and len(fixed) == values.ndim:
            batches = [row[None] for row in values]  # No reshaping, which would scramble an image.
        else:
            batches = [row.reshape(fixed) for row in values]
        scores = [self._session.run([self.output], {self._input: batch})[0] for batch in batches]
        return np.reshape(scores, (len(values), -1))


def _session(name: str, model: bytes, weights: bytes) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise InputError('ONNX agents need an extra: pip install "raccer-explorer[onnx]"') from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if weights:
        options.add_external_initializers_from_files_in_memory(
            [f"{name}.data"], [weights], [len(weights)]
        )
    try:
        return onnxruntime.InferenceSession(
            model, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # The library's errors share no base class.
        raise InputError(
            f"{name} is damaged, is no ONNX model, or lacks its {name}.data. Export it again. "
            f"{str(error)[:200]}"
        ) from None
