"""Pictures of results. They need the extra `plot`; a strategy as DOT does not."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

from exactaudit.errors import InputError, TooLarge, require
from exactaudit.io.files import PathLike, replacing, write_text

if TYPE_CHECKING:
    from exactaudit.auditing.result import AuditResult
    from exactaudit.minimax.strategy import Strategy
    from exactaudit.theory.profile import ProfileResult
    from exactaudit.theory.separations import Separation

PICTURES = (".png", ".svg", ".pdf")
DRAWN_NODES = 127  # the most nodes in a picture of a strategy; a larger tree is not legible
STYLE = {
    "text.parse_math": False,  # users' names stay text, even with dollar signs
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 9,
}


def check_picture(path: PathLike | None) -> Any:
    """If a picture is wanted, refuse one that cannot be drawn before any work is spent on it. Returns Matplotlib."""
    if path is None:
        return None
    if Path(path).suffix.lower() not in PICTURES:
        raise InputError(f"{path}: a picture's name must end in {', '.join(PICTURES)}")
    return require("matplotlib", "plot")


@contextmanager
def picture(path: PathLike, width: float = 6.4, height: float = 3.8, rows: int = 1, columns: int = 1) -> Iterator[Any]:
    """Axes to draw on, which are saved when the block ends."""
    with check_picture(path).rc_context(STYLE):
        from matplotlib.figure import Figure

        figure = Figure((width, height), layout="constrained")
        yield figure.subplots(rows, columns)
        with replacing(path) as temporary:
            figure.savefig(temporary, dpi=110)


def log_axis(axes: Any, *names: str) -> None:
    """Matplotlib's own labels for a log scale are mathematical text, which is switched off."""
    for name in names:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        axis.set_minor_formatter(lambda value, _: "")


def plot_audit(result: "AuditResult", path: PathLike) -> None:
    """The intervals against the number of labels: the whole run, and beside it a close view of the final interval."""
    steps = result.history()
    judge = result.record.plan.judge
    name = result.instance.asked.tracked_name
    styles = (
        ("any_model", f"any model ({100 * (result.confidence or 0):.15g}%)", "C1", 0.3),
        ("proved", "proved in the class", "C0", 0.35),
        ("attained", "attained in the class", "C0", 0.5),
    )
    last = (steps[-1].proved or steps[-1].any_model) if result.trusts_class else steps[-1].any_model
    with picture(path, 8.4, 3.8, columns=2) as (whole, close):
        for axes in (whole, close):
            for kind, label, colour, alpha in styles:
                intervals = [(step.labels, *map(float, ends)) for step in steps if (ends := getattr(step, kind))]
                if intervals:
                    labels, low, high = intervals[-1]
                    intervals.append((1.04 * labels + 0.5, low, high))  # so that the last step has some width
                    columns = zip(*intervals, strict=True)
                    axes.fill_between(*columns, step="post", color=colour, alpha=alpha, lw=0.6, label=label)
            if result.estimate is not None:
                axes.axhline(float(result.estimate), color="black", lw=0.8, label="estimate")
            if judge:
                height = float(min(judge.limit, Fraction(10**300)))  # capped, so that it fits in a float
                axes.axhline(height, color="C3", ls="--", lw=0.8, label="threshold")
                if name == "μ":  # a signed gap has a threshold on each side
                    axes.axhline(-height, color="C3", ls="--", lw=0.8, label="")
            axes.xaxis.get_major_locator().set_params(integer=True)
        whole.set_xscale("symlog", linthresh=1, linscale=0.3)
        whole.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        whole.set(xlabel="labels, on a log scale", ylabel=name, title="The whole run", xlim=(0, None))
        close.set(xlabel="labels", title="A close view", xlim=(0, None))
        if last:
            margin = 1.5 * max(float(last.width), result.instance.asked.margin, 1e-3)
            if margin < 0.5:
                close.set_ylim(float(last.low) - margin, float(last.high) + margin)
        whole.figure.suptitle(result.instance.name or "Audit")
        whole.figure.legend(*whole.get_legend_handles_labels(), loc="outside lower center", ncols=5)


def plot_profile(result: "ProfileResult", path: PathLike) -> None:
    epsilons = [float(step.epsilon) for step in result.steps]
    costs = [step.cost for step in result.steps]
    right_edge = 1.1 * max(epsilons, default=0) or 1
    with picture(path) as axes:
        axes.step([*epsilons, right_edge], [*costs, 0], where="post")
        axes.plot(epsilons, costs, "o", color="C0", ms=4)
        axes.set(xlabel="ε", ylabel="Cost", title=f"{result.instance.name or 'Profile'}: Cost against ε")
        axes.yaxis.get_major_locator().set_params(integer=True)


def plot_separation(separation: "Separation", path: PathLike) -> None:
    with picture(path, 5.2, 3.4) as axes:
        axes.plot(separation.sizes, separation.queries, "o-", ms=4, label=separation.curve_name)
        axes.axhline(separation.sampling, color="C1", label="sampling, with 95% confidence")
        log_axis(axes, "x", "y")
        axes.set(xlabel=separation.size_name, ylabel="queries", title=separation.title)
        axes.legend(loc="lower right")


def is_dot(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".dot", ".gv")


def _dot_text(strategy: "Strategy") -> str:
    """A node is named after its route from the root. Captions hold no text of the user's, and need no escaping."""
    lines = ["digraph strategy {", "  rankdir=LR;", "  node [shape=box];"]
    for route, node, caption in strategy.captions():
        shape = ", shape=plaintext" if node.query is None else ""
        lines.append(f'  n{route} [label="{caption}"{shape}];')
        if route:
            lines.append(f'  n{route[:-1]} -> n{route} [label="{route[-1]}"];')
    return "\n".join([*lines, "}\n"])


def plot_strategy(strategy: "Strategy", path: PathLike) -> None:
    """A picture of the tree, or Graphviz text if the name ends in .dot or .gv."""
    if is_dot(path):
        write_text(path, _dot_text(strategy))
        return
    if strategy.size > DRAWN_NODES:
        raise TooLarge(f"{strategy!r} is too large to be legible (at most {DRAWN_NODES} nodes); write a .dot file")
    # The leaves are one unit apart, from the top down. Each other node lies midway between its children.
    nodes = dict(strategy.walk())
    leaf_routes = [route for route, node in nodes.items() if node.query is None]
    leaves = len(leaf_routes)
    height = {route: -float(place) for place, route in enumerate(leaf_routes)}
    for route in reversed(nodes):
        if route not in height:
            height[route] = (height[route + "0"] + height[route + "1"]) / 2
    with picture(path, 1.7 * (strategy.depth + 1.3), 0.32 * leaves + 0.5) as axes:
        for route, node, caption in strategy.captions():
            x, y = len(route), height[route]
            box = {"boxstyle": "round", "fc": "#e8f3e4" if node.query is None else "#e3edf7", "ec": "gray"}
            axes.text(x, y, caption, ha="left" if node.query is None else "center", va="center", bbox=box, size=8)
            if route:
                axes.plot([x - 1, x - 1, x], [height[route[:-1]], y, y], color="gray", lw=0.8, zorder=0)
                axes.text(x - 0.5, y + 0.05, route[-1], ha="center", va="bottom", color="dimgray", size=7)
        axes.set(xlim=(-0.5, strategy.depth + 1), ylim=(0.4 - leaves, 0.6))
        axes.axis("off")
