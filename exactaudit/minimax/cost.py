"""`cost`: the public face of the search."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from exactaudit import limits
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError, near_matches
from exactaudit.milp import Solver
from exactaudit.minimax.average.result import EXPECTED, ExpectedCostResult, expected_cost
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings, memory_bytes
from exactaudit.minimax.solve import Minimax
from exactaudit.minimax.strategy import Strategy
from exactaudit.minimax.tree import Node
from exactaudit.oracle.contradiction import contradicting_rows
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.instance import Instance, checked
from exactaudit.result import Result, Status, attempt, common_fields, optimal_if, stopped_because
from exactaudit.wording import counted, report

OBJECTIVES = ("worst", *EXPECTED)


@dataclass(frozen=True)
class Evidence:
    """What a certificate is written from."""

    oracle: Oracle
    refutation: Refutation
    strategy: Node


@dataclass(frozen=True, repr=False)
class CostResult(Result):
    """lower_bound ≤ Cost ≤ upper_bound, and `strategy` achieves the upper bound. Outside the class, all are None."""

    method: str
    lower_bound: int | None = None
    upper_bound: int | None = None
    strategy: Strategy | None = field(default=None, metadata={"json": False})
    evidence: Evidence | None = field(default=None, metadata={"json": False})
    objective: str = "worst"

    @property
    def cost(self) -> int | None:
        """Cost if it is known, else None."""
        return self.upper_bound if self.status == Status.OPTIMAL else None

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "first_query": self.strategy and self.strategy.query}

    def _findings(self) -> str:
        assert self.strategy is not None
        if self.cost == 0:
            found = f"0 queries: already {self.instance.asked.settled_text}"
        elif self.cost is not None:
            found = f"{counted(self.cost, 'query', 'queries')} always suffice, and no auditor can promise fewer"
        else:
            found = f"from {self.lower_bound} to {self.upper_bound} queries ({stopped_because(self.status)})"
        first = self.strategy.query is not None and ("Strategy", f"first {self.strategy.caption()}")
        return report(("Cost", found), first, ("Method", self.method))


def cost(
    instance: Instance,
    *,
    objective: str = "worst",
    epsilon: Any = None,
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    exceptions: int | None = None,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
    memory: int | str = limits.DEFAULT_MEMORY,
    random_state: int = 0,
    certify: bool = False,
    progress: Callable[[Any, Any], None] | None = None,
) -> CostResult | ExpectedCostResult:
    """The fewest queries that settle the question, and a strategy that achieves them.

    The `objective` counts them on the `worst` target, as a `mean` over the targets, or as the expected number on the
    worst target if the auditor is `randomized`. A time limit or Ctrl-C gives proved bounds and the best strategy so
    far. With `certify`, the result can go to `write_certificate`. `progress(lower, upper)` follows the bounds.
    """
    deadline, objective = Deadline(time_limit), objective_named(objective)
    instance = checked(
        instance, epsilon=epsilon, question=question, threshold=threshold, ratio=ratio, exceptions=exceptions
    )
    problem, settings = Problem(instance), Settings(threads, memory_bytes(memory), certify)
    oracle = Oracle(problem, Solver(solver, threads, random_state))
    if objective != "worst":
        return expected_cost(objective, oracle, settings, deadline, progress)
    search = Minimax(oracle, problem.answers, settings, progress)
    ending = attempt(lambda: search.run(deadline))
    status = optimal_if(ending, bounds_meet=search.lower == search.upper)
    if search.outside_class:
        rows = contradicting_rows(oracle, instance.answers, deadline)
        return CostResult(**common_fields(instance, status, deadline, oracle.solver, rows), method=search.method)
    solvers = tuple(sorted({each for each in (search.refutation.solver, search.strategy_rests_on) if each}))
    common: dict[str, Any] = {**common_fields(instance, status, deadline, oracle.solver), "rests_on": solvers}
    return CostResult(
        **common,
        method=search.method,
        lower_bound=search.lower,
        upper_bound=search.upper,
        strategy=Strategy(search.strategy, oracle, problem.answers),
        evidence=Evidence(oracle, search.certified, search.strategy) if certify else None,
    )


def objective_named(name: str) -> str:
    if (known := str(name).strip().lower().replace("randomised", "randomized")) not in OBJECTIVES:
        raise InputError(f"unknown objective {name!r}; {near_matches(str(name), OBJECTIVES)}")
    return known
