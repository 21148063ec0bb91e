"""Telling the user that a proof has stopped making progress."""

import logging
from fractions import Fraction

STALLED_WORK = 8.0  # units of work without progress before the warning. Less warns sooner, with more false alarms
PROGRESS = Fraction(9, 10)  # the remaining gap must shrink to this share of itself to count as progress


class Stall:
    """Warns once, when STALLED_WORK has passed without progress on the remaining gap."""

    def __init__(self) -> None:
        self._gap_at_progress: Fraction | None = None
        self._work_at_progress = 0.0
        self._warned = False

    def note(self, left_open: Fraction, work: float) -> None:
        """Record the remaining gap, and the total work that the proof has had so far."""
        if self._gap_at_progress is None or left_open <= PROGRESS * self._gap_at_progress:
            self._gap_at_progress = left_open
            self._work_at_progress = work
        if work - self._work_at_progress >= STALLED_WORK and not self._warned:
            self._warned = True
            logging.getLogger("exactaudit").warning(
                "The proof for this class has stopped making progress. An audit with no class (--class none, or "
                "hypotheses=None) needs no proof, and holds for any model."
            )
