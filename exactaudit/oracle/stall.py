"""Telling the user that a proof has stopped making progress."""

import logging
from fractions import Fraction

STALLED_WORK = 8.0
PROGRESS = Fraction(9, 10)


class Stall:
    """It says so once, when so much work has not taken a tenth off what is open."""

    def __init__(self) -> None:
        self._mark: tuple[Fraction, float] | None = None  # at the last progress
        self._said = False

    def note(self, left_open: Fraction, work: float) -> None:
        """`work` is all that the proof has had so far."""
        if self._mark is None or left_open <= PROGRESS * self._mark[0]:
            self._mark = left_open, work
        if work - self._mark[1] >= STALLED_WORK and not self._said:
            self._said = True
            logging.getLogger("exactaudit").warning(
                "The proof for this class has stopped making progress. An audit with no class (--class none, or "
                "hypotheses=None) needs no proof, and holds for any model."
            )
