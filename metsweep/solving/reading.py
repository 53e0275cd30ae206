"""Listing and reading a user's pictures within limits, and naming those that are not read."""

import logging
import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageSequence

from metsweep.arrays import Pixels
from metsweep.condition import MAX_FRAGMENTS
from metsweep.corpus.schema import INFO
from metsweep.errors import InputError
from metsweep.progress import progress
from metsweep.solving.fragment import OPAQUE, resized
from metsweep.sources.decode import Unreadable, check_header, read_rgba
from metsweep.sources.folder import JUNK_FOLDERS, SUFFIXES, picture_files
from metsweep.text import counted, examples

logger = logging.getLogger(__name__)

RECORD = "solve.json"
"""The file that marks a folder as written by `solve`, so that its pictures are no fragments."""
PICTURES = "assembled.png", "labelled.png", "unmarked.png"
MASKS, CUT_OUTS = "masks", "fragments"
"""The pictures that `solve` writes beside that file, and its two folders of pictures."""
OTHER_FORMATS = {".pdf", ".psd", ".xcf", ".svg", ".eps", ".tga", ".pcx", ".exr", ".qoi"}
OTHER_FORMATS |= {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}
"""Suffixes of pictures that are not read, and whose owners should hear so."""
_TIFF_SUBFILE_TYPE, _THUMBNAIL = 254, 1
MAX_PIXELS = 4 * 10**9
KEPT_PIXELS = 100 * 10**6
"""Pictures that are larger together are reduced to this as they are read."""

Paths = Path | Sequence[Path]
"""A folder or a picture, or several of either."""


def as_list(paths: Paths) -> list[Path]:
    return [paths] if isinstance(paths, Path) else list(dict.fromkeys(paths))


def spelt(paths: Paths) -> str:
    """The paths as a message names them."""
    return examples([str(path) for path in as_list(paths)])


def read_folder(
    folder: Paths, unused: list[str] | None = None, files: Mapping[str, Path] | None = None
) -> tuple[dict[str, Pixels], float]:
    """The RGBA pictures by their names in `list_pictures`, and the scale at which they were read.

    Each picture or page that is not read gets a warning, which is also added to `unused`. Give
    `files` if the folder has been listed already.
    """
    files, skipped, pixels = files or list_pictures(folder), {}, 0
    for name, path in files.items():
        try:
            pixels += _pixel_count(path)
        except Unreadable as error:
            skipped[name] = error.cause
    if pixels > MAX_PIXELS:
        raise InputError(
            f"{spelt(folder)} holds {pixels // 10**6:,} megapixels, over the limit of "
            f"{MAX_PIXELS // 10**6:,}: save smaller copies"
        )
    scale = min(1, math.sqrt(KEPT_PIXELS / max(pixels, 1)))
    if scale < 1:
        logger.info("The pictures are large, and are read at %.0f%% of their size.", 100 * scale)
    pictures = {}
    with progress("Reading", len(files) - len(skipped)) as advance:
        for name in [name for name in files if name not in skipped]:
            try:
                pictures[name] = read_scaled(files[name], scale)
            except Unreadable as error:
                skipped[name] = error.cause
            advance(1)
    for each in filter(Path.is_dir, map(_absolute, as_list(folder))):
        skipped |= _unlisted(each, _root(folder), set(files.values()))
    sentences = [f"{name} is skipped: {cause}" for name, cause in skipped.items()]
    for name in pictures:
        if pages := _further_pages(files[name]):
            sentences.append(
                f"{name} has {counted(pages, 'unused page')} after its first: "
                "save each page in a file of its own"
            )
    warn_unused(sentences, [] if unused is None else unused)
    if not pictures:
        raise InputError(f"{spelt(folder)} holds no readable picture: give pictures of fragments")
    return pictures, scale


def copies(pictures: Mapping[str, Pixels]) -> list[str]:
    """The pictures that equal another with a shorter or an earlier name."""
    kinds: dict[tuple[tuple[int, ...], int], list[str]] = {}
    for name in sorted(pictures, key=len):
        kinds.setdefault((pictures[name].shape, hash(pictures[name].tobytes())), []).append(name)
    return [name for names in kinds.values() for name in names[1:]]


