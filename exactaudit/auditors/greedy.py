"""The greedy auditor asks the point that best splits the version space.

If the class has a short list, a point is scored by the conflicting pairs of hypotheses that its worse answer leaves.
Otherwise it is scored by how evenly it splits a sample. The scores only order the queries, so they may be approximate.
"""

import numpy as np

from exactaudit import bits
from exactaudit.auditors.protocol import Auditor
from exactaudit.bits import Array
from exactaudit.oracle.listing import Listing
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers, Goal, Objective

SCORED_BITS = 1 << 22  # hypotheses × points × axes to score. A longer list is thinned evenly: faster, and less exact
SCORED_AXES = 16  # axes to score, widest first. More leaves fewer hypotheses for each axis
SAMPLES = 400  # hypotheses drawn for each proposal. More gives steadier scores, and slower proposals
DISSENT_WORK = 1.0  # units of work to find a different hypothesis when all samples are equal. More delays the query
WITNESSES = 8  # hypotheses to collect for a class that cannot be sampled. Each may cost a call to the optimiser


def _conflicts_left(remaining: Array, first_conflict: Array) -> Array:
    """[point] the number of conflicting pairs among the hypotheses that an answer at that point leaves.

    `remaining` is [hypothesis, point], with the hypotheses sorted by score. Hypothesis i conflicts with every
    hypothesis from `first_conflict[i]` on.
    """
    suffix_counts = np.cumsum(remaining[::-1], axis=0, dtype=np.int32)[::-1]
    suffix_counts = np.vstack((suffix_counts, np.zeros(remaining.shape[1], np.int32)))
    return (suffix_counts[first_conflict] * remaining).sum(axis=0, dtype=np.int64)


class Greedy(Auditor):
    def propose(self, answers: Answers, count: int) -> list[int]:
        listing = self.oracle.short_list(self.context.deadline)
        labels, scores = self._listed(listing, answers) if listing else self._sampled(answers)
        disputed = np.asarray(labels.any(axis=0) & ~labels.all(axis=0))
        chosen: list[int] = []
        while disputed.any() and len(chosen) < count:
            best = int(np.argmax(np.where(disputed, scores, -np.inf)))
            chosen.append(best)
            disputed[best] = False
            if count > 1:  # in a batch, a point tells less if its label mostly follows, or opposes, a chosen point's
                agreement = (labels == labels[:, [best]]).mean(axis=0)
                scores = scores * (1 - abs(2 * agreement - 1) ** 2 + 1e-3)
        return chosen

    def _listed(self, listing: Listing, answers: Answers) -> tuple[Array, Array]:
        """The labels [hypothesis, point] that were scored, and a positive score for each point.

        A point scores higher if its worse answer leaves fewer conflicting pairs, summed over the axes. Its better
        answer breaks ties.
        """
        problem = self.context.problem
        question = problem.question
        rows, scores = listing.select(answers)
        axes = question.unsettled_axes(scores)[:SCORED_AXES] or [0]
        count = min(len(rows), max(64, SCORED_BITS // problem.size // len(axes)))
        evenly_spaced = np.linspace(0, len(rows) - 1, count).round().astype(int)
        all_labels = []
        conflicts = 0
        conflicts_left = np.zeros((2, problem.size), np.int64)  # after the answer 1, and after the answer 0
        for axis in axes:
            kept = np.argsort(scores[:, axis], kind="stable")[evenly_spaced]
            labels = bits.unpack(rows[kept], problem.size)
            all_labels.append(labels)
            values = scores[kept, axis]
            first_conflict = np.searchsorted(values, values + question.tolerances[axis], side="right")
            conflicts += (count - first_conflict).sum()
            conflicts_left[0] += _conflicts_left(labels, first_conflict)
            conflicts_left[1] += _conflicts_left(~labels, first_conflict)
        tie_breaker = conflicts_left.min(axis=0) / len(axes) / count**2  # below 1
        return np.vstack(all_labels), conflicts + 1 - conflicts_left.max(axis=0) - tie_breaker

    def _sampled(self, answers: Answers) -> tuple[Array, Array]:
        """The labels [hypothesis, point] of samples and witnesses, and a score for each point.

        The score is the share of the rarer label. For an estimate, it is multiplied by the point's weight in the gaps.
        For a verdict it is not, because weighting saves no queries there.
        """
        oracle, problem = self.oracle, self.context.problem
        samples = oracle.sample(answers, SAMPLES, self.rng)
        if len(samples) == 0:
            self._find_witnesses(answers)
        elif (samples == samples[0]).all():  # any other hypotheses have too little volume to be drawn
            oracle.find_dissenter(answers, self.context.deadline.within(DISSENT_WORK), any_will_do=True)
        known = VersionSpace(oracle, answers)
        bracket = known.bracket(problem.gap)
        pair = known.known_conflict() or (bracket.lowest, bracket.highest)
        extremes = [labeling for labeling in pair if labeling is not None]
        recent_count = len(samples) // 8 + 1 if len(samples) else SAMPLES
        witnesses = extremes + oracle.store.witnesses(answers)[-recent_count:]
        labels = np.vstack((samples, bits.unpack(bits.rows_of(witnesses, problem.size), problem.size)))
        share = labels.mean(axis=0)
        weights = 1 if problem.question.claims else problem.influence + 1e-6
        return labels, np.minimum(share, 1 - share) * weights

    def _find_witnesses(self, answers: Answers) -> None:
        """Add the class's contenders to the oracle's store. If they are too few, add optima of random objectives."""
        self.oracle.store_contenders(answers, self.rng, self.context.deadline)
        for _ in range(WITNESSES - len(self.oracle.store.witnesses(answers))):
            objective = Objective(self.rng.integers(-9, 10, self.context.problem.size))
            self.oracle.maximize(objective, answers, Goal(self.context.deadline.within(0.25)))
