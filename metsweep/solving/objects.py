"""Telling fragments from the other objects in some pictures: dust, labels and clumps."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from skimage import measure, morphology, segmentation

from metsweep.arrays import Bools, Floats, Ints
from metsweep.errors import InputError
from metsweep.solving import background as plain
from metsweep.solving import reading
from metsweep.solving.fragment import depth
from metsweep.text import counted

logger = logging.getLogger(__name__)

LEAST_AREA, SURELY_NO_DUST = 0.1, 900
"""Dust has under this share of the usual area. Among fragments of all sizes, an object of so many
pixels needs only a fifth of that."""
LEAST_THICKNESS = 0.2
"""Hairs and the edge of a scanner's glass have under this share of the usual object's thickness."""
DOUBLE = 1.6
"""An object of this many times the usual area may be two fragments."""
TOUCHED = "touches another fragment, and is parted from it where the two are narrowest"
SEVERAL = "is as large as several fragments, which may touch: lay them apart"
CUT_OFF = "is cut by the edge of the picture: leave a margin round it"


@dataclass
class Survey:
    """The objects in a picture of this `shape`. The `labels` cover it, at any size.

    `surface` is the colour of a plain background, at any size too, or None for transparency.
    """

    labels: Ints
    shape: tuple[int, int]
    surface: Floats | None = None
    flaws: dict[int, str] = field(default_factory=dict)

    @property
    def zoom(self) -> float:
        """How many of the picture's pixels lie along one of the labels'."""
        return math.sqrt(math.prod(self.shape) / self.labels.size)

    @property
    def areas(self) -> Floats:
        """Each object's area in the picture's pixels, from label 1 on."""
        return np.bincount(self.labels.ravel())[1:] * self.zoom**2

    def keep(self, labels: Sequence[int] | Ints) -> None:
        """Keep only these objects, and number them in this order."""
        new = np.zeros(int(self.labels.max()) + 1, np.min_scalar_type(len(labels)))
        new[list(labels)] = np.arange(1, len(labels) + 1)
        self.flaws = {int(new[old]): flaw for old, flaw in self.flaws.items() if new[old]}
        self.labels = new[self.labels]


def choose_fragments(surveys: Mapping[str, Survey], unused: list[str], free: bool) -> None:
    """Leave in each survey one label for each fragment, in reading order."""
    if not surveys:
        return
    if not any(each.labels.any() for each in surveys.values()):
        raise InputError(
            "no fragment stands out from the background: use a background of another colour, "
            "or --background none for whole tiles"
        )
    usual = _drop_dust(surveys)
    areas = {name: each.areas for name, each in surveys.items()}
    totals = [each.sum() for each in areas.values()]
    # Where most pictures show one fragment, a smaller object beside it is a chip or a label.
    alone = [each.max(initial=0) >= 0.7 * each.sum() for each in areas.values()]
    singly = len(surveys) > 2 and np.mean(alone) > 0.5
    usual = float(np.median(totals)) if singly else usual
    alike = _alike(np.concatenate([*areas.values()]), usual)
    faint = []
    for (name, survey), one in zip(surveys.items(), alone, strict=True):
        if singly and (areas[name].sum() < DOUBLE * usual or (one and not alike)):
            reading.warn_unused(_as_one(name, survey), unused)
            if (
                alike
                and not free
                and survey.surface is not None
                and areas[name].sum() < 0.4 * usual
            ):
                survey.labels, survey.surface = _guessed(survey, usual), np.full((1, 1, 3), np.nan)
                faint.append(name)
        else:
            _part_touching(survey, usual, alike)
            survey.keep(_reading_order(survey.labels))
    _flag_cut_off(surveys)
    if faint:
        logger.warning(
            "%d fragments, such as %s, hardly stand out from the background, so their outlines "
            "are guesses: look at the masks, and use a background of another colour",
            *(len(faint), faint[0]),
        )


def _alike(areas: Floats, usual: float) -> bool:
    """Whether most objects have about the usual area, as tiles and a jigsaw's pieces do."""
    return bool(np.median(np.abs(np.log(areas / max(usual, 1)))) < 0.12)


def _drop_dust(surveys: Mapping[str, Survey]) -> float:
    """Keep each picture's largest object, and all of a fragment's size. Return the usual area."""
    areas = {name: each.areas for name, each in surveys.items()}
    everything = np.concatenate([*areas.values()])
    large = everything[everything >= LEAST_AREA * typical_area(everything)]
    usual, thickness = float(np.median(large)), {}
    least_area = usual * LEAST_AREA
    if not _alike(large, usual):
        least_area = np.clip(SURELY_NO_DUST, least_area / 5, least_area)
    for name, each in surveys.items():
        each.keep(_at_least(areas[name], least_area))
        parts = measure.regionprops(each.labels)
        thickness[name] = np.array([depth(part.image).max() * each.zoom for part in parts])
    least = LEAST_THICKNESS * np.quantile(np.concatenate([*thickness.values()]), 0.75)
    for name, each in surveys.items():
        each.keep(_at_least(thickness[name], least))
    return usual


