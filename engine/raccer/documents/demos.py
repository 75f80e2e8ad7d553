"""A demo as versioned JSON: pages, and the user's files that they need."""

import re
from glob import glob
from pathlib import Path
from string import Template
from typing import Annotated, Any, Literal, Self, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import force_setattr, replace

from raccer.core.choices import Parts, Pushes
from raccer.core.errors import InputError
from raccer.core.settings import Settings, as_stored
from raccer.core.world import Numbers
from raccer.documents.diagnoses import Diagnosis, Kind
from raccer.documents.explanations import Explanation
from raccer.documents.paths import bundle_of, check_files, file_names, portable
from raccer.documents.questions import AgentName, WorldName, stored_settings
from raccer.documents.results import Result, Status
from raccer.documents.reviews import Review
from raccer.documents.stored import LARGEST_MB, json_text, plain_value, read_versioned, write_json
from raccer.simulate.episodes import MAX_SEED
from raccer.storage.disk import data_folder
from raccer_assets import DEMOS

FORMAT = "raccer-demo"
VERSION = 3
MOST_PAGES, LONGEST_TITLE, LONGEST_CAPTION = 100, 100, 1_000
MOST_SEEDS, DIGIT_SIDE = 1_000, 28

View = Literal[
    "search",
    "methods",
    "alternatives",
    "risk",
    "game",
    "map",
    "review",
    "diagnosis",
    "digits",
    "picture",
    "text",
]
QUESTION_VIEWS: tuple[View, ...] = ("search", "methods", "alternatives", "risk")
FIELDS = (
    *("agent", "chosen", "target", "route", "length", "certainty", "loss", "changed", "note"),
    *("answer", "iteration", "steps", "return", "ending", "cells", "rescue", "without"),
    *("favourite", "explored", "rule", "fixed", "broken"),
)
"""The live values that a caption may use. Each view has some of them."""
_NEEDED: dict[View, tuple[str, ...]] = {
    **dict.fromkeys(QUESTION_VIEWS, ("world", "agent", "state", "target")),
    "game": ("world", "agent"),
    "map": ("world", "agent", "state"),
    "review": ("world", "agent"),
    "diagnosis": ("world", "agent"),
    "digits": ("digit", "target"),
    "picture": ("picture",),
    "text": (),
}

Title = Annotated[str, Meta(max_length=LONGEST_TITLE)]
Seed = Annotated[int, Meta(ge=0, le=MAX_SEED)]
Range = tuple[float, float]


