"""`verify`: checks a certificate in exact arithmetic. It trusts the problem model and the classes, not the search."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from exactaudit import bits, limits
from exactaudit.certificates.lemmas import (
    OTHER_SOLVER_WORK,
    Rejected,
    check_lower,
    demand,
    members_of_class,
    other_solver,
)
from exactaudit.certificates.schema import AuditCertificate, CostCertificate, UpperHalf
from exactaudit.deadline import Deadline, OutOfTime
from exactaudit.errors import InputError
from exactaudit.io.files import PathLike, about, parse_json, read_bytes, validated
from exactaudit.io.instance_file import digest, from_dict
from exactaudit.milp import Solver, working
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.bounds import Interval, Stated
from exactaudit.problem.forms import Form, Limit
from exactaudit.problem.instance import Instance
from exactaudit.problem.objective import Answers
from exactaudit.problem.problem import Problem
from exactaudit.problem.question import Question
from exactaudit.wording import counted, report

OUTRIGHT = "proved outright"


@dataclass(frozen=True)
class Verification:
    """`valid` is None if time ran out. `lower` and `upper` say what each half of a valid certificate rests on."""

    valid: bool | None
    reason: str | None = None
    claim: str | None = None
    lower: str | None = None
    upper: str | None = None
    instance: Instance | None = None
    seconds: float = 0

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"instance": self.instance and digest(self.instance)}

    def __str__(self) -> str:
        if not self.valid:
            return f"{'Rejected' if self.valid is False else 'Undecided'}: {self.reason}"
        return report(self.instance, ("Valid", self.claim), ("Lower", self.lower), ("Upper", self.upper))


class Referee:
    """Answers for the whole class: from its list if it has one, and else by solving again."""

    def __init__(self, problem: Problem, claimant: str | None, deadline: Deadline) -> None:
        self.problem, self.deadline = problem, deadline
        self.oracles = [Oracle(problem, Solver())]
        if not self.oracles[0].list_class(limits.LISTED, deadline) and claimant:
            self.oracles = [Oracle(problem, Solver(name)) for name in (other_solver(claimant), working(claimant))]
        self.used: dict[str, None] = {}

    def proves(self, answers: Answers, claim: Callable[[VersionSpace], object]) -> bool:
        """Whether a claim about a version space is true. It is false if it fails with time to spare."""
        for oracle in self.oracles:
            turn = self.deadline if oracle is self.oracles[-1] else self.deadline.within(OTHER_SOLVER_WORK)
            if (holds := bool(claim(VersionSpace(oracle, answers, turn)))) or not turn.passed:
                if not oracle.listing:
                    self.used[oracle.rests_on or oracle.method] = None
                return holds
        raise OutOfTime

    def fits(self, answers: Answers) -> bool:
        return self.oracles[-1].any_hypothesis(answers, self.deadline) is not None

    @property
    def basis(self) -> str:
        return f"rests on {' and '.join(self.used)}, which solved it again" if self.used else OUTRIGHT


def _check_upper(problem: Problem, half: UpperHalf, referee: Referee) -> None:
    named = half.rows if half.strategy is None else [row for row in half.strategy if row is not None]
    demand((half.rows is None) != (half.strategy is None), "the upper half needs either a strategy or rows")
    demand(all(row < problem.instance.rows for row in named or ()), "the strategy asks a row that is not there")
    if half.rows is not None:
        demand(len(half.rows) <= half.bound, "there are more rows than the upper bound")
        unasked = ~bits.to_flags(problem.answers.asked | bits.mask_of(problem.point_of_row[half.rows]), problem.size)
        demand(
            len(problem.question.checklist(problem.tally, np.flatnonzero(unasked))) == 0, "the rows leave V unsettled"
        )
        return
    waiting = [(problem.answers, 0)]
    for position, row in enumerate(half.strategy or ()):
        demand(waiting, "the strategy goes on after its last leaf")
        answers, depth = waiting.pop()
        if row is None:
            demand(
                referee.proves(answers, VersionSpace.decide),
                f"the leaf at position {position} of the strategy is not settled",
            )
        else:
            demand(depth < half.bound, "the strategy is deeper than the upper bound")
            waiting += [(answers.plus(problem.point_of_row[row], label), depth + 1) for label in (1, 0)]
    demand(not waiting, "the strategy is cut off")


def _check_cost(certificate: CostCertificate, problem: Problem, deadline: Deadline) -> tuple[str, str, str]:
    low, high = certificate.lower.bound, certificate.upper.bound
    trusted = check_lower(problem, certificate.lower, deadline)
    referee = Referee(problem, certificate.upper.solver, deadline)
    demand(low > 0 or referee.fits(problem.answers), "no hypothesis in the class gives the answers")
    _check_upper(problem, certificate.upper, referee)
    demand(low <= high, "the bounds cross")
    claim = f"Cost = {low}" if low == high else f"{low} ≤ Cost ≤ {high}"
    return claim, f"rests on {trusted}, which solved it again" if trusted else OUTRIGHT, referee.basis


def _stated(certificate: AuditCertificate, question: Question) -> dict[Form, Interval]:
    gaps, rates = [*filter(None, [certificate.interval]), *certificate.gaps], certificate.rates
    demand(
        len(gaps) == len(question.rates.gaps), f"there must be {counted(len(question.rates.gaps), 'interval')} of gaps"
    )
    demand(len(rates) in (0, len(question.rates.each)), f"there must be {len(question.rates.each)} intervals of rates")
    forms = [*(gap.form for gap in question.rates.gaps), *(rate.form for rate in question.rates.each)]
    return {form: Interval(*map(Fraction, ends)) for form, ends in zip(forms, [*gaps, *rates], strict=False)}


def _check_audit(certificate: AuditCertificate, problem: Problem, deadline: Deadline) -> tuple[str, str, str]:
    question, answers, verdict = problem.question, problem.answers, certificate.verdict
    stated, witnesses = _stated(certificate, question), members_of_class(problem, certificate.witnesses, deadline)
    attained = list(map(Fraction, certificate.attained))
    demand([problem.gap.at(problem.objective.value(each)) for each in witnesses] == attained, "a witness has another μ")
    demand(verdict is None or verdict in question.claims, "the question has no such verdict")
    demand(
        not certificate.settled or verdict or question.is_settled_by(Stated(stated)), "the intervals do not settle it"
    )
    referee = Referee(problem, certificate.solver, deadline)
    checks = problem.answers_of(problem.instance.replace(answers=certificate.checks).answers)
    demand(referee.fits(answers.union(checks)), "no hypothesis in the class gives the answers and the checks")
    for form, (low, high) in reversed(stated.items()):  # the rates first, which may bound a gap
        for limit, side in ((Limit(form, high), "above"), (Limit(form.negated, -low), "below")):
            demand(
                referee.proves(answers, partial(VersionSpace.keeps, limit=limit)),
                f"a hypothesis lies {side} the interval",
            )
    claim = f"{len(stated):,} intervals of gaps and rates"
    if verdict is not None:
        demand(referee.proves(answers, question.claims[verdict]), "a hypothesis goes against the verdict")
        claim = f"the verdict {question.verdict_text(verdict)}, and {claim},"
    elif len(stated) == 1:
        claim = " ≤ μ ≤ ".join(map(str, stated[problem.gap]))
    claim += " for every model in the class that gives the answers"
    settles = f", which settles {'μ to within ε' if question.single_gap else 'the question'}"
    return claim + settles * certificate.settled, OUTRIGHT, referee.basis


def verify(path: PathLike, *, time_limit: float | None = None) -> Verification:
    """Check a certificate file. One that is malformed or proves less than it claims is not valid."""
    with about(path):
        data = read_bytes(Path(path), limits.JSON_BYTES)
    deadline = Deadline(time_limit)
    try:
        parsed = parse_json(data)
        audit = isinstance(parsed, dict) and parsed.get("kind") == "audit"
        certificate: Any = validated(AuditCertificate if audit else CostCertificate, parsed)
        problem = Problem(from_dict(certificate.instance))
        problem.space.deadline = deadline
        found = _check_audit(certificate, problem, deadline) if audit else _check_cost(certificate, problem, deadline)
    except (Rejected, InputError) as error:
        return Verification(False, str(error), seconds=deadline.elapsed)
    except OutOfTime:
        return Verification(None, "the time limit came before the check was finished", seconds=deadline.elapsed)
    return Verification(True, None, *found, problem.instance, deadline.elapsed)
