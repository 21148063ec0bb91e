"""`diameter`: how far μ can move within the version space."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from exactaudit.deadline import Deadline, OutOfTime
from exactaudit.milp import Solver
from exactaudit.oracle.contradiction import contradicting_rows
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.instance import Instance
from exactaudit.problem.problem import Problem
from exactaudit.problem.protocol import Classifier
from exactaudit.result import Result, Status, attempt, common_fields, stopped_because
from exactaudit.wording import report, show_number


@dataclass(frozen=True, repr=False)
class RangeResult(Result):
    """μ is proved to lie in [mu_low, mu_high]. Two models that fit attain witness_low and witness_high."""

    mu_low: Fraction | None
    mu_high: Fraction | None
    witness_low: Fraction | None
    witness_high: Fraction | None
    model_low: Classifier | None
    model_high: Classifier | None

    def _range_lines(self) -> str:
        assert self.mu_low is not None and self.mu_high is not None
        ends = (("Lowest", self.witness_low, self.model_low), ("Highest", self.witness_high, self.model_high))
        return report(
            ("Proved", f"{show_number(self.mu_low)} ≤ μ ≤ {show_number(self.mu_high)}"),
            *((name, f"μ = {show_number(mu)} for: {model}") for name, mu, model in ends if mu is not None),
        )


def range_fields(version_space: VersionSpace | None) -> dict[str, Any]:
    """The fields of a RangeResult. Each witness is turned into a model and evaluated afresh."""
    found: dict[str, Any] = {f"{name}_{end}": None for name in ("mu", "witness", "model") for end in ("low", "high")}
    if version_space is None or version_space.empty:
        return found
    problem = version_space.oracle.problem
    bracket = version_space.bracket(problem.gap)
    for end, bound, witness in (("low", bracket.low, bracket.lowest), ("high", bracket.high, bracket.highest)):
        found[f"mu_{end}"] = problem.gap.at(bound)
        if witness is not None:
            found[f"witness_{end}"] = problem.gap.at(problem.objective.value(witness))
            found[f"model_{end}"] = problem.space.witness(witness)
    return found


@dataclass(frozen=True, repr=False)
class DiameterResult(RangeResult):
    method: str

    @property
    def diameter(self) -> Fraction | None:
        """The diameter if it is known, else None."""
        if self.status != Status.OPTIMAL or self.mu_high is None or self.mu_low is None:
            return None
        return self.mu_high - self.mu_low

    def _findings(self) -> str:
        assert self.mu_low is not None and self.mu_high is not None
        outer, inner = self.mu_high - self.mu_low, (self.witness_high or 0) - (self.witness_low or 0)
        text = show_number(outer)
        if self.status != Status.OPTIMAL:
            text = f"from {show_number(Fraction(inner))} to {text} ({stopped_because(self.status)})"
        if (epsilon := self.instance.epsilon) is not None and not inner <= 2 * epsilon < outer:
            text += "; settled, as this is at most 2ε" if outer <= 2 * epsilon else "; not settled, as this is above 2ε"
        return report(("Diameter", text), self._range_lines(), ("Method", self.method))


def diameter(
    instance: Instance,
    *,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
    random_state: int = 0,
    progress: Callable[[Fraction, Fraction], None] | None = None,
) -> DiameterResult:
    """The range of μ over the hypotheses that fit the answers, with a model at each end.

    A time limit or Ctrl-C gives proved outer ends and attained inner ones. `progress(attained, proved)` is called as
    the two diameters move.
    """
    deadline, problem = Deadline(time_limit), Problem(instance)
    oracle = Oracle(problem, Solver(solver, threads, random_state))
    version_space, gaps = VersionSpace(oracle, problem.answers, deadline), [problem.gap]

    def tell() -> None:
        if progress:
            attained = max(Fraction(version_space.bracket(gap).attained_width, gap.scale) for gap in gaps)
            progress(attained, max(version_space.interval(gap).width for gap in gaps))

    def close() -> None:
        if not version_space.close(gaps, tell):
            raise OutOfTime

    status = attempt(close)
    rows = contradicting_rows(oracle, instance.answers, deadline) if version_space.empty else None
    common = common_fields(instance, status, deadline, oracle.solver, rows)
    return DiameterResult(**common, **range_fields(version_space), method=oracle.method)
