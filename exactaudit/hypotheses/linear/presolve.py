"""What the answers already imply: forced labels, and cuts. All of it is exact, and kept for later calls."""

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

MOST_IMPLYING = 1_000  # undecided points, up to which all implications are worked out


class Presolved(NamedTuple):
    forced: Answers  # the answers, and the labels that they imply
    implications: list[Answers]  # pairs of labels that cannot both hold
    witnesses: Array  # [witness, point] labels of halfspaces that fit


class Presolver:
    def __init__(self, cones: Cones) -> None:
        self.cones, self.geometry = cones, cones.geometry
        self.cuts: dict[Answers, None] = {}  # labels that no halfspace gives, whatever the answers
        self._recent: deque[tuple[Answers, Presolved]] = deque(maxlen=cache_sizes.PRESOLVES)
        # The labels that some answers force, also from presolves that were cut short.
        self._forced: deque[tuple[Answers, Answers]] = deque(maxlen=cache_sizes.PRESOLVES)

    def learn(self, cut: Answers) -> None:
        """The complement of a halfspace is one too, so a cut also holds with its labels flipped."""
        if len(self.cuts) > cache_sizes.CUTS:
            self.cuts = dict.fromkeys(list(self.cuts)[len(self.cuts) // 2 :])
        self.cuts[cut] = self.cuts[Answers(cut.zeros, cut.ones)] = None

    def known_cuts(self, presolved: Presolved) -> list[Answers]:
        """The implications, and the cuts that still say something, less their forced labels."""
        forced = presolved.forced
        live = (cut for cut in self.cuts if not (cut.ones & forced.zeros or cut.zeros & forced.ones))
        beyond = (Answers(cut.ones & ~forced.ones, cut.zeros & ~forced.zeros) for cut in live)
        return [*presolved.implications, *dict.fromkeys(beyond)]

    def forced_so_far(self, answers: Answers) -> Answers:
        return reduce(Answers.union, (forced for earlier, forced in self._forced if earlier.within(answers)), answers)

    def presolve(self, answers: Answers, deadline: Deadline) -> Presolved | None:
        """None if no halfspace gives the answers."""
        for earlier, presolved in self._recent:
            if earlier == answers:
                return presolved
        signs = answers.signs(self.geometry.size)
        weights = separate(self.geometry, signs, deadline)
        if isinstance(weights, Answers):
            return None
        witnesses = self.geometry.exact_labels(weights)[None]
        try:
            cone = self.cones.of(answers, deadline) if self.geometry.rank <= FEW_FEATURES + 1 else None
            sides = cone.sides(self.geometry, np.arange(self.geometry.size)) if cone else None
        except TooManyRays:
            sides = None
        if sides is None:
            drawn = sample_labels(self.geometry, signs, 200, np.random.default_rng(0))
            presolved = self._by_least_squares(answers, np.vstack((witnesses, drawn)), deadline)
        else:
            presolved = self._by_rays(sides, witnesses)
        self._recent.append((answers, presolved))
        return presolved

    def _by_rays(self, sides: Sides, witnesses: Array) -> Presolved:
        ones, zeros, points, values, errors = sides
        forced = Answers(bits.mask_of(ones), bits.mask_of(zeros))
        if not 0 < len(points) <= MOST_IMPLYING:
            return Presolved(forced, [], witnesses)
        literals = np.vstack((errors - values, errors + values))
        conflicts = conflict_matrix(literals, bits.pack(literals > 0))
        implies = np.roll(conflicts, len(points), axis=1)
        np.fill_diagonal(implies, False)
        steps = implies.astype(np.float32)
        direct = np.roll(implies & (steps @ steps == 0), len(points), axis=1)  # the transitive reduction
        labels = [Answers().plus(point, label) for label in (0, 1) for point in points]
        pairs = [labels[one].union(labels[other]) for one, other in np.argwhere(np.triu(direct))]
        return Presolved(forced, pairs, witnesses)

    def _by_least_squares(self, answers: Answers, witnesses: Array, deadline: Deadline) -> Presolved:
        """Try the other label on each point where all witnesses agree."""
        geometry, signs, forced = self.geometry, answers.signs(self.geometry.size), self.forced_so_far(answers)
        usual, found = witnesses[0], [witnesses]
        doubtful = (witnesses == usual).all(axis=0) & ~bits.to_flags(forced.asked, geometry.size)
        try:
            for point in np.flatnonzero(doubtful):
                deadline.check()
                if not doubtful[point]:
                    continue
                signs[point] = -1 if usual[point] else 1
                direction, support = probe(geometry, signs)
                if direction is None and radon_cut(geometry, signs, support):
                    forced = forced.plus(point, usual[point])
                elif direction is not None:
                    labels = geometry.labels(direction[None])
                    if answers.admit(bits.from_flags(labels[0])):
                        found.append(labels)
                        doubtful &= labels[0] == usual
                signs[point] = 0
        finally:
            self._forced.append((answers, forced))
        return Presolved(forced, [], np.vstack(found))
