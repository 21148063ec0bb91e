"""The decision problem "is Cost at most d?" as one MILP, for export. The package's own search is far quicker."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np

from exactaudit import limits
from exactaudit.bits import Array
from exactaudit.errors import TooLarge
from exactaudit.milp import Model


def strategy_model(labels: Array, scores: Array, tolerances: Sequence[int], depth: int) -> Model:
    """A MILP that is feasible exactly when a strategy of this depth settles these hypotheses.

    `labels` is [hypothesis, point], and `scores` is [hypothesis, axis]. The tree is complete, and node k has the
    children 2k + 1 and 2k + 2 for the answers 0 and 1. Each inner node asks one point, and those choices are the first
    variables. Each leaf chooses on each axis a *window*: an interval of scores as wide as the tolerance. Each
    hypothesis sends a unit of flow from the root along its own answers, and its scores must lie in the windows of the
    leaf that the flow reaches.
    """
    if depth > 30 or labels.size << depth > limits.MODEL_TERMS:
        raise TooLarge(
            f"the MILP would have over {limits.MODEL_TERMS:,} coefficients; take fewer hypotheses or queries"
        )
    model = Model()
    inner = (1 << depth) - 1  # the number of inner nodes
    asks = [_one_of(model, labels.shape[1]) for _ in range(inner)]
    starts = [
        _window_starts(sorted(set(axis_scores)), tolerance)
        for axis_scores, tolerance in zip(scores.T.tolist(), tolerances, strict=True)
    ]
    windows = [[_one_of(model, len(each)) for each in starts] for _ in range(inner + 1)]  # [leaf][axis][window]
    for own_labels, own_scores in zip(labels, scores.tolist(), strict=True):
        flow = model.variables(2 * inner + 1)
        sides = [np.flatnonzero(own_labels == label).tolist() for label in (0, 1)]
        model.fix(flow[0], 1)
        for node, asked in enumerate(asks):
            children = flow[2 * node + 1 : 2 * node + 3]
            model.add({flow[node]: -1, **dict.fromkeys(children, 1)}, low=0, high=0)
            for child, points in zip(children, sides, strict=True):
                model.add({child: 1, **{asked[point]: -1 for point in points}}, high=0)
        for axis, (score, tolerance) in enumerate(zip(own_scores, tolerances, strict=True)):
            holding = slice(bisect_left(starts[axis], score - tolerance), bisect_right(starts[axis], score))
            for leaf, chosen in zip(flow[inner:], windows, strict=True):
                model.add({leaf: 1, **dict.fromkeys(chosen[axis][holding], -1)}, high=0)
    return model


def _one_of(model: Model, count: int) -> range:
    """Add binary variables of which exactly one is 1."""
    variables = model.variables(count)
    model.add(dict.fromkeys(variables, 1), low=1, high=1)
    return variables


def _window_starts(levels: list[int], tolerance: int) -> list[int]:
    """The lowest score of each maximal window, given the distinct scores in rising order."""
    by_end = {bisect_right(levels, level + tolerance): level for level in reversed(levels)}
    return sorted(by_end.values())
