"""From a user's pictures to the fragments in them.

Each picture is first surveyed: a label is given to every object that its transparency or its plain
background sets apart. The sizes of all objects together then tell fragments from dust, and each
fragment is cut out. A picture with no background is one tile, or a mosaic of tiles.
"""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage
from skimage import measure, segmentation

from metsweep.arrays import Bools, Floats, Ints, Pixels
from metsweep.condition import MAX_FRAGMENTS
from metsweep.errors import InputError
from metsweep.progress import progress
from metsweep.solving import background as plain
from metsweep.solving import reading
from metsweep.solving.background import Background, Ground
from metsweep.solving.fragment import OPAQUE, Fragment, resized
from metsweep.solving.objects import Survey, choose_fragments, typical_area
from metsweep.text import counted

logger = logging.getLogger(__name__)

PREVIEW_SIDE = 1200


@dataclass(frozen=True)
class Found:
    """The fragments of some pictures, at `scale` times the pictures' usual resolution.

    `unused` has sentences on the files, and the parts of them, that gave no fragment. `previews`
    are small copies of the pictures that hold several.
    """

    fragments: list[Fragment]
    scale: float = 1.0
    unused: tuple[str, ...] = ()
    copies: tuple[str, ...] = ()
    """The fragments whose files repeat another."""
    previews: Mapping[str, Pixels] = field(default_factory=dict)

    def without_copies(self) -> "Found":
        unused = list(self.unused)
        reading.warn_unused([_repeated(name) for name in self.copies], unused)
        kept = [each for each in self.fragments if each.name not in self.copies]
        return replace(self, fragments=kept, unused=tuple(unused), copies=())


def find(
    paths: reading.Paths,
    *,
    background: Background = Background.AUTO,
    grid: tuple[int, int] | None = None,
    free: bool = False,
) -> Found:
    """Read the pictures and cut out their fragments. One picture may be a mosaic of this `grid`."""
    unused: list[str] = []
    files = reading.list_pictures(paths)
    pictures, scale = reading.read_folder(paths, unused, files)
    copies = reading.copies(pictures)
    try:
        surveys = _survey_all(pictures, background, free)
        if grid and len(pictures) == 1 and _is_mosaic(surveys, grid, background):
            ((name, picture),) = pictures.items()
            tiles = _cut_mosaic(name, picture, grid, scale)
            return Found(tiles, scale, tuple(unused), previews={name: _preview(picture)})
        zooms = _to_one_resolution(files, surveys, pictures)
        choose_fragments(surveys, unused, free)
        count = len(pictures) + sum(len(each.areas) - 1 for each in surveys.values())
        if count > MAX_FRAGMENTS:
            raise InputError(
                f"{count:,} fragments are over the limit of {MAX_FRAGMENTS:,}: "
                "give the fragments of one picture"
            )
    except InputError as error:
        raise InputError(f"{reading.spelt(paths)}: {error}") from None

    # A photograph is mostly background, so its fragments may well be kept at their full size.
    finest = min(1, scale * math.sqrt(reading.KEPT_PIXELS / _pixels_kept(surveys, pictures, zooms)))
    fragments, previews = [], {}
    with progress("Cutting out", len(pictures)) as advance:
        for name in list(pictures):
            picture, own = pictures.pop(name), finest * zooms[name]
            picture = picture if own == scale else reading.read_scaled(files[name], own)
            cut = _cut_all(name, picture, surveys.pop(name, None))
            if not cut or (len(cut) > 1 and name in copies):
                nothing = f"{name} is skipped: nothing in it stands out from the background"
                reading.warn_unused([_repeated(name) if cut else nothing], unused)
                cut = []
            if len(cut) > 1:
                previews[name] = _preview(picture)
            fragments += [replace(each, scale=own) for each in cut]
            advance(1)
    if previews:
        logger.info("Found %d fragments in %s.", len(fragments), counted(len(zooms), "picture"))
    repeated = tuple(each.name for each in fragments if each.name in copies)
    return Found(fragments, finest, tuple(unused), repeated, previews)


def find_fragments(pictures: Mapping[str, Pixels], background: Background) -> list[Fragment]:
    """The fragments in named RGBA pictures of one resolution."""
    surveys = _survey_all(pictures, background, free=False)
    choose_fragments(surveys, [], free=False)
    return [each for name in pictures for each in _cut_all(name, pictures[name], surveys.get(name))]


