"""Check a proof that a linear sum of 0/1 variables is at most some number, given some forbidden partial assignments.

A proof is a tree in preorder: a row to branch on, then the subtrees for 0 and for 1. Each leaf is a Lagrangian bound.
An allowed assignment differs from each forbidden one in at least one variable, so adding weight · (the number of
variables that differ − 1) never lowers its sum if the weight is not negative. The leaf holds if this relaxed sum keeps
the limit even when every free variable takes its better value. The leaves of a complete tree cover all assignments.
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
    """Reject unless the tree proves Σ slopes[point]·x[point] ≤ most, for all allowed x that agree with `fixed`.

    A leaf's multipliers are weight · scale / unit. `fixed` is changed during the walk, and is as before on success.
    """

    def best(point: int, slope: int) -> int:
        return slope * fixed[point] if point in fixed else max(slope, 0)

    ceiling = sum(map(best, range(len(slopes)), slopes))  # the greatest sum at this node, if nothing is forbidden
    path: list[int] = []  # the points branched on, from the root to the current node
    done = False
    for step in tree:
        instance.budget.check_time()
        demand(not done, "a proof goes on after its last leaf")
        if not isinstance(step, list):  # a branch: enter its subtree for 0
            point = instance.point(step)
            demand(point not in fixed, "a proof branches on a point twice")
            path.append(point)
            fixed[point] = 0
            ceiling -= max(slopes[point], 0)
            continue

        # A leaf. Everything is multiplied by its unit, to stay in integers.
        unit, weights = step
        total = ceiling * whole(unit)
        shifts = Counter[int]()  # what the multipliers add to each slope
        for index, written in weights:
            instance.budget.check_time()
            weight = whole(written) * scale
            total -= weight
            for point, value in forbidden(index):
                if value:  # the variable differs by 1 − x
                    total += weight
                    shifts[point] -= weight
                else:  # the variable differs by x
                    shifts[point] += weight
        total += sum(best(x, slopes[x] * unit + shift) - best(x, slopes[x] * unit) for x, shift in shifts.items())
        # The true sum is an integer, so a bound below most + 1 is enough.
        demand(unit > 0 and total < (most + 1) * unit, "a leaf of a proof does not give its bound")

        # Backtrack to the deepest branch that is still at 0, and enter its subtree for 1.
        while path and fixed[path[-1]] == 1:
            point = path.pop()
            del fixed[point]
            ceiling -= min(slopes[point], 0)
        done = not path
        if path:
            fixed[path[-1]] = 1
            ceiling += slopes[path[-1]]
    demand(done, "a proof is cut off")
