"""Reports, made from the rows alone."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from statistics import fmean, geometric_mean
from typing import Any

from exactaudit.bench.charts import Chart, Mark, Queries, queries_chart, times_chart
from exactaudit.bench.curves import Curves
from exactaudit.bench.rows import Row
from exactaudit.bench.tables import Table
from exactaudit.errors import InputError, near_matches
from exactaudit.wording import show_ends

SHIFT_SECONDS = 1.0  # the shift of the geometric mean; a larger one gives very short runs less influence
LEAST_SECONDS = 1e-4  # the least time that a run is charged, so that ratios of times are finite
OPTIMA = ("Cost", "least mean", "randomized optimum")  # in the order of `Row.proved` in the suite `auditors`
Runs = dict[tuple[str, str, int], Row]  # by the instance's name and hash, and the seed
Key = tuple[str, str]  # an instance's name and hash


def brief(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def charged(row: Row, penalty: float = 1) -> float:
    """The seconds that a run counts for. An unsolved run counts as its time limit, times the penalty."""
    return max(row.seconds, LEAST_SECONDS) if row.status == "solved" else penalty * row.time_limit


def speed_ups(runs: Runs, baseline: Runs) -> list[float]:
    """The baseline's time divided by the method's, for each run that both have and at least one solved."""
    pairs = ((row, baseline[key]) for key, row in runs.items() if key in baseline)
    return [charged(base) / charged(row) for row, base in pairs if "solved" in (row.status, base.status)]


class Report:
    """Runs under different time limits cannot be compared, so a suite has a *part* for each limit.

    Of several rows for one run, the latest counts.
    """

    def __init__(self, rows: Sequence[Row], baseline: str | None = None) -> None:
        self.baseline = baseline
        self.parts: dict[str, dict[str, Runs]] = {}
        limits = Counter(suite for suite, _ in {(row.suite, row.time_limit) for row in rows})
        for row in rows:
            part = f"{row.suite} within {row.time_limit:g} s" if limits[row.suite] > 1 else row.suite
            self.parts.setdefault(part, {}).setdefault(row.method, {})[row.name, row.digest, row.seed] = row
        methods = {method for part in self.parts.values() for method in part}
        if not methods:
            raise InputError("there are no rows")
        if baseline is not None and baseline not in methods:
            raise InputError(f"no row has the method {baseline!r}; {near_matches(baseline, methods)}")

    def rows(self, part: str) -> list[Row]:
        return [row for runs in self.parts[part].values() for row in runs.values()]

    def _suite_of(self, part: str) -> str:
        return self.rows(part)[0].suite

    def _grid(self, part: str) -> dict[Key, dict[str, list[Row]]]:
        """The runs of each instance and method."""
        grid: dict[Key, dict[str, list[Row]]] = {}
        for row in self.rows(part):
            grid.setdefault((row.name, row.digest), {each: [] for each in self.parts[part]})[row.method].append(row)
        return grid

    def summary(self, part: str, method: str) -> dict[str, Any]:
        methods = self.parts[part]
        rows = list(methods[method].values())
        found: dict[str, Any] = {
            "runs": len(rows),
            "solved": sum(row.status == "solved" for row in rows),
            "shifted_geometric_mean": geometric_mean(charged(row) + SHIFT_SECONDS for row in rows) - SHIFT_SECONDS,
            "par2": fmean(charged(row, 2) for row in rows),
            "peak_mib": max(row.peak_memory for row in rows) >> 20,
        }
        if self._suite_of(part) == "models":
            found["wrong"] = sum(row.status == "wrong" for row in rows)
        if ratios := speed_ups(methods[method], methods.get(self.baseline or "", {})):
            found |= {
                "speed_up": geometric_mean(ratios),
                "least_speed_up": min(ratios),
                "slower_on": sum(r < 1 for r in ratios),
            }
        if queries := [row.figures["queries"] for row in rows if "queries" in row.figures]:
            found["mean_queries"] = fmean(queries)
        comparable = _is_exact(rows) and all("cost" in row.figures for row in rows) and not _mean(rows, "unsettled")
        if comparable:
            ratios = [row.figures["worst"] / row.figures["cost"] for row in rows if row.figures["cost"]]
            if ratios:
                found["worst_over_cost"] = fmean(ratios)
        return found

    def to_dict(self) -> dict[str, Any]:
        return {
            part: {method: self.summary(part, method) for method in methods} for part, methods in self.parts.items()
        }

    def tables(self) -> Iterator[Table]:
        for part, summaries in self.to_dict().items():
            if self._suite_of(part) == "experiment":
                yield from Curves(self.rows(part)).tables()
            else:
                yield self._instance_table(part)
                yield _summary_table(summaries)

    def _instance_table(self, part: str) -> Table:
        """A line for each instance and a column for each method, after the optima if the methods are auditors."""
        optima = OPTIMA if self._suite_of(part) == "auditors" else ()
        lines = []
        for (name, _), runs in self._grid(part).items():
            known = [_optimum(runs.values(), place) for place in range(len(optima))]
            shown = [show_ends(*each) if each else "" for each in known]
            lines.append([name, *shown, *map(_cell, runs.values())])
        return Table([part, *optima, *self.parts[part]], lines)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def latex(self) -> str:
        return "\n\n".join(table.latex() for table in self.tables()) + "\n"

    def csv(self) -> str:
        """A line for each run, and in the experiment for each budget."""
        from exactaudit.io.rows import Text, spreadsheet_text

        records = [record for part in self.parts for row in self.rows(part) for record in _records(row)]
        keys = list(dict.fromkeys(key for record in records for key in record))
        lines: list[Sequence[Any]] = [keys, *([record.get(key) for key in keys] for record in records)]
        return spreadsheet_text([Text(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)

    def charts(self) -> Iterator[Chart]:
        for part, methods in self.parts.items():
            if self._suite_of(part) == "experiment":
                yield from Curves(self.rows(part)).charts()
            elif self._suite_of(part) in ("auditors", "audit"):
                yield self._queries_chart(part)
            else:
                solved = {
                    method: {key: charged(row) for key, row in runs.items() if row.status == "solved"}
                    for method, runs in methods.items()
                }
                yield times_chart(part, solved, len({key for runs in methods.values() for key in runs}))

    def _queries_chart(self, part: str) -> Chart:
        """An auditor that did not settle its targets has no mark."""
        grid = self._grid(part)
        has_optima = self._suite_of(part) == "auditors"
        figures = {"worst": "the worst target", "mean": "the mean"} if has_optima else {"queries": part}
        panels = []
        for place, (key, title) in enumerate(figures.items()):
            by_method = {method: [_mark(runs[method], key) for runs in grid.values()] for method in self.parts[part]}
            known = [_optimum(runs.values(), place) for runs in grid.values()] if has_optima else []
            optima = [(float(each[0]), float(each[1])) if each else (math.nan, math.nan) for each in known]
            panels.append(Queries(title, by_method, optima))
        return queries_chart([name for name, _ in grid], panels)


def _summary_table(summaries: dict[str, dict[str, Any]]) -> Table:
    keys = list(dict.fromkeys(key for summary in summaries.values() for key in summary))
    lines = [[name, *(brief(each[key]) if key in each else "" for key in keys)] for name, each in summaries.items()]
    return Table(["method", *(key.replace("_", " ") for key in keys)], lines)


def _optimum(runs: Iterable[Sequence[Row]], place: int) -> tuple[Fraction, Fraction] | None:
    """The intersection of the intervals that these runs proved for the quantity at this place in `Row.proved`."""
    ranges = [tuple(map(Fraction, row.proved[place])) for rows in runs for row in rows if place < len(row.proved)]
    return (max(low for low, _ in ranges), min(high for _, high in ranges)) if ranges else None


def _mean(rows: Sequence[Row], key: str) -> float | None:
    """The mean of a figure, or None unless every row has that figure."""
    return fmean(row.figures[key] for row in rows) if rows and all(key in row.figures for row in rows) else None


def _is_exact(rows: Sequence[Row]) -> bool:
    """Whether an evaluation sampled neither the targets nor the auditor's random choices."""
    return all(row.figures.get("exhaustive") and "seeds" not in row.figures for row in rows)


