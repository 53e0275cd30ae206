"""Which files of a folder are meant as pictures, and what its `index.csv` says of them."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from metsweep.errors import InputError
from metsweep.sources.index import Entry, read_index

SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif"}
SUFFIXES |= {".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".j2k", ".avif"}
SUFFIXES |= {".heic", ".heif", ".jxl"}  # not decoded, but their owners should hear so
_JUNK = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def picture_files(folder: Path) -> Iterator[Path]:
    """Every file below `folder` that is named like a picture, but for hidden and system files."""
    seen = set()
    for parent, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _JUNK)
        for name in sorted(files):
            if name[0] != "." and (path := Path(parent, name)).suffix.lower() in SUFFIXES:
                yield path


def list_files(path: Path) -> list[tuple[Entry, str]]:
    """A folder's indexed and then its other pictures, or one file, each with its absolute path."""
    if not path.is_dir():
        return [(Entry(_text(path.name)), str(path.absolute()))]
    folder = path.resolve()
    found = named_pictures(folder)
    index = min(folder.glob("[iI][nN][dD][eE][xX].[cC][sS][vV]"), default=None)
    listed = sorted(_indexed(index, found) if index else (), key=lambda pair: pair[0].file)
    for entry, _ in listed:
        found.pop(entry.file, None)
    return listed + [(Entry(name), file) for name, file in found.items()]


def named_pictures(folder: Path) -> dict[str, str]:
    """The path of each picture, by its name within the folder."""
    return {_name(file, folder): str(file) for file in picture_files(folder)}


def locate(table: Path, row: int, given: str, found: dict[str, str]) -> tuple[str, str]:
    """The name and path of a file that a table names. It must lie in the table's folder."""
    folder = table.parent
    path = Path(os.path.normpath(folder / given.replace("\\", "/")))
    foreign = PureWindowsPath(given).drive and not Path(given).is_absolute()
    if not path.is_relative_to(folder):
        path = Path(os.path.realpath(path))  # it may reach the folder through a link
    name = _name(path, folder)
    file = found.get(name, str(path))
    if foreign or not Path(os.path.realpath(file)).is_relative_to(folder):
        raise InputError(
            f"{table}, row {row}: {given!r} leads out of the folder. "
            "Copy the picture into the folder, and give its path from there"
        )
    return name, file


def _indexed(index: Path, found: dict[str, str]) -> Iterator[tuple[Entry, str]]:
    for row, entry in read_index(index).items():
        name, file = locate(index, row, entry.file, found)
        yield replace(entry, file=name), file


def _name(file: Path, folder: Path) -> str:
    return _text(os.path.relpath(file, folder).replace(os.sep, "/"))


def _text(name: str) -> str:
    """A file name as valid text, with accents composed: macOS stores them apart."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def _refuse(error: OSError) -> None:
    if Path(error.filename).name != "lost+found":
        raise InputError(f"{error.filename} cannot be listed ({error.strerror}): check its rights")
