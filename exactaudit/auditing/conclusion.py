"""From a session that has ended or was stopped, to what may be claimed."""

from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction

import numpy as np

from exactaudit.auditing.betting import confidence_of
from exactaudit.auditing.result import AuditResult
from exactaudit.auditing.session import Session
from exactaudit.auditing.survey import GroupRate, Interval
from exactaudit.oracle.contradiction import contradicting_rows
from exactaudit.oracle.diameter import range_fields
from exactaudit.problem.features import merge_rows
from exactaudit.problem.pool import Pool
from exactaudit.result import Status, common_fields


def conclude(session: Session, ending: Status) -> AuditResult:
    """`ending` says how the session's run ended."""
    plan, inquiry, survey, log, labels = session.plan, session.inquiry, session.survey, session.log, session.labels
    every_label, finished = session.in_hand or labels, ending == Status.OPTIMAL
    queries, checks = session.own("queries"), session.own("checks")
    bracket = contradiction = proved = settled = own = any_model = None
    if inquiry:
        auditor, answers = inquiry.auditor, inquiry.problem.answers_of(labels)
        if ending != Status.INTERRUPTED and inquiry.bracket(labels):
            with suppress(KeyboardInterrupt):  # it only tightens what is already proved
                inquiry.tighten(labels, decide=finished and bool(auditor and auditor.stops_itself))
        if bracket := inquiry.bracket(labels):
            proved, settled = inquiry.interval(bracket), inquiry.settled(labels)
            own = auditor.estimate(answers) if auditor else None
        else:
            contradiction = contradicting_rows(inquiry.oracle, inquiry.contradictory or labels, session.deadline)
    if survey:
        any_model = survey.interval(known := survey.by_unit(every_label))

    estimate = None
    if finished and contradiction is None and (settled or not session.budget_spent):
        estimate = settled.middle if settled else own
        if any_model and not plan.trusts_class:
            estimate = _for_any_model(estimate, any_model, settled, plan.instance.accuracy)
    status = ending
    if finished:
        status = Status.LIMIT if estimate is None else Status.CERTIFIED if settled else Status.ESTIMATED

    # A verdict that the proved interval shares is also certain for a model in the class.
    judged = any_model.hull(settled) if any_model and any_model.width else any_model
    groups: tuple[GroupRate, ...] = ()
    if sampler := session.sampler:
        guesses = sampler.guesses(labels) if estimate is not None and (known < 0).any() else None
        groups = sampler.survey.rates(known, guesses, estimate)
    return AuditResult(
        **common_fields(plan.instance, status, session.deadline, session.solver, contradiction),
        **range_fields(inquiry.problem if inquiry else None, bracket),
        any_model_low=any_model and any_model.low,
        any_model_high=any_model and any_model.high,
        confidence=any_model and (confidence_of(plan.delta) if any_model.width else 1.0),
        estimate=estimate,
        trusts_class=plan.trusts_class,
        threshold=plan.threshold,
        verdict=_verdict(proved if plan.trusts_class and proved else judged, plan.threshold),
        groups=groups,
        auditor=session.name,
        queries=len(queries),
        spot_checks=len(session.in_hand) - len(queries) if session.in_hand and inquiry else len(checks),
        reused=len(log.labels) - len(queries) - len(checks),
        manipulation_proof=settled is not None,
        unequal_twins=_unequal_twins(plan.instance.pool, every_label) if bracket is None else None,
        finish_with=_finishing_call(session) if contradiction is not None and survey else None,
        answers=queries,
        checks=checks,
        details=auditor.details(answers) if inquiry and auditor else {},
        session=session,
    )


def _for_any_model(
    wanted: Fraction | None, any_model: Interval, settled: Interval | None, epsilon: Fraction
) -> Fraction | None:
    """The estimate, moved as little as makes it within ε of both intervals. None if no number is."""
    both = any_model.hull(settled)
    if both.width > 2 * epsilon:
        return None
    return both.covering_estimate(any_model.middle if wanted is None else wanted, epsilon)


def _verdict(interval: Interval | None, threshold: Fraction | None) -> str | None:
    if interval is None or threshold is None:
        return None
    if -threshold <= interval.low and interval.high <= threshold:
        return "within"
    return "beyond" if interval.low > threshold or interval.high < -threshold else "undecided"


def _unequal_twins(pool: Pool | None, labels: Mapping[int, int]) -> tuple[int, int] | None:
    if pool is None or not pool.features or not labels:
        return None
    rows, values = np.array(list(labels)), np.array(list(labels.values()))
    point, first = merge_rows([feature.codes[rows] for feature in pool.features], len(rows))
    differing = np.flatnonzero(values != values[first[point]])
    return (int(rows[first[point[differing[0]]]]), int(rows[differing[0]])) if len(differing) else None


def _finishing_call(session: Session) -> str:
    if session.log.path is None:
        return "audit(result.instance.replace(hypotheses=None, answers=result.labels), black_box)"
    path = str(session.log.path)
    if session.box is None:
        return f"ask(result.instance.replace(hypotheses=None), {path!r}, output)"
    return f"audit(result.instance.replace(hypotheses=None), black_box, log={path!r})"
