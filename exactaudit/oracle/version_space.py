"""The version space of some answers, as `Bounds` that call the oracle when what is known does not decide a claim.

The range of each form is bracketed from two sides. Proved bounds enclose the range, and witnesses attain values inside
it. A claim about all hypotheses is proved only by the bounds, and refuted only by a witness. The methods that solve
tighten a bracket until one of the two happens, or the deadline passes.

Every bound is the oracle's, or holds for all labelings, or is a weighted sum of bounds on rates. More answers only
remove hypotheses, so a bound stays valid when answers are added. The converse is false, which is why `narrowed` works
on a copy of the proofs.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.region import avoids
from exactaudit.problem.bounds import Bounds, Interval, OneModel
from exactaudit.problem.forms import Form, Limit, Region
from exactaudit.problem.objective import Answers, Goal
from exactaudit.scheduler import growing_budgets

EXTREME_WITNESS_WORK = 1.0  # for seeking extreme witnesses, after which the first one found will do
# Most optimisers start again in each turn. So the turns for an exact range grow fast, which wastes little on repeats.
FIRST_CLOSING_WORK = 1.0  # units of work for each end in the first round of `solve_ranges`
CLOSING_GROWTH = 5  # factor from one round to the next
# One witness at either end may decide whether a range is narrow, so those turns alternate more often.
FIRST_DECIDING_WORK = 0.5  # units of work in the first turn of `narrow`
DECIDING_GROWTH = 1.5  # factor from one turn to the next
REPORTS = (
    3  # progress reports at most in a round of `solve_ranges`. Each report reads every form, so more would cost time
)


class Bracket(NamedTuple):
    """What is known of the range of a form's integer value: low ≤ attained minimum ≤ attained maximum ≤ high."""

    low: int  # proved lower bound
    high: int  # proved upper bound
    lowest: int | None = None  # the witness with the least value, as a labeling
    highest: int | None = None  # the witness with the greatest value
    attained: tuple[int, int] | None = None  # the values of those two witnesses

    @property
    def attained_width(self) -> int:
        return self.attained[1] - self.attained[0] if self.attained else 0

    @property
    def negated(self) -> "Bracket":
        attained = self.attained and (-self.attained[1], -self.attained[0])
        return Bracket(-self.high, -self.low, self.highest, self.lowest, attained)


@dataclass
class Proofs:
    """What is proved about every hypothesis of one version space. Nothing is ever taken out of it."""

    empty: bool = False
    ceilings: dict[Form, int] = field(default_factory=dict)  # upper bounds on the values of forms
    avoided: set[Region] = field(default_factory=set)  # the regions that hold no hypothesis

    def copy(self) -> "Proofs":
        return Proofs(self.empty, dict(self.ceilings), set(self.avoided))


