"""Testing that a log's labels are those of the black box at hand, by asking some of its rows again."""

from collections.abc import Mapping
from itertools import chain, zip_longest

import numpy as np

from exactaudit.auditing.calls import Caller
from exactaudit.auditing.session import Session
from exactaudit.errors import InputError, first_few
from exactaudit.wording import counted

RECHECKED_ROWS = 30


def rows_to_recheck(session: Session) -> list[int]:
    """Random rows, spread evenly over the groups and the two labels, so that a change in a small group shows too."""
    labels, pool = _inherited(session), session.instance.pool
    rng = np.random.default_rng([session.solver.seed, session.log.rechecks, len(labels)])
    strata: dict[tuple[int, int], list[int]] = {}
    for row in rng.permutation(list(labels)).tolist():
        strata.setdefault((0 if pool is None else int(pool.group[row]), labels[row]), []).append(row)
    in_turns = chain.from_iterable(zip_longest(*strata.values()))
    return [row for row in in_turns if row is not None][:RECHECKED_ROWS]


def recheck(session: Session, caller: Caller, rows: list[int]) -> None:
    """Raises InputError at the first call that differs from the log, which is then left as it was."""
    labels = _inherited(session)
    for again in caller.calls(rows):
        if changed := [row for row, label in again.items() if label != labels[row]]:
            raise InputError(
                f"{session.log.path}: the black box now gives another label for {len(changed)} of "
                f"{counted(len(again), 'row')} from this log (row {first_few(changed)}). If the model has changed, "
                "start a new log. If it is the same one and is randomised, give --trust-log (trust_log=True)"
            )
    session.log.add_rechecks(rows)


def _inherited(session: Session) -> Mapping[int, int]:
    """The labels that this run takes from its log."""
    return {row: label for row, label in session.labels.items() if row not in session.instance.answers}
