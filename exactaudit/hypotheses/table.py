"""A class given as a list of labelings."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.errors import InputError, TooLarge
from exactaudit.exact import all_intended, decimal_text
from exactaudit.problem.features import Numbers, Points, frozen
from exactaudit.problem.labelings import Labelings
from exactaudit.problem.objective import Answers, Objective
from exactaudit.problem.pool import Pool
from exactaudit.problem.protocol import Classifier, GivenMu, HypothesisClass, Space


@dataclass(frozen=True, eq=False)
class Table(HypothesisClass):
    """`labelings` is a 0/1 matrix or a list of strings, one for each hypothesis.

    `mu` gives each hypothesis's μ directly, instead of through a pool. `prior` gives its weight in a mean.
    """

    kind: ClassVar[str] = "table"
    labelings: Any
    mu: Any = None
    names: Sequence[str] | None = None
    prior: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "labelings", frozen(_matrix(self.labelings)))
        for name in ("mu", "names", "prior"):
            given = getattr(self, name)
            if given is None:
                continue
            if not isinstance(given, list | tuple | np.ndarray) or len(given) != len(self.labelings):
                raise InputError(f"{name} must have one entry for each of the {len(self.labelings)} labelings")
        if self.names is not None:
            object.__setattr__(self, "names", tuple(map(str, self.names)))
        if self.mu is not None:
            object.__setattr__(self, "mu", Numbers.read("mu", all_intended(self.mu)))
            self._check_duplicates_share_mu()
        if self.prior is not None:
            object.__setattr__(self, "prior", Numbers.read("prior", self.prior))
            self._check_prior()

    def _check_prior(self) -> None:
        place = int(self.prior.numerators.argmin())
        smallest = self.prior[place]
        if smallest < 0:
            raise InputError(f"prior[{place}] is {decimal_text(smallest)}, but a weight must be zero or more")
        if not self.prior.numerators.any():
            raise InputError("prior is 0 for every labeling; at least one weight must be above 0")

    def _check_duplicates_share_mu(self) -> None:
        twins = bits.first_alike(bits.pack(self.labelings))  # for each labeling, the first one that equals it
        conflicts = np.flatnonzero(self.mu.numerators[twins] != self.mu.numerators)
        if len(conflicts):
            index = conflicts[0]
            raise InputError(
                f"labelings[{twins[index]}] and labelings[{index}] are equal but have different mu "
                f"({self.mu[twins[index]]} and {self.mu[index]}), so no query could tell them apart"
            )

    @property
    def rows(self) -> int:
        return int(self.labelings.shape[1])

    def given_mu(self) -> GivenMu | None:
        return None if self.mu is None else GivenMu(self.rows, self.mu)

    def on(self, points: Points) -> Space:
        raise InputError("a table labels the rows of its own pool only")

    def bind(self, pool: Pool | None) -> tuple[Space, Array, Array]:
        """Rows that no labeling tells apart are merged into one point."""
        if pool is not None and len(pool) != self.rows:
            raise InputError(f"labelings have {self.rows} labels each, but the pool has {len(pool)} rows")
        first_equal_row = bits.first_alike(bits.pack(self.labelings.T))
        row_of_point, point_of_row = np.unique(first_equal_row, return_inverse=True)
        return TableSpace(self, row_of_point), point_of_row, row_of_point

    def to_dict(self) -> dict[str, Any]:
        digits = self.labelings.astype(np.uint8) + ord("0")
        written: dict[str, Any] = {"kind": self.kind, "labelings": [row.tobytes().decode() for row in digits]}
        for name, numbers in (("mu", self.mu), ("prior", self.prior)):
            if numbers is not None:
                values = (numbers[index] for index in range(len(numbers)))
                written[name] = [int(value) if value.denominator == 1 else str(value) for value in values]
        if self.names is not None:
            written["names"] = list(self.names)
        return written

    def __str__(self) -> str:
        return f"table of {len(self.labelings):,} labelings"

    __eq__ = object.__eq__
    __hash__ = object.__hash__


def _matrix(labelings: Any) -> Array:
    """Check the labelings that a user gave, and return them as flags [hypothesis, row]."""
    if not hasattr(labelings, "__len__") or isinstance(labelings, str | dict) or len(labelings) == 0:
        raise InputError("labelings must be a list with at least one labeling")
    labelings = labelings.to_numpy() if hasattr(labelings, "to_numpy") else labelings
    lengths = [len(each) if hasattr(each, "__len__") else 0 for each in labelings]
    for index, length in enumerate(lengths):
        if length != lengths[0] or length == 0:
            raise InputError(f"labelings[{index}] has {length} labels; each needs the same number, and at least one")
    if len(lengths) > limits.LISTED or len(lengths) * lengths[0] > limits.LISTED_BITS // 4:
        raise TooLarge(
            f"labelings: {len(lengths):,} of {lengths[0]:,} labels are past the limit of {limits.LISTED:,} labelings "
            f"and {limits.LISTED_BITS // 4:,} labels; describe the class by its kind, which needs no list"
        )
    if all(isinstance(each, str) for each in labelings):
        digits = np.frombuffer("".join(labelings).encode("ascii", "replace"), np.uint8)
        matrix = digits.reshape(len(lengths), -1) - ord("0")
    else:
        matrix = labelings if isinstance(labelings, np.ndarray) else np.array(labelings, dtype=object)
    wrong = (matrix != 0) & (matrix != 1)
    if matrix.ndim != 2 or wrong.any():
        index = np.argwhere(wrong)[0, 0] if wrong.any() else 0
        raise InputError(f"labelings[{index}] must hold only 0 and 1")
    return matrix.astype(bool)


@dataclass(frozen=True)
class Listed(Classifier):
    name: str
    labeling: int
    index: int

    def labels(self, points: Points) -> Array:
        return bits.to_flags(self.labeling, points.size)

    def to_json(self) -> Any:
        return self.index

    def predict(self, X: Any) -> Array:
        raise InputError(f"{self.name} is a list of labels for the pool's rows, and cannot label others")

    def __str__(self) -> str:
        return self.name


class TableSpace(Space):
    def __init__(self, table: Table, row_of_point: Array) -> None:
        super().__init__(Points((), len(row_of_point)))
        self.table = table
        merged = len(row_of_point) < table.rows
        self.rows = bits.pack(table.labelings.take(row_of_point, axis=1) if merged else table.labelings)
        self._list = Labelings(self.rows)

    def given_numerators(self) -> tuple[Labelings, Array]:
        return self._list, self.table.mu.numerators

    def prior(self) -> Counter[int] | None:
        """The weight of each distinct labeling. The weights of duplicates add up."""
        if self.table.prior is None:
            return None
        weights = Counter[int]()
        for labeling, weight in zip(bits.row_masks(self.rows), self.table.prior.numerators.tolist(), strict=True):
            weights[labeling] += weight
        return weights

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        """The whole table is already in memory, so no limit applies."""
        return None if answers.asked else bits.PackedMasks(self._list.distinct())

    def contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        spend(3 * self.rows.size)
        fitting = np.flatnonzero(answers.admit_rows(self.rows))
        return bits.unpack(self.rows[rng.permutation(fitting)[:count]], self.size)

    def fit(self, labeling: int) -> Classifier | None:
        if (index := self._list.position(labeling)) < 0:
            return None
        name = self.table.names[index] if self.table.names else f"labeling {index}"
        return Listed((), name, labeling, index)

    def log_size(self) -> float:
        return float(np.log2(len(self._list)))
