"""The engine `symmetry`: refuting a depth for an enumerated class, up to its symmetries.

A *literal* is a query with an answer, numbered 2·query + answer. A symmetry permutes the literals and the hypotheses so
that each hypothesis keeps its literals, and each pair of hypotheses keeps its conflict. So it carries a node of the
search to a node of the same Cost. The top of the search decides each such family of nodes only once, and the kernel
decides the nodes near the leaves.

The invariant is that two nodes share a verdict only if a symmetry maps one onto the other. Missing a symmetry only
costs time. The engine keeps no strategy and no lemmas, so its bound cannot go into a certificate.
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

# Finding the automorphisms of a graph cannot be interrupted, so the graph is kept small.
MOST_QUERIES = 256
MOST_EDGES = 1_500_000
EDGE_BYTES = 150
EDGE_WORK = 5e-7
IMPORT_WORK = 0.3  # to load igraph

LEAST_ORDER = 16  # a smaller group gains less than is lost by not sharing the kernel's lemmas
MOST_IMAGES = 4_000_000  # symmetries × literals. A part of a larger group is still sound, and merges fewer nodes
KERNEL_DEPTH = 7  # a node with at most this depth left goes to the kernel first
KERNEL_WORK = 0.02  # after which it is split here after all

NO_IGRAPH = (
    "This class looks symmetric, and the search could use that to prove its lower bound much sooner. That needs "
    'igraph, which is under the GPL. Add it from the exactaudit checkout with: pip install ".[symmetry]"'
)


def _literals(listed: Listed, most_edges: int) -> Array | None:
    """For each literal, the set of hypotheses that hold it. None if there are too many, or plainly no symmetry."""
    hypotheses = len(listed.rows)
    if hypotheses * listed.size > 8 * most_edges:
        return None
    columns = bits.splits(transposed(listed.rows, listed.size), hypotheses)
    columns = columns[bits.distinct_splits(columns, hypotheses)]
    if len(columns) > MOST_QUERIES or len(columns) * hypotheses > most_edges:
        return None
    literals = np.repeat(columns, 2, axis=0)
    literals[::2] ^= bits.rows_of([(1 << hypotheses) - 1], hypotheses)
    # A symmetry keeps a literal's profile: how many hypotheses it shares with each other literal. In most classes only
    # a literal and its complement have equal profiles.
    profiles = np.sort([np.bitwise_count(literals & each).sum(axis=1) for each in literals], axis=1)
    distinct_profiles = len(np.unique(profiles, axis=0))
    return literals if 3 * distinct_profiles <= len(literals) else None


def _generators(listed: Listed, literals: Array) -> list[list[int]]:
    """Permutations of the literals that generate the symmetries, from the automorphisms of a coloured graph.

    Its vertices are the literals, then the hypotheses, then the distinct scores. Each score has its own colour, and so
    stays where it is. Only if every two scores conflict may they trade places.
    """
    with loading():
        import igraph
    count, hypotheses = len(literals), len(listed.rows)
    is_new_score = np.concatenate(([True], listed.values[1:] != listed.values[:-1]))
    starts = np.flatnonzero(is_new_score)
    all_conflict = (listed.beyond[starts] == np.append(starts[1:], hypotheses)).all()

    literal_to_hypothesis = np.argwhere(bits.unpack(literals, hypotheses)) + np.array([0, count])
    literal_to_complement = np.arange(count).reshape(-1, 2)
    hypothesis_to_score = count + np.column_stack((np.arange(hypotheses), hypotheses + np.cumsum(is_new_score) - 1))
    edges = np.vstack((literal_to_hypothesis, literal_to_complement, hypothesis_to_score))
    score_colours = [2 + (0 if all_conflict else level) for level in range(len(starts))]
    colours = [0] * count + [1] * hypotheses + score_colours
    spend(1_500 * len(edges))
    automorphisms = igraph.Graph(len(colours), edges).automorphism_group(color=colours)
    return [each[:count] for each in automorphisms]


def _group(generators: list[list[int]], count: int) -> Array:
    """[symmetry, literal] the literal's image. The group is built breadth first, and cut off at MOST_IMAGES."""
    most = MOST_IMAGES // count
    found = newest = np.arange(count, dtype=np.uint16)[None]
    while len(newest) and generators and found.size < MOST_IMAGES:
        products = [np.array(generator, np.uint16)[newest[:most]] for generator in generators]
        candidates = np.vstack([found, *products])
        spend(15 * candidates.size)
        distinct = candidates[bits.first_of_each(candidates)]
        newest = distinct[len(found) :]
        found = distinct
    return found[:most]


