"""A predictions file, made without the harness: predict.py CORPUS PREDICTIONS.csv

It leaves every fragment where it was delivered. `metsweep` itself is not needed.
"""

import sys
from pathlib import Path

import pandas as pd

corpus, out = map(Path, sys.argv[1:])
puzzles = pd.read_parquet(corpus / "puzzles", columns=["puzzle_id", "rows", "cols"])
answers = [
    (puzzle_id, fragment, *divmod(fragment, cols), 0)
    for puzzle_id, rows, cols in puzzles.itertuples(index=False)
    for fragment in range(rows * cols)
]
table = pd.DataFrame(answers, columns=["puzzle_id", "fragment", "row", "col", "turns"])
table.to_csv(out, index=False)
