"""Fitting seamfit's temperatures, weights and confidence on validation puzzles, after training."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from threading import Lock
from typing import Protocol

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor

from metsweep import Solution, Truth, score
from metsweep.arrays import Floats, Ints
from metsweep.executors.machine import usable_cores
from metsweep.grid.pictures import wrong
from metsweep.networks.inputs import Examples, Inputs
from metsweep.networks.pose import pose_loss
from metsweep.networks.seams import Seams
from metsweep.turns import gauges
from metsweep_baselines.seamfit.arrange import arrange, gauge_features
from metsweep_baselines.seamfit.energy import Absence, Evidence, build_energy
from metsweep_baselines.seamfit.search import search

_SHORT_SEARCH = 0.05
_SMALL, _ENOUGH = 36, 400
"""The energy weights are chosen on puzzles of up to `_SMALL` fragments, and at most so many."""
_LEVELS = {
    1: (0.5, 0.25, 0.75, 1.0),
    0: (1.0, 0.7, 0.4, 1.3),
    2: (0.0, -0.5, 0.5, -1.0, 1.0),
    4: (0.0, -1.5, 1.5, -3.0, 3.0),
    3: (1.0, 0.5, 2.0),
}
"""What is tried for each of the energy weights, in the order in which they are chosen."""


class Calibratable(Protocol):
    """What calibration reads and sets of a network. `SeamfitModel` describes each member."""

    sharpness: Tensor
    energy_weights: Tensor
    gauge_weights: Tensor
    confidence_weights: Tensor
    any_gauge: bool

    def forward(self, inputs: Inputs) -> tuple[Seams, Seams, Tensor]: ...
    def evidence(self, inputs: Inputs) -> list[Evidence]: ...
    def look(self, tiles: Tensor, solution: Solution, rows: int, cols: int) -> Floats: ...


def calibrated(model: Calibratable, inputs: Inputs) -> list[Evidence]:
    """The model's measurements of each puzzle, with its temperatures and energy weights."""
    _, seams, poses = model.forward(inputs)
    poses = (model.sharpness[1] * poses).flatten(2).log_softmax(2).view_as(poses)
    found = []
    for at in range(len(poses)):
        pairs, border = ((model.sharpness[0] * each[at]).cpu().numpy() for each in seams[:2])
        evidence = Evidence(pairs, border, poses[at].cpu().numpy())
        if inputs.complete is not None and not inputs.complete[at]:
            assert seams.bare is not None and seams.foreign is not None
            bare, foreign = model.sharpness[0] * seams.bare[at], seams.foreign[at]
            evidence = evidence._replace(absence=Absence(bare.cpu().numpy(), foreign.cpu().numpy()))
        found.append(_weighted(evidence, model.energy_weights.tolist()))
    return found


def _weighted(evidence: Evidence, weights: Sequence[float]) -> Evidence:
    """The first two of the weights are those of `Evidence`, and any others those of `Absence`."""
    absence = evidence.absence and evidence.absence._replace(weights=tuple(weights[2:]))  # type: ignore[arg-type]
    return evidence._replace(weights=(weights[0], weights[1]), absence=absence)


def calibrate(model: Calibratable, batches: Sequence[Examples]) -> None:
    """Set the model's temperatures, then its gauge, energy and confidence weights."""
    _fit_temperatures(model, batches)
    cases = [
        _ValidationPuzzle(model, batch, number, evidence)
        for batch in batches
        for number, evidence in enumerate(model.evidence(batch.inputs))
    ]
    choices = [case.gauge_choice() for case in cases if case.rotated]
    _refit(model.gauge_weights, choices)
    with ThreadPoolExecutor(usable_cores()) as pool:
        weights = _fit_energy_weights(cases, len(model.energy_weights), pool)
        model.energy_weights.copy_(torch.tensor(weights))
        outcomes = list(pool.map(_ValidationPuzzle.outcome, cases))
    features, right = (np.concatenate(each) for each in zip(*outcomes, strict=True))
    _refit(model.confidence_weights, [(np.stack([0 * features, features], axis=1), right)])


def _fit_temperatures(model: Calibratable, batches: Sequence[Examples]) -> None:
    scales = torch.linspace(0.3, 1.5, 25).tolist()
    losses = torch.zeros(2, len(scales), device=model.sharpness.device)
    for batch in batches:
        _, seams, poses = model.forward(batch.inputs)
        losses[0] += torch.stack([seams.loss(batch.partners, each) for each in scales])
        logs = (torch.log_softmax(each * poses.flatten(2), 2).view_as(poses) for each in scales)
        losses[1] += torch.stack([pose_loss(each, batch.cells, batch.turns) for each in logs])
    model.sharpness.copy_(torch.tensor(scales)[losses.argmin(dim=1).cpu()])


