"""What the answers imply before any optimisation: forced labels, implications between labels, and known cuts.

Everything here is proved exactly, but it need not be complete. A forced label that is missed only leaves a point
undecided. Nothing depends on the objective, so the results are cached for later calls.
"""

from collections import deque
from functools import reduce
from typing import NamedTuple

import numpy as np

from exactaudit import bits, cache_sizes
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.hypotheses.linear.cone import FEW_FEATURES, Cones, Sides, TooManyRays
from exactaudit.hypotheses.linear.loops import conflict_matrix
from exactaudit.hypotheses.linear.sampling import sample_labels
from exactaudit.hypotheses.linear.separation import probe, radon_cut, separate
from exactaudit.problem.objective import Answers

MOST_IMPLYING = 1_000  # undecided points. Above this, finding all implications takes too long: the time is cubic


class Presolved(NamedTuple):
    forced: Answers  # the answers, and the labels that they imply
    implications: list[Answers]  # pairs of labels that cannot both hold
    witnesses: Array  # [witness, point] labels of halfspaces that fit


class Presolver:
    def __init__(self, cones: Cones) -> None:
        self.cones = cones
        self.geometry = cones.geometry
        self.cuts: dict[Answers, None] = {}  # sets of labels that no halfspace gives, oldest first
        self._recent: deque[tuple[Answers, Presolved]] = deque(maxlen=cache_sizes.PRESOLVES)
        # Pairs of answers and the labels that they force. Presolves that were interrupted also record theirs.
        self._forced: deque[tuple[Answers, Answers]] = deque(maxlen=cache_sizes.PRESOLVES)

    def learn(self, cut: Answers) -> None:
        """Keep a cut, and also the cut with its labels flipped, since the complement of a halfspace is a halfspace."""
        if len(self.cuts) > cache_sizes.CUTS:  # forget the older half
            self.cuts = dict.fromkeys(list(self.cuts)[len(self.cuts) // 2 :])
        self.cuts[cut] = None
        self.cuts[Answers(cut.zeros, cut.ones)] = None

    def known_cuts(self, presolved: Presolved) -> list[Answers]:
        """The implications, and each cut that agrees with the forced labels, with its forced points removed."""
        forced = presolved.forced
        relevant = (cut for cut in self.cuts if not (cut.ones & forced.zeros or cut.zeros & forced.ones))
        shortened = (Answers(cut.ones & ~forced.ones, cut.zeros & ~forced.zeros) for cut in relevant)
        return [*presolved.implications, *dict.fromkeys(shortened)]

    def forced_so_far(self, answers: Answers) -> Answers:
        """The answers, with all labels that a subset of them is already known to force."""
        return reduce(Answers.union, (forced for earlier, forced in self._forced if earlier.within(answers)), answers)

    def presolve(self, answers: Answers, deadline: Deadline) -> Presolved | None:
        """What the answers imply, or None if no halfspace gives them."""
        for earlier, presolved in self._recent:
            if earlier == answers:
                return presolved
        signs = answers.signs(self.geometry.size)
        weights = separate(self.geometry, signs, deadline)
        if isinstance(weights, Answers):
            return None
        witnesses = self.geometry.exact_labels(weights)[None]
        sides = self._sides_of_cone(answers, deadline)
        if sides is None:
            drawn = sample_labels(self.geometry, signs, 200, np.random.default_rng(0))
            presolved = self._by_least_squares(answers, np.vstack((witnesses, drawn)), deadline)
        else:
            presolved = self._by_rays(sides, witnesses)
        self._recent.append((answers, presolved))
        return presolved

    def _sides_of_cone(self, answers: Answers, deadline: Deadline) -> Sides | None:
        """How the cone of the answers labels all points, or None if that cone is too large to build."""
        if self.geometry.rank > FEW_FEATURES + 1:
            return None
        try:
            cone = self.cones.of(answers, deadline)
            return None if cone is None else cone.sides(self.geometry, np.arange(self.geometry.size))
        except TooManyRays:
            return None

    def _by_rays(self, sides: Sides, witnesses: Array) -> Presolved:
        """Read the forced labels and the implications off the rays of the cone."""
        forced = Answers(bits.mask_of(sides.ones), bits.mask_of(sides.zeros))
        points = sides.undecided
        if not 0 < len(points) <= MOST_IMPLYING:
            return Presolved(forced, [], witnesses)
        # A literal is a point with a label. Those with the label 0 come first, so rolling an axis by len(points)
        # negates its literals. Adding the errors can hide a conflict, but cannot create one.
        literals = [Answers().plus(point, label) for label in (0, 1) for point in points]
        margins = np.vstack((sides.errors - sides.values, sides.errors + sides.values))
        conflicts = conflict_matrix(margins, bits.pack(margins > 0))
        implies = np.roll(conflicts, len(points), axis=1)
        np.fill_diagonal(implies, False)
        # The transitive reduction leaves out each implication that follows from two others.
        adjacency = implies.astype(np.float32)
        implies_directly = implies & (adjacency @ adjacency == 0)
        direct_conflicts = np.roll(implies_directly, len(points), axis=1)
        pairs = [literals[one].union(literals[other]) for one, other in np.argwhere(np.triu(direct_conflicts))]
        return Presolved(forced, pairs, witnesses)

    def _by_least_squares(self, answers: Answers, witnesses: Array, deadline: Deadline) -> Presolved:
        """Find forced labels without a cone, by trying the opposite label on each point where all witnesses agree."""
        geometry = self.geometry
        signs = answers.signs(geometry.size)
        forced = self.forced_so_far(answers)
        reference = witnesses[0]
        found = [witnesses]
        maybe_forced = (witnesses == reference).all(axis=0) & ~bits.to_flags(forced.asked, geometry.size)
        try:
            for point in np.flatnonzero(maybe_forced):
                deadline.check()
                if not maybe_forced[point]:  # a newer witness has given it the opposite label
                    continue
                signs[point] = -1 if reference[point] else 1
                direction, support = probe(geometry, signs)
                if direction is not None:
                    labels = geometry.labels_of(direction)
                    if answers.admit(bits.from_flags(labels)):
                        found.append(labels)
                        maybe_forced &= labels == reference
                elif radon_cut(geometry, signs, support):
                    forced = forced.plus(point, reference[point])
                signs[point] = 0
        finally:
            self._forced.append((answers, forced))
        return Presolved(forced, [], np.vstack(found))
