"""Checks of the values that `--option` gives a solver, and the random generator for its seed."""

import zlib
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import TypeVar

import numpy as np

from metsweep import BreakPuzzle, InputError, Puzzle

T = TypeVar("T")

MAX_PATIENCE = 100_000
UPRIGHT_WEIGHTS = Path(__file__).with_name("upright.safetensors")
"""The default of the option `upright_checkpoint`."""


def bounded(name: str, value: object, least: float, most: float) -> float:
    """The value, refused unless it is a number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Real) or value < least or not value <= most:
        raise InputError(f"{name} is {value!r}: give a number from {least:,} to {most:,}")
    return float(value)


def bounded_integer(name: str, value: object, least: int, most: int) -> int:
    """The value, refused unless it is a whole number from `least` to `most`."""
    number = bounded(name, value, least, most)
    if not number.is_integer():
        raise InputError(f"{name} is {value!r}: give a whole number")
    return int(number)


def switch(name: str, value: object) -> bool:
    """The value, refused unless it is true or false."""
    if not isinstance(value, bool):
        raise InputError(f"{name} is {value!r}: give true or false")
    return value


def chosen(name: str, value: T | str, known: Mapping[str, T]) -> T:
    """The function given, or the one that it names."""
    found = known.get(value) if isinstance(value, str) else value
    if not callable(found):
        raise InputError(f"{name} is {value!r}: give a function or one of {', '.join(known)}")
    return found


def whole_number(name: str, value: object, *, least: int) -> int:
    """The value of a solver's option, refused unless it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}: give a whole number of at least {least}")
    return int(value)


def generator(seed: int, puzzle: Puzzle | BreakPuzzle) -> np.random.Generator:
    """A generator that depends on the solver's seed and the puzzle, and on nothing else."""
    if isinstance(puzzle, BreakPuzzle):
        checksums = [zlib.crc32(np.ascontiguousarray(each).data) for each in puzzle.fragments]
        return np.random.default_rng([*checksums, seed])
    checksum = zlib.crc32(np.ascontiguousarray(puzzle.fragments).data)
    return np.random.default_rng([checksum, puzzle.rows, puzzle.cols, seed])
