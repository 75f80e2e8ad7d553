import io
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from raccer.core.errors import InputError
from raccer.digits.api import BUNDLED, sample_digits
from raccer.digits.datasets import as_digit, read_digit
from raccer.digits.search import load_explainer

SAMPLES = sample_digits()


def enlarged(digit):
    """Light on dark, and off the centre of a wide page."""
    page = Image.new("L", (260, 170))
    page.paste(Image.fromarray(np.uint8(digit * 255)).resize((140, 140)), (100, 10))
    return page


def inked(mask, shade):
    return Image.merge("RGBA", [Image.new("L", mask.size, shade)] * 3 + [mask])


def on_a_card(mask):
    return ImageOps.expand(ImageOps.invert(mask).convert("RGBA"), 20, (0, 0, 0, 0))


def photographed(mask):
    """Blue ink on grainy, off-white paper, lit from one side, with a speck."""
    ink = np.asarray(mask)[..., None] / 255
    ink[20:23, 20:23] = 1
    light = np.linspace(0.65, 1, mask.width)[:, None]
    shades = light * ((1 - ink) * [225, 215, 190] + ink * [50, 60, 120])
    return Image.fromarray(np.uint8(shades + np.random.default_rng(0).normal(0, 4, shades.shape)))


def turned(mask):
    picture = ImageOps.invert(mask).rotate(90, expand=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.info["exif"] = exif.tobytes()
    return picture


WAYS = {
    "light.png": lambda mask: mask,
    "dark.bmp": ImageOps.invert,
    "cropped.png": lambda mask: ImageOps.invert(mask.crop(mask.getbbox())),
    "palette.gif": lambda mask: ImageOps.invert(mask).convert("P"),
    "black-on-clear.png": lambda mask: inked(mask, 0),
    "white-on-clear.webp": lambda mask: inked(mask, 255),
    "card.png": on_a_card,
    "deep.png": lambda mask: Image.fromarray(60_000 - np.asarray(mask, np.uint16) * 200),
    "cmyk.jpg": lambda mask: ImageOps.invert(mask).convert("CMYK"),
    "photo.jpg": photographed,
    "turned.jpg": turned,
}


@pytest.mark.parametrize("name", WAYS)
def test_a_digit_comes_back_however_it_was_saved(tmp_path, name):
    for sample in SAMPLES[[0, 2, 4, 7]]:
        picture = WAYS[name](enlarged(sample))
        picture.save(tmp_path / name, exif=picture.info.get("exif", b""))
        digit = read_digit(tmp_path / name)
        assert digit.shape == (28, 28) and digit.min() == 0 and digit.max() == 1
        assert np.corrcoef(digit.ravel(), sample.ravel())[0, 1] > 0.8


def test_mnist_images_pass_unchanged():
    for sample in SAMPLES:
        for given_as in (sample, 1 - sample, sample - 0.5, np.uint8(sample * 255), sample.ravel()):
            assert np.allclose(as_digit(given_as), sample, atol=0.01)


@pytest.mark.parametrize("width", [2, 12, 40])
@pytest.mark.parametrize(
    ("digit", "stroke"),
    [
        (1, [(300, 50), (300, 350)]),
        (7, [(60, 60), (240, 60), (130, 350)]),
        (4, [(200, 350), (200, 50), (50, 250), (270, 250)]),
    ],
)
def test_a_drawing_reads_the_same_with_any_pen(digit, stroke, width):
    page = Image.new("RGB", (600, 400), "white")
    ImageDraw.Draw(page).line(stroke, "black", width, joint="curve")
    pixels = as_digit(np.asarray(page))
    assert load_explainer(BUNDLED).predict(pixels) == [digit]
    assert np.count_nonzero(pixels.any(axis=1)) == 20
    assert np.average(range(28), weights=pixels.sum(axis=0)) == pytest.approx(14, abs=0.5)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((28, 28)), "blank"),
        (np.zeros((50, 50, 4), np.uint8), "blank"),
        (np.uint8(np.random.default_rng(0).normal(220, 4, (300, 300))), "blank"),
        (np.full((28, 28), np.nan), "finite"),
        (np.zeros((5, 28, 28)), "height, width"),
        ([[1, 2], [3]], "array of numbers"),
    ],
)
def test_unusable_arrays_are_refused_with_the_cause(image, cause):
    with pytest.raises(InputError, match=cause):
        as_digit(image)


def saved(kind):
    content = io.BytesIO()
    Image.fromarray(np.uint8(SAMPLES[3] * 255)).save(content, kind)
    return content.getvalue()


def announcing(side):
    png = saved("PNG")
    header = b"IHDR" + struct.pack(">2I", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (saved("PNG")[:150], "damaged"),
        (saved("EPS"), "none of these formats"),
        (announcing(10_000), "over the limit"),
        (announcing(100_000), "over the limit"),
    ],
    ids=["cut", "program", "large", "huge"],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "digit.png").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_digit(tmp_path / "digit.png")


@given(st.sampled_from(["PNG", "JPEG", "GIF", "BMP"]), st.integers(0, 200), st.integers(0, 255))
def test_garbled_files_are_read_or_refused(tmp_path_factory, kind, place, byte):
    content = bytearray(saved(kind))
    content[place] = byte
    path = tmp_path_factory.getbasetemp() / "garbled-image"
    path.write_bytes(content)
    with suppress(InputError):
        assert read_digit(path).shape == (28, 28)


@given(st.integers(2, 40), st.integers(2, 40), st.floats(0, 1))
def test_any_scatter_of_dots_gives_a_digit_or_a_message(height, width, share):
    with suppress(InputError):
        digit = as_digit(np.random.default_rng(0).random((height, width)) < share)
        assert digit.shape == (28, 28) and digit.min() >= 0 and digit.max() == 1
