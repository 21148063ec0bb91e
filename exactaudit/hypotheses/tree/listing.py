"""Enumerating the labelings of the trees that fit some answers.

A tree is a split with a subtree on each side, and each subtree need only fit the answers on its own side. So the
labelings with one split at the root are all the unions of a labeling of its lower side and one of its upper side.

Most of those unions also arise from the feature's previous split, and are left out before they are formed. The splits
that can give a labeling are consecutive, so each labeling is formed at most once for each feature.
"""

from collections.abc import Iterator

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.problem.enumerating import Collector
from exactaudit.problem.objective import Answers

MOST_SUBTREE_WORDS = 4_000_000  # With more subtrees, even a small version space takes seconds to pick out of them


class TreeLister:
    def __init__(self, ranks: Array) -> None:
        self.ranks = ranks  # [feature, point]
        self.size = ranks.shape[1]
        self.constants = bits.rows_of([0, (1 << self.size) - 1], self.size)
        self._whole_classes: dict[int, Array | None] = {0: self.constants}  # by depth

    def labelings(self, depth: int, answers: Answers, limit: int, deadline: Deadline) -> Array | None:
        """A bit matrix of the distinct labelings, or None if there are over `limit`, or too many subtrees."""
        found = Collector(self.size)
        found.add(self.constants[answers.admit_rows(self.constants)])
        if depth > 0 and not answers.clash:
            subtrees = self._whole_class(depth - 1, deadline)
            if subtrees is None or self.size * int(self.ranks.max(axis=1).sum()) > limits.LISTED_BITS:
                return None
            for ranks in self.ranks:
                upper_sides = self._upper_sides(ranks, deadline)
                if depth == 1:
                    stumps = np.vstack((upper_sides, upper_sides ^ self.constants[1]))
                    found.add(stumps[answers.admit_rows(stumps)])
                elif not self._add_feature(_Sides(subtrees, answers, self.size), upper_sides, found, limit, deadline):
                    return None
                found.drop_repeats()
                if found.count > limit:
                    return None
        return found.result()

    def _whole_class(self, depth: int, deadline: Deadline) -> Array | None:
        if depth not in self._whole_classes:
            limit = MOST_SUBTREE_WORDS // bits.words_for(self.size)
            self._whole_classes[depth] = self.labelings(depth, Answers(), limit, deadline)
        return self._whole_classes[depth]

    def _upper_sides(self, ranks: Array, deadline: Deadline) -> Array:
        """For each split of one feature, from the lowest up, the points above it."""
        thresholds = np.arange(1, ranks.max() + 1)
        sides = [self.constants[:0]]
        for chunk in bits.chunks(len(thresholds), self.size):
            deadline.check()
            sides.append(bits.pack(ranks >= thresholds[chunk, None]))
        spend(len(thresholds) * self.size)
        return np.vstack(sides)

    def _add_feature(self, sides: "_Sides", upper_sides: Array, found: Collector, limit: int, clock: Deadline) -> bool:
        """Add the trees whose root splits one feature. False if they show that there are more than `limit`."""
        everything = self.constants[1]
        for middle in upper_sides[len(upper_sides) // 2 :][:1]:  # the middle split usually has the most trees
            if len(sides.labelings(middle)) * len(sides.labelings(middle ^ everything)) > limit:
                return False
        added = 0
        previous_side, previous_above = everything, self.constants[:0]
        for side in upper_sides:
            above, below = sides.labelings(side), sides.labelings(side ^ everything)
            for lows, highs in _new_pairs(below, above, previous_above, previous_side ^ side):
                added += len(lows) * len(highs)
                if added > limit:
                    return False
                for chunk in bits.chunks(len(lows), highs.size):
                    clock.check()
                    found.add((lows[chunk, None] | highs).reshape(-1, highs.shape[1]))
                spend(15_000 + 5 * len(lows) * highs.size)
            if found.count > limit + limit // 4:
                found.drop_repeats()
                if found.count > limit:
                    return False
            clock.check()
            previous_side, previous_above = side, above
        return True


class _Sides:
    """The subtrees, as candidates for one side of a split."""

    def __init__(self, subtrees: Array, answers: Answers, size: int) -> None:
        self.subtrees = subtrees
        ones, asked = bits.rows_of([answers.ones, answers.asked], size)
        self.answered_words = np.flatnonzero(asked)
        self.contradicted = ((subtrees ^ ones) & asked)[:, self.answered_words]

    def labelings(self, side: Array) -> Array:
        """The distinct labelings of these points that fit their answers. All other points get the label 0."""
        fits = ~(self.contradicted & side[self.answered_words]).any(axis=1)
        rows = self.subtrees[fits] & side
        spend(50_000 + 10 * len(fits) + 3 * self.contradicted.size + 50 * len(rows) + 5 * rows.size)
        return rows[bits.first_of_each(rows)]


def _new_pairs(below: Array, above: Array, previous_above: Array, slab: Array) -> Iterator[tuple[Array, Array]]:
    """Yield parts of `below` and `above`, whose unions are those that the previous split does not give.

    The `slab` holds the points between the two splits. A union is old if its labels on the slab and above the split
    are, taken together, one of `previous_above`.
    """
    if len(below) == 0 or len(above) == 0:
        return
    patterns = bits.first_alike(np.vstack((below, previous_above)) & slab)
    patterns, old_patterns = patterns[: len(below)], patterns[len(below) :]
    old_highs = bits.first_alike(np.vstack((above, previous_above & ~slab)))[len(above) :]  # positions in `above`
    spend(100_000 + 100 * (len(below) + len(above) + 2 * len(previous_above)))
    for pattern in np.unique(patterns):
        is_new = np.ones(len(above), bool)
        is_new[old_highs[old_patterns == pattern]] = False
        yield below[patterns == pattern], above[is_new]
