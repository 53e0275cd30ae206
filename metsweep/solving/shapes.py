"""What the outlines say: whether the fragments come from a grid, and how far each is tilted."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from metsweep.arrays import Floats
from metsweep.breaks import poses
from metsweep.breaks.outlines import enclosed_area, resample
from metsweep.solving.fragment import OPAQUE, Fragment, resized

logger = logging.getLogger(__name__)

SAMPLE = 100
"""So many outlines decide for a set."""
RECTANGLE = 0.95
"""A rectangle fills this share of the smallest rectangle round it, even in a photograph."""


@dataclass(frozen=True)
class Shape:
    """Measures of an outline that do not depend on its size."""

    fill: float
    """The share that it fills of the smallest rectangle round it."""
    oblong: float
    """The logarithm of that rectangle's length over its width."""
    knobs: float
    """The share of the outline that doubles back, as seen from the centre."""
    sides: complex
    """The mean of exp(4iθ) over the directions θ of the outline.

    Its length is 1 for a rectangle and 0 for a disc, and its angle is four times the tilt.
    """

    @classmethod
    def of(cls, fragment: Fragment) -> "Shape":
        if fragment.is_tile or (outline := fragment.outline) is None:
            return cls(1, abs(math.log(fragment.shape[0] / fragment.shape[1])), 0, 1)
        area = max(enclosed_area(outline), 1)
        lengths = np.maximum(cv2.minAreaRect(outline.astype(np.float32))[1], 1)
        points = resample(outline, math.sqrt(area) / 32) @ (1, 1j)
        steps = np.roll(points, -1) - np.roll(points, 1)
        backwards = ((points - points.mean()).conj() * steps).imag < 0
        oblong = abs(math.log(lengths[0] / lengths[1]))
        return cls(
            area / lengths.prod(), oblong, backwards.mean(), np.exp(4j * np.angle(steps)).mean()
        )

    @property
    def tilt(self) -> float:
        """The degrees of the smallest counter-clockwise turn that sets it square to its frame."""
        return float(np.angle(self.sides, deg=True)) / 4


