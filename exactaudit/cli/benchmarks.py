"""The commands for the baseline library and the benchmarks."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from exactaudit.cli import options as flag
from exactaudit.cli.options import option
from exactaudit.cli.output import REFUTED, note, show
from exactaudit.cli.progress import progress
from exactaudit.errors import InputError, near_matches
from exactaudit.io.files import check_outputs, write_text

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Measure solvers and auditors side by side.")

Rows = Annotated[Path, option("The file that each run appends a row to, and from which a sweep resumes.", "FILE")]
RunLimit = Annotated[float, option("The limit on each run.", "SECONDS")]
Seeds = Annotated[int, option("Run with the seeds from 0 to N - 1.", "N")]
DEFAULT_ROWS = Path("bench-rows.jsonl")


def _sweep(tasks: Any, rows: Path, jobs: int, scheduler: str | None) -> Any:
    """Run the tasks and return their rows. Two proved results that contradict each other end the command."""
    from exactaudit.bench.sweep import Disagreement, sweep

    check_outputs(rows)
    try:
        return sweep(tasks, rows, jobs, scheduler, note)
    except Disagreement as error:
        note(f"exactaudit: {error}")
        raise typer.Exit(REFUTED) from None


@app.command()
def run(
    suite: Annotated[
        str,
        typer.Argument(help="cost, mean, randomized, diameter, models, auditors, audit, commands, reading, or quick."),
    ],
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="Bundled names, instance files, or folders of them. For models and commands: their names."),
    ] = None,
    method: Annotated[
        list[str] | None, option("Repeat to choose the methods; see docs/benchmarking.md.", "NAME")
    ] = None,
    rows: Rows = DEFAULT_ROWS,
    epsilon: flag.Epsilon = None,
    time_limit: RunLimit = 60,
    memory: flag.Memory = "2GiB",
    seeds: Seeds = 1,
    baseline: Annotated[str | None, option("Report speed-ups over this method.", "NAME")] = None,
    jobs: flag.Jobs = 1,
    scheduler: flag.Scheduler = None,
    as_json: flag.Json = False,
) -> None:
    """Run a suite, each run in a process of its own."""
    from exactaudit.bench.report import Report
    from exactaudit.bench.suites import plan

    tasks = plan(suite, sources or [], method or [], epsilon, time_limit, memory, seeds)
    methods = {task.method for task in tasks}
    if baseline is not None and baseline not in methods:
        raise InputError(f"the baseline {baseline!r} is not among the methods; {near_matches(baseline, methods)}")
    found = _sweep(tasks, rows, jobs, scheduler)
    show(Report(found, baseline), as_json)
    if wrong := [row for row in found if row.status == "wrong"]:
        note("\n".join(f"exactaudit: {row.method} is wrong on {row.name}: {row.figures['error']}" for row in wrong))
        raise typer.Exit(REFUTED)


@app.command()
def report(
    rows: Annotated[Path, typer.Argument(help="What `bench run` wrote.")] = DEFAULT_ROWS,
    baseline: Annotated[str | None, option("Report speed-ups over this method.", "NAME")] = None,
    plot: Annotated[Path | None, option("Draw the times, or for auditors the queries.", "FILE")] = None,
    csv: Annotated[Path | None, option("Write every run as a line of CSV.", "FILE")] = None,
    latex: Annotated[Path | None, option("Write the tables as LaTeX.", "FILE")] = None,
    as_json: flag.Json = False,
) -> None:
    """Tables and plots from the rows alone."""
    from exactaudit import plots
    from exactaudit.bench.charts import plot_charts
    from exactaudit.bench.report import Report
    from exactaudit.bench.rows import read_rows

    check_outputs(plot, csv, latex, inputs=(rows,))
    plots.check_picture(plot)
    results = Report(read_rows(rows), baseline)
    show(results, as_json)
    if csv:
        write_text(csv, results.csv())
    if latex:
        write_text(latex, results.latex())
    if plot:
        plot_charts(list(results.charts()), plot)


@app.command()
def models(
    output: Annotated[Path, option("The folder for the files.", "FOLDER", "--output", "-o")],
    names: Annotated[
        list[str] | None, typer.Argument(help="Only these names or grades; * stands for any text.")
    ] = None,
) -> None:
    """Write the graded set of MILP models, for MPS and CP-SAT solvers, with a table of their optima."""
    from exactaudit.bench.models import entries, write_set

    chosen = entries(names or ["*"])
    with progress() as tell:
        write_set(chosen, output, tell)
    print(f"Wrote {len(chosen)} models and their table, models.csv, under {output}.")


@app.command()
def prepare(
    output: Annotated[Path, option("The folder for the instance files.", "FOLDER", "--output", "-o")],
    compas: Annotated[Path | None, option("ProPublica's COMPAS table.", "FILE")] = None,
    compas_binary: Annotated[Path | None, option("COMPAS with 21 binary features.", "FILE")] = None,
    student: Annotated[Path | None, option("student-mat.csv.", "FILE")] = None,
    german: Annotated[Path | None, option("german.data.", "FILE")] = None,
    decision_trees: Annotated[
        list[Path] | None, option("A file of labels and binary features, or a folder of .txt ones. Repeat it.", "PATH")
    ] = None,
    seeds: Seeds = 3,
) -> None:
    """Write the benchmarks' instances on real data."""
    from exactaudit.bench.real_data import write_instances

    count = write_instances(output, compas, compas_binary, student, german, decision_trees or [], seeds)
    print(f"Wrote {count} instances under {output}.")


