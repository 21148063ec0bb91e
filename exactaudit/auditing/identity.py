"""What ties a log to its rows: their place in the source, and hashes of what the source's columns mean."""

import hashlib
from fractions import Fraction
from functools import cached_property

import numpy as np

from exactaudit.bits import Array
from exactaudit.io.cells import WORDS, Cells, key
from exactaudit.io.instance_file import digest
from exactaudit.problem.features import Categories, Feature, merge_rows
from exactaudit.problem.instance import Instance

Column = tuple[list[str], Array]  # the distinct meanings, and each row's code among them


def _of_feature(feature: Feature) -> Column:
    if isinstance(feature, Categories):
        return [key(value) for value in feature.values], feature.codes
    return [str(feature[row]) for row in np.unique(feature.codes, return_index=True)[1]], feature.codes


def _of_cells(cells: Cells, text: bool) -> Column:
    if text:
        return cells.keys, cells.codes
    pairs = zip(cells.ratios, cells.keys, strict=True)
    return [str(Fraction(*ratio) if ratio else WORDS.get(word, word)) for ratio, word in pairs], cells.codes


class SourceRows:
    """All the rows of the user's table or X, of which the groups or missing values may leave some out of the pool."""

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        kept = instance.pool.kept if instance.pool else None
        self.kept = np.ones(instance.rows, bool) if kept is None else kept
        self.of_pool_row = np.flatnonzero(self.kept)
        self.pool_row = np.where(self.kept, np.cumsum(self.kept) - 1, -1)

    def __len__(self) -> int:
        return len(self.kept)

    @cached_property
    def _columns(self) -> list[Column]:
        """The features or, with none, the column that holds the groups."""
        pool = self.instance.pool
        if pool is None:
            return [([digest(Instance(self.instance.hypotheses))], np.zeros(1, int))]
        if pool.source:
            texts = [isinstance(feature, Categories) for feature in pool.features] or [False]
            return list(map(_of_cells, pool.source, texts))
        return [_of_feature(feature) for feature in pool.features] or [(["0", "1"], pool.group.astype(int))]

    @cached_property
    def hashes(self) -> list[str]:
        """One for each column. Names, order, and the way that a file spells a value do not count."""
        joined = ("\0".join(np.array(meanings, object)[codes]) for meanings, codes in self._columns)
        return sorted({hashlib.sha256(text.encode(errors="replace")).hexdigest() for text in joined})

    def match(self, rows: int, hashes: list[str]) -> bool:
        """The same rows, though more or fewer of their columns may be listed."""
        ours, theirs = set(self.hashes), set(hashes)
        return rows == len(self) and bool(theirs) and (ours <= theirs or theirs <= ours)

    def twins_in_pool(self, rows: list[int]) -> Array:
        """For each of these rows of the source, a row of the pool with the same features, or −1."""
        merged = [np.unique(meanings, return_inverse=True)[1][codes] for meanings, codes in self._columns]
        point_of_row, first_rows = merge_rows(merged, len(self))
        twin = np.full(len(first_rows), -1)
        twin[point_of_row[self.kept]] = np.arange(self.instance.rows)
        return twin[point_of_row[rows]]
