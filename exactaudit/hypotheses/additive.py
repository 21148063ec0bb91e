"""Additive models Σ fⱼ(xⱼ) ≥ b, for arbitrary functions fⱼ: a binned scorecard, a GAM, or boosted stumps.

On the values in a pool, any function of one feature is a constant plus a weighted sum of indicators [x ≥ v]. So these
models are the halfspaces on the indicators, and the `linear` package does all the work.
"""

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

Steps = tuple[tuple[int, Fraction], ...]  # for each indicator [x ≥ v], the position of the feature x, and v


@dataclass(frozen=True)
class Additive(HypothesisClass):
    """The halfspaces on the indicators [x ≥ v], for each feature x and each of its values v except the least."""

    kind: ClassVar[str] = "additive"

    def on(self, points: Points) -> Space:
        with loading():
            from exactaudit.hypotheses.linear.space import LinearSpace
        counts = points.ranks.max(axis=1)  # [feature] its number of indicators
        if counts.sum() > limits.FEATURES or counts.sum() * points.size > limits.CELLS:
            raise TooLarge(
                f"additive has a weight for each value, and takes at most {limits.FEATURES:,} of them and "
                f"{limits.CELLS:,} cells, but there are {counts.sum():,} on {points.size:,} points, most of them in "
                f"{str(points.inputs[counts.argmax()])!r}; put the features in the model's own bins"
            )
        steps = _steps(points)
        return LinearSpace(
            points,
            lifted=indicators(points, steps),
            lowered=lambda halfspace: Stepped(points.inputs, steps, halfspace),
        )


def _steps(points: Points) -> Steps:
    steps: list[tuple[int, Fraction]] = []
    for feature, column in enumerate(points.columns):
        _, point_of_value = np.unique(column.codes, return_index=True)  # in rising order of value
        steps += [(feature, column[point]) for point in point_of_value[1:]]
    return tuple(steps)


def _or_placeholder(steps: Steps) -> Steps:
    """If every feature is constant there are no steps, but a halfspace still needs one column."""
    return steps or ((0, Fraction(0)),)


def indicators(points: Points, steps: Steps) -> Points:
    """The same points, with a 0/1 feature for each step."""
    columns = []
    for feature, value in _or_placeholder(steps):
        column = points.columns[feature]
        is_one_hot = column.input.value is not None  # such an input is already named as an indicator
        name = column.input if is_one_hot else Input(f"[{column.input} ≥ {decimal_text(value)}]")
        columns.append(Numbers(name, column.at_least(value).astype(np.int64)))
    return Points(tuple(columns), points.size)


@dataclass(frozen=True)
class Stepped(Classifier):
    """An additive model, as a halfspace on the indicators of its steps."""

    steps: Steps
    card: Classifier  # the halfspace

    def labels(self, points: Points) -> Array:
        return self.card.labels(indicators(points, self.steps))

    def to_json(self) -> Any:
        weights, threshold = self.card.to_json()
        weighted_steps = zip(_or_placeholder(self.steps), weights, strict=True)
        return [[[feature, str(value), weight] for (feature, value), weight in weighted_steps if weight], threshold]

    def __str__(self) -> str:
        return str(self.card)
