"""Runs both encoders' searches step by step, and reports a `View` of each at every step."""

import torch
from torch import Tensor

from raccer.core.arrays import Floats
from raccer.core.jobs import Job, Progress
from raccer.digits.datasets import SIDE, Pixels
from raccer.digits.results import ENCODERS, DigitResult, Encoder, Scene, View
from raccer.digits.search import Explainer, as_batch
from raccer.whynot.methods.prototype.descent import Step


def side_by_side(
    explainer: Explainer, digit: Pixels, target: int, closest: bool
) -> Job[dict[Encoder, DigitResult]]:
    running = {name: explainer.search(digit, [target], name, closest) for name in ENCODERS}
    maps = {name: _Map(explainer, digit, target, name) for name in ENCODERS}
    views: dict[Encoder, View] = {}
    results: dict[Encoder, DigitResult] = {}
    while True:
        for name, job in list(running.items()):
            try:
                progress = next(job)
            except StopIteration as stop:
                [results[name]] = stop.value
                del running[name]
            else:
                assert isinstance(progress.detail, Step)
                views[name] = maps[name].view(progress.detail)
        if not running:
            return {name: results[name] for name in ENCODERS}
        yield Progress(progress.label, progress.done, progress.total, detail=dict(views))


class _Map:
    """One encoder's codes, seen along their two principal axes."""

    def __init__(self, explainer: Explainer, digit: Pixels, target: int, encoder: Encoder) -> None:
        codes = explainer.codes[encoder]
        self._centre = codes.mean(0)
        self._axes = torch.linalg.eigh(codes.T.cov()).eigenvectors[:, [-1, -2]]
        [nearest] = explainer.neighbours(as_batch(digit), [target], encoder)
        prototype = codes[nearest].mean(0)
        decoded = explainer.autoencoder(encoder).decoder(prototype[None])
        self._scene = Scene(
            prototype=decoded.clamp(0, 1).reshape(SIDE, SIDE).numpy(),
            neighbours=explainer.images[nearest, 0].numpy(),
            points=self._place(codes),
            labels=explainer.labels.byte().numpy(),
            prototype_point=self._place(prototype),
            neighbour_points=self._place(codes[nearest]),
        )

    def _place(self, codes: Tensor) -> Floats:
        points: Floats = ((codes - self._centre) @ self._axes).double().numpy()
        return points

    def view(self, step: Step) -> View:
        return View(
            scene=self._scene,
            image=step.items[0, 0].numpy(),
            probabilities=step.probabilities[0].double().numpy(),
            terms=step.terms[0].double().numpy(),
            point=self._place(step.codes[0]),
        )
