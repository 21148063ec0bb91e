"""The hypothesis classes. A labeling, or any set of points, is an integer whose bit i stands for point i."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate, combinations, product
from operator import and_, eq, ge, le, mul, or_
from typing import Any

from .reading import Budget, TooMany, demand, keys, number, whole

Vector = tuple[int, ...]
Cut = list[tuple[int, int]]  # points with multipliers, which are above 0 for the label 1 and below 0 for the label 0


def mask(flags: Iterable[object]) -> int:
    return int("0" + "".join("1" if flag else "0" for flag in flags)[::-1], 2)


def members(points: int) -> list[int]:
    return [point for point, digit in enumerate(bin(points)[:1:-1]) if digit == "1"]


class Points:
    """The distinct rows of features, all multiplied by `scale` to make them whole."""

    def __init__(self, values: list[Vector], scale: int, names: list[str], budget: Budget) -> None:
        self.values, self.scale, self.names, self.budget = values, scale, names, budget
        self.size, self.everything = len(values), (1 << len(values)) - 1
        self.where = lru_cache(10**9 // (self.size + 1000))(self._where)

    def _where(self, feature: int, test: Any, value: Fraction) -> int:
        self.budget.look()
        over, under = (value * self.scale).as_integer_ratio()
        return mask(test(x[feature] * under, over) for x in self.values)

    def upper_sets(self, scores: Sequence[int]) -> list[int]:
        """For every threshold, the points with a score at or above it."""
        self.budget.enumerate(3 * self.size, self.size, self.size)
        levels = dict.fromkeys(sorted(scores, reverse=True), 0)
        for point, score in enumerate(scores):
            levels[score] |= 1 << point
        return list(accumulate(levels.values(), or_, initial=0))

    def listed(self, found: Any, steps: int) -> None:
        self.budget.enumerate(steps, len(found), self.size)


class Class:
    parameters = ""

    def __init__(self, points: Points, given: dict[str, Any]) -> None:
        self.points, self.given, self.features = points, keys(given, f"kind {self.parameters}"), len(points.names)

    def labeling(self, model: Any) -> int:
        """Of a model, which is rejected unless it is in the class."""
        raise NotImplementedError

    def labelings(self, ones: int, zeros: int) -> Iterable[int]:
        """Labelings of the class: all that give these answers, and maybe others."""
        raise TooMany

    def forbids(self, cut: Cut) -> bool:
        """Whether the multipliers show that no hypothesis gives these labels."""
        return False


class Table(Class):
    """A point's values are its labels under each hypothesis."""

    parameters = "labelings mu names prior"

    def labeling(self, model: Any) -> int:
        self.points.budget.look()
        index = whole(model, len(self.given["labelings"]))
        return mask(x[index] for x in self.points.values)

    def labelings(self, ones: int, zeros: int) -> list[int]:
        return list(map(self.labeling, range(len(self.given["labelings"]))))


class Dictionary(Class):
    """1 on a few points. A model lists them."""

    parameters = "max_positives"

    @property
    def most(self) -> int:
        return whole(self.given.get("max_positives", self.points.size))

    def labeling(self, model: Any) -> int:
        demand(len(model) <= self.most, "it has too many positives")
        positives = {tuple(number(value) * self.points.scale for value in x) for x in model}
        return mask(x in positives for x in self.points.values)

    def labelings(self, ones: int, zeros: int) -> Iterator[int]:
        free, kept = members(self.points.everything & ~ones & ~zeros), 0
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
        return self.labeling(above, depth + 1) & side | self.labeling(below, depth + 1) & ~side

    def labelings(self, ones: int, zeros: int) -> set[int]:
        splits = [side for column in zip(*self.points.values, strict=True) for side in self.points.upper_sets(column)]

        def trees(part: int, depth: int) -> set[int]:
            """The labelings of a part of the points that give its answers."""
            found = {each for each, wrong in ((0, ones), (part, zeros)) if not part & wrong}
            self.points.listed(splits, depth and 5 * len(splits))
            for side in {part & split for split in splits} - {0, part} if depth else ():
                above = deeper(side, depth - 1)
                below = above and deeper(part ^ side, depth - 1)
                if (count := len(above) * len(below)) > 100:
                    self.points.budget.enumerate(count, count + len(found), self.points.size)
                found.update(one | other for one in above for other in below)
            return found

        deeper = lru_cache(2_000)(trees)
        return trees(self.points.everything, self.depth)


