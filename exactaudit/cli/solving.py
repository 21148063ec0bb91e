"""The commands that solve one instance."""

import ctypes
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

import exactaudit as api
from exactaudit.cli import options as flag
from exactaudit.cli.options import Source, option, takes_source
from exactaudit.cli.output import LIMIT, REFUTED, finish, leave, note, show
from exactaudit.cli.progress import progress
from exactaudit.errors import InputError
from exactaudit.io.files import check_outputs


def _load_lean(source: Source) -> Any:
    """Load the instance with little memory left over. Reading a text table would leave 55 MiB that --memory counts."""
    if Path(source.source).suffix.lower() not in (".csv", ".tsv", ".txt", ".data"):
        return source.load()
    if "pandas" not in sys.modules and "pyarrow" not in sys.modules:
        # pandas loads PyArrow if it can, and does not need it here.
        sys.modules["pyarrow"] = None  # type: ignore[assignment]
        import_module("pandas")
        del sys.modules["pyarrow"]
    instance = source.load()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # otherwise glibc keeps the memory that the parser has freed
    return instance


def _strategy_json(result: Any) -> dict[str, Any]:
    """The keys that --strategy adds to the JSON. Each tree maps a path of answers to the query asked there."""
    trees = [{path: node.query for path, node in tree.walk()} for _, tree in result.mixture]
    if result.objective == "randomized":
        return {"strategies": trees}
    return {"strategy": trees[0]} if trees else {}


@takes_source
def cost(
    source: Source,
    objective: Annotated[
        str, option("worst (Cost), mean over the targets, or randomized: on the worst target, with coins.", "NAME")
    ] = "worst",
    strategy: Annotated[bool, option("Print the whole strategy.", None, "--strategy")] = False,
    plot: Annotated[Path | None, option("Draw the strategy to a .png, .svg, .pdf or .dot file.", "FILE")] = None,
    certificate: flag.Certificate = None,
    solver: flag.SolverName = "auto",
    time_limit: flag.TimeLimit = None,
    threads: flag.Threads = 1,
    memory: flag.Memory = "2GiB",
    seed: flag.Seed = 0,
    parameters: Annotated[
        str | None, option("Switch engines off or tune them, as in descent=off. See docs/search.md.", "NAME=VALUE,...")
    ] = None,
    verbose: Annotated[
        bool, option("Say which engine improves each bound, and where the time went.", None, "--verbose")
    ] = False,
    as_json: flag.Json = False,
) -> None:
    """The fewest queries that always suffice, and a strategy."""
    from exactaudit import plots
    from exactaudit.minimax.cost import objective_named
    from exactaudit.minimax.statistics import statistics_table
    from exactaudit.wording import show_ends, show_expected

    objective = objective_named(objective)
    if objective == "randomized" and plot:
        raise InputError("--plot draws one strategy, and a randomized auditor has many; --strategy prints them all")
    check_outputs(plot, certificate, inputs=(source.source,))
    if plot and not plots.is_dot(plot):
        plots.check_picture(plot)
    instance = _load_lean(source)
    with progress(verbose) as tell:
        result = api.cost(
            instance,
            objective=objective,
            solver=solver,
            time_limit=time_limit,
            threads=threads,
            memory=memory,
            random_state=seed,
            certify=certificate is not None,
            parameters=parameters,
            progress=lambda lower, upper: tell(
                f"{lower} ≤ Cost ≤ {upper}" if objective == "worst" else f"{show_ends(lower, upper)} queries"
            ),
        )
    if verbose:
        note(statistics_table(result.statistics))
    show(result, as_json, **(_strategy_json(result) if strategy and as_json else {}))
    if strategy and not as_json:
        for chance, tree in result.mixture:
            print(f"\n{tree}" if chance == 1 else f"\nWith the chance {show_expected(chance)}:\n{tree}")
        for chance, labels in result.hardest_prior:
            print(f"Target {labels} with the chance {show_expected(chance)}")
    if certificate and result.mixture:
        note(f"Wrote a certificate of {api.write_certificate(result, certificate)} to {certificate}.")
    if result.strategy and plot:
        plots.plot_strategy(result.strategy, plot)
    leave(result)


@takes_source
def diameter(
    source: Source,
    solver: flag.SolverName = "auto",
    time_limit: flag.TimeLimit = None,
    threads: flag.Threads = 1,
    seed: flag.Seed = 0,
    as_json: flag.Json = False,
) -> None:
    """How far the gaps can move among the models that fit the answers."""
    from exactaudit.wording import show_rounded

    instance = source.load()
    with progress() as tell:
        tell("no bounds yet")
        result = api.diameter(
            instance,
            solver=solver,
            time_limit=time_limit,
            threads=threads,
            random_state=seed,
            progress=lambda attained, proved: tell(f"{show_rounded(attained)} ≤ diameter ≤ {show_rounded(proved)}"),
        )
    finish(result, as_json)


@takes_source
def export(
    source: Source,
    output: Annotated[Path, option("A .mps, .lp, .pb or .pbtxt file.", "FILE", "--output", "-o")],
    model: Annotated[str, option("high or low for an end of the μ range, specifying, or cost.", "NAME")] = "high",
    labeling: Annotated[
        str | None, option("For specifying: a 0 or 1 for each row. By default 0, unless answered.", "BITS")
    ] = None,
    depth: Annotated[int | None, option("For cost: the model is feasible if so many queries suffice.", "D")] = None,
    time_limit: Annotated[float, option("How long to look for cuts first.", "SECONDS")] = 10,
    as_json: flag.Json = False,
) -> None:
    """Write a model for another solver."""
    check_outputs(output, inputs=(source.source,))
    instance = source.load()
    with progress():
        exported = api.export(instance, output, model=model, labels=labeling, depth=depth, time_limit=time_limit)
    finish(exported, as_json)


def verify(
    file: Annotated[Path, typer.Argument(help="What --certificate wrote.")],
    hypotheses: Annotated[str | None, option("The class, if it is your own.", "MODULE:OBJECT", "--class")] = None,
    output: Annotated[Path | None, option("Save it here in today's format.", "FILE", "--output", "-o")] = None,
    time_limit: Annotated[float, option("Leave it undecided after this long.", "SECONDS")] = 600,
    memory: flag.Memory = "4GiB",
    as_json: flag.Json = False,
) -> None:
    """Check a certificate."""
    from exactaudit.io.plugins import load_object

    own = hypotheses and load_object(hypotheses)
    with progress():
        verdict = api.verify(file, hypotheses=own or None, output=output, time_limit=time_limit, memory=memory)
    show(verdict, as_json)
    raise typer.Exit({True: 0, False: REFUTED, None: LIMIT}[verdict.valid])


COMMANDS = (cost, diameter, export, verify)
