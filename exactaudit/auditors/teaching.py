"""Auditors that guess the model, and ask a set of points that would settle V if the guess were right on it."""

import math
from itertools import islice
from typing import Any

import numpy as np

from exactaudit import bits
from exactaudit.auditors.learners import make_learner
from exactaudit.auditors.protocol import Auditor, Context
from exactaudit.oracle.specifying import disputed_points, greedy_points
from exactaudit.problem.objective import Answers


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
        mistakes = max(0, self.rounds - 1) + self._refuted(answers)
        learner = self.learner
        return {
            "learner": learner.name,
            "rounds": self.rounds,
            "mistakes": mistakes,
            "mistake_bound": learner.mistake_bound,
        }


class Teaching(Guessing):
    """Yan and Zhang's oracle-efficient auditor, which builds the set by online set cover with random thresholds."""

    def propose(self, answers: Answers, count: int) -> list[int]:
        if self.guess is not None and not self._refuted(answers):
            return []  # the guess was right on its whole set
        context, guess = self.context, self._current_guess(answers)
        problem, listing = context.problem, self.oracle.listing
        log_class = math.log(len(listing.rows)) if listing else problem.space.log_size() * math.log(2)
        rate = 2 * log_class + math.log(self.learner.mistake_bound / context.delta)
        weights, thresholds = np.full(problem.size, 1 / problem.size), self.rng.exponential(1 / rate, problem.size)
        chosen = 0
        while differing := disputed_points(
            self.oracle, problem.answers.union(Answers.on(guess, chosen)), guess, context.deadline
        ):
            context.deadline.check()
            doubled = bits.to_flags(differing, problem.size)
            weights[doubled] *= 2
            while weights[doubled].sum() <= 1:
                weights[doubled] *= 2
            chosen = bits.from_flags(weights >= thresholds)
        # If a budget cuts the set short, the points furthest past their thresholds go first.
        return sorted(bits.members(chosen & ~answers.asked), key=lambda point: thresholds[point] / weights[point])


class LeanTeaching(Guessing):
    """The same outline with a greedy specifying set, asked one point at a time up to the first mistake."""

    def propose(self, answers: Answers, count: int) -> list[int]:
        return list(
            islice(greedy_points(self.oracle, answers, self._current_guess(answers), self.context.deadline), count)
        )
