"""The `metsweep` command. Each subcommand is the function `command` in the module of its name."""

import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from keyword import iskeyword

import typer

from metsweep.errors import InputError

COMMANDS = (
    "demo",
    "generate",
    "run",
    "score",
    "leaderboard",
    "table",
    "compare",
    "submit",
    "show",
    "solve",
    "solvers",
    "verify",
    "validate",
    "audit",
    "download",
    "import",
    "export",
    "train",
    "study",
)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def _overview() -> None:
    """Cut pictures into damaged puzzles, run solvers on them, and score the solvers."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. A user's mistake exits with status 1 and one message."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    logger = logging.getLogger("metsweep")
    logger.handlers = [_Messages()]
    logger.setLevel(logging.INFO)
    logger.propagate = False

    app = typer.Typer(
        callback=_overview,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    # Importing only the command that was asked for keeps start-up short.
    for name in set(arguments[:1]) & set(COMMANDS) or COMMANDS:
        app.command(name)(import_module(f"metsweep.cli.{name}{'_' * iskeyword(name)}").command)
    try:
        app(arguments, prog_name="metsweep")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
