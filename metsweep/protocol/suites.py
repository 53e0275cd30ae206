"""The suites of grid puzzles: standard, quick and hard, and sweeps over the axes."""

from metsweep.condition import Condition
from metsweep.families.suites import Levels, sweep_axes
from metsweep.families.suites import Suite as Suite


def sweep(
    *,
    grid: Levels = None,
    shape: Levels = None,
    erosion: Levels = None,
    photometry: Levels = None,
    rotation: Levels = None,
    name: str = "",
    **further: Levels,
) -> Suite:
    """The full product of the given levels, with the other axes at the centre.

    With a `name`, each condition is called that, followed by its levels on the axes that vary.
    Any sequence is a list of levels, so one rectangular grid is `"4x6"` or `[(4, 6)]`.
    """
    levels = {"grid": grid, "shape": shape, "erosion": erosion, "photometry": photometry}
    return sweep_axes({**levels, "rotation": rotation, **further}, name)


CENTRE = Condition(3, 0, 0.1, 0.1, True, "centre")

STANDARD = Suite(
    "standard",
    (
        CENTRE,
        *(Condition(grid=level, name=f"grid {level}") for level in (4, 5, 6, 8, 10)),
        Condition(shape=8, name="shape 8"),
        Condition(shape=16, name="fractured 3"),
        *(Condition(shape=level, name=f"shape {level}") for level in (24, 32)),
        *(Condition(erosion=level, name=f"erosion {level}") for level in (0, 0.05, 0.2)),
        *(Condition(photometry=level, name=f"photometry {level}") for level in (0, 0.05, 0.2)),
        *(Condition(grid, 0, 0.1, 0.1, False, f"upright {grid}") for grid in (3, 5)),
        Condition(3, 0, 0, 0, False, "clean"),
        *(Condition(grid, 0, 0.2, 0, False, f"gap-like {grid}") for grid in (3, 5)),
        *(Condition(grid, 0, 0.2, 0.2, True, f"severe {grid}") for grid in (3, 5)),
        *(Condition(grid, 16, 0.1, 0.1, True, f"fractured {grid}") for grid in (5, 10)),
        Condition(5, 32, 0.2, 0.2, True, "shattered 5"),
    ),
)

STANDARD_NAMES = {condition: condition.name for condition in STANDARD.conditions}
_NAMED = {condition.name: condition for condition in STANDARD.conditions}

QUICK = Suite(
    "quick",
    tuple(_NAMED[name] for name in ("clean", "centre", "gap-like 3", "fractured 3", "fractured 5")),
)

# No grid is 3 or 5, since those would be a core and be ranked apart from the rest.
HARD = Suite(
    "hard",
    (
        Condition(8, 0, 0.2, 0.1, name="large 8"),
        Condition(12, 0, 0.15, 0.1, name="large 12"),
        Condition(4, 0, 0.25, 0.3, name="worn 4"),
        Condition(6, 0, 0.2, 0.2, name="worn 6"),
        Condition(6, 0, 0.15, 0.15, missing=0.25, name="missing 6"),
        Condition(6, 0, 0.2, 0.1, foreign=0.25, name="foreign 6"),
        Condition(4, 0, 0.2, 0.2, jitter=0.15, name="jitter 4"),
        Condition(6, jitter=0.15, name="jitter 6"),
        Condition(4, 16, missing=0.25, foreign=0.25, name="mixed 4"),
        Condition(6, 8, 0.2, 0.2, missing=0.25, foreign=0.1, jitter=0.15, name="excavated 6"),
    ),
)
