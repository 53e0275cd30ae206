"""One line of a leaderboard: a label and its scored runs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from metsweep.condition import Condition
from metsweep.scoring.intervals import intervals, intervals_by_condition
from metsweep.scoring.metrics import METRICS
from metsweep.scoring.summary import means, select
from metsweep_leaderboard.details import Details
from metsweep_leaderboard.scope import Scope

COUNTS = ("puzzles", "failed", "declined")


class Standing(StrEnum):
    """Who says that the predictions are the solver's."""

    own = "run here"
    claimed = "self-reported"
    rerun = "rerun by a maintainer"


@dataclass(frozen=True, eq=False)
class Entry:
    """`runs` has a table from `score_table` for each solver seed, with `seconds` if timed."""

    label: str
    runs: tuple[pd.DataFrame, ...]
    diagnostic: bool = False
    handles_rotation: bool = True
    reimplementation: bool = False
    standing: Standing = Standing.own
    details: Details | None = None
    path: Path | None = None
    """The predictions of the first seed."""

    @cached_property
    def scores(self) -> pd.DataFrame:
        """One row per puzzle, with each metric averaged over the seeds."""
        totals = sum(run[list(METRICS)].to_numpy(float) for run in self.runs)
        table = self.runs[0].drop(columns=["failed", "declined", "seconds"], errors="ignore")
        table[list(METRICS)] = totals / len(self.runs)
        return table

    def totals(self, conditions: Iterable[Condition]) -> dict[str, int]:
        """How many `puzzles` these conditions have, `failed` and `declined`, over all seeds."""
        rows = [self._totals[condition.key] for condition in conditions]
        return {name: sum(row[name] for row in rows) for name in COUNTS}

    def figures(self, scope: Scope) -> dict[str, Any]:
        """Counts, time, and for each metric its mean, `_low`, `_high` and `_sd` over seeds."""
        figures: dict[str, Any] = {"seeds": len(self.runs), **self.totals(scope.conditions)}
        rows = [self._totals[condition.key] for condition in scope.conditions]
        seconds, timed = (sum(row[name] for row in rows) for name in ("seconds", "timed"))
        complete = timed and timed == figures["puzzles"] - figures["failed"]
        figures["seconds"] = seconds / timed if complete and not figures["declined"] else math.nan
        estimates = self._singles.get(scope.key)
        if estimates is None:
            estimates = intervals(self.scores, scope.selection)
        spread = dict.fromkeys(METRICS, math.nan)
        if len(self.runs) > 1:
            runs = (select(run, scope.conditions) for run in self.runs)
            by_seed = pd.DataFrame([means(run, single=scope.single) for run in runs])
            spread = {metric: by_seed[metric].std(skipna=False) for metric in METRICS}
        for metric, (mean, low, high) in zip(METRICS, estimates.to_numpy().tolist(), strict=True):
            figures |= {metric: mean, f"{metric}_low": low, f"{metric}_high": high}
            figures[f"{metric}_sd"] = spread[metric]
        return figures

    @cached_property
    def _totals(self) -> dict[Any, dict[Any, Any]]:
        every = pd.concat(self.runs).reindex(columns=["condition", *COUNTS, "seconds"])
        every = every.assign(puzzles=1, timed=every["seconds"].notna())
        return every.groupby("condition").sum().to_dict("index")

    @cached_property
    def _singles(self) -> dict[str, pd.DataFrame]:
        return intervals_by_condition(self.scores)
