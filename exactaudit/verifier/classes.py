"""The verifier's own definition of each hypothesis class.

A labeling, or any set of points, is an integer whose bit i stands for point i. A class has three duties, and the
soundness of a certificate depends on each:

- `labeling` accepts only models of the class, since lower bounds are built from those models.
- `labelings` misses no hypothesis that fits the answers, since upper bounds are checked on that list.
- `forbids` accepts only labels that no hypothesis gives, since proofs of bounds exclude those labels.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache, reduce
from itertools import accumulate, combinations, product
from operator import eq, ge, le, mul, or_
from typing import Any

from .reading import Budget, TooMany, demand, keys, number, whole

Vector = tuple[int, ...]
Cut = list[tuple[int, int]]  # points with multipliers, which are above 0 for the label 1 and below 0 for the label 0


def mask(flags: Iterable[object]) -> int:
    """The set of the positions whose flag is true."""
    return int("0" + "".join("1" if flag else "0" for flag in flags)[::-1], 2)


def members(points: int) -> list[int]:
    """The positions of the set bits, in rising order."""
    return [point for point, digit in enumerate(bin(points)[:1:-1]) if digit == "1"]


def _union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


class Points:
    """The distinct rows of features, all multiplied by `scale` to make them whole."""

    def __init__(self, values: list[Vector], scale: int, names: list[str], budget: Budget) -> None:
        self.values = values
        self.scale = scale
        self.names = names
        self.budget = budget
        self.size = len(values)
        self.everything = (1 << self.size) - 1
        self.where = lru_cache(10**9 // (self.size + 1000))(self._where)  # about 10⁹ bits, with 1,000 for overhead

    def _where(self, feature: int, test: Any, value: Fraction) -> int:
        """The set of points for which test(the point's feature, value) is true."""
        self.budget.check_time()
        numerator, denominator = (value * self.scale).as_integer_ratio()
        return mask(test(x[feature] * denominator, numerator) for x in self.values)

    def upper_sets(self, scores: Sequence[int]) -> list[int]:
        """For every threshold, the points with a score at or above it."""
        self.budget.enumerate(3 * self.size, self.size, self.size)
        levels = dict.fromkeys(sorted(scores, reverse=True), 0)
        for point, score in enumerate(scores):
            levels[score] |= 1 << point
        return list(accumulate(levels.values(), or_, initial=0))

    def listed(self, found: Any, steps: int) -> None:
        """Charge the budget for steps of an enumeration that holds the sets in `found`."""
        self.budget.enumerate(steps, len(found), self.size)


class Class:
    parameters = ""  # the keys that the file's class may have besides `kind`, separated by spaces

    def __init__(self, points: Points, given: dict[str, Any]) -> None:
        self.points = points
        self.given = keys(given, f"kind {self.parameters}")
        self.features = len(points.names)

    def labeling(self, model: Any) -> int:
        """The labeling that a model gives. The model is rejected unless it is in the class."""
        raise NotImplementedError

    def labelings(self, ones: int, zeros: int) -> Iterable[int]:
        """Every labeling of the class that gives these answers, and perhaps others of the class. May raise TooMany."""
        raise TooMany

    def forbids(self, cut: Cut) -> bool:
        """Whether the multipliers show that no hypothesis gives these labels."""
        return False


class Table(Class):
    """A model is an index into the table. A point's values are its labels under each hypothesis."""

    parameters = "labelings mu names prior"

    def labeling(self, model: Any) -> int:
        self.points.budget.check_time()
        index = whole(model, len(self.given["labelings"]))
        return mask(x[index] for x in self.points.values)

    def labelings(self, ones: int, zeros: int) -> list[int]:
        return list(map(self.labeling, range(len(self.given["labelings"]))))


class Dictionary(Class):
    """A model lists the few points that it labels 1."""

    parameters = "max_positives"

    @property
    def most(self) -> int:
        return whole(self.given.get("max_positives", self.points.size))

    def labeling(self, model: Any) -> int:
        demand(len(model) <= self.most, "it has too many positives")
        positives = {tuple(number(value) * self.points.scale for value in x) for x in model}
        return mask(x in positives for x in self.points.values)

    def labelings(self, ones: int, zeros: int) -> Iterator[int]:
        free = members(self.points.everything & ~ones & ~zeros)
        kept = 0
        for count in range(min(self.most - ones.bit_count(), len(free)) + 1):
            kept += math.comb(len(free), count)
            self.points.budget.enumerate(kept, kept, self.points.size)
            yield from (ones | sum(1 << point for point in chosen) for chosen in combinations(free, count))


class Tree(Class):
    """A model is a label, or [feature, threshold, the tree below it, the tree at or above it]."""

    parameters = "depth"

    @property
    def depth(self) -> int:
        return whole(self.given["depth"], 11)

    def labeling(self, model: Any, depth: int = 0) -> int:
        if not isinstance(model, list):
            return whole(model, 2) * self.points.everything
        demand(depth < self.depth, "it is too deep")
        feature, threshold, below, above = model
        side = self.points.where(whole(feature, self.features), ge, number(threshold))
        return (self.labeling(above, depth + 1) & side) | (self.labeling(below, depth + 1) & ~side)

    def labelings(self, ones: int, zeros: int) -> set[int]:
        splits = [side for column in zip(*self.points.values, strict=True) for side in self.points.upper_sets(column)]

        def trees(part: int, depth: int) -> set[int]:
            """The labelings that trees of this depth give a subset of the points, and that fit the answers there."""
            found = set()
            if not part & ones:
                found.add(0)
            if not part & zeros:
                found.add(part)
            self.points.listed(splits, 5 * len(splits) if depth else 0)
            if depth == 0:
                return found
            for side in {part & split for split in splits} - {0, part}:
                above = cached_trees(side, depth - 1)
                if not above:
                    continue
                below = cached_trees(part ^ side, depth - 1)
                count = len(above) * len(below)
                if count > 100:  # a smaller product is not worth the cost of charging for it
                    self.points.budget.enumerate(count, count + len(found), self.points.size)
                found.update(one | other for one in above for other in below)
            return found

        cached_trees = lru_cache(2_000)(trees)
        return trees(self.points.everything, self.depth)


class Stumps(Tree):
    parameters = ""
    depth = 1


class Boxes(Class):
    """A model is null for the empty box, or [low, high] for each feature."""

    def labeling(self, model: Any) -> int:
        if model is None:
            return 0
        inside = self.points.everything
        for feature, (low, high) in zip(range(self.features), model, strict=True):
            inside &= self.points.where(feature, ge, number(low)) & self.points.where(feature, le, number(high))
        return inside

    def labelings(self, ones: int, zeros: int) -> set[int]:
        """Take the features in turn, and cut each box so far to every interval that keeps the points answered 1."""
        found = {self.points.everything}
        for column in zip(*self.points.values, strict=True):
            sides = self.points.upper_sets(column)
            for box in list(found):
                lows = {box & side for side in sides if not ones & ~side}
                highs = {box & ~side for side in sides if not ones & side}
                self.points.budget.enumerate(len(sides) + len(lows) * len(highs), len(found), self.points.size)
                for low in lows:
                    self.points.listed(found, 0)
                    found.update(low & high for high in highs)
        return found


class Monotone(Class):
    """A model lists corners, and labels 1 the points at or above any corner, in each feature's direction."""

    parameters = "falling free"

    def __init__(self, points: Points, given: dict[str, Any]) -> None:
        super().__init__(points, given)
        self.above: list[Any] = [ge] * self.features  # for each feature, the comparison that means "at or above"
        for test, direction in ((le, "falling"), (eq, "free")):
            if direction not in given:
                continue
            for name in given[direction].split("|"):
                points.budget.check_time()
                named = [x == name or x.startswith(f"[{name}=") for x in points.names]
                demand(any(named), f"the {direction} {name[:30]!r} is no feature")
                for feature in members(mask(named)):
                    demand(self.above[feature] in (ge, test), "a feature has two directions")
                    self.above[feature] = test
        self.below = [{ge: le, le: ge, eq: eq}[test] for test in self.above]

    def _cone(self, corner: Iterable[Fraction], tests: list[Any]) -> int:
        """The points at or above a corner if `tests` is `self.above`, and at or below it if `self.below`."""
        cone = self.points.everything
        for feature, (test, value) in enumerate(zip(tests, corner, strict=True)):
            cone &= self.points.where(feature, test, value)
        return cone

    def labeling(self, model: Any) -> int:
        return _union(self._cone(map(number, corner), self.above) for corner in model)

    @cached_property
    def _cones(self) -> list[list[int]]:
        """For each point, the points at or above it. Then the same for those at or below it."""
        points = self.points
        points.listed([], 2 * self.features * points.size**2)
        corners = [[Fraction(value, points.scale) for value in x] for x in points.values]
        return [[self._cone(corner, tests) for corner in corners] for tests in (self.above, self.below)]

    def labelings(self, ones: int, zeros: int) -> list[int]:
        """Branch on an unlabelled point: either all points above it are 1, or all points below it are 0.

        The 1s stay closed upwards and the 0s downwards, so neither branch can meet a label of the other kind.
        """
        points = self.points
        found: list[int] = []
        up, down = self._cones
        ones = _union(up[point] for point in members(ones))
        zeros = _union(down[point] for point in members(zeros))
        stack = [] if ones & zeros else [(ones, zeros)]
        while stack:
            points.listed(found, 5)
            ones, zeros = stack.pop()
            unlabelled = points.everything ^ ones ^ zeros
            if unlabelled:
                point = unlabelled.bit_length() - 1
                stack.append((ones | up[point], zeros))
                stack.append((ones, zeros | down[point]))
            else:
                found.append(ones)
        return found

    def forbids(self, cut: Cut) -> bool:
        """A cut is a point with the label 1, and then a point at or above it with the label 0."""
        (low, one), (high, zero) = cut
        pairs = zip(self.above, self.points.values[high], self.points.values[low], strict=True)
        return one > 0 > zero and all(test(a, b) for test, a, b in pairs)


class Linear(Class):
    """A model is [weights, threshold], and labels 1 the points where Σ weight·feature ≥ threshold."""

    def vectors(self) -> list[Vector]:
        """The points as vectors on which the hypotheses are the signs of homogeneous linear functions."""
        return [(1, *x) for x in self.points.values]

    def labeling(self, model: Any) -> int:
        weights, threshold = model
        demand(len(weights) == self.features and all(type(each) is int for each in weights), "it needs whole weights")
        least = math.ceil(number(threshold) * self.points.scale)
        return mask(sum(map(mul, weights, x)) >= least for x in self.points.values)

    def labelings(self, ones: int, zeros: int) -> set[int]:
        vectors = self.vectors()
        if self.points.size > 400:  # charge an estimate first, to give up at once on a hopeless enumeration
            self.points.budget.enumerate(self.points.size ** min(3, len(vectors[0])) * 5)
        return self._cells(dict(enumerate(vectors)), -1)

    def _cells(self, vectors: dict[int, Vector], after: int) -> set[int]:
        """The labelings of the cells of a hyperplane arrangement, where each point's vector is the normal of a plane.

        Every cell has a facet on the plane of some point, and that facet is a cell of the arrangement within the plane,
        in one dimension fewer. So recurse into each plane, and extend each of its cells to both sides.

        It is enough to reach a cell through the facet with the lowest point. That facet's own facets lie on the cell's
        other planes, so the recursion needs only the points above `after`.
        """
        found: set[int] = set() if vectors else {0}
        tried = 0  # the points whose plane has been entered
        for point, normal in vectors.items():
            if point <= after or tried >> point & 1:
                continue
            self.points.listed(found, len(vectors) * (3 + len(normal)))
            axis = next(axis for axis, entry in enumerate(normal) if entry)
            pivot = normal[axis]
            sign = 1 if pivot > 0 else -1
            along = against = 0  # the points with this same plane, by whether their vector points as `normal` does
            rest = {}  # the other points, with their vectors restricted to the plane
            for other, vector in vectors.items():
                within = [a * pivot - b * vector[axis] for a, b in zip(vector, normal, strict=True)]
                divisor = sign * math.gcd(*within)
                if divisor:
                    rest[other] = tuple(entry // divisor for entry in within)
                elif vector[axis] * pivot > 0:
                    along |= 1 << other
                else:
                    against |= 1 << other
            tried |= along | against
            found.update(facet | side for facet in self._cells(rest, point) for side in (along, against))
        return found

    def forbids(self, cut: Cut) -> bool:
        """Check that the multipliers are a Farkas certificate: Σ multiplier·(1, x) = 0.

        If a model gave these labels, multiplier·(score − threshold) would be at least 0 for each label 1, and above 0
        for each label 0. The multipliers sum to 0, so some label is 0 and the terms have a positive sum. But the
        equation makes that sum 0.
        """
        values = self.points.values
        for feature in range(self.features):
            self.points.budget.check_time()
            if sum(multiplier * values[point][feature] for point, multiplier in cut):
                return False
        return not sum(multiplier for _, multiplier in cut)


class Scorecard(Linear):
    """A linear model whose weights are at most `max_weight` in absolute value."""

    parameters = "max_weight"

    def labeling(self, model: Any) -> int:
        demand(max(map(abs, model[0])) <= whole(self.given["max_weight"]), "a weight is too large")
        return super().labeling(model)

    def labelings(self, ones: int, zeros: int) -> set[int]:
        most = whole(self.given["max_weight"], 1001)
        found: set[int] = set()
        self.points.listed(found, (2 * most + 1) ** self.features * self.points.size * 4)
        for weights in product(range(-most, most + 1), repeat=self.features):
            sides = self.points.upper_sets([sum(map(mul, weights, x)) for x in self.points.values])
            found.update(side for side in sides if side & ones == ones and not side & zeros)
            self.points.listed(found, 0)
        return found


class Additive(Linear):
    """A model is [steps, threshold], and a step [feature, value, weight] adds its weight from that value on."""

    def vectors(self) -> list[Vector]:
        """An indicator for each value of each feature. An additive model is a linear function of these."""
        values = sorted({pair for x in self.points.values for pair in enumerate(x)})
        self.points.listed((), 10 * len(values) * self.points.size)
        return [tuple(int(x[j] == value) for j, value in values) for x in self.points.values]

    def labeling(self, model: Any) -> int:
        steps, threshold = model
        scores = [Fraction(0)] * self.points.size
        for feature, value, weight in steps:
            for point in members(self.points.where(whole(feature, self.features), ge, number(value))):
                scores[point] += number(weight)
            self.points.budget.check_time()
        return mask(score >= number(threshold) for score in scores)

    def forbids(self, cut: Cut) -> bool:
        """The linear class's Farkas condition on the indicators: the multipliers sum to 0 on each feature's value."""
        sums = Counter[tuple[int, int]]()
        for point, multiplier in cut:
            self.points.budget.check_time()
            sums.update(dict.fromkeys(enumerate(self.points.values[point]), multiplier))
        return not any(sums.values())


CLASSES = {
    each.__name__.lower(): each
    for each in (Table, Dictionary, Tree, Stumps, Boxes, Monotone, Linear, Scorecard, Additive)
}
