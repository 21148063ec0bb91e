"""The half of an audit that depends on the class: the auditor's queries, and what the version space proves.

The version space V is the set of hypotheses that give all the labels so far. V is *settled* when one finding is right
for all of it. Labels only accumulate, so V only shrinks, and every bound that was proved for V stays valid.

Proving that V is settled can be expensive. After a costly attempt, the proof *rests* for some queries. Meanwhile only
cheap tests look for two hypotheses that conflict. Resting can cost extra queries, but never correctness.
"""

import math
from collections.abc import Mapping

import numpy as np

from exactaudit import bits
from exactaudit.auditors.loop import PATIENCE_WORK, next_points
from exactaudit.auditors.protocol import Auditor, AuditorFactory, Context
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.oracle.ranges import close_ranges
from exactaudit.oracle.stall import Stall
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.bounds import Interval
from exactaudit.problem.objective import Answers
from exactaudit.problem.statistics import Statistic

# Work is in the units of `Deadline.within`, of about a second each. Longer rests save work and cost queries.
REST_QUERIES = 8  # the least base length of a rest after a proof ran out of work, in queries
REST_SHARE = 0.15  # that base length as a share of the labels so far, if this is longer
STEP_WORK = 0.3  # after a conflict was found, the rest is one query for each such amount of work that was spent
SHORT_REST_SHARE = 0.04  # the cap on that shorter rest, as a share of the labels so far
TIGHTEN_WORK = 2.0  # work for one attempt to narrow the proved ranges
LAST_SHARE = 0.15  # the ranges are narrowed once the time left falls below this share of the time spent
VOTERS = 400  # the most hypotheses that are sampled to vote on a guess. More give a smoother guess
VOTES = 20_000_000  # the cap on voters × points, which bounds the memory
FEW_WITNESSES = 12  # witnesses to collect as voters, if the class cannot be sampled
DISSENT_WORK = 0.5  # work for collecting those witnesses


