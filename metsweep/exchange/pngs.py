"""Puzzles as PNG files: `<puzzle_id>/<fragment>.png`, listed in `puzzles.csv`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from metsweep.condition import choose_conditions
from metsweep.corpus import Corpus
from metsweep.exchange.target import CREDITS, each_puzzle, exporting
from metsweep.files import write_text
from metsweep.puzzle import Puzzle
from metsweep.tabular import as_spreadsheet

PUZZLE_LIST, ANSWER = "puzzles.csv", "answer.csv"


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
        more = index[["puzzle_id", "condition"]]
        more = more if public else corpus.manifest[["puzzle_id", "condition", *CREDITS]]
        write_text(out / PUZZLE_LIST, as_spreadsheet(pd.DataFrame(rows).merge(more)))
    return len(index)
