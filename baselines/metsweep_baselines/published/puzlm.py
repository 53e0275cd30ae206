"""Elkin, Shahar and Ben-Shahar 2026, "PuzLM": a puzzle as a sentence to be translated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from metsweep import InputError, Solution
from metsweep.networks.pose import NEVER
from metsweep_baselines.published.layers import CellEmbedding, transformer, waves
from metsweep_baselines.published.model import Baseline, BaselineConfig, presets
from metsweep_baselines.published.pieces import Pieces
from metsweep_baselines.published.tokeniser import BORDER, Tokeniser

_WORD = len(BORDER) + 1
"""A fragment's tokens and the separator after them."""
_MOST_PATCHES = 2**17


@dataclass(frozen=True)
class PuzLMConfig(BaselineConfig):
    layers: int = 2
    """Of the encoder, and of the decoder."""
    components: int = 48
    vocabulary: int = 512

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= self.components <= self.size**2 // 4:
            raise InputError(f"components is {self.components}: give 1 to {self.size**2 // 4:,}")
        if not 2 <= self.vocabulary <= 2**16:
            raise InputError(f"vocabulary is {self.vocabulary}: give 2 to {2**16:,}")


class PuzLMModel(Baseline):
    Config: ClassVar[type] = PuzLMConfig
    presets: ClassVar = presets(
        small_rate=None,
        full_rate=1e-4,
        **{"width": 768, "layers": 6, "heads": 12, "size": 128},
        **{"components": 1024, "vocabulary": 4096},
    )
    preview, reads_features = 32, False

    def __init__(self, config: PuzLMConfig) -> None:
        super().__init__(config)
        width = config.width
        self.tokeniser = Tokeniser(config.size, config.components, config.vocabulary)
        self.words = nn.Embedding(config.vocabulary + 1, width)
        nn.init.normal_(self.words.weight, std=0.1)
        self.places = nn.Parameter(0.1 * torch.randn(_WORD, width))
        self.encoder, self.own = transformer(config), nn.Linear(_WORD * width, width)
        self.previous, self.target = CellEmbedding(width), CellEmbedding(width)
        layer = nn.TransformerDecoderLayer(
            width,
            config.heads,
            4 * width,
            config.dropout,
            "gelu",
            batch_first=True,
            norm_first=True,
        )
        self.decoder = nn.TransformerDecoder(layer, config.layers, nn.LayerNorm(width))

    def begin(self, batches: Sequence[Pieces]) -> None:
        if self.tokeniser.centroids.any():  # From a checkpoint, whose weights know these words.
            return
        share = _MOST_PATCHES // len(batches)
        self.tokeniser.fit(torch.cat([self.tokeniser.patches(x.pixels)[:share] for x in batches]))

    def sentence(self, pieces: Pieces) -> tuple[Tensor, Tensor]:
        """(B, N, 12) tokens in dictionary order, and the fragment that each row came from.

        Fragments with equal tokens are ordered by their sums of pixels.
        """
        tokens = self.tokeniser(pieces.pixels)
        order = pieces.pixels.sum((2, 3, 4)).argsort(dim=1, stable=True)
        for key in reversed(tokens.unbind(2)):
            order = order.gather(1, key.gather(1, order).argsort(dim=1, stable=True))
        return tokens.take_along_dim(order[..., None], dim=1), order

    def read(self, tokens: Tensor) -> Tensor:
        """The encoder's (B, N, 13, width) states."""
        words = self.words(F.pad(tokens, (0, 1), value=self.config.vocabulary)) + self.places
        ranks = waves(torch.arange(tokens.shape[1], device=self.device), self.config.width)
        states: Tensor = self.encoder((words + 0.1 * ranks[:, None]).flatten(1, 2))
        return states.view_as(words)

    def forward(self, pieces: Pieces, states: Tensor, said: Tensor) -> Tensor:
        """After (B, K) cells have been said, logits for each of them and for the next one."""
        count = said.shape[1] + 1
        before = F.pad(self.previous(pieces)[said], (0, 0, 1, 0))
        queries = (before + self.own(states[:, :count].flatten(2))).float()
        mask = nn.Transformer.generate_square_subsequent_mask(count, self.device)
        found = self.decoder(queries, states.flatten(1, 2), tgt_mask=mask, tgt_is_causal=True)
        cell = torch.arange(states.shape[1], device=self.device)
        taken = F.pad((said[..., None] == cell).cumsum(1), (0, 0, 1, 0)) > 0
        logits: Tensor = found @ self.target(pieces).T
        return logits.float().masked_fill(taken, NEVER)

    def objective(self, pieces: Pieces) -> dict[str, Tensor]:
        tokens, order = self.sentence(pieces)
        cells = pieces.cells.gather(1, order)
        logits = self(pieces, self.read(tokens), cells[:, :-1])
        return {"loss": F.cross_entropy(logits.flatten(0, 1), cells.flatten())}

    def place(self, pieces: Pieces, draws: Sequence[Generator]) -> list[Solution]:
        tokens, order = self.sentence(pieces)
        states, said = self.read(tokens), order[:, :0]
        for _ in range(order.shape[1]):
            said = torch.cat([said, self(pieces, states, said)[:, -1:].argmax(2)], dim=1)
        return list(map(Solution, said.gather(1, order.argsort(1)).cpu().numpy()))
