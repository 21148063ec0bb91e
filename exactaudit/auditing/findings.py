"""An audit's result in words for a reader who is no statistician. The terminal and the report both show these."""

import math
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from exactaudit.auditing.survey import GroupRate
from exactaudit.exact import decimal_text
from exactaudit.problem.bounds import Interval
from exactaudit.problem.metric import Metric, metrics_named
from exactaudit.problem.ranges import Ranges, RateRange
from exactaudit.problem.rates import FEW_ROWS
from exactaudit.result import Status
from exactaudit.wording import counted, show_rounded

if TYPE_CHECKING:
    from exactaudit.auditing.result import AuditResult

NOT_DETERMINED = "not determined"
WIDEST_FINDING = Fraction(1, 2)  # a wider range of a rate or an impact ratio is shown as not determined
WIDEST_SHOWN = Fraction(9, 10)  # and one that is wider still is not worth printing
HEADLINES = {"within": "Pass", "beyond": "Fail", "within-margin": "Pass within the margin"}
EVENTS = {"h = 1": "outcome 1", "h = 0": "outcome 0", "h = y": "correct outcomes"}
FAVOURABLE = (
    "The rule takes this outcome to be the favourable one. If it is not, as with a flag for risk, audit its opposite."
)
CONDITIONS = {"y = 1": "the true label is 1", "y = 0": "the true label is 0"}


class GroupRow(NamedTuple):
    """One line of the table of groups, and of the forest plot."""

    group: str
    rows: str
    labelled: str
    events: str
    rate: str
    impact: str
    standing: str  # against a ratio rule
    rate_range: Interval
    impact_range: Interval


class GroupTable(NamedTuple):
    title: str  # what the rate is of
    event: str
    rows: list[GroupRow]

    def as_text(self) -> tuple[list[str], list[list[str]]]:
        header = ["Group", "Rows", "Labelled", f"With {self.event}", "Rate", "Impact ratio"]
        if any(row.standing for row in self.rows):
            header.append("Rule")
        return header, [list(map(str, row[: len(header)])) for row in self.rows]


