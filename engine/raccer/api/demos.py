"""From a demo's pages to worlds, agents and answers, and from those to pages."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace as replace_field
from functools import partial
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from msgspec.structs import replace

from raccer.agents import code_in_agent, read_agent
from raccer.agents.named import named_agents, user_folder
from raccer.agents.normalisation import files_beside
from raccer.api.explaining import asking_again, explaining, growing, second_opinion_for
from raccer.api.locating import state_in_episode
from raccer.api.reopening import SavedWorld, Subject, check_fit, code_needed, reload
from raccer.api.reviewing import read_actions
from raccer.core.agent import Agent
from raccer.core.errors import InputError
from raccer.core.jobs import Job
from raccer.core.world import State, World
from raccer.diagnosis.diagnosing import diagnosing
from raccer.documents import paths
from raccer.documents.demos import Answers, Demo, Page, View
from raccer.documents.diagnoses import Diagnosis, Finding
from raccer.documents.explanations import Explanation
from raccer.documents.paths import Files, Names, attached, located, unpacked, with_files
from raccer.documents.questions import AgentName, WorldName
from raccer.documents.results import plain_numbers
from raccer.documents.reviews import Review
from raccer.documents.stored import plain_value
from raccer.reviews.reviewer import reviewing
from raccer.simulate.episodes import Episode, playing
from raccer.storage.disk import MEGABYTE
from raccer.storage.user_code import is_python_file, split_source
from raccer.whynot.problem import Problem, stored_target
from raccer.whynot.registry import DEFAULT_METHOD, Method, available_methods
from raccer.whynot.tree import SearchTree
from raccer.worlds import code_in_world, load_world

NEEDS_CONSENT = "It needs Python code, which runs only with your consent."


class Answered(NamedTuple):
    explanation: Explanation
    tree: SearchTree | None = None


def page_about(view: View, world: World, agent: Agent, state: State) -> Page:
    page = Page(view=view, state=plain_numbers(state))
    return page.named(WorldName.of(world), AgentName.of(agent))


def question_page(view: View, explanation: Explanation, methods: Sequence[str]) -> Page:
    """`methods` are those on show, the leading one first."""
    seed, step = explanation.episode, explanation.step
    return Page(
        view=view,
        episode=None if seed is None or step is None else (seed, step),
        world=explanation.world,
        agent=explanation.agent,
        state=explanation.state,
        target=explanation.target,
        settings=explanation.settings,
        methods=tuple(methods),
        answers=Answers(*(getattr(explanation, name) for name in Answers.__struct_fields__)),
    )


def review_page(review: Review) -> Page:
    return Page(view="review", world=review.world, agent=review.agent, review=review)


def diagnosis_page(diagnosis: Diagnosis, finding: Finding | None) -> Page:
    place = diagnosis.findings.index(finding) if finding else 0
    page = Page(view="diagnosis", diagnosis=diagnosis, finding=place)
    return page.named(diagnosis.world, diagnosis.agent)


def code_in(pages: Sequence[Page]) -> list[str]:
    """What showing these pages would run, by name."""
    needed = (code_needed(p.world, p.agent) for p in pages if p.world and p.agent)
    return list(dict.fromkeys(name for names in needed for name in names))


def key_of(*parts: object) -> bytes:
    """To look up values that hold dictionaries."""
    return msgspec.json.encode(parts, enc_hook=plain_value)


class Library:
    """Loads and works out what a demo's pages show, once for all pages that share it."""

    def __init__(self, trusted: bool = False) -> None:
        self.trusted = trusted
        """Whether the user has consented to the code that `code_in` names."""
        self._subjects: dict[bytes, Subject] = {}
        self._answers: dict[bytes, Answered] = {}
        self._reviews: dict[bytes, Review] = {}
        self._diagnoses: dict[bytes, Diagnosis] = {}

    def lend(self, page: Page, subject: Subject, tree: SearchTree | None = None) -> None:
        """What the user has loaded or searched already needs no loading, and no consent."""
        if subject.agent is not None:
            self._subjects[key_of(page.world, page.agent)] = subject
        if (explanation := page.explanation()) is not None:
            self._answers[_question_key(page)] = Answered(explanation, tree)

    def withheld_code(self, pages: Sequence[Page]) -> list[str]:
        def is_loaded(page: Page) -> bool:
            subject = self._subjects.get(key_of(page.world, page.agent))
            return subject is not None and subject.agent is not None

        return [] if self.trusted else code_in([page for page in pages if not is_loaded(page)])

    def subject(self, page: Page, files: Files) -> Subject:
        key = key_of(page.world, page.agent)
        if (known := self._subjects.get(key)) is None or known.agent is None:
            known = self._subjects[key] = self._load(page, files)
        return known

    def _load(self, page: Page, files: Files) -> Subject:
        assert page.world is not None and page.agent is not None
        saved_world, saved = with_files(page.world, page.agent, partial(unpacked, files=files))
        is_withheld = bool(code_needed(saved_world, saved)) and not self.trusted
        if not saved.checksum:
            if is_withheld:
                raise InputError(NEEDS_CONSENT)
            try:
                world = load_world(saved_world.name, **saved_world.arguments)
                return Subject(world, read_agent(saved.source, world, saved.arguments))
            except InputError as error:
                raise InputError(
                    _with_what_is_lacking(str(error), code_in([page]), files)
                ) from error
        world, agent, fault = reload(saved_world, saved, None, trusted=self.trusted)
        if is_withheld:
            fault = NEEDS_CONSENT
        elif isinstance(world, SavedWorld):
            code = code_in_world(page.world.name, page.world.arguments)
            fault = _with_what_is_lacking(fault, code, files)
        elif fault:
            code = code_in_agent(page.agent.source, page.agent.arguments)
            fault = _with_what_is_lacking(fault, code, files)
        if isinstance(world, SavedWorld):
            if (stored := page.review or page.explanation() or page.diagnosis) is None:
                raise InputError(fault)
            world = SavedWorld(saved_world, stored)
        return Subject(world, agent and replace_field(agent, name=saved.name), fault)

    def answering(self, page: Page, subject: Subject) -> Job[Answered]:
        """Its stored answers, or else new ones. A search page also has its tree grown again."""
        key = _question_key(page)
        if (known := self._answers.get(key)) is None:
            known = self._answers[key] = Answered((yield from _explaining(page, subject)))
        leading = _installed_methods().get(known.explanation.results[0].method)
        if page.view == "search" and not known.tree and subject.agent and leading:
            problem = yield from asking_again(subject.world, subject.agent, known.explanation)
            tree = yield from growing(problem, leading)
            known = self._answers[key] = known._replace(tree=tree)
        return known

    def reviewing(self, page: Page, subject: Subject) -> Job[Review]:
        if page.review is not None:
            check_fit(page.review, subject.world)
            return page.review
        episode_key = (page.world, page.agent, page.state, page.seed, page.actions)
        key = key_of(episode_key, page.goal, page.settings)
        if key not in self._reviews:
            world, agent = subject.world, subject.needed_agent()
            episode = yield from episode_of(page, subject)
            review = yield from reviewing(world, agent, episode, page.goal, page.settings)
            self._reviews[key] = review
        return self._reviews[key]

    def diagnosing(self, page: Page, subject: Subject) -> Job[Diagnosis]:
        if page.diagnosis is not None:
            check_fit(page.diagnosis, subject.world)
            return page.diagnosis
        if (key := key_of(page.world, page.agent, page.seed, page.count)) not in self._diagnoses:
            seeds, agent = range(page.seed, page.seed + page.count), subject.needed_agent()
            self._diagnoses[key] = yield from diagnosing(subject.world, agent, seeds)
        return self._diagnoses[key]


