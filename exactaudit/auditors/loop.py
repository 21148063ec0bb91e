"""The one loop that runs every auditor: queries until the version space is settled, then spot checks."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from exactaudit import bits
from exactaudit.auditors.log import AuditLog, Role
from exactaudit.auditors.protocol import Auditor, AuditorFactory, Context
from exactaudit.bits import Array
from exactaudit.errors import InputError
from exactaudit.oracle.oracle import Bracket
from exactaudit.problem.objective import Answers

# How long to work at proving V settled before asking on. Running out of it can cost a query, never a wrong result.
PATIENCE_SECONDS = 4.0
# After that, the proof rests for so many queries, times the logarithm of how much too wide its interval was.
REST_QUERIES = 8


def next_points(
    auditor: Auditor, answers: Answers, count: int, patience: float = PATIENCE_SECONDS
) -> tuple[Bracket | None, list[int]]:
    """What is known of V, and the points to ask. There are none once the audit is over."""
    context, problem = auditor.context, auditor.context.problem
    oracle, bracket = context.oracle, None if answers.clash else context.oracle.known(answers)
    if bracket is not None and not auditor.stops_itself:
        oracle.refresh(answers, np.random.default_rng(context.seed), context.deadline)
        bracket = oracle.decide(answers, context.deadline.within(patience))
    if bracket is None or (bracket.settled(problem.reach) and not auditor.stops_itself):
        return bracket, []
    context.deadline.check()
    points = _checked(auditor, answers, count)
    if points or auditor.stops_itself:
        return bracket, points
    if not bracket.unsettled(problem.reach):  # the auditor sees nothing to ask, so the proof is worth waiting for
        bracket = oracle.decide(answers, context.deadline)
        if bracket is None or bracket.settled(problem.reach):
            return bracket, []
        context.deadline.check()
        points = _checked(auditor, answers, count)
    if not points:
        raise InputError("the auditor proposed no new point, though the version space is not settled")
    return bracket, points


def _checked(auditor: Auditor, answers: Answers, count: int) -> list[int]:
    points, size = list(dict.fromkeys(auditor.propose(answers, count))), auditor.context.problem.size
    for point in points:
        if not isinstance(point, int | np.integer) or not 0 <= point < size:
            raise InputError(f"the auditor proposed {point!r}, but the points count from 0 to {size - 1}")
    asked = bits.to_flags(answers.asked, size)
    return [int(point) for point in points if not asked[point]]


@dataclass(frozen=True)
class Plan:
    budget: int | None = None
    spot_checks: int | None = None  # None is the default number
    batch: int = 1

    def __post_init__(self) -> None:
        for name, value, least in (
            ("budget", self.budget, 0),
            ("spot checks", self.spot_checks, 0),
            ("batch", self.batch, 1),
        ):
            if value is not None and (not isinstance(value, int | np.integer) or value < least):
                raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


class Session:
    """One audit. `obtain(rows, role)` must put the rows' labels into the log, or raise."""

    def __init__(
        self,
        context: Context,
        factory: AuditorFactory,
        plan: Plan,
        log: AuditLog,
        obtain: Callable[[Sequence[int], Role], None],
        predictions: Array | None = None,
    ) -> None:
        self.context, self.problem, self.factory = context, context.problem, factory
        self.plan, self.log, self.obtain, self.predictions = plan, log, obtain, predictions
        self.auditor: Auditor | None = None
        self.contradictory: Mapping[int, int] | None = None  # labels by row that no hypothesis gives
        self.budget_spent = False
        self.checked_all_rows = False

    @property
    def answers(self) -> Answers:
        """What the interval rests on. Spot checks are no part of it."""
        return self.problem.answers.union(self.problem.answers_of(self.log.queries))

    def run(self, progress: Callable[[int, Fraction], None] | None = None) -> None:
        self._refuse_other_labels(self.problem.instance.answers, "the instance's answers")
        if self.predictions is not None:
            self._refuse_other_labels(dict(enumerate(self.predictions.tolist())), "the predictions")
            for row, label in self.problem.instance.answers.items():
                if self.predictions[row] != label:
                    raise InputError(f"the known answers and the predictions differ on row {row}")
        self.context.oracle.short_list(self.context.deadline)
        self.auditor = self.factory(self.context)
        reach, resting_until = self.problem.reach, 0
        while True:
            resting = len(self.log.queries) < resting_until
            bracket, points = next_points(
                self.auditor, self.answers, self.plan.batch, 0 if resting else PATIENCE_SECONDS
            )
            if bracket is None or not points:
                break
            if not resting and not bracket.unsettled(reach):
                excess = math.log(bracket.high - bracket.low + 1) - math.log(reach + 1)
                resting_until = len(self.log.queries) + round(REST_QUERIES * min(excess, 2))
            room = len(points) if self.plan.budget is None else max(0, self.plan.budget - len(self.log.queries))
            self._ask(points[:room], "queries")
            if progress:
                known = self.context.oracle.known(self.answers)
                progress(len(self.log.queries), Fraction(known.high - known.low, self.problem.scale))
            if room < len(points):
                self.budget_spent = True
                break
        if self._fits(self.log.labels):
            self._spot_check()

    def _refuse_other_labels(self, labels: Mapping[int, int], source: str) -> None:
        for row, label in self.log.labels.items():
            if labels.get(row, label) != label:
                raise InputError(
                    f"{self.log.path}: the log and {source} differ on row {row}; is it another model's log?"
                )

    def _ask(self, points: Sequence[int], role: Role) -> None:
        rows = self.problem.row_of_point[list(points)].tolist()
        if paid := {row: self.log.checks[row] for row in rows if row in self.log.checks}:
            self.log.add(queries=paid)
        if rows := [row for row in rows if row not in paid]:
            self.obtain(rows, role)

    def _spot_check(self) -> None:
        """An auditor that asks only where V disagrees can never see that the model is outside the class."""
        wanted, epsilon = self.plan.spot_checks, self.problem.instance.epsilon
        if wanted is None and self.predictions is not None:
            labels = dict(enumerate(self.predictions.astype(int).tolist()))
            self._fits(labels)
            self.checked_all_rows = True
            return
        if wanted is None:
            wanted = math.ceil(3 / epsilon) if epsilon else self.problem.size
        order = self.context.shuffled_points(np.random.default_rng([self.context.seed, 1]))
        order = order[~bits.to_flags(self.answers.asked, self.problem.size)[order]][: min(wanted, len(order))]
        self._ask([point for point in order if self.problem.row_of_point[point] not in self.log.checks], "checks")
        self._fits(self.log.labels)

    def _fits(self, labels: Mapping[int, int]) -> bool:
        labels = {**self.problem.instance.answers, **labels}
        if self.context.oracle.any_hypothesis(self.problem.answers_of(labels), self.context.deadline) is None:
            self.contradictory = labels
        return self.contradictory is None
