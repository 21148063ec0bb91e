"""`audit`: an audit of a black box that answers at once."""

from collections.abc import Sequence
from typing import Any

from exactaudit.auditing.blackbox import Hung, Replies, as_black_box
from exactaudit.auditing.conclusion import conclude
from exactaudit.auditing.log import AuditLog, Role
from exactaudit.auditing.page import check_report, write_report
from exactaudit.auditing.plan import Plan, posed
from exactaudit.auditing.result import AuditResult
from exactaudit.auditing.session import Progress, Session
from exactaudit.auditors import DEFAULT_AUDITOR
from exactaudit.auditors.protocol import AuditorFactory
from exactaudit.deadline import Deadline
from exactaudit.errors import BlackBoxError, InputError
from exactaudit.io.files import PathLike
from exactaudit.milp import Solver
from exactaudit.problem.instance import Instance, checked
from exactaudit.result import attempt

LATE_SECONDS = 0.5  # that an answer may take past the time limit


def audit(
    instance: Instance,
    black_box: Any,
    *,
    epsilon: Any = None,
    pos_label: Any = None,
    auditor: str | AuditorFactory = DEFAULT_AUDITOR,
    budget: int | None = None,
    spot_checks: int | None = None,
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    exceptions: int | None = None,
    log: PathLike | None = None,
    report: PathLike | None = None,
    learner: str | None = None,
    delta: float = 0.05,
    query_timeout: float = 300,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
    random_state: int = 0,
    progress: Progress | None = None,
) -> AuditResult:
    """Query a black box until its question is settled, with a chance of 1 − `delta` whatever the model is.

    The black box is a fitted estimator, a callable on rows of X, or a label for each row. `pos_label` is the positive
    one of two labels such as "good" and "bad". If the instance has a class, the finding also holds for every
    hypothesis that agrees with the answers, for certain. Without `question="verdict"`, a `threshold` judges the
    estimate and steers nothing.

    `spot_checks` fixes the number of random checks, and so leaves the finding resting on the class. With `log`, each
    answer is on disk before the next query, and a later call resumes. `progress(labels, width)` is called as the
    interval narrows. If the black box fails, the error's `answers` holds the labels that it gave before.
    """
    deadline = Deadline(time_limit)
    if not query_timeout > 0:
        raise InputError(f"the query timeout must be more than zero seconds, not {query_timeout}")
    instance, threshold = posed(checked(instance, exceptions=exceptions), epsilon, question, threshold, ratio)
    plan = Plan(instance, auditor, budget, spot_checks, threshold, delta, learner)
    check_report(report, log)
    box = as_black_box(black_box, instance, pos_label)
    read = Replies("the black box", pos_label if box.predictions is None else None)
    session = Session(plan, box, Solver(solver, threads, random_state), deadline)

    def obtain(rows: Sequence[int], role: Role) -> None:
        one_by_one = log is not None and box.predictions is None
        for call in [[row] for row in rows] if one_by_one else [rows]:
            deadline.check()
            try:
                reply = box.label_rows(
                    handed := box.in_order(call), min(query_timeout, deadline.remaining + LATE_SECONDS)
                )
            except Hung:
                deadline.check()
                raise BlackBoxError(f"the black box gave no answer within {query_timeout:g} s") from None
            labels = dict(zip(handed, read(reply, len(call)).astype(int).tolist(), strict=True))
            record.add(role, {row: labels[row] for row in call})

    record = AuditLog(instance, log)
    try:
        with record:
            if box.predictions is None:
                record.read_with(pos_label)
            session.open(record)
            result = conclude(session, attempt(lambda: session.run(obtain, progress)))
        if report is not None:
            write_report(result, report)
    except BaseException as error:
        vars(error).update(answers=record.labels, audit_log=record)
        raise
    return result
