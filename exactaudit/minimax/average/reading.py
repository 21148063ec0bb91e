"""Reading a whole strategy out of the compiled search, which knows only the best query at each node."""

from collections.abc import Callable, Sequence

from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.minimax.average.targets import Subset, Targets
from exactaudit.minimax.tree import LEAF, Branch, Node


def best_strategy(
    targets: Targets, weights: Array, options: Callable[[Subset], Sequence[int]], deadline: Deadline
) -> tuple[int, Node]:
    """The least total in exact arithmetic, and its strategy, if each unsettled node must ask one of its options."""
    found, tried = dict[bytes, tuple[int, Node]](), dict[bytes, list[tuple[int, list[bytes]]]]()
    stack = [targets.everyone]
    while stack:
        deadline.check()
        if (key := (subset := stack[-1]).members.tobytes()) in found:
            stack.pop()
        elif key in tried:
            total, query, zero, one = min(
                (found[zero][0] + found[one][0], query, zero, one) for query, (zero, one) in tried.pop(key)
            )
            strategy = Branch(targets.points[query], found[zero][1], found[one][1])
            found[key] = total + int(weights[subset.members].sum()), strategy
        elif targets.settled(subset):
            found[key] = 0, LEAF
        else:
            splits = [(query, targets.sides(subset, query)) for query in options(subset)]
            tried[key] = [(query, [side.members.tobytes() for side in sides]) for query, sides in splits]
            stack += [side for _, sides in splits for side in sides]
    return found[key]
