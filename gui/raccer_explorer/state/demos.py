"""Guided stories. A step is a question, and its caption is filled in from the live answer."""

from glob import glob
from pathlib import Path
from string import Template
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from raccer.core.errors import InputError
from raccer.core.results import Status
from raccer.core.settings import Settings
from raccer.core.world import World
from raccer.english import counted
from raccer.formats.documents import Explanation, read_versioned
from raccer.reporting import wording
from raccer.reporting.verdict import verdict
from raccer.storage.disk import data_folder
from raccer_assets import DEMOS

FORMAT = "raccer-demo"
VERSION = 1
FIELDS = ("agent", "chosen", "target", "route", "length", "certainty", "loss", "changed", "note")


class Claims(Struct, frozen=True, forbid_unknown_fields=True):
    """What a caption says in its own words. If one is untrue, the caption is not shown."""

    plays: str | None = None
    status: Status = "found"
    uses: tuple[str, ...] = ()
    avoids: tuple[str, ...] = ()
    length: tuple[int, int] | None = None
    certainty: tuple[float, float] | None = None
    changed: tuple[int, int] | None = None
    verdict: Literal["best", "better", "impossible"] | None = None


class Step(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    world: str
    world_arguments: dict[str, Any] = {}
    agent: str
    state: str | tuple[float, ...]
    target: str | int
    method: Literal["raccer", "exact"] = "raccer"
    settings: Settings = Settings()
    view: Literal["search", "alternatives", "risk"] = "search"
    caption: Annotated[str, Meta(max_length=1_000)]
    claims: Claims = Claims()

    def __post_init__(self) -> None:
        for name in set(Template(self.caption).get_identifiers()) - set(FIELDS):
            raise InputError(f"a caption cannot use ${name}, only ${', $'.join(FIELDS)}")


class Demo(Struct, frozen=True, forbid_unknown_fields=True):
    format: str
    version: int
    title: Annotated[str, Meta(max_length=100)]
    steps: Annotated[tuple[Step, ...], Meta(min_length=1, max_length=100)]


def read_demo(path: Path) -> Demo:
    return read_versioned(path, FORMAT, VERSION, Demo)


def demo_files() -> list[Path]:
    """A folder that cannot be entered holds none, where `Path.glob` would raise."""
    return [
        path
        for folder in (DEMOS, data_folder() / "demos")
        for path in sorted(map(folder.joinpath, glob("*.json", root_dir=folder)))  # noqa: PTH207
    ]


def _changed_features(world: World, explanation: Explanation) -> int:
    after = explanation.results[0].counterfactual or explanation.state
    return int((world.features(explanation.state) != world.features(after)).sum())


def untrue_claims(step: Step, world: World, explanation: Explanation) -> list[str]:
    claims, result = step.claims, explanation.results[0]
    ruling = verdict(explanation, result)

    def within(value: float, limits: tuple[float, float] | None) -> bool:
        return limits is None or limits[0] - 1e-9 <= value <= limits[1] + 1e-9

    truths = {
        "plays": claims.plays is None or world.read_action(claims.plays) == explanation.chosen,
        "status": claims.status == result.status,
        "uses": all(world.read_action(name) in result.actions for name in claims.uses),
        "avoids": not any(world.read_action(name) in result.actions for name in claims.avoids),
        "length": within(len(result.actions), claims.length),
        "certainty": within(1 - (result.uncertainty or 0), claims.certainty),
        "changed": within(_changed_features(world, explanation), claims.changed),
        "verdict": claims.verdict in (None, ruling and ruling.kind),
    }
    return [name for name, true in truths.items() if not true]


def caption(step: Step, world: World, explanation: Explanation) -> str:
    result, names = explanation.results[0], explanation.action_names
    if untrue := untrue_claims(step, world, explanation):
        return (
            f"This caption is withheld, because its claim about {untrue[0]} is untrue here. "
            f"{wording.headline(explanation, result)}: "
            f"{wording.sentence(world, explanation, result)}"
        )
    found, ruling = result.loss is not None, verdict(explanation, result)
    return Template(step.caption).safe_substitute(
        agent=explanation.agent.name,
        chosen=names[explanation.chosen],
        target=names[explanation.target],
        route=wording.route(names, result.actions) or "–",
        length=counted(len(result.actions), "action"),
        certainty=wording.percent(1 - (result.uncertainty or 0)) if found else "–",
        loss=f"{result.loss:.2f}" if found else "–",
        changed=counted(_changed_features(world, explanation), "number"),
        note=ruling.reason if ruling else result.note,
    )
