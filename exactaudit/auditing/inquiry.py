"""The half of an audit that rests on the class: the auditor's queries, and what the version space proves."""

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

# When a proof that V is settled runs out of patience, it rests for so many queries, or this share of those so far,
# times the logarithm of how much too wide its interval was.
REST_QUERIES, REST_SHARE = 8, 0.15
STEP_WORK, SHORT_REST_SHARE = 0.3, 0.04  # and likewise after a conflict that took longer than this to find
TIGHTEN_WORK, LAST_SHARE = 2.0, 0.15
VOTERS = 400  # hypotheses that vote on each guess, if their labels are no more than VOTES
VOTES = 20_000_000
FEW_WITNESSES, DISSENT_WORK = 12, 0.5  # a class that cannot sample itself has only its witnesses to vote


class Inquiry:
    """Labels are by row. Every label is an answer, whoever chose its row."""

    def __init__(self, context: Context, factory: AuditorFactory) -> None:
        self.context, self.factory = context, factory
        self.oracle, self.problem, self.question = context.oracle, context.problem, context.problem.question
        self.auditor: Auditor | None = None
        self.contradictory: Mapping[int, int] | None = None  # labels that no hypothesis gives
        self.closer: dict[Statistic, Interval] = {}  # from `close_ranges`
        self._resting_until, self._failed_work, self._stall = 0, 0.0, Stall()
        self._prepared = False
        self._latest = VersionSpace(self.oracle, Answers())

    def version_space(self, labels: Mapping[int, int]) -> VersionSpace:
        """It solves nothing. An audit's labels only grow, so it has every proof that the audit has made."""
        answers = self.problem.answers_of(labels)
        if not self._latest.answers.within(answers):
            return VersionSpace(self.oracle, answers)
        if answers != self._latest.answers:
            self._latest = self._latest.narrowed(answers)
        return self._latest

    def next_rows(self, labels: Mapping[int, int], count: int) -> list[int]:
        """The auditor's next queries. There are none once it is done, or no hypothesis is left."""
        if self.auditor is None:
            self.oracle.short_list(self.context.deadline)
            self.auditor = self.factory(self.context)
        resting, known = len(labels) < self._resting_until, self.version_space(labels)
        self._prepare_to_stop(known)
        meter = Deadline()
        points = next_points(self.auditor, known, count, 0 if resting else PATIENCE_WORK)
        if points and not resting:
            self._resting_until = len(labels) + round(self._rest(known, len(labels), meter.work_done))
        return self.problem.row_of_point[points].tolist()

    def _prepare_to_stop(self, known: VersionSpace) -> None:
        """While witnesses conflict, no bound is worked on. So that is done once, shortly before a time limit."""
        deadline = self.context.deadline
        if not self._prepared and deadline.remaining < LAST_SHARE * deadline.elapsed:
            self._prepared = True
            known.until(deadline.within(TIGHTEN_WORK, 1 / 2)).solve_ranges(self.question.forms)

    def _rest(self, known: VersionSpace, labels: int, work: float) -> float:
        """For how many queries only cheap ways look for a conflict, after a step that took so much work."""
        if known.known_conflict():
            return min(work / STEP_WORK, SHORT_REST_SHARE * labels)
        widest = max(known.interval(form).width for form in self.question.forms)
        self._failed_work += work
        self._stall.note(widest, self._failed_work)
        excess = math.log(max(1, widest / 2 / self.question.margin))
        return max(REST_QUERIES, REST_SHARE * labels) * min(excess + 0.05, 2)

    def fits(self, labels: Mapping[int, int]) -> bool:
        if self.oracle.any_hypothesis(self.problem.answers_of(labels), self.context.deadline) is None:
            self.contradictory = dict(labels)
        return self.contradictory is None

    def known(self, labels: Mapping[int, int]) -> VersionSpace | None:
        """What is proved so far, or None if that includes that no hypothesis fits."""
        known = self.version_space(labels)
        for form in self.question.forms:
            known.bracket(form)  # it may find that two bounds cross
        return None if known.empty or self.contradictory is not None else known

    def settled(self, labels: Mapping[int, int]) -> VersionSpace | None:
        """The same, if V is known to be settled."""
        return known if (known := self.known(labels)) and known.decide() else None

    def tighten(self, labels: Mapping[int, int], *, decide: bool = False) -> None:
        deadline = self.context.deadline
        version_space = self.version_space(labels).until(deadline.within(PATIENCE_WORK))
        if decide:
            version_space.decide()
        self.question.verdict(version_space)
        version_space.until(deadline.within(TIGHTEN_WORK)).solve_ranges([gap.form for gap in self.question.rates.gaps])
        if version_space.empty:
            self.contradictory = dict(labels)

    def close_ranges(self, labels: Mapping[int, int]) -> None:
        """Work on the rates and ratios that a result gives beside its finding."""
        close_ranges(self.version_space(labels).until(self.context.deadline), self.closer)

    def votes(self, labels: Mapping[int, int]) -> Array:
        """For each row, the share of some hypotheses that fit which label it 1."""
        answers, size = self.problem.answers_of(labels), self.problem.size
        return self._voters(answers, max(4, min(VOTERS, VOTES // size))).mean(axis=0)[self.problem.point_of_row]

    def _voters(self, answers: Answers, count: int) -> Array:
        oracle, size = self.oracle, self.problem.size
        if oracle.listing:
            rows, _ = oracle.listing.select(answers)
            return bits.unpack(rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)], size)
        samples = oracle.sample(answers, count, np.random.default_rng(self.context.seed))
        turn = self.context.deadline.within(DISSENT_WORK)  # the dissenters are those that would surprise the most
        while len(samples) == 0 and len(oracle.store.witnesses(answers)) < FEW_WITNESSES:
            if not oracle.find_dissenter(answers, turn):
                break
        witnesses = oracle.store.witnesses(answers)[-(4 if len(samples) else count) :]
        return np.vstack((samples, bits.unpack(bits.rows_of(witnesses, size), size)))
