"""An enumerated version space, arranged for the searches for a mean. A *target* is one of its hypotheses."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from exactaudit import bits, exact, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, loading, spend
from exactaudit.errors import TooLarge
from exactaudit.minimax.tree import LEAF, Node
from exactaudit.oracle.problem import Problem

if TYPE_CHECKING:
    from exactaudit.minimax.lower.index import Index


class Subset(NamedTuple):
    """The targets that satisfy a path. A literal is 2·query + answer."""

    members: Array
    path: tuple[int, ...] = ()


class Targets:
    """Distinct hypotheses, sorted on the widest axis. A *query* stands for all the points that split them alike."""

    def __init__(self, rows: Array, scores: Array, problem: Problem) -> None:
        self.problem = problem
        axes = problem.question.unsettled_axes(scores) or [0]
        order = np.argsort(scores[:, axes[0]], kind="stable")
        self.rows = rows[order]
        self.scores = scores[order][:, axes]
        self.count = len(rows)
        self.tolerances = [problem.question.tolerances[axis] for axis in axes]
        self.everyone = Subset(np.arange(self.count))
        spend(self.count * (200 * len(axes) + problem.size))

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """Two arrays by [axis, target], of positions in the sorted scores of that axis.

        `ranks` has the first position of the target's own score. `beyond` has the first later position that conflicts
        with the target.
        """
        ranks, beyond = np.empty((2, *self.scores.T.shape), np.int32)
        for axis, (values, tolerance) in enumerate(zip(self.scores.T, self.tolerances, strict=True)):
            ordered = np.sort(values)
            ranks[axis] = np.searchsorted(ordered, values)
            beyond[axis] = np.searchsorted(ordered, values + min(tolerance, exact.width(values)), "right")
        return ranks, beyond

    def settled(self, subset: Subset) -> bool:
        """Whether no two targets of the subset conflict."""
        ranks, beyond = self.places
        return bool((ranks[:, subset.members].max(axis=1) < beyond[:, subset.members].min(axis=1)).all())

    @cached_property
    def points(self) -> list[int]:
        """[query] the point that it asks."""
        with loading():
            from exactaudit.bit_matrices import transposed
        points = bits.distinct_splits(transposed(self.rows, self.problem.size), self.count).tolist()
        if len(points) > limits.MEAN_QUERIES:
            raise TooLarge(f"a mean takes at most {limits.MEAN_QUERIES:,} points that split the class differently")
        return points

    @cached_property
    def answers(self) -> Array:
        """[target, word] a bit for each query."""
        size = self.problem.size
        parts = (bits.unpack(self.rows[chunk], size)[:, self.points] for chunk in bits.chunks(self.count, size))
        return np.vstack([bits.pack(part) for part in parts])

    def splitting(self, subset: Subset) -> list[int]:
        """One query for each distinct way to split the subset."""
        columns = bits.pack(bits.unpack(self.answers[subset.members], len(self.points)).T)
        spend(30_000 + len(subset.members) * len(self.points))
        return list(bits.distinct_splits(columns, len(subset.members)).tolist())

    def sides(self, subset: Subset, query: int) -> tuple[Subset, Subset]:
        """The parts of the subset that answer 0 and 1."""
        members, path = subset
        ones = self.answers[members, query >> 6] & np.uint64(1 << (query & 63)) != 0
        spend(4_000 + 10 * len(members))
        return Subset(members[~ones], (*path, 2 * query)), Subset(members[ones], (*path, 2 * query + 1))

    @cached_property
    def index(self) -> "Index":
        with loading():
            from exactaudit.minimax.lower.index import new_index
        return new_index(self.rows, self.scores, self.tolerances)

    @cached_property
    def mirror(self) -> Array | None:
        """[target] its mirror image, which gives the opposite answer to every query.

        None unless every target has an image and the images keep the conflicts. They do if, on each axis, they leave
        all scores as they are or reflect all scores about one value.
        """
        flipped = self.answers ^ bits.rows_of([(1 << len(self.points)) - 1], len(self.points))
        mirror = bits.first_alike(np.vstack((self.answers, flipped)))[self.count :]
        if (mirror >= self.count).any():
            return None
        for own, image in zip(self.scores.T, self.scores[mirror].T, strict=True):
            if not ((own == image).all() or exact.width(own + image) == 0):
                return None
        return mirror

    def queries(self, strategy: Node, deadline: Deadline) -> Array:
        """[target] the number of queries that the strategy asks of it."""
        asked = np.zeros(self.count, np.int64)
        stack = [(strategy, self.everyone.members, 0)]
        while stack:
            deadline.check()
            node, members, depth = stack.pop()
            spend(5_000 + 10 * len(members))
            if node is LEAF:
                asked[members] = depth
            elif len(members):
                ones = self.rows[members, node.point >> 6] & np.uint64(1 << (node.point & 63)) != 0
                stack.append((node.child(0), members[~ones], depth + 1))
                stack.append((node.child(1), members[ones], depth + 1))
        return asked