def _repeated(name: str) -> str:
    return f"{name} is skipped: it repeats another picture"


def _preview(picture: Pixels) -> Pixels:
    return resized(picture, min(1, PREVIEW_SIDE / max(picture.shape[:2])))


# Surveying


def _survey_all(
    pictures: Mapping[str, Pixels], background: Background, free: bool
) -> dict[str, Survey]:
    """The survey of each picture that is not one whole tile."""
    opaque = {name: rgba for name, rgba in pictures.items() if rgba[..., 3].min() >= OPAQUE}
    colour = None
    if opaque and background != Background.NONE:
        shown = list(opaque.values())
        colour = plain.common_colour(shown)
        if background == Background.PLAIN or plain.has_background(shown, colour, free=free):
            logger.info("Separating the fragments from a plain background (see --background).")
        else:
            logger.info("Taking opaque pictures as having no background (see --background).")
            colour = None
    surveys = {}
    with progress("Looking for fragments", len(pictures)) as advance:
        for name, rgba in pictures.items():
            if name not in opaque:
                surveys[name] = Survey(_labelled(rgba[..., 3] >= OPAQUE), rgba.shape[:2])
            elif colour is not None:
                rgb = plain.reduced(rgba, plain.SURVEY_SIDE)
                ground = plain.fit_ground(rgb, colour)
                surface = cv2.resize(rgb - ground.excess, np.minimum(rgb.shape[1::-1], 96).tolist())
                labels = _labelled(plain.find_objects(ground))
                surveys[name] = Survey(labels, rgba.shape[:2], np.asarray(surface))
            advance(1)
    return surveys


def _labelled(mask: Bools) -> Ints:
    labels = measure.label(mask)
    return np.asarray(labels, np.min_scalar_type(labels.max()))


def _is_mosaic(
    surveys: Mapping[str, Survey], grid: tuple[int, int], background: Background
) -> bool:
    """Whether a lone picture shows far fewer objects than the grid has cells."""
    areas = [each.areas for each in surveys.values()]
    count = sum(np.sum(each > 0.4 * typical_area(each)) for each in areas)
    return background != Background.PLAIN and int(count) <= math.prod(grid) / 2


def _cut_mosaic(name: str, picture: Pixels, grid: tuple[int, int], scale: float) -> list[Fragment]:
    frame = picture.shape[0], picture.shape[1]
    if np.any(np.less(frame, grid)) or math.prod(grid) > MAX_FRAGMENTS:
        raise InputError(f"a mosaic has at most {MAX_FRAGMENTS:,} tiles, of at least a pixel each")
    logger.info("Cutting %s into a mosaic of %dx%d tiles.", name, *grid)
    cuts = (
        np.arange(parts + 1) * length // parts for length, parts in zip(frame, grid, strict=True)
    )
    return [
        Fragment(f"{name}#{at}", picture[top:bottom, left:right], (top, left), frame, scale, name)
        for at, ((top, bottom), (left, right)) in enumerate(product(*map(pairwise, cuts)))
    ]


def _to_one_resolution(
    files: Mapping[str, Path], surveys: Mapping[str, Survey], pictures: Mapping[str, Pixels]
) -> dict[str, float]:
    """The factor that brings each picture to the usual resolution, which its survey then has.

    Editors often write a resolution that means nothing, so the stated ones are believed only if
    they make the fragments more alike in size.
    """
    stated = {name: dpi for name in pictures if (dpi := reading.resolution(files[name]))}
    usual = np.quantile([*stated.values()], 0.5, method="lower") if stated else 1
    zooms = {name: float(usual / stated.get(name, usual)) for name in pictures}
    if set(zooms.values()) == {1}:
        return zooms
    sizes = [
        max(typical_area(surveys[name].areas), 1)
        if name in surveys
        else pictures[name][..., 0].size
        for name in pictures
    ]
    if np.log(np.multiply(sizes, np.square([*zooms.values()]))).std() >= np.log(sizes).std():
        logger.warning("The resolutions that the files state are ignored: the sizes belie them")
        return dict.fromkeys(pictures, 1)
    logger.info("The files state different resolutions, and are all brought to %d dpi.", usual)
    for name, survey in surveys.items():
        survey.shape = round(survey.shape[0] * zooms[name]), round(survey.shape[1] * zooms[name])
    return zooms


