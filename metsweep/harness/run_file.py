"""`predictions.parquet`: one solver's predictions, with all that is known of the run."""

from collections import defaultdict
from dataclasses import dataclass
from math import nan
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, model_validator

from metsweep.arrays import Floats
from metsweep.errors import InputError
from metsweep.families.family import CONFIDENCE as CONFIDENCE
from metsweep.families.family import Arrays, family_of
from metsweep.storage.files import atomic
from metsweep.storage.records import Stored, parse, reading

METADATA = b"metsweep"


class Outcome(BaseModel):
    """What became of one puzzle: its predictions and their time, or the cause of failure."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    columns: dict[str, list[int | float]] = {}
    seconds: float = 0
    failure: str | None = None

    # Version 0.1.0 knew only the grid, and had the fields `cells` and `turns` for `columns`.

    @model_validator(mode="before")
    @classmethod
    def _from_cells(cls, given: Any) -> Any:
        if isinstance(given, dict) and (cells := given.get("cells")):
            return given | {"columns": {"cells": cells, "turns": given.get("turns", [])}}
        return given

    def in_columns(self, puzzle: Any) -> "Outcome":
        """The outcome in today's columns, given its puzzle's row of the index."""
        if "cells" not in self.columns:
            return self
        row, col = np.divmod(self.columns["cells"], puzzle["cols"])
        columns = {"row": row.tolist(), "col": col.tolist(), "turns": self.turns}
        return Outcome(columns=columns, seconds=self.seconds)

    @property
    def cells(self) -> list[int | float]:
        """Only the solution of a complete puzzle shows how wide its grid is."""
        row, col = (np.array(self.columns.get(name, ()), int) for name in ("row", "col"))
        cells = row * (col.max(initial=0) + 1) + col
        if not np.array_equal(np.sort(cells), np.arange(len(cells))):
            raise InputError("this solution does not fill its grid: read row and col in `columns`")
        return self.columns.get("cells") or list(cells.tolist())

    @property
    def turns(self) -> list[int | float]:
        return self.columns.get("turns", [])


class Header(Stored):
    """Whose run it is. `key` tells this version of the solver, and its saved work, from others."""

    label: str
    seed: int
    solver: str
    key: str
    task_digest: str
    diagnostic: bool
    handles_rotation: bool
    provenance: dict[str, Any]
    reimplementation: bool = False


def edited(first: Header, second: Header) -> list[str]:
    """The code, and the files named by options or a command, that differ between two runs.

    Seeds of one solver have none, though they may differ in their weights.
    """
    before, after = (defaultdict[str, set[str]](set) for _ in range(2))
    for header, digests in ((first, before), (second, after)):
        for name, content in header.provenance.get("files", ()):
            digests[name].add(content)
    named = str(first.provenance.get("options", ""))
    outputs = {name for each in (first, second) for name in each.provenance.get("outputs", ())}
    both = (before.keys() & after.keys()) - outputs
    shared = (name for name in both if name.endswith(".py") or name in named)
    return sorted(n for n in shared if before[n] - after[n] and after[n] - before[n])


class Run(Header):
    """A finished run. Declined conditions (keys) and failed puzzles (with causes) have no rows.

    If it had a limit, it is finished only for the puzzles whose ids are in `subset`.
    """

    path: Path
    declined: frozenset[str]
    failed: dict[str, str]
    subset: frozenset[str] | None = None

    def predictions(self) -> pd.DataFrame:
        """One row per fragment: `puzzle_id`, `fragment` and the family's prediction columns."""
        return self._read(None).drop(columns="seconds")

    def seconds(self) -> "pd.Series[float]":
        """The time taken by each solved puzzle, indexed by its id. NaN if it was not timed."""
        table = self._read(["puzzle_id", "seconds"]).drop_duplicates("puzzle_id")
        seconds = table.set_index("puzzle_id")["seconds"]
        return seconds if self.provenance.get("timed", True) else seconds * np.nan

    def outcomes(self) -> dict[str, Outcome]:
        """What `write_run` was given."""
        table = self._read(None)
        ids, fragment, seconds = (
            table.pop(n).to_numpy() for n in ("puzzle_id", "fragment", "seconds")
        )
        arrays = {str(name): table[name].to_numpy() for name in table}
        outcomes = {puzzle_id: Outcome(failure=cause) for puzzle_id, cause in self.failed.items()}
        for own in np.split(np.arange(len(ids)), np.flatnonzero(fragment == 0))[1:]:
            columns = {name: array[own].tolist() for name, array in arrays.items()}
            outcomes[ids[own[0]]] = Outcome(columns=columns, seconds=seconds[own[0]])
        return outcomes

    def _read(self, columns: list[str] | None) -> pd.DataFrame:
        with reading(self.path):
            return pd.read_parquet(self.path, columns=columns)


@dataclass(frozen=True)
class Outcomes:
    """Outcomes by puzzle id, and the conditions declined, for the public `index` of a corpus."""

    index: pd.DataFrame
    outcomes: dict[str, Outcome]
    declined: frozenset[str]

    def table(self) -> pa.Table:
        """The solved puzzles' rows, in the order of the index."""
        family = family_of(self.index)
        solved = {key: value for key, value in self.outcomes.items() if value.failure is None}
        index = self.index[self.index["puzzle_id"].isin(solved)]
        outcomes = [solved[row["puzzle_id"]].in_columns(row) for row in index.to_dict("records")]
        kinds = dict(family.prediction_columns)
        if any(CONFIDENCE in each.columns for each in outcomes):
            kinds[CONFIDENCE] = float
        sized = list(zip(outcomes, family.sizes(index), strict=True))
        columns = {
            name: np.array(
                [value for each, size in sized for value in each.columns.get(name, [nan] * size)],
                kind,
            )
            for name, kind in kinds.items()
        }
        seconds = np.array([outcome.seconds for outcome in outcomes], float)
        return predictions_table(index, columns, seconds)


def predictions_table(index: pd.DataFrame, columns: Arrays, seconds: Floats) -> pa.Table:
    """A row for each fragment of the puzzles in `index`, each of which took its `seconds`."""
    sizes = family_of(index).sizes(index)
    return pa.table(
        {
            "puzzle_id": pa.array(index["puzzle_id"].to_numpy().repeat(sizes), pa.string()),
            "fragment": np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes),
            **columns,
            "seconds": seconds.repeat(sizes),
        }
    )


def write_run(
    path: Path, header: Header, answers: Outcomes, subset: frozenset[str] | None = None
) -> Run:
    """Write a finished run, and return it."""
    failed = {key: value.failure for key, value in answers.outcomes.items() if value.failure}
    run = Run(
        **header.model_dump(),
        path=path,
        declined=answers.declined,
        failed=dict(sorted(failed.items())),
        subset=subset,
    )
    metadata = {METADATA: run.model_dump_json(exclude={"path"}, exclude_none=True)}
    with atomic(path) as partial:
        pq.write_table(
            answers.table().replace_schema_metadata(metadata), partial, compression="zstd"
        )
    return run


def read_run(path: Path) -> Run | None:
    """The run that wrote a predictions file, or None if something else wrote it."""
    with path.open("rb") as file:
        if file.read(4) != b"PAR1":
            return None
    with reading(path):
        metadata = pq.read_schema(path).metadata or {}
    return parse(Run, metadata[METADATA], path, path=path) if METADATA in metadata else None
