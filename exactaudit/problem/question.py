"""What an audit has to find out. This is the one place that knows what ε means, and what is settled.

A question gives each hypothesis whole-number *scores*, one on each *axis*. Two hypotheses *conflict* if they differ on
some axis by more than its tolerance, and a set is *settled* if no two of it conflict. The searches use only this.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from exactaudit.bits import Array
from exactaudit.errors import InputError
from exactaudit.exact import decimal_text
from exactaudit.problem.bounds import Bounds, Interval
from exactaudit.problem.forms import Form, Limit
from exactaudit.problem.rates import Rates
from exactaudit.problem.statistics import Disparity, Ratio, Statistic
from exactaudit.problem.tally import Tally
from exactaudit.wording import show_range, show_rounded

LEAST_MARGIN = 1e-4  # the finest accuracy in a gap that random draws aim at. A finer one is reached by asking every row
WIDTH_PER_GUESS_ERROR = 6  # a guess is taken to be off by the sampled interval's width over this. More trusts it more


class Aim(NamedTuple):
    """A target for random draws: to show form ≥ centre − margin (side 1), or form ≤ centre + margin (side −1)."""

    form: Form
    centre: float
    margin: float
    sides: tuple[int, ...]


class Question(ABC):
    forms: Sequence[Form]  # the forms that it needs bounds on. Their extremes are the likeliest hypotheses to conflict
    single_gap: Form | None = None  # the gap, if the question is only the estimate of one gap
    has_linear_scores = False  # whether the scores are the values of `forms`
    claims: Mapping[str, Callable[[Bounds], bool]] = {}  # each verdict with its test, strongest first
    settled_text: ClassVar[str]

    def __init__(self, rates: Rates, epsilon: Fraction | None, threshold: Fraction | None, ratio: Fraction | None):
        """A subclass raises InputError for a threshold or a ratio that does not go with its question."""
        self.rates = rates
        self.epsilon = epsilon
        self.disparity = Disparity(rates)
        self.ratio = Ratio(rates)

    @property
    @abstractmethod
    def tolerances(self) -> Sequence[int]:
        """[axis] the greatest difference of two scores that is not a conflict."""

    @abstractmethod
    def scores(self, tallies: Array) -> Array:
        """[hypothesis, axis] the scores, from a [hypothesis, tally] matrix."""

    @abstractmethod
    def is_settled_by(self, bounds: Bounds) -> bool:
        """Whether the bounds prove the question settled. Each request to the bounds may solve, so make few of them."""

    def aims(self, guess: Callable[[Form], float], sampled: Bounds, proved: Bounds | None) -> list[Aim]:
        """What random draws should show to settle the question as `proved` does, if the guess is near the truth."""
        return [Aim(form, guess(form), self.margin, (1, -1)) for form in self.forms]

    @abstractmethod
    def description(self) -> list[tuple[str, str]]: ...

    @property
    @abstractmethod
    def margin(self) -> float:
        """About how closely random draws will have to know a gap."""

    @abstractmethod
    def progress(self, bounds: Bounds) -> tuple[str, Fraction]:
        """How far the bounds have got, as text and as the width of the interval that matters most."""

    def checklist(self, tally: Tally, points: Array) -> Array:
        """A subset of the unanswered `points` whose answers settle the question for any class, whatever they are."""
        if not tally.linear:
            return points
        moves_rate = [tally.objective(rate.form).coefficients[points] != 0 for rate in self.rates.each]
        return points[np.any(moves_rate, axis=0)]

    def estimate(self, wanted: Fraction | None, interval: Interval | None) -> Fraction | None:
        """The number to report, if the question asks for one: as near to `wanted` as a settled interval allows."""
        return None

    def verdict(self, bounds: Bounds) -> str | None:
        """The strongest verdict that the bounds prove, if any."""
        return next((word for word, holds in self.claims.items() if holds(bounds)), None)

    def verdict_text(self, verdict: str) -> str:
        return verdict

    def range_of(self, statistic: Statistic, bounds: Bounds) -> Interval:
        return statistic.interval(bounds)

    def impacts(self, bounds: Bounds) -> list[Interval]:
        """For each rate, the range of its impact ratio: the rate over the highest rate of its metric."""
        return self.ratio.impacts(bounds)

    @property
    def headline_name(self) -> str:
        return "μ" if len(self.rates.gaps) == 1 else self.disparity.name

    def headline(self, bounds: Bounds) -> Interval:
        """The range of μ, or with several gaps that of the disparity."""
        first, *others = self.rates.gaps
        return self.range_of(self.disparity, bounds) if others else bounds.interval(first.form)

    @property
    def tracked_name(self) -> str:
        return self.headline_name

    def tracked(self, bounds: Bounds) -> Interval:
        """The range of the one number that shows best how an audit is going."""
        return self.headline(bounds)

    def unsettled_axes(self, scores: Array) -> list[int]:
        """The axes on which two of these hypotheses conflict, with the widest relative to its tolerance first."""
        if len(scores) == 0:
            return []
        widths = (scores.max(axis=0) - scores.min(axis=0)).tolist()
        tolerances = self.tolerances
        axes = [axis for axis, tolerance in enumerate(tolerances) if widths[axis] > tolerance]
        if len(axes) > 1:
            axes.sort(key=lambda axis: Fraction(tolerances[axis] + 1, widths[axis]))
        return axes

    def conflict(self, scores: Array) -> tuple[int, int] | None:
        """The positions of two of these hypotheses that conflict, or None if they are settled."""
        axes = self.unsettled_axes(scores)
        if not axes:
            return None
        widest = scores[:, axes[0]]
        return int(widest.argmin()), int(widest.argmax())

    def conflicts_with(self, one: Array, scores: Array) -> Array:
        """[hypothesis, axis] whether the hypothesis conflicts on that axis with a hypothesis whose scores are `one`."""
        return np.asarray(abs(scores - one) > np.array(self.tolerances, scores.dtype), dtype=bool)

    def around(self, centre: Array, scores: Array, axis: int) -> Array:
        """The scores on one axis, changed so that every conflict with the centre shows on this axis.

        A hypothesis that conflicts with the centre on another axis gets a score just beyond the centre's tolerance. So
        queries that settle the centre's version space also leave these values within the tolerance.
        """
        if len(self.tolerances) == 1:
            return scores[:, axis]
        elsewhere = np.delete(self.conflicts_with(centre, scores), axis, axis=1).any(axis=1)
        out_of_reach = np.array(centre[axis] + self.tolerances[axis] + 1, scores.dtype)
        return np.where(elsewhere, out_of_reach, scores[:, axis])


def heaviest_points(coefficients: Iterable[Array], tolerances: Sequence[int]) -> Array:
    """For each axis, take the points with the largest coefficients, until the rest add up to at most its tolerance."""
    chosen: dict[int, None] = {}
    for line, tolerance in zip(coefficients, tolerances, strict=True):
        left = np.delete(np.arange(len(line)), list(chosen))
        sizes = abs(line[left])
        order = np.argsort(sizes, kind="stable")
        needed = order[np.cumsum(sizes[order]) > tolerance]
        largest_first = left[needed][::-1]
        chosen |= dict.fromkeys(largest_first.tolist())
    return np.array(list(chosen), np.int64)


class Estimate(Question):
    """Each gap to within ε. The axes are the gaps."""

    settled_text = "no gap can move by more than 2ε"
    has_linear_scores = True

    def __init__(self, rates: Rates, epsilon: Fraction | None, threshold: Fraction | None, ratio: Fraction | None):
        super().__init__(rates, epsilon, threshold, ratio)
        if threshold is not None or ratio is not None:
            raise InputError(f"a {'ratio' if threshold is None else 'threshold'} goes with --question verdict")
        self.forms = [gap.form for gap in rates.gaps]
        self.single_gap = self.forms[0] if len(self.forms) == 1 else None

    @property
    def accuracy(self) -> Fraction:
        """ε, or InputError if none was given. Only a diameter can do without ε."""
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
        # The widest gap goes first, as the likeliest to fail.
        forms = self.forms if self.single_gap else sorted(self.forms, key=lambda form: -bounds.interval(form).width)
        return all(bounds.width_at_most(form, 2 * self.accuracy) for form in forms)

    def progress(self, bounds: Bounds) -> tuple[str, Fraction]:
        width = max(bounds.interval(form).width for form in self.forms)
        target = show_rounded(2 * self.accuracy)
        shown = show_range(*self.headline(bounds), self.headline_name)
        subject = "" if self.single_gap else "a gap "
        return f"{shown}, {subject}{show_rounded(width)} wide; target {target}", width

    def checklist(self, tally: Tally, points: Array) -> Array:
        if not tally.linear:
            return points
        coefficients = (tally.objective(form).coefficients[points] for form in self.forms)
        return points[heaviest_points(coefficients, self.tolerances)]

    def estimate(self, wanted: Fraction | None, interval: Interval | None) -> Fraction | None:
        if interval is None:
            return wanted
        # These are the numbers within ε of the whole interval.
        covering = Interval(interval.high - self.accuracy, interval.low + self.accuracy)
        return covering.nearest(interval.middle if wanted is None else wanted)

    def description(self) -> list[tuple[str, str]]:
        return [] if self.epsilon is None else [("ε", decimal_text(self.epsilon))]


class Verdict(Question):
    """Whether the disparity is at most a threshold, or the ratio at least one, with ε as a margin.

    There is one axis. A hypothesis scores 0 if it passes, 2 if it fails by more than the margin, and 1 in between.
    """

    settled_text = "one verdict holds for every hypothesis"
    tolerances = (1,)
    margin = 0.1

    def __init__(self, rates: Rates, epsilon: Fraction | None, threshold: Fraction | None, ratio: Fraction | None):
        super().__init__(rates, epsilon, threshold, ratio)
        limit = ratio if threshold is None else threshold
        if limit is None or (threshold is not None and ratio is not None):
            raise InputError("a verdict needs either --threshold, such as 0.1, or --ratio, such as 0.8, and not both")
        if ratio is not None and not rates.each:
            raise InputError("a ratio compares rates, and a table that gives μ has none; give a threshold")
        if ratio is not None and ratio > 1:
            raise InputError(f"ratio must be from 0 to 1, such as 0.8 for four fifths, not {decimal_text(ratio)}")
        self.statistic: Statistic = self.disparity if ratio is None else self.ratio
        self.limit = limit
        self.lenient_limit = limit + self.statistic.worse * (epsilon or 0)
        self.passing = self.statistic.region(limit)
        self.lenient = self.statistic.region(self.lenient_limit) if epsilon else self.passing
        ratio_forms = [] if ratio is None else [each.form for each in (*self.passing.limits, *self.lenient.limits)]
        self.forms = list(dict.fromkeys(ratio_forms or [gap.form for gap in rates.gaps]))
        self.claims = {
            "within": lambda bounds: bounds.inside(self.passing),
            "beyond": lambda bounds: bounds.outside(self.passing),
            "within-margin": lambda bounds: bounds.inside(self.lenient),
        }

    def scores(self, tallies: Array) -> Array:
        fails = ~self.passing.holds(tallies)
        beyond_margin = fails if self.lenient is self.passing else ~self.lenient.holds(tallies)
        return (fails.astype(np.int64) + beyond_margin)[:, None]

    def is_settled_by(self, bounds: Bounds) -> bool:
        return bounds.inside(self.lenient) or bounds.outside(self.passing)

    def aims(self, guess: Callable[[Form], float], sampled: Bounds, proved: Bounds | None) -> list[Aim]:
        """Aim to show every lenient limit satisfied (side −1), or one passing limit violated (side 1).

        Of the ways that agree with `proved`, take the way for which the guess leaves more room.
        """

        def boundary(limit: Limit) -> float:
            return float(min(limit.most, Fraction(2)))  # capped, since a huge threshold would overflow a float

        def room(limit: Limit, side: int) -> float:
            return side * (guess(limit.form) - boundary(limit))

        def least_room(way: tuple[Sequence[Limit], int]) -> float:
            limits, side = way
            return min((room(limit, side) for limit in limits), default=1)

        ways: list[tuple[Sequence[Limit], int]] = []
        if proved is None or proved.inside(self.lenient):
            ways.append((self.lenient.limits, -1))
        if self.passing.limits and (proved is None or proved.outside(self.passing)):
            most_violated = max(self.passing.limits, key=lambda limit: room(limit, 1))
            ways.append(([most_violated], 1))
        limits, side = max(ways, key=least_room)
        aims = []
        for limit in limits:
            # A margin finer than the guess's own error would be meaningless.
            guess_error = max(float(sampled.interval(limit.form).width) / WIDTH_PER_GUESS_ERROR, LEAST_MARGIN)
            margin = min(max(room(limit, side), guess_error), 2 * self.margin)
            aims.append(Aim(limit.form, boundary(limit) + side * margin, margin, (side,)))
        return aims or super().aims(guess, sampled, proved)

    def range_of(self, statistic: Statistic, bounds: Bounds) -> Interval:
        """A proved verdict puts the statistic on one side of its limit, which the intervals alone may not show."""
        interval = statistic.interval(bounds)
        verdict = self.verdict(bounds) if statistic is self.statistic else None
        if verdict is None:
            return interval
        end = interval.nearest(self.lenient_limit if verdict == "within-margin" else self.limit)
        above_limit = (verdict == "beyond") == (statistic.worse > 0)
        return interval._replace(low=end) if above_limit else interval._replace(high=end)

    def impacts(self, bounds: Bounds) -> list[Interval]:
        """Tighten the impact ratios with the bounds on the forms R·rival − own, which decide a ratio R.

        If such a form is at least f > 0, then own / rival is at most R − f / rival. If the form is at most 0 for every
        rival, then the impact ratio of `own` is at least R.
        """
        impacts = super().impacts(bounds)
        if self.statistic is not self.ratio or not self.passing.limits:
            return impacts
        passes = [True] * len(impacts)
        for (rival, own), limit in zip(self.ratio.pairs, self.passing.limits, strict=True):
            shortfall = bounds.interval(limit.form)
            highest = bounds.interval(self.rates.each[rival].form).high
            passes[own] &= shortfall.high <= 0
            if shortfall.low > 0 and highest > 0:
                high = impacts[own].nearest(self.limit - shortfall.low / highest)
                impacts[own] = impacts[own]._replace(high=high)
        pairs = zip(impacts, passes, strict=True)
        return [each._replace(low=each.nearest(self.limit)) if passing else each for each, passing in pairs]

    @property
    def tracked_name(self) -> str:
        return self.headline_name if self.statistic is self.disparity else self.statistic.name

    def tracked(self, bounds: Bounds) -> Interval:
        return self.headline(bounds) if self.statistic is self.disparity else self.range_of(self.statistic, bounds)

    def progress(self, bounds: Bounds) -> tuple[str, Fraction]:
        interval = self.range_of(self.statistic, bounds)
        return f"{show_range(*interval, self.statistic.name)}; the limit is {decimal_text(self.limit)}", interval.width

    def _claim(self, verdict: str) -> str:
        """What a verdict says, as an inequality in text."""
        name = "|μ|" if self.tracked_name == "μ" else self.statistic.name
        kept, broken = ("≤", ">") if self.statistic.worse > 0 else ("≥", "<")
        sign = {"beyond": broken, "undecided": "may be on either side of"}.get(verdict, kept)
        limit = self.lenient_limit if verdict == "within-margin" else self.limit
        return f"{name} {sign} {decimal_text(limit)}"

    def verdict_text(self, verdict: str) -> str:
        return f"{verdict}: {self._claim(verdict)}"

    def description(self) -> list[tuple[str, str]]:
        margin = f", with a margin of {decimal_text(self.epsilon)}" if self.epsilon else ""
        return [("Question", f"whether {self._claim('within')}{margin}")]


QUESTIONS: dict[str, type[Question]] = {"estimate": Estimate, "verdict": Verdict}
