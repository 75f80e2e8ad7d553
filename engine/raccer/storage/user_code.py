"""Python that the user names: `FILE.py`, `FILE.py:name` or `module:name`. Loading it runs it.

A file runs as it would in its project: inside its package, beside its data, and with the modules
next to it, though another project may have some of the same names.
"""

import ast
import hashlib
import importlib
import importlib.util
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout, suppress
from functools import lru_cache
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, TypeVar

import cloudpickle

from raccer.core.errors import InputError
from raccer.storage.old_gym import aliases

T = TypeVar("T")
MAX_FILES = 1_000
MAX_READ_BYTES = 20 * 2**20
"""A larger file of data counts by its size and its time."""
PROJECT_DEPTH = 2
"""How many folders above a file or its package are searched for what it imports."""

_lock = threading.RLock()


def split_source(source: str) -> tuple[str, str]:
    """The file or module, and the name in it, or "". A Windows drive's colon is no separator."""
    if call := re.fullmatch(
        r"(.+?\.py):(\s*\w+\s*\(.*)", source.strip(), re.IGNORECASE | re.DOTALL
    ):
        return call[1], call[2]
    place, colon, name = source.strip().rpartition(":")
    if not colon or name.lower().endswith(".py"):
        return source.strip(), ""
    return place, name


def is_python_file(source: str) -> bool:
    return split_source(source)[0].lower().endswith(".py")