@app.command()
def paper(
    compas_binary: Annotated[Path | None, option("COMPAS with 21 binary features.", "FILE")] = None,
    student: Annotated[Path | None, option("student-mat.csv.", "FILE")] = None,
    rows: Rows = DEFAULT_ROWS,
    seeds: Annotated[int | None, option("So many seeds, in place of 10 for COMPAS and 5 for Student.", "N")] = None,
    time_limit: Annotated[float, option("The limit on each diameter.", "SECONDS")] = 10,
    plot: flag.Plot = None,
    jobs: flag.Jobs = 1,
    scheduler: flag.Scheduler = None,
    as_json: flag.Json = False,
) -> None:
    """The paper's experiment, with proved diameters."""
    from exactaudit import plots
    from exactaudit.bench.charts import plot_charts
    from exactaudit.bench.curves import Curves
    from exactaudit.bench.experiment import plan_experiment

    check_outputs(plot, inputs=(rows,))
    plots.check_picture(plot)
    tasks = plan_experiment(compas_binary, student, seeds, time_limit)
    curves = Curves(_sweep(tasks, rows, jobs, scheduler))
    show(curves, as_json)
    if plot:
        plot_charts(curves.charts(), plot)


def instances(
    names: Annotated[list[str] | None, typer.Argument(help="Only these, where * stands for any text.")] = None,
    recompute: Annotated[bool, option("Solve them again, and compare with the table.", None, "--recompute")] = False,
    output: Annotated[Path | None, option("Write the table here, as CSV.", "FILE", "--output", "-o")] = None,
    time_limit: Annotated[float, option("With --recompute, the limit on each run.", "SECONDS")] = 60,
    jobs: flag.Jobs = 1,
    scheduler: flag.Scheduler = None,
    as_json: flag.Json = False,
) -> None:
    """List the bundled instances, with their Cost, least mean and randomised optimum, or the best bounds."""
    from exactaudit.bench import library

    check_outputs(output)
    table = stored = library.baselines(names or ["*"])
    if recompute:
        table = library.recomputed(list(stored), time_limit, jobs, scheduler, note)
    if output:
        library.write_baselines(table, output)
    if as_json:
        print(json.dumps({"instances": [each._asdict() for each in table.values()]}))
    else:
        print(library.as_text(table))
    if clashes := [name for name in table if table[name].contradicts(stored[name])]:
        note(f"exactaudit: these contradict the stored table: {', '.join(clashes)}")
        raise typer.Exit(REFUTED)
