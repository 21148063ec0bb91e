"""One audit: queries until the version space is settled, then random draws until the result holds for any model.

The `Inquiry` chooses the queries, and is absent with no class. The `Sampler` chooses the draws, and is absent with no
pool. Every label that is paid for goes into the log, and each round of draws is logged before its labels are asked. So
a session can be stopped anywhere, and a new session on the same log resumes the audit.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from exactaudit.auditing.blackbox import BlackBox
from exactaudit.auditing.inquiry import Inquiry
from exactaudit.auditing.log import AuditLog, Role
from exactaudit.auditing.plan import Plan
from exactaudit.auditing.sampler import Sampler
from exactaudit.auditing.survey import Survey, Units
from exactaudit.auditors import find_auditor
from exactaudit.auditors.protocol import Context
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError
from exactaudit.io.rows import input_codes
from exactaudit.milp import Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.bounds import Bounds
from exactaudit.problem.features import merge_rows
from exactaudit.progress import PROGRESS
from exactaudit.wording import counted

Obtain = Callable[[Sequence[int], Role], None]  # it must put the rows' labels into the log, or raise
Progress = Callable[[int, Fraction], None]

QUERIES_IN_A_BATCH = 20  # the default for one file. Larger batches need fewer exchanges, but adapt less to the answers


class Session:
    """The state of one run. `box` is None when the labels come back in files from a vendor."""

    def __init__(self, plan: Plan, box: BlackBox | None, log: AuditLog, solver: Solver, deadline: Deadline) -> None:
        self.plan = plan
        self.instance = plan.instance
        self.box = box
        self.log = log
        self.solver = solver
        self.deadline = deadline
        self.name = "sampling"
        self.inquiry: Inquiry | None = None
        if self.instance.hypotheses is not None:
            self.name, factory = find_auditor(plan.auditor)
            oracle = Oracle(Problem(self.instance), solver)
            self.inquiry = Inquiry(Context(oracle, deadline, solver.seed, plan.delta, plan.learner), factory)
        self.units = self._units()
        self.sampler: Sampler | None = None
        self._reused: set[int] = set()  # labelled rows that were drawn only for another question
        if (pool := self.instance.pool) is not None:
            survey = Survey(plan, pool, self.units, log.rounds)
            self._reused = survey.drawn_for_others() & log.labels.keys()
            self.sampler = Sampler(plan, survey, self.inquiry, solver.seed, in_batches=box is None)
        self.given = dict(self.instance.answers)  # labels that this audit neither asks nor counts
        self.in_hand: dict[int, int] | None = None  # every row's label, if they are free and all to be checked
        self.logged_before = list(log.labels)  # the rows whose labels earlier runs collected
        self.rechecked_before = log.rechecks
        self.budget_spent = False
        self._take_known_labels()

    def _units(self) -> Units:
        """Each row is its own unit, unless the user vouches that the model is deterministic."""
        rows = np.arange(self.instance.rows)
        pool = self.instance.pool
        if not self.plan.deterministic or pool is None:
            return Units(rows, rows)
        points = [self.inquiry.problem.point_of_row] if self.inquiry else []  # a table may split equal features
        return Units(*merge_rows([*points, *input_codes(pool)], len(rows)))

    @property
    def labels(self) -> dict[int, int]:
        return self.given | self.log.labels

    @property
    def survey(self) -> Survey | None:
        return self.sampler.survey if self.sampler else None

    def own(self, role: Role) -> dict[int, int]:
        """The log's queries or checks, less those that were drawn for another question."""
        return {row: label for row, label in getattr(self.log, role).items() if row not in self._reused}

    def _take_known_labels(self) -> None:
        self._refuse_other_labels(self.given, "the instance's answers")
        if self.box and self.box.predictions is not None:
            predictions = dict(enumerate(self.box.predictions.astype(int).tolist()))
            self._refuse_other_labels(predictions, "the predictions")
            clashes = [row for row, label in self.given.items() if predictions[row] != label]
            if clashes:
                raise InputError(f"the known answers and the predictions differ on row {clashes[0]}")
            if self.inquiry is None or self.plan.spot_checks is None:
                self.in_hand = predictions
        if self.plan.deterministic:
            self._share_among_twins()

    def _refuse_other_labels(self, labels: Mapping[int, int], source: str) -> None:
        for row, label in self.log.labels.items():
            if labels.get(row, label) != label:
                raise InputError(
                    f"{self.log.path}: the log and {source} differ on row {row}; is it another model's log?"
                )

    def _share_among_twins(self) -> None:
        """Check that each unit has one label, and reuse the logged labels of rows that this pool leaves out."""
        known = self.labels
        seen: dict[int, tuple[int, int]] = {}  # each unit's first labelled row, and its label
        for row, label in [*known.items(), *self._labels_from_outside_pool()]:
            first, first_label = seen.setdefault(self.units.unit_of_row[row], (row, label))
            if first_label != label:
                raise InputError(
                    f"the features of row {row} are known with both labels, so the model is not "
                    "deterministic in them. Leave out --deterministic, or is it another model's log?"
                )
            if first not in known:
                self.given[first] = label

    def _labels_from_outside_pool(self) -> list[tuple[int, int]]:
        """Pairs of a pool row and a label, where the label was logged for a left-out row with the same features."""
        source = self.log.source
        outside = {row: label for row, label in self.log.source_labels.items() if not source.kept[row]}
        if not outside:
            return []
        twins = source.twins_in_pool(list(outside)).tolist()
        return [(twin, label) for twin, label in zip(twins, outside.values(), strict=True) if twin >= 0]

    def run(self, obtain: Obtain, progress: Progress | None = None) -> None:
        self.log.use_seed(self.solver.seed)
        if self.inquiry:
            self._query(self.inquiry, obtain, progress)
        if self.inquiry and not self.inquiry.fits(self.labels):
            return
        if self.in_hand is not None:
            if self.inquiry:
                self.inquiry.fits(self.in_hand)  # this records any contradiction for the conclusion
        elif not self.budget_spent:
            self._sample(obtain, progress)

    def room_in_budget(self) -> float:
        """The budget covers all runs on the log, apart from the labels that were drawn for another question."""
        if self.plan.budget is None:
            return math.inf
        return max(0, self.plan.budget - (len(self.log.labels) - len(self._reused)) - self.log.rechecks)

    def _query(self, inquiry: Inquiry, obtain: Obtain, progress: Progress | None) -> None:
        count = 1 if self.box else self.plan.batch or QUERIES_IN_A_BATCH
        while not self.budget_spent:
            rows = inquiry.next_rows(self.labels, count)
            if not rows:
                return
            room = int(min(len(rows), self.room_in_budget()))
            self.budget_spent = room < len(rows)
            if room:
                obtain(rows[:room], "queries")
            if known := inquiry.known(self.labels):
                self._tell(progress, "in the class", known)

    def _sample(self, obtain: Obtain, progress: Progress | None) -> None:
        """Draw random rows. With a class these are spot checks, since its queries cannot expose a model outside it."""
        inquiry = self.inquiry
        sampler = self.sampler
        fixed = self.plan.spot_checks if inquiry else None
        while True:
            wanted = math.inf if fixed is None else fixed - len(self.own("checks"))
            if wanted <= 0:
                return
            if fixed is None and sampler:
                self._tell(progress, "for any model", sampler.survey.bounds(self.labels))
                if sampler.promise_holds(self.labels):
                    return
            room = min(wanted, self.room_in_budget())
            if not room:
                labelled_units = set(self.units.unit_of_row[list(self.labels)].tolist())
                self.budget_spent = len(labelled_units) < len(self.units.row_of_unit)
                return
            self.deadline.check()
            rows = self._draw(room)
            if not rows:
                return
            obtain(rows, "checks" if inquiry else "queries")
            if inquiry and not inquiry.fits(self.labels):
                return

    def _draw(self, room: float) -> list[int]:
        """The next random rows. Rows that count in a gap come first, since the other rows can only test the class."""
        batch = None if self.inquiry else self.plan.batch
        labels = self.labels
        most = int(min(room, batch or self.instance.rows))
        if sampler := self.sampler:
            if rows := sampler.survey.unanswered(sampler.survey.by_unit(labels)):
                return rows[:most]
            if drawn := sampler.new_round(labels, room, most):
                self.log.add_round(drawn)
                return drawn.rows
        unit_of_row, row_of_unit = self.units
        unknown = np.delete(row_of_unit, unit_of_row[list(labels)])
        return np.random.default_rng([self.solver.seed, 1]).permutation(unknown)[:most].tolist()

    def _tell(self, progress: Progress | None, basis: str, bounds: Bounds) -> None:
        paid = len(self.log.labels)
        text, width = self.instance.asked.progress(bounds)
        PROGRESS.info(f"{counted(paid, 'label')}; {basis} {text}")
        if progress:
            progress(paid, width)
