"""Run each argument as a command line, all in one process, and stop at the first that fails."""

import sys
from dataclasses import replace

from metsweep.cli import demo, main


def cut_down(exhibit, *drawn_solvers):
    """To one condition, and to the solvers that need no compiling."""
    name = exhibit.drawn_conditions[0]
    conditions = tuple(each for each in exhibit.suite.conditions if each.name == name)
    return replace(
        exhibit,
        suite=replace(exhibit.suite, conditions=conditions),
        untrained=("random",),
        drawn_solvers=drawn_solvers,
        drawn_conditions=(name,),
    )


if __name__ == "__main__":
    demo.PHOTOGRAPHS = {"chelsea.png": "CC0"}
    grid, breaks = demo.EXHIBITS
    demo.EXHIBITS = cut_down(grid, "random", "jigsync"), cut_down(breaks, "random")

    for line in sys.argv[1:]:
        try:
            main(line.split())
        except SystemExit as stopped:
            if stopped.code:
                sys.exit(f"`{line}` ended with status {stopped.code}")
