"""The engine `specifying`, for a version space that is not enumerated. `covers.py` explains the bound.

This is constraint generation. A set that specifies the centre among its known *neighbours* is tested on the whole
class. If it fails, the hypotheses that survive it become neighbours too. After its own few centres, the engine takes
those that `centres` has found on samples.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from exactaudit import bits, exact
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.minimax.engines.covers import centre_at, decide, majority
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.shared import Shared
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers, Goal, Objective
from exactaudit.specifying import nearby
from exactaudit.specifying.windows import Centre

MOST_ENUMERATED = 100_000  # hypotheses of one small version space around the centre
NEAREST_ENUMERATED = 3_000  # of those that survive a set are kept. More make the next hitting set slower
ENUMERATING_WORK = 0.4  # for one such version space
CREDIT_PER_SET = 0.02  # of work for enumerations that are given up, for each set that is tested
NARROWINGS = 3  # tries at enumerating ever fewer of the hypotheses on one side of the centre
NARROWED_SHARE = 0.25  # of the points are fixed after each
SAMPLES = 500  # of a version space that cannot be enumerated
NEAREST_SAMPLED = 100  # of those are kept
# The penalties for differing from the centre at a point, in tenths of a mean coefficient. A high one finds a near
# hypothesis, and a low one finds a hypothesis that conflicts with the centre.
PENALTIES = (9, 5, 2)


class WitnessCovers:
    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, shared: Shared) -> None:
        self.shared = shared
        self.oracle = oracle
        self.problem = oracle.problem
        self.question = oracle.problem.question
        self.answers = answers
        self.settings = settings
        self._rng = np.random.default_rng(oracle.solver.seed)
        self._waiting = [0, self.problem.everything]  # the centres are the hypotheses nearest to these labelings
        if witnesses := oracle.store.witnesses(answers):
            self._waiting.append(majority(bits.rows_of(witnesses, self.problem.size), self.problem.size))
            self._waiting += VersionSpace(oracle, answers).known_conflict() or ()
        self._rows = bits.rows_of([], self.problem.size)  # the neighbours. The first is the centre itself
        self._scores = self.problem.scores(self._rows, Deadline())
        self._enumerating_credit = 2 * ENUMERATING_WORK  # of work, for enumerations that are given up
        self._centre: Centre | None = None  # for these neighbours

    def step(self, lower: int, upper: int, turn: Deadline) -> Refutation | None:
        while len(self._rows) <= self.settings.most_listed(self.problem) // 4:
            if len(self._rows) == 0:
                if not self._waiting and self.shared.hard_centre is not None:
                    self._waiting, self.shared.hard_centre = [self.shared.hard_centre], None
                if not self._waiting:
                    break
                self._start_centre(turn)
            self._centre = self._centre or centre_at(0, self._rows, self._scores, self.problem)
            found = decide(self._centre, lower, self.oracle.solver, self.settings, turn)
            if isinstance(found, Refutation):
                return found
            centre = bits.row_mask(self._rows[0])
            has_conflict = self._keep_survivors(centre, bits.mask_of(found), turn)
            if not has_conflict:
                self.shared.add_hint(centre, found)
            # With several axes, the conflict may be a known one on an axis that this centre does not try.
            if not has_conflict or self._centre is not None:
                self._rows, self._scores, self._centre = self._rows[:0], self._scores[:0], None
                del self._waiting[0]
        return None

    def _keep(self, rows: Array, turn: Deadline) -> None:
        all_rows = np.vstack((self._rows, rows))
        new = bits.first_of_each(all_rows)[len(self._rows) :]
        spend(30_000 + 60 * all_rows.size)
        if len(new):
            self._scores = np.vstack((self._scores, self.problem.scores(all_rows[new], turn.clock_only())))
            self._rows, self._centre = np.vstack((self._rows, all_rows[new])), None

    def _keep_labelings(self, labelings: Sequence[int], turn: Deadline) -> None:
        self._keep(bits.rows_of(labelings, self.problem.size), turn)

    def _nearest(self, rows: Array, most: int) -> Array:
        spend(20 * rows.size)
        distances = nearby.distances(rows, np.arange(len(rows)), self._rows[0])
        return rows[np.argsort(distances, kind="stable")[:most]]

    def _some_objective(self) -> Objective:
        """The objective of a random one of the forms that the question is about."""
        forms = self.question.forms
        chosen = int(self._rng.integers(len(forms))) if len(forms) > 1 else 0
        return self.problem.tally.objective(forms[chosen])

    def _agreement(self, labeling: int) -> Array:
        """Coefficients that reward each point on which a hypothesis agrees with the labeling."""
        return np.where(bits.to_flags(labeling, self.problem.size), 1, -1)

    def _start_centre(self, turn: Deadline) -> None:
        centre = self.oracle.maximize(Objective(self._agreement(self._waiting[0])), self.answers, Goal(turn)).witness
        if centre is None:
            raise DeadlinePassed
        turn.check()
        self._keep_labelings([centre], turn)
        self._keep_one_sided(centre, self.answers, turn, MOST_ENUMERATED)

    def _keep_one_sided(self, centre: int, answers: Answers, turn: Deadline, most: int) -> None:
        """The nearest hypotheses that conflict with the centre differ from it only where that moves a gap one way.

        If there are too many of those to enumerate, take the ones that also agree with it on some random points.
        """
        size = self.problem.size
        raising = bits.from_flags(self._some_objective().coefficients > 0) ^ centre
        for fixed in (raising, self.problem.everything ^ raising):
            for _ in range(NARROWINGS):
                if self._keep_enumerated(answers.union(Answers.on(centre, fixed)), turn, most):
                    break
                fixed |= bits.from_flags(self._rng.random(size) < NARROWED_SHARE)

    def _keep_enumerated(self, answers: Answers, turn: Deadline, most: int) -> bool:
        """Keep the nearest hypotheses that fit, and return whether the class could enumerate them.

        Enumeration cannot be resumed, so it has a budget of its own, and may outlast the turn.
        """
        if self._enumerating_credit < 0:
            return False
        attempt, rows = turn.clock_only().within(ENUMERATING_WORK), None
        with suppress(DeadlinePassed):
            rows = self.oracle.enumerate(answers, MOST_ENUMERATED, attempt)
        if rows is None:
            self._enumerating_credit -= attempt.work_done
            return False
        self._keep(self._nearest(rows, most), turn)
        return True

    def _keep_sampled(self, answers: Answers, turn: Deadline) -> bool:
        """Of a sample, keep the nearest whose score is over half a tolerance away. Return whether any two conflict."""
        rows = self.oracle.contenders(answers, SAMPLES, self._rng, turn.clock_only())
        doubled_scores = 2 * self.problem.scores(rows, turn)
        far = rows[self.question.conflicts_with(2 * self._scores[:1], doubled_scores).any(axis=1)]
        self._keep(self._nearest(far[bits.first_of_each(far)], NEAREST_SAMPLED), turn)
        return self._has_conflict(answers)

    def _has_conflict(self, answers: Answers) -> bool:
        """Whether two neighbours that fit these answers conflict."""
        spend(20 * self._rows.size)
        return self.question.conflict(self._scores[answers.admit_rows(self._rows)]) is not None

    def _keep_penalised_optima(self, centre: int, answers: Answers, turn: Deadline) -> None:
        """Keep hypotheses that move a gap far, up and down, while they differ from the centre on few points."""
        size = self.problem.size
        coefficients = self._some_objective().coefficients.astype(object)
        agreement = self._agreement(centre).astype(object)
        for tenths in PENALTIES:
            penalty = int(abs(coefficients).sum()) * tenths // (10 * size)
            for sign in (1, -1):
                objective = Objective(exact.integers(sign * coefficients + penalty * agreement, growth=size))
                found = self.oracle.maximize(objective, answers, Goal(turn, start=centre)).witness
                assert found is not None
                self._keep_labelings([found], turn)

    def _keep_survivors(self, centre: int, points: int, turn: Deadline) -> bool:
        """Keep some hypotheses that agree with the centre on these points. Return whether any two such conflict."""
        answers = self.answers.union(Answers.on(centre, points))
        self._enumerating_credit += CREDIT_PER_SET
        if not self._keep_enumerated(answers, turn, NEAREST_ENUMERATED):
            self._keep_one_sided(centre, answers, turn, NEAREST_ENUMERATED)
            if self._keep_sampled(answers, turn):
                return True
            if self.problem.tally.linear:
                self._keep_penalised_optima(centre, answers, turn)
        if self._has_conflict(answers):
            return True
        pair = VersionSpace(self.oracle, answers, turn).conflict()
        self._keep_labelings(pair or (), turn)
        return pair is not None
