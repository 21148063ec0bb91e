"""The mean and the randomised optimum as users see them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from exactaudit import limits
from exactaudit.deadline import Deadline, DeadlinePassed, loading
from exactaudit.minimax.average.optimum import Expected, Mean
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.strategy import Strategy
from exactaudit.oracle.contradiction import contradicting_rows
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.bounds import Interval
from exactaudit.result import Result, Status, attempt, common_fields, jsonable, optimal_if, stopped_because
from exactaudit.wording import counted, report, show_ends, show_expected

EXPECTED = ("mean", "randomized")


class Draw(NamedTuple):
    chance: Fraction
    strategy: Strategy

    def to_dict(self) -> dict[str, Any]:
        return {"chance": str(self.chance), "first_query": self.strategy.query}


class Target(NamedTuple):
    chance: Fraction
    labels: str  # a 0 or 1 for each row


@dataclass(frozen=True, repr=False)
class ExpectedCostResult(Result):
    """Bounds on an expected number of queries. Outside the class, they are None.

    An auditor that draws a strategy from `mixture` achieves the upper bound. For the mean, that is one `strategy`. For
    the randomised optimum, no auditor beats the lower bound if the target is drawn from `hardest_prior`.
    """

    objective: str
    method: str
    lower_bound: Fraction | None = None
    upper_bound: Fraction | None = None
    mixture: tuple[Draw, ...] = ()
    search: Expected | None = field(default=None, metadata={"json": False})

    @cached_property
    def hardest_prior(self) -> tuple[Target, ...]:
        if self.search is None:
            return ()
        problem, total = self.search.oracle.problem, sum(self.search.hardest.values())
        return tuple(
            Target(Fraction(weight, total), problem.row_text(labeling))
            for labeling, weight in self.search.hardest.items()
        )

    @property
    def cost(self) -> Fraction | None:
        """The optimum if it is known, else None."""
        return self.upper_bound if self.status == Status.OPTIMAL else None

    @property
    def strategy(self) -> Strategy | None:
        """If it needs no coins."""
        return self.mixture[0].strategy if len(self.mixture) == 1 else None

    def to_dict(self) -> dict[str, Any]:
        fits = self.search is None or len(self.search.hardest) * self.instance.rows <= limits.WRITTEN_LABELS
        more = {
            "hardest_prior": self.hardest_prior if fits else None,
            "first_query": self.strategy and self.strategy.query,
        }
        return super().to_dict() | dict(jsonable(more))

    def _findings(self) -> str:
        assert self.lower_bound is not None and self.upper_bound is not None
        where = "on average over the targets" if self.objective == "mean" else "expected on the worst target"
        if self.cost == 0:
            found = f"0 queries: already {self.instance.asked.settled_text}"
        elif self.cost is not None:
            found = f"{show_expected(self.cost)} queries {where}, and no auditor does better"
        else:
            found = f"{show_ends(self.lower_bound, self.upper_bound)} queries {where} ({stopped_because(self.status)})"
        how = f"first {self.strategy.caption()}" if self.strategy else f"one of {len(self.mixture):,}, drawn at random"
        depth = counted(max(each.strategy.depth for each in self.mixture), "query", "queries")
        hardest = self.search and self.search.hardest
        return report(
            ("Mean" if self.objective == "mean" else "Optimum", found),
            self.cost != 0 and ("Strategy", f"{how}; at worst {depth}"),
            self.lower_bound > 0 and hardest and ("Prior", f"the hardest is on {counted(len(hardest), 'target')}"),
            ("Method", self.method),
        )


def search_for(objective: str) -> type[Expected]:
    if objective == "mean":
        return Mean
    with loading():
        from exactaudit.minimax.average.randomized import Randomized
    return Randomized


def bounds_on(objective: str, oracle: Oracle, turn: Deadline) -> Interval:
    """What one turn proves."""
    search = search_for(objective)(oracle, oracle.problem.answers, Settings())
    with suppress(DeadlinePassed):
        search.run(turn)
    return Interval(search.lower, search.upper)


def expected_cost(
    objective: str,
    oracle: Oracle,
    settings: Settings,
    deadline: Deadline,
    progress: Callable[[Fraction, Fraction], None] | None,
) -> ExpectedCostResult:
    problem = oracle.problem
    search = search_for(objective)(oracle, problem.answers, settings, progress)
    ending = attempt(lambda: search.run(deadline))
    status = optimal_if(ending, bounds_meet=search.lower == search.upper)
    rows = contradicting_rows(oracle, problem.instance.answers, deadline) if search.outside_class else None
    common = common_fields(problem.instance, status, deadline, oracle.solver, rows)
    common["rests_on"] = (search.rests_on,) if search.rests_on else ()
    if search.outside_class:
        return ExpectedCostResult(**common, objective=objective, method=search.method)
    return ExpectedCostResult(
        **common,
        objective=objective,
        method=search.method,
        lower_bound=search.lower,
        upper_bound=search.upper,
        mixture=tuple(Draw(chance, Strategy(node, oracle, problem.answers)) for chance, node in search.mixture),
        search=search,
    )