class Project:
    """A file, with the user's modules that it imports and the data that they name. Runs nothing."""

    active: ClassVar["Project | None"] = None

    def __init__(self, file: str | Path) -> None:
        self.path = path = Path(os.path.abspath(Path(file).expanduser()))  # noqa: PTH100
        try:
            imports, _ = _named_in(path.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        # A relative import makes a package of a folder that has no __init__.py.
        root = path.parents[
            min(max((level for level, _ in imports), default=0), len(path.parents) - 1)
        ]
        while (root / "__init__.py").is_file() and root.name.isidentifier():
            root = root.parent
        names = path.relative_to(root).with_suffix("").parts
        self.name = ".".join(names).removesuffix(".__init__") if len(names) > 1 else ""
        """Its dotted name, if it is in a package."""
        self._root = root
        self.folders = list(dict.fromkeys([path.parent, root]))
        self.modules: dict[str, Path] = {}
        self._needs: dict[Path, set[Path]] = {}
        self._digests: dict[Path, str] = {}
        self._read(path, self.name)
        self.stamps = {file: self._stamp(file) for file in {path, *self.modules.values()}}
        self.fingerprint = self.stamps[path]
        """Changes when any of its files does, and not when they are moved."""

    @property
    def files(self) -> list[Path]:
        return sorted(self._digests)

    def _read(self, file: Path, name: str) -> None:
        waiting = [(file, name)]
        while waiting and len(self._digests) < MAX_FILES:
            file, name = waiting.pop()
            if file in self._needs:
                continue
            needs = self._needs[file] = set()
            self._digests[file] = _digest(file)
            if _is_installed(file):
                continue
            imports, texts = _named_in(file.read_bytes())
            package = name.split(".")[: None if file.stem == "__init__" else -1]
            dotted = [
                ".".join([*package[: len(package) + 1 - level], module] if level else [module])
                for level, module in imports
            ]
            # An entry point, or an argument of import_module, names a module too.
            for each in (name, *dotted, *(text.partition(":")[0] for text in texts)):
                for module, found in self._found(each, may_climb=each in dotted):
                    self.modules.setdefault(module, found)
                    needs.add(found)
                    waiting.append((found, module))
            for text in texts:
                for data in (folder / text for folder in (file.parent, *self.folders)):
                    if os.path.isfile(data) and data not in self._digests:  # noqa: PTH113
                        self._digests[data] = _digest(data)
                    needs |= {data} & self._digests.keys()

    def _found(self, dotted: str, may_climb: bool) -> Iterator[tuple[str, Path]]:
        """The file of the module, and of each package that it is in."""
        parts = dotted.strip(".").split(".")
        if parts[0] in sys.stdlib_module_names or not all(map(str.isidentifier, parts)):
            return
        folders = self.folders
        if may_climb and not _can_import(parts[0]):
            folders = [*folders, *self._root.parents[:PROJECT_DEPTH]]
        for folder in folders:
            found = []
            for length in range(1, len(parts) + 1):
                place = folder.joinpath(*parts[:length])
                files = filter(os.path.isfile, (place / "__init__.py", Path(f"{place}.py")))
                found += [(".".join(parts[:length]), file) for file in files][:1]
            if found:
                self.folders += [folder] * (folder not in self.folders)
                yield from found
                return

    def _stamp(self, file: Path) -> str:
        reached, waiting = {file}, [file]
        while waiting:
            waiting += (new := self._needs.get(waiting.pop(), set()) - reached)
            reached |= new
        digests = sorted(f"{each.name} {self._digests.get(each)}" for each in reached)
        return hashlib.sha256("\n".join(digests).encode(errors="replace")).hexdigest()[:16]

    def extend_path(self) -> None:
        """For the imports that its text does not show."""
        sys.path += [str(folder) for folder in self.folders if str(folder) not in sys.path]

    def activate(self, displaced: dict[str, ModuleType] | None = None) -> None:
        """Its modules' names mean its own files, until another project is activated.

        A module that the caller imported gives way only to be noted in `displaced`.
        """
        if not self.modules or (Project.active is self and displaced is None):
            return
        with _lock:
            Project.active = self
            if _FINDER not in sys.meta_path:
                sys.meta_path.insert(0, _FINDER)
            self.extend_path()
            for name, file in sorted(self.modules.items()):
                held, (stamp, own) = (
                    sys.modules.get(name),
                    _Loader.ran.get((name, file), ("", None)),
                )
                own = own if stamp == self.stamps[file] else None
                if held is not None and not isinstance(getattr(held, "__loader__", None), _Loader):
                    origin = Path(getattr(held, "__file__", None) or file)
                    if (
                        displaced is None
                        or origin.resolve() == file.resolve()
                        or _is_installed(origin)
                    ):
                        continue
                    displaced[name] = held
                if held is not own:
                    _set_module(name, own)


def _set_module(name: str, module: ModuleType | None) -> None:
    package, _, leaf = name.rpartition(".")
    attributes = vars(sys.modules[package]) if package in sys.modules else {}
    if attributes.get(leaf) is sys.modules.pop(name, None):
        attributes.pop(leaf, None)
    if module is not None:
        sys.modules[name] = module
        attributes.setdefault(leaf, module)


def _is_installed(file: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def _can_import(name: str) -> bool:
    """Without the help of any project."""
    if name in ("gym", "raccer"):
        return True
    with suppress(ValueError, ImportError):
        spec = importlib.util.find_spec(name)
        return spec is not None and _is_installed(Path(spec.origin or ""))
    return False


def _digest(file: Path) -> str:
    with suppress(OSError):
        if (status := file.stat()).st_size > MAX_READ_BYTES:
            return f"{status.st_size} {status.st_mtime_ns}"
        return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    return ""


@lru_cache(maxsize=256)
def _named_in(code: bytes) -> tuple[list[tuple[int, str]], list[str]]:
    """Its imports, each with its count of leading dots, and its texts that could be names."""
    imports: list[tuple[int, str]] = []
    texts: list[str] = []
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):  # Running it says why.
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import):
                imports += [(0, alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                inside = f"{node.module}." if node.module else ""
                imports += [(node.level, inside + alias.name.strip("*")) for alias in node.names]
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                texts += re.findall(r"\A[\w.][\w./: -]{0,200}\Z", node.value)
    return imports, list(dict.fromkeys(texts))


class _Loader(SourceFileLoader):
    """It compiles the text itself, since cached bytecode misses an edit within a second."""

    ran: ClassVar[dict[tuple[str, Path], tuple[str, ModuleType]]] = {}
    """The last version of each module, with the stamp of its files."""

    def __init__(self, name: str, file: Path, stamp: str) -> None:
        super().__init__(name, str(file))
        self._stamp = stamp

    def exec_module(self, module: ModuleType) -> None:
        text = Path(self.path).read_bytes()
        with old_gym() if re.search(rb"\b(import|from)\s.*\bgym\b", text) else nullcontext():
            exec(compile(text, self.path, "exec"), vars(module))
        self.ran[self.name, Path(self.path)] = self._stamp, module
        cloudpickle.register_pickle_by_value(module)  # A worker may not have the file.


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        project = Project.active
        if project is None or not (file := project.modules.get(name)) or not file.is_file():
            return None
        loader = _Loader(name, file, project.stamps[file])
        return importlib.util.spec_from_file_location(name, file, loader=loader)


_FINDER = _Finder()


@contextmanager
def old_gym() -> Iterator[None]:
    """Meanwhile `import gym` works without that package."""
    if "gym" in sys.modules or importlib.util.find_spec("gym"):
        yield
        return
    sys.modules.update(aliases())
    try:
        yield
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "gym"]:
            del sys.modules[name]


@contextmanager
def inside(folder: Path) -> Iterator[None]:
    """All threads share the working folder, so this is only for code that failed without it."""
    with _lock, chdir(folder):
        yield


def load_file(file: str) -> ModuleType:
    """Runs it once for each version of its project's files."""
    project, displaced = Project(file), dict[str, ModuleType]()
    if project.path.suffix.lower() != ".py":
        raise InputError(f"{project.path.name} is not a Python file.")
    project.extend_path()
    with _lock if project.modules else nullcontext():
        project.activate(displaced)
        importlib.invalidate_caches()
        try:
            with redirect_stdout(sys.stderr):
                return beside_its_data([project], lambda: _module_of(project))
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"{project.path.name} fails when run. {cause}") from error
        finally:
            sys.modules.update(displaced)


def beside_its_data(projects: Sequence[Project], work: Callable[[], T]) -> T:
    """If it does not find a file, it is tried again from each folder of the projects."""
    try:
        return work()
    except FileNotFoundError:
        for folder in (folder for project in projects for folder in project.folders):
            with suppress(FileNotFoundError), inside(folder):
                return work()
        raise


def _module_of(project: Project) -> ModuleType:
    if project.name:
        # A file may not need its package, whose other modules may need what is not installed.
        with suppress(ImportError) if project.path.stem != "__init__" else nullcontext():
            return importlib.import_module(project.name)
        if any(level for level, _ in _named_in(project.path.read_bytes())[0]):
            return importlib.import_module(project.name)
    key = hashlib.sha256(os.fsencode(project.path) + project.fingerprint.encode()).hexdigest()
    if (name := f"_raccer_user_{key[:16]}") not in sys.modules:
        loader = _Loader(name, project.path, project.fingerprint)
        spec = importlib.util.spec_from_file_location(name, project.path, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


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
