"""The optimal adversary, as a black box."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from exactaudit.auditing.blackbox import BlackBox, Hung
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.milp import Solver
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.instance import Instance
from exactaudit.problem.objective import Answers


class Adversary(BlackBox):
    """Gives the answer that leaves the highest Cost, so it forces at least Cost queries from any auditor.

    Some hypothesis always fits the answers. The adversary remembers them, so each audit needs a new adversary.
    """

    name = "the optimal adversary"

    def __init__(self, instance: Instance) -> None:
        self.problem = Problem(instance)
        self.oracle = Oracle(self.problem, Solver())
        self.answers = self.problem.answers

    def _cost(self, deadline: Deadline, answers: Answers) -> int:
        """Cost after these answers, or −1 if no hypothesis fits them."""
        search = Minimax(self.oracle, answers, Settings())
        try:
            search.run(deadline)
        except DeadlinePassed:
            raise Hung from None
        return -1 if search.outside_class else search.upper

    def label_rows(self, rows: Sequence[int], seconds: float = math.inf) -> Array:
        cost = partial(self._cost, Deadline(seconds))
        points = self.problem.point_of_row[list(rows)].tolist()
        for point in points:
            self.answers = max((self.answers.plus(point, label) for label in (0, 1)), key=cost)
        return np.array([self.answers.ones >> point & 1 for point in points], dtype=bool)
