"""What all results share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import OutOfMemory, first_few
from exactaudit.milp import Solver
from exactaudit.problem.instance import Instance
from exactaudit.wording import counted, report


class Status(StrEnum):
    OPTIMAL = "optimal"
    CERTIFIED = "certified"
    ESTIMATED = "estimated"
    COMPLETE = "complete"  # the work ran to its end, which does not claim an optimum
    LIMIT = "limit"
    INTERRUPTED = "interrupted"
    OUTSIDE_CLASS = "outside-class"


def attempt(work: Callable[[], object]) -> Status:
    """Run work that keeps its own proved results, and say how it ended."""
    try:
        work()
    except (DeadlinePassed, OutOfMemory):
        return Status.LIMIT
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    return Status.COMPLETE


def optimal_if(ending: Status, *, bounds_meet: bool) -> Status:
    """The status of an optimisation. It is `optimal` only if the work ran to its end and the proved bounds meet."""
    if ending != Status.COMPLETE:
        return ending
    return Status.OPTIMAL if bounds_meet else Status.LIMIT


def common_fields(
    instance: Instance,
    status: Status,
    deadline: Deadline,
    solver: Solver,
    contradiction: Mapping[int, int] | None = None,
) -> dict[str, Any]:
    """The fields of `Result`."""
    return {
        "instance": instance,
        "status": status if contradiction is None else Status.OUTSIDE_CLASS,
        "seconds": deadline.elapsed,
        "solver_calls": solver.calls,
        "rests_on": tuple(solver.used),
        "contradiction": contradiction,
    }


def stopped_because(status: Status) -> str:
    return "interrupted" if status == Status.INTERRUPTED else "stopped at the limit"


def jsonable(value: Any) -> Any:
    """Convert to JSON values, recursively. A value with no JSON form, such as a Fraction, becomes its string."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(key): jsonable(each) for key, each in value.items()}
    return [jsonable(each) for each in value] if isinstance(value, list | tuple) else str(value)


@dataclass(frozen=True, repr=False)
class Result:
    instance: Instance = field(metadata={"json": False})
    status: Status
    seconds: float
    solver_calls: int
    rests_on: tuple[str, ...]  # the MILP solvers that a bound depends on; empty if all is exact arithmetic
    contradiction: Mapping[int, int] | None  # if the status is outside-class: answers, by row, that no hypothesis gives

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON values, with fractions as strings."""
        shown = (each.name for each in fields(self) if each.metadata.get("json", True))
        instance = self.instance
        rates = instance.asked.rates
        asked = {name: getattr(instance, name) for name in ("epsilon", "question", "threshold", "ratio")}
        asked["small_groups"] = list(dict.fromkeys(rate.group for rate in rates.small))
        asked["groups_with_no_rate"] = [{"metric": metric, "group": group} for metric, group in rates.absent]
        asked["left_out"] = instance.pool.left_out if instance.pool else ()
        own = {name: getattr(self, name) for name in shown}
        return dict(jsonable(own | {name: value for name, value in asked.items() if name not in own}))

    def _findings(self) -> str:
        raise NotImplementedError

    def contradiction_text(self) -> str:
        rows = first_few((f"row {row} = {label}" for row, label in (self.contradiction or {}).items()), 50)
        return f"no hypothesis in the class gives these answers: {rows}"

    def _outside(self) -> str:
        return report(("Result", self.contradiction_text()))

    def _basis(self) -> str:
        solves = counted(self.solver_calls, "MILP solve")
        return f"rests on {' and '.join(self.rests_on)} ({solves})" if self.rests_on else "exact arithmetic"

    def __str__(self) -> str:
        findings = self._findings() if self.contradiction is None else self._outside()
        return report(self.instance, findings, self.status_line())

    def status_line(self) -> tuple[str, str]:
        return "Status", f"{self.status} after {self.seconds:.3g} s; {self._basis()}"

    def __repr__(self) -> str:
        return str(self)
