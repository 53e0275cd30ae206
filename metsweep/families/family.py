"""Families of puzzles and their metrics: what each declares, and how one is found by name."""

import math
from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from metsweep.arrays import Bools, Floats, Ints, Pixels
from metsweep.errors import InputError
from metsweep.families.axes import DEFAULT_FAMILY, BaseCondition, Columns
from metsweep.plugins import load_all

if TYPE_CHECKING:
    import pandas as pd

PITCH = 128
"""The default size of a fragment, in pixels."""
MAX_PUZZLE_BYTES = 512 * 2**20

BUILT_IN = {
    DEFAULT_FAMILY: "metsweep.grid.family:GRID",
    "breaks": "metsweep.breaks.family:BREAK_FAMILY",
}

POSITIONS = ("corner", "side", "inside")
"""Where in its picture a fragment belongs."""

CONFIDENCE = "confidence"
"""A column that predictions of any family may have. No score depends on it."""

Arrays = Mapping[str, NDArray[Any]]
"""Named arrays with an entry for each fragment."""


@dataclass(frozen=True)
class Metric:
    """A score of one solution, from 0 to 100. Its columns, intervals and plots follow from this.

    Attributes
    ----------
    key : its name in files and flags
    name : its name in headings
    help : one sentence that says what it counts
    function : `function(solution, truth)` gives the score
    chance : `chance(condition)` gives the mean score of a random solution, or NaN if unknown
    needs : a switch of the condition, such as `rotated`. A mean over several conditions leaves out
        those where it is off.
    diagnostic : it explains other scores, and no solver is marked as best at it
    in_captions : whether it is printed under the picture of one solution
    family : the name of the family that a plug-in's metric belongs to
    lower_is_better : the best solver has the least of it
    nullable : `function` may give NaN or None, for a puzzle of which it has nothing to say. Means
        leave such puzzles out.
    if_failed : `if_failed(truth)` gives the score of a puzzle that has no answer
    """

    key: str
    name: str
    help: str
    function: Callable[[Any, Any], float | None]
    chance: Callable[[Any], float] = lambda condition: math.nan
    needs: str | None = None
    diagnostic: bool = False
    in_captions: bool = True
    family: str = DEFAULT_FAMILY
    lower_is_better: bool = False
    nullable: bool = False
    if_failed: Callable[[Any], float] = lambda truth: 0.0

    def of(self, solution: Any, truth: Any) -> float:
        """The score, which is refused unless it is a percentage, or NaN where that is allowed."""
        given = self.function(solution, truth)
        value = math.nan if given is None else float(given)
        if not (0 <= value <= 100 or (self.nullable and math.isnan(value))):
            raise InputError(f"the metric {self.key} gave {value}: it must give 0 to 100")
        return value


@dataclass(frozen=True, eq=False)
class Cut:
    """A puzzle as a family makes it.

    Attributes
    ----------
    columns : the values of the family's `puzzle_columns`
    fragments : RGBA pictures in delivered order, or what `numpy.asarray` turns into them
    truth : the right answer
    provenance : optionally, the `scale` and `flat_share` of the picture, for the manifest
    """

    columns: Mapping[str, Any]
    fragments: Sequence[ArrayLike]
    truth: Any
    provenance: Mapping[str, float] = field(default_factory=dict)


class Solutions:
    """Valid predictions for the puzzles of an index, in its order.

    `answered`, `declined`, `starts` and `sizes` have one entry for each puzzle. The `arrays` have
    one for each fragment, and puzzle i's begin at `starts[i]`. `build` makes a solution of them.
    """

    def __init__(
        self,
        answered: Bools,
        declined: Bools,
        starts: Ints,
        sizes: Ints,
        build: Callable[..., Any],
        arrays: Arrays,
    ) -> None:
        self.answered, self.declined, self.starts, self.sizes = answered, declined, starts, sizes
        self._build, self.arrays = build, arrays

    @property
    def failed(self) -> Bools:
        return ~self.answered & ~self.declined

    def solution(self, position: int) -> Any:
        """The solution of the puzzle at this position of the index, or None if it has none."""
        if not self.answered[position]:
            return None
        own = slice(self.starts[position], self.starts[position] + self.sizes[position])
        return self._build(**{name: array[own] for name, array in self.arrays.items()})


