"""Halfspaces on the points of one pool: the `Space` that joins the modules of this package."""

import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.hypotheses.linear.branching import ConeSearch
from exactaudit.hypotheses.linear.cone import FEW_FEATURES, Cones, TooManyRays
from exactaudit.hypotheses.linear.geometry import Geometry
from exactaudit.hypotheses.linear.labels_only import LabelsOnly, exclude
from exactaudit.hypotheses.linear.listing import list_halfspaces, most_labelings
from exactaudit.hypotheses.linear.presolve import Presolver
from exactaudit.hypotheses.linear.primal import Primal, quick_work
from exactaudit.hypotheses.linear.proving import Prover
from exactaudit.hypotheses.linear.sampling import sample_labels
from exactaudit.hypotheses.linear.separation import separate
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Points
from exactaudit.problem.objective import Answers, Goal, Objective, Optimizer, Optimum
from exactaudit.problem.protocol import Classifier, Encoding, Leaf, Space

# The verifier enumerates the class if labelings × points × rank is at most this, which takes it some seconds. Above
# this many steps, a certificate carries proofs instead.
LISTED_STEPS = 30_000_000


class LinearSpace(Space):
    has_complements = True
    enumerates_millions = True

    def __init__(
        self, points: Points, lifted: Points | None = None, lowered: Callable[[Classifier], Classifier] = lambda h: h
    ) -> None:
        """To take halfspaces in derived features, give those features as `lifted`.

        `lowered` then turns a halfspace in the derived features into a model of the original ones.
        """
        super().__init__(points)
        self._lifted = lifted or points
        self.geometry = Geometry(self._lifted)
        self.presolver = Presolver(Cones(self.geometry))
        self._lowered = lowered

    def _separate(self, labeling: int) -> Array | Answers:
        """Weights that give the labeling, or else a cut that the labeling violates."""
        signs = 2 * bits.to_flags(labeling, self.size).astype(np.int64) - 1
        return separate(self.geometry, signs, self.deadline)

    def fit(self, labeling: int) -> Classifier | None:
        weights = self._separate(labeling)
        return None if isinstance(weights, Answers) else self._lowered(self.geometry.halfspace(weights))

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        rows = list_halfspaces(self.geometry, answers, limit, deadline)
        return None if rows is None else bits.PackedMasks(rows)

    def restricted(self, points: Array) -> Space:
        return LinearSpace(Points.of(self._lifted.columns, points))

    def directions(self) -> Array:
        return self.geometry.directions

    def needs_proofs(self) -> bool:
        return most_labelings(self.size, self.geometry.rank) * self.size * self.geometry.rank > LISTED_STEPS

    def proof(self, objective: Objective, answers: Answers, most: int, deadline: Deadline) -> list[int | Leaf] | None:
        return Prover(self.presolver, objective, most, deadline).tree(answers)

    def log_size(self) -> float:
        return math.log2(most_labelings(self.size, self.geometry.rank))

    def sample(self, answers: Answers, count: int, rng: np.random.Generator) -> Array:
        return sample_labels(self.geometry, answers.signs(self.size), count, rng)

    def contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        """A random sample. With many features, exact solves are slow, so a short heuristic search adds its best."""
        typical = self.sample(answers, count, rng)
        if self.geometry.rank <= FEW_FEATURES + 1:
            return typical
        primal = Primal(self.geometry, objective, answers, rng)
        improving = list(primal.search(quick_work(self.geometry), deadline))
        best = bits.unpack(bits.rows_of(improving[-count:], self.size), self.size)
        return np.vstack((typical, best))

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """The labels-only model. It has only the cuts known so far, so it is a relaxation."""
        model = Model(deadline)
        labels = model.variables(self.size)
        presolved = self.presolver.presolve(answers, deadline)
        if presolved is None:  # no halfspace fits, so the answers are themselves a cut
            exclude(model, labels, [answers])
        else:
            for point, label in presolved.forced.items():
                model.fix(point, label)
            exclude(model, labels, self.presolver.known_cuts(presolved))

        def cut(values: Sequence[int]) -> None:
            verdict = self._separate(bits.from_flags(values))
            if isinstance(verdict, Answers):
                exclude(model, labels, [verdict])

        return Encoding(model, labels, cut=cut)

    def optimizer(self, solver: Solver) -> Optimizer:
        labels_only = LabelsOnly(self.presolver, solver)
        if solver.automatic and self.geometry.rank <= FEW_FEATURES + 1:
            return ConeFirst(self.presolver.cones, labels_only)
        return labels_only


class ConeFirst:
    """Cone branch and bound, which falls back on the labels-only method if a cone gets too many rays."""

    method = "cone branch and bound"

    def __init__(self, cones: Cones, fallback: LabelsOnly) -> None:
        self.cones = cones
        self.fallback = fallback

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        if not objective.coefficients.any():  # only feasibility is in question, which needs no cone
            return self.fallback.maximize(objective, answers, goal)
        search = ConeSearch(self.cones, objective, goal.start)
        try:
            return search.run(answers, goal)
        except TooManyRays:
            return self.fallback.maximize(objective, answers, goal._replace(start=search.witness))
