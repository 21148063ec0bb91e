"""A threshold on a sum of one free function of each feature: a binned scorecard, a GAM, or boosted stumps."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from exactaudit import limits
from exactaudit.bits import Array
from exactaudit.deadline import loading
from exactaudit.errors import TooLarge
from exactaudit.exact import decimal_text
from exactaudit.problem.features import Input, Numbers, Points
from exactaudit.problem.protocol import Classifier, HypothesisClass, Space

Steps = tuple[tuple[int, Fraction], ...]  # an input, and a value from which its score may change


@dataclass(frozen=True)
class Additive(HypothesisClass):
    """These are the halfspaces on the tests x ≥ v, for each feature x and each of its values v but the least."""

    kind: ClassVar[str] = "additive"

    def on(self, points: Points) -> Space:
        with loading():
            from exactaudit.hypotheses.linear.space import LinearSpace
        counts = points.ranks.max(axis=1)
        if counts.sum() > limits.FEATURES or counts.sum() * points.size > limits.CELLS:
            raise TooLarge(
                f"additive has a weight for each value, and takes at most {limits.FEATURES:,} of them and "
                f"{limits.CELLS:,} cells, but there are {counts.sum():,} on {points.size:,} points, most of them in "
                f"{str(points.inputs[counts.argmax()])!r}; put the features in the model's own bins"
            )
        steps = tuple(
            (place, column[point])
            for place, column in enumerate(points.columns)
            for point in np.unique(column.codes, return_index=True)[1][1:]
        )
        return LinearSpace(points, indicators(points, steps), lambda card: Stepped(points.inputs, steps, card))


def indicators(points: Points, steps: Steps) -> Points:
    def name(one: Input, value: Fraction) -> Input:
        return one if one.value is not None else Input(f"[{one} ≥ {decimal_text(value)}]")

    tests = ((points.columns[place], value) for place, value in steps or ((0, Fraction(0)),))
    return Points(tuple(Numbers(name(x.input, v), x.at_least(v).astype(np.int64)) for x, v in tests), points.size)


@dataclass(frozen=True)
class Stepped(Classifier):
    steps: Steps
    card: Classifier  # on the indicators

    def labels(self, points: Points) -> Array:
        return self.card.labels(indicators(points, self.steps))

    def to_json(self) -> Any:
        weights, threshold = self.card.to_json()
        steps = zip(self.steps or ((0, 0),), weights, strict=True)
        return [[[place, str(value), weight] for (place, value), weight in steps if weight], threshold]

    def __str__(self) -> str:
        return str(self.card)
