"""`diameter`: how far the gaps can move within the version space.

Each gap is minimised and maximised. Hypotheses that fit give an inner range, and the oracle's bounds give an outer
range. Both are valid at every moment, so a stopped run still brackets the diameter. The result is read from the
`VersionSpace` without further solving, and is `optimal` only if the two ranges coincide for every gap.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.milp import Solver
from exactaudit.oracle.contradiction import contradicting_rows
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.range_result import RangeResult, range_fields
from exactaudit.oracle.ranges import close_ranges
from exactaudit.oracle.stall import Stall
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.bounds import Interval
from exactaudit.problem.instance import Instance, checked
from exactaudit.problem.protocol import Classifier
from exactaudit.problem.statistics import Statistic
from exactaudit.result import Status, attempt, common_fields, optimal_if, stopped_because
from exactaudit.wording import columns, report, show_number


@dataclass(frozen=True, repr=False)
class DiameterResult(RangeResult):
    method: str
    attained: Fraction | None = None  # the diameter is at least this
    proved: Fraction | None = None  # and at most this
    settled: bool | None = None  # None if that is not known, or there is no ε
    rivals: tuple[Classifier, Classifier] | None = None  # two models that fit and conflict
    verdict: str | None = None

    @property
    def diameter(self) -> Fraction | None:
        """The width of the widest gap's range if it is known, else None."""
        return self.proved if self.status == Status.OPTIMAL else None

    def _findings(self) -> str:
        assert self.attained is not None and self.proved is not None
        question = self.instance.asked
        text = show_number(self.proved)
        if self.status != Status.OPTIMAL:
            text = f"from {show_number(self.attained)} to {text} ({stopped_because(self.status)})"
        if self.settled is not None and not question.claims:
            text += "; settled, as this is at most 2ε" if self.settled else "; not settled, as this is above 2ε"
        rival_lines = []
        if self.rivals and not question.single_gap:
            rival_lines = [("Conflict", self.rivals[0]), ("with", self.rivals[1])]
        return report(
            self.verdict and ("Verdict", question.verdict_text(self.verdict)),
            ("Diameter", text),
            *self.proved_lines(),
            *self.witness_lines(),
            *rival_lines,
            not question.single_gap and columns(*self.rate_table()),
            ("Method", self.method),
        )


def diameter(
    instance: Instance,
    *,
    epsilon: Any = None,
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    exceptions: int | None = None,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
    random_state: int = 0,
    progress: Callable[[Fraction, Fraction], None] | None = None,
) -> DiameterResult:
    """The range of each gap over the hypotheses that fit the answers, and whether they settle the question.

    After a time limit or Ctrl-C, the result has a proved outer range and an attained inner range.
    `progress(attained, proved)` is called as these lower and upper bounds on the diameter move.
    """
    deadline = Deadline(time_limit)
    instance = checked(
        instance, epsilon=epsilon, question=question, threshold=threshold, ratio=ratio, exceptions=exceptions
    )
    problem = Problem(instance)
    asked = instance.asked
    oracle = Oracle(problem, Solver(solver, threads, random_state))
    gaps = [gap.form for gap in asked.rates.gaps]
    version_space = VersionSpace(oracle, problem.answers, deadline)
    statistic_ranges: dict[Statistic, Interval] = {}
    stall = Stall()

    def widths() -> tuple[Fraction, Fraction]:
        attained = max(Fraction(version_space.bracket(gap).attained_width, gap.scale) for gap in gaps)
        proved = max(version_space.interval(gap).width for gap in gaps)
        return attained, proved

    def note_progress() -> None:
        attained, proved = widths()
        stall.note(proved - attained, deadline.work_done)
        if progress:
            progress(attained, proved)

    def solve() -> None:
        if not asked.single_gap:
            oracle.short_list(deadline)
        if not version_space.solve_ranges(gaps, note_progress):
            raise DeadlinePassed
        if asked.claims and asked.verdict(version_space) is None:
            version_space.conflict()
        if (oracle.listing or not asked.single_gap) and not version_space.empty:
            if not version_space.solve_ranges([rate.form for rate in asked.rates.each]):
                raise DeadlinePassed
            close_ranges(version_space, statistic_ranges)

    ending = attempt(solve)
    if version_space.empty:
        rows = contradicting_rows(oracle, instance.answers, deadline)
        common = common_fields(instance, ending, deadline, oracle.solver, rows)
        return DiameterResult(**common, **range_fields(None), method=oracle.method)
    known = version_space.until(None)  # answers from the proofs so far, and solves nothing
    decidable = instance.epsilon is not None or asked.claims
    settled = known.decide() if decidable else None
    undecided = decidable and settled is None
    status = optimal_if(ending, bounds_meet=known.has_exact_ranges(gaps) and not undecided)
    rivals = known.known_conflict() if decidable else None
    attained, proved = widths()
    return DiameterResult(
        **range_fields(known, statistic_ranges),
        attained=attained,
        proved=proved,
        settled=settled,
        rivals=rivals and (problem.space.witness(rivals[0]), problem.space.witness(rivals[1])),
        verdict=(asked.verdict(known) or "undecided") if asked.claims else None,
        method=oracle.method,
        **common_fields(instance, status, deadline, oracle.solver),
    )
