"""Maximising over halfspaces, seen as satisfying weighted soft constraints.

Each undecided point with a coefficient has a *soft label*, which is the label that raises the objective. Its *gain* is
the absolute value of the coefficient. The value of a halfspace is the *ceiling*, at which all soft labels hold, less
the gains of the soft labels that the halfspace drops.

Here a cut is a set of soft labels that no halfspace gives together with the answers. Every halfspace that fits drops a
member of each cut, so its loss is at least the weight of a minimum hitting set of the cuts.
"""

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.hypotheses.linear.presolve import Presolved, Presolver
from exactaudit.hypotheses.linear.separation import Probe, probe, radon_cut
from exactaudit.problem.objective import Answers, Objective

ANSWER_PRIORITY = 1e4  # far above that of any soft label, so that conflicts use answers and cuts stay short


class SoftLabels:
    """The state of one maximisation: the incumbent `witness` with its `value`, the proved `bound`, and the `cuts`.

    Soft labels are numbered by their position in `points`. A cut is a sorted tuple of these numbers, and an argument
    named `required` has a flag for each soft label.
    """

    def __init__(self, presolver: Presolver, objective: Objective, answers: Answers, presolved: Presolved) -> None:
        self.presolver = presolver
        self.geometry = presolver.geometry
        self.objective = objective
        self.answers = answers
        self.forced = presolved.forced
        self.signs = answers.signs(self.geometry.size)

        undecided = ~bits.to_flags(self.forced.asked, self.geometry.size)
        self.points = np.flatnonzero(undecided & (objective.coefficients != 0))
        self.labels = np.asarray(objective.coefficients[self.points] > 0, dtype=bool)
        self.gains = abs(objective.coefficients[self.points])
        self.largest_gain = int(self.gains.max(initial=1))
        self.weights = (self.gains / self.largest_gain).astype(float) + 1e-12  # for the LP and the heuristics
        self.ceiling = objective.ceiling(self.forced)
        self.bound = self.ceiling

        self.witness = bits.from_flags(presolved.witnesses[0])
        self.value = objective.value(self.witness)
        self.seen = presolved.witnesses[:, self.points] == self.labels  # [witness, soft label] whether it is satisfied
        self.offer(presolved.witnesses[np.argmax(self.seen @ self.weights)])

        self.cuts: dict[tuple[int, ...], None] = {}
        wanted = Answers(bits.mask_of(self.points[self.labels]), bits.mask_of(self.points[~self.labels]))
        for cut in presolver.known_cuts(presolved):
            if cut.within(wanted):
                self._keep(cut)

    def __len__(self) -> int:
        return len(self.points)

    def offer(self, labels: Array) -> Array:
        """Make a halfspace's exact labels the incumbent if they fit and are better. Flag the soft labels they give."""
        labeling = bits.from_flags(labels)
        if self.answers.admit(labeling):
            value = self.objective.value(labeling)
            if value > self.value:
                self.witness = labeling
                self.value = value
        return labels[self.points] == self.labels

    def offer_direction(self, direction: Array) -> Array:
        return self.offer(self.geometry.labels_of(direction))

    def signs_with(self, required: Array) -> Array:
        """[point] the signs of the answers and of the required soft labels."""
        signs = self.signs.copy()
        signs[self.points[required]] = np.where(self.labels[required], 1, -1)
        return signs

    def probe(self, required: Array, priority: Array | None = None) -> Probe:
        """Try, in floats, to give the answers and the required soft labels.

        With a `priority` of up to 100 for each soft label, a conflict uses the answers first, and then goes by that.
        """
        if priority is None:
            return probe(self.geometry, self.signs_with(required))
        point_priority = np.full(self.geometry.size, ANSWER_PRIORITY)
        point_priority[self.points] = priority
        return probe(self.geometry, self.signs_with(required), point_priority)

    def indices_of(self, support: Array) -> Array:
        """The numbers of the soft labels in a probe's support. Answered points are left out."""
        return np.searchsorted(self.points, support[self.signs[support] == 0])

    def confirm(self, required: Array, support: Array) -> bool:
        """Return whether a suspected conflict is proved to hold a cut, and learn that cut if it is new."""
        if tuple(self.indices_of(support).tolist()) in self.cuts:
            return True
        cut = radon_cut(self.geometry, self.signs_with(required), support)
        if cut is None:
            return False
        self.learn(cut)
        return True

    def learn(self, cut: Answers) -> None:
        """Keep a cut for this maximisation, and in the presolver for later ones."""
        self.presolver.learn(cut)
        self._keep(cut)

    def _keep(self, cut: Answers) -> None:
        points = list(bits.members(cut.asked & ~self.forced.asked))
        self.cuts[tuple(np.searchsorted(self.points, points).tolist())] = None
