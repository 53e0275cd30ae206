"""Small re-implementations of six published, learned solvers. Their scores are not the authors'.

Each method's network is in the module of its name, and needs torch. The solvers import without it.
"""

from metsweep_baselines.published.solver import Published


class FCViT(Published, name="fcvit"):
    """Coordinates regressed from the shuffled mosaic (small, after Kim et al. 2025)."""


class PuzzleFlow(Published, name="puzzleflow"):
    """Discrete flow matching over cells (small, after Shahar et al. 2026)."""


class DiffAssemble(Published, name="diffassemble"):
    """Diffusion of positions and turns on a graph (small, after Scarpellini et al. 2024)."""

    handles_rotation = True


class JPDVT(Published, name="jpdvt"):
    """Diffusion of position codes (small, after Liu et al. 2024)."""


class PuzLM(Published, name="puzlm"):
    """Border tokens translated into cells (small, after Elkin et al. 2026)."""


class JigsawGAN(Published, name="jigsawgan"):
    """A permutation head trained beside a GAN (small, after Li et al. 2021)."""
