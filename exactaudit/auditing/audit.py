"""`audit`: an audit of a black box that answers at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from exactaudit.auditing.blackbox import as_black_box
from exactaudit.auditing.calls import Caller
from exactaudit.auditing.conclusion import conclude
from exactaudit.auditing.log import AuditLog, Role
from exactaudit.auditing.page import check_report, write_report
from exactaudit.auditing.plan import Plan, posed
from exactaudit.auditing.recheck import has_many_answers, recheck, rows_to_recheck
from exactaudit.auditing.replies import Reading
from exactaudit.auditing.result import AuditResult
from exactaudit.auditing.session import Progress, Session
from exactaudit.auditors import DEFAULT_AUDITOR
from exactaudit.auditors.protocol import AuditorFactory
from exactaudit.deadline import Deadline
from exactaudit.io.files import PathLike
from exactaudit.milp import Solver
from exactaudit.problem.instance import Instance, checked
from exactaudit.result import Status, attempt


def audit(
    instance: Instance,
    black_box: Any,
    *,
    epsilon: Any = None,
    pos_label: Any = None,
    cutoff: Any = None,
    deterministic: bool = False,
    auditor: str | AuditorFactory = DEFAULT_AUDITOR,
    budget: int | None = None,
    spot_checks: int | None = None,
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    exceptions: int | None = None,
    log: PathLike | None = None,
    trust_log: bool = False,
    batch: int | None = None,
    retries: int = 0,
    report: PathLike | None = None,
    model_name: str | None = None,
    outcome: str | None = None,
    learner: str | None = None,
    delta: float = 0.05,
    query_timeout: float = 300,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
    random_state: int | None = None,
    progress: Progress | None = None,
) -> AuditResult:
    """Query a black box until its question is settled, with a chance of 1 − `delta` whatever the model is.

    The black box is a fitted estimator or its file, a callable on rows of X, or a label for each row. `pos_label` is
    the positive one of two labels such as "good" and "bad". With `cutoff`, the black box gives scores, and the label is
    1 from there upward. With `deterministic`, you vouch that equal inputs get equal labels, so each is asked once.

    If the instance has a class, the finding also holds for every hypothesis that agrees with the answers, for certain.
    `spot_checks` fixes the number of random checks, and so leaves the finding resting on the class. Without
    `question="verdict"`, a `threshold` judges the estimate and steers nothing.

    `budget` caps all the labels that are paid for. A call has at most `batch` rows, and one that fails is repeated
    `retries` times. With `log`, each call's labels are on disk before the next, and a later audit resumes from them.
    That audit first asks some of them again, unless `trust_log` is set. If the black box fails, the error's `answers`
    holds the labels that it gave before.

    The seed is that of the log, or else a fresh one, unless `random_state` is given. `model_name` and `outcome` say in
    the result what was audited, and what its label 1 means. `progress(labels, width)` follows the interval.
    """
    deadline = Deadline(time_limit)
    reading = Reading.of(pos_label, cutoff)
    instance, threshold = posed(checked(instance, exceptions=exceptions), epsilon, question, threshold, ratio)
    plan = Plan(instance, auditor, budget, spot_checks, threshold, delta, learner, deterministic=deterministic)
    check_report(report, log)
    box = as_black_box(black_box, instance, reading)
    plan = replace(plan, model_name=model_name or box.name, outcome=outcome or reading.outcome)
    caller = Caller(box, reading, deadline, batch, retries, query_timeout)
    record = AuditLog(instance, log)
    try:
        with record:
            is_live = box.predictions is None
            if is_live:
                record.read_with(reading)
            session = Session(plan, box, record, Solver(solver, threads, record.seed_for(random_state)), deadline)
            result = _run(session, caller, is_live and not trust_log, progress)
        if report is not None:
            write_report(result, report)
    except BaseException as error:
        vars(error).update(answers=record.labels, audit_log=record)
        raise
    return result


def _run(session: Session, caller: Caller, rechecks: bool, progress: Progress | None) -> AuditResult:
    def obtain(rows: Sequence[int], role: Role) -> None:
        for labels in caller.calls(rows):
            session.log.add(role, labels)

    rows = rows_to_recheck(session) if rechecks else []
    if rows:
        if len(rows) > session.room_in_budget():
            return _without_log(session, Status.LIMIT, budget_spent=True)
        ending = attempt(lambda: recheck(session, caller, rows))
        if ending != Status.COMPLETE:
            return _without_log(session, ending, budget_spent=False)
    return conclude(session, attempt(lambda: session.run(obtain, progress)))


def _without_log(session: Session, ending: Status, budget_spent: bool) -> AuditResult:
    """The result of a run that stopped before it could recheck its log. Those labels may be another model's."""
    instance = session.instance
    if has_many_answers(instance):
        instance = instance.replace(answers={})
    plan = replace(session.plan, instance=instance)
    bare = Session(plan, session.box, AuditLog(instance), session.solver, session.deadline)
    bare.budget_spent = budget_spent
    return replace(conclude(bare, ending), unchecked_log=True)
