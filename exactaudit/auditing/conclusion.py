"""From a session that has ended or was stopped, to what may be claimed."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction

import numpy as np

from exactaudit.auditing.betting import confidence_of
from exactaudit.auditing.record import record_of
from exactaudit.auditing.result import AuditResult, Period
from exactaudit.auditing.session import Session
from exactaudit.auditing.survey import GroupRate
from exactaudit.oracle.contradiction import contradicting_rows
from exactaudit.oracle.range_result import range_fields
from exactaudit.problem.bounds import Bounds
from exactaudit.problem.features import merge_rows
from exactaudit.problem.pool import Pool
from exactaudit.problem.ranges import ranges_of
from exactaudit.problem.rates import FEW_ROWS
from exactaudit.result import Status, common_fields


def conclude(session: Session, ending: Status) -> AuditResult:
    """`ending` says how the session's run ended."""
    plan, inquiry, sampler, log, labels = session.plan, session.inquiry, session.sampler, session.log, session.labels
    question, every_label = plan.instance.asked, session.in_hand or labels
    queries, checks = session.own("queries"), session.own("checks")
    in_class = contradiction = settled = None
    if inquiry:
        if ending != Status.INTERRUPTED and inquiry.known(labels):
            with suppress(KeyboardInterrupt):  # it only tightens what is already proved
                stopped_itself = ending == Status.COMPLETE and bool(inquiry.auditor and inquiry.auditor.stops_itself)
                inquiry.tighten(labels, decide=stopped_itself)
                inquiry.close_ranges(labels)
        if (in_class := inquiry.known(labels)) is None:
            contradiction = contradicting_rows(inquiry.oracle, inquiry.contradictory or labels, session.deadline)
        settled = inquiry.settled(labels)
    sampled = sampler.survey.bounds(every_label) if sampler else None
    joined = sampler.joined(sampled, labels) if sampler and sampled else None

    status, estimate, basis = ending, None, settled if plan.trusts_class else joined
    if ending == Status.COMPLETE:
        status = Status.LIMIT
        has_its_checks = len(checks) >= (plan.spot_checks or 0)
        if contradiction is None and (not session.budget_spent or (settled and has_its_checks)):
            status, estimate = _finding(session, basis, settled, sampled)
    found, gap_estimates, groups = status in (Status.CERTIFIED, Status.ESTIMATED), None, tuple[GroupRate, ...]()
    if estimate is not None and basis and not question.single_gap and question.is_settled_by(basis):
        gap_estimates = tuple(basis.interval(gap.form).middle for gap in question.rates.gaps)
    if sampler and sampled:
        guesses = sampler.guesses(labels) if found and (sampled.known < 0).any() else None
        groups = sampler.survey.groups(sampled, guesses, estimate, settled)

    # A verdict that the proved bounds share is also certain for a model in the class.
    judged = in_class if plan.trusts_class and in_class else sampled if sampled and sampled.is_exact else joined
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


def _finding(
    session: Session, basis: Bounds | None, settled: Bounds | None, sampled: Bounds | None
) -> tuple[Status, Fraction | None]:
    """The status and the estimate of an audit that ran to its end. The basis is what they must hold for."""
    question, inquiry, wanted = session.instance.asked, session.inquiry, None
    if settled:
        wanted = question.headline(settled).middle
    elif inquiry and inquiry.auditor:
        wanted = inquiry.auditor.estimate(inquiry.problem.answers_of(session.labels))
    if basis and question.is_settled_by(basis):
        wanted = question.headline(sampled).middle if wanted is None and sampled else wanted
        return Status.CERTIFIED if settled else Status.ESTIMATED, question.estimate(wanted, question.headline(basis))
    own = question.estimate(wanted, None) if session.plan.trusts_class else None
    return Status.LIMIT if own is None else Status.ESTIMATED, own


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
    if pool is None or not pool.features or pool.inputs is not None or not labels:
        return None
    rows, values = np.array(list(labels)), np.array(list(labels.values()))
    point, first = merge_rows([feature.codes[rows] for feature in pool.features], len(rows))
    differing = np.flatnonzero(values != values[first[point]])
    return (int(rows[first[point[differing[0]]]]), int(rows[differing[0]])) if len(differing) else None


def _finishing_call(session: Session) -> str:
    changes = "hypotheses=None" + ", exceptions=0" * bool(session.instance.exceptions)
    same = "with the other keywords that you gave, such as pos_label, threshold and delta"
    if session.log.path is None:
        return f"audit(result.instance.replace({changes}, answers=result.labels), black_box, trust_log=True)  # {same}"
    path = str(session.log.path)
    if session.box is None:
        return f"ask(result.instance.replace({changes}), {path!r}, output)  # {same}"
    return f"audit(result.instance.replace({changes}), black_box, log={path!r})  # {same}"
