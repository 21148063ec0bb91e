"""Ask the point that best splits the hypotheses that are far apart in μ."""

import numpy as np

from exactaudit import bits
from exactaudit.auditors.protocol import Auditor
from exactaudit.bits import Array
from exactaudit.oracle.listing import Listing
from exactaudit.problem.objective import Answers, Goal, Objective

SCORED_BITS = 1 << 22  # of a longer list, an even selection is scored
SAMPLES = 400
WITNESSES = 8  # for a class that cannot sample itself


class Greedy(Auditor):
    def propose(self, answers: Answers, count: int) -> list[int]:
        listing = self.oracle.short_list(self.context.deadline)
        labels, scores = self._listed(listing, answers) if listing else self._sampled(answers)
        splits = np.asarray(labels.any(axis=0) & ~labels.all(axis=0))
        chosen: list[int] = []
        while splits.any() and len(chosen) < count:
            chosen.append(best := int(np.argmax(np.where(splits, scores, -np.inf))))
            splits[best] = False
            if count > 1:  # in a batch, a point that is mostly labelled like a chosen one tells less
                alike = (labels == labels[:, [best]]).mean(axis=0)
                scores = scores * (1 - abs(2 * alike - 1) ** 2 + 1e-3)
        return chosen

    def _listed(self, listing: Listing, answers: Answers) -> tuple[Array, Array]:
        """Score a point by how few pairs more than 2ε apart its worse answer leaves."""
        problem = self.context.problem
        rows, values = listing.select(answers)
        kept = np.linspace(0, len(rows) - 1, min(len(rows), max(64, SCORED_BITS // problem.size))).round().astype(int)
        labels, values = bits.unpack(rows[kept], problem.size), values[kept]
        beyond = np.searchsorted(values, values + min(problem.tolerance, values[-1] - values[0]), side="right")
        left = []
        for side in (labels, ~labels):
            from_top = np.vstack(
                (np.cumsum(side[::-1], axis=0, dtype=np.int32)[::-1], np.zeros(problem.size, np.int32))
            )
            left.append((from_top[beyond] * side).sum(axis=0, dtype=np.int64))
        return labels, (len(values) - beyond).sum() + 1 - np.maximum(*left) - np.minimum(*left) / len(values) ** 2

    def _sampled(self, answers: Answers) -> tuple[Array, Array]:
        """Score a point by how evenly typical hypotheses split on it, times its coefficient."""
        oracle, problem = self.oracle, self.context.problem
        samples = oracle.sample(answers, SAMPLES, self.rng)
        if len(samples) == 0:
            self._find_more(answers)
        bracket = oracle.known(answers)
        extremes = [each for each in (bracket.lowest, bracket.highest) if each is not None]
        witnesses = extremes + ([] if len(samples) else oracle.witnesses_of(answers)[-SAMPLES:])
        labels = np.vstack((samples, bits.unpack(bits.rows_of(witnesses, problem.size), problem.size)))
        share, sizes = labels.mean(axis=0), abs(problem.objective.coefficients)
        return labels, np.minimum(share, 1 - share) * ((sizes / max(1, sizes.max())).astype(float) + 1e-6)

    def _find_more(self, answers: Answers) -> None:
        """Find further witnesses as the optima of random objectives."""
        for _ in range(WITNESSES - len(self.oracle.witnesses_of(answers))):
            objective = Objective(self.rng.integers(-9, 10, self.context.problem.size))
            self.oracle.maximize(objective, answers, Goal(self.context.deadline.within(0.25)))
