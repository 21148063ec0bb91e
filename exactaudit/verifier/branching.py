"""Proofs that a sum over 0/1 variables is at most some number, given that some sets of values are forbidden.

A proof is a tree in preorder: a row to branch on, then the subtrees for 0 and for 1. At a leaf, some forbidden sets
have weights. Of such a set, at least one variable has the other value. So adding weight times (the number that do,
less 1) never lowers the sum, and the leaf holds if even the best values of the free variables then keep the limit.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from .instance import Instance
from .reading import demand, whole

Forbidden = Callable[[Any], Sequence[tuple[int, int]]]  # from a set's number to its points and values


def check_tree(
    instance: Instance,
    tree: Any,
    slopes: Sequence[int],
    scale: int,
    most: int,
    fixed: dict[int, int],
    forbidden: Forbidden,
) -> None:
    """That the sum of slope times value is at most `most`. The weights are in units of `scale`."""

    def best(point: int, slope: int) -> int:
        return slope * fixed[point] if point in fixed else max(slope, 0)

    ceiling, path, done = sum(map(best, range(len(slopes)), slopes)), list[int](), False
    for step in tree:
        instance.budget.look()
        demand(not done, "a proof goes on after its last leaf")
        if not isinstance(step, list):
            demand((point := instance.point(step)) not in fixed, "a proof branches on a point twice")
            path.append(point)
            ceiling, fixed[point] = ceiling - max(slopes[point], 0), 0
            continue
        unit, weights = step
        total, shifts = ceiling * whole(unit), Counter[int]()
        for index, weight in weights:
            instance.budget.look()
            total -= (weight := whole(weight) * scale)
            for point, value in forbidden(index):
                total, shifts[point] = total + weight * value, shifts[point] + weight * (1 - 2 * value)
        total += sum(best(x, slopes[x] * unit + shift) - best(x, slopes[x] * unit) for x, shift in shifts.items())
        demand(unit > 0 and total < (most + 1) * unit, "a leaf of a proof does not give its bound")
        while path and fixed[path[-1]] == 1:
            ceiling -= min(slopes[path[-1]], 0)
            del fixed[path.pop()]
        if not (done := not path):
            ceiling, fixed[path[-1]] = ceiling + slopes[path[-1]], 1
    demand(done, "a proof is cut off")
