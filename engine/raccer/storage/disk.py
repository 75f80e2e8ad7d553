"""Reads with a size limit, and writes that replace a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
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


def read_text(path: Path, limit_mb: int) -> str:
    try:
        return read_bytes(path, limit_mb).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


def write_bytes(path: Path, content: bytes) -> None:
    with writing(path):
        target = path.resolve()
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            with draft.open("xb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            if target.exists() and not target.is_file():
                raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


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
