"""What ties a log to its rows: their place in the source, and hashes of what the source's columns mean."""

import hashlib
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property

import numpy as np

from exactaudit.bits import Array
from exactaudit.errors import InputError
from exactaudit.io.cells import WORDS, Cells
from exactaudit.io.instance_file import digest
from exactaudit.problem.features import Categories, Feature, merge_rows
from exactaudit.problem.instance import Instance
from exactaudit.spelling import key

INDEX = "(index)"  # the name for a pandas index. It can show that rows moved, but not that two tables are the same


def _cells(feature: Feature) -> Cells:
    if isinstance(feature, Categories):
        texts = list(feature.values)
    else:
        texts = [str(feature[row]) for row in np.unique(feature.codes, return_index=True)[1]]
    return Cells(feature.name, texts, feature.codes, feature.codes, decimal=".")


def _meanings(cells: Cells) -> list[str]:
    try:
        pairs = zip(cells.ratios, cells.keys, strict=True)
    except InputError:  # text that only looks like numbers
        return cells.keys
    return [str(Fraction(*ratio) if ratio else WORDS.get(word, word)) for ratio, word in pairs]


def _hash(cells: Cells) -> str:
    text = "\0".join(np.array(_meanings(cells), object)[cells.codes])
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class SourceRows:
    """All the rows of the user's table or X, of which the groups or missing values may leave some out of the pool."""

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.pool = instance.pool
        self.kept = instance.kept
        self.of_pool_row = np.flatnonzero(self.kept)  # for each row of the pool, its row in the source
        self.pool_row = np.where(self.kept, np.cumsum(self.kept) - 1, -1)  # the inverse, or −1 for a left-out row

    def __len__(self) -> int:
        return len(self.kept)

    @cached_property
    def _features(self) -> list[Cells]:
        return [] if self.pool is None else list(self.pool.source or map(_cells, self.pool.features))

    @cached_property
    def hashes(self) -> dict[str, str]:
        """Each column's hash by its name, ignoring how values are spelt. With no names, a hash is its own key."""
        if self.pool is None:
            table = digest(Instance(self.instance.hypotheses))
            return {table: table}
        found = {key(cells.name): _hash(cells) for cells in (*self.pool.marks, *self._features) if cells.name}
        if not found:
            found = {each: each for each in map(_hash, self.pool.marks or [Cells.of_values("", self.pool.group)])}
        if self.pool.index is not None:
            found[INDEX] = _hash(Cells.of_values(INDEX, self.pool.index.to_flat_index()))
        return found

    def mismatch(self, rows: int, hashes: Mapping[str, str]) -> str | None:
        """Why these are not a log's rows, or None if they are. Some column must be shared, and none may differ."""
        if rows != len(self):
            return f"it has {rows:,} rows, and not {len(self):,}"
        known = {each for name, each in hashes.items() if name != INDEX}
        for name, ours in self.hashes.items():
            if hashes.get(name, ours) != ours and ours not in known:
                return f"the column {name!r} has other values, or its rows are in another order"
        if known.isdisjoint(each for name, each in self.hashes.items() if name != INDEX):
            return "they have no column in common that would show the rows to be the same; list a feature of both"
        return None

    def twins_in_pool(self, rows: list[int]) -> Array:
        """For each of these rows of the source, a row of the pool with the same features, or −1."""
        if not self._features or self.pool is None or self.pool.inputs is not None:
            return np.full(len(rows), -1)
        merged = [cells.codes for cells in self._features]
        point_of_row, first_rows = merge_rows(merged, len(self))
        twin = np.full(len(first_rows), -1)
        twin[point_of_row[self.kept]] = np.arange(self.instance.rows)
        return twin[point_of_row[rows]]
