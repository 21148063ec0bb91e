"""The engine `enumeration`: the whole version space in compact form, for a class too large to list at the start.

It moves no bound itself, but `descent` is far faster on a list, and `fooling` and `centres` draw their
samples from it. An attempt cannot be interrupted. So the first stops at a fraction of what memory could hold, and the
second waits until the other engines have had as much time.
"""

from exactaudit.deadline import Deadline
from exactaudit.minimax.descent.ranked import bytes_per_hypothesis, ranked_by
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.shared import Shared
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.objective import Answers

MEMORY_SHARE = 0.7  # for the list. The rest is for the strategy, and for the other engines
FIRST_FRACTION = 8
MOST_ITEMS = 2_000_000_000  # which are numbered in 32 bits


class Enumeration:
    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, shared: Shared) -> None:
        self.oracle = oracle
        self.answers = answers
        self.shared = shared
        problem = oracle.problem
        axes = len(problem.question.tolerances)
        most = min(int(MEMORY_SHARE * settings.room) // bytes_per_hypothesis(problem.size, axes), MOST_ITEMS // axes)
        self._limits = [most // FIRST_FRACTION, most]

    def step(self, lower: int, upper: int, turn: Deadline) -> None:
        clock = turn.clock_only()
        while self._limits and turn.work_left > 0:
            rows = self.oracle.enumerate(self.answers, self._limits.pop(0), clock)
            if rows is not None:
                self._limits = []
                self.shared.long_list = ranked_by(self.oracle.problem, rows, clock)