class SymmetricSearch:
    """A node is a set of hypotheses, as an integer with a bit for each."""

    def __init__(self, rows: Array, scores: Array, problem: Problem, settings: Settings) -> None:
        """For a question with one axis, by which the rows are sorted."""
        self.listed = Listed(rows, scores[:, 0], problem.size, *problem.question.tolerances)
        self.problem = problem
        self.kernel_settings = Settings(memory=settings.memory)
        self.literals = _literals(self.listed, min(MOST_EDGES, settings.room // EDGE_BYTES))
        self.group: Array | None = None
        self.verdicts: dict[tuple[int, bytes], bool] = {}  # whether a depth suffices for a family of nodes

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        if self.group is None:
            self._find_group(turn)
        if self.group is None or len(self.group) < LEAST_ORDER:
            return None
        everyone = (1 << len(self.listed.rows)) - 1
        suffices = self._suffices(everyone, [], np.zeros(len(self.group), np.int64), lower, turn)
        return None if suffices else Refutation(lower)

    def _find_group(self, turn: Deadline) -> None:
        """This waits for a turn that is long enough, so a search that ends sooner never needs igraph."""
        if self.literals is None:
            return
        work = IMPORT_WORK + EDGE_WORK * len(self.literals) * len(self.listed.rows)
        if min(turn.work_left, turn.remaining) < work:
            return
        if find_spec("igraph") is None:
            logging.getLogger("exactaudit").warning(NO_IGRAPH)
            self.literals = None
            return
        self.group = _group(_generators(self.listed, self.literals), len(self.literals))
        self.holders = bits.row_masks(self.literals)
        # [literal, symmetry] a random weight of the literal's image. The lightest image of a node stands for it.
        self.weights = np.random.default_rng(0).integers(0, 1 << 53, len(self.literals))[self.group.T]

    def _suffices(self, alive: int, held: list[int], image_weights: Array, depth: int, turn: Deadline) -> bool:
        """Whether this node's Cost is at most `depth`.

        `held` has the literals that all of the parent's hypotheses hold, and `image_weights` their total weight under
        each symmetry.
        """
        lowest, highest = (alive & -alive).bit_length() - 1, alive.bit_length() - 1
        if highest < self.listed.beyond[lowest]:  # the extremes do not conflict
            return True
        if depth == 0:
            return False
        turn.check()
        total = alive.bit_count()
        sizes = [(alive & each).bit_count() for each in self.holders]
        newly_held = [literal for literal, size in enumerate(sizes) if size == total and literal not in held]
        held = held + newly_held
        image_weights = image_weights + self.weights[newly_held].sum(axis=0)
        spend(20_000 + len(sizes) * alive.bit_length() / 10 + 2 * len(image_weights) * (1 + len(newly_held)))
        assert self.group is not None
        # A node is exactly the hypotheses that hold its literals, so two nodes with an equal image have equal Cost.
        image = np.sort(self.group[image_weights.argmin(), held]).tobytes()
        key = depth, image
        if key not in self.verdicts and depth <= KERNEL_DEPTH:
            with suppress(DeadlinePassed):
                self.verdicts[key] = self._by_kernel(alive, depth, turn)
        if key not in self.verdicts:
            self.verdicts[key] = any(
                self._suffices(alive & self.holders[literal], held, image_weights, depth - 1, turn)
                and self._suffices(alive & self.holders[literal ^ 1], held, image_weights, depth - 1, turn)
                for literal in _larger_sides(sizes, total)
            )
        return self.verdicts[key]

    def _by_kernel(self, alive: int, depth: int, turn: Deadline) -> bool:
        listed = self.listed
        members = bits.to_flags(alive, len(listed.rows))
        search = Search(lay_out(listed.rows[members], listed.values[members, None], self.problem), self.kernel_settings)
        return isinstance(search.decide(depth, turn.clock_only().within(KERNEL_WORK)), Node)


def _larger_sides(sizes: list[int], total: int) -> list[int]:
    """For each query that splits a node, the literal of its larger side. The most even splits come first."""
    larger = [
        literal for literal, size in enumerate(sizes) if size < total and (size, literal) > (total - size, literal ^ 1)
    ]
    return sorted(larger, key=sizes.__getitem__)