class Findings:
    def __init__(self, result: "AuditResult") -> None:
        self.result = result
        self.instance = result.instance
        self.is_exact = result.confidence == 1
        self.rests_on_class = result.trusts_class and result.has_proof and not self.is_exact
        self.ranges: Ranges = result.ranges if self.rests_on_class or not result.any_model else result.any_model
        self.metrics = metrics_named(self.instance.metric)

    @property
    def headline(self) -> str:
        if self.result.verdict in HEADLINES:
            return HEADLINES[self.result.verdict]
        if self.result.verdict is not None or not self._has_gap:
            return NOT_DETERMINED.capitalize()
        return "Measured" if self.is_exact else "Estimated"

    @property
    def sentence(self) -> str:
        """The finding, to follow the headline."""
        verdict, rule = self.result.verdict, self._rule_name
        if verdict is None:
            return self._gap_sentence() or f"The gap is not known to the accuracy that was asked, since {self._cause}."
        if verdict == "within-margin":
            margin = decimal_text(self.instance.epsilon or Fraction(0))
            said = f"The model meets {rule}, or misses it by no more than the agreed margin of {margin}."
        elif verdict == "undecided":
            said = f"The labels do not show whether the model meets {rule}, since {self._cause}."
        else:
            said = f"The model {'meets' if verdict == 'within' else 'does not meet'} {rule}."
        detail = self._gap_sentence() if self.instance.ratio is None else self._lowest()
        return f"{said} {detail}" if detail else said

    @property
    def certainty(self) -> str:
        """How sure the finding and the ranges are."""
        result = self.result
        if self.is_exact:
            return "This is exact: every row that counts has its label, and nothing is estimated."
        holds = "The ranges below hold" if self.headline.lower() == NOT_DETERMINED else "This holds"
        if self.rests_on_class or result.confidence is None:
            if result.status == Status.ESTIMATED:
                return "The estimate comes from sampling alone. The ranges hold if the model is in the assumed class."
            tested = counted(result.spot_checks, "spot check")
            return f"{holds} if the model is in the class {self.instance.class_text}, as assumed ({tested})."
        return f"{holds} with {100 * result.confidence:.15g}% confidence, whatever kind of model it is."

    @property
    def rule(self) -> str:
        ratio, threshold = self.instance.ratio, self.result.threshold
        if ratio is not None:
            return f"No group's {self._rate_names()} may be below {_percent(ratio)} of the highest group's."
        if threshold is None:
            return "None was set, so the audit measures the gap and gives no pass or fail."
        if self.instance.pool is None:
            return f"|μ| must be at most {decimal_text(threshold)}."
        return f"No two groups may differ in {self._rate_names('their')} by more than {_points(threshold)}."

    @property
    def subject(self) -> list[tuple[str, str]]:
        result = self.result
        lines = [("Rule", self.rule), ("Model", result.model), ("Outcome 1", result.outcome)]
        if self.instance.ratio is not None and any(metric.event == "h = 1" for metric in self.metrics.values()):
            lines.append(("", FAVOURABLE))
        return [*lines, ("Date", result.date)]

    @property
    def warning(self) -> str | None:
        """A model that gives everyone one outcome passes every rule. More often, it was connected wrongly."""
        if self.result.only_label is None:
            return None
        return (
            f"The model gave the outcome {self.result.only_label} to every row that it labelled. Check that it gets "
            "the right columns, and that any cutoff is on the scale of its scores."
        )

    @property
    def gap_range(self) -> Interval | None:
        """The range of μ, if there is just one gap between two rates."""
        if len(self.ranges.gaps) != 1:
            return None
        (gap,) = self.ranges.gaps
        return Interval(gap.low, gap.high)

    @property
    def tables(self) -> list[GroupTable]:
        """One for each metric."""
        pairs = list(zip(self.result.groups, self.ranges.rates, strict=False))
        return [
            GroupTable(
                _rate_of(metric),
                EVENTS.get(metric.event, metric.event),
                [self._row(group, rate) for group, rate in pairs if group.metric == name],
            )
            for name, metric in self.metrics.items()
            if pairs
        ]

    def _row(self, group: GroupRate, rate: RateRange) -> GroupRow:
        rate_range = Interval(rate.low, rate.high)
        impact = Interval(rate.impact_low, rate.impact_high)
        ratio = self.instance.ratio
        if ratio is None:
            standing = ""
        elif impact.low >= ratio:
            standing = "meets it"
        elif impact.high < ratio:
            standing = "fails it"
        else:
            standing = NOT_DETERMINED
        rate_text = _ends(Interval(100 * rate.low, 100 * rate.high), 1, None, "%")
        impact_text = _ends(impact, 3, ratio)
        if self.is_exact or impact.low == 1:
            impact_text += " (exact)" if self.is_exact else " (highest)"
        elif standing in ("", NOT_DETERMINED):
            impact_text = _unless_too_wide(impact, impact_text)
        return GroupRow(
            group.group,
            f"{group.rows:,}" + (" (few)" if group.rows < FEW_ROWS else ""),
            "all" if group.labelled == group.rows else f"{group.labelled:,}",
            NOT_DETERMINED if group.events is None else f"{group.events:,}",
            f"{rate_text} (exact)" if group.events is not None else _unless_too_wide(rate_range, rate_text),
            impact_text,
            standing,
            rate_range,
            impact,
        )

    @property
    def _has_gap(self) -> bool:
        return self.result.estimate is not None or self.is_exact

    def _gap_sentence(self) -> str | None:
        result, ranges = self.result, self.ranges
        gap = result.any_model_low if self.is_exact else result.estimate
        accuracy = self.instance.epsilon or Fraction(0)
        if gap is None:
            return None
        if self.instance.pool is None:
            return f"μ is {show_rounded(gap)}, give or take {decimal_text(accuracy)}."
        limit = None if result.threshold is None else 100 * result.threshold
        size = f"{_ends(Interval(100 * abs(gap), 100 * abs(gap)), 1, limit)} percentage points"
        error = "" if self.is_exact else f", give or take {_points(accuracy)}"
        if len(ranges.gaps) > 1:
            return f"The largest gap between two groups in {self._rate_names('the')} is {size}{error}.{self._where}"
        pair = ranges.gaps[0]
        side = "lower" if gap < 0 else "higher"
        if gap == 0:
            return f"The {self._rate_names()} is the same for {pair.group} as for {pair.versus}{error}."
        return f"The {self._rate_names()} is {size} {side} for {pair.group} than for {pair.versus}{error}."

    @property
    def _where(self) -> str:
        """A further sentence that names the largest gap, if the labels decide which it is."""
        pair = self.ranges.worst_pair
        if not self.is_exact or pair is None or pair.low == 0:
            return ""
        return f" There {pair.group} has a higher {_rate_of(self.metrics[pair.metric])} than {pair.versus}."

    def _lowest(self) -> str | None:
        """The group that fails a ratio rule most clearly. A group of few rows is named only if no larger one fails."""
        ratio = self.instance.ratio
        failing = [rate for rate in self.ranges.rates if ratio is not None and rate.impact_high < ratio]
        if ratio is None or not failing:
            return None
        rate = min(failing, key=lambda each: (each.rows < FEW_ROWS, each.impact_high))
        share = _ends(Interval(100 * rate.impact_low, 100 * rate.impact_high), 1, 100 * ratio, "%")
        few = f" That rate is over only {counted(rate.rows, 'row')}." if rate.rows < FEW_ROWS else ""
        return f"For {rate.group}, the {_rate_of(self.metrics[rate.metric])} is {share} of the highest group's.{few}"

    def _rate_names(self, article: str = "") -> str:
        """With several metrics, the rates are alternatives, as in "no gap in this rate or that rate"."""
        return " or ".join(f"{article} {_rate_of(metric)}".strip() for metric in self.metrics.values())

    @property
    def _rule_name(self) -> str:
        if (ratio := self.instance.ratio) is not None:
            return "the four-fifths rule" if ratio == Fraction(4, 5) else f"the {_percent(ratio)} rule"
        threshold = self.result.threshold or Fraction(0)
        return f"the limit of {_points(threshold) if self.instance.pool else decimal_text(threshold)} on the gap"

    @property
    def _cause(self) -> str:
        result = self.result
        if result.status == Status.OUTSIDE_CLASS:
            return "the model is outside the class that was assumed"
        if result.status == Status.INTERRUPTED:
            return "the audit was interrupted"
        if result.ended_well:
            return "the gap is too close to the limit for the accuracy that was asked; a smaller ε may decide it"
        return "the budget of labels ran out" if result.budget_spent else "the time limit was reached"


