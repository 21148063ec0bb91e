"""The rows that an audit is about."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from exactaudit import limits
from exactaudit.bits import Array
from exactaudit.errors import InputError, TooLarge, first_few
from exactaudit.problem.features import Feature, Numbers, frozen
from exactaudit.wording import counted


class GroupLoss(NamedTuple):
    group: str
    rows: int  # the group's rows that were left out
    of: int  # the group's rows in the source


class LeftOut(NamedTuple):
    """Rows of the source that are not in the pool, for one reason."""

    reason: str
    rows: int
    by_group: tuple[GroupLoss, ...] = ()  # does not count the rows whose group is unknown

    def __str__(self) -> str:
        parts = [f"{each.rows:,} of the {each.of:,} in {each.group}" for each in self.by_group]
        unknown = self.rows - sum(each.rows for each in self.by_group)
        if parts and unknown:
            parts.append(f"{unknown:,} with no known group")
        return f"{counted(self.rows, 'row')} {self.reason}" + (f": {'; '.join(parts)}" if parts else "")


@dataclass(frozen=True, eq=False)
class Pool:
    """Rows with features, a group, and optionally a weight and a true label. Rows and groups count from 0."""

    features: tuple[Feature, ...]
    group: Array
    weight: Numbers | None = None
    label: Array | None = None
    group_names: tuple[str, ...] = ("group 0", "group 1")
    label_rule: str | None = None  # the column or the rule that `label` was read by, for a report
    left_out: tuple[LeftOut, ...] = ()
    lines: Array | None = None  # each row's line in the file that it came from
    kept: Array | None = None  # which of the user's own rows these are
    # An audit log identifies the data by `source` and `marks`. Their cells cover all the user's rows, kept or not.
    source: tuple[Any, ...] = field(default=(), repr=False)  # the features, if any row is left out or incomplete
    marks: tuple[Any, ...] = field(default=(), repr=False)  # other columns that help to identify the rows
    original: Any = field(default=None, repr=False)  # the user's own X or columns, which a black box gets
    inputs: Any = field(default=None, repr=False)  # an object for each row, which a black box gets instead
    index: Any = field(default=None, repr=False)  # the pandas index of the user's rows, if their data had one

    def __post_init__(self) -> None:
        rows = len(self.group)
        if rows == 0:
            raise InputError("the pool has no rows")
        check_size(rows, sum(feature.width for feature in self.features))
        columns: list[tuple[str, Any]] = [("weight", self.weight), ("label", self.label)]
        columns += [("features", feature) for feature in self.features]
        for name, column in columns:
            if column is not None and len(column) != rows:
                raise InputError(f"{name} has {len(column)} rows, but group has {rows}")
        check_groups(len(self.group_names))
        self._freeze_codes("group", len(self.group_names), np.int8)
        self._freeze_codes("label", 2, bool)
        if self.weight is not None:
            negative = np.flatnonzero(self.weight.numerators < 0)
            if negative.size:
                raise InputError(f"{self.weight.name} is negative in row {first_few(negative)}")
        for feature in self.features:
            _ = feature.codes  # ranking the values cannot be interrupted, so do it before any time limit starts

    def _freeze_codes(self, name: str, count: int, dtype: type) -> None:
        """Check that the named field, if given, holds only 0 to count − 1. Store it as a read-only array."""
        codes = getattr(self, name)
        if codes is None:
            return
        if not np.isin(codes, range(count)).all():
            raise InputError(f"{name} must hold only 0 {'and' if count == 2 else 'to'} {count - 1}")
        object.__setattr__(self, name, frozen(np.asarray(codes, dtype=dtype)))

    def __len__(self) -> int:
        return len(self.group)

    def refuse_missing_features(self, purpose: str) -> None:
        for feature in self.features:
            if feature.missing is not None:
                rows = first_few(np.flatnonzero(feature.missing))
                raise InputError(f"{purpose} needs every feature, and {feature.name!r} has no value in row {rows}")


def check_groups(count: int) -> None:
    if count > limits.GROUPS:
        raise TooLarge(
            f"{count:,} groups are more than the limit of {limits.GROUPS}; merge some, or put numbers in bands"
        )


def check_size(rows: int, features: int) -> None:
    if rows > limits.ROWS:
        raise TooLarge(f"{rows:,} rows are more than the limit of {limits.ROWS:,}; merge equal rows under a weight")
    if features > limits.FEATURES or rows * features > limits.CELLS:
        raise TooLarge(
            f"{features:,} features on {rows:,} rows are past the limit of {limits.FEATURES:,} features and "
            f"{limits.CELLS:,} cells, where each value of a text column counts as a feature; choose fewer features"
        )