def _with_what_is_lacking(fault: str, code: Sequence[str], files: Files) -> str:
    """A demo holds the Python files that it names, but nothing that those import or read."""
    for name in dict.fromkeys(split_source(each)[0] for each in code):
        if name in files:
            file = Path(unpacked(name, files))
            fault = (
                f"{fault.removesuffix('.')}. The demo holds {file.name}, but not the modules and "
                f"data that lay beside it. If it needs them, put them in {file.parent}."
            )
    return fault


def state_of(page: Page, world: World) -> State | None:
    return None if page.state is None else plain_numbers(world.read_state(page.state))


def episode_of(page: Page, subject: Subject) -> Job[Episode]:
    world = subject.world
    given = read_actions(world, page.actions)
    return playing(world, subject.needed_agent(), page.seed, state_of(page, world), given)


def _question_key(page: Page) -> bytes:
    question = (page.world, page.agent, page.state, page.episode, page.target, page.settings)
    return key_of(question, page.methods, page.answers)


def _installed_methods() -> dict[str, Method]:
    """A name in a demo never loads a method's file."""
    return {method.name: method for method in available_methods()}


def problem_of(page: Page, subject: Subject) -> Job[Problem]:
    world, agent = subject.world, subject.needed_agent()
    if (stored := page.explanation()) is not None:
        return (yield from asking_again(world, agent, stored))
    state = state_of(page, world)
    if page.episode is not None:
        state = yield from state_in_episode(world, agent, *page.episode)
    assert state is not None and page.target is not None
    return Problem(world, agent, state, stored_target(world, page.target), page.settings)


