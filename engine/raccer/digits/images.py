"""From a photo, a scan or a drawing to a digit as MNIST holds it."""

import io
import struct
import warnings
from pathlib import Path

import numpy as np
import scipy
from numpy.typing import ArrayLike
from PIL import Image, ImageOps, UnidentifiedImageError

from raccer.core.arrays import Bools
from raccer.core.errors import InputError
from raccer.digits.datasets import SIDE, Pixels
from raccer.storage.disk import read_bytes, write_bytes

LIMIT_MB = 64
LIMIT_PIXELS = 52_000_000
FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")
"""Only these are opened, because Pillow reads some other formats by running a program."""

WORKING_SIDE = 512
BOX = 20
"""MNIST fits each digit into a square of this side."""
STROKE = 2.2
"""Thinner strokes are widened to this many of the 28 pixels."""
LEAST_CONTRAST = 0.08
SPECK = 0.04
"""A mark is dropped if it has less than this share of the largest mark's ink."""

_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error)


def read_digit(path: Path) -> Pixels:
    content = read_bytes(path, LIMIT_MB)
    try:
        # Pillow warns of odd metadata, and of sizes that are refused here anyway.
        with warnings.catch_warnings(action="ignore"):
            return as_digit(Image.open(io.BytesIO(content), formats=FORMATS))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path.name} is over the limit of {LIMIT_PIXELS:,} pixels.") from None
    except UnidentifiedImageError:
        raise InputError(
            f"{path.name} is damaged, or is none of these formats: {', '.join(FORMATS)}."
        ) from None
    except _DAMAGE as error:
        raise InputError(f"{path.name} is a damaged image: {error}") from None


def write_digit(path: Path, pixels: Pixels) -> None:
    content = io.BytesIO()
    Image.fromarray(np.rint(pixels * 255).astype(np.uint8)).save(content, "PNG")
    write_bytes(path, content.getvalue())


def as_digit(image: ArrayLike | Image.Image) -> Pixels:
    """Grey, RGB or RGBA, of any size, dark on light or light on dark."""
    layers = _decoded(image) if isinstance(image, Image.Image) else _layers(image)
    ink = _ink(_grey(layers))
    return ink if _is_like_mnist(ink) else _centred(_boxed(ink))


def _check_size(width: int, height: int) -> None:
    if width * height > LIMIT_PIXELS:
        raise InputError(f"{width:,}×{height:,} is over the limit of {LIMIT_PIXELS:,} pixels.")


def _decoded(image: Image.Image) -> list[Pixels]:
    _check_size(*image.size)
    image = ImageOps.exif_transpose(image)
    # Pillow's conversion to 8 bits clips deeper images, rather than scaling them.
    if not image.mode.startswith(("I", "F")):
        image = image.convert("RGBA" if image.has_transparency_data else "L")
    return _layers(np.asarray(image))


def _layers(image: ArrayLike) -> list[Pixels]:
    """Each channel from 0 to 1, and no larger than the working size."""
    try:
        values = np.squeeze(np.asarray(image))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"An image is an array of numbers: {error}") from None
    if values.shape == (SIDE * SIDE,):
        values = values.reshape(SIDE, SIDE)
    if values.ndim == 2:
        values = values[..., None]
    if values.ndim != 3 or values.shape[2] > 4 or not values.size:
        raise InputError(
            f"An image is (height, width) or (height, width, 2 to 4), not {np.shape(image)}."
        )
    _check_size(values.shape[1], values.shape[0])
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise InputError("An image's pixels must be finite numbers.")
    peak = max(float(values.max()), -float(values.min()))
    white = 255 if values.dtype == np.uint8 and peak > 1 else max(peak, 1)
    scale = min(1, WORKING_SIDE / max(values.shape[:2]))
    return [_scaled(layer / np.float32(white), scale) for layer in np.moveaxis(values, 2, 0)]


