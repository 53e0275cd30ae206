"""`metsweep train`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from metsweep.cli.options import Device
from metsweep.harness.spec import parse_options
from metsweep.torch_setup import require_torch


def command(
    solver: Annotated[
        str, Argument(metavar="SOLVER", help="A learned solver's name, or file.py:Class.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or that of a run to resume.")],
    source: Annotated[
        list[str] | None,
        Option("--source", metavar="SOURCE", help="Pictures; met-train by default. Repeatable."),
    ] = None,
    preset: Annotated[
        str,
        Option(
            metavar="NAME", help="small for a CPU, or another of the solver's, such as gpu or full."
        ),
    ] = "small",
    minutes: Annotated[float | None, Option(help="The budget in time.")] = None,
    steps: Annotated[int | None, Option(help="The budget in steps.")] = None,
    suite: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="Train on these conditions, not the built-in mixture."),
    ] = None,
    seed: Annotated[int, Option(metavar="S")] = 0,
    init: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Start from the weights of it that fit. Repeatable."),
    ] = None,
    option: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="A setting of the loop or the model. Repeatable."),
    ] = None,
    device: Device = "cpu",
    workers: Annotated[
        int | None,
        Option(metavar="N", help="Processes that make puzzles. With cuda, all cores but one."),
    ] = None,
    datasets: Annotated[
        Path | None, Option(metavar="FILE", help="A further datasets.yaml.")
    ] = None,
) -> None:
    """Train a learned solver, and print its checkpoint's path. Repeat the command to resume."""
    require_torch("training")
    from metsweep.training.train import train

    budget = {"minutes": minutes, "steps": steps}
    options = parse_options(option or []) | {k: v for k, v in budget.items() if v is not None}
    checkpoint = train(
        solver,
        out,
        sources=source or ["met-train"],
        preset=preset,
        options=options,
        conditions=suite or None,
        seed=seed,
        init=init,
        device=device,
        workers=workers,
        datasets=datasets,
    )
    print(checkpoint)
