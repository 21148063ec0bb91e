"""The hypotheses that fit some answers, as bounds that solve for what they are asked."""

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

SHARP_WORK = 1.0
# Most optimisers start again in each turn. So the turns for an exact range grow fast, which wastes little on repeats.
FIRST_CLOSING_WORK = 1.0
CLOSING_GROWTH = 5
# One witness at either end may decide whether a range is narrow, so those turns alternate more often.
FIRST_DECIDING_WORK = 0.5
DECIDING_GROWTH = 1.5
REPORTS = 3  # in a round over many forms, since each report reads them all


class Bracket(NamedTuple):
    """The range of a form's value: proved outer ends, and the inner ones that witnesses attain."""

    low: int
    high: int
    lowest: int | None = None  # the witnesses
    highest: int | None = None
    attained: tuple[int, int] | None = None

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
    """It keeps every proof that it makes or reads, so its bounds can only tighten.

    Another version space of the same answers may not know these proofs, since the store is only a cache. So whoever
    will report on a version space must hold on to it, and derive others from it with `until` and `narrowed`.

    With no deadline it solves nothing, and says what is known. Of an empty one, everything is true. With `sharp`, a
    witness that shows a conflict is also the most extreme one, if that is quick to find.
    """

    def __init__(
        self,
        oracle: Oracle,
        answers: Answers,
        deadline: Deadline | None = None,
        *,
        sharp: bool = False,
        proofs: Proofs | None = None,
    ) -> None:
        self.oracle, self.store, self.question = oracle, oracle.store, oracle.problem.question
        self.answers, self.deadline = answers, deadline or Deadline(0)
        self._proofs = proofs or Proofs()
        self._proofs.empty |= answers.clash
        self._patience = self.deadline.within(SHARP_WORK if sharp else 0)
        self._changes, self._recalled = -1, dict[object, Any]()

    def until(self, deadline: Deadline | None, *, sharp: bool = False) -> "VersionSpace":
        """The same version space under another deadline. Each of the two knows all that the other proves."""
        return VersionSpace(self.oracle, self.answers, deadline, sharp=sharp, proofs=self._proofs)

    def narrowed(self, answers: Answers) -> "VersionSpace":
        """The part that also gives these answers. It starts with all that is proved so far."""
        return VersionSpace(self.oracle, self.answers.union(answers), self.deadline, proofs=self._proofs.copy())

    @property
    def empty(self) -> bool:
        """Whether it is proved that no hypothesis fits."""
        return self._proofs.empty

    def _recall(self, key: object, work_out: Callable[[], Any]) -> Any:
        if self._changes != self.store.changes:
            self._changes, self._recalled = self.store.changes, {}
        if key not in self._recalled:
            self._recalled[key] = work_out()
        return self._recalled[key]

    @property
    def positions(self) -> list[int]:
        """Of its witnesses in the store."""
        return self._recall("positions", lambda: self.store.positions(self.answers))

    @property
    def tallies(self) -> Array:
        """Of its witnesses, if it has any."""
        return self._recall("tallies", lambda: self.store.tallies(self.positions))

    def labeling(self, witness: int) -> int:
        return self.store.labelings[self.positions[witness]]

    def given(self, point: int, label: int) -> "VersionSpace":
        return self.narrowed(Answers().plus(point, label))

    def inhabit(self) -> bool:
        """Find a witness if there is none yet, and say whether there is one now."""
        if not self.positions and self.is_open:
            with suppress(DeadlinePassed):
                self._proofs.empty = self.oracle.any_hypothesis(self.answers, self.deadline) is None
        return bool(self.positions)

    def rivals(self) -> tuple[int, int] | None:
        """Two witnesses that conflict, if any are known."""

        def find() -> tuple[int, int] | None:
            pair = self.question.conflict(self.question.scores(self.tallies)) if self.positions[1:] else None
            return pair and (self.labeling(pair[0]), self.labeling(pair[1]))

        return self._recall("rivals", find)

    def decide(self) -> bool | None:
        """True once it is proved settled or empty, and False with `rivals`. None if time ran out first."""
        if self.empty or (not self.rivals() and self.question.is_settled_by(self) and (self.positions or self.empty)):
            return True
        return False if self.rivals() else None

    def conflict(self) -> tuple[int, int] | None:
        """Two witnesses that conflict, or None if it is settled or empty. Or it raises DeadlinePassed."""
        if self.decide() is None:
            raise DeadlinePassed
        return self.rivals()

    def bracket(self, form: Form) -> Bracket:
        """What is known without solving anything."""
        bracket: Bracket = self._recall(form, lambda: self._bracket(form))
        self._proofs.empty |= bracket.low > bracket.high
        return bracket

    def _bracket(self, form: Form) -> Bracket:
        spend(30_000)
        high, less_low = self._bound(form), self._bound(form.negated)
        if not self.positions:
            return Bracket(-less_low, high)
        values = form.values(self.tallies)
        least, most = int(values.argmin()), int(values.argmax())
        return Bracket(
            -less_low, high, self.labeling(least), self.labeling(most), (int(values[least]), int(values[most]))
        )

    def _bound(self, form: Form) -> int:
        """The least of what holds in any class, what was proved of the form, and what was proved of its rates."""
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
    def is_open(self) -> bool:
        """Whether solving may still tell anything."""
        return not (self.empty or self.deadline.passed)

    def push(self, form: Form, bracket: Bracket, goal: Goal) -> None:
        """Work on a form's upper end."""
        bound = self.oracle.maximize(form, self.answers, goal._replace(start=bracket.highest)).bound
        if bound is None:
            self._proofs.empty = True
        else:
            self._proofs.ceilings[form] = ceiling = min(bound, bracket.high)
            self.store.note(form, self.answers, ceiling)

    def note_avoided(self, region: Region) -> None:
        """Record a proof that no hypothesis lies in the region."""
        self._proofs.avoided.add(region)
        self.store.note(region, self.answers, True)

    def is_known_to_avoid(self, region: Region) -> bool:
        if any(self.store.proved(region, self.answers)):
            self._proofs.avoided.add(region)
        return region in self._proofs.avoided

    def is_closed(self, forms: Sequence[Form]) -> bool:
        """Whether witnesses attain both proved ends of each form."""
        return not self._open_ends(forms)

    def close(self, forms: Sequence[Form], report: Callable[[], None] = lambda: None) -> bool:
        """Find both ends of each form, or get as far as time allows. They take ever longer turns, so none starves."""
        budgets, deadline = growing_budgets(FIRST_CLOSING_WORK, CLOSING_GROWTH), self.deadline
        while (ends := self._open_ends(forms)) and self.is_open:
            work = next(budgets)
            for done, (form, upward) in enumerate(ends):
                share = 1 / (len(ends) - done)
                last = 2 * work >= share * min(deadline.work_left, deadline.remaining)
                goal, bracket = Goal(deadline.within(math.inf if last else work, share)), self.bracket(form)
                self.push(*((form, bracket) if upward else (form.negated, bracket.negated)), goal)
                if done % (1 + len(ends) // REPORTS) == 0 and not self.empty:
                    report()
                if not self.is_open:
                    break
        return self.empty or not ends

    def _open_ends(self, forms: Sequence[Form]) -> list[tuple[Form, bool]]:
        ends = []
        for form in forms:
            low, high, _, _, attained = self.bracket(form)
            ends += [(form, up) for up, outer in ((True, high), (False, low)) if not attained or attained[up] != outer]
        return ends

    def keeps(self, limit: Limit) -> bool:
        """That every hypothesis keeps the limit."""
        most = limit.most_value
        while (bracket := self.bracket(limit.form)).high > most and self.is_open:
            if bracket.attained and bracket.attained[1] > most:
                break
            goal = Goal(self.deadline, most, most + 1) if self._patience.passed else Goal(self._patience, most)
            self.push(limit.form, bracket, goal)
        return self.empty or bracket.high <= most

    def inside(self, region: Region) -> bool:
        """The limit that a witness comes nearest to goes first, as the likeliest to be broken."""
        if not self.inhabit():
            return self.empty or super().inside(region)
        if not region.holds(self.tallies).all():
            return False
        order = np.argsort(-region.excess(self.tallies).max(axis=1), kind="stable")
        return all(self.keeps(region.limits[place]) for place in order.tolist())

    def outside(self, region: Region) -> bool:
        if self.positions and region.holds(self.tallies).any():
            return False
        return self.is_known_to_avoid(region) or super().outside(region) or avoids(self, region)

    def narrow(self, form: Form, width: Fraction) -> bool:
        """Two witnesses say no, and two bounds say yes."""
        tolerance, upward = form.tolerance(width), True
        budgets = growing_budgets(FIRST_DECIDING_WORK, DECIDING_GROWTH)
        while (bracket := self.bracket(form)).attained_width <= tolerance:
            if (bracket.attained and bracket.high - bracket.low <= tolerance) or not self.is_open:
                break
            end, goal = form, Goal(self.deadline, target=bracket.low)
            if not upward:
                end, bracket = form.negated, bracket.negated
            upward = not upward
            if bracket.attained:
                far, near = bracket.attained
                # The bound that is needed, if the other end's is good enough; else half of the slack.
                floor = max(bracket.low + tolerance, near + (tolerance - (near - far)) // 2)
                if bracket.high <= floor:
                    continue
                goal = Goal(self.deadline, floor, far + tolerance + 1)
            if not self._patience.passed:
                goal = Goal(self._patience, goal.floor)
            else:  # one end may be hard to prove while the other has an easy witness
                goal = goal._replace(deadline=self.deadline.within(next(budgets)))
            self.push(end, bracket, goal)
        return self.empty or bracket.high - bracket.low <= tolerance