class VersionSpace(Bounds):
    """The hypotheses that fit some answers. Every proof that is made or read is kept, so the bounds only tighten.

    Another version space of the same answers may not know these proofs, since the store is only a cache. Code that will
    report on a version space must therefore hold on to the object, and derive others with `until` and `narrowed`.

    With no deadline, nothing is solved and the methods report what is already known. Every claim is true of an empty
    version space. With `extreme_witnesses`, the search for a counterexample goes on to the most extreme one, for up to
    EXTREME_WITNESS_WORK.
    """

    def __init__(
        self,
        oracle: Oracle,
        answers: Answers,
        deadline: Deadline | None = None,
        *,
        extreme_witnesses: bool = False,
        proofs: Proofs | None = None,
    ) -> None:
        self.oracle = oracle
        self.store = oracle.store
        self.question = oracle.problem.question
        self.answers = answers
        self.deadline = deadline or Deadline(0)
        self._proofs = proofs or Proofs()
        self._proofs.empty |= answers.clash
        self._sharp_deadline = self.deadline.within(EXTREME_WITNESS_WORK if extreme_witnesses else 0)
        self._memo: dict[object, Any] = {}
        self._memo_version = -1  # the value of `store.changes` for which the memo is valid

    def until(self, deadline: Deadline | None, *, extreme_witnesses: bool = False) -> "VersionSpace":
        """The same version space under another deadline. The two objects share their proofs."""
        return VersionSpace(
            self.oracle, self.answers, deadline, extreme_witnesses=extreme_witnesses, proofs=self._proofs
        )

    def narrowed(self, answers: Answers) -> "VersionSpace":
        """The subset that also fits these answers. The subset starts with a copy of the proofs so far."""
        return VersionSpace(self.oracle, self.answers.union(answers), self.deadline, proofs=self._proofs.copy())

    @property
    def empty(self) -> bool:
        """Whether it is proved that no hypothesis fits."""
        return self._proofs.empty

    def _memoized(self, key: object, compute: Callable[[], Any]) -> Any:
        """The result of `compute`, cached until the store gains a witness or a proof."""
        if self._memo_version != self.store.changes:
            self._memo_version = self.store.changes
            self._memo = {}
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    @property
    def positions(self) -> list[int]:
        """The positions in the store of the witnesses that fit the answers."""
        return self._memoized("positions", lambda: self.store.positions(self.answers))

    @property
    def tallies(self) -> Array:
        """[witness, tally] in the order of `positions`. There must be at least one witness."""
        return self._memoized("tallies", lambda: self.store.tallies(self.positions))

    def labeling(self, witness: int) -> int:
        """The labeling of a witness, given by its index in `positions`."""
        return self.store.labelings[self.positions[witness]]

    def given(self, point: int, label: int) -> "VersionSpace":
        """The subset that gives this label to this point."""
        return self.narrowed(Answers().plus(point, label))

    def find_witness(self) -> bool:
        """Find a witness if there is none yet, and say whether there is one now."""
        if not self.positions and self.can_solve:
            with suppress(DeadlinePassed):
                self._proofs.empty = self.oracle.any_hypothesis(self.answers, self.deadline) is None
        return bool(self.positions)

    def known_conflict(self) -> tuple[int, int] | None:
        """Two witnesses that conflict, if any are known."""

        def find() -> tuple[int, int] | None:
            pair = self.question.conflict(self.question.scores(self.tallies)) if self.positions[1:] else None
            return pair and (self.labeling(pair[0]), self.labeling(pair[1]))

        return self._memoized("known_conflict", find)

    def decide(self) -> bool | None:
        """True if proved settled or empty, False if there is a `known_conflict`, and None if time ran out first."""
        if self.empty:
            return True
        # `is_settled_by` may solve, and so may find witnesses or prove emptiness.
        if not self.known_conflict() and self.question.is_settled_by(self) and (self.positions or self.empty):
            return True
        return False if self.known_conflict() else None

    def conflict(self) -> tuple[int, int] | None:
        """Two witnesses that conflict, or None if settled or empty. Raises DeadlinePassed if time runs out first."""
        if self.decide() is None:
            raise DeadlinePassed
        return self.known_conflict()

    def bracket(self, form: Form) -> Bracket:
        """What is known of a form's range without solving. Bounds that cross prove the version space empty."""
        bracket: Bracket = self._memoized(form, lambda: self._bracket(form))
        self._proofs.empty |= bracket.low > bracket.high
        return bracket

    def _bracket(self, form: Form) -> Bracket:
        spend(30_000)
        high = self._bound(form)
        low = -self._bound(form.negated)
        if not self.positions:
            return Bracket(low, high)
        values = form.values(self.tallies)
        least, most = int(values.argmin()), int(values.argmax())
        attained = int(values[least]), int(values[most])
        return Bracket(low, high, self.labeling(least), self.labeling(most), attained)

    def _bound(self, form: Form) -> int:
        """The best of three upper bounds: one for any class, one proved for the form, and one implied by its rates."""
        bounds = [self.oracle.problem.tally.objective(form).ceiling(self.answers), self._ceiling(form)]
        if len(form.weights) > 1:
            bounds.append(self._ceiling_from_rates(form))
        return min(bound for bound in bounds if bound is not None)

    def _ceiling(self, form: Form) -> int | None:
        """The least upper bound that was proved of this very form, here or under fewer answers."""
        ceilings = self._proofs.ceilings
        for cached in self.store.proved(form, self.answers):
            ceilings[form] = min(cached, ceilings.get(form, cached))
        return ceilings.get(form)

    def _ceiling_from_rates(self, form: Form) -> int | None:
        """The weighted sum of the proved bounds on the form's rates, or None if some rate has no bound."""
        total = 0
        for tally, weight in form.weights.items():
            rate = self.question.rates.each[tally].form
            ceiling = self._ceiling(rate if weight > 0 else rate.negated)
            if ceiling is None:
                return None
            total += abs(weight) * ceiling
        return total

    def interval(self, form: Form) -> Interval:
        bracket = self.bracket(form)
        return Interval(form.at(bracket.low), form.at(bracket.high))

    def attained(self) -> Interval | None:
        """The range of what the question tracks, over the witnesses that are extreme in some form."""
        if not self.positions:
            return None
        values = [form.values(self.tallies) for form in self.question.forms]
        ends = {int(end) for each in values for end in (each.argmin(), each.argmax())}
        return reduce(Interval.hull, (self.question.tracked(OneModel(self.tallies[end])) for end in ends))

    @property
    def can_solve(self) -> bool:
        """Whether solving may still tell anything."""
        return not (self.empty or self.deadline.passed)

    def tighten_upper(self, form: Form, bracket: Bracket, goal: Goal) -> None:
        """Call the oracle once to tighten the upper end of a form's bracket, and record the bound that it proves."""
        bound = self.oracle.maximize(form, self.answers, goal._replace(start=bracket.highest)).bound
        if bound is None:
            self._proofs.empty = True
        else:
            ceiling = min(bound, bracket.high)
            self._proofs.ceilings[form] = ceiling
            self.store.note(form, self.answers, ceiling)

    def note_avoided(self, region: Region) -> None:
        """Record a proof that no hypothesis lies in the region."""
        self._proofs.avoided.add(region)
        self.store.note(region, self.answers, True)

    def is_known_to_avoid(self, region: Region) -> bool:
        """Whether it is already proved that no hypothesis lies in the region, here or under fewer answers."""
        if any(self.store.proved(region, self.answers)):
            self._proofs.avoided.add(region)
        return region in self._proofs.avoided

    def has_exact_ranges(self, forms: Sequence[Form]) -> bool:
        """Whether witnesses attain both proved ends of each form."""
        return not self._open_ends(forms)

    def solve_ranges(self, forms: Sequence[Form], report: Callable[[], None] = lambda: None) -> bool:
        """Find the exact minimum and maximum of each form, and return whether that was finished in time.

        The unfinished ends take turns of growing length, so that a hard end cannot starve the others.
        """
        budgets = growing_budgets(FIRST_CLOSING_WORK, CLOSING_GROWTH)
        deadline = self.deadline
        while (ends := self._open_ends(forms)) and self.can_solve:
            work = next(budgets)
            report_every = 1 + len(ends) // REPORTS
            for done, (form, upward) in enumerate(ends):
                share = 1 / (len(ends) - done)
                # If this end's share has no room for a longer turn afterwards, this turn takes the whole share.
                is_last_turn = 2 * work >= share * min(deadline.work_left, deadline.remaining)
                goal = Goal(deadline.within(math.inf if is_last_turn else work, share))
                bracket = self.bracket(form)
                if upward:
                    self.tighten_upper(form, bracket, goal)
                else:
                    self.tighten_upper(form.negated, bracket.negated, goal)
                if done % report_every == 0 and not self.empty:
                    report()
                if not self.can_solve:
                    break
        return self.empty or not ends

    def _open_ends(self, forms: Sequence[Form]) -> list[tuple[Form, bool]]:
        """The proved bounds that no witness attains, as (form, whether it is the upper bound)."""
        ends = []
        for form in forms:
            bracket = self.bracket(form)
            least, greatest = bracket.attained or (None, None)
            if greatest != bracket.high:
                ends.append((form, True))
            if least != bracket.low:
                ends.append((form, False))
        return ends

    def keeps(self, limit: Limit) -> bool:
        """Try to prove that every hypothesis satisfies the limit. False means a counterexample, or a timeout."""
        most = limit.most_value
        while (bracket := self.bracket(limit.form)).high > most and self.can_solve:
            if bracket.attained and bracket.attained[1] > most:
                break
            if self._sharp_deadline.passed:
                goal = Goal(self.deadline, floor=most, target=most + 1)
            else:
                goal = Goal(self._sharp_deadline, floor=most)
            self.tighten_upper(limit.form, bracket, goal)
        return self.empty or bracket.high <= most

    def inside(self, region: Region) -> bool:
        """Prove the limits one by one. The limit that a witness is nearest to breaking goes first, to fail early."""
        if not self.find_witness():
            return self.empty or super().inside(region)
        if not region.holds(self.tallies).all():
            return False
        order = np.argsort(-region.excess(self.tallies).max(axis=1), kind="stable")
        return all(self.keeps(region.limits[place]) for place in order.tolist())

    def outside(self, region: Region) -> bool:
        if self.positions and region.holds(self.tallies).any():
            return False
        return self.is_known_to_avoid(region) or super().outside(region) or avoids(self, region)

    def width_at_most(self, form: Form, width: Fraction) -> bool:
        """Try to prove that the form's range is at most this wide, by working on its two ends in alternation.

        Two bounds within the width prove the claim, and two witnesses further apart refute it.
        """
        tolerance = form.tolerance(width)
        budgets = growing_budgets(FIRST_DECIDING_WORK, DECIDING_GROWTH)
        upward = True
        while (bracket := self.bracket(form)).attained_width <= tolerance:
            if (bracket.attained and bracket.high - bracket.low <= tolerance) or not self.can_solve:
                break
            goal = Goal(self.deadline, target=bracket.low)  # until there is a witness, any hypothesis will do
            end = form
            if not upward:
                end, bracket = form.negated, bracket.negated
            upward = not upward
            if bracket.attained:
                least, greatest = bracket.attained
                slack = tolerance - (greatest - least)
                # Aim for the bound that suffices given the other end's, or for half of the slack if that is easier.
                floor = max(bracket.low + tolerance, greatest + slack // 2)
                if bracket.high <= floor:
                    continue
                goal = Goal(self.deadline, floor=floor, target=least + tolerance + 1)
            if not self._sharp_deadline.passed:
                goal = Goal(self._sharp_deadline, floor=goal.floor)
            else:  # one end may be hard to prove while the other has an easy witness
                goal = goal._replace(deadline=self.deadline.within(next(budgets)))
            self.tighten_upper(end, bracket, goal)
        return self.empty or bracket.high - bracket.low <= tolerance