def _at_least(sizes: Floats, least: float) -> Ints:
    """The labels of the objects that reach this size or, if none does, of the largest."""
    return 1 + np.flatnonzero(sizes >= min(least, sizes.max(initial=0)))


def _as_one(name: str, survey: Survey) -> list[str]:
    """Make the largest object and those close by one fragment. Return a sentence on the others."""
    body = plain.without_specks(survey.labels > 0)
    places = [
        "{3} x {2} px at x={1}, y={0}".format(*np.rint(survey.zoom * np.array(box)).astype(int))
        for part in measure.regionprops(survey.labels * ~body)
        for box in [(*part.bbox[:2], *part.image.shape)]
    ]
    survey.labels = body.view(np.uint8)
    lost = f"{name} has {counted(len(places), 'smaller object')} beside its fragment"
    return [f"{lost} ({'; '.join(places)})"] if places else []


def _guessed(survey: Survey, area: float) -> Ints:
    """The hull of what was found or, if that is too little, a square of this area."""
    mask, area = survey.labels > 0, area / survey.zoom**2
    if mask.any() and (hull := morphology.convex_hull_image(mask)).sum() >= 0.4 * area:
        return np.asarray(hull, np.uint8)
    rows, cols = (np.abs(np.arange(length) - (length - 1) / 2) for length in mask.shape)
    return np.asarray(np.maximum.outer(rows, cols) <= max(np.sqrt(area) / 2, 0.5), np.uint8)


def _part_touching(survey: Survey, usual: float, alike: bool) -> None:
    """Divide large objects at their necks. Among fragments that are `alike`, flag the others."""
    usual, labels = usual / survey.zoom**2, survey.labels.astype(np.int32)
    for part in measure.regionprops(labels.copy()):
        if part.area < DOUBLE * usual:
            continue
        basins = _basins(part.image, usual)
        first = labels.max() + 1
        labels[part.slice][part.image] = first + basins[part.image] - 1
        for label, area in enumerate(np.bincount(basins.ravel())[1:], first):
            if alike and area >= DOUBLE * usual:
                survey.flaws[label] = SEVERAL
            elif basins.max() > 1:
                survey.flaws[label] = TOUCHED
    survey.labels = labels


def _basins(mask: Bools, usual: float) -> Ints:
    """Labels that divide a shape at its narrowest necks into parts of about the usual area."""
    inside, best = depth(mask), mask.astype(int)
    for neck in 0.1, 0.2, 0.35:
        cores = measure.label(inside > neck * inside.max())
        cores = measure.label(np.isin(cores, cores[inside > 0.6 * inside.max()]))
        basins = segmentation.watershed(-inside, cores, mask=mask, connectivity=2)
        if basins.max() > best.max() and np.bincount(basins[mask])[1:].min() > 0.6 * usual:
            best = basins
    return best


def _reading_order(labels: Ints) -> list[int]:
    """Row by row from the top. A row is all whose middles are level with its highest object."""
    waiting, order = sorted(measure.regionprops(labels), key=lambda part: part.centroid[0]), []
    while waiting:
        row = [part for part in waiting if part.centroid[0] < waiting[0].bbox[2]]
        order += [part.label for part in sorted(row, key=lambda part: part.centroid[1])]
        waiting = waiting[len(row) :]
    return order


def _flag_cut_off(surveys: Mapping[str, Survey]) -> None:
    """Flag what runs into the frame, unless most objects do: the pictures are then tight crops."""
    touching = {}
    for name, each in surveys.items():
        rim = np.concatenate([each.labels[[0, -1]].ravel(), each.labels[:, [0, -1]].ravel()])
        sides = np.sqrt(each.areas)
        lengths = np.bincount(rim, minlength=len(sides) + 1)[1:] * each.zoom
        touching[name] = lengths > 0.1 * sides
    if np.concatenate([*touching.values()]).mean() < 0.4:
        for name, each in surveys.items():
            each.flaws |= dict.fromkeys((1 + np.flatnonzero(touching[name])).tolist(), CUT_OFF)


def typical_area(areas: Floats) -> float:
    """The area of the object in which half of all area is reached. Dust counts for little."""
    return float(np.quantile(areas, 0.5, weights=areas, method="inverted_cdf")) if len(areas) else 0
