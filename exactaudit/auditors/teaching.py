"""Auditors that guess the model, and ask a specifying set of the guess.

A *specifying set* is a set of points that settles the version space if the answers on it agree with the guess.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from exactaudit import bits
from exactaudit.auditors.learners import make_learner
from exactaudit.auditors.protocol import Auditor, Context
from exactaudit.problem.objective import Answers
from exactaudit.specifying.greedy import disputed_points, greedy_points


class Guessing(Auditor):
    """An auditor that works in rounds, with one guess in each. An answer that refutes the guess is one mistake."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.learner = make_learner(context, self.rng)
        self.guess: int | None = None
        self.rounds = 0

    def _refuted(self, answers: Answers) -> bool:
        return self.guess is not None and not answers.admit(self.guess)

    def _current_guess(self, answers: Answers) -> int:
        if self.guess is None or self._refuted(answers):
            self.guess = self.learner.guess(answers)
            self.rounds += 1
        return self.guess

    def details(self, answers: Answers) -> dict[str, Any]:
        """The figures of this run only. There are none if it resumed an audit that was already over."""
        if not self.rounds:
            return {}
        mistakes = self.rounds if self._refuted(answers) else self.rounds - 1
        learner = self.learner
        return {
            "learner": learner.name,
            "rounds": self.rounds,
            "mistakes": mistakes,
            "mistake_bound": learner.mistake_bound,
        }


class Teaching(Guessing):
    """Yan and Zhang's oracle-efficient auditor. A label that the answers imply is taken as given, and costs nothing."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.waiting: list[int] = []  # the points of this round's specifying set that may still need a query
        self.implied = Answers()  # labels that were deduced, not asked
        self.largest_set = 0

    def propose(self, answers: Answers, count: int) -> list[int]:
        """One point, since its answer may imply later ones. A batch gets every point of the set still in doubt."""
        limit = 1 if count == 1 else None
        while True:
            points = list(islice(self._in_doubt(answers), limit))
            if points:
                return points
            known = answers.union(self.implied)
            if self.guess is not None and not self._refuted(known):
                return []  # the guess was right on its whole set
            self.waiting = self._specifying(self._current_guess(known))
            self.largest_set = max(self.largest_set, len(self.waiting))

    def _in_doubt(self, answers: Answers) -> Iterator[int]:
        """Yield the waiting points whose labels the answers do not imply, and record the labels that they do imply."""
        known = bits.to_flags(answers.asked | self.implied.asked, self.context.problem.size)
        self.waiting = [point for point in self.waiting if not known[point]]
        for point in self.waiting:
            if (label := self.context.implied(answers, point)) is None:
                yield point
            else:
                self.implied = self.implied.plus(point, label)

    def _specifying(self, guess: int) -> list[int]:
        """A specifying set of the guess, by online set cover. The points furthest past their thresholds come first.

        Each row has a weight and an exponential random threshold, and is chosen once its weight reaches the threshold.
        While two conflicting hypotheses agree with the guess on the chosen rows, the rows where either differs from the
        guess double their weights, until those sum to more than 1.

        The code works on points instead of rows. The k rows of a point double together, and the least of k exponential
        thresholds is exponential with k times the rate. So a point with the weight of all its rows, and one threshold,
        is chosen exactly as often as the first of its rows would be.
        """
        context, problem = self.context, self.context.problem
        listing = self.oracle.listing
        log_class_size = math.log(len(listing.rows)) if listing else problem.space.log_size() * math.log(2)
        rate = 2 * log_class_size + math.log(self.learner.mistake_bound / context.delta)
        weights = np.bincount(problem.point_of_row) / problem.instance.rows
        thresholds = self.rng.exponential(1 / rate, problem.size)
        chosen = 0
        while True:
            assumed = problem.answers.union(Answers.on(guess, chosen))
            differing = disputed_points(self.oracle, assumed, guess, context.deadline)
            if not differing:
                break
            context.deadline.check()
            doubled = bits.to_flags(differing, problem.size)
            weights[doubled] *= 2
            while weights[doubled].sum() <= 1:
                weights[doubled] *= 2
            chosen = bits.from_flags(weights >= thresholds)
        return sorted(bits.members(chosen), key=lambda point: thresholds[point] / weights[point])

    def details(self, answers: Answers) -> dict[str, Any]:
        details = super().details(answers.union(self.implied))
        if details:
            details["largest_set"] = self.largest_set
        return details


class LeanTeaching(Guessing):
    """Like `Teaching`, but the specifying set is greedy, and a round ends at the first answer against the guess."""

    def propose(self, answers: Answers, count: int) -> list[int]:
        guess = self._current_guess(answers)
        points = greedy_points(self.oracle, answers, guess, self.context.deadline)
        return list(islice(points, count))
