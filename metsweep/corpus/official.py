"""The official corpora: each official suite, made from `met-test` at seed 0."""

import json
import logging
from pathlib import Path

from metsweep.corpus.read import Corpus
from metsweep.errors import InputError
from metsweep.sources import Source
from metsweep.sources.pinned import read_pinned
from metsweep.sources.splits import SHIPPED

logger = logging.getLogger(__name__)

SOURCE = "met-test"
INDEX = SHIPPED / "met-test.csv"
DIGESTS = Path(__file__).with_name("official.json")


def official_digests(suite: str = "standard") -> dict[str, str]:
    """The `digest`, `puzzles_digest` and `task_digest` of a suite's official corpus."""
    suites = json.loads(DIGESTS.read_bytes())
    if suite not in suites:
        raise InputError(
            f"--official takes one of the suites {', '.join(suites)}, and not {suite!r}: "
            "give a SOURCE and leave out --official"
        )
    return dict(suites[suite])


def check_pictures(source: Source, limit: int | None = None) -> None:
    """Refuse any but the first `limit` official pictures, before time is spent on them."""
    wanted = set(sorted(entry.sha256 for entry in read_pinned(INDEX))[:limit])
    found = {picture.image_id for picture in source.pictures}
    if found != wanted:
        skipped = [f"{entry.file}: {entry.cause}" for entry in source.skipped]
        remedy = skipped[0] if skipped else f"Leave out SOURCE to use {SOURCE}"
        raise InputError(
            f"--official needs exactly the {'first ' * bool(limit)}{len(wanted)} official "
            f"pictures, but {source.name} lacks {len(wanted - found)} and has "
            f"{len(found - wanted):,} others. {remedy}"
        )


def check_corpus(corpus: Corpus, suite: str = "standard") -> None:
    """The task must be the official one. Pixels may differ a little, by the JPEG decoder."""
    official = official_digests(suite)
    if corpus.info.task_digest != official["task_digest"]:
        raise InputError(
            f"{corpus.path} has task_digest {corpus.info.task_digest}, not the official "
            f"{official['task_digest']}: its scores cannot stand beside official ones. "
            "Reinstall metsweep, and generate it into a new folder"
        )
    if corpus.info.digest != official["digest"]:
        logger.warning(
            f"{corpus.path} has the official puzzles and answers, but not exactly the official "
            "pixels. The usual cause is another JPEG library; scores may differ slightly"
        )
    else:
        logger.info("%s is the official corpus, pixel for pixel", corpus.path)
