"""What a diameter and an audit both report about a version space."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.bounds import Interval
from exactaudit.problem.instance import Line
from exactaudit.problem.protocol import Classifier
from exactaudit.problem.ranges import GapRange, Ranges, RateRange, ranges_of
from exactaudit.problem.rates import FEW_ROWS
from exactaudit.problem.statistics import Statistic
from exactaudit.result import Result
from exactaudit.wording import show_ends, show_number, show_range

Table = tuple[list[str], list[list[str]]]  # a header and rows


@dataclass(frozen=True, repr=False)
class RangeResult(Result):
    """μ is proved to lie in [mu_low, mu_high]. Two models that fit attain witness_low and witness_high.

    With several gaps there is no μ. The other fields are those of `Ranges`, and are proved too.
    """

    mu_low: Fraction | None
    mu_high: Fraction | None
    witness_low: Fraction | None
    witness_high: Fraction | None
    model_low: Classifier | None
    model_high: Classifier | None
    disparity_low: Fraction | None
    disparity_high: Fraction | None
    ratio_low: Fraction | None
    ratio_high: Fraction | None
    worst_pair: GapRange | None
    rates: tuple[RateRange, ...]
    gaps: tuple[GapRange, ...]

    @property
    def ranges(self) -> Ranges:
        return Ranges(*(getattr(self, name) for name in Ranges._fields))

    def rate_table(self) -> Table:
        rows = [
            [*self._group_cells(rate), show_ends(rate.low, rate.high), show_ends(rate.impact_low, rate.impact_high)]
            for rate in self.rates
        ]
        return ["Group", "Rows", "Rate", "Impact ratio"], rows

    def _group_cells(self, rate: RateRange) -> list[str]:
        """The cells under "Group" and "Rows". The metric is named only if there are several."""
        first, *_, last = self.instance.asked.rates.each
        group = rate.group
        if first.metric != last.metric:
            group += f" ({rate.metric})"
        rows = f"{rate.rows:,}"
        if rate.rows < FEW_ROWS:
            rows += " (few)"
        return [group, rows]

    def proved_lines(self) -> list[Line]:
        proved = [] if self.instance.asked.single_gap else summary(self.ranges)
        if self.mu_low is not None and self.mu_high is not None:
            proved.insert(0, f"{show_number(self.mu_low)} ≤ μ ≤ {show_number(self.mu_high)}")
        return [("" if place else "Proved", line) for place, line in enumerate(proved)]

    def witness_lines(self) -> list[Line]:
        ends = (("Lowest", self.witness_low, self.model_low), ("Highest", self.witness_high, self.model_high))
        return [(name, f"μ = {show_number(mu)} for: {model}") for name, mu, model in ends if mu is not None]


def summary(ranges: Ranges) -> list[str]:
    """The disparity, the ratio and the worst pair, in words."""
    statistics = (
        ("disparity", ranges.disparity_low, ranges.disparity_high),
        ("ratio", ranges.ratio_low, ranges.ratio_high),
    )
    lines = [show_range(low, high, name) for name, low, high in statistics if low is not None and high is not None]
    pair = ranges.worst_pair
    if len(ranges.gaps) > 1 and pair:
        several_metrics = ranges.gaps[0].metric != ranges.gaps[-1].metric
        metric = f" in {pair.metric}" if several_metrics else ""
        lines.append(
            f"worst pair: {pair.group} leads {pair.versus}{metric} by {show_ends(pair.low, pair.high)}"
            if pair.low > 0
            else "worst pair: no group is shown to lead another"
        )
    return lines


def range_fields(known: VersionSpace | None, closer: Mapping[Statistic, Interval] | None = None) -> dict[str, Any]:
    """The fields of a RangeResult. Each witness is turned into a model and evaluated afresh.

    `known` is None if there are no ranges to report. `closer` has tighter ranges for the disparity and the ratio.
    """
    found: dict[str, Any] = {f"{name}_{end}": None for name in ("mu", "witness", "model") for end in ("low", "high")}
    if known is None:
        return found | Ranges()._asdict()
    problem = known.oracle.problem
    bracket = known.bracket(problem.gap)
    if len(known.question.rates.gaps) == 1:
        for end, bound, witness in (("low", bracket.low, bracket.lowest), ("high", bracket.high, bracket.highest)):
            found[f"mu_{end}"] = problem.gap.at(bound)
            if witness is not None:
                found[f"witness_{end}"] = problem.gap.at(problem.objective.value(witness))
                found[f"model_{end}"] = problem.space.witness(witness)
    return found | ranges_of(known.question, known, closer)._asdict()
