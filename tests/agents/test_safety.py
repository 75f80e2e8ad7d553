"""No file runs code, however it is made, and none costs much to refuse."""

import io
import json
import pickle
import random
import zipfile
from collections import defaultdict

import numpy as np
import pytest
import safetensors.torch
import torch

from raccer import InputError, load_agent, load_world
from raccer.agents import READERS
from raccer.agents.matching_worlds import fitting_worlds
from raccer.documents.states import read_states
from raccer.storage import data_files as saved
from raccer.storage import pickles as trees

TABLE = np.random.default_rng(0).normal(size=(16, 4)).round(2)


@pytest.fixture(scope="module")
def lake():
    return load_world("FrozenLake-v1")


def written(save, value, **options):
    stream = io.BytesIO()
    if save in (torch.save, pickle.dump):
        save(value, stream, **options)
    else:
        save(stream, value, **options)
    return stream.getvalue()


WRITERS = {
    "a.pkl": lambda value: written(pickle.dump, value),
    "old.pkl": lambda value: written(pickle.dump, value, protocol=0),
    "a.npy": lambda value: written(np.save, value),
    "a.npz": lambda value: written(np.savez, value),
    "a.pt": lambda value: written(torch.save, value),
    "old.pt": lambda value: written(torch.save, value, _use_new_zipfile_serialization=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_no_code_is_run_and_no_module_imported(name, lake, tmp_path, monkeypatch):
    marker = tmp_path / "marker"

    class Trap:
        def __reduce__(self):
            return exec, (f"open({str(marker)!r}, 'w').close()",)

    (tmp_path / "trap_module.py").write_text(f"open({str(marker)!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / name).write_bytes(WRITERS[name]({"q": TABLE, "extra": Trap()}))
    assert load_agent(path, lake).policy(np.arange(16)).tolist() == TABLE.tolist()
    assert fitting_worlds(path)[0].name == "FrozenLake-v1"
    for content in (
        WRITERS[name](np.array([Trap()])),
        b"ctrap_module\nf\n)R.",
        b"(itrap_module\nf\n.",
    ):
        path.write_bytes(content)
        with pytest.raises(InputError):
            load_agent(path, lake)
        with pytest.raises(InputError):
            read_states(path, lake)
    assert not marker.exists()
    pickle.loads(pickle.dumps(Trap()))
    assert marker.exists()


def doubled(leaf, times, kind=list):
    for _ in range(times):
        leaf = kind([leaf, leaf])
    return leaf


def zipped(content, name="q.npy", compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", compression) as archive:
        archive.writestr(name, content)
    return stream.getvalue()


def claiming(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue()


BOMBS = {
    "shared lists": (lambda: pickle.dumps(doubled(1.0, 35)), "over the limit"),
    "shared arrays": (lambda: pickle.dumps([np.zeros(10**5)] * 10**4), "over the limit"),
    "a key to hash": (
        lambda: b"}" + pickle.dumps(doubled(1, 35, tuple), 2)[2:-1] + b"Ns.",
        "limit",
    ),
    "a long key over many": (
        lambda: pickle.dumps({(1,) * 1000: dict.fromkeys(range(5000), 1.0)}),
        "over the limit",
    ),
    "a deep key": (lambda: b"}N" + b"\x85" * 9000 + b"Ns.", "nested more than"),
    "deep lists": (lambda: b"]" * 4000 + b"a" * 3999 + b".", "nested more than"),
    "many items": (lambda: b"N0" * 10**5 + b"N.", "over the limit"),
    "a false length": (lambda: b"\x8e" + (2**60).to_bytes(8, "little"), "damaged"),
    "a false memo": (lambda: b"Nr\xff\xff\xff\x7f.", "damaged"),
    "a false shape": (lambda: claiming((10**9, 10**9)), "over the limit"),
    "a repeated number": (
        lambda: written(torch.save, {"weight": torch.zeros(1).expand(10**6, 10**6)}),
        "over the limit",
    ),
    "a zip bomb": (lambda: zipped(bytes(2**21)), "unpacks to over the limit"),
    "a bzip2 bomb": (lambda: zipped(written(np.save, TABLE), compression=12), "cannot be read"),
    "a large file": (lambda: bytes(2**21), "over the limit of 1 MB"),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_bombs_are_refused(bomb, lake, tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "MAX_STEPS", 20_000)
    monkeypatch.setattr(saved, "LIMIT_MB", 1)
    make, message = BOMBS[bomb]
    (tmp_path / "bomb.pkl").write_bytes(make())
    with pytest.raises(InputError, match=message):
        load_agent(tmp_path / "bomb.pkl", lake)


@pytest.mark.parametrize(
    ("text", "message"),
    [("[" * 10**5, "nested"), ("[" * 50 + "]" * 50, "nested"), ("[0," * 2 * 10**6, "limit")],
    ids=range(3),
)
def test_json_bombs_are_refused(text, message, lake, tmp_path):
    (tmp_path / "bomb.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load_agent(tmp_path / "bomb.json", lake)


def test_a_tensor_cannot_reach_outside_its_storage(lake, tmp_path):
    content = WRITERS["old.pt"]({"weight": torch.zeros(4, 16)})
    assert content.count(b"K\x04K\x10") == 1
    (tmp_path / "a.pt").write_bytes(content.replace(b"K\x04K\x10", b"K\x04K\xff"))
    with pytest.raises(InputError, match="damaged"):
        load_agent(tmp_path / "a.pt", lake)


@pytest.mark.parametrize("suffix", [*READERS, ".h5", ".model", ""])
def test_a_git_lfs_pointer_is_named(suffix, lake, tmp_path):
    path = tmp_path / f"agent{suffix}"
    path.write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n")
    with pytest.raises(InputError, match=r"Git LFS pointer.*git lfs pull"):
        load_agent(path, lake)


KEYED = {
    "env_id": "FrozenLake-v1",
    "q": defaultdict(list, {np.int64(s): TABLE[s] for s in range(3)}),
}
LINEAR = {"fc.weight": torch.tensor(TABLE.T.copy()), "fc.bias": torch.zeros(4)}
SAMPLES = {
    "a.pkl": WRITERS["a.pkl"](KEYED),
    "old.pkl": WRITERS["old.pkl"]([{(1, 2): 0.5, (2, 0): 1}, TABLE[:2].tolist()]),
    "a.npy": WRITERS["a.npy"](KEYED),
    "a.npz": WRITERS["a.npz"](TABLE),
    "a.pt": WRITERS["a.pt"](LINEAR),
    "old.pt": WRITERS["old.pt"](LINEAR),
    "a.safetensors": safetensors.torch.save(LINEAR),
    "a.json": json.dumps({"(1, 2)": 0.5, "3": {"0": 1, "up": 2}, "4": [1, 2, 3, 4]}).encode(),
    "a.csv": b"# state,Q_up,down,left,right\n0,1,2,3,4\n5,1,2,3,4.5\n",
    "pairs.csv": b"state,action,value\n0,1,2\n5,up,4.5\n",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_garbled_files_load_or_are_refused(name, lake, tmp_path, rounds=80):
    rng, path, loaded = random.Random(name), tmp_path / name, 0
    for _ in range(rounds):
        content = bytearray(SAMPLES[name])
        for _ in range(rng.randint(1, 3)):
            place, length = rng.randrange(len(content)), rng.choice([0, 1, 1, 1, 5])
            content[place : place + length] = rng.choice(
                [rng.randbytes(length), bytes(rng.choices(content, k=length or 1)), b""]
            )
        path.write_bytes(content)
        for read in (lambda: load_agent(path, lake), lambda: fitting_worlds(path)):
            try:
                loaded += read() is not None
            except InputError as error:
                assert str(error).strip()
    assert loaded