class Stumps(Tree):
    parameters, depth = "", 1


class Boxes(Class):
    """A model is null for the empty box, or [low, high] for each feature."""

    def labeling(self, model: Any) -> int:
        inside, where = self.points.everything, self.points.where
        for feature, (low, high) in zip(range(self.features), model, strict=True) if model is not None else ():
            inside &= where(feature, ge, number(low)) & where(feature, le, number(high))
        return 0 if model is None else inside

    def labelings(self, ones: int, zeros: int) -> set[int]:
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
    """A model lists corners. It is 1 at or above any of them."""

    parameters = "falling free"

    def __init__(self, points: Points, given: dict[str, Any]) -> None:
        super().__init__(points, given)
        self.above: list[Any] = [ge] * self.features
        for test, direction in ((le, "falling"), (eq, "free")):
            for name in given[direction].split("|") if direction in given else ():
                points.budget.look()
                named = [x == name or x.startswith(f"[{name}=") for x in points.names]
                demand(any(named), f"the {direction} {name[:30]!r} is no feature")
                for feature in members(mask(named)):
                    demand(self.above[feature] in (ge, test), "a feature has two directions")
                    self.above[feature] = test
        self.below = [{ge: le, le: ge, eq: eq}[test] for test in self.above]

    def _cone(self, corner: Iterable[Fraction], tests: list[Any]) -> int:
        pairs = enumerate(zip(tests, corner, strict=True))
        return list(accumulate((self.points.where(j, test, value) for j, (test, value) in pairs), and_))[-1]

    def labeling(self, model: Any) -> int:
        return max(accumulate((self._cone(map(number, corner), self.above) for corner in model), or_, initial=0))

    def labelings(self, ones: int, zeros: int) -> list[int]:
        """Label a point, and with it all above it or all below it. That never meets a label of the other kind."""
        points, found, answered = self.points, list[int](), (members(ones), members(zeros))
        points.listed(found, 2 * self.features * points.size**2)
        corners = [[Fraction(value, points.scale) for value in x] for x in points.values]
        up, down = ([self._cone(corner, tests) for corner in corners] for tests in (self.above, self.below))
        ones, zeros = (
            max(accumulate((cones[x] for x in some), or_, initial=0))
            for cones, some in zip((up, down), answered, strict=True)
        )
        stack = [] if ones & zeros else [(ones, zeros)]
        while stack:
            points.listed(found, 5)
            ones, zeros = stack.pop()
            if (point := (points.everything ^ ones ^ zeros).bit_length() - 1) < 0:
                found.append(ones)
            else:
                stack += (ones | up[point], zeros), (ones, zeros | down[point])
        return found

    def forbids(self, cut: Cut) -> bool:
        (low, one), (high, zero) = cut
        pairs = zip(self.above, self.points.values[high], self.points.values[low], strict=True)
        return one > 0 > zero and all(test(a, b) for test, a, b in pairs)


