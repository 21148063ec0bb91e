"""What is left to find out about a class of upper sets, such as `monotone`, when the question is an estimate.

A point is *decided* if the answers force its label. The decided points add the same amount to every hypothesis's score,
and the other points may take any labels that are closed upward. So the undecided points, with their order and their
weights, are a problem of their own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.oracle.problem import Problem
from exactaudit.problem.objective import Answers
from exactaudit.problem.protocol import PartialOrder

EXACT_BITS = 51  # sums of weights stay below this, so that they and their differences are exact in floats


class Undecided(NamedTuple):
    """The points are numbered in lexicographic order, so each comes before all those above it."""

    points: Array  # [point] its number in the problem
    coordinates: Array  # [point, coordinate] without those on which all these points agree
    decided: Array  # [label, point, word] the points whose label follows from this answer
    weights: Array  # [axis, point] whole numbers as floats
    tolerances: Array  # [axis] a range of weights within this is also within the question's tolerance


def undecided(order: PartialOrder, answers: Answers, coefficients: Array, tolerances: Sequence[int]) -> Undecided:
    """`coefficients` is [axis, point]. Those that are too long are rounded, and the tolerance pays for the error."""
    size = len(order.coordinates)
    points = np.flatnonzero(~bits.to_flags(order.forced(answers).asked, size))
    points = points[np.lexsort(order.coordinates[points].T[::-1])]
    decided = np.empty((2, len(points), bits.words_for(len(points))), bits.WORD)
    for chunk in bits.chunks(len(points), size):
        for label in (0, 1):
            decided[label, chunk] = bits.pack(bits.unpack(order.decided[label, points[chunk]], size)[:, points])
    spend(100_000 + 4 * size * len(points))
    weights, rounded_tolerances = [], []
    for line, tolerance in zip(coefficients[:, points], tolerances, strict=True):
        shift = max(0, int(abs(line).sum()).bit_length() - EXACT_BITS)
        weights.append(np.sign(line) * -(-abs(line) >> shift))  # away from 0, so a range of 0 is exact
        rounded_tolerances.append(max(0, (tolerance >> shift) - len(points)) if shift else tolerance)
    coordinates = order.coordinates[points]
    varies = (coordinates != coordinates[:1]).any(axis=0)
    coordinates = np.ascontiguousarray(coordinates[:, varies] if varies.any() else coordinates[:, :1], np.int64)
    return Undecided(points, coordinates, decided, np.array(weights, float), np.array(rounded_tolerances, float))


def undecided_of(problem: Problem, answers: Answers) -> Undecided | None:
    """None unless the class is one of upper sets, and the scores are sums over the points."""
    order = problem.space.partial_order()
    if order is None or problem.score_coefficients is None:
        return None
    return undecided(order, answers, problem.score_coefficients, problem.question.tolerances)


def any_undecided() -> Undecided:
    """An example for a signature."""
    return Undecided(
        np.zeros(1, np.int64), np.zeros((2, 2), np.int64), np.zeros((2, 2, 2), np.uint64), np.zeros((2, 2)), np.zeros(1)
    )
