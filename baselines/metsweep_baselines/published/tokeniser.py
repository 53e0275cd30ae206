"""PuzLM's tokeniser: the patches along a fragment's border, by PCA and k-means."""

import torch
from torch import Tensor, nn

BORDER = (0, 1, 2, 3, 7, 11, 15, 14, 13, 12, 8, 4)
"""Of 4 x 4 patches in reading order, the outer ones, clockwise."""
_ROUNDS, _AT_ONCE = 12, 2**14


class Tokeniser(nn.Module):
    border: Tensor
    mean: Tensor
    basis: Tensor
    centroids: Tensor

    def __init__(self, size: int, components: int, vocabulary: int) -> None:
        super().__init__()
        length = 4 * (size // 4) ** 2
        self.register_buffer("border", torch.tensor(BORDER), persistent=False)
        self.register_buffer("mean", torch.zeros(length))
        self.register_buffer("basis", torch.zeros(length, components))
        self.register_buffer("centroids", torch.zeros(vocabulary, components))

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, N, H, H, 4) thumbnails to (B, N, 12) tokens."""
        with torch.autocast(pixels.device.type, enabled=False):
            points = (self.patches(pixels) - self.mean) @ self.basis
            return _nearest(points, self.centroids).view(*pixels.shape[:2], -1)

    def patches(self, pixels: Tensor) -> Tensor:
        """(12 B N, length). Alpha counts for less, or the outlines would use up the vocabulary."""
        side = pixels.shape[2] // 4
        cut = pixels.reshape(-1, 4, side, 4, side, 4).transpose(2, 3).flatten(1, 2)
        rgba = cut[:, self.border].flatten(0, 1) / 255
        return torch.cat([rgba[..., :3], rgba[..., 3:] / 8], dim=3).flatten(1)

    def fit(self, patches: Tensor) -> None:
        """All is rounded as a checkpoint will round it, so that loading one moves no token."""
        self.mean.copy_(patches.mean(0))
        centred = patches - self.mean
        directions = torch.linalg.eigh((centred.T @ centred).cpu()).eigenvectors.flip(1)
        self.basis.copy_(directions[:, : self.basis.shape[1]].half())
        points = centred @ self.basis
        spaced = torch.linspace(0, len(points) - 1, len(self.centroids), device=points.device)
        centroids = points[spaced.long()]
        for _ in range(_ROUNDS):
            owner = _nearest(points, centroids)
            sums = torch.zeros_like(centroids).index_add_(0, owner, points)
            counts = owner.bincount(minlength=len(centroids))[:, None]
            centroids = torch.where(counts > 0, sums / counts, centroids)
        self.centroids.copy_(centroids.half())


def _nearest(points: Tensor, centroids: Tensor) -> Tensor:
    halves = centroids.square().sum(1) / 2
    return torch.cat([(part @ centroids.T - halves).argmax(1) for part in points.split(_AT_ONCE)])