class Linear(Class):
    """A model is [weights, threshold]. It is 1 where the sum of weight times feature is at least that."""

    def vectors(self) -> list[Vector]:
        """On which the class is the signs of linear functions."""
        return [(1, *x) for x in self.points.values]

    def labeling(self, model: Any) -> int:
        weights, threshold = model
        demand(len(weights) == self.features and all(type(each) is int for each in weights), "it needs whole weights")
        least = math.ceil(number(threshold) * self.points.scale)
        return mask(sum(map(mul, weights, x)) >= least for x in self.points.values)

    def labelings(self, ones: int, zeros: int) -> set[int]:
        vectors = self.vectors()
        if self.points.size > 400:
            self.points.budget.enumerate(self.points.size ** min(3, len(vectors[0])) * 5)
        return self._cells(dict(enumerate(vectors)), -1)

    def _cells(self, vectors: dict[int, Vector], after: int) -> set[int]:
        """A labeling is a cell of the weights' space, which each point cuts in two by a plane. A cell has a wall on the
        plane of some point, and that wall is a cell within that plane, of one dimension fewer. Take the wall with the
        lowest point: its own walls lie on the cell's other walls, so from there on only later points need be tried."""
        found, tried = set[int]() if vectors else {0}, 0
        for point, normal in vectors.items():
            if point <= after or tried >> point & 1:
                continue
            self.points.listed(found, len(vectors) * (3 + len(normal)))
            axis = next(axis for axis, entry in enumerate(normal) if entry)
            pivot, along, against, rest = normal[axis], 0, 0, {}
            for other, vector in vectors.items():
                within = [a * pivot - b * vector[axis] for a, b in zip(vector, normal, strict=True)]
                if divisor := math.gcd(*within) * (1 if pivot > 0 else -1):
                    rest[other] = tuple(entry // divisor for entry in within)
                elif vector[axis] * pivot > 0:
                    along |= 1 << other
                else:
                    against |= 1 << other
            tried |= along | against
            found.update(wall | side for wall in self._cells(rest, point) for side in (along, against))
        return found

    def forbids(self, cut: Cut) -> bool:
        """Radon's partition. Under any model, multiplier times (score − threshold) is at least 0 for the label 1, and
        above 0 for the label 0. But these sum to 0, and as the multipliers do too, some label is 0."""
        values = self.points.values
        for feature in range(self.features):
            self.points.budget.look()
            if sum(multiplier * values[point][feature] for point, multiplier in cut):
                return False
        return not sum(multiplier for _, multiplier in cut)


class Scorecard(Linear):
    parameters = "max_weight"

    def labeling(self, model: Any) -> int:
        demand(max(map(abs, model[0])) <= whole(self.given["max_weight"]), "a weight is too large")
        return super().labeling(model)

    def labelings(self, ones: int, zeros: int) -> set[int]:
        most, found = whole(self.given["max_weight"], 1001), set[int]()
        self.points.listed(found, (2 * most + 1) ** self.features * self.points.size * 4)
        for weights in product(range(-most, most + 1), repeat=self.features):
            sides = self.points.upper_sets([sum(map(mul, weights, x)) for x in self.points.values])
            found.update(side for side in sides if side & ones == ones and not side & zeros)
            self.points.listed(found, 0)
        return found


class Additive(Linear):
    """A model is [steps, threshold], and a step [feature, value, weight] adds its weight from that value on."""

    def vectors(self) -> list[Vector]:
        values = sorted({pair for x in self.points.values for pair in enumerate(x)})
        self.points.listed((), 10 * len(values) * self.points.size)
        return [tuple(int(x[j] == value) for j, value in values) for x in self.points.values]

    def labeling(self, model: Any) -> int:
        (steps, threshold), scores = model, [Fraction(0)] * self.points.size
        for feature, value, weight in steps:
            for point in members(self.points.where(whole(feature, self.features), ge, number(value))):
                scores[point] += number(weight)
            self.points.budget.look()
        return mask(score >= number(threshold) for score in scores)

    def forbids(self, cut: Cut) -> bool:
        sums = Counter[tuple[int, int]]()
        for point, multiplier in cut:
            self.points.budget.look()
            sums.update(dict.fromkeys(enumerate(self.points.values[point]), multiplier))
        return not any(sums.values())


CLASSES = {
    each.__name__.lower(): each
    for each in (Table, Dictionary, Tree, Stumps, Boxes, Monotone, Linear, Scorecard, Additive)
}