class Family(ABC):
    """A kind of puzzle: how one is made and stored, and how a solution is checked, scored, drawn.

    A subclass sets the attributes below and writes the abstract methods. The rest is optional.
    """

    condition: ClassVar[type[BaseCondition]]
    """Its conditions, whose class declares the family's name and axes."""
    chosen_by: ClassVar[Sequence[str]] = ()
    """Axes of which a sweep must name one to mean this family. By default any axis will do."""
    protocol: ClassVar[int] = 1
    """The version of `make`. Any change to its pixels is a new version."""

    puzzle: ClassVar[type]
    """A dataclass of `fragments` (RGBA pictures) and the `puzzle_columns`. Solvers get one."""
    truth: ClassVar[type]
    """A dataclass of the `truth_columns`, and of any other column of the manifest."""
    solution: ClassVar[type]
    """A dataclass of the `prediction_columns`, as arrays. Solvers return one."""

    puzzle_columns: ClassVar[Columns]
    occasional_columns: ClassVar[Columns] = {}
    occasional_axes: ClassVar[Sequence[str]] = ()
    """Further columns of a puzzle, which a corpus has only if it uses one of these axes."""
    truth_columns: ClassVar[Columns]
    remark_columns: ClassVar[Columns] = {}
    """Further attributes of a truth that describe the pixels, and so are no part of the task."""
    prediction_columns: ClassVar[Columns]
    """What predictions say of each fragment. Each is `int` or `float`."""
    optional_columns: ClassVar[Mapping[str, Sequence[str]]] = {}
    """Prediction columns that are 0 if left out, each with words that betray it misnamed."""
    optional_needs: ClassVar[Mapping[str, str]] = {}
    """For an optional column, the puzzle column that, where true, makes its absence suspect."""
    blank_columns: ClassVar[Sequence[str]] = ()
    """Prediction columns whose cells may be empty. These are read as NaN, and `check` judges."""

    own_metrics: ClassVar[Sequence[Metric]]
    ranking: ClassVar[Sequence[str]]
    """The key of the metric that ranks solvers, then those that break ties."""
    fragment_metrics: ClassVar[Sequence[str]] = ()
    """The keys of the metrics that are means of a column of `judge_fragments`."""
    gauge: ClassVar[tuple[str, str] | None] = None
    """A metric, and its twin that forgives a turn of the whole picture, to plot the difference."""
    heat_axes: ClassVar[tuple[str, str] | None] = None
    """Two axes to draw against each other, where a corpus sweeps both."""
    probe: ClassVar[str | None] = None
    """The solver that shows what outlines alone give away."""
    help: ClassVar[str] = ""
    """The task in a few sentences, for the site."""
    condition_help: ClassVar[Mapping[str, str]] = {}
    """What a reader must know of its suites' conditions whose names begin with these words."""
    core_help: ClassVar[str] = ""
    """Which conditions are `core`, in a few words."""
    wrong_help: ClassVar[str] = "misplaced"
    """What is wrong with a fragment that `draw` marks in red."""

    @property
    def name(self) -> str:
        return self.condition.family

    @property
    def metrics(self) -> dict[str, Metric]:
        """Its own metrics and those of plug-ins, by key."""
        metrics = {metric.key: metric for metric in self.own_metrics}
        for metric in load_all("metsweep.metrics", Metric):
            if metric.family == self.name and metrics.setdefault(metric.key, metric) is not metric:
                raise InputError(f"a plug-in's metric has the key {metric.key!r}, which is taken")
        return metrics

    # Making puzzles

    @abstractmethod
    def make(
        self,
        rgb: Pixels,
        image_id: str,
        conditions: Sequence[Any],
        seed: int,
        pitch: int,
        other: tuple[Pixels, str] | None = None,
    ) -> Iterator[Cut]:
        """Cut a picture at each condition in turn. The result depends on the arguments alone.

        Each fragment must go through `condition.damage`, or axes that have a `damage` do nothing.
        `other` is a second picture and its id, for foreign fragments. It is passed only if some
        condition `needs_other_picture`.
        """

    @abstractmethod
    def fragments(self, condition: Any) -> int:
        """About how many fragments a puzzle will have, to plan the work."""

    @abstractmethod
    def sizes(self, table: Any) -> Ints:
        """How many fragments puzzles have. `table[name]` gives each of the `puzzle_columns`."""

    def suites(self) -> Mapping[str, Sequence[BaseCondition]]:
        """The conditions of each built-in suite."""
        return {}

    def usual_name(self, condition: Any) -> str | None:
        """A name that the condition has by convention."""
        return None

    def cutting_order(self, conditions: Sequence[Any]) -> Sequence[Any]:
        """The order in which `make` is given the conditions, and the corpus stores them."""
        return conditions

    def check_pitch(self, pitch: int, condition: Any) -> None:
        """Refuse a pitch at which the condition cannot be made."""
        if pitch < 1:
            raise InputError(f"pitch {pitch!r} is not a whole number of at least 1")

    def container_side(self, pitch: int) -> int | None:
        """The side of every fragment's picture, or None if they may have any size."""
        return None

    def build_puzzle(
        self,
        columns: Mapping[str, Any],
        fragments: Iterable[ArrayLike],
        count: int,
        side: int | None,
    ) -> Any:
        """The puzzle of `count` fragments: one array if they share a `side`, or else a list."""
        if side is None:
            return self.puzzle(fragments=[np.asarray(each) for each in fragments], **columns)
        containers = np.empty((count, side, side, 4), np.uint8)
        for container, fragment in zip(containers, fragments, strict=True):
            container[:] = fragment
        return self.puzzle(fragments=containers, **columns)

    def read_truth(self, row: Mapping[Any, Any]) -> Any:
        """The truth in a row of the manifest."""
        return self.truth(**{f.name: row[f.name] for f in fields(self.truth) if f.name in row})

    # Checking and scoring solutions

    @abstractmethod
    def check(self, solution: Any, puzzle: Any) -> None:
        """Raise `InputError` for an invalid solution. `puzzle` has the `puzzle_columns`."""

    def score(self, solution: Any, truth: Any) -> Any:
        """Its own metrics for one solution, as a named tuple."""
        values = {metric.key: metric.of(solution, truth) for metric in self.own_metrics}
        return namedtuple("Scores", values)(**values)

    def supports(self, solver: Any, condition: Any) -> bool:
        """Whether a solver of this family takes on the puzzles of a condition."""
        return True

    def to_predictions(self, solution: Any, puzzle: Any) -> Arrays:
        """A solution as the `prediction_columns`."""
        return {name: np.asarray(getattr(solution, name)) for name in self.prediction_columns}

    def from_predictions(self, given: Solutions, index: "pd.DataFrame") -> Solutions:
        """Check predictions whose rows are complete, and return them as solutions."""
        for position, puzzle in enumerate(index.itertuples()):
            try:
                if given.answered[position]:
                    self.check(given.solution(position), puzzle)
            except InputError as error:
                raise InputError(f"puzzle {puzzle.puzzle_id!r}: {error}") from None
        return given

    def score_at_once(
        self, solutions: Any, manifest: "pd.DataFrame", hint: Callable[[str], None]
    ) -> Mapping[str, Floats]:
        """Any metrics that are faster for all puzzles at once, with a value for each puzzle.

        `hint` is told of a likely mistake of convention.
        """
        return {}

    def judge_fragments(self, solutions: Any, manifest: "pd.DataFrame") -> Arrays:
        """Columns with an entry for each fragment of each puzzle, answered or not.

        They are its truth, its `position` (one of `POSITIONS`, or None), whether it is `right` in
        the sense that a confidence foretells, and its term of each of the `fragment_metrics`.
        """
        return {}

    def turns_any(self, solutions: Any) -> bool:
        """Whether any fragment was turned, which shows that the solver handles rotation."""
        return True

    # Drawing

    @abstractmethod
    def draw(self, puzzle: Any, solution: Any = None, truth: Any = None) -> Pixels:
        """An RGB picture of the puzzle as delivered, or as a solution or a truth lays it out.

        Given both, the fragments that the solution has wrong are marked in red.
        """

    def examples(self, truth: Any) -> Mapping[str, Any]:
        """Solutions of a puzzle at the centre that show what the metrics count, by description."""
        return {}


