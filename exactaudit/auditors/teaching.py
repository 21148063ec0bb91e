"""Auditors that guess the model, and ask a set of points that would settle V if the guess were right on it."""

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
    """A round lasts as long as its guess. The round in which an answer refutes the guess counts as one mistake."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.learner = make_learner(context, self.rng)
        self.guess: int | None = None
        self.rounds = 0

    def _refuted(self, answers: Answers) -> bool:
        return self.guess is not None and not answers.admit(self.guess)

    def _current_guess(self, answers: Answers) -> int:
        if self.guess is None or self._refuted(answers):
            self.guess, self.rounds = self.learner.guess(answers), self.rounds + 1
        return self.guess

    def details(self, answers: Answers) -> dict[str, Any]:
        """Of this run, which has no round if it resumed an audit that was over."""
        if not self.rounds:
            return {}
        mistakes = max(0, self.rounds - 1) + self._refuted(answers)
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
        self.waiting: list[int] = []  # the rest of this round's set
        self.implied = Answers()
        self.largest_set = 0

    def propose(self, answers: Answers, count: int) -> list[int]:
        """One point, as its answer may imply later ones. For a batch, all of the set that is still in doubt."""
        while not (points := list(islice(self._in_doubt(answers), 1 if count == 1 else None))):
            known = answers.union(self.implied)
            if self.guess is not None and not self._refuted(known):
                return []  # the guess was right on its whole set
            self.waiting = self._specifying(self._current_guess(known))
            self.largest_set = max(self.largest_set, len(self.waiting))
        return points

    def _in_doubt(self, answers: Answers) -> Iterator[int]:
        known = bits.to_flags(answers.asked | self.implied.asked, self.context.problem.size)
        self.waiting = [point for point in self.waiting if not known[point]]
        for point in self.waiting:
            if (label := self.context.implied(answers, point)) is None:
                yield point
            else:
                self.implied = self.implied.plus(point, label)

    def _specifying(self, guess: int) -> list[int]:
        """Online set cover over the rows, with the points that are furthest past their thresholds first.

        The rows of a point double together, and the least of k exponential thresholds is one of k times the rate. So
        a point with the weight of all its rows, and one threshold, is chosen just as often as the first of them.
        """
        context, problem, listing = self.context, self.context.problem, self.oracle.listing
        log_class = math.log(len(listing.rows)) if listing else problem.space.log_size() * math.log(2)
        rate = 2 * log_class + math.log(self.learner.mistake_bound / context.delta)
        weights = np.bincount(problem.point_of_row) / problem.instance.rows
        thresholds, chosen = self.rng.exponential(1 / rate, problem.size), 0
        while differing := disputed_points(
            self.oracle, problem.answers.union(Answers.on(guess, chosen)), guess, context.deadline
        ):
            context.deadline.check()
            doubled = bits.to_flags(differing, problem.size)
            weights[doubled] *= 2
            while weights[doubled].sum() <= 1:
                weights[doubled] *= 2
            chosen = bits.from_flags(weights >= thresholds)
        return sorted(bits.members(chosen), key=lambda point: thresholds[point] / weights[point])

    def details(self, answers: Answers) -> dict[str, Any]:
        details = super().details(answers.union(self.implied))
        return details and details | {"largest_set": self.largest_set}


class LeanTeaching(Guessing):
    """The same outline with a greedy specifying set, asked one point at a time up to the first mistake."""

    def propose(self, answers: Answers, count: int) -> list[int]:
        return list(
            islice(greedy_points(self.oracle, answers, self._current_guess(answers), self.context.deadline), count)
        )
