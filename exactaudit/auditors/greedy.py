"""Ask the point that best splits the hypotheses that conflict."""

import numpy as np

from exactaudit import bits
from exactaudit.auditors.protocol import Auditor
from exactaudit.bits import Array
from exactaudit.oracle.listing import Listing
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers, Goal, Objective

SCORED_BITS = 1 << 22  # of a longer list, an even selection is scored
SCORED_AXES = 16  # the widest
SAMPLES = 400
DISSENT_WORK = 1.0
WITNESSES = 8  # for a class that cannot sample itself


def _pairs_among(side: Array, beyond: Array) -> Array:
    """[point] the pairs in conflict among the hypotheses on one side of it."""
    from_top = np.vstack((np.cumsum(side[::-1], axis=0, dtype=np.int32)[::-1], np.zeros(side.shape[1], np.int32)))
    return (from_top[beyond] * side).sum(axis=0, dtype=np.int64)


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
        """Score a point by how few pairs in conflict its worse answer leaves, counted on each axis."""
        problem, question = self.context.problem, self.context.problem.question
        rows, scores = listing.select(answers)
        axes, labels, left, pairs = question.unsettled_axes(scores)[:SCORED_AXES], [], 0, 0
        count = min(len(rows), max(64, SCORED_BITS // problem.size // max(1, len(axes))))
        for axis in axes or [0]:
            kept = np.argsort(scores[:, axis], kind="stable")[np.linspace(0, len(rows) - 1, count).round().astype(int)]
            labels.append(bits.unpack(rows[kept], problem.size))
            values = scores[kept, axis]
            beyond = np.searchsorted(values, values + question.tolerances[axis], side="right")
            pairs += (count - beyond).sum()
            left += np.array([_pairs_among(side, beyond) for side in (labels[-1], ~labels[-1])])
        return np.vstack(labels), pairs + 1 - np.max(left, axis=0) - np.min(left, axis=0) / len(labels) / count**2

    def _sampled(self, answers: Answers) -> tuple[Array, Array]:
        """Score a point by how evenly typical hypotheses split on it, and for an estimate times its coefficient.

        A verdict is left to the split alone. Weighing by the coefficients, or by what a point does to the rarer side,
        takes as many queries or more.
        """
        oracle, problem = self.oracle, self.context.problem
        samples = oracle.sample(answers, SAMPLES, self.rng)
        if len(samples) == 0:
            self._find_more(answers)
        elif (samples == samples[0]).all():  # what is left to learn has too little volume to be drawn
            oracle.meet_dissenter(answers, self.context.deadline.within(DISSENT_WORK), any_will_do=True)
        known = VersionSpace(oracle, answers)
        bracket = known.bracket(problem.gap)
        extremes = [each for each in known.rivals() or (bracket.lowest, bracket.highest) if each is not None]
        witnesses = extremes + oracle.store.witnesses(answers)[-(len(samples) // 8 + 1 if len(samples) else SAMPLES) :]
        labels = np.vstack((samples, bits.unpack(bits.rows_of(witnesses, problem.size), problem.size)))
        share = labels.mean(axis=0)
        return labels, np.minimum(share, 1 - share) * (1 if problem.question.claims else problem.sizes + 1e-6)

    def _find_more(self, answers: Answers) -> None:
        """Meet the class's contenders for both ends. If it has too few, take the optima of random objectives."""
        self.oracle.meet_contenders(answers, self.rng, self.context.deadline)
        for _ in range(WITNESSES - len(self.oracle.store.witnesses(answers))):
            objective = Objective(self.rng.integers(-9, 10, self.context.problem.size))
            self.oracle.maximize(objective, answers, Goal(self.context.deadline.within(0.25)))
