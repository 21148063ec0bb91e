"""Turn a session that has ended, or was stopped, into a result.

There are three sets of bounds. `in_class` is the version space, which is also called `settled` if it answers the
question. `sampled` holds for any model, with probability 1 − δ. `joined` covers both `sampled` and `settled`. The
estimate and the verdict must hold for `joined`, unless the plan trusts the class. A stopped run gives no estimate.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction

import numpy as np

from exactaudit.auditing.betting import confidence_of
from exactaudit.auditing.inquiry import Inquiry
from exactaudit.auditing.plan import Plan
from exactaudit.auditing.record import record_of
from exactaudit.auditing.result import AuditResult, Period
from exactaudit.auditing.session import Session
from exactaudit.auditing.survey import GroupRate, Sampled
from exactaudit.oracle.contradiction import contradicting_rows
from exactaudit.oracle.range_result import range_fields
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.bounds import Bounds
from exactaudit.problem.features import merge_rows
from exactaudit.problem.pool import Pool
from exactaudit.problem.ranges import ranges_of
from exactaudit.problem.rates import FEW_ROWS
from exactaudit.result import Status, common_fields


def conclude(session: Session, ending: Status) -> AuditResult:
    """`ending` says how the session's run ended."""
    plan = session.plan
    inquiry = session.inquiry
    sampler = session.sampler
    log = session.log
    labels = session.labels
    every_label = session.in_hand or labels
    question = plan.instance.asked
    queries = session.own("queries")
    checks = session.own("checks")

    in_class = contradiction = settled = None
    if inquiry:
        _tighten_ranges(inquiry, labels, ending)
        in_class = inquiry.known(labels)
        if in_class is None:
            contradiction = contradicting_rows(inquiry.oracle, inquiry.contradictory or labels, session.deadline)
        settled = inquiry.settled(labels)
    sampled = sampler.survey.bounds(every_label) if sampler else None
    joined = sampler.joined(sampled, labels) if sampler and sampled else None
    basis = settled if plan.trusts_class else joined

    status = ending
    estimate = None
    if ending == Status.COMPLETE:
        status = Status.LIMIT
        has_its_checks = len(checks) >= (plan.spot_checks or 0)
        if contradiction is None and (not session.budget_spent or (settled and has_its_checks)):
            status, estimate = _finding(session, basis, settled, sampled)
    gap_estimates = None
    if estimate is not None and basis and not question.single_gap and question.is_settled_by(basis):
        gap_estimates = tuple(basis.interval(gap.form).middle for gap in question.rates.gaps)
    groups: tuple[GroupRate, ...] = ()
    if sampler and sampled:
        ended_well = status in (Status.CERTIFIED, Status.ESTIMATED)
        guesses = sampler.guesses(labels) if ended_well and (sampled.known < 0).any() else None
        groups = sampler.survey.groups(sampled, guesses, estimate, settled)

    judged = _bounds_to_judge(plan, in_class, sampled, joined)
    ranges = range_fields(in_class, inquiry.closer if inquiry else None)
    if sampled and not inquiry:
        ranges |= ranges_of(question, sampled.certain)._asdict()
    any_model = question.headline(sampled) if sampled else None
    return AuditResult(
        **common_fields(plan.instance, status, session.deadline, session.solver, contradiction),
        **ranges,
        any_model_low=any_model.low if any_model else None,
        any_model_high=any_model.high if any_model else None,
        any_model=ranges_of(question, sampled) if sampled else None,
        confidence=(1.0 if sampled.is_exact else confidence_of(plan.delta)) if sampled else None,
        estimate=estimate,
        gap_estimates=gap_estimates,
        trusts_class=plan.trusts_class,
        threshold=plan.judge.limit if plan.judge and plan.instance.ratio is None else None,
        verdict=(plan.judge.verdict(judged) or "undecided") if plan.judge and judged else None,
        groups=groups,
        auditor=session.name,
        queries=len(queries),
        spot_checks=len(session.in_hand) - len(queries) if session.in_hand and inquiry else len(checks),
        reused=len(log.labels) - len(queries) - len(checks),
        manipulation_proof=settled is not None,
        unequal_twins=_unequal_twins(plan.instance.pool, every_label) if in_class is None else None,
        finish_with=_finishing_call(session) if contradiction is not None and sampler else None,
        answers=queries,
        checks=checks,
        details=inquiry.auditor.details(inquiry.problem.answers_of(labels)) if inquiry and inquiry.auditor else {},
        model=plan.model_name,
        outcome=plan.outcome,
        date=datetime.now(UTC).date().isoformat(),
        seed=session.solver.seed,
        deterministic=plan.deterministic,
        budget_spent=session.budget_spent,
        only_label=_only_label(every_label),
        from_log=len(session.logged_before),
        collected=_collected(session),
        rechecks=log.rechecks - session.rechecked_before,
        record=record_of(session, in_class),
    )


