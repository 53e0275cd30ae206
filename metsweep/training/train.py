"""A training run from end to end, and the folder from which it resumes."""

import json
import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import chain, islice
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from filelock import Timeout
from matplotlib.figure import Figure

from metsweep.errors import InputError
from metsweep.executors.machine import describe_hardware, usable_cores
from metsweep.families import get_family
from metsweep.harness.spec import seed_globals
from metsweep.sources import Source, open_source
from metsweep.storage.files import atomic, remove_partials, write_text
from metsweep.storage.folders import check_folder, contents, lock
from metsweep.text import counted
from metsweep.torch_setup import check_device
from metsweep.training.checkpoint import (
    Record,
    load_matching_weights,
    read_tensors,
    restore_weights,
    save_checkpoint,
    write_tensors,
)
from metsweep.training.feed import BatchLoader
from metsweep.training.learner import Learner, Settings
from metsweep.training.loop import TrainingState, fit
from metsweep.training.mixture import Conditions, condition_probabilities
from metsweep.training.optimiser import make_optimiser
from metsweep.training.plan import (
    configure,
    describe_code,
    describe_data,
    describe_mixture,
    find_learner,
)

logger = logging.getLogger(__name__)

# The files of a run's folder.
STATE, CHECKPOINT = "state.safetensors", "checkpoint.safetensors"
RECORD, CURVES = "record.json", "curves.png"
_OLDER_LOCK = ".train.lock"  # A folder that holds only this lock of an older release is empty.
_MOMENT = "optimiser/"


class _Start(NamedTuple):
    """A checkpoint that training starts from."""

    path: Path
    weights: Mapping[str, torch.Tensor]
    record: Record


def train(
    solver: str,
    out: str | Path,
    *,
    sources: Sequence[str | Path] = ("met-train",),
    preset: str = "small",
    options: Mapping[str, Any] | None = None,
    conditions: Conditions | None = None,
    seed: int = 0,
    init: str | Path | Sequence[str | Path] | None = None,
    device: str = "cpu",
    workers: int | None = None,
    datasets: str | Path | None = None,
) -> Path:
    """Train on the train splits of `sources`, or resume, and return the checkpoint's path.

    `options` override fields of `Settings` and of the learner's config, and `conditions` its
    mixture. The val splits give the curves and the calibration. No test split is ever opened.
    Of several checkpoints in `init`, a later one overwrites what an earlier one gave.
    """
    name, learner = find_learner(solver)
    out = Path(out)
    init = init or ()
    paths = [init] if isinstance(init, str | Path | os.PathLike) else init
    starts = [_Start(Path(each), *read_tensors(Path(each))) for each in paths]
    for start in starts:
        if start.record.get("solver") in learner.successors:
            name, learner = find_learner(learner.successors[start.record["solver"]])
            logger.info("%s holds a newer network, so %s is trained.", start.path, name)
    weights = condition_probabilities(learner.mixture if conditions is None else conditions)
    family, taken = (next(iter(each)).family for each in (weights, learner.mixture))
    if family != taken:
        raise InputError(
            f"{name} learns {taken} puzzles, as its `mixture` says, and these are {family} puzzles"
        )
    if not learner.incomplete and not all(getattr(each, "complete", True) for each in weights):
        raise InputError(
            f"{name} learns only from complete sets: leave out the conditions with missing or "
            "foreign fragments"
        )
    implied = unrecorded_options(out, learner)
    config, settings = configure(learner, preset, {**implied, **(options or {})})
    _check_settings(settings, device)
    if not 0 <= seed < 2**31 or (workers or 0) < 0:
        raise InputError(f"give a seed from 0 to {2**31 - 1:,}, and 0 or more workers")
    pictures, held_out = _open_splits(sources, datasets)
    plan = {
        "solver": name,
        "preset": preset,
        "config": {k: v for k, v in asdict(config).items() if (k, v) not in implied.items()},
        "settings": asdict(settings),
        "seed": seed,
        "data": describe_data([*pictures, *held_out]),
        "conditions": describe_mixture(weights),
        "protocol_version": get_family(family).protocol,
        **_ancestry(starts),
    }
    with claim_run_folder(out):
        seed_globals(seed)
        model = learner(config)
        if starts and not (out / STATE).exists():
            _warm_start(model, starts)
        model.to(device)
        optimiser = make_optimiser(model, settings)
        state = resume(out, model, optimiser, plan)
        changed = _announce(out, state, settings, seed, describe_code(learner))
        hardware = f"{describe_hardware(device)}, {usable_cores()} cores"
        if hardware not in state.hardware and settings.share_spent(state.step, state.seconds) < 1:
            state.hardware.append(hardware)

        def save() -> None:
            save_state(out, model, optimiser, state, plan)
            if state.history:
                draw_curves(state.history, name, out / CURVES)

        save()
        loader = BatchLoader(model, settings, weights, workers)
        val = loader.val(held_out)
        batches = loader.train(pictures, seed, state.step)
        first = list(islice(batches, 0 if state.step else model.preview))
        if first:
            model.begin(first)
        fit(model, optimiser, chain(first, batches), val, settings, state, seed=seed, save=save)
        batches.close()
        with torch.no_grad():
            model.eval().calibrate(val)
        grids = sorted({condition.grid for condition in weights if hasattr(condition, "grid")})
        record = {**plan, "grids": grids, "changed_code": changed, **_outcome(model, state)}
        save_checkpoint(out / CHECKPOINT, model, record)
        write_text(out / RECORD, json.dumps(record, indent=1) + "\n")
    return out / CHECKPOINT