def _fit_energy_weights(
    cases: Sequence["_ValidationPuzzle"], count: int, pool: ThreadPoolExecutor
) -> tuple[float, ...]:
    """Choose each weight in turn so as to get most fragments right, and set them on the cases."""
    small = [case for case in cases if len(case.truth.cells) <= _SMALL][:_ENOUGH] or cases

    @cache
    def accuracy(weights: tuple[float, ...], complete: bool) -> float:
        chosen = [case for case in small if (case.evidence.absence is None) == complete]
        return sum(pool.map(lambda case: case.accuracy(weights), chosen))

    best = tuple(levels[0] for _, levels in sorted(_LEVELS.items())[:count])
    for at in (at for at in _LEVELS if at < count):
        tried = ((*best[:at], level, *best[at + 1 :]) for level in _LEVELS[at])
        best = max(tried, key=partial(accuracy, complete=at < 2))
    for case in cases:
        case.evidence = _weighted(case.evidence, best)
    return best


def _refit(weights: Tensor, groups: Sequence[tuple[Floats, Ints]]) -> None:
    weights.copy_(torch.from_numpy(fit_choices(groups, weights.double().cpu().numpy())))


class _ValidationPuzzle:
    """One puzzle with its truth and the network's evidence on it."""

    _model_lock = Lock()

    def __init__(
        self, model: Calibratable, batch: Examples, number: int, evidence: Evidence
    ) -> None:
        self.model, self.evidence, self.tiles = model, evidence, batch.inputs.tiles[number]
        self.grid = batch.inputs.rows, batch.inputs.cols
        self.rotated = not batch.inputs.upright[number]
        self.truth = Truth(batch.cells[number].tolist(), batch.turns[number].tolist(), *self.grid)

    def look(self, solution: Solution) -> Floats:
        with self._model_lock, torch.no_grad():
            return self.model.look(self.tiles, solution, *self.grid)

    def gauge_choice(self) -> tuple[Floats, Ints]:
        found = gauge_features(self.truth, self.look(self.truth), self.evidence.poses, *self.grid)
        return found[None], np.zeros(1, np.int64)

    def accuracy(self, weights: Sequence[float]) -> float:
        """AA under the best gauge, after a short search."""
        evidence = _weighted(self.evidence, weights)
        energy = build_energy(evidence, *self.grid, rotated=self.rotated)
        boards, _ = search(energy, self.grid[1], np.random.default_rng(0), effort=_SHORT_SEARCH)
        scores = score(energy.solution(boards[0]), self.truth)
        return float(scores.aa_best_gauge if self.rotated else scores.aa)

    def outcome(self) -> tuple[Floats, Ints]:
        """The confidence features of each fragment of the solution, and whether it is right."""
        found = arrange(
            self.evidence,
            *self.grid,
            rotated=self.rotated,
            look=self.look,
            gauge_weights=self.model.gauge_weights.cpu().numpy(),
            rng=np.random.default_rng(0),
        )
        turns = gauges(*self.grid) if self.rotated and self.model.any_gauge else (0,)
        truths = (self.truth.turned(turn, *self.grid) for turn in turns)
        right = max((~wrong(found.solution, each) for each in truths), key=np.count_nonzero)
        return found.padded(len(self.model.confidence_weights)), right.astype(np.int64)


def fit_choices(groups: Sequence[tuple[Floats, Ints]], start: Floats) -> Floats:
    """The weights w under which `softmax(features @ w)` best predicts the right choices.

    Each group is features (M, choices, F) and the index of M right choices. A weak pull towards
    `start` keeps the weights finite when there are few examples.
    """

    def objective(weights: Floats) -> tuple[float, Floats]:
        loss, slope = np.square(weights - start).sum() / 2, weights - start
        for features, right in groups:
            logs, each = log_softmax(features @ weights, axis=1), np.arange(len(right))
            loss -= logs[each, right].sum()
            slope += np.tensordot(np.exp(logs), features, 2) - features[each, right].sum(axis=0)
        return float(loss), slope

    return np.asarray(minimize(objective, start, jac=True, method="L-BFGS-B").x)