def choose_method(fragments: Sequence[Fragment]) -> tuple[bool, str]:
    """Whether the fragments come from a grid, and the reason in words."""
    areas = np.array([each.area for each in fragments])
    # Labels and chips say nothing of the others.
    main = [each for each in fragments if each.area >= 0.2 * np.median(areas) and not each.flaw]
    main = main or list(fragments)
    shapes = [Shape.of(each) for each in main[:: -(-len(main) // SAMPLE)]]
    fill, oblong, knobs = (
        np.mean([getattr(s, key) for s in shapes]) for key in ("fill", "oblong", "knobs")
    )
    sides = np.array([each.sides for each in shapes])
    straight, level = np.abs(sides).mean(), sides.real.mean()
    spread = np.median(np.abs(np.log(areas / np.median(areas))))
    singly = not any(each.sheet for each in fragments)

    if np.median([each.fill for each in shapes]) > RECTANGLE:
        return True, "The fragments are rectangles"
    # Torn paper is much like worn tiles, but its scraps are seldom square.
    in_proportion = oblong < (0.8 if level > 0.85 * straight else 0.12)
    if fill > 0.82 and straight > 0.6 and spread < 0.1 and in_proportion:
        return True, "The fragments are worn rectangles"
    if knobs > 0.12 and straight > 0.35:
        if singly and level > 0.995 * straight:
            return True, "The fragments have knobs, and lie exactly square to their frames"
        return False, "The fragments are pieces of a jigsaw"
    if straight > 0.4 and level < 0.85 * straight:
        return False, "The fragments are irregular, and lie at any angle"
    # Outlines that are very wavy and worn show little of their cells but that they are compact.
    square_count = math.isqrt(len(fragments)) ** 2 == len(fragments)
    compact = square_count and oblong < 0.38 and spread < 0.4 and _corners(main) > 0.02
    if singly and (compact or (level > 0.2 and spread < 0.12 and oblong < 0.8)):
        return True, "The fragments are alike in size, and square to their frames"
    return False, "The fragments are irregular"


def _corners(fragments: Sequence[Fragment]) -> float:
    """How far the areas lean toward the corners of their frames: 0.43 for squares, 0 for discs."""
    leans = []
    for each in fragments[:SAMPLE]:
        points = np.argwhere(resized(each.alpha, min(1, 64 / max(each.shape))) > 0) @ (1j, 1)
        powers = (points - points.mean()) ** 4 if len(points) else points
        leans.append(-powers.sum().real / max(np.abs(powers).sum(), 1))
    return float(np.mean(leans))


def straighten(fragments: Sequence[Fragment]) -> list[Fragment]:
    """The fragments set square to their frames, if they have straight sides and those are tilted.

    Rectangles that are tilted, or were cut from a photograph, become whole tiles.
    """
    shapes = [Shape.of(each) for each in fragments]
    tilt = np.sqrt(np.mean([each.tilt**2 for each in shapes]))
    # Level ones that fall short of a rectangle may be worn, and a solver should see their wear.
    rectangles = np.median([each.fill for each in shapes]) > (RECTANGLE if tilt > 2 else 0.975)
    straight = np.mean([abs(each.sides) for each in shapes]) > 0.4
    if not rectangles and not (straight and tilt > 4):
        return list(fragments)
    done = [
        each if each.is_tile else _as_tile(each) if rectangles else _turned(each, shape.tilt)
        for each, shape in zip(fragments, shapes, strict=True)
    ]
    if (most := max(abs(each.tilt) for each in done)) >= 0.5:
        logger.info("The fragments are tilted by up to %.0f°, and are straightened.", most)
    return done


def _as_tile(fragment: Fragment) -> Fragment:
    """The rectangle that most of the outline follows, with any chip or corner filled in."""
    points = cv2.findNonZero((fragment.alpha >= OPAQUE).view(np.uint8))
    if points is None:
        return fragment
    tilt = (cv2.minAreaRect(points)[2] + 45) % 90 - 45
    if abs(tilt) < 0.2:
        return _filled(fragment)
    return _filled(_turned(fragment, tilt))


def _filled(fragment: Fragment) -> Fragment:
    (top, left), (bottom, right) = np.rint(straight_sides(fragment)[0]).astype(int)
    pixels = fragment.pixels[top:bottom, left:right]
    if not pixels.size:
        return fragment
    lost = (pixels[..., 3] < OPAQUE).view(np.uint8)
    rgb = cv2.inpaint(np.ascontiguousarray(pixels[..., :3]), lost, 2, cv2.INPAINT_TELEA)
    return replace(fragment, pixels=np.dstack([rgb, np.full_like(lost, 255)]))


def _turned(fragment: Fragment, tilt: float) -> Fragment:
    side = math.ceil(math.hypot(*fragment.shape)) + 4
    matrix = poses.to_matrix((side / 2, side / 2, tilt), fragment.shape)
    image = cv2.cvtColor(fragment.pixels, cv2.COLOR_RGBA2mRGBA)
    image = cv2.warpAffine(image, matrix, (side, side), flags=cv2.INTER_CUBIC)
    image = np.minimum(image, image[..., 3:])
    turned = Fragment.cropped("", np.asarray(cv2.cvtColor(image, cv2.COLOR_mRGBA2RGBA), np.uint8))
    return replace(fragment, pixels=turned.pixels, tilt=tilt)


def straight_sides(fragment: Fragment) -> tuple[Floats, float]:
    """The top left and bottom right of the box that most of the outline follows, and that share."""
    mask, edges, shares = np.pad(fragment.alpha >= OPAQUE, 1).view(np.int8), [], []
    for sign in 1, -1:
        for axis in 0, 1:
            counts = (np.diff(mask, axis=axis) == sign).sum(axis=1 - axis)
            near = np.convolve(counts, (1, 1.01, 1))[1:-1]
            edges.append(near.argmax())
            shares.append(near.max() / max(counts.sum(), 1))
    return np.reshape(edges, (2, 2)).astype(float), float(np.mean(shares))