def _grey(layers: list[Pixels]) -> Pixels:
    if len(layers) % 2:
        return np.asarray(np.mean(layers, axis=0), np.float32)
    grey, opacity = _grey(layers[:-1]), layers[-1]
    solid = opacity >= 0.99 * opacity.max()
    is_sheet = solid[_bounds(solid)].mean() > 0.7 and np.ptp(grey[solid]) > 2 * LEAST_CONTRAST
    if not is_sheet and np.ptp(opacity) > LEAST_CONTRAST:
        return opacity
    return np.asarray(opacity * grey + (1 - opacity) * np.median(grey[solid]), np.float32)


def _ink(grey: Pixels) -> Pixels:
    """How far each pixel stands out from the paper around it, whose light may be uneven."""
    coarse = scipy.ndimage.median_filter(_resized(grey, 24, 24), 15, mode="nearest")
    # There is less ink than paper, so the skew of the differences tells if ink is dark or light.
    if np.mean((grey - _resized(coarse, *grey.shape)) ** 3) < 0:
        grey = -grey
    reach = max(grey.shape) // 4 + 1
    padded = np.pad(grey, reach, mode="edge")
    ink: Pixels = scipy.ndimage.white_tophat(padded, 2 * reach + 1)[reach:-reach, reach:-reach]
    grain = 2 * np.percentile(ink, 30)
    ink = np.maximum(ink - grain, 0)
    if ink.max() < LEAST_CONTRAST:
        raise InputError("The image is blank, or its digit is too faint to tell from the paper.")
    return np.asarray(ink / ink.max(), np.float32)


def _is_like_mnist(ink: Pixels) -> bool:
    return (
        ink.shape == (SIDE, SIDE)
        and BOX - 4 <= max(ink[_bounds(ink > 0.1)].shape) <= BOX
        and bool(np.allclose(scipy.ndimage.center_of_mass(ink), SIDE // 2, atol=1))
    )


def _boxed(ink: Pixels) -> Pixels:
    """The digit alone, at MNIST's size and weight."""
    marks, _ = scipy.ndimage.label(ink > 0.25, np.ones((3, 3)))
    masses = np.bincount(marks.ravel(), weights=(ink * (marks > 0)).ravel())
    kept = (masses >= SPECK * masses.max())[marks]
    ink = (ink * scipy.ndimage.binary_dilation(kept))[_bounds(kept)]
    ink = np.minimum(ink / np.percentile(ink[ink > 0.25], 75), 1)

    zoom = 8
    ink = np.pad(_scaled(ink, zoom * BOX / max(ink.shape)), 2 * zoom)
    depths = scipy.ndimage.distance_transform_edt(ink > 0.4 * ink.max())
    # Across a stroke, the mean distance to its edge is a quarter of its width.
    lacking = round(zoom * STROKE - 4 * float(np.mean(depths[depths > 0] - 0.5)))
    if lacking > 1:
        ink = scipy.ndimage.grey_dilation(ink, size=(lacking, lacking))
    ink = ink[_bounds(ink > 0.25 * ink.max())]
    ink = _scaled(ink, BOX / max(ink.shape))
    return np.asarray(ink / ink.max(), np.float32)


def _centred(ink: Pixels) -> Pixels:
    """Put the centre of mass in the middle, as far as the digit stays whole."""
    room = SIDE - np.array(ink.shape)
    before = np.clip(np.rint(SIDE // 2 - np.array(scipy.ndimage.center_of_mass(ink))), 0, room)
    return np.pad(ink, np.column_stack([before, room - before]).astype(int))


def _bounds(mask: Bools) -> tuple[slice, ...]:
    return tuple(slice(places.min(), places.max() + 1) for places in np.nonzero(mask))


def _scaled(layer: Pixels, scale: float) -> Pixels:
    return _resized(layer, *(max(1, round(side * scale)) for side in layer.shape))


def _resized(layer: Pixels, height: int, width: int) -> Pixels:
    smooth = Image.Resampling.BOX if height < len(layer) else Image.Resampling.BILINEAR
    picture = Image.fromarray(layer.astype(np.float32, copy=False))
    return np.asarray(picture.resize((width, height), smooth))
