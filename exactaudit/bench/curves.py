"""The paper's experiment as a table and as curves: means over the seeds that finished, with their standard errors."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from exactaudit.bench.charts import Chart
from exactaudit.bench.experiment import AUDITORS, BUDGETS
from exactaudit.bench.rows import Row
from exactaudit.bench.tables import Table

# The diameter at each of BUDGETS, read by eye from the plot in the authors' slides.
PUBLISHED = {
    ("compas-21", "iid"): (0.79, 0.22, 0.10, 0.06, 0.05),
    ("compas-21", "cal"): (0.66, 0.05, 0.01, 0, 0),
    ("compas-21", "teaching"): (0.60, 0.01, 0, 0, 0),
    ("student", "iid"): (1.60, 0.91, 0.46, 0.32, 0.23),
    ("student", "cal"): (1.63, 0.92, 0.48, 0.33, 0.22),
    ("student", "teaching"): (1.50, 0.78, 0.29, 0.10, 0.05),
}
MEASURES = ("attained", "proved", "hinge", "error")


class Curves:
    def __init__(self, rows: Iterable[Row]) -> None:
        rows = sorted(rows, key=lambda row: (row.name, AUDITORS.index(row.method)))
        self.failed = sum(row.status != "solved" for row in rows)
        self.curves: dict[str, dict[str, dict[str, Any]]] = {}
        for pool, method in dict.fromkeys((row.name, row.method) for row in rows if row.status == "solved"):
            runs = [row.figures for row in rows if (row.name, row.method, row.status) == (pool, method, "solved")]
            curve = {"seeds": len(runs), "published": PUBLISHED.get((pool, method))}
            self.curves.setdefault(pool, {})[method] = curve | _means_and_errors(runs)

    def to_dict(self) -> dict[str, Any]:
        return {"queries": BUDGETS, "curves": self.curves, "failed_runs": self.failed}

    def tables(self) -> list[Table]:
        """A table for each pool, and one for the number of failed runs if there are any."""
        tables = []
        for pool, curves in self.curves.items():
            lines = [line for method, curve in curves.items() for line in _lines(method, curve)]
            tables.append(Table([pool, "", *BUDGETS], lines))
        if self.failed:
            tables.append(Table(["runs that failed and are left out"], [[self.failed]]))
        return tables

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def charts(self) -> list[Chart]:
        return [Chart(3, partial(self._draw, pool)) for pool in self.curves]

    def _draw(self, pool: str, panels: Sequence[Any]) -> None:
        diameter, hinge, error = panels
        for method, curve in self.curves[pool].items():
            style = {"color": f"C{AUDITORS.index(method)}", "lw": 1.1}
            for axes, measure in ((diameter, "attained"), (hinge, "hinge"), (error, "error")):
                errors = curve[f"{measure}_standard_error"]
                axes.errorbar(
                    BUDGETS, curve[f"{measure}_at"], errors, fmt="o-", ms=2.5, capsize=2, label=method, **style
                )
            diameter.fill_between(
                BUDGETS, curve["attained_at"], curve["proved_at"], color=style["color"], alpha=0.12, lw=0
            )
            if curve["published"]:
                hinge.plot(BUDGETS, curve["published"], ":", **style)
        hinge.legend(hinge.plot([], [], ":", color="gray"), ["published"])
        diameter.legend()
        hinge.sharey(diameter)
        titles = ("diameter, attained to proved", "diameter by hinge loss", "estimation error")
        for axes, title in zip(panels, titles, strict=True):
            axes.set(title=f"{pool}: {title}", xlabel="queries", xticks=BUDGETS)


def _means_and_errors(runs: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Each measure's mean over the runs at each budget, and its standard error, which is None for a single run."""
    found = {}
    for measure in MEASURES:
        values = np.array([run[f"{measure}_at"] for run in runs])
        found[f"{measure}_at"] = values.mean(axis=0).tolist()
        errors = (values.std(axis=0) / (len(runs) - 1) ** 0.5).tolist() if len(runs) > 1 else None
        found[f"{measure}_standard_error"] = errors
    return found


def _lines(method: str, curve: dict[str, Any]) -> list[list[str]]:
    """One auditor's lines. If every diameter was solved to optimality, `exact` replaces `attained` and `proved`."""
    if curve["attained_at"] == curve["proved_at"]:
        shown = {"exact": _cells(curve, "attained")}
    else:
        shown = {"attained": _cells(curve, "attained"), "proved": _cells(curve, "proved")}
    shown["hinge"] = _cells(curve, "hinge")
    if curve["published"]:
        shown["published"] = [f"{each:.2f}" for each in curve["published"]]
    shown["error"] = _cells(curve, "error")
    name = f"{method}, {curve['seeds']} seeds"
    return [[name if place == 0 else "", key, *cells] for place, (key, cells) in enumerate(shown.items())]


def _cells(curve: dict[str, Any], measure: str) -> list[str]:
    errors = curve[f"{measure}_standard_error"]
    return [
        f"{mean:.3f}" + (f" ± {errors[at]:.3f}" if errors else "") for at, mean in enumerate(curve[f"{measure}_at"])
    ]
