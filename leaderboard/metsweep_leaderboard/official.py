"""Where the official leaderboard's entries and answers are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

# The wheel has the folder inside the package, and a checkout has it beside the package.
ENTRIES = _PACKAGE / "entries" if (_PACKAGE / "entries").is_dir() else _PACKAGE.parent / "entries"
