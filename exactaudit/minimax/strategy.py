"""A strategy as users see it: a tree over the rows of their pool."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

from exactaudit import limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import InputError, TooLarge
from exactaudit.milp import Solver
from exactaudit.minimax.tree import LEAF, Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.instance import Instance
from exactaudit.problem.objective import Answers
from exactaudit.wording import show_count

if TYPE_CHECKING:
    import networkx

PRINTED_NODES = 2_000
CAPTION_WORK = 5.0  # for all the leaves of a tree that is printed or drawn. Beyond it, ranges are proved but not tight


class Subject:
    """What all the nodes of a result's strategies are about. It has an oracle only once a leaf needs a range."""

    def __init__(self, instance: Instance, row_of_point: Array) -> None:
        self.instance = instance
        self.row_of_point = row_of_point

    @cached_property
    def oracle(self) -> Oracle:
        return Oracle(Problem(self.instance), Solver())

    def __reduce__(self) -> tuple[Any, ...]:
        return Subject, (self.instance, self.row_of_point)


@dataclass(frozen=True, repr=False)
class Strategy:
    """A node of the tree. Ask the row `query`, and go on with `after(label)` until `query` is None."""

    _node: Node
    _subject: Subject = field(compare=False)
    _answers: Answers

    @property
    def query(self) -> int | None:
        return None if self._node is LEAF else int(self._subject.row_of_point[self._node.point])

    @property
    def depth(self) -> int:
        """The most queries that it can still ask."""
        return self._node.depth

    @property
    def size(self) -> int:
        """Its nodes, leaves included."""
        return self._node.size

    @property
    def interval(self) -> tuple[Fraction, Fraction] | None:
        """The exact range of μ after the answers that lead here, or None if no hypothesis gives them.

        With several gaps, it is a proved range of the disparity. This solves for both ends, with no time limit.
        """
        version_space = self._version_space(Deadline())
        version_space.solve_ranges([gap.form for gap in version_space.question.rates.gaps])
        return None if version_space.empty else version_space.question.headline(version_space)

    @property
    def verdict(self) -> str | None:
        """The verdict that holds for every hypothesis here, if the question has one and there is any."""
        version_space = self._version_space(Deadline())
        return version_space.question.verdict(version_space) if version_space.find_witness() else None

    def _version_space(self, deadline: Deadline) -> VersionSpace:
        return VersionSpace(self._subject.oracle, self._answers, deadline)

    def after(self, label: int) -> "Strategy":
        if self._node is LEAF or label not in (0, 1):
            raise InputError("a strategy goes on from a query, with the label 0 or 1")
        return replace(self, _node=self._node.child(int(label)), _answers=self._answers.plus(self._node.point, label))

    def follow(self, ask: Callable[[int], int]) -> "Strategy":
        """The leaf that is reached when `ask(row)` gives the labels."""
        node = self
        while (row := node.query) is not None:
            node = node.after(ask(row))
        return node

    def walk(self) -> Iterator[tuple[str, "Strategy"]]:
        """Every node in preorder, with the answers that lead to it as a string such as "01"."""
        if self.size > limits.STRATEGY_NODES:
            raise TooLarge(
                f"the strategy has {show_count(self.size)} nodes, "
                f"more than the {limits.STRATEGY_NODES:,} that can be written"
            )
        stack = [("", self)]
        while stack:
            path, node = stack.pop()
            yield path, node
            if node.query is not None:
                stack += [(path + str(label), node.after(label)) for label in (1, 0)]

    def caption(self, deadline: Deadline | None = None) -> str:
        """The query of an inner node, or what can be proved about a leaf before the deadline."""
        if (row := self.query) is None:
            return _conclusion(self._version_space(deadline or Deadline().within(CAPTION_WORK)))
        pool = self._subject.instance.pool
        return f"ask row {row}" + (f" (line {pool.lines[row]})" if pool and pool.lines is not None else "")

    def captions(self) -> Iterator[tuple[str, "Strategy", str]]:
        """`walk` with each node's caption. The leaves share a bounded amount of work."""
        budget, leaves = Deadline().within(CAPTION_WORK), (self.size + 1) // 2
        with suppress(DeadlinePassed):
            self._subject.oracle.short_list(budget.within(math.inf, 1 / 2))
        for path, node in self.walk():
            yield path, node, node.caption(budget.within(budget.work_left / max(1, leaves)))
            if node.query is None:
                leaves -= 1

    def to_networkx(self) -> "networkx.DiGraph":
        """Nodes are the paths of `walk`, with `query` and `label`; edges have `answer`."""
        import networkx

        graph = networkx.DiGraph()
        for path, node, caption in self.captions():
            graph.add_node(path, query=node.query, label=caption)
            if path:
                graph.add_edge(path[:-1], path, answer=int(path[-1]))
        return graph

    def __str__(self) -> str:
        if self.size > PRINTED_NODES:
            return f"{self!r}: too large to print, so walk it with .after(label)"
        lines = []
        for path, _, caption in self.captions():
            answer = f"  {path[-1]}: " if path else ""
            lines.append("    " * (len(path) - 1) + answer + caption)
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Strategy of depth {self.depth} with {show_count(self.size)} nodes>"


def _conclusion(leaf: VersionSpace) -> str:
    """The verdict at a leaf, or else the range of its μ. A range that is only an outer bound says so."""
    question = leaf.question
    if leaf.find_witness() and (verdict := question.verdict(leaf)):
        return verdict
    is_exact = leaf.solve_ranges([gap.form for gap in question.rates.gaps])
    if leaf.empty:
        return "no hypothesis"
    interval = question.headline(leaf)
    are_short = all(len(str(end)) <= 6 or end.denominator == 1 for end in interval)
    low, high = (str(end) if are_short or abs(end) > 1e300 else f"{float(end):.4g}" for end in interval)
    if not is_exact:
        return f"settled, with {question.headline_name} somewhere in [{low}, {high}]"
    if interval.width == 0:
        return f"{question.headline_name} = {low}"
    return f"{question.headline_name} in [{low}, {high}]"
