"""Proofs that a whole version space satisfies a limit, for version spaces too large for the verifier to enumerate.

The class supplies each proof as a branching tree. This module chooses the limits to prove, and writes the trees as
docs/certificates.md describes under "Bounds". Nothing here is trusted, since the verifier checks every tree.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.forms import Limit
from exactaudit.problem.objective import Answers
from exactaudit.problem.protocol import Cut, Leaf
from exactaudit.problem.question import Verdict


class BoundProver:
    """A bound that is not proved in time is left out. The verifier then enumerates, or has the claim solved again."""

    def __init__(self, oracle: Oracle, deadline: Deadline) -> None:
        self.oracle = oracle
        self.problem = oracle.problem
        self.deadline = deadline
        self.cuts: dict[Cut, int] = {}  # each cut's number in the certificate
        self._rows = self.problem.row_of_point.tolist()

    def written_cuts(self) -> list[Any]:
        return [[[self._rows[point], multiplier] for point, multiplier in cut] for cut in self.cuts]

    def bounds(self, answers: Answers, limits: Iterable[Limit]) -> list[Any]:
        """A [factors, most, tree] for each of the limits that the class proves before the deadline."""
        space = self.problem.space
        found: list[Any] = []
        with suppress(DeadlinePassed):
            if not space.needs_proofs():
                return found
            for limit in limits:
                form = limit.form
                tree = space.proof(self.problem.tally.objective(form), answers, limit.most_value, self.deadline)
                if tree is None:
                    continue
                factors = [
                    str(Fraction(form.weights.get(tally, 0) * rate.form.scale, form.scale))
                    for tally, rate in enumerate(self.problem.question.rates.each)
                ]
                steps = [self._written(step, form.scale) for step in tree]
                found.append([factors, str(limit.most), steps])
        return found

    def _written(self, step: int | Leaf, scale: int) -> Any:
        """A branch as its point's first row, or a leaf as [unit, weights]. A new cut takes the next number."""
        if isinstance(step, int):
            return self._rows[step]
        weights = [[self.cuts.setdefault(cut, len(self.cuts)), weight] for cut, weight in step.weights]
        return [step.unit * scale, weights]

    def settling(self, answers: Answers) -> Iterable[Limit]:
        """Limits that hold and together settle the question. They are as loose as possible, to be easier to prove."""
        version_space = VersionSpace(self.oracle, answers, self.deadline)
        question = self.problem.question
        if isinstance(question, Verdict):
            yield from self.for_verdict(answers, question.verdict(version_space))
        elif version_space.decide():
            for form, tolerance in zip(question.forms, question.tolerances, strict=True):
                low = high = 0
                if not version_space.empty:
                    bracket = version_space.bracket(form)
                    low, high = bracket.low, bracket.high
                slack = tolerance - (high - low)
                upper = high + slack // 2
                yield Limit(form, form.at(upper))
                yield Limit(form.negated, -form.at(upper - tolerance))

    def for_verdict(self, answers: Answers, verdict: str | None) -> Sequence[Limit]:
        """Limits that imply the verdict. For `beyond` there is one only if all hypotheses violate the same limit."""
        question = self.problem.question
        version_space = VersionSpace(self.oracle, answers, self.deadline)
        if verdict is None or not isinstance(question, Verdict) or not self.problem.space.needs_proofs():
            return []
        if verdict != "beyond":
            return (question.passing if verdict == "within" else question.lenient).limits
        for limit in question.passing.limits:
            if version_space.keeps(limit.opposite):
                return [limit.opposite]
        return []
