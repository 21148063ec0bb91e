"""Solving again the parts of a certificate that the verifier cannot check alone.

These answers come from the package's own solvers, so they are not independent evidence. Each answer is therefore
recorded against its half of the claim, with the reason and with the MILP solvers used so far.
"""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from exactaudit import bits, exact, limits
from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.milp import Solver
from exactaudit.minimax.settings import Settings
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.forms import Form, Limit
from exactaudit.problem.instance import Instance
from exactaudit.problem.metric import metrics_named
from exactaudit.problem.objective import Answers
from exactaudit.specifying.model import least_specifying
from exactaudit.verifier.reading import Helper, demand

OWN_CODE = "our own code"


class SolvingAgain(Helper):
    """Answers the verifier's questions. A labeling, or a set of rows, is passed as text with a 0 or 1 for each row."""

    def __init__(self, read: Callable[[], Instance], deadline: Deadline) -> None:
        self._read = read
        self.deadline = deadline
        # For each half: why help was needed, and which solvers gave it. The inner dictionaries are ordered sets.
        self._reasons: dict[str, dict[str, None]] = {"lower": {}, "upper": {}}
        self._trusted: dict[str, dict[str, None]] = {"lower": {}, "upper": {}}

    @cached_property
    def instance(self) -> Instance:
        return self._read()

    @cached_property
    def oracle(self) -> Oracle:
        problem = Problem(self.instance)
        problem.space.deadline = self.deadline
        return Oracle(problem, Solver())

    def ask(self, half: str, why: str, question: str, *details: Any) -> Any:
        """Answer by the method that is named after the question, such as `_holds` for "holds"."""
        answer = getattr(self, f"_{question}")(*details)
        halves = ["lower", "upper"] if half == "whole" else [half]
        for each in halves:
            self._reasons[each][why] = None
            self._trusted[each] |= self.oracle.solver.used
        return answer

    def basis(self, half: str) -> str:
        """What this half depends on, in words."""
        if not self._reasons[half]:
            return "proved outright"
        trusted = " and on ".join([OWN_CODE, *self._trusted[half]])
        return f"rests on {trusted}, since {', and '.join(self._reasons[half])}"

    def _points(self, rows: str) -> int:
        return bits.mask_of(self.oracle.problem.point_of_row[np.flatnonzero(list(map(int, rows)))])

    def _metric(self, name: str) -> Any:
        """For each row: whether it counts in the metric, and whether the event happens if h = 0 and if h = 1."""
        metrics = list(metrics_named(name).values())
        pool = self.instance.pool
        demand(len(metrics) == 1, f"the metric {name!r} stands for several, which a certificate must name")
        assert pool is not None
        metric = metrics[0]
        flags = metric.counts(pool), metric.happens(0, pool), metric.happens(1, pool)
        return np.column_stack([np.broadcast_to(np.asarray(each, bool), len(pool)) for each in flags]).tolist()

    def _member(self, labels: str) -> bool:
        """Whether some hypothesis in the class gives exactly these labels."""
        problem = self.oracle.problem
        labeling = self._points(labels)
        if problem.row_text(labeling) != labels:  # the rows of some point differ in their labels
            return False
        model = problem.space.fit(labeling)
        return model is not None and problem.space.adopt(model) == labeling

    def _holds(self, ones: str, zeros: str, claim: str | Sequence[Fraction], most: Fraction | None = None) -> bool:
        """Whether a claim holds for a version space: "settled", a verdict, or Σ claim[i] · rate[i] ≤ most."""
        self.oracle.list_class(limits.LISTED, self.deadline)
        question = self.instance.asked
        answers = Answers(self._points(ones), self._points(zeros))
        version_space = VersionSpace(self.oracle, answers, self.deadline)
        if isinstance(claim, str):
            holds = version_space.decide() if claim == "settled" else question.claims[claim](version_space)
        else:
            assert most is not None
            rates = (rate.form for rate in question.rates.each)
            holds = version_space.keeps(Limit(Form.sum_of(zip(claim, rates, strict=True)), most))
        if not holds:
            self.deadline.check()  # running out of time leaves the claim undecided, and must not reject it
        return bool(holds)

    def _cover(self, labelings: list[str], depth: int) -> bool:
        """Whether the least specifying set of the first labeling, among these labelings, exceeds `depth` points."""
        problem = self.oracle.problem
        masks = list(map(self._points, labelings))
        scores = problem.scores(bits.rows_of(masks, problem.size), self.deadline).tolist()
        found, least = least_specifying(
            dict(zip(masks, scores, strict=True)),
            masks[0],
            problem.question.tolerances,
            self.oracle.solver,
            self.deadline,
            most=depth,
        )
        if least <= depth and (found is None or len(found) > depth):
            raise DeadlinePassed
        return least > depth

    def _listed(self) -> tuple[bits.Array, bits.Array]:
        return self.oracle.whole_list(limits.LISTED, self.deadline).select(self.oracle.problem.answers)

    def _labelings(self) -> list[str]:
        """Every labeling in the version space."""
        rows, _ = self._listed()
        return list(map(self.oracle.problem.row_text, bits.row_masks(rows)))

    def _mean(self, prior: Mapping[str, Fraction], least: Fraction) -> bool:
        """Whether every strategy has a mean of at least `least` under the prior. `least` must be above 0."""
        with loading():
            from exactaudit.minimax.average.mean import LeastMean
            from exactaudit.minimax.average.targets import Targets
        targets = Targets(*self._listed(), self.oracle.problem)
        if targets.settled(targets.everyone):
            return False
        texts = map(self.oracle.problem.row_text, bits.row_masks(targets.rows))
        given = [prior.get(text, Fraction(0)).as_integer_ratio() for text in texts]
        weights = exact.integers(exact.over_one_denominator(given)[0], len(given))
        search = LeastMean(targets, weights, Settings().room)
        search.run(self.deadline, enough=least * search.mass)
        return search.lower >= least * search.mass
