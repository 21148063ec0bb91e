"""The claims of the theory, checked on instances.

Each claim is an inequality or an equality between two quantities, compared in exact arithmetic. An instance counts only
if all its checks finish, so a time limit cannot refute a claim. The result keeps each claim's check of least slack.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.auditing.audit import audit
from exactaudit.auditors.minimax import MinimaxAuditor
from exactaudit.auditors.protocol import Context
from exactaudit.auditors.teaching import Teaching
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.hypotheses import Dictionary, Table
from exactaudit.milp import Solver
from exactaudit.parallel import parallel_map
from exactaudit.problem.instance import Instance
from exactaudit.progress import PROGRESS
from exactaudit.result import Status, attempt, jsonable
from exactaudit.specifying.measures import proved
from exactaudit.specifying.model import least_cover
from exactaudit.theory.adversary import Adversary
from exactaudit.theory.quantities import Quantities
from exactaudit.theory.trial import Trial

TEACHING_TARGETS = 200  # the most targets on which the teaching auditor is measured; more may find a worse case


class Check(NamedTuple):
    """One claim on one instance: left ≤ right, or with `equal`, left = right."""

    claim: str
    left: int | Fraction
    right: int | Fraction
    instance: str
    equal: bool = False

    @property
    def slack(self) -> int | Fraction:
        """Negative exactly if the claim is refuted."""
        difference = self.right - self.left
        return min(difference, -difference) if self.equal else difference

    def numbers(self) -> dict[str, int | float]:
        """The two sides and the slack, for display. Only the check itself needs exact fractions."""
        exact = {"left": self.left, "right": self.right, "slack": self.slack}
        return {name: int(each) if each.denominator == 1 else float(each) for name, each in exact.items()}


def _sampling_bound(hypotheses: int, epsilon: Fraction) -> int:
    """2 (⌊2 ln(4|H|) / ε²⌋ + 1). A tiny ε needs more digits of the logarithm."""
    with localcontext(prec=1000 if epsilon < 1e-15 else 60):
        return 2 * (math.floor(2 * Fraction(Decimal(4 * hypotheses).ln()) / epsilon**2) + 1)


def _inequalities(q: Quantities) -> Iterator[tuple[str, int | Fraction, int | Fraction]]:
    instance = q.instance
    yield "packing ≤ Cost", q.packing, q.cost
    yield "specifying ≤ extended_specifying", q.specifying, q.extended_specifying
    yield "extended_specifying ≤ Cost", q.extended_specifying, q.cost
    yield "Cost ≤ nonadaptive", q.cost, q.nonadaptive
    yield "Cost ≤ extended_specifying · ⌊log2 |H|⌋", q.cost, q.extended_specifying * (q.hypotheses.bit_length() - 1)
    if (
        instance.pool is not None
        and instance.asked.single_gap
        and instance.metric == "demographic-parity"
        and q.epsilon
    ):
        yield "nonadaptive ≤ 2 (⌊2 ln(4|H|) / ε²⌋ + 1)", q.nonadaptive, _sampling_bound(q.hypotheses, q.epsilon)
    mean, randomized = q.bounds("mean"), q.bounds("randomized")
    if randomized.width == 0:
        yield "specifying ≤ randomized", q.specifying, randomized.low
        yield "randomized ≤ Cost", randomized.low, q.cost
        if mean.width == 0:
            yield "mean ≤ randomized", mean.low, randomized.low
    minimax_trial = Trial(Context(q.oracle, q.deadline), MinimaxAuditor).run()
    yield "the worst case of minimax ≤ Cost", minimax_trial.worst, q.cost
    for auditor in ("minimax", "cal", "greedy"):
        yield f"Cost ≤ what the adversary forces from {auditor}", q.cost, _forced(instance, auditor, q.deadline)


def _forced(instance: Instance, auditor: str, deadline: Deadline) -> int:
    """The queries that the adversary forces. A stopped audit raises, since its count would falsely refute the claim."""
    limits: dict[str, Any] = {"time_limit": deadline.remaining, "query_timeout": math.inf}
    result = audit(instance, Adversary(instance), auditor=auditor, spot_checks=0, random_state=0, **limits)
    if result.status != Status.CERTIFIED:
        raise KeyboardInterrupt if result.status == Status.INTERRUPTED else DeadlinePassed
    return result.queries


def _equalities(q: Quantities) -> Iterator[tuple[str, int, int]]:
    """The claims about instances of a special shape."""
    instance = q.instance
    table = instance.hypotheses
    epsilon = q.epsilon
    if instance.answers or epsilon is None or not instance.asked.single_gap:
        return
    if isinstance(table, Table) and table.mu is not None and table.mu.denominator == 1 and 2 * epsilon < 1:
        # The reduction from set cover: an all-zero hypothesis with μ = 0, and one with μ = 1 for each element.
        elements = table.labelings.any(axis=1)
        if not elements.all() and (table.mu.numerators == elements).all():
            sets = bits.row_masks(bits.pack(table.labelings[elements]))
            yield "Cost = the least set cover", q.cost, len(proved(*least_cover(sets, Solver(), q.deadline)))
    pool = instance.pool
    n = q.points
    every_labeling = table == Dictionary() and instance.metric == "demographic-parity" and epsilon <= 1
    # The formula needs unweighted, distinct rows in two groups of equal size.
    if every_labeling and pool and pool.weight is None and len(pool) == n == 2 * np.sum(pool.group):
        yield "Cost of every labeling = n − ⌊εn⌋", q.cost, n - math.floor(epsilon * n)


def _check_instance(
    solver: str, threads: int, deadline: Deadline, instance: Instance
) -> tuple[list[Check], float | None]:
    """The checks, and the teaching auditor's worst case divided by M · Cost · ln|H|.

    M = ⌊log2 |H|⌋ is the mistake bound of the halving learner. The ratio is None if Cost is 0.
    """
    q = Quantities(instance, deadline, Solver(solver, threads))
    checks = []
    for inequality in _inequalities(q):
        checks.append(Check(*inequality, instance.name))
        PROGRESS.info(f"{instance.name or 'the instance'}: {len(checks)} claims are checked, up to {checks[-1].claim}")
    checks += [Check(*each, instance.name, equal=True) for each in _equalities(q)]
    if q.cost == 0:
        return checks, None
    worst = Trial(Context(q.oracle, deadline, learner="halving"), Teaching, TEACHING_TARGETS).run().worst
    mistake_bound = q.hypotheses.bit_length() - 1
    return checks, worst / (mistake_bound * q.cost * math.log(q.hypotheses))


@dataclass(frozen=True)
class TheoryResult:
    """For each claim, the check with the least slack, and on how many instances it applied."""

    status: Status
    instances: int
    tightest: tuple[Check, ...]
    applied: tuple[int, ...]
    teaching_constant: float | None

    @property
    def holds(self) -> bool:
        return all(check.slack >= 0 for check in self.tightest)

    def to_dict(self) -> dict[str, Any]:
        claims = [
            jsonable(each) | each.numbers() | {"applied": n}
            for each, n in zip(self.tightest, self.applied, strict=True)
        ]
        return {
            "status": str(self.status),
            "holds": self.holds,
            "instances": self.instances,
            "claims": claims,
            "teaching_constant": self.teaching_constant,
        }

    def __str__(self) -> str:
        lines = [f"{'Claim':<48}{'left':>6}{'right':>7}{'slack':>7}  instances"]
        for check, applied in zip(self.tightest, self.applied, strict=True):
            refuted = f"  REFUTED by {check.instance}" if check.slack < 0 else ""
            left, right, slack = (round(each, 3) for each in check.numbers().values())
            lines.append(f"{check.claim:<48}{left:>6}{right:>7}{slack:>7}{applied:>11}{refuted}")
        if self.teaching_constant is not None:
            lines.append(
                f"teaching asked at most {self.teaching_constant:.3g} · M · Cost · ln|H| queries, with M = ⌊log2 |H|⌋"
            )
        stopped = "" if self.status == Status.COMPLETE else f" before the run was stopped ({self.status})"
        if not self.instances:
            return f"No instance was checked{stopped}."
        verdict = "Every claim holds" if self.holds else "A claim is refuted"
        return "\n".join(
            [*lines, f"{verdict} on the {self.instances:,} checked{stopped}. Each line shows the least slack."]
        )


def check_claims(
    instances: Instance | Iterable[Instance],
    *,
    solver: str = "auto",
    threads: int = 1,
    jobs: int = 1,
    scheduler: str | None = None,
    time_limit: float | None = None,
) -> TheoryResult:
    """Check every claim that applies, on one instance or many. An instance that is not finished does not count."""
    deadline = Deadline(time_limit)
    found: dict[str, list[Check]] = {}  # by claim
    constants: list[float | None] = []  # the teaching constant of each finished instance

    Solver(solver, threads)  # refuses bad solver options before any worker starts

    def work() -> None:
        tasks = [instances] if isinstance(instances, Instance) else list(instances)
        check_one = partial(_check_instance, solver, threads, deadline)
        with closing(parallel_map(check_one, tasks, jobs, scheduler, deadline)) as outcomes:
            for checks, constant in outcomes:
                constants.append(constant)
                for check in checks:
                    found.setdefault(check.claim, []).append(check)
                PROGRESS.info(f"{len(constants):,} of {len(tasks):,} instances are checked")
                if len(constants) < len(tasks):
                    deadline.check()

    status = attempt(work)
    tightest = tuple(min(checks, key=lambda each: (each.slack, -each.left, each.instance)) for checks in found.values())
    largest = max((each for each in constants if each is not None), default=None)
    return TheoryResult(status, len(constants), tightest, tuple(map(len, found.values())), largest)