def _explaining(page: Page, subject: Subject) -> Job[Explanation]:
    if (stored := page.explanation()) is not None:
        check_fit(stored, subject.world)
        return stored
    problem, known = (yield from problem_of(page, subject)), _installed_methods()
    names = list(dict.fromkeys(name.lower() for name in page.methods)) or [DEFAULT_METHOD.name]
    for name in names:
        if name not in known:
            raise InputError(f"A method is one of {', '.join(known)}, not {name!r}.")
    methods = [known[name] for name in names]
    if not any(method.proves for method in methods):
        methods.append((yield from second_opinion_for(problem)))
    return (yield from explaining(problem, methods))


def packed(
    page: Page, files: dict[str, bytes], world: World | None = None, below: Path | None = None
) -> Page:
    """The page with its files added to `files`, as far as they fit, and named as they are there.

    With its `world`, an agent that was trained on this computer is found by its name. `below` keeps
    a page that was read from a demo from taking in files outside the demo's folder.
    """
    if page.world is None or page.agent is None:
        return page
    agent, world_name = page.agent, page.world.name
    trained = named_agents(world).get(agent.source) if world else None
    if world and trained and trained.is_relative_to(user_folder(world)):
        agent = replace(agent, source=str(trained))
    statistics = Path(agent.source).parent / str(agent.arguments.get("statistics", ""))
    if "statistics" in agent.arguments and _is_file(statistics):
        agent = replace(agent, arguments=agent.arguments | {"statistics": str(statistics)})

    def attach(file: str) -> str:
        with suppress(InputError, OSError, ValueError):
            if _is_file(Path(file)) and (below is None or _lies_in(Path(file), below)):
                beside = _companions(file, world_name) if file == agent.source else []
                allowed = [each for each in beside if below is None or _lies_in(each, below)]
                name = attached(file, more := dict(files), allowed)
                if _fits(more):
                    files.update(more)
                    return name
        return file

    return page.named(*with_files(page.world, agent, attach))


KEPT_AGENTS = 4


class Originals:
    """The files of worlds and agents as they were when loaded: training may overwrite them."""

    def __init__(self) -> None:
        self._kept: WeakKeyDictionary[World, dict[bytes, tuple[Names, Files]]] = WeakKeyDictionary()

    def keep(self, world: World, agent: Agent) -> None:
        kept, files = self._kept.setdefault(world, {}), dict[str, bytes]()
        if (known := kept.pop(key := key_of(agent.source, agent.checksum), None)) is None:
            page = packed(page_about("game", world, agent, ()), files, world)
            assert page.world and page.agent
            known = (page.world, page.agent), files
        kept[key] = known
        for oldest in list(kept)[:-KEPT_AGENTS]:
            del kept[oldest]

    def packed(self, page: Page, files: dict[str, bytes], world: World | None) -> Page:
        kept = self._kept.get(world, {}) if world else {}
        if page.agent and (known := kept.get(key_of(page.agent.source, page.agent.checksum))):
            (world_name, agent_name), own = known
            if _fits(files | dict(own)):
                files.update(own)
                return page.named(world_name, replace(agent_name, name=page.agent.name))
        return packed(page, files, world)


def _fits(files: Files) -> bool:
    return sum(map(len, files.values())) <= paths.LIMIT_MB * MEGABYTE


def gathered(demo: Demo, folder: Path) -> Demo:
    """A demo that was read from `folder`, with the files that it names there taken in."""
    files = dict(demo.files)

    def found(page: Page) -> Page:
        if page.world is None or page.agent is None:
            return page
        return packed(page.named(*located(page.world, page.agent, folder)), files, below=folder)

    return Demo(demo.title, tuple(map(found, demo.pages)), files)


def _companions(source: str, world_name: str) -> list[Path]:
    """The files that loading an agent looks for beside its own."""
    weights = filter(_is_file, [Path(f"{source}.data")])
    return [] if is_python_file(source) else [*files_beside(Path(source), world_name), *weights]


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  Path.is_file raises in a locked folder.


def _lies_in(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())
