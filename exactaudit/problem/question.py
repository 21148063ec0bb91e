"""What an audit has to find out. This is the one place that knows what ε means, and what is settled.

A question gives each hypothesis whole-number *scores*, one on each *axis*. Two hypotheses *conflict* if they differ on
some axis by more than its tolerance, and a set is *settled* if no two of it conflict. The searches know no more.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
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

LEAST_MARGIN = 1e-4  # that random draws aim at. A smaller one is reached by asking every row
ROUGH_GUESS = 6


class Aim(NamedTuple):
    """To show that a form is no more than `margin` below `centre` (side 1), or above it (side −1)."""

    form: Form
    centre: float
    margin: float
    sides: tuple[int, ...]


class Question(ABC):
    forms: Sequence[Form]  # all that it asks bounds on. Their extremes are the likeliest hypotheses to conflict
    single_gap: Form | None = None  # if all that it asks is the value of one gap
    claims: Mapping[str, Callable[[Bounds], bool]] = {}  # the verdicts that it can give, strongest first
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

    def aims(self, guess: Callable[[Form], float], sampled: Bounds, proved: Bounds | None) -> list[Aim]:
        """What random draws should show to settle it as `proved` does, if the guess is near the truth."""
        return [Aim(form, guess(form), self.margin, (1, -1)) for form in self.forms]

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
        return next((word for word, holds in self.claims.items() if holds(bounds)), None)

    def verdict_text(self, verdict: str) -> str:
        return verdict

    def range_of(self, statistic: Statistic, bounds: Bounds) -> Interval:
        return statistic.interval(bounds)

    def impacts(self, bounds: Bounds) -> list[Interval]:
        """For each rate, the range of its share of the highest one."""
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


class Verdict(Question):
    """Whether the disparity is at most a threshold, or the ratio at least one, with ε as a margin.

    There is one axis. A hypothesis scores 0 if it passes, 2 if it fails by more than the margin, and 1 in between.
    """

    settled_text = "one verdict holds for every hypothesis"
    tolerances = (1,)
    margin = 0.1

    def __init__(self, rates: Rates, epsilon: Fraction | None, threshold: Fraction | None, ratio: Fraction | None):
        super().__init__(rates, epsilon, threshold, ratio)
        if (limit := ratio if threshold is None else threshold) is None or None not in (threshold, ratio):
            raise InputError("a verdict needs either --threshold, such as 0.1, or --ratio, such as 0.8, and not both")
        if ratio is not None and not rates.each:
            raise InputError("a ratio compares rates, and a table that gives μ has none; give a threshold")
        if ratio is not None and ratio > 1:
            raise InputError(f"ratio must be from 0 to 1, such as 0.8 for four fifths, not {decimal_text(ratio)}")
        self.statistic: Statistic = self.disparity if ratio is None else self.ratio
        self.limit, self.lenient_limit = limit, limit + self.statistic.worse * (epsilon or 0)
        self.passing = self.statistic.region(limit)
        self.lenient = self.statistic.region(self.lenient_limit) if epsilon else self.passing
        own = [] if ratio is None else [each.form for each in (*self.passing.limits, *self.lenient.limits)]
        self.forms = list(dict.fromkeys(own or [gap.form for gap in rates.gaps]))
        self.claims = {
            "within": lambda bounds: bounds.inside(self.passing),
            "beyond": lambda bounds: bounds.outside(self.passing),
            "within-margin": lambda bounds: bounds.inside(self.lenient),
        }

    def scores(self, tallies: Array) -> Array:
        fails = ~self.passing.holds(tallies)
        return (1 * fails + (fails if self.lenient is self.passing else ~self.lenient.holds(tallies)))[:, None]

    def is_settled_by(self, bounds: Bounds) -> bool:
        return bounds.inside(self.lenient) or bounds.outside(self.passing)

    def aims(self, guess: Callable[[Form], float], sampled: Bounds, proved: Bounds | None) -> list[Aim]:
        """To keep every lenient limit, or to break one that passes, whichever the guess leaves more room for."""

        def room(limit: Limit, side: int) -> float:
            return side * (guess(limit.form) - float(min(limit.most, Fraction(2))))

        ways = [(self.lenient.limits, -1)] * (proved is None or proved.inside(self.lenient))
        if self.passing.limits and (proved is None or proved.outside(self.passing)):
            ways.append(([max(self.passing.limits, key=lambda limit: room(limit, 1))], 1))
        limits, side = max(ways, key=lambda way: min((room(limit, way[1]) for limit in way[0]), default=1))
        aims = []
        for limit in limits:  # a guess is about as far off as a fraction of the interval, so it gives no finer margin
            rough = max(float(sampled.interval(limit.form).width) / ROUGH_GUESS, LEAST_MARGIN)
            margin = min(max(room(limit, side), rough), 2 * self.margin)
            aims.append(Aim(limit.form, float(min(limit.most, Fraction(2))) + side * margin, margin, (side,)))
        return aims or super().aims(guess, sampled, proved)

    def range_of(self, statistic: Statistic, bounds: Bounds) -> Interval:
        """A verdict may say more than the intervals do."""
        interval = statistic.interval(bounds)
        if statistic is not self.statistic or (verdict := self.verdict(bounds)) is None:
            return interval
        end = interval.nearest(self.lenient_limit if verdict == "within-margin" else self.limit)
        return (
            interval._replace(low=end)
            if (verdict == "beyond") == (statistic.worse > 0)
            else interval._replace(high=end)
        )

    def impacts(self, bounds: Bounds) -> list[Interval]:
        """The bounds that decide a ratio are on R·rival − own, and say more than those on the rates and gaps do.

        If that form is at least f > 0, then own / rival is at most R − f / rival. If it is at most 0 for every rival,
        the share is at least R.
        """
        impacts = super().impacts(bounds)
        if self.statistic is not self.ratio or not self.passing.limits:
            return impacts
        passes = [True] * len(impacts)
        for (rival, own), limit in zip(self.ratio.pairs, self.passing.limits, strict=True):
            shortfall, highest = bounds.interval(limit.form), bounds.interval(self.rates.each[rival].form).high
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
        name = "|μ|" if self.tracked_name == "μ" else self.statistic.name
        kept, broken = "≤>" if self.statistic.worse > 0 else "≥<"
        sign = {"beyond": broken, "undecided": "may be on either side of"}.get(verdict, kept)
        return f"{name} {sign} {decimal_text(self.lenient_limit if verdict == 'within-margin' else self.limit)}"

    def verdict_text(self, verdict: str) -> str:
        return f"{verdict}: {self._claim(verdict)}"

    def description(self) -> list[tuple[str, str]]:
        margin = f", with a margin of {decimal_text(self.epsilon)}" if self.epsilon else ""
        return [("Question", f"whether {self._claim('within')}{margin}")]


QUESTIONS: dict[str, type[Question]] = {"estimate": Estimate, "verdict": Verdict}
