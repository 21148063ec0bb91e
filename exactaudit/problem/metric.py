"""The metrics. Each is a rate, which is compared between groups and is linear in the labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from exactaudit.errors import InputError, near_matches
from exactaudit.problem.pool import Pool


@dataclass(frozen=True)
class Metric:
    """P(event | group, condition), by weight."""

    event: str
    happens: Callable[[int, Pool], ArrayLike]  # on which rows, if the model gave them this label
    condition: str = ""
    counts: Callable[[Pool], ArrayLike] = lambda _: True  # the rows that meet the condition
    needs_labels: bool = True

    def formula(self, group: str) -> str:
        return f"P({self.event} | {group}{self.condition and ', '}{self.condition})"


# Text names several metrics that are asked together.
METRICS: dict[str, Metric | str] = {
    "demographic-parity": Metric("h = 1", lambda h, _: h == 1, needs_labels=False),
    "equal-opportunity": Metric("h = 1", lambda h, _: h == 1, "y = 1", lambda pool: pool.label == 1),
    "false-positive-gap": Metric("h = 1", lambda h, _: h == 1, "y = 0", lambda pool: pool.label == 0),
    "accuracy-gap": Metric("h = y", lambda h, pool: pool.label == h),
    "equalized-odds": "equal-opportunity,false-positive-gap",
}


def metric_names(names: str | Sequence[str]) -> list[str]:
    """The keys of METRICS in a list, or in text with commas."""
    keys = []
    for name in map(str, names if isinstance(names, list | tuple) and names else str(names).split(",")):
        keys.append(name.strip().lower().replace("_", "-").replace(" ", "-").replace("equalised", "equalized"))
        if keys[-1] not in METRICS:
            raise InputError(f"unknown metric {name!r}; {near_matches(name, METRICS)}")
    return list(dict.fromkeys(keys))


def metrics_named(names: str) -> dict[str, Metric]:
    found: dict[str, Metric] = {}
    for name in metric_names(names):
        found |= {name: entry} if isinstance(entry := METRICS[name], Metric) else metrics_named(entry)
    return found
