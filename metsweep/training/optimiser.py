"""The optimiser: AdamW, and Muon for the matrices that a learner names."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from metsweep.training.learner import Learner, Settings

_MOMENTUM = 0.92


def make_optimiser(model: Learner, settings: Settings) -> torch.optim.AdamW:
    """AdamW, with weight decay on matrices alone and a smaller rate for pretrained weights."""
    pretrained, orthogonalised = set(model.pretrained()), set(model.orthogonalised())
    groups = defaultdict(list)
    for each in model.parameters():
        if each.requires_grad:
            groups[each.ndim > 1, each in pretrained, each in orthogonalised].append(each)
    described = [
        {
            "params": members,
            "weight_decay": settings.weight_decay * is_matrix,
            "peak": settings.learning_rate * (settings.pretrained_rate if is_pretrained else 1),
            "muon": muon,
            "bfloat16": settings.bfloat16,
        }
        for (is_matrix, is_pretrained, muon), members in groups.items()
    ]
    kind = _WithMuon if orthogonalised else torch.optim.AdamW
    return kind(described, betas=(0.9, 0.98), fused=True)


class _WithMuon(torch.optim.AdamW):
    """Muon (Jordan and others, 2024) moves a matrix equally far along each of its directions.

    `torch.optim.Muon` always computes in bfloat16, which is very slow on a CPU that lacks it.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)  # A GPU takes a stack of matrices as fast as one.
            for matrix in group["params"] if group["muon"] else ():
                if matrix.grad is not None:
                    by_shape[matrix.shape].append(matrix)
            for matrices in by_shape.values():
                self._move(matrices, group)
        return super().step(closure)

    def _move(self, matrices: list[Any], group: dict[str, Any]) -> None:
        for matrix in matrices:
            if not self.state[matrix]:  # AdamW expects a step when it loads a state.
                self.state[matrix] = {"exp_avg": torch.zeros_like(matrix), "step": torch.zeros(())}
        moments = [self.state[each]["exp_avg"] for each in matrices]
        gradients = [each.grad for each in matrices]
        torch._foreach_lerp_(moments, gradients, 1 - _MOMENTUM)
        stacked = torch.stack(gradients).lerp_(torch.stack(moments), _MOMENTUM)
        ways = stacked.flatten(2)  # A convolution counts as one matrix.
        ways = _orthogonal(ways.bfloat16() if group["bfloat16"] else ways)
        size = 0.2 * max(ways.shape[1:]) ** 0.5  # about that of a step of AdamW
        steps = stacked.copy_(ways.reshape_as(stacked)).unbind()
        torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_sub_(matrices, steps, alpha=group["lr"] * size)
        for matrix in matrices:
            matrix.grad = None  # so that AdamW passes it by


def _orthogonal(matrices: Tensor) -> Tensor:
    """A stack of matrices with singular values brought near 1, by Newton and Schulz's iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(5):
        square = matrices @ matrices.mT
        factor = torch.baddbmm(square, square, square, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, factor, matrices, beta=3.4445)
    return matrices
