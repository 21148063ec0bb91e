"""The kinds of certificate, and what each claims."""

import json
from fractions import Fraction
from typing import Any, NamedTuple

from .expected import check_expected
from .instance import Instance, negated
from .lower import check_lower
from .progress import counting
from .reading import Budget, Helper, about, demand, keys, number
from .upper import VersionSpace, check_upper, read_cuts

OPTIMA = {"cost": "Cost", "mean": "the least mean", "randomized": "the randomised optimum"}
AUDIT_KEYS = "checks attained gaps rates verdict settled bounds"


class Checked(NamedTuple):
    claim: str
    subject: str


def check(data: Any, budget: Budget, helper: Helper) -> Checked:
    """Raises Rejected or OutOfTime unless the claim is proved, for the instance that the certificate holds."""
    with about("the certificate"):
        demand(data["format"] == 2, "its format is not 2. `exactaudit verify FILE --output NEW` upgrades format 1")
        keys(data, "format kind instance models cuts " + (AUDIT_KEYS if data["kind"] == "audit" else "lower upper"))
        name = None if data["kind"] == "audit" else OPTIMA[data["kind"]]
        demand(data["models"], "it has no model that gives the answers")
        models = list(data["models"])
    with about("the instance"):
        instance = Instance(data["instance"], budget, helper)
    budget.charge_memory(len(models) * (200 + instance.size // 8 + 50 * len(instance.tolerances)))
    labelings = []
    for index, model in enumerate(counting(models, "models")):
        with about(f"model {index}"):
            labelings.append(instance.labeling(model))
    with about("the cuts"):
        cuts = read_cuts(instance, data.get("cuts", ()))
    if name is None:
        with about("the audit"):
            return Checked(_check_audit(instance, data, labelings, cuts), _subject(instance))
    low: Fraction | int
    high: Fraction | int
    if data["kind"] == "cost":
        with about("the lower half"):
            low = check_lower(instance, data["lower"], labelings)
        with about("the upper half"):
            high = check_upper(instance, data["upper"], cuts)
    else:
        with about(name):
            low, high = check_expected(instance, data, labelings)
    with about("the claim"):
        demand(low <= high, "the bounds cross")
        return Checked(f"{name} = {low}" if low == high else f"{low} ≤ {name} ≤ {high}", _subject(instance))


def _check_audit(instance: Instance, data: dict[str, Any], labelings: list[int], cuts: list[Any]) -> str:
    first, (ones, zeros), verdict = (
        instance.sum(instance.gaps[0]),
        instance.answers(data["checks"]),
        data.get("verdict"),
    )
    demand(
        [first.at(first.value(each)) for each in labelings] == list(map(number, data["attained"])),
        "a model has another μ",
    )
    demand(any(each & ones == ones and not each & zeros for each in labelings), "no model gives the checks")
    rates = [instance.factors({rate: 1}) for rate in range(len(instance.rates))] if data.get("rates") else []
    demand(
        (len(data["gaps"]), len(data.get("rates", ()))) == (len(instance.gaps), len(rates)),
        "an interval is missing, or extra",
    )
    intervals = [(number(low), number(high)) for low, high in (*data["gaps"], *data.get("rates", ()))]
    narrow = not instance.is_verdict and all(
        high - low <= 2 * instance.epsilon for low, high in intervals[: len(instance.gaps)]
    )
    demand(verdict is None or instance.is_verdict, "the question has no verdict")
    demand(data["settled"] is False or (data["settled"] is True and (narrow or verdict)), "the claims do not settle it")
    version_space = VersionSpace(instance, instance.ones, instance.zeros, data.get("bounds"), cuts)
    for factors, (low, high) in reversed(list(zip([*instance.gaps, *rates], intervals, strict=True))):
        demand(version_space.keeps(factors, high), "a hypothesis lies above an interval")
        demand(version_space.keeps(negated(factors), -low), "a hypothesis lies below an interval")
    claim = f"{len(intervals):,} intervals of gaps and rates"
    if verdict is not None:
        demand(version_space.gives(verdict), "a hypothesis goes against the verdict")
        claim = f"the verdict {verdict}, and {claim},"
    elif len(intervals) == 1:
        claim = " ≤ μ ≤ ".join(map(str, intervals[0]))
    settles = f", which settles {'the question' if verdict or instance.gaps[1:] else 'μ to within ε'}" * data["settled"]
    return f"{claim} for every model in the class that gives the answers{settles}"


def _subject(instance: Instance) -> str:
    """All of the instance but its long lists."""
    short = {key: value for key, value in instance.data.items() if key not in ("format", "pool", "answers")}
    short["class"] = {key: value for key, value in short["class"].items() if not isinstance(value, list)}
    return json.dumps(short | {"rows": len(instance.point_of_row), "answers": len(instance.data.get("answers", ()))})
