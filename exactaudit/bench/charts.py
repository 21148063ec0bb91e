"""The pictures of a report."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from exactaudit import plots


class Chart(NamedTuple):
    """One row of panels."""

    panels: int
    draw: Callable[[Sequence[Any]], None]


def plot_charts(charts: Sequence[Chart], path: Path) -> None:
    """Draw each chart in a row of its own."""
    rows = max(1, len(charts))
    columns = max((chart.panels for chart in charts), default=2)
    with plots.picture(path, 1.6 + 3.4 * columns, 3.2 * rows, rows, columns) as grid:
        for panels, chart in zip(grid.reshape(rows, columns), charts, strict=False):
            chart.draw(panels[: chart.panels])
            for spare in panels[chart.panels :]:
                spare.remove()


def times_chart(title: str, solved: Mapping[str, Mapping[Any, float]], runs: int) -> Chart:
    """A cactus plot and a performance profile. `solved` has each method's seconds on the runs that it solved."""

    def fastest(key: Any) -> float:
        return min(times[key] for times in solved.values() if key in times)

    def draw(panels: Sequence[Any]) -> None:
        cactus, profile = panels
        ratios = {
            method: sorted(time / fastest(key) for key, time in times.items()) for method, times in solved.items()
        }
        widest = 2 * max((each[-1] for each in ratios.values() if each), default=1)
        for method, times in solved.items():
            cactus.plot(range(1, len(times) + 1), sorted(times.values()), "o-", ms=3, label=method)
            shares = [count / runs for count in range(len(times) + 1)]
            profile.step([1, *ratios[method], widest], [*shares, shares[-1]], where="post")
        cactus.set(xlabel=f"runs solved, of {runs}", ylabel="seconds", title=title)
        cactus.xaxis.get_major_locator().set_params(integer=True)
        profile.set(xlabel="within this factor of the fastest", ylabel="share of runs", ylim=(0, 1.03))
        plots.log_axis(profile, "x")
        if any(solved.values()):
            plots.log_axis(cactus, "y")
        cactus.legend()

    return Chart(2, draw)


class Mark(NamedTuple):
    queries: float
    exact: bool  # false if the figure was sampled; such a mark is drawn hollow


class Queries(NamedTuple):
    """One panel. Each list has an entry for each instance, and a missing value is NaN."""

    title: str
    by_method: Mapping[str, Sequence[Mark]]
    optima: Sequence[tuple[float, float]]


def queries_chart(names: Sequence[str], parts: Sequence[Queries]) -> Chart:
    """Each auditor's queries on each instance, beside the optimum or its range."""

    def draw(panels: Sequence[Any]) -> None:
        for axes, (title, by_method, optima) in zip(panels, parts, strict=True):
            axes.set_yscale("symlog", linthresh=1, linscale=0.5, base=2)
            for place, (method, marks) in enumerate(by_method.items()):
                shift = 0.6 * ((place + 0.5) / len(by_method) - 0.5)
                colour = f"C{place}"
                axes.plot([], [], "o", ms=4, color=colour, label=method)  # only for the legend
                for at, (queries, exact) in enumerate(marks):
                    axes.plot(at + shift, queries, "o", ms=4, color=colour, mfc=colour if exact else "none")
            for at, (low, high) in enumerate(optima):
                style = {"facecolor": "0.85", "edgecolor": "0.4", "label": None if at else "the optimum"}
                axes.fill_between([at - 0.4, at + 0.4], low, high, **style)
            axes.set_xticks(range(len(names)), names, rotation=25, ha="right")
            axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
            axes.set(ylabel="queries", title=title, ylim=(0, None))
        panels[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), title="hollow: sampled\nnone: not settled")

    return Chart(len(parts), draw)
