"""From a session that has ended or was stopped, to what may be claimed."""

from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction

import numpy as np

from exactaudit.auditing.betting import confidence_of
from exactaudit.auditing.result import AuditResult
from exactaudit.auditing.session import Session
from exactaudit.auditing.survey import GroupRate
from exactaudit.oracle.contradiction import contradicting_rows
from exactaudit.oracle.diameter import range_fields
from exactaudit.problem.bounds import Interval
from exactaudit.problem.features import merge_rows
from exactaudit.problem.pool import Pool
from exactaudit.result import Status, common_fields


def conclude(session: Session, ending: Status) -> AuditResult:
    """`ending` says how the session's run ended."""
    plan, inquiry, survey, log, labels = session.plan, session.inquiry, session.survey, session.log, session.labels
    every_label, finished = session.in_hand or labels, ending == Status.OPTIMAL
    queries, checks = session.own("queries"), session.own("checks")
    question, sampler = plan.instance.asked, session.sampler
    in_class = contradiction = settled = own = None
    if inquiry:
        auditor, answers = inquiry.auditor, inquiry.problem.answers_of(labels)
        if ending != Status.INTERRUPTED and inquiry.known(labels):
            with suppress(KeyboardInterrupt):  # it only tightens what is already proved
                inquiry.tighten(labels, decide=finished and bool(auditor and auditor.stops_itself))
        if in_class := inquiry.known(labels):
            settled, own = inquiry.settled(labels), auditor.estimate(answers) if auditor else None
        else:
            contradiction = contradicting_rows(inquiry.oracle, inquiry.contradictory or labels, session.deadline)
    sampled = survey.bounds(every_label) if survey else None
    joined = sampler.joined(sampled, labels) if sampler and sampled else None

    status, estimate, basis = Status.LIMIT if finished else ending, None, settled if plan.trusts_class else joined
    if finished and contradiction is None and (settled or not session.budget_spent):
        if basis and question.is_settled_by(basis):
            wanted = question.headline(settled).middle if settled else own
            if wanted is None and sampled:
                wanted = question.headline(sampled).middle
            status, estimate = (
                Status.CERTIFIED if settled else Status.ESTIMATED,
                question.estimate(wanted, question.headline(basis)),
            )
        elif plan.trusts_class and (estimate := question.estimate(own, None)) is not None:
            status = Status.ESTIMATED

    # A verdict that the proved bounds share is also certain for a model in the class.
    judged = in_class if plan.trusts_class and in_class else sampled if sampled and sampled.is_exact else joined
    any_model, groups = question.headline(sampled) if sampled else None, tuple[GroupRate, ...]()
    if sampler and sampled:
        unknown = status in (Status.CERTIFIED, Status.ESTIMATED) and (sampled.known < 0).any()
        groups = sampler.survey.groups(sampled.known, sampler.guesses(labels) if unknown else None, estimate)
    return AuditResult(
        **common_fields(plan.instance, status, session.deadline, session.solver, contradiction),
        **range_fields(in_class),
        any_model_low=any_model and any_model.low,
        any_model_high=any_model and any_model.high,
        confidence=(1.0 if sampled.is_exact else confidence_of(plan.delta)) if sampled else None,
        estimate=estimate,
        trusts_class=plan.trusts_class,
        threshold=plan.threshold,
        verdict=_verdict(question.headline(judged) if judged else None, plan.threshold),
        groups=groups,
        auditor=session.name,
        queries=len(queries),
        spot_checks=len(session.in_hand) - len(queries) if session.in_hand and inquiry else len(checks),
        reused=len(log.labels) - len(queries) - len(checks),
        manipulation_proof=settled is not None,
        unequal_twins=_unequal_twins(plan.instance.pool, every_label) if in_class is None else None,
        finish_with=_finishing_call(session) if contradiction is not None and survey else None,
        answers=queries,
        checks=checks,
        details=auditor.details(answers) if inquiry and auditor else {},
        session=session,
    )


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
