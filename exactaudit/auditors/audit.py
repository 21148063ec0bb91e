"""`audit`: an audit of a black box that answers at once."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from exactaudit import exact
from exactaudit.auditors import AUDITORS, DEFAULT_AUDITOR, find_auditor
from exactaudit.auditors.blackbox import Hung, LabelReader, as_black_box
from exactaudit.auditors.log import AuditLog, Role
from exactaudit.auditors.loop import Plan, Session
from exactaudit.auditors.protocol import AuditorFactory, Context
from exactaudit.auditors.report import AuditResult, conclude
from exactaudit.deadline import Deadline
from exactaudit.errors import BlackBoxError, InputError
from exactaudit.io.files import PathLike
from exactaudit.milp import Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.instance import Instance, Problem
from exactaudit.result import attempt

LATE_SECONDS = 0.5  # that an answer may take past the time limit


def read_threshold(threshold: Any) -> Fraction | None:
    if threshold is not None and (threshold := exact.fraction(threshold, "threshold")) < 0:
        raise InputError("threshold must be zero or more: it bounds |μ|")
    return threshold


def audit(
    instance: Instance,
    black_box: Any,
    *,
    epsilon: Any = None,
    auditor: str | AuditorFactory = DEFAULT_AUDITOR,
    budget: int | None = None,
    spot_checks: int | None = None,
    threshold: Any = None,
    log: PathLike | None = None,
    learner: str | None = None,
    delta: float = 0.05,
    query_timeout: float = 300,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
    random_state: int = 0,
    progress: Callable[[int, Fraction], None] | None = None,
) -> AuditResult:
    """Query a black box until no hypothesis that agrees with its answers differs from the estimate by more than ε.

    The black box is a fitted estimator, a callable on rows of X, or a label for each row. `spot_checks` further
    points test whether it is in the class: by default ⌈3/ε⌉, or every row when the labels are in hand. With `log`,
    each answer is on disk before the next query, and a later call resumes. If the black box fails, the error's
    `answers` holds the labels that it gave before.
    """
    deadline, threshold = Deadline(time_limit), read_threshold(threshold)
    if not query_timeout > 0:
        raise InputError(f"the query timeout must be more than zero seconds, not {query_timeout}")
    instance = instance if epsilon is None else instance.replace(epsilon=epsilon)
    problem, (name, factory), plan = Problem(instance), find_auditor(auditor), Plan(budget, spot_checks)
    if learner is not None and name in AUDITORS and "teaching" not in name:
        raise InputError(f"a learner goes with the teaching auditors, not with {name}")
    _ = problem.reach  # refuses a missing ε before any file is made
    context = Context(Oracle(problem, Solver(solver, threads, random_state)), deadline, random_state, delta, learner)
    box, read = as_black_box(black_box, instance), LabelReader("the black box")
    record = AuditLog(instance, log)

    def obtain(rows: Sequence[int], role: Role) -> None:
        one_by_one = log is not None and box.predictions is None
        for call in [[row] for row in rows] if one_by_one else [rows]:
            deadline.check()
            try:
                reply = box.label_rows(call, min(query_timeout, deadline.remaining + LATE_SECONDS))
            except Hung:
                deadline.check()
                raise BlackBoxError(f"the black box gave no answer within {query_timeout:g} s") from None
            record.add(**{role: dict(zip(call, read(reply, len(call)).astype(int).tolist(), strict=True))})

    session = Session(context, factory, plan, record, obtain, box.predictions)
    try:
        return conclude(session, attempt(lambda: session.run(progress)), name, threshold)
    except BaseException as error:
        error.answers = record.labels  # type: ignore[attr-defined]
        raise