def _pixels_kept(
    surveys: Mapping[str, Survey], pictures: Mapping[str, Pixels], zooms: Mapping[str, float]
) -> float:
    """The pixels of all fragments once they are cropped, or of the largest picture if more."""
    frames = {name: each[..., 0].size * zooms[name] ** 2 for name, each in pictures.items()}
    crops = sum(frames[name] for name in frames if name not in surveys)
    for each in surveys.values():
        boxes = [each.labels[box].size for box in ndimage.find_objects(each.labels)]
        crops += min(sum(boxes), each.labels.size) * each.zoom**2
    return max(min(crops, sum(frames.values())), *frames.values())


# Cutting out


def _cut_all(name: str, picture: Pixels, survey: Survey | None) -> list[Fragment]:
    if survey is None:
        return [Fragment.cropped(name, picture)]
    cut = [each for each in _cut_each(picture, survey) if each.pixels.size]
    if len(cut) == 1:
        return [replace(cut[0], name=name)]
    return [replace(each, name=f"{name}#{number}", sheet=name) for number, each in enumerate(cut)]


def _cut_each(picture: Pixels, survey: Survey) -> Iterator[Fragment]:
    """Each labelled object, from a window round it. The picture may be of any size."""
    frame, small = np.array(picture.shape[:2]), np.array(survey.labels.shape)
    for part in measure.regionprops(survey.labels):
        margin = 6 + round(0.1 * math.sqrt(part.area))
        box = np.clip(np.add(np.reshape(part.bbox, (2, 2)), [[-margin], [margin]]), 0, small)
        (top, left), (bottom, right) = np.rint(box * frame / small).astype(int).tolist()
        window = picture[top:bottom, left:right]
        labels = survey.labels[slice(*box[:, 0]), slice(*box[:, 1])]
        zone = segmentation.expand_labels(labels, margin) == part.label
        if survey.surface is None:
            rgba = _without_haze(window, _stretched(zone, window.shape))
        else:
            rgba = _from_ground(window, labels, zone, _under(survey.surface, box / small))
        cut = Fragment.cropped("", rgba)
        corner, flaw = (top + cut.corner[0], left + cut.corner[1]), survey.flaws.get(part.label, "")
        yield replace(cut, corner=corner, frame=picture.shape[:2], flaw=flaw)


def _stretched(mask: Bools, shape: Sequence[int]) -> Bools:
    size = shape[1], shape[0]
    return np.asarray(
        cv2.resize(mask.view(np.uint8), size, None, 0, 0, cv2.INTER_NEAREST_EXACT) > 0
    )


def _under(surface: Floats, box: Floats) -> Floats:
    """The part of a surface between two corners, which are given as shares of its size."""
    steps = (np.arange(64) + 0.5) / 64
    rows, cols = ((box[0] + np.outer(steps, box[1] - box[0])) * surface.shape[:2] - 0.5).T
    x, y = (each.astype(np.float32) for each in np.meshgrid(cols, rows))
    return np.asarray(cv2.remap(surface, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))


def _without_haze(rgba: Pixels, zone: Bools) -> Pixels:
    """The fragment without the specks and haze that tools for removing backgrounds leave."""
    body = plain.without_specks((rgba[..., 3] >= OPAQUE) & zone)
    near = ndimage.maximum_filter(body, 5) & zone
    return np.asarray(rgba * near[..., None], np.uint8)


def _from_ground(window: Pixels, labels: Ints, zone: Bools, surface: Floats) -> Pixels:
    rgb = plain.reduced(window, plain.WORKING_SIDE)
    mask = rough = _stretched(zone & (labels > 0), rgb.shape)
    if not np.isnan(surface).any():
        excess = rgb - cv2.resize(surface, rgb.shape[1::-1])
        outside = ~_stretched(labels > 0, rgb.shape)
        ground = Ground.measured(excess, outside) if outside.any() else Ground(excess, 0)
        mask = plain.outline(ground, surface.mean(axis=(0, 1)), _stretched(zone, rgb.shape))
    mask = mask if mask.any() else rough
    return plain.cut_out(window, mask) if mask.any() else 0 * window
