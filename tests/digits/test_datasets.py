import gzip
import struct
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raccer.core.errors import InputError
from raccer.digits.datasets import read_digits, read_idx

IMAGES = np.random.default_rng(0).integers(256, size=(3, 28, 28), dtype=np.uint8)
IMAGE_FILE = struct.pack(">4I", 2051, 3, 28, 28) + IMAGES.tobytes()
LABEL_FILE = struct.pack(">2I", 2049, 3) + bytes([7, 0, 9])


def save(folder, images=IMAGE_FILE, labels=LABEL_FILE, name="t10k-{}-idx{}-ubyte"):
    (folder / name.format("images", 3)).write_bytes(images)
    (folder / name.format("labels", 1)).write_bytes(labels)
    return folder


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "name", ["t10k-{}-idx{}-ubyte", "t10k-{}.idx{}-ubyte", "T10K-{}-idx{}-ubyte.gz"]
)
def test_files_are_read_as_people_keep_them(tmp_path, pack, name):
    digits = read_digits(save(tmp_path, pack(IMAGE_FILE), pack(LABEL_FILE), name), "t10k")
    assert np.array_equal(digits.images, IMAGES)
    assert digits.labels.tolist() == [7, 0, 9]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"images": IMAGE_FILE[:-1]}, "cut short"),
        ({"images": IMAGE_FILE + b"0"}, "too long"),
        ({"images": b""}, "no IDX file of images"),
        ({"labels": IMAGE_FILE}, "no IDX file of labels"),
        ({"images": gzip.compress(IMAGE_FILE)[:-20]}, "damaged gzip"),
        ({"images": struct.pack(">4I", 2051, 3, 32, 32)}, "32×32"),
        ({"images": struct.pack(">4I", 2051, 0, 28, 28)}, "no items"),
        ({"images": struct.pack(">4I", 2051, 2**31, 28, 28)}, "over the limit"),
        ({"labels": struct.pack(">2I", 2049, 1) + b"\1"}, "3 images, but"),
        ({"labels": LABEL_FILE[:-1] + b"\x0a"}, "label 10"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_digits(save(tmp_path, **files), "t10k")


def test_the_test_set_never_stands_in_for_the_training_set(tmp_path):
    with pytest.raises(InputError, match="no file train-images"):
        read_digits(save(tmp_path), "train")


def test_a_gzip_bomb_is_not_unpacked(tmp_path):
    save(tmp_path, gzip.compress(IMAGE_FILE) + gzip.compress(bytes(2**20)) * 300)
    tracemalloc.start()
    with pytest.raises(InputError, match="too long"):
        read_digits(tmp_path, "t10k")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


@given(st.booleans(), st.integers(0, 40), st.binary(min_size=1, max_size=4))
def test_garbled_files_are_read_or_refused(tmp_path_factory, packed, place, noise):
    content = bytearray(gzip.compress(IMAGE_FILE, mtime=0) if packed else IMAGE_FILE)
    content[place : place + len(noise)] = noise
    path = tmp_path_factory.getbasetemp() / "garbled"
    path.write_bytes(content)
    with suppress(InputError):
        assert read_idx(path, (28, 28)).shape == (3, 28, 28)


def test_mnist_has_its_published_class_counts(shared):
    counts = np.bincount(read_digits(shared / "mnist", "t10k").labels)
    assert counts.tolist() == [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]
