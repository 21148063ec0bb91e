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
    rows: int  # that were left out
    of: int  # the group's rows before that


class LeftOut(NamedTuple):
    """Rows of the source that are not in the pool, for one reason."""

    reason: str
    rows: int
    by_group: tuple[GroupLoss, ...] = ()  # the rows whose group is unknown are in none

    def __str__(self) -> str:
        parts = [f"{each.rows:,} of the {each.of:,} in {each.group}" for each in self.by_group]
        if parts and (unknown := self.rows - sum(each.rows for each in self.by_group)):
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
    # For a log to know its rows by, as cells of all the user's own rows: the features if any row is left out or
    # incomplete, and other columns that mark the rows.
    source: tuple[Any, ...] = field(default=(), repr=False)
    marks: tuple[Any, ...] = field(default=(), repr=False)
    original: Any = field(default=None, repr=False)  # the user's own X or columns, which a black box gets
    inputs: Any = field(default=None, repr=False)  # an object for each row, which it gets in their place
    index: Any = field(default=None, repr=False)  # of the user's own rows, if any of their data had one from pandas

    def __post_init__(self) -> None:
        rows = len(self.group)
        if rows == 0:
            raise InputError("the pool has no rows")
        check_size(rows, sum(feature.width for feature in self.features))
        sized: list[tuple[str, Any]] = [("weight", self.weight), ("label", self.label)]
        for name, column in [*sized, *(("features", feature) for feature in self.features)]:
            if column is not None and len(column) != rows:
                raise InputError(f"{name} has {len(column)} rows, but group has {rows}")
        check_groups(len(self.group_names))
        for name, count, kind in (("group", len(self.group_names), np.int8), ("label", 2, bool)):
            if (codes := getattr(self, name)) is not None:
                if not np.isin(codes, range(count)).all():
                    raise InputError(f"{name} must hold only 0 {'and' if count == 2 else 'to'} {count - 1}")
                object.__setattr__(self, name, frozen(np.asarray(codes, dtype=kind)))
        if self.weight is not None and (negative := np.flatnonzero(self.weight.numerators < 0)).size:
            raise InputError(f"{self.weight.name} is negative in row {first_few(negative)}")
        for feature in self.features:
            _ = feature.codes  # ranking cannot be stopped, so it is part of reading and not of a time limit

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
