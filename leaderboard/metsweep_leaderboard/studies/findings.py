"""Estimates, and the panels in which a study reports them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from metsweep.scoring.intervals import intervals, paired_difference
from metsweep.scoring.significance import paired_test


class Estimate(NamedTuple):
    """A value with its 95% interval, and for a difference its p-value."""

    value: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


@dataclass(frozen=True)
class Panel:
    """One table and one plot. `points` maps a series and a level to an estimate.

    Levels that are numbers give curves, and levels that are text give a row each.
    """

    title: str
    axis: str
    unit: str
    points: dict[tuple[str, Any], Estimate]
    reference: float = math.nan
    """A level to mark, such as chance."""
    decimals: int = 1

    @property
    def series(self) -> list[str]:
        return list(dict.fromkeys(name for name, _ in self.points))

    @property
    def levels(self) -> list[Any]:
        return list(dict.fromkeys(level for _, level in self.points))


def rows_of(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    return table[table[list(values)].eq(pd.Series(values)).all(axis=1)]


def distinct(table: pd.DataFrame, column: str) -> Sequence[Any]:
    return list(table[column].dropna().unique().tolist())


def mean(scores: pd.DataFrame, metric: str = "aa") -> Estimate:
    return Estimate(*intervals(scores).loc[metric].to_numpy(float))


def gain(first: pd.DataFrame, second: pd.DataFrame, *, metric: str = "aa") -> Estimate:
    """The score of `first` minus that of `second`, paired by picture."""
    value, low, high = paired_difference(first, second).loc[metric].to_numpy(float)
    return Estimate(value, low, high, paired_test(first, second)[metric])


def by_grid(table: pd.DataFrame, title: str, axis: str) -> Panel:
    """The AA of each variant, with a series for each grid."""
    points = {
        (f"grid {grid:g}", variant): mean(rows_of(table, grid=grid, variant=variant))
        for grid in distinct(table, "grid")
        for variant in distinct(table, "variant")
    }
    return Panel(title, axis, "AA (%)", points)


def curves(table: pd.DataFrame, along: str, metric: str = "aa") -> dict[tuple[str, Any], Estimate]:
    """A series for each variant."""
    return {
        (variant, level): mean(rows_of(table, variant=variant, **{along: level}), metric)
        for variant in distinct(table, "variant")
        for level in distinct(table, along)
    }
