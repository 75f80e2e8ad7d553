"""Reads with a size limit, and writes that replace a file whole or not at all."""

import os
import stat
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from raccer.core.errors import InputError

MEGABYTE = 2**20


def data_folder() -> Path:
    """Where trained models and the last work are kept."""
    chosen = os.environ.get("RACCER_HOME")
    return Path(chosen) if chosen else platformdirs.user_data_path("raccer", appauthor=False)


def read_bytes(path: Path, limit_mb: int) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot read {path}: it is a folder or a device, not a file.")
        if path.stat().st_size > limit_mb * MEGABYTE:
            raise InputError(f"{path.name} is over the limit of {limit_mb} MB for such a file.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def first_bytes(path: Path) -> bytes:
    """Enough to tell its format. Empty if it cannot be read, for its reader to say why."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(200)
    return b""


def write_bytes(path: Path, content: bytes) -> None:
    with writing(path), _draft_beside(path) as draft:
        target = path.resolve()
        with draft.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        mode = stat.S_IMODE((target if target.exists() else draft).stat().st_mode)
        # Windows cannot delete a read-only draft, so it stays writable until it is in place.
        draft.chmod(mode | stat.S_IWUSR)
        draft.replace(target)
        target.chmod(mode)


def check_writable(path: Path) -> None:
    """Raise now what `write_bytes` would raise after long work."""
    with writing(path), _draft_beside(path) as draft:
        draft.touch()


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()


def save_or_rescue(path: Path, write: Callable[[Path], object]) -> None:
    """For the result of long work: if it cannot be saved, keep it elsewhere and say where."""
    try:
        write(path)
    except InputError as error:
        for parent in (data_folder(), Path(tempfile.gettempdir())):
            with suppress(InputError, OSError):
                spare = (
                    Path(tempfile.mkdtemp(prefix="rescued-", dir=make_folder(parent))) / path.name
                )
                write(spare)
                break
        else:
            raise
        raise InputError(f"{error} The result is kept as {spare}") from None


def make_folder(path: Path) -> Path:
    with writing(path):
        path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write into a message that names the cause."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