def _rate_of(metric: Metric) -> str:
    condition = CONDITIONS.get(metric.condition, metric.condition)
    return f"rate of {EVENTS.get(metric.event, metric.event)}" + (f" where {condition}" if condition else "")


def _percent(share: Fraction) -> str:
    return f"{show_rounded(100 * share)}%"


def _points(gap: Fraction) -> str:
    unit = "percentage point" if 100 * gap == 1 else "percentage points"
    return f"{show_rounded(100 * gap)} {unit}"


def _unless_too_wide(interval: Interval, text: str) -> str:
    if interval.width > WIDEST_SHOWN:
        return NOT_DETERMINED
    return f"{NOT_DETERMINED} ({text})" if interval.width > WIDEST_FINDING else text


def _ends(interval: Interval, places: int, limit: Fraction | None, unit: str = "") -> str:
    """A range rounded outward, or one number. Places are added until each end is on its true side of `limit`."""

    def side(number: Fraction) -> int:
        return 0 if limit is None else (number > limit) - (number < limit)

    while True:
        scale = 10**places
        low, high = math.floor(interval.low * scale), math.ceil(interval.high * scale)
        if interval.width == 0:
            low = high = round(interval.low * scale)
        shown = [Fraction(low, scale), Fraction(high, scale)]
        if places >= 12 or list(map(side, shown)) == list(map(side, interval)):
            return " to ".join(dict.fromkeys(f"{float(end):.{places}f}{unit}" for end in shown))
        places += 1
