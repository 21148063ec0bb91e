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
    happens: Callable[[int, Pool], ArrayLike]  # the rows where the event happens if the model gives this label
    condition: str = ""
    counts: Callable[[Pool], ArrayLike] = lambda _: True  # the rows that meet the condition
    needs_labels: bool = True

    def formula(self, group: str) -> str:
        given = f"{group}, {self.condition}" if self.condition else group
        return f"P({self.event} | {given})"


# An entry that is text is an alias for several metrics, which are asked together.
METRICS: dict[str, Metric | str] = {
    "demographic-parity": Metric("h = 1", lambda h, _: h == 1, needs_labels=False),
    "equal-opportunity": Metric("h = 1", lambda h, _: h == 1, "y = 1", lambda pool: pool.label == 1),
    "false-positive-gap": Metric("h = 1", lambda h, _: h == 1, "y = 0", lambda pool: pool.label == 0),
    "accuracy-gap": Metric("h = y", lambda h, pool: pool.label == h),
    "equalized-odds": "equal-opportunity,false-positive-gap",
}


def metric_names(names: str | Sequence[str]) -> list[str]:
    """The distinct keys of METRICS that a list, or text with commas, names. Spelling variants are accepted."""
    written = names if isinstance(names, list | tuple) and names else str(names).split(",")
    keys = []
    for name in map(str, written):
        key = name.strip().lower().replace("_", "-").replace(" ", "-").replace("equalised", "equalized")
        if key not in METRICS:
            raise InputError(f"unknown metric {name!r}; {near_matches(name, METRICS)}")
        keys.append(key)
    return list(dict.fromkeys(keys))


def metrics_named(names: str) -> dict[str, Metric]:
    """The metrics by name, with aliases expanded."""
    found: dict[str, Metric] = {}
    for name in metric_names(names):
        entry = METRICS[name]
        if isinstance(entry, Metric):
            found[name] = entry
        else:
            found |= metrics_named(entry)
    return found
