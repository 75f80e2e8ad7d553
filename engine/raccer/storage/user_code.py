"""Python that the user names: `FILE.py`, `FILE.py:name` or `module:name`. Loading it runs it."""

import hashlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from raccer.core.errors import InputError


def split_source(source: str) -> tuple[str, str]:
    """The file or module, and the name in it, or "". A Windows drive's colon is no separator."""
    place, colon, name = source.strip().rpartition(":")
    if not colon or name.lower().endswith(".py"):
        return source.strip(), ""
    return place, name


def is_python_file(source: str) -> bool:
    return split_source(source)[0].lower().endswith(".py")


def load_file(file: str) -> ModuleType:
    """Runs it once for each version of its text. It may import the files beside it."""
    path = Path(file).expanduser().absolute()
    try:
        text = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    name = f"_raccer_user_{hashlib.sha256(bytes(path) + text).hexdigest()[:16]}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise InputError(f"{path.name} is not a Python file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        with redirect_stdout(sys.stderr), _gymnasium_as_gym(text):
            exec(compile(text, str(path), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise InputError(f"{path.name} fails when run. {type(error).__name__}: {error}") from error
    cloudpickle.register_pickle_by_value(module)  # Workers cannot import it by this name.
    return module


@contextmanager
def _gymnasium_as_gym(text: bytes) -> Iterator[None]:
    """A file written for `gym` runs without it, since the spaces and `Env` are the same."""
    imports_gym = re.search(rb"^\s*(import|from)\s+gym\b", text, re.MULTILINE)
    if not imports_gym or "gym" in sys.modules or importlib.util.find_spec("gym"):
        yield
        return
    importlib.import_module("gymnasium")
    aliases = {
        "gym" + name.removeprefix("gymnasium"): module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] == "gymnasium"
    }
    sys.modules.update(aliases)
    try:
        yield
    finally:
        for alias in aliases:
            sys.modules.pop(alias, None)


def load_object(source: str) -> Any:
    """What `FILE.py:name` names."""
    file, name = split_source(source)
    module = load_file(file)
    if name not in vars(module):
        own = [
            key
            for key, value in vars(module).items()
            if getattr(value, "__module__", None) == module.__name__ and not key.startswith("_")
        ]
        asked = f"has nothing called {name!r}" if name else "needs a name after it, as FILE.py:name"
        raise InputError(f"{Path(file).name} {asked}. It defines {', '.join(own) or 'nothing'}.")
    return vars(module)[name]