class Claims(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a caption says in its own words. If one is untrue, the caption is not shown."""

    plays: str | int | None = None
    status: Status | None = None
    uses: tuple[str | int, ...] = ()
    avoids: tuple[str | int, ...] = ()
    length: Range | None = None
    certainty: Range | None = None
    changed: Range | None = None
    verdict: Literal["best", "better", "impossible", "mistake", "luck"] | None = None
    phase: Literal["select", "expand", "evaluate", "back up"] | None = None
    explores: Literal[True] | None = None
    unreachable: tuple[str, ...] = ()
    ending: str | None = None
    finding: Kind | None = None
    broken: Range | None = None


class Answers(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The results that were on screen, so that no model has to be trained to show them again."""

    action_names: tuple[str, ...]
    policy: tuple[float, ...]
    results: Annotated[tuple[Result, ...], Meta(min_length=1)]
    parts: Parts | Pushes | None = None
    own_action: tuple[float, ...] | None = None


class Page(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """One view of one question. docs/reference.md describes the fields."""

    view: View
    title: Title = ""
    caption: Annotated[str, Meta(max_length=LONGEST_CAPTION)] = ""
    claims: Claims = Claims()
    world: WorldName | None = None
    agent: AgentName | None = None
    """An empty checksum stands for whichever agent the source holds."""
    state: str | Numbers | None = None
    episode: tuple[Seed, Annotated[int, Meta(ge=0)]] | None = None
    """The seed and the step that a question's state is from. It may stand in place of `state`."""
    target: str | int | None = None
    methods: Annotated[tuple[str, ...], Meta(max_length=8)] = ()
    settings: Settings = as_stored(Settings())
    seed: Seed = 0
    count: Annotated[int, Meta(ge=1, le=MOST_SEEDS)] = 200
    """Of the seeds that a diagnosis plays, from `seed` on."""
    finding: Annotated[int, Meta(ge=0)] = 0
    actions: tuple[str | int, ...] = ()
    goal: str | None = None
    step: Annotated[int, Meta(ge=0)] | None = None
    """Where the view stands. None is its end."""
    playing: bool = False
    digit: (
        Annotated[
            tuple[Annotated[float, Meta(ge=0, le=1)], ...],
            Meta(min_length=DIGIT_SIDE**2, max_length=DIGIT_SIDE**2),
        ]
        | None
    ) = None
    closest: bool = False
    picture: bytes | None = None
    answers: Answers | None = None
    review: Review | None = None
    diagnosis: Diagnosis | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "settings", as_stored(self.settings))

    def checked(self) -> Self:
        """For one that was read from a file."""
        is_found = self.episode is not None and self.view in QUESTION_VIEWS
        needed = [name for name in _NEEDED[self.view] if not (is_found and name == "state")]
        if missing := [name for name in needed if getattr(self, name) is None]:
            raise InputError(f"the view {self.view} needs {', '.join(missing)}")
        for name in sorted(set(Template(self.caption).get_identifiers()) - set(FIELDS)):
            raise InputError(f"a caption cannot use ${name}, only ${', $'.join(FIELDS)}")
        if self.view == "digits" and str(self.target) not in list("0123456789"):
            raise InputError("the target of a digit is one of 0 to 9")
        if self.review is not None:
            self.review.checked()
        if self.diagnosis is not None:
            self.diagnosis.checked()
        self.explanation()
        return self

    def explanation(self) -> Explanation | None:
        """Its stored answers, with their question."""
        if self.answers is None or self.world is None or self.agent is None:
            return None
        if not isinstance(self.state, tuple) or self.target is None:
            raise InputError("beside answers, a page needs a target, and its state as numbers")
        seed, step = self.episode or (None, None)
        return Explanation(
            world=self.world,
            agent=self.agent,
            state=self.state,
            target=self.target,
            settings=self.settings,
            episode=seed,
            step=step,
            **msgspec.structs.asdict(self.answers),
        )

    def named(self, world: WorldName, agent: AgentName) -> Self:
        review = self.review and replace(self.review, world=world, agent=agent)
        diagnosis = self.diagnosis and replace(self.diagnosis, world=world, agent=agent)
        return replace(self, world=world, agent=agent, review=review, diagnosis=diagnosis)

    def file_names(self) -> list[str]:
        """Every text in its world and its agent that could name a file."""
        return file_names(self.world, self.agent) if self.world and self.agent else []


class Demo(Struct, frozen=True):
    title: str
    pages: tuple[Page, ...] = ()
    files: dict[str, bytes] = {}

    def used_files(self) -> dict[str, bytes]:
        names = dict.fromkeys(name for page in self.pages for name in page.file_names())
        bundles = (bundle_of(name, self.files) for name in names)
        return {name: content for bundle in bundles for name, content in bundle.items()}

    def save(self, path: Path) -> None:
        pages = [_stored(page, path.parent) for page in self.pages]
        files = msgspec.to_builtins(self.used_files())
        text = json_text(FORMAT, VERSION, {"title": self.title, "pages": pages, "files": files})
        write_json(path, text, LARGEST_MB, "Delete some pages.")


def _stored(page: Page, folder: Path) -> dict[str, Any]:
    if page.world and page.agent:
        page = page.named(*portable(page.world, page.agent, folder))
    fields: dict[str, Any] = msgspec.to_builtins(page, enc_hook=plain_value)
    if "settings" in fields:
        fields["settings"] = stored_settings(page.settings)
    if page.review is not None:
        fields["review"]["settings"] = stored_settings(page.review.settings)
    return fields


class _File(Struct, forbid_unknown_fields=True):
    format: str
    version: int
    title: Title
    pages: list[dict[str, Any]] = []
    steps: list[dict[str, Any]] = []
    """Version 1's name for the pages."""
    files: dict[str, bytes] = {}


def read_demo(path: Path) -> Demo:
    """Of any version. Neither a world nor an agent is loaded."""
    stored = read_versioned(path, FORMAT, VERSION, _File, LARGEST_MB)
    key, other = ("steps", "pages") if stored.version == 1 else ("pages", "steps")
    given, lead = getattr(stored, key), f"{path.name} cannot be used"
    if getattr(stored, other):
        raise InputError(f'{lead}: version {stored.version} has "{key}", not "{other}".')
    if len(given) > MOST_PAGES:
        raise InputError(f"{lead}: it has {len(given):,} pages, and the limit is {MOST_PAGES}.")
    try:
        check_files(stored.files)
    except InputError as error:
        raise InputError(f"{lead}: {error}.") from None
    pages = []
    for number, fields in enumerate(given, 1):
        try:
            spelt_out = _spelt_out(_upgraded(fields) if stored.version == 1 else fields)
            pages.append(msgspec.convert(spelt_out, Page, strict=False).checked())
        except ValueError as error:
            raise InputError(f"{lead}. Page {number}: {_explained(str(error))}.") from None
    return Demo(stored.title, tuple(pages), stored.files)


def _upgraded(step: dict[str, Any]) -> dict[str, Any]:
    """A step of version 1 claimed an answer unless it said otherwise, and its search played."""
    fields = {"view": "search", "claims": {}} | step
    if isinstance(fields["claims"], dict):
        fields["claims"] = {"status": "found"} | fields["claims"]
    if "method" in fields:
        fields["methods"] = [fields.pop("method")]
    return fields | {"playing": fields["view"] == "search"}


def _spelt_out(page: dict[str, Any]) -> dict[str, Any]:
    """People write a world and an agent as their names alone, and a view in any letter case."""
    fields = dict(page)
    if isinstance(world := fields.get("world"), str):
        fields["world"] = {"name": world, "arguments": fields.pop("world_arguments", {})}
    if isinstance(agent := fields.get("agent"), str):
        arguments = fields.pop("agent_arguments", {})
        fields["agent"] = {"name": "", "source": agent, "checksum": "", "arguments": arguments}
    if isinstance(view := fields.get("view"), str):
        fields["view"] = view.strip().lower()
    return fields


def _explained(message: str) -> str:
    """msgspec's message, with the values that would have been allowed."""
    problem, _, place = message.rstrip(".").partition(" - at `$.")
    place = place.rstrip("`")
    shape: dict[str, type[Struct]] = {"": Page, "claims": Claims, "settings": Settings}
    if "unknown field" in problem and place in shape:
        allowed = ", ".join(shape[place].__struct_fields__)
        return f"{place or 'a page'} has no field {problem.split()[-1]}, only {allowed}"
    owner, _, name = place.rpartition(".")
    if (wrong := re.match("Invalid enum value (.*)", problem)) and owner in shape:
        [field] = [each for each in msgspec.structs.fields(shape[owner]) if each.name == name]
        return f"{place} is one of {', '.join(_literals(field.type))}, not {wrong[1][:80]}"
    return f"{place}: {problem}" if place else problem


def _literals(kind: object) -> list[str]:
    return [kind] if isinstance(kind, str) else [x for a in get_args(kind) for x in _literals(a)]


def as_typed(caption: str) -> str:
    """A caption in which a dollar sign before any other word than a live value's stays one."""

    def kept(found: re.Match[str]) -> str:
        name = found["named"] or found["braced"]
        return f"${found[0]}" if name and name not in FIELDS else found[0]

    return Template.pattern.sub(kept, caption)


def own_folder() -> Path:
    return data_folder() / "demos"


def demo_files() -> list[Path]:
    """Bundled ones first. A folder that cannot be entered holds none, where `Path.glob` raises."""
    return [
        path
        for folder in (DEMOS, own_folder())
        for path in sorted(map(folder.joinpath, glob("*.json", root_dir=folder)))  # noqa: PTH207
    ]