def _check_settings(settings: Settings, device: str) -> None:
    check_device(device)
    if device == "cuda" and settings.bfloat16 and not torch.cuda.is_bf16_supported(False):
        raise InputError("this GPU has no bfloat16: leave out the option bfloat16")
    if settings.pool and settings.reuse > 1:
        logger.warning("reuse has no effect, since every batch comes from the pool")


def _announce(
    out: Path, state: TrainingState, settings: Settings, seed: int, code: dict[str, str]
) -> list[str]:
    """Say what is taken over from an earlier command. Returns the modules changed since then."""
    if not state.step:
        state.code = code
        return []
    if settings.share_spent(state.step, state.seconds) < 1:
        logger.info("Resuming %s at step %d.", out, state.step)
    else:
        logger.warning("%s is finished, so its weights are reused and no step is taken", out)
    changed = sorted(name for name, was in state.code.items() if code.get(name, was) != was)
    cause = f"{', '.join(changed[:5])} changed after it began"
    if not state.code:
        changed, cause = ["metsweep"], "an older Met-Sweep began it"
        cause += ", in which all seeds shared their dropout and noise on a CPU" * bool(seed)
    if changed:
        logger.warning("%s was trained by other code (%s): remove it to start afresh", out, cause)
    return changed


def _open_splits(
    sources: Sequence[str | Path], datasets: str | Path | None
) -> tuple[list[Source], list[Source]]:
    """The train and the val splits. A picture in any val split is dropped from all train splits."""
    pictures, held_out = (
        [open_source(source, split=split, datasets=datasets) for source in sources]
        for split in ("train", "val")
    )
    taken = {picture.image_id for source in held_out for picture in source.pictures}
    kept = [
        replace(source, pictures=[each for each in source.pictures if each.image_id not in taken])
        for source in pictures
    ]
    for whole, rest in zip(pictures, kept, strict=True):
        if lost := len(whole.pictures) - len(rest.pictures):
            count = counted(lost, "train picture")
            logger.warning("Leaving out %s of %s that another source has as val", count, whole.name)
    return [source for source in kept if source.pictures], held_out


def _ancestry(starts: Sequence[_Start]) -> Record:
    records = [{key: x for key, x in start.record.items() if key != "history"} for start in starts]
    further = {"further_inits": records[1:]} if records[1:] else {}
    return {"init": records[0] if records else None, **further}


def _warm_start(model: Learner, starts: Sequence[_Start]) -> None:
    def warn(fate: str, source: object, names: Collection[str]) -> None:
        if names:
            parts = ", ".join(sorted({name.partition(".")[0] for name in names}))
            logger.warning("%s %s: %s in %s", fate, source, counted(len(names), "tensor"), parts)

    fresh, total = set(model.weights()), len(model.weights())
    for path, weights, _ in starts:
        loaded = load_matching_weights(model, weights)
        given = {model.stored_name(key): each for key, each in weights.items()}
        if not any(given[name].ndim > 1 for name in loaded):
            raise InputError(f"no weights of {path} fit this model: check the preset and options")
        logger.info("Starting with %d of %d tensors from %s", len(loaded), total, path)
        warn("Not used of", path, given.keys() - loaded)
        fresh.difference_update(loaded)
    warn("Not started from", " or ".join(str(each.path) for each in starts), fresh)


