"""Columns of exact numbers or of text, and the distinct points that they describe."""

import math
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

IDENTIFIER_ROWS = 30  # rows. From this many on, text that never repeats is refused as an identifier


class Input(NamedTuple):
    """One numeric input of a model: a numeric column, or the indicator that a text column equals `value`."""

    column: str
    value: str | None = None

    def __str__(self) -> str:
        return self.column if self.value is None else f"[{self.column}={self.value}]"


def frozen(array: Array) -> Array:
    """A read-only copy."""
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
        """Parse a column exactly. In an array of floats, each distinct value is parsed once."""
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
        if "floats" in vars(self):  # reuse the cached property if it has been computed
            vars(taken)["floats"] = self.floats[rows]
        return taken

    @cached_property
    def floats(self) -> Array:
        """The nearest float to each numerator, or infinity. These spare most comparisons of integers beyond 64 bits."""
        try:
            return self.numerators.astype(float)
        except OverflowError:
            return np.array([float(Decimal(each)) for each in self.numerators])

    def at_least(self, threshold: Fraction) -> Array:
        return self._numerators_at_least(math.ceil(threshold * self.denominator))

    def at_most(self, threshold: Fraction) -> Array:
        return ~self._numerators_at_least(math.floor(threshold * self.denominator) + 1)

    def _numerators_at_least(self, least: int) -> Array:
        """A flag for each row. Rounding is monotone, so large numerators are compared only where the floats tie."""
        if self.numerators.dtype != object:
            return np.asarray(self.numerators >= least, dtype=bool)
        rounded = float(Decimal(least))
        flags = self.floats > rounded
        ties = np.flatnonzero(self.floats == rounded)
        flags[ties] = self.numerators[ties] >= least
        return flags

    @cached_property
    def codes(self) -> Array:
        """Each row's rank among the distinct values."""
        if self.numerators.dtype != object:
            return np.unique(self.numerators, return_inverse=True)[1]
        _, first, codes = np.unique(self.floats, return_index=True, return_inverse=True)
        if len(first) == len(codes) or (self.numerators == self.numerators[first[codes]]).all():
            return codes  # rounding has merged no two values
        rank = {value: position for position, value in enumerate(sorted(set(self.numerators)))}
        return np.array([rank[value] for value in self.numerators], dtype=np.int64)

    def expand(self) -> list["Numbers"]:
        return [self]

    @property
    def width(self) -> int:
        return 1


@dataclass(frozen=True, eq=False)
class Categories:
    """A text column. Two values make one 0/1 input, and more values make one input each."""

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
        """The number of inputs that `expand` gives."""
        return 1 if len(self.values) == 2 else len(self.values)

    def expand(self, rows: Array | slice = slice(None)) -> list[Numbers]:
        codes = self.codes[rows]
        return [
            Numbers(Input(self.name, self.values[code]), (codes == code).astype(np.int64))
            for code in range(len(self.values) - self.width, len(self.values))
        ]


Feature = Numbers | Categories


def with_missing(present: Feature, missing: Array) -> Feature:
    """Extend a feature of the rows that have a value to all rows. No hypothesis class accepts the result.

    The missing rows share a placeholder that differs from every real value. The placeholder is used only to guess their
    labels, and is never sent to a black box.
    """
    if isinstance(present, Categories):
        codes = np.full(len(missing), len(present.values))
        codes[~missing] = present.codes
        return Categories(present.name, (*present.values, ""), codes, missing)
    placeholder = int(present.numerators.min(initial=0)) - present.denominator
    numerators = np.full(len(missing), placeholder, object)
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
        more = f" and {self.size - len(rows):,} more" if self.size > len(rows) else ""
        return f"({', '.join(map(str, self.inputs))}) = {', '.join(rows)}{more}"


def merge_rows(codes: Sequence[Array], rows: int) -> tuple[Array, Array]:
    """Number the distinct rows in order of first appearance. Return each row's number, and each number's first row."""
    key = np.zeros(rows, dtype=np.int64)  # the columns so far, as one mixed-radix number
    span = 1  # every key is below this
    for column in codes:
        radix = int(column.max()) + 1
        if span * radix >= 1 << 62:  # replace the keys by their ranks before they overflow
            key = np.unique(key, return_inverse=True)[1]
            span = rows
        key = key * radix + column
        span *= radix
    _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return np.argsort(order)[inverse], first[order]
