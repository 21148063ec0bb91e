"""The kinds of certificate, and what each claims.

`check` reads the instance, and then the models and cuts that the proofs refer to. Each model is checked to be in the
class and to give the answers, so the version space is not empty. Each cut is checked against the class. The claim that
is returned is put together from the checked bounds, and never copied from the file as text.
"""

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
    subject: str  # a short description of the instance


def check(data: Any, budget: Budget, helper: Helper) -> Checked:
    """Raises Rejected or OutOfTime unless the claim is proved, for the instance that the certificate holds."""
    with about("the certificate"):
        demand(data["format"] == 2, "its format is not 2. `exactaudit verify FILE --output NEW` upgrades format 1")
        is_audit = data["kind"] == "audit"
        keys(data, "format kind instance models cuts " + (AUDIT_KEYS if is_audit else "lower upper"))
        name = None if is_audit else OPTIMA[data["kind"]]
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
    """Check an audit's models, intervals and verdict, and return its claim in words."""
    _check_models(instance, data, labelings)
    rates = [instance.factors({rate: 1}) for rate in range(len(instance.rates))] if data.get("rates") else []
    written_gaps = data["gaps"]
    written_rates = data.get("rates", ())
    demand(
        (len(written_gaps), len(written_rates)) == (len(instance.gaps), len(rates)), "an interval is missing, or extra"
    )
    intervals = [(number(low), number(high)) for low, high in (*written_gaps, *written_rates)]

    verdict = data.get("verdict")
    gap_intervals = intervals[: len(instance.gaps)]
    narrow = not instance.is_verdict and all(high - low <= 2 * instance.epsilon for low, high in gap_intervals)
    demand(verdict is None or instance.is_verdict, "the question has no verdict")
    settled = data["settled"]
    demand(settled is False or (settled is True and (narrow or verdict)), "the claims do not settle it")

    version_space = VersionSpace(instance, instance.ones, instance.zeros, data.get("bounds"), cuts)
    for factors, (low, high) in reversed(list(zip([*instance.gaps, *rates], intervals, strict=True))):
        demand(version_space.keeps(factors, high), "a hypothesis lies above an interval")
        demand(version_space.keeps(negated(factors), -low), "a hypothesis lies below an interval")
    if verdict is not None:
        demand(version_space.gives(verdict), "a hypothesis goes against the verdict")
    return _audit_claim(instance, intervals, verdict, settled)


def _check_models(instance: Instance, data: dict[str, Any], labelings: list[int]) -> None:
    """Check that each model attains its stated first gap, and that some model gives the labels of the spot checks."""
    first_gap = instance.sum(instance.gaps[0])
    ones, zeros = instance.answers(data["checks"])
    attained = [first_gap.at(first_gap.value(each)) for each in labelings]
    demand(attained == list(map(number, data["attained"])), "a model has another μ")
    demand(any(each & ones == ones and not each & zeros for each in labelings), "no model gives the checks")


def _audit_claim(
    instance: Instance, intervals: list[tuple[Fraction, Fraction]], verdict: str | None, settled: bool
) -> str:
    claim = f"{len(intervals):,} intervals of gaps and rates"
    if verdict is not None:
        claim = f"the verdict {verdict}, and {claim},"
    elif len(intervals) == 1:
        low, high = intervals[0]
        claim = f"{low} ≤ μ ≤ {high}"
    claim += " for every model in the class that gives the answers"
    if settled:
        subject = "the question" if verdict or len(instance.gaps) > 1 else "μ to within ε"
        claim += f", which settles {subject}"
    return claim


def _subject(instance: Instance) -> str:
    """The instance as JSON, with counts of its rows and answers, and without its long lists."""
    short = {key: value for key, value in instance.data.items() if key not in ("format", "pool", "answers")}
    short["class"] = {key: value for key, value in short["class"].items() if not isinstance(value, list)}
    return json.dumps(short | {"rows": len(instance.point_of_row), "answers": len(instance.data.get("answers", ()))})
