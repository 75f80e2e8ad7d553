"""From a demo's page to its slide, and from a demo to files."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from raccer.api.demos import Library, episode_of, state_of
from raccer.api.reopening import SavedWorld, Subject
from raccer.core.board import BoardWorld
from raccer.core.choices import action_text
from raccer.core.english import counted
from raccer.core.errors import InputError
from raccer.core.jobs import Job, Progress
from raccer.diagnosis.policy_map import auditing, policy_map
from raccer.documents.demos import DIGIT_SIDE, QUESTION_VIEWS, Demo, Page
from raccer.documents.paths import Files
from raccer.text import captions
from raccer.text.captions import Facts
from raccer.whynot.tree import Replay
from raccer_explorer.diagnose.figures import view_slide
from raccer_explorer.diagnose.paint_policy_map import MapScene, map_slide, mapping_finding
from raccer_explorer.diagnose.views import View
from raccer_explorer.explain.figures.making import question_slide
from raccer_explorer.explain.searches import worded
from raccer_explorer.export.files import Look, saving_pages
from raccer_explorer.paint.layout import (
    SIZES,
    WIDTH,
    Figure,
    Frame,
    Moment,
    Slide,
    Words,
    draw_slide,
    figure_slide,
)
from raccer_explorer.paint.pen import Pen
from raccer_explorer.paint.states import presenter_of
from raccer_explorer.papers.digit_figures import DigitRun, digits_slide
from raccer_explorer.review.figures import game_slide, review_slide
from raccer_explorer.review.scene import loading_scene
from raccer_explorer.shell.jobs import after_torch

IMAGE_WIDTH = 1920
GIF_FRAMES, GIF_HOLD_MS = 40, 2_000


class Prepared(NamedTuple):
    slide: Slide
    facts: Facts = Facts()
    untrue: tuple[str, ...] = ()
    """The page's claims that do not hold."""
    warning: str = ""
    """Why it shows less than the page asks for."""
    stands_in: bool = False
    """Whether the slide is only a message, of which the caption would not be true."""

    def words(self, page: Page, foot: str = "") -> Words:
        caption = captions.filled(page.caption, self.facts.values, self.untrue)
        caption = "" if self.stands_in else caption
        return Words(page.title or self.slide.title, caption, foot, page.view == "text")


def preparing(page: Page, files: Files, library: Library) -> Job[Prepared]:
    yield Progress("Loading", 0, 1)
    subject, warning = None, ""
    if page.view == "text":
        slide, facts = Slide("", lambda *_: None), Facts()
    elif page.view == "picture":
        slide, facts = picture_slide(page.picture or b""), Facts()
    elif page.view == "digits":
        slide, facts = yield from _digits(page)
    else:
        subject = library.subject(page, files)
        making = _question if page.view in QUESTION_VIEWS else _OTHERS[page.view]
        slide, facts = yield from making(page, subject, library)
        if page.view == "search" and subject.agent is None:
            warning = f"This shows the answers, as the search needs its agent. {subject.fault}"
        elif isinstance(subject.world, SavedWorld):
            warning = subject.warning
    untrue = captions.untrue_claims(page.claims, facts, subject.world if subject else None)
    return Prepared(slide, facts, untrue, warning)


def _question(page: Page, subject: Subject, library: Library) -> Job[tuple[Slide, Facts]]:
    explanation, tree = yield from library.answering(page, subject)
    world, results = subject.world, {each.method.lower(): each for each in explanation.results}
    named = [results[name.lower()] for name in page.methods if name.lower() in results]
    answers = [worded(world, explanation, each) for each in named or explanation.results[:1]]
    presenter_of(world).load(explanation.state)
    slide = question_slide(page.view, world, explanation, answers, tree)
    facts = captions.question_facts(world, explanation)
    if page.view == "search" and tree is not None:
        (replay := Replay(tree)).seek(slide.end(page.step))
        values, measures = captions.search_facts(replay, explanation.action_names)
        facts = facts.plus(values, **measures)
    return slide, facts


def _game(page: Page, subject: Subject, _: Library) -> Job[tuple[Slide, Facts]]:
    episode, agent = (yield from episode_of(page, subject)), subject.needed_agent()
    presenter_of(subject.world).load(episode.states[0])
    return game_slide(subject.world, agent, episode), captions.episode_facts(agent.name, episode)