def _outcome(model: Learner, state: TrainingState) -> Record:
    return {
        "steps": state.step,
        "seconds": round(state.seconds, 1),
        "hardware": state.hardware,
        "parameters": sum(each.numel() for each in model.parameters() if each.requires_grad),
        "versions": {name: version(name) for name in ("metsweep", "torch", "transformers")},
        "history": state.history,
    }


@contextmanager
def claim_run_folder(out: Path) -> Iterator[None]:
    """Lock a folder that is new, empty, or the folder of an earlier run."""
    if contents(out) != [_OLDER_LOCK]:
        check_folder(out, STATE)
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = lock(out).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another command is training in {out}: give another --out") from None
    with held:
        remove_partials(out)
        yield


def save_state(
    out: Path, model: Learner, optimiser: torch.optim.AdamW, state: TrainingState, plan: Record
) -> None:
    """Write all that `resume` needs: weights, the optimiser's moments, progress and the plan."""
    tensors = model.weights()
    for name, parameter in _trained(model, optimiser).items():
        moments = optimiser.state.get(parameter, {})
        tensors |= {f"{_MOMENT}{name}/{kind}": each for kind, each in moments.items()}
    write_tensors(out / STATE, tensors, {"plan": plan, "state": asdict(state)})


def _trained(model: Learner, optimiser: torch.optim.AdamW) -> dict[str, torch.Tensor]:
    """The optimiser's parameters, in its order, by their stored names."""
    names = {each: model.stored_name(name) for name, each in model.named_parameters()}
    return {names[each]: each for group in optimiser.param_groups for each in group["params"]}


def unrecorded_options(out: Path, learner: type[Learner]) -> dict[str, Any]:
    """The options whose defaults are newer than the run in `out`, with the values that it has."""
    record = read_tensors(out / STATE)[1] if (out / STATE).exists() else {}
    if "plan" not in record:
        return {}
    plan = record["plan"]
    added = {key: value for key, value in learner.unrecorded.items() if key not in plan["config"]}
    # The release that recorded no code had larger batches in its presets for a GPU.
    older = {} if record["state"].get("code") else {"fragments": plan["settings"]["fragments"]}
    return added | older


def resume(out: Path, model: Learner, optimiser: torch.optim.AdamW, plan: Record) -> TrainingState:
    """Restore the run in `out`, which must have the same plan, or else start one."""
    if not (out / STATE).exists():
        return TrainingState()
    tensors, record = read_tensors(out / STATE)
    stored = record.get("plan", {})
    as_stored = json.loads(json.dumps(plan))  # JSON turns tuples into lists.
    if changed := [key for key in plan if stored.get(key) != as_stored[key]]:
        raise InputError(
            f"{out} holds a run with other {', '.join(changed)}: repeat its command to resume it, "
            "or give another --out (with --init to start from its checkpoint)"
        )
    weights = {key: each for key, each in tensors.items() if not key.startswith(_MOMENT)}
    restore_weights(model, weights, out / STATE)
    # Older folders number the parameters, where newer ones name them.
    places = {
        label: (number, parameter.shape)
        for number, (name, parameter) in enumerate(_trained(model, optimiser).items())
        for label in (name, str(number))
    }
    moments: dict[int, dict[str, Any]] = {}
    for key in sorted(tensors.keys() - weights.keys()):
        label, _, kind = key.removeprefix(_MOMENT).rpartition("/")
        if label not in places or tensors[key].shape not in ((), places[label][1]):
            raise InputError(f"{out} holds {key}, which fits no trained weight: give another --out")
        moments.setdefault(places[label][0], {})[kind] = tensors[key]
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
    return TrainingState(**record["state"])


def draw_curves(history: list[dict[str, Any]], title: str, path: Path) -> None:
    """Plot each quantity that the learner reports against the step, on train and on val."""
    names = list(history[-1]["val"])
    columns = min(4, len(names))
    rows = ceil(len(names) / columns)
    figure = Figure(figsize=(3.2 * columns, 2.5 * rows + 0.4), layout="constrained")
    for number, name in enumerate(names, start=1):
        axes = figure.add_subplot(rows, columns, number)
        for split, style in ("train", "--"), ("val", "o-"):
            points = [(each["step"], each[split][name]) for each in history if name in each[split]]
            axes.plot(*np.reshape(points, (-1, 2)).T, style, markersize=3, label=split)
        axes.set_title(name, parse_math=False)
        axes.set_xlabel("step")
        axes.locator_params(axis="x", nbins=4, integer=True)
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.suptitle(title, parse_math=False)
    with atomic(path) as partial:
        figure.savefig(partial, format="png", dpi=110)
