"""Proofs that every hypothesis which gives some answers keeps a limit, for version spaces too large to list."""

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
    """What it cannot prove in time it leaves out, for the verifier to list or to have solved again."""

    def __init__(self, oracle: Oracle, deadline: Deadline) -> None:
        self.oracle, self.problem, self.deadline = oracle, oracle.problem, deadline
        self.cuts: dict[Cut, int] = {}
        self._rows = self.problem.row_of_point.tolist()

    def written_cuts(self) -> list[Any]:
        return [[[self._rows[point], multiplier] for point, multiplier in cut] for cut in self.cuts]

    def bounds(self, answers: Answers, limits: Iterable[Limit]) -> list[Any]:
        found = []
        with suppress(DeadlinePassed):
            for limit in limits if self.problem.space.needs_proofs() else ():
                form, objective = limit.form, self.problem.tally.objective(limit.form)
                if (tree := self.problem.space.proof(objective, answers, limit.most_value, self.deadline)) is not None:
                    rates = enumerate(self.problem.question.rates.each)
                    factors = [str(Fraction(form.weights.get(i, 0) * rate.form.scale, form.scale)) for i, rate in rates]
                    found.append([factors, str(limit.most), [self._written(step, form.scale) for step in tree]])
        return found

    def _written(self, step: int | Leaf, scale: int) -> Any:
        if isinstance(step, int):
            return self._rows[step]
        return [
            step.unit * scale,
            [[self.cuts.setdefault(cut, len(self.cuts)), weight] for cut, weight in step.weights],
        ]

    def settling(self, answers: Answers) -> Iterable[Limit]:
        """Limits that hold and that settle the question, each with as much room as there is."""
        version_space, question = VersionSpace(self.oracle, answers, self.deadline), self.problem.question
        if isinstance(question, Verdict):
            yield from self.for_verdict(answers, question.verdict(version_space))
        elif version_space.decide():
            for form, tolerance in zip(question.forms, question.tolerances, strict=True):
                low, high = (0, 0) if version_space.empty else version_space.bracket(form)[:2]
                high += (tolerance - (high - low)) // 2
                yield from (Limit(form, form.at(high)), Limit(form.negated, -form.at(high - tolerance)))

    def for_verdict(self, answers: Answers, verdict: str | None) -> Sequence[Limit]:
        """There is a proof of `beyond` only if all hypotheses break one and the same limit."""
        question, version_space = self.problem.question, VersionSpace(self.oracle, answers, self.deadline)
        if verdict is None or not isinstance(question, Verdict) or not self.problem.space.needs_proofs():
            return []
        if verdict != "beyond":
            return (question.passing if verdict == "within" else question.lenient).limits
        return next(([each.opposite] for each in question.passing.limits if version_space.keeps(each.opposite)), [])