def _mark(rows: Sequence[Row], key: str) -> Mark:
    failed = _mean(rows, "unsettled") or (key == "queries" and any(row.status != "solved" for row in rows))
    mean = _mean(rows, key)
    if failed or mean is None:
        return Mark(math.nan, exact=True)
    queries = max(row.figures[key] for row in rows) if key == "worst" else mean
    return Mark(queries, exact=key == "queries" or _is_exact(rows))


def _records(row: Row) -> list[dict[str, Any]]:
    """The lines of CSV for one run. A figure whose name is already a column gets the suffix `_found`."""
    record = row.model_dump(
        include={"suite", "name", "method", "seed", "status", "seconds", "time_limit", "peak_memory"}
    )
    quantities = {"auditors": ("cost_", "least_mean_", "randomized_"), "diameter": ("lowest_mu_", "highest_mu_")}
    for prefix, (low, high) in zip(quantities.get(row.suite, ("",)), row.proved, strict=False):
        record |= {f"{prefix}lower": float(Fraction(low)), f"{prefix}upper": float(Fraction(high))}
    if row.suite == "experiment" and row.status == "solved":
        keys = [key.removesuffix("_at") for key in row.figures]
        return [record | dict(zip(keys, each, strict=True)) for each in zip(*row.figures.values(), strict=True)]
    figures = {key: " ".join(map(str, each)) if isinstance(each, list) else each for key, each in row.figures.items()}
    return [record | {f"{key}_found" if key in record else key: each for key, each in figures.items()}]


def _cell(rows: list[Row]) -> str:
    """The text for one instance and method. Figures are means over the seeds, except for the worst case and memory."""
    if not rows:
        return ""
    failed = [row.status for row in rows if row.status != "solved"]
    text = failed[0] if failed else f"{brief(fmean(row.seconds for row in rows))} s"
    if _mean(rows, "worst") is not None:
        worst = max(row.figures["worst"] for row in rows)
        sampled = "" if _is_exact(rows) else "≥ "
        count = _mean(rows, "unsettled")
        unsettled = f", {brief(count)} unsettled" if count else ""
        return f"{sampled}{brief(worst)} ({brief(_mean(rows, 'mean') or 0)}){unsettled}"
    if (queries := _mean(rows, "queries")) is not None:
        return f"{brief(queries)} queries, {text}"
    if failed and (proved := _mean(rows, "proved")) is not None:
        return f"{_mean(rows, 'attained'):.3f} to {proved:.3f}"
    if (checking := _mean(rows, "verify_seconds")) is not None:
        return f"{text}, write {brief(_mean(rows, 'write_seconds') or 0)} s, verify {brief(checking)} s"
    if failed and not rows[0].proved and "bound" in rows[0].figures:
        return f"{text} (from {rows[0].figures['bound']})"
    if rows[0].suite == "reading" and not failed:
        return f"{text}, {max(row.peak_memory for row in rows) >> 20} MiB"
    if failed and len(rows[0].proved) == 1:
        low, high = map(Fraction, rows[0].proved[0])
        return f"{text} ({show_ends(low, high)})"
    return text
