"""Columns of exact numbers or of text, and the distinct points that they describe."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactaudit import exact, limits
from exactaudit.bits import Array
from exactaudit.errors import InputError, TooLarge, first_few

IDENTIFIER_ROWS = 30  # from this many rows on, text that never repeats is an identifier


class Input(NamedTuple):
    """One numeric input of a model: a column, or with `value` the test that a text column has it."""

    column: str
    value: str | None = None

    def __str__(self) -> str:
        return self.column if self.value is None else f"[{self.column}={self.value}]"


def frozen(array: Array) -> Array:
    array = np.array(array)
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column of rationals over one denominator."""

    input: Input
    numerators: Array
    denominator: int = 1
    missing: Array | None = None  # the rows that have no value, if any. See `with_missing`

    def __post_init__(self) -> None:
        object.__setattr__(self, "numerators", frozen(self.numerators))

    @classmethod
    def read(cls, name: str, values: Sequence[Any] | Array) -> "Numbers":
        if isinstance(values, np.ndarray) and values.dtype.kind in "iub":
            return cls(Input(name), exact.integers(values))
        codes = np.arange(len(values))
        if isinstance(values, np.ndarray) and values.dtype.kind == "f":
            values, codes = np.unique(values, return_inverse=True)
        try:
            ratios = [exact.ratio(value) for value in values]
            if None in ratios:
                rows = np.flatnonzero(np.array([ratio is None for ratio in ratios])[codes])
                raise InputError(f"{name} is not a number in row {first_few(rows)}: {values[codes[rows[0]]]}")
            numerators, denominator = exact.over_one_denominator([ratio for ratio in ratios if ratio])
        except TooLarge as error:
            raise TooLarge(f"{name}: {error}") from None
        return cls(Input(name), numerators[codes], denominator)

    @property
    def name(self) -> str:
        return str(self.input)

    def __len__(self) -> int:
        return len(self.numerators)

    def __getitem__(self, row: int) -> Fraction:
        return Fraction(int(self.numerators[row]), self.denominator)

    def text(self, row: int) -> str:
        return "" if self.missing is not None and self.missing[row] else exact.decimal_text(self[row])

    def take(self, rows: Array) -> "Numbers":
        taken = Numbers(self.input, self.numerators[rows], self.denominator)
        if "floats" in vars(self):
            vars(taken)["floats"] = self.floats[rows]
        return taken

    @cached_property
    def floats(self) -> Array:
        """The nearest float to each numerator, or infinity. Long integers are slow to work on, and these go first."""
        try:
            return self.numerators.astype(float)
        except OverflowError:
            return np.array([float(Decimal(each)) for each in self.numerators])

    def at_least(self, threshold: Fraction) -> Array:
        return self._from(-(-threshold * self.denominator // 1))

    def at_most(self, threshold: Fraction) -> Array:
        return ~self._from(threshold * self.denominator // 1 + 1)

    def _from(self, least: int) -> Array:
        """Rounding keeps the order, so long numerators are read only where their floats tie."""
        if self.numerators.dtype != object:
            return np.asarray(self.numerators >= least, dtype=bool)
        rounded = float(Decimal(least))
        flags, ties = self.floats > rounded, np.flatnonzero(self.floats == rounded)
        flags[ties] = self.numerators[ties] >= least
        return flags

    @cached_property
    def codes(self) -> Array:
        """Each row's rank among the distinct values."""
        if self.numerators.dtype != object:
            return np.unique(self.numerators, return_inverse=True)[1]
        _, first, codes = np.unique(self.floats, return_index=True, return_inverse=True)
        if len(first) == len(codes) or (self.numerators == self.numerators[first[codes]]).all():
            return codes
        rank = {value: position for position, value in enumerate(sorted(set(self.numerators)))}
        return np.array([rank[value] for value in self.numerators], dtype=np.int64)

    def expand(self) -> list["Numbers"]:
        return [self]

    @property
    def width(self) -> int:
        return 1


@dataclass(frozen=True, eq=False)
class Categories:
    """A text column. Two values make one 0/1 input, and more make one input each."""

    name: str
    values: tuple[str, ...]
    codes: Array
    missing: Array | None = None  # the rows that have no value, if any

    def __post_init__(self) -> None:
        object.__setattr__(self, "codes", frozen(self.codes))
        count = len(self.values)
        if count > limits.CATEGORIES or count == len(self.codes) >= IDENTIFIER_ROWS:
            raise TooLarge(
                f"the text column {self.name!r} has {count:,} different values in {len(self.codes):,} rows, "
                f"so it looks like an identifier. Leave it out, or merge its values (at most {limits.CATEGORIES})"
            )

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def width(self) -> int:
        return 1 if len(self.values) == 2 else len(self.values)

    def expand(self, rows: Array | slice = slice(None)) -> list[Numbers]:
        codes = self.codes[rows]
        return [
            Numbers(Input(self.name, self.values[code]), (codes == code).astype(np.int64))
            for code in range(len(self.values) - self.width, len(self.values))
        ]


Feature = Numbers | Categories


def with_missing(present: Feature, missing: Array) -> Feature:
    """A feature of all rows, from that of the rows which are not missing. No class can take it.

    The missing rows share a stand-in value of their own, which serves to guess their labels and reaches no black box.
    """
    if isinstance(present, Categories):
        codes = np.full(len(missing), len(present.values))
        codes[~missing] = present.codes
        return Categories(present.name, (*present.values, ""), codes, missing)
    numerators = np.full(len(missing), int(present.numerators.min(initial=0)) - present.denominator, object)
    numerators[~missing] = present.numerators
    return Numbers(present.input, exact.integers(numerators), present.denominator, missing)


@dataclass(frozen=True, eq=False)
class Points:
    """Rows as a model sees them: numeric columns only."""

    columns: tuple[Numbers, ...]
    size: int

    @classmethod
    def of(cls, features: Sequence[Feature], rows: Array) -> "Points":
        columns: list[Numbers] = []
        for feature in features:
            columns += feature.expand(rows) if isinstance(feature, Categories) else [feature.take(rows)]
        return cls(tuple(columns), len(rows))

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(column.input for column in self.columns)

    @cached_property
    def ranks(self) -> Array:
        """[feature, point] the rank of the point's value."""
        return np.array([column.codes for column in self.columns], dtype=np.int64).reshape(-1, self.size)

    def floats(self) -> Array:
        """[point, feature] the values, rounded."""
        return np.column_stack([exact.quotients(column.numerators, column.denominator) for column in self.columns])

    def row(self, point: int) -> tuple[Fraction, ...]:
        return tuple(column[point] for column in self.columns)

    def to_json(self) -> list[list[str]]:
        return [list(map(str, self.row(point))) for point in range(self.size)]

    def __str__(self) -> str:
        rows = [f"({', '.join(map(exact.decimal_text, self.row(point)))})" for point in range(min(self.size, 8))]
        more = f" and {self.size - len(rows):,} more" * (self.size > len(rows))
        return f"({', '.join(map(str, self.inputs))}) = {', '.join(rows)}{more}"


def merge_rows(codes: Sequence[Array], rows: int) -> tuple[Array, Array]:
    """Number the distinct rows in order of first appearance. Return each row's number, and each number's first row."""
    key, span = np.zeros(rows, dtype=np.int64), 1
    for column in codes:
        values = int(column.max()) + 1
        if span * values >= 1 << 62:
            key, span = np.unique(key, return_inverse=True)[1], rows
        key, span = key * values + column, span * values
    _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return np.argsort(order)[inverse], first[order]