def list_pictures(paths: Paths) -> dict[str, Path]:
    """Every picture that is given or lies below a given folder, but for an earlier `solve`'s.

    A picture's name is its path from the deepest folder that holds all of `paths`.
    """
    files, root = {}, _root(paths)
    for given in as_list(paths):
        for path in _pictures_in(given):
            files[_name(path.relative_to(root))] = path
            if len(files) > MAX_FRAGMENTS:
                raise InputError(
                    f"{spelt(paths)} holds more pictures than the limit of {MAX_FRAGMENTS:,}: "
                    "give the fragments of one picture"
                )
    return files


def _pictures_in(given: Path) -> Iterator[Path]:
    if not given.exists():
        raise InputError(f"{given} does not exist: give pictures of fragments, or their folder")
    if (given / INFO).is_file():
        raise InputError(f"{given} is a corpus, not a folder of pictures: use `metsweep run`")
    top = _absolute(given)
    if not top.is_dir():
        yield top
        return
    for path in picture_files(top):
        if not any((top / parent / RECORD).exists() for parent in path.relative_to(top).parents):
            yield path


def _absolute(path: Path) -> Path:
    """The path with its folders resolved. A picture that is a link keeps its own name."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _root(paths: Paths) -> Path:
    tops = map(_absolute, as_list(paths))
    return Path(os.path.commonpath([top if top.is_dir() else top.parent for top in tops]))


def _unlisted(folder: Path, root: Path, listed: set[Path]) -> Iterator[tuple[str, str]]:
    """The name of each picture or hidden folder of pictures that was not listed, and why."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        if here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        ours = (*PICTURES, MASKS, CUT_OUTS) if RECORD in names else ()
        others = sorted(set(folders) - {*JUNK_FOLDERS, *ours})
        folders[:] = [name for name in others if name[0] != "."]
        for path in (here / name for name in others if name[0] == "."):
            with suppress(InputError):  # it may be closed to us
                if count := sum(1 for _ in picture_files(path)):
                    cause = (
                        f"the folder is hidden: rename it to use its {counted(count, 'picture')}"
                    )
                    yield _name(path.relative_to(root)), cause
        for path in (here / name for name in sorted(names) if name not in ours):
            if path not in listed and (cause := _why_unlisted(path)):
                yield _name(path.relative_to(root)), cause


def _why_unlisted(path: Path) -> str:
    """Why a picture was passed over, or "" if the file is no picture."""
    if path.name.startswith("._"):  # macOS keeps the attributes of each file in such a twin
        return ""
    if path.suffix.lower() in OTHER_FORMATS:
        return "its format is not read: save it as PNG or JPEG"
    if path.suffix.lower() not in SUFFIXES:
        with suppress(Unreadable):
            _pixel_count(path)
            return "it is a picture, but is not named like one: give it its usual suffix"
        return ""
    if path.name[0] == ".":
        return "it is hidden: take the dot from the start of its name"
    return "it lies in the folder of an earlier solution: move it out"


def _further_pages(path: Path) -> int:
    """How many pages or frames follow a file's first, not counting previews of it."""
    count = 0
    with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
        if image.format == "MPO":  # a camera's JPEG, with a preview or a depth map
            return 0
        with suppress(Exception):  # a later page may be damaged, though the first was read
            for page in ImageSequence.Iterator(image):
                kind = getattr(page, "tag_v2", {}).get(_TIFF_SUBFILE_TYPE, 0)
                count += page.tell() > 0 and not kind & _THUMBNAIL
    return count


def warn_unused(sentences: list[str], unused: list[str]) -> None:
    """Warn of what is not used, and keep the sentences for the final report."""
    for sentence in sentences:
        logger.warning("%s", sentence)
    unused += sentences


def _name(relative: Path) -> str:
    return os.fsencode(relative.as_posix()).decode(errors="backslashreplace")


def _pixel_count(path: Path) -> int:
    if not path.is_file():
        raise Unreadable(path, "a broken link, or not a regular file: restore it")
    check_header(path)
    with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
        return image.width * image.height


def read_scaled(path: Path, scale: float) -> Pixels:
    """A file as RGBA, the way up that a viewer shows it."""
    rgba = resized(read_rgba(path), scale)
    if rgba[..., 3].max() < OPAQUE:
        raise Unreadable(path, "it is transparent all over: save it with the fragment opaque")
    return rgba


def resolution(path: Path) -> float | None:
    """The pixels to an inch that a file states, if it does."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(path) as image:
        across, down = map(float, image.info["dpi"])
        if 10 < across < 10**5 and math.isclose(across, down, rel_tol=0.01):
            return round(across)
    return None
