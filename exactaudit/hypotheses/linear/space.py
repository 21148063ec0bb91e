"""Halfspaces on the points of one pool."""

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

LISTED_STEPS = 30_000_000  # that the verifier takes some seconds for


class LinearSpace(Space):
    def __init__(
        self, points: Points, lifted: Points | None = None, lowered: Callable[[Classifier], Classifier] = lambda h: h
    ) -> None:
        """The halfspaces may be on other columns, and `lowered` then makes one a model of the points' own."""
        super().__init__(points)
        self.geometry, self._lowered = Geometry(lifted or points), lowered
        self.presolver = Presolver(Cones(self.geometry))

    def _separate(self, labeling: int) -> Array | Answers:
        return separate(self.geometry, 2 * bits.to_flags(labeling, self.size).astype(np.int64) - 1, self.deadline)

    def fit(self, labeling: int) -> Classifier | None:
        weights = self._separate(labeling)
        return None if isinstance(weights, Answers) else self._lowered(self.geometry.halfspace(weights))

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        rows = None if answers.asked else list_halfspaces(self.geometry, limit, deadline)
        return None if rows is None else bits.PackedMasks(rows)

    def directions(self) -> Array:
        return self.geometry.directions

    def needs_proofs(self) -> bool:
        return most_labelings(self.geometry) * self.size * self.geometry.rank > LISTED_STEPS

    def proof(self, objective: Objective, answers: Answers, most: int, deadline: Deadline) -> list[int | Leaf] | None:
        return Prover(self.presolver, objective, most, deadline).tree(answers)

    def log_size(self) -> float:
        return math.log2(most_labelings(self.geometry))

    def sample(self, answers: Answers, count: int, rng: np.random.Generator) -> Array:
        return sample_labels(self.geometry, answers.signs(self.size), count, rng)

    def contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        """Typical ones, and with many features, where solving is slow, also what a short search finds."""
        typical, geometry = self.sample(answers, count, rng), self.geometry
        if geometry.rank <= FEW_FEATURES + 1:
            return typical
        found = list(Primal(geometry, objective, answers, rng).search(quick_work(geometry), deadline))
        return np.vstack((typical, bits.unpack(bits.rows_of(found[-count:], self.size), self.size)))

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """The labels-only model with the cuts known so far, which makes it a relaxation."""
        model = Model(deadline)
        labels = model.variables(self.size)
        if (presolved := self.presolver.presolve(answers, deadline)) is None:
            exclude(model, labels, [answers])
        else:
            for point, label in presolved.forced.items():
                model.fix(point, label)
            exclude(model, labels, self.presolver.known_cuts(presolved))

        def cut(values: Sequence[int]) -> None:
            if isinstance(verdict := self._separate(bits.from_flags(values)), Answers):
                exclude(model, labels, [verdict])

        return Encoding(model, labels, cut=cut)

    def optimizer(self, solver: Solver) -> Optimizer:
        general = LabelsOnly(self.presolver, solver)
        few = solver.automatic and self.geometry.rank <= FEW_FEATURES + 1
        return ConeFirst(self.presolver.cones, general) if few else general


class ConeFirst:
    """Branch and bound on cones, unless they grow too many rays."""

    method = "cone branch and bound"

    def __init__(self, cones: Cones, general: LabelsOnly) -> None:
        self.cones, self.general = cones, general

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        if not objective.coefficients.any():
            return self.general.maximize(objective, answers, goal)
        search = ConeSearch(self.cones, objective, goal.start)
        try:
            return search.run(answers, goal)
        except TooManyRays:
            return self.general.maximize(objective, answers, goal._replace(start=search.witness))
