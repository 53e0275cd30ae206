"""`metsweep solvers`"""

from importlib.metadata import EntryPoint

from metsweep.harness.registry import WRAPPERS, registered


def command() -> None:
    """List the installed solvers, and the wrappers that may follow any solver's name."""
    rows = [("solver", "rotation", "package", "description"), *map(_row, registered())]
    rows += [(f"+{name}", *rest) for name, *rest in map(_row, registered(WRAPPERS))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _row(entry: EntryPoint) -> tuple[str, ...]:
    package = entry.dist.name if entry.dist else ""
    try:
        solver = entry.load()
    except Exception as error:  # one broken plug-in must not hide the rest
        return entry.name, "", package, f"Cannot be imported: {error!r}"
    description = (solver.__doc__ or "").strip().partition("\n")[0]
    if getattr(solver, "diagnostic", False) is True or getattr(solver, "oracle", False) is True:
        description += " Never ranked."
    rotation = "yes" if getattr(solver, "handles_rotation", True) else "no"
    return entry.name, rotation, package, description.strip()
