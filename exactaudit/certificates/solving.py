"""Solving again what a certificate has no proof of. Each such answer is noted, since it rests on our own code."""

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
    """A labeling, or a set of rows, is text with a 0 or 1 for each row."""

    def __init__(self, read: Callable[[], Instance], deadline: Deadline) -> None:
        self._read, self.deadline = read, deadline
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
        answer = getattr(self, f"_{question}")(*details)
        for each in self._reasons if half == "whole" else [half]:
            self._reasons[each][why] = None
            self._trusted[each] |= self.oracle.solver.used
        return answer

    def basis(self, half: str) -> str:
        if not self._reasons[half]:
            return "proved outright"
        trusted = " and on ".join([OWN_CODE, *self._trusted[half]])
        return f"rests on {trusted}, since {', and '.join(self._reasons[half])}"

    def _points(self, rows: str) -> int:
        return bits.mask_of(self.oracle.problem.point_of_row[np.flatnonzero(list(map(int, rows)))])

    def _metric(self, name: str) -> Any:
        metrics, pool = list(metrics_named(name).values()), self.instance.pool
        demand(len(metrics) == 1, f"the metric {name!r} stands for several, which a certificate must name")
        assert pool is not None
        flags = metrics[0].counts(pool), metrics[0].happens(0, pool), metrics[0].happens(1, pool)
        return np.column_stack([np.broadcast_to(np.asarray(each, bool), len(pool)) for each in flags]).tolist()

    def _member(self, labels: str) -> bool:
        space, labeling = self.oracle.problem.space, self._points(labels)
        return (
            self.oracle.problem.row_text(labeling) == labels
            and (model := space.fit(labeling)) is not None
            and space.adopt(model) == labeling
        )

    def _holds(self, ones: str, zeros: str, claim: str | Sequence[Fraction], most: Fraction | None = None) -> bool:
        """That the version space is settled, gives a verdict, or keeps a limit."""
        self.oracle.list_class(limits.LISTED, self.deadline)
        question, answers = self.instance.asked, Answers(self._points(ones), self._points(zeros))
        version_space = VersionSpace(self.oracle, answers, self.deadline)
        if isinstance(claim, str):
            holds = version_space.decide() if claim == "settled" else question.claims[claim](version_space)
        else:
            assert most is not None
            rates = (rate.form for rate in question.rates.each)
            holds = version_space.keeps(Limit(Form.sum_of(zip(claim, rates, strict=True)), most))
        if not holds:
            self.deadline.check()
        return bool(holds)

    def _cover(self, labelings: list[str], depth: int) -> bool:
        problem, points = self.oracle.problem, list(map(self._points, labelings))
        scores = problem.scores(bits.rows_of(points, problem.size), self.deadline).tolist()
        found, least = least_specifying(
            dict(zip(points, scores, strict=True)),
            points[0],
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
        return list(map(self.oracle.problem.row_text, bits.row_masks(self._listed()[0])))

    def _mean(self, prior: Mapping[str, Fraction], least: Fraction) -> bool:
        """That no strategy has a mean below this."""
        with loading():
            from exactaudit.minimax.average.mean import LeastMean
            from exactaudit.minimax.average.targets import Targets
        targets = Targets(*self._listed(), self.oracle.problem)
        if targets.settled(targets.everyone):
            return False
        texts = map(self.oracle.problem.row_text, bits.row_masks(targets.rows))
        given = [prior.get(text, Fraction(0)).as_integer_ratio() for text in texts]
        search = LeastMean(targets, exact.integers(exact.over_one_denominator(given)[0], len(given)), Settings().room)
        search.run(self.deadline, enough=least * search.mass)
        return search.lower >= least * search.mass
