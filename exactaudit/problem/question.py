"""What an audit has to find out. This is the one place that knows what ε means, and what is settled.

A question gives each hypothesis whole-number *scores*, one on each *axis*. Two hypotheses *conflict* if they differ on
some axis by more than its tolerance, and a set is *settled* if no two of it conflict. The searches know no more.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from exactaudit.bits import Array
from exactaudit.errors import InputError
from exactaudit.exact import decimal_text
from exactaudit.problem.bounds import Bounds, Interval
from exactaudit.problem.forms import Form
from exactaudit.problem.rates import Rates
from exactaudit.problem.statistics import Disparity, Ratio
from exactaudit.problem.tally import Tally
from exactaudit.wording import show_range, show_rounded

LEAST_MARGIN = 1e-4  # that random draws aim at. A smaller one is reached by asking every row


class Aim(NamedTuple):
    """To show that a form is no more than `margin` below its guess (side 1), or above it (side −1)."""

    form: Form
    margin: float
    sides: tuple[int, ...]


class Question(ABC):
    forms: Sequence[Form]  # all that it asks bounds on. Their extremes are the likeliest hypotheses to conflict
    single_gap: Form | None = None  # if all that it asks is the value of one gap
    settled_text: ClassVar[str]

    def __init__(self, rates: Rates, epsilon: Fraction | None, threshold: Fraction | None, ratio: Fraction | None):
        """Refuses what does not go with the question."""
        self.rates, self.epsilon, self.disparity, self.ratio = rates, epsilon, Disparity(rates), Ratio(rates)

    @property
    @abstractmethod
    def tolerances(self) -> Sequence[int]:
        """[axis]"""

    @abstractmethod
    def scores(self, tallies: Array) -> Array:
        """[hypothesis, axis]"""

    @abstractmethod
    def is_settled_by(self, bounds: Bounds) -> bool:
        """It asks the bounds no more than it must, since they may solve to answer."""

    @abstractmethod
    def aims(self, guess: Callable[[Form], float], proved: Bounds | None) -> list[Aim]:
        """What random draws should show to settle it as `proved` does, if the guess is near the truth."""

    @abstractmethod
    def description(self) -> list[tuple[str, str]]: ...

    @property
    @abstractmethod
    def margin(self) -> float:
        """About how closely random draws will have to know a gap."""

    @abstractmethod
    def progress(self, bounds: Bounds) -> tuple[str, Fraction]:
        """How far the bounds have got: in words, and as the width of the interval that matters most."""

    def checklist(self, tally: Tally, points: Array) -> Array:
        """Those of these points that settle any class, once all other points are known as well."""
        if not tally.linear:
            return points
        return points[np.any([tally.objective(rate.form).coefficients[points] != 0 for rate in self.rates.each], 0)]

    def estimate(self, wanted: Fraction | None, interval: Interval | None) -> Fraction | None:
        """The number to report, if it asks for one: as near to the wanted one as a settled interval allows."""
        return None

    def verdict(self, bounds: Bounds) -> str | None:
        """The finding in a word, if it has such words and the bounds prove one."""
        return None

    @property
    def headline_name(self) -> str:
        return "μ" if len(self.rates.gaps) == 1 else self.disparity.name

    def headline(self, bounds: Bounds) -> Interval:
        """The range of μ, or with several gaps that of the disparity."""
        intervals = [bounds.interval(gap.form) for gap in self.rates.gaps]
        if len(intervals) == 1:
            return intervals[0]
        return Interval(*map(max, zip(*(each.absolute for each in intervals), strict=True)))

    @property
    def tracked_name(self) -> str:
        return self.headline_name

    def tracked(self, bounds: Bounds) -> Interval:
        """The range of the one number that shows best how an audit is going."""
        return self.headline(bounds)

    def unsettled_axes(self, scores: Array) -> list[int]:
        """Those on which two of these hypotheses conflict, with the widest for its tolerance first."""
        if len(scores) == 0:
            return []
        widths, tolerances = (scores.max(axis=0) - scores.min(axis=0)).tolist(), self.tolerances
        axes = [axis for axis, tolerance in enumerate(tolerances) if widths[axis] > tolerance]
        return sorted(axes, key=lambda axis: Fraction(tolerances[axis] + 1, widths[axis])) if axes[1:] else axes

    def conflict(self, scores: Array) -> tuple[int, int] | None:
        """The positions of two of these hypotheses that conflict, or None if they are settled."""
        for axis in self.unsettled_axes(scores):
            return int(scores[:, axis].argmin()), int(scores[:, axis].argmax())
        return None

    def conflicts_with(self, one: Array, scores: Array) -> Array:
        """[hypothesis, axis] whether it conflicts there with the one that has these scores."""
        return np.asarray(abs(scores - one) > np.array(self.tolerances, scores.dtype), dtype=bool)

    def around(self, centre: Array, scores: Array, axis: int) -> Array:
        """One axis as a centre sees it: whatever conflicts with the centre elsewhere is put out of its reach.

        So points that leave the centre settled also leave these values within the tolerance.
        """
        if len(self.tolerances) == 1:
            return scores[:, axis]
        elsewhere = np.delete(self.conflicts_with(centre, scores), axis, axis=1).any(axis=1)
        return np.where(elsewhere, np.array(centre[axis] + self.tolerances[axis] + 1, scores.dtype), scores[:, axis])


class Estimate(Question):
    """Each gap to within ε. The axes are the gaps."""

    settled_text = "no gap can move by more than 2ε"

    def __init__(self, rates: Rates, epsilon: Fraction | None, threshold: Fraction | None, ratio: Fraction | None):
        super().__init__(rates, epsilon, threshold, ratio)
        if threshold is not None or ratio is not None:
            raise InputError(f"a {'ratio' if threshold is None else 'threshold'} goes with --question verdict")
        self.forms = [gap.form for gap in rates.gaps]
        self.single_gap = self.forms[0] if len(self.forms) == 1 else None

    @property
    def accuracy(self) -> Fraction:
        """ε, which only a diameter can do without."""
        if self.epsilon is None:
            raise InputError("epsilon is missing: give --epsilon, or 'epsilon' in the instance")
        return self.epsilon

    @cached_property
    def tolerances(self) -> list[int]:
        return [form.tolerance(2 * self.accuracy) for form in self.forms]

    @property
    def margin(self) -> float:
        return max(float(min(self.accuracy, Fraction(1))), LEAST_MARGIN)

    def scores(self, tallies: Array) -> Array:
        return np.column_stack([form.values(tallies) for form in self.forms])

    def is_settled_by(self, bounds: Bounds) -> bool:
        forms = self.forms if self.single_gap else sorted(self.forms, key=lambda form: -bounds.interval(form).width)
        return all(bounds.narrow(form, 2 * self.accuracy) for form in forms)

    def aims(self, guess: Callable[[Form], float], proved: Bounds | None) -> list[Aim]:
        return [Aim(form, self.margin, (1, -1)) for form in self.forms]

    def progress(self, bounds: Bounds) -> tuple[str, Fraction]:
        width, target = max(bounds.interval(form).width for form in self.forms), show_rounded(2 * self.accuracy)
        shown, widest = show_range(*self.headline(bounds), self.headline_name), "" if self.single_gap else "a gap "
        return f"{shown}, {widest}{show_rounded(width)} wide; target {target}", width

    def checklist(self, tally: Tally, points: Array) -> Array:
        """For each gap, the largest coefficients, until the rest sum to at most 2ε."""
        if not tally.linear:
            return points
        chosen: dict[int, None] = {}
        for form, tolerance in zip(self.forms, self.tolerances, strict=True):
            left = points[~np.isin(points, list(chosen))]
            sizes = abs(tally.objective(form).coefficients[left])
            order = np.argsort(sizes, kind="stable")
            chosen |= dict.fromkeys(left[order[np.cumsum(sizes[order]) > tolerance]][::-1].tolist())
        return np.array(list(chosen), np.int64)

    def estimate(self, wanted: Fraction | None, interval: Interval | None) -> Fraction | None:
        if interval is None:
            return wanted
        covering = Interval(interval.high - self.accuracy, interval.low + self.accuracy)
        return covering.nearest(interval.middle if wanted is None else wanted)

    def description(self) -> list[tuple[str, str]]:
        return [] if self.epsilon is None else [("ε", decimal_text(self.epsilon))]


QUESTIONS: dict[str, type[Question]] = {"estimate": Estimate}
