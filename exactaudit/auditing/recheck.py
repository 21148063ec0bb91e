"""Testing that the labels from a log, or given as known, are this black box's, by asking some of their rows again."""

from collections.abc import Mapping
from itertools import chain, zip_longest

import numpy as np

from exactaudit.auditing.calls import Caller
from exactaudit.auditing.session import Session
from exactaudit.errors import InputError, first_few
from exactaudit.problem.instance import Instance
from exactaudit.wording import counted

RECHECKED_ROWS = 30  # more rows would notice a smaller change in the model, and cost more labels


def has_many_answers(instance: Instance) -> bool:
    """A few known answers are the user's own word. A whole column may be the true labels, or an older model's."""
    return len(instance.answers) > RECHECKED_ROWS


def rows_to_recheck(session: Session) -> list[int]:
    """Random rows, spread evenly over the groups and the two labels, so that a change in a small group shows too."""
    labels = _inherited(session)
    pool = session.instance.pool
    rng = np.random.default_rng([session.solver.seed, session.log.rechecks, len(labels)])
    strata: dict[tuple[int, int], list[int]] = {}
    for row in rng.permutation(list(labels)).tolist():
        group = 0 if pool is None else int(pool.group[row])
        strata.setdefault((group, labels[row]), []).append(row)
    in_turns = chain.from_iterable(zip_longest(*strata.values()))
    return [row for row in in_turns if row is not None][:RECHECKED_ROWS]


def recheck(session: Session, caller: Caller, rows: list[int]) -> None:
    """Raises InputError at the first call that differs from the log, which is then left as it was."""
    labels = _inherited(session)
    for again in caller.calls(rows):
        if changed := [row for row, label in again.items() if label != labels[row]]:
            raise InputError(_refusal(session, changed, len(again)))
    session.log.add_rechecks(rows)


def _refusal(session: Session, changed: list[int], asked: int) -> str:
    differs = f"another label for {len(changed)} of {counted(asked, 'row')}"
    if changed[0] in session.instance.answers:
        cause = (
            f"the black box gives {differs} among the known answers (row {first_few(changed)}). --answers takes "
            "labels that this very model gave; the true labels go in --label"
        )
    else:
        cause = (
            f"{session.log.path}: the black box now gives {differs} from this log (row {first_few(changed)}). "
            "If the model has changed, start a new log"
        )
    return f"{cause}. If it is the same one and is randomised, give --trust-log (trust_log=True)"


def _inherited(session: Session) -> Mapping[int, int]:
    """The labels that this run takes from its log, and those that were given as known if they are many."""
    if has_many_answers(session.instance):
        return session.labels
    return {row: label for row, label in session.labels.items() if row not in session.instance.answers}
