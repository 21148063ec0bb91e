"""Reading a whole strategy out of the compiled search, which knows only the best query at each node."""

from collections.abc import Callable, Sequence

from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.minimax.average.targets import Subset, Targets
from exactaudit.minimax.tree import LEAF, Branch, Node


def best_strategy(
    targets: Targets, weights: Array, options: Callable[[Subset], Sequence[int]], deadline: Deadline
) -> tuple[int, Node]:
    """The least total in exact arithmetic, and its strategy, if each unsettled node must ask one of its options.

    This is a memoised recursion on an explicit stack. An unsettled node comes to the top twice: first to push the sides
    of its options, and then to choose among the options. A node's key is the bytes of its members.
    """
    solved: dict[bytes, tuple[int, Node]] = {}
    expanded: dict[bytes, list[tuple[int, bytes, bytes]]] = {}  # each option, with the keys of its sides
    stack = [targets.everyone]
    while stack:
        deadline.check()
        subset = stack[-1]
        key = subset.members.tobytes()
        if key in solved:
            stack.pop()
        elif key in expanded:
            total, query, zero, one = min(
                (solved[zero][0] + solved[one][0], query, zero, one) for query, zero, one in expanded.pop(key)
            )
            mass = int(weights[subset.members].sum())
            solved[key] = mass + total, Branch(targets.points[query], solved[zero][1], solved[one][1])
        elif targets.settled(subset):
            solved[key] = 0, LEAF
        else:
            expanded[key] = []
            for query in options(subset):
                no, yes = targets.sides(subset, query)
                expanded[key].append((query, no.members.tobytes(), yes.members.tobytes()))
                stack += [no, yes]
    return solved[targets.everyone.members.tobytes()]
