"""Reports, made from the rows alone."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

from exactaudit import plots
from exactaudit.bench.rows import Row
from exactaudit.errors import InputError, near_matches
from exactaudit.wording import show_ends

SHIFT_SECONDS = 1.0
LEAST_SECONDS = 1e-4
Runs = dict[tuple[str, str, int], Row]  # by the instance's name and hash, and the seed


def markdown(header: Sequence[object], lines: Iterable[Sequence[object]]) -> str:
    """A table whose columns also line up as plain text."""
    cells = [[" ".join(str(cell).split()).replace("|", "\\|") for cell in line] for line in (header, *lines)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in cells)


def brief(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def charged(row: Row, penalty: float = 1) -> float:
    """An unsolved run counts as its limit, times the penalty."""
    return max(row.seconds, LEAST_SECONDS) if row.status == "solved" else penalty * row.time_limit


def speed_ups(runs: Runs, baseline: Runs) -> list[float]:
    """Over the runs that both have, leaving out those that neither solved."""
    pairs = ((row, baseline[key]) for key, row in runs.items() if key in baseline)
    return [charged(base) / charged(row) for row, base in pairs if "solved" in (row.status, base.status)]


class Report:
    """Of several rows for one instance, method and seed, the latest counts."""

    def __init__(self, rows: Iterable[Row], baseline: str | None = None) -> None:
        self.baseline = baseline
        self.suites: dict[str, dict[str, Runs]] = {}
        for row in rows:
            self.suites.setdefault(row.suite, {}).setdefault(row.method, {})[row.name, row.digest, row.seed] = row
        methods = {method for suite in self.suites.values() for method in suite}
        if not methods:
            raise InputError("there are no rows")
        if baseline is not None and baseline not in methods:
            raise InputError(f"no row has the method {baseline!r}; {near_matches(baseline, methods)}")

    def summary(self, suite: str, method: str) -> dict[str, Any]:
        methods = self.suites[suite]
        rows = list(methods[method].values())
        found: dict[str, Any] = {
            "runs": len(rows),
            "solved": sum(row.status == "solved" for row in rows),
            "shifted_geometric_mean": geometric_mean(charged(row) + SHIFT_SECONDS for row in rows) - SHIFT_SECONDS,
            "par2": fmean(charged(row, 2) for row in rows),
            "peak_mib": max(row.peak_memory for row in rows) >> 20,
        }
        if ratios := speed_ups(methods[method], methods.get(self.baseline or "", {})):
            found |= {
                "speed_up": geometric_mean(ratios),
                "least_speed_up": min(ratios),
                "slower_on": sum(r < 1 for r in ratios),
            }
        if queries := [row.figures["queries"] for row in rows if "queries" in row.figures]:
            found["mean_queries"] = fmean(queries)
        if ratios := [row.figures["worst"] / row.figures["cost"] for row in rows if row.figures.get("cost")]:
            found["worst_over_cost"] = fmean(ratios)
        return found

    def to_dict(self) -> dict[str, Any]:
        return {
            suite: {method: self.summary(suite, method) for method in methods} for suite, methods in self.suites.items()
        }

    def __str__(self) -> str:
        parts: list[str] = []
        for suite, summaries in self.to_dict().items():
            methods = self.suites[suite]
            names = dict.fromkeys(key[:2] for runs in methods.values() for key in runs)
            lines = [
                [name[0], *(_cell([row for key, row in runs.items() if key[:2] == name]) for runs in methods.values())]
                for name in names
            ]
            columns = list(dict.fromkeys(key for summary in summaries.values() for key in summary))
            totals = [
                [method, *(brief(each[key]) if key in each else "" for key in columns)]
                for method, each in summaries.items()
            ]
            parts += (
                markdown([suite, *methods], lines),
                markdown(["method", *(key.replace("_", " ") for key in columns)], totals),
            )
        return "\n\n".join(parts)

    def plot(self, path: Path) -> None:
        """For each suite: how many runs each method solves within a time, and within a factor of the fastest."""
        with plots.picture(path, 8.4, 3.2 * len(self.suites), len(self.suites), 2) as grid:
            for (cactus, profile), (suite, methods) in zip(grid.reshape(-1, 2), self.suites.items(), strict=True):
                solved = {
                    name: {k: charged(r) for k, r in runs.items() if r.status == "solved"}
                    for name, runs in methods.items()
                }
                keys = {key for runs in methods.values() for key in runs}
                best = {key: min(times.get(key, float("inf")) for times in solved.values()) for key in keys}
                ratios = {name: sorted(t / best[key] for key, t in times.items()) for name, times in solved.items()}
                widest = 2 * max((each[-1] for each in ratios.values() if each), default=1)
                for name, times in solved.items():
                    cactus.plot(range(1, len(times) + 1), sorted(times.values()), "o-", ms=3, label=name)
                    shares = [count / len(keys) for count in range(len(times) + 1)]
                    profile.step([1, *ratios[name], widest], [*shares, shares[-1]], where="post")
                cactus.set(xlabel=f"runs solved, of {len(keys)}", ylabel="seconds", title=suite)
                cactus.xaxis.get_major_locator().set_params(integer=True)
                profile.set(xlabel="within this factor of the fastest", ylabel="share of runs", ylim=(0, 1.03))
                plots.log_axis(profile, "x")
                if any(solved.values()):
                    plots.log_axis(cactus, "y")
                cactus.legend()


def _cell(rows: list[Row]) -> str:
    """One instance and method, as the mean over seeds."""
    if not rows:
        return ""

    def mean(key: str) -> float | None:
        return fmean(row.figures[key] for row in rows) if all(key in row.figures for row in rows) else None

    failed = [row.status for row in rows if row.status != "solved"]
    text = failed[0] if failed else f"{brief(fmean(row.seconds for row in rows))} s"
    if (worst := mean("worst")) is not None:
        sampled = "" if rows[0].figures["exhaustive"] else "≥ "
        return f"{sampled}{brief(worst)} ({brief(mean('mean') or 0)})"
    if (queries := mean("queries")) is not None:
        return f"{brief(queries)} queries, {text}"
    if failed and (proved := mean("proved")) is not None:
        return f"{mean('attained'):.3f} to {proved:.3f}"
    if (checking := mean("verify_seconds")) is not None:
        return f"{text}, write {brief(mean('write_seconds') or 0)} s, verify {brief(checking)} s"
    if rows[0].suite == "reading" and not failed:
        return f"{text}, {max(row.peak_memory for row in rows) >> 20} MiB"
    return f"{text} ({show_ends(*map(Fraction, rows[0].proved[0]))})" if failed and len(rows[0].proved) == 1 else text
