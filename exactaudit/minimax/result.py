"""What `cost` returns, for every objective. It is plain data, which holds no solver and can be pickled."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.minimax.proof import Proof
from exactaudit.minimax.statistics import EngineStatistics
from exactaudit.minimax.strategy import Strategy
from exactaudit.minimax.tree import Node
from exactaudit.problem.protocol import Classifier
from exactaudit.result import Result, Status, jsonable, stopped_because
from exactaudit.wording import counted, report, show_ends, show_expected


class Draw(NamedTuple):
    chance: Fraction
    strategy: Strategy

    def to_dict(self) -> dict[str, Any]:
        return {"chance": str(self.chance), "first_query": self.strategy.query}


class Target(NamedTuple):
    chance: Fraction
    labels: str  # a 0 or 1 for each row


class Prior(NamedTuple):
    """Weights on labelings of the points. Their texts by row can be long, so those are made on demand."""

    weights: dict[int, int]
    point_of_row: Array

    def targets(self) -> tuple[Target, ...]:
        total = sum(self.weights.values())
        return tuple(
            Target(Fraction(weight, total), bits.row_text(labeling, self.point_of_row))
            for labeling, weight in self.weights.items()
        )


class Evidence(NamedTuple):
    """What a certificate of the worst case is written from."""

    lower: int  # the best lower bound that has a proof
    proof: Proof
    strategy: Node
    models: tuple[Classifier, ...]  # of those labelings of the proof whose models the search came across


@dataclass(frozen=True, repr=False)
class CostResult(Result):
    """lower_bound ≤ the optimum ≤ upper_bound. They are integers for the worst case, and None outside the class.

    An auditor that draws a strategy from `mixture` achieves the upper bound. Unless the objective is `randomized`, that
    is the one `strategy`. For `randomized`, no auditor beats the lower bound on a target drawn from `hardest_prior`.
    `statistics` says where the search spent its effort.
    """

    objective: str
    method: str
    statistics: tuple[EngineStatistics, ...]
    lower_bound: int | Fraction | None = None
    upper_bound: int | Fraction | None = None
    mixture: tuple[Draw, ...] = field(default=(), metadata={"json": False})
    prior: Prior | None = field(default=None, metadata={"json": False})
    evidence: Evidence | None = field(default=None, metadata={"json": False})

    @property
    def cost(self) -> int | Fraction | None:
        """The optimum if it is known, else None."""
        return self.upper_bound if self.status == Status.OPTIMAL else None

    @property
    def strategy(self) -> Strategy | None:
        """None if the auditor must draw one at random, or no hypothesis fits."""
        return self.mixture[0].strategy if len(self.mixture) == 1 else None

    @property
    def hardest_prior(self) -> tuple[Target, ...]:
        return self.prior.targets() if self.prior else ()

    def to_dict(self) -> dict[str, Any]:
        more: dict[str, Any] = {"first_query": self.strategy and self.strategy.query}
        if self.objective != "worst":
            is_short = self._targets * self.instance.rows <= limits.WRITTEN_LABELS
            more |= {"mixture": self.mixture, "hardest_prior": self.hardest_prior if is_short else None}
        return super().to_dict() | dict(jsonable(more))

    @property
    def _targets(self) -> int:
        return len(self.prior.weights) if self.prior else 0

    def _findings(self) -> str:
        heading = {"worst": "Cost", "mean": "Mean", "randomized": "Optimum"}[self.objective]
        has_prior = self.lower_bound and self._targets
        return report(
            (heading, self._optimum_text()),
            ("Strategy", self._strategy_text()) if self.upper_bound else None,
            has_prior and ("Prior", f"the hardest is on {counted(self._targets, 'target')}"),
            ("Method", self.method),
        )

    def _optimum_text(self) -> str:
        assert self.lower_bound is not None and self.upper_bound is not None
        lower, upper, stopped = Fraction(self.lower_bound), Fraction(self.upper_bound), stopped_because(self.status)
        if self.cost == 0:
            return f"0 queries: already {self.instance.asked.settled_text}"
        if self.objective == "worst":
            if self.cost is None:
                return f"from {lower} to {upper} queries ({stopped})"
            return f"{counted(int(upper), 'query', 'queries')} always suffice, and no auditor can promise fewer"
        where = "on average over the targets" if self.objective == "mean" else "expected on the worst target"
        if self.cost is None:
            return f"{show_ends(lower, upper)} queries {where} ({stopped})"
        return f"{show_expected(upper)} queries {where}, and no auditor does better"

    def _strategy_text(self) -> str:
        how = f"first {self.strategy.caption()}" if self.strategy else f"one of {len(self.mixture):,}, drawn at random"
        if self.objective == "worst":
            return how
        deepest = max(each.strategy.depth for each in self.mixture)
        return f"{how}; at worst {counted(deepest, 'query', 'queries')}"
