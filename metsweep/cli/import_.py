"""`metsweep import`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from metsweep.exchange.gap import read_gap
from metsweep.exchange.jpwleg import read_jpwleg
from metsweep.exchange.store import import_puzzles
from metsweep.exchange.tiles import read_tiles

_READERS = {"gap": read_gap, "jpwleg": read_jpwleg, "tiles": read_tiles}


class Kind(StrEnum):
    gap = "gap"
    jpwleg = "jpwleg"
    tiles = "tiles"


class Split(StrEnum):
    train = "train"
    val = "val"
    test = "test"


def command(
    kind: Annotated[Kind, Argument(metavar="gap|jpwleg|tiles", case_sensitive=False)],
    path: Annotated[Path, Argument(metavar="PATH", help="The benchmark's folder.")],
    out: Annotated[Path, Option(metavar="CORPUS", help="A new folder.")],
    split: Split = Split.test,
    pitch: Annotated[
        int | None,
        Option(metavar="P", help="The cell's side, if it is not the whole of each picture."),
    ] = None,
) -> None:
    """Make a corpus of another benchmark's puzzles, for every solver and the scorer."""
    corpus = import_puzzles(_READERS[kind](path, split.value), out, pitch=pitch)
    print(f"{out}: {corpus.info.summary()}")