class Inquiry:
    """`labels` are always by row. Every label narrows V, whether the auditor or a random draw chose its row."""

    def __init__(self, context: Context, factory: AuditorFactory) -> None:
        self.context = context
        self.factory = factory
        self.oracle = context.oracle
        self.problem = context.problem
        self.question = context.problem.question
        self.auditor: Auditor | None = None
        self.contradictory: Mapping[int, int] | None = None  # labels that no hypothesis gives
        self.closer: dict[Statistic, Interval] = {}  # tighter ranges that `close_ranges` has proved
        self._resting_until = 0  # the number of labels at which the current rest ends
        self._failed_work = 0.0  # spent on attempts that neither settled V nor found a conflict
        self._stall = Stall()
        self._prepared_to_stop = False
        self._latest = VersionSpace(self.oracle, Answers())

    def version_space(self, labels: Mapping[int, int]) -> VersionSpace:
        """V for these labels, without any solving. If they extend the last call's labels, V keeps its proofs."""
        answers = self.problem.answers_of(labels)
        if not self._latest.answers.within(answers):
            return VersionSpace(self.oracle, answers)
        if answers != self._latest.answers:
            self._latest = self._latest.narrowed(answers)
        return self._latest

    def next_rows(self, labels: Mapping[int, int], count: int) -> list[int]:
        """The auditor's next queries. There are none once the auditor is done, or no hypothesis is left."""
        if self.auditor is None:
            self.oracle.short_list(self.context.deadline)
            self.auditor = self.factory(self.context)
        resting = len(labels) < self._resting_until
        known = self.version_space(labels)
        self._prepare_to_stop(known)
        meter = Deadline()
        points = next_points(self.auditor, known, count, 0 if resting else PATIENCE_WORK)
        if points and not resting:
            self._resting_until = len(labels) + round(self._rest(known, len(labels), meter.work_done))
        return self.problem.row_of_point[points].tolist()

    def _prepare_to_stop(self, known: VersionSpace) -> None:
        """Narrow the ranges once, shortly before a time limit. Nothing else does so while known witnesses conflict."""
        deadline = self.context.deadline
        if not self._prepared_to_stop and deadline.remaining < LAST_SHARE * deadline.elapsed:
            self._prepared_to_stop = True
            known.until(deadline.within(TIGHTEN_WORK, 1 / 2)).solve_ranges(self.question.forms)

    def _rest(self, known: VersionSpace, labels: int, work: float) -> float:
        """The length of the next rest in queries, after a step that took `work`.

        If the step found no conflict, the rest grows with the logarithm of how much too wide the widest range is.
        """
        if known.known_conflict():
            return min(work / STEP_WORK, SHORT_REST_SHARE * labels)
        widest = max(known.interval(form).width for form in self.question.forms)
        self._failed_work += work
        self._stall.note(widest, self._failed_work)
        excess = math.log(max(1, widest / 2 / self.question.margin))
        return max(REST_QUERIES, REST_SHARE * labels) * min(excess + 0.05, 2)

    def fits(self, labels: Mapping[int, int]) -> bool:
        """Whether some hypothesis gives these labels. Once the answer is no, it stays no."""
        if self.oracle.any_hypothesis(self.problem.answers_of(labels), self.context.deadline) is None:
            self.contradictory = dict(labels)
        return self.contradictory is None

    def known(self, labels: Mapping[int, int]) -> VersionSpace | None:
        """V with the bounds that are proved so far, or None if V is known to be empty."""
        known = self.version_space(labels)
        for form in self.question.forms:
            known.bracket(form)  # if the form's bounds cross, this marks V as empty
        return None if known.empty or self.contradictory is not None else known

    def settled(self, labels: Mapping[int, int]) -> VersionSpace | None:
        """V if it is known to be settled, and otherwise None."""
        known = self.known(labels)
        return known if known and known.decide() else None

    def tighten(self, labels: Mapping[int, int], *, decide: bool = False) -> None:
        """Spend limited work on the verdict and the gaps' ranges. With `decide`, first try to show V settled."""
        deadline = self.context.deadline
        version_space = self.version_space(labels).until(deadline.within(PATIENCE_WORK))
        if decide:
            version_space.decide()
        self.question.verdict(version_space)
        version_space.until(deadline.within(TIGHTEN_WORK)).solve_ranges([gap.form for gap in self.question.rates.gaps])
        if version_space.empty:
            self.contradictory = dict(labels)

    def close_ranges(self, labels: Mapping[int, int]) -> None:
        """Narrow the ranges of the rates and ratios that a result reports beside its finding."""
        close_ranges(self.version_space(labels).until(self.context.deadline), self.closer)

    def votes(self, labels: Mapping[int, int]) -> Array:
        """For each row, the share of a sample of V that labels the row 1."""
        count = max(4, min(VOTERS, VOTES // self.problem.size))
        voters = self._voters(self.problem.answers_of(labels), count)
        return voters.mean(axis=0)[self.problem.point_of_row]

    def _voters(self, answers: Answers, count: int) -> Array:
        """About `count` hypotheses that fit, as a matrix with a row for each and a column for each point."""
        oracle = self.oracle
        size = self.problem.size
        if oracle.listing:
            rows, _ = oracle.listing.select(answers)
            evenly_spaced = np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)
            return bits.unpack(rows[evenly_spaced], size)
        samples = oracle.sample(answers, count, np.random.default_rng(self.context.seed))
        # With no samples, look for hypotheses that disagree where the witnesses are unanimous.
        turn = self.context.deadline.within(DISSENT_WORK)
        while len(samples) == 0 and len(oracle.store.witnesses(answers)) < FEW_WITNESSES:
            if not oracle.find_dissenter(answers, turn):
                break
        most_witnesses = 4 if len(samples) else count
        witnesses = oracle.store.witnesses(answers)[-most_witnesses:]
        return np.vstack((samples, bits.unpack(bits.rows_of(witnesses, size), size)))
