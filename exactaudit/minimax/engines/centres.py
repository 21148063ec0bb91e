"""The engine `centres`: specifying sets as in `covers.py`, for centres that are found by hill climbing.

The height of a hypothesis is the size of a greedy specifying set. Each step of the climb measures a near neighbour of
one of the highest hypotheses, or sometimes a random one. A hypothesis whose greedy set is larger than the lower bound
is then solved exactly. If it has a smaller set after all, its height is corrected.

A long list is climbed within the neighbourhood of one hypothesis, which moves to the highest one from time to time.
"""

import heapq

import numpy as np

from exactaudit import bits
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.minimax.engines.covers import centre_at, decide
from exactaudit.minimax.lower.centres import greedy_size
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.sample import Sample, Sampler
from exactaudit.minimax.settings import Settings
from exactaudit.specifying import nearby

LEADERS = 6  # the highest hypotheses, whose neighbours are tried
RANDOM_SHARE = 0.2  # of the steps
FIRST_RANDOM = 30  # steps
STEPS_PER_SOLVE = 25
WINDOWS = 2, 0, 4, 1, 3  # how far a window starts below the centre's score, in quarters of the tolerance
SOLVE_WORK = 0.3  # for one exact solve at first. It doubles each time that a solve is left undecided


class Climb:
    def __init__(self, sample: Sample, tolerance: int, rng: np.random.Generator) -> None:
        self.rows, self.scores = sample
        self.values = np.ascontiguousarray(sample.scores[:, 0])
        self.tolerance = tolerance
        self.rng = rng
        self.heights: dict[int, float] = {}
        self.leaders: list[int] = []  # the highest first
        self._is_measured = np.zeros(len(self.rows), bool)
        self._scratch = np.empty_like(self.rows), np.empty(len(self.rows), np.int32)

    def step(self) -> None:
        count, rng = len(self.rows), self.rng
        tries = 1
        if len(self.heights) >= FIRST_RANDOM and rng.random() > RANDOM_SHARE:
            tries = max(1, count >> int(rng.integers(9)))
        candidates = np.arange(count) if tries == count else rng.integers(count, size=tries)
        candidates = candidates[~self._is_measured[candidates]]
        spend(40_000 + 15 * tries)
        if len(candidates) > 1:
            leader = self.rows[self.leaders[rng.integers(len(self.leaders))]]
            self.measure(int(candidates[nearby.distances(self.rows, candidates, leader).argmin()]))
        elif len(candidates) == 1:
            self.measure(int(candidates[0]))

    def measure(self, centre: int) -> None:
        """The least size over a few windows. It stops once the centre cannot become a leader."""
        bar = self.heights[self.leaders[-1]] if len(self.leaders) == LEADERS else 0
        height = np.inf
        for quarters in WINDOWS:
            start = int(self.values[centre]) - self.tolerance * quarters // 4
            low, high = np.searchsorted(self.values, [start, start + self.tolerance + 1]).tolist()
            size, ticks = greedy_size(self.rows, centre, low, high, *self._scratch)
            spend(10_000 + ticks)
            height = min(height, size)
            if height <= bar:
                break
        self._is_measured[centre] = True
        self.heights[centre] = height
        self.leaders = heapq.nlargest(LEADERS, {*self.leaders, centre}, key=self.heights.__getitem__)

    def correct(self, centre: int, size: int) -> None:
        self.heights[centre] = size + self.heights[centre] % 1
        self.leaders = heapq.nlargest(LEADERS, self.heights, key=self.heights.__getitem__)
        spend(100 * len(self.heights))


class Centres:
    def __init__(self, sampler: Sampler, settings: Settings) -> None:
        self.sampler = sampler
        self.problem = problem = sampler.oracle.problem
        self.settings = settings
        self._most = max(2, min(settings.parameters.climbed, settings.most_listed(problem) // 8))
        self._climb: Climb | None = None
        self._solve_work = SOLVE_WORK
        self._steps = 0  # of this climb
        self._solved = 0

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        while True:
            turn.check()
            listed = self.sampler.listed
            is_whole = self._climb is not None and listed is not None and len(listed) == len(self._climb.rows)
            if self._climb is None or (not is_whole and self._steps >= self.settings.parameters.climb_steps):
                self._move(turn.clock_only())
                continue
            climb = self._climb
            assert climb is not None
            has_seen_all = len(climb.heights) == len(climb.rows)
            if has_seen_all or (self._steps > self._solved * STEPS_PER_SOLVE + FIRST_RANDOM):
                self._solved += 1
                if climb.heights[climb.leaders[0]] >= lower + 1:
                    if refutation := self._solve(climb, lower, turn):
                        self._solved -= 1
                        return refutation
                elif has_seen_all and is_whole:
                    return None
            self._steps += 1
            climb.step()

    def _move(self, clock: Deadline) -> None:
        climb, rng = self._climb, self.sampler.rng
        if climb:
            anchor = climb.rows[climb.leaders[0]]
            self.sampler.shared.hard_centre = bits.row_mask(anchor)
        else:
            anchor = rng.choice(self.sampler.spread(FIRST_RANDOM, clock).rows)
        sample = self.sampler.around(anchor, self._most, clock)
        self._climb = Climb(sample, self.problem.question.tolerances[0], rng)
        self._climb.measure(int((sample.rows == anchor).all(axis=1).argmax()))
        self._steps = self._solved = 0

    def _solve(self, climb: Climb, lower: int, turn: Deadline) -> Refutation | None:
        index = climb.leaders[0]
        centre = centre_at(index, climb.rows, climb.scores, self.problem)
        try:
            found = decide(
                centre, lower, self.sampler.oracle.solver, self.settings, turn.clock_only().within(self._solve_work)
            )
        except DeadlinePassed:
            self._solve_work *= 2
            climb.correct(index, lower)
            return None
        if isinstance(found, Refutation):
            return found
        climb.correct(index, len(found))
        return None
