"""Choosing puzzles to show, by chance and without a look at any score."""

import hashlib

import pandas as pd


def in_rounds(index: pd.DataFrame, salt: str) -> pd.DataFrame:
    """The rows in a random order, `draw`, in which each `round` has one from every condition."""
    draws = [hashlib.sha256((salt + name).encode()).hexdigest() for name in index["puzzle_id"]]
    index = index.assign(draw=draws).sort_values("draw")
    return index.assign(round=index.groupby("condition").cumcount()).sort_values(["round", "draw"])
