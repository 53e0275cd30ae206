"""A point on the five axes, and the limits within which puzzles are made."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real

from metsweep.errors import InputError

PITCH = 128
MIN_PITCH = 4
MAX_FRAGMENTS = 4096
MAX_PUZZLE_BYTES = 512 * 2**20
MAX_LEVEL = {"shape": 32.0, "erosion": 0.3, "photometry": 0.5}

Grid = int | str | tuple[int, int]


def parse_grid(grid: Grid) -> tuple[int, int]:
    """(rows, cols) from `3`, `"3"`, `"4x6"` or `(4, 6)`."""
    text = "x".join(map(str, grid)) if isinstance(grid, tuple | list) else str(grid)
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX×]\s*(\d{1,9})\s*)?", text)
    if not match:
        raise InputError(f"grid {text!r} is not understood: write 3, or rows x columns as in 4x6")
    rows, cols = int(match[1]), int(match[2] or match[1])
    if not 2 <= rows * cols <= MAX_FRAGMENTS:
        raise InputError(
            f"grid {rows}x{cols} has {rows * cols:,} fragments: "
            f"the limits are 2 and {MAX_FRAGMENTS:,}"
        )
    return rows, cols


def container_side(pitch: int) -> int:
    """The side of the square image that holds one fragment: P + 2 ceil(0.75 P)."""
    return pitch + 2 * -(-3 * pitch // 4)


def check_pitch(pitch: int, rows: int, cols: int) -> None:
    """Refuse a pitch that is odd, too small, or too large for the grid."""
    if not isinstance(pitch, Integral) or pitch % 2 or pitch < MIN_PITCH:
        raise InputError(f"pitch {pitch!r} is not an even whole number of at least {MIN_PITCH}")
    size = rows * cols * container_side(int(pitch)) ** 2 * 4
    if size > MAX_PUZZLE_BYTES:
        raise InputError(
            f"grid {rows}x{cols} at pitch {pitch} takes {size / 2**20:,.0f} MB a puzzle, over the "
            f"limit of {MAX_PUZZLE_BYTES // 2**20} MB: use a smaller pitch or grid"
        )


@dataclass(frozen=True, init=False)
class Condition:
    """What is done to a picture. An axis left out stays at the centre of the standard suite.

    `name` is a label for tables. It changes no pixel and takes no part in comparisons.
    """

    grid: tuple[int, int]
    shape: float
    erosion: float
    photometry: float
    rotated: bool
    name: str = field(compare=False)

    def __init__(
        self,
        grid: Grid = 3,
        shape: float = 0,
        erosion: float = 0.1,
        photometry: float = 0.1,
        rotated: bool = True,
        name: str = "",
    ) -> None:
        if rotated not in (True, False):
            raise InputError(f"rotated is {rotated!r}: give True or False")
        self.__dict__.update(
            grid=parse_grid(grid),
            shape=_level("shape", shape),
            erosion=_level("erosion", erosion),
            photometry=_level("photometry", photometry),
            rotated=bool(rotated),
            name=name,
        )

    @property
    def rows(self) -> int:
        return self.grid[0]

    @property
    def cols(self) -> int:
        return self.grid[1]

    @property
    def core(self) -> bool:
        """Whether the grid is 3 or 5."""
        return self.grid in ((3, 3), (5, 5))

    @property
    def key(self) -> str:
        """Text that is equal only for equal conditions, such as `3x3-s16-e0.1-p0.1-rot`."""
        levels = f"s{self.shape:.12g}-e{self.erosion:.12g}-p{self.photometry:.12g}"
        return f"{self.rows}x{self.cols}-{levels}-{'rot' if self.rotated else 'up'}"


def choose_conditions(known: Sequence[Condition], words: Sequence[str]) -> list[Condition]:
    """Those with these names or keys, or in the `core`. No word at all chooses every one."""
    names = {each: {each.name, each.key, *["core"] * each.core} for each in known}
    for word in words:
        if not any(word in own for own in names.values()):
            offered = ", ".join(repr(each.name or each.key) for each in known)
            raise InputError(f"the corpus has no condition {word!r}: choose from {offered}")
    return [each for each in known if not words or names[each].intersection(words)]


def _level(axis: str, value: object) -> float:
    # Rounded, so that 0.1 + 0.2 and a float32 0.3 both mean 0.3.
    level = round(float(value), 6) if isinstance(value, Real) else -1.0
    if not 0 <= level <= MAX_LEVEL[axis]:
        raise InputError(f"{axis} {value!r} is not a number from 0 to {MAX_LEVEL[axis]:g}")
    return abs(level)
