"""Puzzles as PNG files: `<puzzle_id>/<fragment>.png`, listed in `puzzles.csv`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from metsweep.condition import choose_conditions
from metsweep.corpus import Corpus
from metsweep.exchange.target import each_puzzle, exporting, write_list
from metsweep.puzzle import Puzzle

ANSWER = "answer.csv"


def describe(puzzle_id: str, puzzle: Puzzle) -> dict[str, str | int]:
    """A row of `puzzles.csv`."""
    sizes = {"rows": puzzle.rows, "cols": puzzle.cols, "pitch": puzzle.pitch}
    return {"puzzle_id": puzzle_id, **sizes, "rotated": int(puzzle.rotated)}


def write_fragments(folder: Path, puzzle: Puzzle) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"{number}.png" for number in range(len(puzzle))]
    for name, fragment in zip(names, puzzle.fragments, strict=True):
        Image.fromarray(fragment).save(folder / name, compress_level=1)
    return names


def export_pngs(
    corpus: Corpus, out: Path, *, public: bool = False, conditions: Sequence[str] = ()
) -> int:
    """Write a folder for each puzzle, and return their number. `puzzles.csv` is written last."""
    chosen, rows = choose_conditions(corpus.conditions, conditions), []
    with exporting(corpus, out, "png", public, chosen) as index:
        for name, puzzle in each_puzzle(corpus, index["puzzle_id"].tolist()):
            files = write_fragments(out / name, puzzle)
            rows.append(describe(name, puzzle))
            if not public:
                truth = corpus.truth(name)
                row, col = np.divmod(truth.cells, truth.cols)
                answer = pd.DataFrame({"file": files, "row": row, "col": col, "turns": truth.turns})
                answer.to_csv(out / name / ANSWER, index=False)
        listed = pd.DataFrame(rows).merge(index[["puzzle_id", "condition"]])
        write_list(corpus, listed, out, public=public)
    return len(index)
