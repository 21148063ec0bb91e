"""Calling a black box whose answers may cost money: in batches, with retries, and within the time limits."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any

from exactaudit.auditing.blackbox import BlackBox, Hung
from exactaudit.auditing.plan import check_count
from exactaudit.auditing.replies import Reading, Replies
from exactaudit.deadline import Deadline
from exactaudit.errors import BlackBoxError, InputError

LATE_SECONDS = 0.5  # how long past the time limit a call may run, so that a label that is paid for is not lost
FIRST_WAIT_SECONDS = 0.5  # the wait before a failed call is repeated. Each further wait is twice as long
LONGEST_WAIT_SECONDS = 60


class Caller:
    def __init__(
        self, box: BlackBox, reading: Reading, deadline: Deadline, batch: int | None, retries: int, timeout: float
    ) -> None:
        """`batch` is the most rows in one call, and `timeout` the most seconds that a call may take."""
        check_count("batch", batch, least=1)
        check_count("retries", retries)
        if not timeout > 0:
            raise InputError(f"the query timeout must be more than zero seconds, not {timeout}")
        self.box = box
        self.deadline = deadline
        self.batch = batch
        self.retries = retries
        self.timeout = timeout
        self._read = Replies("the black box", reading if box.predictions is None else Reading())

    def calls(self, rows: Sequence[int]) -> Iterator[dict[int, int]]:
        """Yield each call's labels by row. The calls are lazy, so the labels can be logged before the next call."""
        size = self.batch or max(1, len(rows))
        for start in range(0, len(rows), size):
            asked = rows[start : start + size]
            handed = self.box.in_order(asked)
            labels = self._read(self._reply(handed), len(handed)).astype(int).tolist()
            by_row = dict(zip(handed, labels, strict=True))
            yield {row: by_row[row] for row in asked}

    def _reply(self, rows: Sequence[int]) -> Any:
        """A call that fails or hangs is repeated. One that returns is not, even if its reply cannot be read."""
        wait = FIRST_WAIT_SECONDS
        for _ in range(self.retries):
            try:
                return self._call(rows)
            except BlackBoxError as error:
                logging.getLogger("exactaudit").warning(f"A call failed, and is repeated in {wait:g} s: {error}")
            time.sleep(min(wait, self.deadline.remaining))
            wait = min(2 * wait, LONGEST_WAIT_SECONDS)
        return self._call(rows)

    def _call(self, rows: Sequence[int]) -> Any:
        self.deadline.check()
        try:
            return self.box.label_rows(rows, min(self.timeout, self.deadline.remaining + LATE_SECONDS))
        except Hung:
            self.deadline.check()
            raise BlackBoxError(f"the black box gave no answer within {self.timeout:g} s") from None