def _tighten_ranges(inquiry: Inquiry, labels: Mapping[int, int], ending: Status) -> None:
    """The last work on the proved ranges. They are valid without it, so Ctrl-C may cut it short."""
    if ending == Status.INTERRUPTED or not inquiry.known(labels):
        return
    with suppress(KeyboardInterrupt):
        stopped_itself = ending == Status.COMPLETE and bool(inquiry.auditor and inquiry.auditor.stops_itself)
        inquiry.tighten(labels, decide=stopped_itself)
        inquiry.close_ranges(labels)


def _bounds_to_judge(
    plan: Plan, in_class: VersionSpace | None, sampled: Sampled | None, joined: Bounds | None
) -> Bounds | None:
    """The bounds that decide the verdict."""
    if plan.trusts_class and in_class:
        return in_class
    if sampled and sampled.is_exact:
        return sampled
    return joined  # a verdict that a settled version space shares is also certain for a model in the class


def _finding(
    session: Session, basis: Bounds | None, settled: Bounds | None, sampled: Bounds | None
) -> tuple[Status, Fraction | None]:
    """The status and the estimate of an audit that ran to its end. They must hold for the bounds in `basis`."""
    question = session.instance.asked
    inquiry = session.inquiry
    wanted = None  # the preferred estimate, before it is moved to within ε of all of `basis`
    if settled:
        wanted = question.headline(settled).middle
    elif inquiry and inquiry.auditor:
        wanted = inquiry.auditor.estimate(inquiry.problem.answers_of(session.labels))
    if basis and question.is_settled_by(basis):
        if wanted is None and sampled:
            wanted = question.headline(sampled).middle
        status = Status.CERTIFIED if settled else Status.ESTIMATED
        return status, question.estimate(wanted, question.headline(basis))
    unproved = question.estimate(wanted, None) if session.plan.trusts_class else None
    if unproved is None:
        return Status.LIMIT, None
    return Status.ESTIMATED, unproved


def _only_label(labels: Mapping[int, int]) -> int | None:
    distinct = set(labels.values())
    return distinct.pop() if len(distinct) == 1 and len(labels) >= FEW_ROWS else None


def _collected(session: Session) -> Period | None:
    times = session.log.times
    known = [times[row] for row in session.logged_before if row in times]
    if not known:
        return None
    first = min(known).isoformat() if len(known) == len(session.logged_before) else None
    return Period(first, max(known).isoformat())


def _unequal_twins(pool: Pool | None, labels: Mapping[int, int]) -> tuple[int, int] | None:
    """Two rows with equal features and different labels, if there are any."""
    if pool is None or not pool.features or pool.inputs is not None or not labels:
        return None
    rows, values = np.array(list(labels)), np.array(list(labels.values()))
    point, first_of_point = merge_rows([feature.codes[rows] for feature in pool.features], len(rows))
    first_twin = first_of_point[point]
    differing = np.flatnonzero(values != values[first_twin])
    if len(differing) == 0:
        return None
    position = differing[0]
    return int(rows[first_twin[position]]), int(rows[position])


def _finishing_call(session: Session) -> str:
    """The Python call that finishes the audit with no class, and keeps its labels."""
    changes = "hypotheses=None"
    if session.instance.exceptions:
        changes += ", exceptions=0"
    same = "with the other keywords that you gave, such as pos_label, threshold and delta"
    if session.log.path is None:
        return f"audit(result.instance.replace({changes}, answers=result.labels), black_box, trust_log=True)  # {same}"
    path = str(session.log.path)
    if session.box is None:
        return f"ask(result.instance.replace({changes}), {path!r}, output)  # {same}"
    return f"audit(result.instance.replace({changes}), black_box, log={path!r})  # {same}"
