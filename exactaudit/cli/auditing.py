"""The commands that audit a black box."""

from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

import exactaudit as api
from exactaudit.cli import options as flag
from exactaudit.cli.options import Source, option, takes_source
from exactaudit.cli.output import check_outputs, finish, leave, note, progress, show
from exactaudit.errors import InputError

AuditorName = Annotated[str, option("greedy, minimax, teaching, lean-teaching, cal, iid, or module:object.", "NAME")]
Budget = Annotated[int | None, option("The most queries to ask. Spot checks do not count.", "N")]
SpotChecks = Annotated[
    int | None, option("Points that test the class. By default ⌈3/ε⌉, or every row with --predictions.", "N")
]
Threshold = Annotated[str | None, option("Say whether |μ| is within this, beyond it, or undecided.", "NUMBER")]
LOG_HELP = "The file that keeps every answer, and from which the audit resumes."


def _check_files(source: Source, log: Path | None, plot: Path | None, *others: Path | None) -> None:
    from exactaudit import plots

    check_outputs(log, plot, *others, inputs=(source.source,))
    if plot:
        plots.check_picture(plot)


def _conclude(result: Any, as_json: bool, certificate: Path | None, plot: Path | None) -> NoReturn:
    from exactaudit import plots

    show(result, as_json)
    if certificate and result.status == "outside-class":
        note("No certificate was written, since the model is outside the class.")
    elif certificate:
        note(f"Wrote a certificate of {api.write_certificate(result, certificate)} to {certificate}.")
    if plot and result.status != "outside-class":
        plots.plot_audit(result, plot)
    leave(result)


@takes_source
def audit(
    source: Source,
    predictions: Annotated[str | None, option("The black box is this column.", "RULE")] = None,
    model: Annotated[str | None, option("The black box is this estimator or callable.", "MODULE:OBJECT")] = None,
    command: Annotated[str | None, option("The black box reads CSV rows and writes labels.", "CMD")] = None,
    auditor: AuditorName = "greedy",
    budget: Budget = None,
    spot_checks: SpotChecks = None,
    threshold: Threshold = None,
    log: Annotated[Path | None, option(LOG_HELP, "FILE")] = None,
    learner: Annotated[str | None, option("halving, sampled-halving, perceptron or consistent.", "NAME")] = None,
    delta: Annotated[float, option("The chance of failure that iid and teaching allow.", "P")] = 0.05,
    query_timeout: Annotated[float, option("How long the black box may take to answer.", "SECONDS")] = 300,
    plot: flag.Plot = None,
    certificate: flag.Certificate = None,
    solver: flag.SolverName = "auto",
    time_limit: flag.TimeLimit = None,
    threads: flag.Threads = 1,
    seed: flag.Seed = 0,
    as_json: flag.Json = False,
) -> None:
    """Query a black box until its μ is settled."""
    from exactaudit.auditors.blackbox import Command
    from exactaudit.io.plugins import load_object

    if sum(each is not None for each in (predictions, model, command)) != 1:
        raise InputError("audit needs one black box: --predictions, --model or --command")
    _check_files(source, log, plot, certificate)
    instance, labels = source.with_predictions(predictions)
    with progress() as tell:
        black_box = load_object(model) if model else labels if command is None else Command(command, instance)
        result = api.audit(
            instance,
            black_box,
            auditor=auditor,
            budget=budget,
            spot_checks=spot_checks,
            threshold=threshold,
            log=log,
            learner=learner,
            delta=delta,
            query_timeout=query_timeout,
            solver=solver,
            time_limit=time_limit,
            threads=threads,
            random_state=seed,
            progress=lambda queries, proved: tell(f"{queries} queries; diameter ≤ {float(proved):.4g}"),
        )
    _conclude(result, as_json, certificate, plot)


@takes_source
def ask(
    source: Source,
    log: Annotated[Path, option(LOG_HELP, "FILE")],
    output: Annotated[Path, option("The CSV file to send.", "FILE", "--output", "-o")],
    batch: Annotated[int, option("Rows in a batch. Smaller ones take fewer queries and more rounds.", "N")] = 20,
    auditor: AuditorName = "greedy",
    budget: Budget = None,
    spot_checks: SpotChecks = None,
    threshold: Threshold = None,
    plot: flag.Plot = None,
    certificate: flag.Certificate = None,
    solver: flag.SolverName = "auto",
    time_limit: flag.TimeLimit = None,
    threads: flag.Threads = 1,
    seed: flag.Seed = 0,
    as_json: flag.Json = False,
) -> None:
    """Write the next rows for a vendor to label, or give the result."""
    _check_files(source, log, plot, certificate, output)
    result = api.ask(
        source.load(),
        log,
        output,
        batch=batch,
        auditor=auditor,
        budget=budget,
        spot_checks=spot_checks,
        threshold=threshold,
        solver=solver,
        time_limit=time_limit,
        threads=threads,
        random_state=seed,
    )
    if not hasattr(result, "status"):
        finish(result, as_json)
    _conclude(result, as_json, certificate, plot)


@takes_source
def answer(
    source: Source,
    reply: Annotated[Path, typer.Argument(help="The batch, with its answer column filled in.")],
    log: Annotated[Path, option(LOG_HELP, "FILE")],
    reply_sheet: Annotated[str | None, option("The reply's sheet, if it is a workbook.", "NAME")] = None,
    as_json: flag.Json = False,
) -> None:
    """Record the labels that a vendor sent back."""
    finish(api.answer(source.load(), log, reply, sheet=reply_sheet), as_json)


COMMANDS = (audit, ask, answer)