def get_family(name: str | None = None) -> Family:
    """The family with this name. A file or table that names none is of the default family."""
    if (name := name or DEFAULT_FAMILY) in BUILT_IN:
        family: Family = resolve_name(BUILT_IN[name])
        return family
    for family in all_families():
        if family.name == name:
            return family
    raise InputError(
        f"the family of puzzles {name!r} is not installed: install its plug-in, or upgrade "
        f"metsweep. There are {', '.join(family.name for family in all_families())}"
    )


def all_families() -> list[Family]:
    """The built-in families, then those of plug-ins."""
    families = [*map(get_family, BUILT_IN), *load_all("metsweep.families", Family)]  # type: ignore[type-abstract]
    names = [family.name for family in families]
    if len(set(names)) < len(names):
        raise InputError(f"two families are named {max(names, key=names.count)!r}: uninstall one")
    return families


def family_of(table: "pd.DataFrame") -> Family:
    """The family of a manifest or a table of scores."""
    if "family" not in table:
        return get_family()
    # The column is categorical, so that even a selection of no rows knows its family.
    return get_family(table["family"].astype("category").cat.categories[0])


def family_of_puzzle(puzzle: object) -> Family:
    return next(family for family in all_families() if isinstance(puzzle, family.puzzle))


def family_of_truth(truth: object) -> Family:
    for family in all_families():
        if isinstance(truth, family.truth):
            return family
    raise InputError(
        f"the truth is a {type(truth).__name__}: give the solution first, and then the truth that "
        "`make_puzzle` or `Corpus.truth` returned"
    )


def require_family(family: Family, name: str, what: str) -> None:
    """Refuse a corpus of another family than the one that `what` is for."""
    if family.name != name:
        raise InputError(
            f"{what} can take only {name} puzzles, and these are {family.name} puzzles"
        )
