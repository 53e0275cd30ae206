"""The code, weights and libraries that a solver's answers depend on.

Everything here runs in the solver's own process.
"""

import hashlib
import os
import sys
import sysconfig
import time
from collections.abc import Collection, Iterable
from importlib.machinery import SourceFileLoader
from inspect import getattr_static
from pathlib import Path
from typing import Any

from metsweep.errors import InputError
from metsweep.harness.mentions import WEIGHTS, Source, locations

_STANDARD = Path(sysconfig.get_path("stdlib"))


class Watch:
    """Notes what is imported and opened from now on. It cannot be undone."""

    def __init__(self) -> None:
        self._started = time.time()
        self._harness = _module_files()
        self._read: set[Path] = set()
        self._made: set[Path] = set()
        self._homes: list[Path] = []
        self._watching = True
        sys.addaudithook(self._note)
        _distrust_bytecode()

    def ingredients(self, solver: object, named: Collection[Path]) -> tuple[set[Path], set[str]]:
        """The solver's own files, and the top-level names of the libraries that they import.

        `named` are files that the user's options name. They count unless they may be outputs.
        """
        self._watching = False
        self._homes = [*locations("metsweep")]
        while solver is not None:
            self._homes += locations(type(solver).__module__.partition(".")[0])
            solver = getattr_static(solver, "__wrapped__", None)
        files = map(Path, _module_files() - self._harness)
        loaded = {
            file for file in files if file.is_absolute() and self._own(file) and file.is_file()
        }
        for file in loaded:
            if self._started < file.stat().st_mtime < time.time():
                raise InputError(f"{file} changed while it was loaded: run the same command again")
        code, weights, libraries = self._follow(loaded)
        folders = {Path.cwd(), *self._homes, *(file.parent for file in code)}
        data = {path for path in self._read | weights if _is_data(path, folders)}
        data |= {path for path in named if path in self._read or path.suffix in WEIGHTS}
        data -= set(map(Path, self._harness))  # read by libraries that inspect their callers
        return code | set(filter(self._own, data)), libraries - sys.stdlib_module_names

    def _follow(self, waiting: set[Path]) -> tuple[set[Path], set[Path], set[str]]:
        """Read the code as well, since some imports run only when a puzzle is solved."""
        code: set[Path] = set()
        weights: set[Path] = set()
        libraries: set[str] = set()
        while waiting:
            code.add(file := waiting.pop())
            if str(file) not in self._harness:
                source = Source(file)
                weights.update(source.weights())
                for name, imported in source.imports():
                    if not self._own(imported):
                        libraries.add(name)
                    elif imported not in code:
                        waiting.add(imported)
        return code, weights, libraries

    def _own(self, path: Path) -> bool:
        """Whether a file is neither a library's nor made by this very process."""
        at_home = not _installed(path) or any(map(path.is_relative_to, self._homes))
        return at_home and self._made.isdisjoint([path, *path.parents])

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._watching and event in ("open", "tempfile.mkdtemp"):
            writes = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if not isinstance(arguments[0], int):
                # Without `..`, or a file that numba reads only while compiling would count twice.
                path = Path(os.path.normpath(Path(os.fsdecode(arguments[0])).absolute()))
                (self._made if writes else self._read).add(path)


def content_digest(path: Path) -> str:
    """The SHA-256 of a file, or of the names and digests of all that is in a folder."""
    if path.is_dir():
        inside = sorted(each for each in path.iterdir() if not _is_scratch(each.name))
        listing = [(each.name, content_digest(each)) for each in inside]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()
    if not path.is_file():
        raise InputError(f"{path} is one of the solver's files, but is missing: restore it")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _distrust_bytecode() -> None:
    """Python would run stale bytecode after an edit that keeps a file's size and second."""
    stats = SourceFileLoader.path_stats

    def installed_only(loader: SourceFileLoader, path: str) -> Any:
        if not _installed(Path(path)):
            raise OSError  # by which a loader asks for the source to be compiled
        return stats(loader, path)

    SourceFileLoader.path_stats = installed_only  # type: ignore[method-assign, assignment]


def _installed(path: Path) -> bool:
    in_site = "site-packages" in path.parts or "dist-packages" in path.parts
    return in_site or path.is_relative_to(_STANDARD)


def _is_scratch(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name == "__pycache__"


def _is_data(path: Path, folders: Iterable[Path]) -> bool:
    """Whether a file holds weights or lies in one of the folders, and is in no cache."""
    routes = [path.relative_to(folder).parts for folder in folders if folder in path.parents[:-1]]
    routes += [path.parts] * (path.suffix in WEIGHTS)
    return path.is_file() and any(
        not any(_is_scratch(part) or "cache" in part.lower() for part in route) for route in routes
    )


def _module_files() -> set[str]:
    """The files of the loaded modules. Asking a lazy module for an attribute would load it."""
    names = (getattr_static(module, "__file__", None) for module in list(sys.modules.values()))
    return {name for name in names if isinstance(name, str)}
