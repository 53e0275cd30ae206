"""One fragment as it was found in its file, and two operations on pictures and masks."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from metsweep.arrays import Bools, Floats, Pixels
from metsweep.breaks.outlines import trace_outline

OPAQUE = 128
"""A pixel belongs to a fragment if its alpha is at least this."""
TRACED_SIDE = 256


@dataclass(frozen=True, eq=False)
class Fragment:
    """A fragment's RGBA `pixels`, tightly cropped from the picture in a file.

    `frame` is the height and width of that picture, and `corner` is the (row, col) in it of the
    crop's top left pixel. All three are `scale` times as large as in the file.
    """

    name: str
    pixels: Pixels
    corner: tuple[int, int]
    frame: tuple[int, int]
    scale: float = 1.0
    sheet: str = ""
    """The name of the file, if it holds other fragments too. Otherwise that is `name`."""
    flaw: str = ""
    """Why the outline cannot be trusted, if it cannot."""
    tilt: float = 0.0
    """The degrees by which the pixels have been turned counter-clockwise since they were cut."""

    @classmethod
    def cropped(cls, name: str, rgba: Pixels) -> "Fragment":
        """What is not transparent in a picture, with no colour left under the rest."""
        left, top, width, height = cv2.boundingRect(np.ascontiguousarray(rgba[..., 3]))
        pixels = rgba[top : top + height, left : left + width]
        return cls(name, pixels * (pixels[..., 3:] > 0), (top, left), rgba.shape[:2])

    @property
    def file(self) -> str:
        return self.sheet or self.name

    @property
    def alpha(self) -> Pixels:
        return np.ascontiguousarray(self.pixels[..., 3])

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @cached_property
    def area(self) -> float:
        return float(self.alpha.sum(dtype=np.int64)) / 255

    @cached_property
    def outline(self) -> Floats | None:
        """The outline of a copy of at most `TRACED_SIDE` pixels, or None if too little is left."""
        small = resized(self.pixels, min(1, TRACED_SIDE / max(self.shape)))
        return trace_outline(small) if np.count_nonzero(small[..., 3] >= OPAQUE) >= 16 else None

    @property
    def is_tile(self) -> bool:
        """Whether the fragment is a full rectangle."""
        return bool(self.alpha.min() >= OPAQUE)

    def mask(self) -> Pixels:
        """The fragment's alpha, in a picture as large as the one that it was cropped from."""
        after = np.subtract(self.frame, self.corner) - self.shape
        return np.pad(self.alpha, list(zip(self.corner, after, strict=True)))


def resized(pixels: Pixels, scale: float | tuple[float, float]) -> Pixels:
    """A picture scaled by one factor, or by one for rows and one for columns."""
    height, width = np.maximum(np.rint(np.multiply(pixels.shape[:2], scale)), 1).astype(int)
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))


def depth(mask: Bools) -> Floats:
    """Each pixel's distance from the nearest that is outside the mask, or outside the frame."""
    padded = np.pad(mask, 1).view(np.uint8)
    return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1])
