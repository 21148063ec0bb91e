"""The result of an audit."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactaudit.auditors.loop import PATIENCE_SECONDS, Session
from exactaudit.deadline import Deadline
from exactaudit.exact import decimal_text
from exactaudit.oracle.contradiction import contradicting_rows
from exactaudit.oracle.diameter import RangeResult, range_fields
from exactaudit.oracle.oracle import Oracle
from exactaudit.result import Status, basics, stopped_because
from exactaudit.wording import counted, report, show_number

TIGHTEN_SECONDS = 2.0


class Step(NamedTuple):
    """The range of μ after some queries: proved, and attained by witnesses."""

    queries: int
    proved: tuple[Fraction, Fraction]
    attained: tuple[Fraction, Fraction] | None


@dataclass(frozen=True, repr=False)
class AuditResult(RangeResult):
    """Everything here but a sampling estimate holds only if the model is in the class."""

    auditor: str
    queries: int
    spot_checks: int
    estimate: Fraction | None
    manipulation_proof: bool
    threshold: Fraction | None
    verdict: str | None  # whether |μ| is `within` the threshold, `beyond` it, or `undecided`
    detectable_departure: float | None  # see `_checks_line`
    answers: Mapping[int, int]  # the queries and their labels, by row and in order
    checks: Mapping[int, int]
    details: Mapping[str, Any]
    oracle: Oracle = field(metadata={"json": False})

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"holds_if": f"the model is in the class {self.instance.hypotheses}"}

    def history(self, steps: int = 40, seconds_each: float = 0.5) -> list[Step]:
        """The range of μ as the answers came in, at up to so many evenly spaced moments."""
        problem, pairs, brackets = self.oracle.problem, list(self.answers.items()), {}
        counts = np.unique(np.linspace(0, len(pairs), steps).round().astype(int)).tolist()
        for count in reversed(counts):  # a witness for more answers is also one for fewer
            answers = problem.answers.union(problem.answers_of(dict(pairs[:count])))
            if (bracket := self.oracle.extremes(answers, Deadline(seconds_each))) is not None:
                brackets[count] = bracket
        found, low, high = [], -math.inf, math.inf
        for count, bracket in sorted(brackets.items()):  # and a bound for fewer also holds for more
            low, high = max(low, bracket.low), min(high, bracket.high)
            inner = bracket.attained and (problem.mu(bracket.attained[0]), problem.mu(bracket.attained[1]))
            found.append(Step(count, (problem.mu(int(low)), problem.mu(int(high))), inner))
        return found

    def _findings(self) -> str:
        ending = {Status.CERTIFIED: "to within ε", Status.ESTIMATED: "from sampling alone"}.get(self.status)
        estimate = "none" if self.estimate is None else f"μ ≈ {float(self.estimate):.4g}"
        proof = "manipulation-proof" if self.manipulation_proof else "not shown to be manipulation-proof"
        details = ", ".join(f"{key.replace('_', ' ')} {_brief(value)}" for key, value in self.details.items())
        return report(
            ("Estimate", f"{estimate} ({ending or stopped_because(self.status)})"),
            self._range_lines(),
            self.threshold is not None and ("Verdict", self._verdict_line(self.threshold)),
            ("Queries", f"{self.queries:,} by {self.auditor}, {proof}{details and f' ({details})'}"),
            ("Checks", self._checks_line()),
            (
                "Holds if",
                f"the model is in the class {self.instance.hypotheses}, which checks can refute but not prove",
            ),
        )

    def _verdict_line(self, threshold: Fraction) -> str:
        assert self.mu_low is not None and self.mu_high is not None
        claims = {"within": "|μ| ≤ {}", "beyond": "|μ| > {}"}
        otherwise = f"μ may be on either side of ±{{}}; the interval is {show_number(self.mu_high - self.mu_low)} wide"
        return f"{self.verdict}: " + claims.get(self.verdict or "", otherwise).format(decimal_text(threshold))

    def _checks_line(self) -> str:
        checks = counted(self.spot_checks, "spot check")
        if self.detectable_departure is None:
            return (
                f"{checks}{' not completed' * bool(self.spot_checks)}, so a model outside the class could go unnoticed"
            )
        if self.detectable_departure == 0:
            return f"{checks}, which leave no point of the pool unchecked, and all fit the class"
        return (
            f"{checks} fit the class. They had a 95% chance to catch a model that defies the labels implied by the "
            f"queries on {self.detectable_departure:.1%} of the rows, by weight in the metric"
        )


def _brief(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def conclude(session: Session, status: Status, name: str, threshold: Fraction | None) -> AuditResult:
    """`status` says how the session's run ended."""
    context, problem, log, answers = session.context, session.problem, session.log, session.answers
    oracle, deadline, finished = context.oracle, context.deadline, status == Status.OPTIMAL
    bracket = rows = estimate = verdict = departure = None
    if session.contradictory is None and not answers.clash:
        bracket = oracle.known(answers)
        with suppress(KeyboardInterrupt):  # it only tightens what is already proved
            if finished and session.auditor and session.auditor.stops_itself:
                bracket = oracle.decide(answers, deadline.within(PATIENCE_SECONDS))
            if status != Status.INTERRUPTED and bracket is not None:
                bracket = oracle.extremes(answers, deadline.within(TIGHTEN_SECONDS))
    settled = bracket is not None and bracket.settled(problem.reach)
    checks = len(log.checks.keys() - log.queries.keys())
    if session.checked_all_rows:
        checks = problem.instance.rows - len(log.queries)

    if bracket is None:
        rows = contradicting_rows(oracle, session.contradictory or {**problem.instance.answers, **log.labels}, deadline)
    else:
        low, high = problem.mu(bracket.low), problem.mu(bracket.high)
        own = session.auditor.estimate(answers) if session.auditor and not settled else None
        estimate = (low + high) / 2 if own is None else own
        if finished:
            status = (
                Status.CERTIFIED
                if settled
                else Status.LIMIT
                if session.budget_spent or own is None
                else Status.ESTIMATED
            )
            covered = answers.union(problem.answers_of(log.checks)).asked
            everything = session.checked_all_rows or covered == problem.everything
            departure = 0.0 if everything else 1 - 0.05 ** (1 / checks) if checks else None
        if threshold is not None:
            within, beyond = -threshold <= low and high <= threshold, low > threshold or high < -threshold
            verdict = "within" if within else "beyond" if beyond else "undecided"

    return AuditResult(
        **basics(problem.instance, status, deadline, oracle.solver, rows),
        **range_fields(problem, bracket),
        auditor=name,
        queries=len(log.queries),
        spot_checks=checks,
        estimate=estimate,
        manipulation_proof=settled,
        threshold=threshold,
        verdict=verdict,
        detectable_departure=departure,
        answers=dict(log.queries),
        checks=dict(log.checks),
        details=session.auditor.details(answers) if session.auditor else {},
        oracle=oracle,
    )
