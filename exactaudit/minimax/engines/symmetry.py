"""Refuting a listed class up to its symmetries.

A *literal* is a query with an answer, numbered 2·query + answer. A symmetry permutes the literals and the hypotheses so
that each hypothesis keeps its literals, and each pair its conflict. So it carries a node to one of the same Cost. The
top of the search meets each such family of nodes once, and the kernel decides those near the leaves.
"""

import logging
from contextlib import suppress
from importlib.util import find_spec

import numpy as np

from exactaudit import bits
from exactaudit.bit_matrices import transposed
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, loading, spend
from exactaudit.minimax.kernel.search import Search
from exactaudit.minimax.kernel.tables import lay_out
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import Node
from exactaudit.oracle.problem import Problem
from exactaudit.specifying.listed import Listed

MOST_QUERIES, MOST_EDGES = 256, 1_500_000  # for the graph whose automorphisms are sought, which cannot be interrupted
LEAST_ORDER = 16  # a smaller group gains less than the kernel's lemmas lose
MOST_IMAGES = 4_000_000  # symmetries times literals. Any part of a larger group is still sound, and merges fewer nodes
KERNEL_DEPTH, KERNEL_WORK = 7, 0.02  # a node with at most this depth left goes to the kernel first, for so long
BYTES_PER_EDGE, EDGE_WORK = 150, 5e-7
NO_IGRAPH = (
    "This class looks symmetric, and the search could use that to prove its lower bound much sooner. That needs "
    'igraph, which is under the GPL. Add it from the exactaudit checkout with: pip install ".[symmetry]"'
)


def _literals(listed: Listed, most_edges: int) -> Array | None:
    """[literal] the hypotheses that hold it. None if there are too many, or they are plainly not symmetric."""
    if (hypotheses := len(listed.rows)) * listed.size > 8 * most_edges:
        return None
    columns = bits.splits(transposed(listed.rows, listed.size), hypotheses)
    columns = columns[bits.distinct_splits(columns, hypotheses)]
    if len(columns) > MOST_QUERIES or len(columns) * hypotheses > most_edges:
        return None
    literals = np.repeat(columns, 2, axis=0)
    literals[::2] ^= bits.rows_of([(1 << hypotheses) - 1], hypotheses)
    # A symmetry keeps how many hypotheses a literal shares with each other one. Most classes only have complements.
    profiles = np.sort([np.bitwise_count(literals & each).sum(axis=1) for each in literals], axis=1)
    return literals if 3 * len(np.unique(profiles, axis=0)) <= len(literals) else None


def _generators(listed: Listed, literals: Array) -> list[list[int]]:
    """A hypothesis is joined to its literals and to its score. If all scores conflict, they may trade places."""
    with loading():
        import igraph
    count, hypotheses = len(literals), len(listed.rows)
    rises = np.concatenate(([True], listed.values[1:] != listed.values[:-1]))
    starts = np.flatnonzero(rises)
    all_conflict = (listed.beyond[starts] == np.append(starts[1:], hypotheses)).all()
    edges = np.vstack(
        (
            np.argwhere(bits.unpack(literals, hypotheses)) + np.array([0, count]),
            np.arange(count).reshape(-1, 2),
            count + np.column_stack((np.arange(hypotheses), hypotheses + np.cumsum(rises) - 1)),
        )
    )
    colours = [0] * count + [1] * hypotheses + [2 + (0 if all_conflict else level) for level in range(len(starts))]
    spend(1_500 * len(edges))
    return [each[:count] for each in igraph.Graph(len(colours), edges).automorphism_group(color=colours)]


def _group(generators: list[list[int]], count: int) -> Array:
    """[symmetry, literal] its image."""
    found = newest = np.arange(count, dtype=np.uint16)[None]
    while len(newest) and generators and found.size < MOST_IMAGES:
        both = np.vstack([found, *(np.array(each, np.uint16)[newest[: MOST_IMAGES // count]] for each in generators)])
        spend(15 * both.size)
        found, newest = (distinct := both[bits.first_of_each(both)]), distinct[len(found) :]
    return found[: MOST_IMAGES // count]


class SymmetricSearch:
    def __init__(self, rows: Array, scores: Array, problem: Problem, settings: Settings) -> None:
        """For a question with one axis, by which the rows are sorted."""
        self.listed = Listed(rows, scores[:, 0], problem.size, *problem.question.tolerances)
        self.problem, self.settings = problem, Settings(memory=settings.memory)
        self.literals = _literals(self.listed, min(MOST_EDGES, settings.room // BYTES_PER_EDGE))
        self.group: Array | None = None
        self.verdicts: dict[tuple[int, bytes], bool] = {}

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        """It finds no strategy and keeps no lemmas, so its bound cannot go into a certificate."""
        if self.literals is None:
            return None
        if self.group is None:
            if find_spec("igraph") is None:
                logging.getLogger("exactaudit").warning(NO_IGRAPH)
                self.literals = None
                return None
            if min(turn.work_left, turn.remaining) < EDGE_WORK * len(self.literals) * len(self.listed.rows) + 0.3:
                return None  # finding the group waits for a turn that it fits in
            self.group = _group(_generators(self.listed, self.literals), len(self.literals))
            self.holders = bits.row_masks(self.literals)
            # Sums of these weights only choose which image of a node stands for it. The image itself is the key.
            self.weights = np.random.default_rng(0).integers(0, 1 << 53, len(self.literals))[self.group.T]
        everyone, sums = (1 << len(self.listed.rows)) - 1, np.zeros(len(self.group), np.int64)
        return (
            None
            if len(self.group) < LEAST_ORDER or self._within(everyone, [], sums, lower, turn)
            else Refutation(lower)
        )

    def _within(self, alive: int, held: list[int], sums: Array, depth: int, turn: Deadline) -> bool:
        """Is Cost at most this depth? `held` has the literals of the parent, all of whose hypotheses hold them."""
        if alive.bit_length() <= self.listed.beyond[(alive & -alive).bit_length() - 1]:
            return True
        if depth == 0:
            return False
        turn.check()
        sizes, total = [(alive & each).bit_count() for each in self.holders], alive.bit_count()
        fresh = [literal for literal, size in enumerate(sizes) if size == total and literal not in held]
        held, sums = held + fresh, sums + self.weights[fresh].sum(axis=0)
        spend(20_000 + len(sizes) * alive.bit_length() / 10 + 2 * len(sums) * (1 + len(fresh)))
        assert self.group is not None
        # The node is the set of hypotheses with these literals, so equal images mean equal Cost.
        key = depth, np.sort(self.group[sums.argmin(), held]).tobytes()
        if key not in self.verdicts and depth <= KERNEL_DEPTH:
            with suppress(DeadlinePassed):
                self.verdicts[key] = self._by_kernel(alive, depth, turn)
        if key not in self.verdicts:
            worse = [
                literal
                for literal, size in enumerate(sizes)
                if size < total and (size, literal) > (total - size, literal ^ 1)
            ]
            self.verdicts[key] = any(
                all(
                    self._within(alive & self.holders[each], held, sums, depth - 1, turn)
                    for each in (literal, literal ^ 1)
                )
                for literal in sorted(worse, key=sizes.__getitem__)
            )
        return self.verdicts[key]

    def _by_kernel(self, alive: int, depth: int, turn: Deadline) -> bool:
        listed, members = self.listed, bits.to_flags(alive, len(self.listed.rows))
        search = Search(lay_out(listed.rows[members], listed.values[members, None], self.problem), self.settings)
        return isinstance(search.decide(depth, turn.clock_only().within(KERNEL_WORK)), Node)
