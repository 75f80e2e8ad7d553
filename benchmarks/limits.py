"""How quickly, and in how little memory, input past each limit is refused.

python benchmarks/limits.py
"""

import gzip
import json
import pickle
import struct
import tempfile
import tracemalloc
import zipfile
from pathlib import Path
from time import perf_counter

import numpy as np
from PIL import Image

import raccer
from raccer.digits.datasets import read_digit, read_digits
from raccer.documents.demos import read_demo
from raccer.documents.states import read_states
from raccer.study.answers import read_answers
from raccer.text.metrics import table_text
from raccer_explorer.export.files import Look

MEGABYTE = 2**20


def cases(folder):
    world = raccer.load_world("frozen-lake")

    def file(name, content=b"", size=None):
        (folder / name).write_bytes(content)
        if size is not None:
            with (folder / name).open("ab") as stream:
                stream.truncate(size)
        return folder / name

    with zipfile.ZipFile(folder / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data", "{}")
        archive.writestr("policy.pth", bytes(300 * MEGABYTE))
    for kind, header in (("images-idx3", (2051, 10**6, 28, 28)), ("labels-idx1", (2049, 10**6))):
        content = struct.pack(f">{len(header)}I", *header) + bytes(200 * MEGABYTE)
        file(f"t10k-{kind}-ubyte.gz", gzip.compress(content, 1))
    Image.new("1", (9_000, 9_000)).save(folder / "huge.png")
    large = raccer.load_world("gridworld", size=9)
    idler = raccer.load_agent(lambda seen: np.zeros((len(seen), 6)), large)

    def exact_on_a_large_board():
        state = large.start(np.random.default_rng(0))
        [result] = raccer.explain(large, idler, state, "SHOOT", "exact").results
        if result.status == "unsupported":
            raise raccer.InputError(result.note)

    return {
        "A board of 1,000 × 1,000": (lambda: raccer.load_world("gridworld", size=1000),),
        "A billion iterations": (lambda: raccer.Settings(iterations=10**9),),
        "A depth of a million": (lambda: raccer.Settings(max_actions=10**6),),
        "An exact search on 9×9": (exact_on_a_large_board,),
        "A 1 GB document": (raccer.Explanation.open, file("large.json", size=2**30)),
        "A document nested a million deep": (
            raccer.Explanation.open,
            file("deep.json", b"[" * 10**6),
        ),
        "A 1 GB agent": (raccer.load_agent, file("large.zip", size=2**30), world),
        "A zip that unpacks to 300 MB": (raccer.load_agent, folder / "bomb.zip", world),
        "A 1 GB Q-table": (raccer.load_agent, file("large.npy", size=2**30), world),
        "A million states": (read_states, file("many.csv", b"0,1,2,3,4,5,6\n" * 10**6), world),
        "A 1 GB file of answers": (read_answers, file("answers.csv", size=2**30)),
        "IDX files of a million images": (read_digits, folder, "t10k"),
        "An image of 81 million pixels": (read_digit, folder / "huge.png"),
        **agent_cases(file, world),
        **world_cases(),
        **review_and_demo_cases(file, world),
    }


def agent_cases(file, world):
    def opening(name, content=b"", size=None):
        return raccer.load_agent, file(name, content, size), world

    doubled = [0.5]
    for _ in range(35):
        doubled = [doubled, doubled]
    return {
        "A 1 GB pickle": opening("large.pkl", size=2**30),
        "A 1 GB ONNX model": opening("large.onnx", size=2**30),
        "A pickle of 4 million items": opening("items.pkl", pickle.dumps([0] * 4_000_000)),
        "A pickle that unfolds to 2³⁵ values": opening("doubled.pkl", pickle.dumps(doubled)),
        "A Q-table nested 100,000 deep": opening("nested.json", b"[" * 10**5 + b"]" * 10**5),
        "A Q-table of a million lines": opening("long.csv", b"0.1,0.2,0.3,0.4\n" * 10**6),
        "A megabyte of agent's arguments": (
            lambda: raccer.load_agent("trained", world, name="x" * MEGABYTE),
        ),
    }


def world_cases():
    def making(name, **arguments):
        return (lambda: raccer.load_world(name, **arguments),)

    return {
        "A FrozenLake map of 60 × 60": making("FrozenLake-v1", desc=["S" + "F" * 58 + "G"] * 60),
        "A megabyte of world's arguments": making("FrozenLake-v1", map_name="x" * MEGABYTE),
        "100 wrappers": making("CartPole-v1", wrapper=["FlattenObservation"] * 100),
        "99,999 stacked frames": making("CartPole-v1", wrapper="FrameStackObservation(99999)"),
        "A time limit of a billion steps": making("CartPole-v1", max_episode_steps=10**9),
    }


def review_and_demo_cases(file, world):
    agent = raccer.load_agent("trained", world)
    page = {"view": "game", "world": "gridworld", "agent": "careful"}

    def demo(name, pages):
        fields = {"format": "raccer-demo", "version": 2, "title": "Large", "pages": pages}
        return read_demo, file(name, json.dumps(fields).encode())

    return {
        "A seed of 2³²": (raccer.play, world, agent, 2**32),
        "A figure a million pixels wide": (Look(width=10**6).check, "png"),
        "A 1 GB review": (raccer.Review.open, file("review.json", size=2**30)),
        "A 1 GB demo": (read_demo, file("demo.json", size=2**30)),
        "A demo of 100,000 pages": demo("pages.json", [page] * 10**5),
        "A caption of a megabyte": demo("caption.json", [page | {"caption": "x" * MEGABYTE}]),
    }


def refusal_seconds(read, *arguments):
    start = perf_counter()
    try:
        read(*arguments)
    except raccer.InputError:
        return perf_counter() - start
    raise AssertionError("it was not refused")


def row(name, case):
    seconds = refusal_seconds(*case)
    tracemalloc.start()
    refusal_seconds(*case)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [name, f"{1000 * seconds:.1f}", f"{peak / MEGABYTE:.1f}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row(*case) for case in cases(Path(scratch)).items()]
    print(table_text([["Input", "Refused in, ms", "Peak MB"], *rows], "markdown"))