def _map(page: Page, subject: Subject, _: Library) -> Job[tuple[Slide, Facts]]:
    world, agent, layout = subject.world, subject.needed_agent(), state_of(page, subject.world)
    if not isinstance(world, BoardWorld) or layout is None:
        raise InputError(f"The map needs a board, and {world.name} has none.")
    choices = policy_map(world, agent, layout)
    lit = None if page.target is None else world.read_action(page.target)
    audits = (yield from auditing(world, agent, choices)) or {}
    played, chosen = [choice.action for choice in choices.values()], agent.action(world, layout)
    values = {"agent": agent.name, "chosen": action_text(world.choices, chosen)}
    if lit is not None:
        values |= {"target": world.action_names[lit], "cells": counted(played.count(lit), "cell")}
    scene = MapScene(world, layout, choices, agent.has_values, audits, lit)
    return map_slide(scene, agent.name), Facts(values, {"plays": chosen, "uses": played})


def _review(page: Page, subject: Subject, library: Library) -> Job[tuple[Slide, Facts]]:
    review = yield from library.reviewing(page, subject)
    scene = yield from loading_scene(subject.world, review)
    return review_slide(scene), captions.review_facts(review)


def _diagnosis(page: Page, subject: Subject, library: Library) -> Job[tuple[Slide, Facts]]:
    diagnosis = yield from library.diagnosing(page, subject)
    finding = next(iter(diagnosis.findings[page.finding :]), None)
    view, scene = View(diagnosis, finding), None
    if subject.agent is not None:
        scene = yield from mapping_finding(subject.world, subject.agent, finding, view.seeds)
    return view_slide(view, scene), captions.diagnosis_facts(diagnosis, finding)


def _digits(page: Page) -> Job[tuple[Slide, Facts]]:
    pixels = np.array(page.digit, dtype=np.float32).reshape(DIGIT_SIDE, DIGIT_SIDE)
    run = DigitRun(pixels, int(page.target or 0))
    run.results = yield from after_torch(run.recording(page.closest))
    read = next(iter(run.results.values())).predicted
    return digits_slide(run), Facts({"chosen": str(read), "target": str(run.target)})


def picture_slide(content: bytes) -> Slide:
    image = QImage()
    if not content.startswith(b"\x89PNG") or not image.loadFromData(content):
        raise InputError("Its picture is not a PNG image that can be read.")

    def draw(pen: Pen, area: QRectF) -> None:
        pen.painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        pen.painter.drawImage(area, image)

    return figure_slide(Figure(WIDTH, WIDTH * image.height() / image.width(), draw))


_OTHERS = {"game": _game, "map": _map, "review": _review, "diagnosis": _diagnosis}


def _figure(page: Page, slide: Slide, words: Words) -> Figure:
    """As it stands once it has played. Its frames show it play."""
    end, size = slide.end(page.step), SIZES["slide"]

    def draw(moment: Moment, pen: Pen, area: QRectF) -> None:
        draw_slide(pen, area, slide, words, moment)

    shares = np.linspace(0, 1, GIF_FRAMES, endpoint=False) if page.playing and end else ()
    pace = round(1_000 * slide.seconds / GIF_FRAMES)
    frames = [Frame(partial(draw, Moment(end * at**slide.easing, True)), pace) for at in shares]
    frames.append(Frame(partial(draw, Moment(end)), GIF_HOLD_MS))
    return Figure(size.width, size.height or 0, frames[-1].draw, frames, words.title)


def exporting_demo(
    demo: Demo, library: Library, path: Path, look: Look, captioned: bool = True
) -> Job[list[str]]:
    """One PDF, or numbered images. Gives a note for each page that is not as its author left it."""
    figures, notes = [], []
    for number, page in enumerate(demo.pages, 1):
        yield Progress("Preparing pages", number - 1, len(demo.pages))
        try:
            prepared = yield from preparing(page, demo.files, library)
        except InputError as error:
            raise InputError(f"Page {number} cannot be shown. {error}") from None
        if prepared.untrue or prepared.warning:
            notes.append(f"Page {number}: {prepared.warning or prepared.words(page).caption}")
        words = prepared.words(page, " · ".join(filter(None, [demo.title, str(number)])))
        if not (captioned or words.alone):
            words = words._replace(caption="")
        figures.append(_figure(page, prepared.slide, words))
    if look.width is None and look.dpi is None:
        look = look._replace(width=IMAGE_WIDTH)
    yield from saving_pages(figures, path, look)
    return notes
