"""The commands that audit a black box."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NoReturn

import typer

import exactaudit as api
from exactaudit.cli import options as flag
from exactaudit.cli.finishing import finishing_command, keeping_labels, rescue_labels
from exactaudit.cli.options import Source, option, takes_source
from exactaudit.cli.output import finish, leave, note, show
from exactaudit.cli.progress import progress
from exactaudit.errors import InputError
from exactaudit.io.files import check_outputs

AuditorName = Annotated[
    str, option("greedy, minimax, mean, randomized, teaching, lean-teaching, cal, iid, or module:object.", "NAME")
]
Budget = Annotated[int | None, option("The most queries to ask. Spot checks do not count.", "N")]
SpotChecks = Annotated[
    int | None,
    option("Fix the number of random checks, and rely on the class. By default, as many as any model takes.", "N"),
]
Delta = Annotated[float, option("The chance that the result for any model may be wrong.", "P")]
Report = Annotated[Path | None, option("Write one HTML page to hand over.", "FILE")]
LOG_HELP = "The file that keeps every answer, and from which the audit resumes."


class Outputs(NamedTuple):
    certificate: Path | None
    plot: Path | None
    report: Path | None


def _start(source: Source, outputs: Outputs, *others: Path | None, predictions: str | None = None) -> tuple[Any, Any]:
    """The instance and its predictions. An output that could not be written is refused before a label is paid for."""
    from exactaudit import plots
    from exactaudit.auditing.page import check_report

    check_outputs(*others, *outputs, inputs=(source.source,))
    check_report(outputs.report)
    plots.check_picture(outputs.plot)
    instance, labels = source.unasked().with_predictions(predictions)
    if outputs.certificate and instance.hypotheses is None:
        raise InputError("a certificate needs a class; with none, --log keeps the evidence and --report presents it")
    return instance, labels


def _conclude(result: Any, source: Source, outputs: Outputs, as_json: bool) -> NoReturn:
    from exactaudit import plots

    paid = result.session.box and result.session.box.predictions is None
    saved = rescue_labels(result.session.log) if paid and not result.ended_well else None
    if result.finish_with:
        result = replace(result, finish_with=finishing_command(sys.argv[1:], source, saved))
    show(result, as_json)
    certificate = None if result.status == "outside-class" else outputs.certificate
    if certificate:
        note(f"Wrote a certificate of {api.write_certificate(result, certificate)} to {certificate}.")
    elif outputs.certificate:
        note("No certificate was written, since the model is outside the class.")
    if outputs.plot:
        plots.plot_audit(result, outputs.plot)
    if outputs.report:
        api.write_report(result, outputs.report, certificate=certificate)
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
    log: Annotated[Path | None, option(LOG_HELP, "FILE")] = None,
    learner: flag.Learner = None,
    delta: Delta = 0.05,
    query_timeout: Annotated[float, option("How long the black box may take to answer.", "SECONDS")] = 300,
    report: Report = None,
    plot: flag.Plot = None,
    certificate: flag.Certificate = None,
    solver: flag.SolverName = "auto",
    time_limit: flag.TimeLimit = None,
    threads: flag.Threads = 1,
    seed: flag.Seed = 0,
    as_json: flag.Json = False,
) -> None:
    """Query a black box until the question is settled. With no --class, by sampling alone."""
    from exactaudit.auditing.command import Command
    from exactaudit.io.plugins import load_object

    if sum(each is not None for each in (predictions, model, command)) != 1:
        raise InputError("audit needs one black box: --predictions, --model or --command")
    instance, labels = _start(source, outputs := Outputs(certificate, plot, report), log, predictions=predictions)
    with keeping_labels(), progress():
        black_box = load_object(model) if model else labels if command is None else Command(command, instance)
        result = api.audit(
            instance,
            black_box,
            pos_label=None if predictions else source.pos_label,
            auditor=auditor,
            budget=budget,
            spot_checks=spot_checks,
            **source.asking,
            log=log,
            learner=learner,
            delta=delta,
            query_timeout=query_timeout,
            solver=solver,
            time_limit=time_limit,
            threads=threads,
            random_state=seed,
        )
    _conclude(result, source, outputs, as_json)


@takes_source
def ask(
    source: Source,
    log: Annotated[Path, option(LOG_HELP, "FILE")],
    output: Annotated[Path, option("The CSV file to send.", "FILE", "--output", "-o")],
    batch: Annotated[
        int | None, option("Queries in a batch: 20, or with no class as many as take few rounds.", "N")
    ] = None,
    auditor: AuditorName = "greedy",
    budget: Budget = None,
    spot_checks: SpotChecks = None,
    delta: Delta = 0.05,
    report: Report = None,
    plot: flag.Plot = None,
    certificate: flag.Certificate = None,
    solver: flag.SolverName = "auto",
    time_limit: flag.TimeLimit = None,
    threads: flag.Threads = 1,
    seed: flag.Seed = 0,
    as_json: flag.Json = False,
) -> None:
    """Write the next rows for a vendor to label, or give the result."""
    instance, _ = _start(source, outputs := Outputs(certificate, plot, report), log, output)
    with progress() as tell:
        tell("choosing the rows")
        result = api.ask(
            instance,
            log,
            output,
            batch=batch,
            auditor=auditor,
            budget=budget,
            spot_checks=spot_checks,
            **source.asking,
            delta=delta,
            solver=solver,
            time_limit=time_limit,
            threads=threads,
            random_state=seed,
        )
    if not hasattr(result, "status"):
        finish(result, as_json)
    _conclude(result, source, outputs, as_json)


@takes_source
def answer(
    source: Source,
    reply: Annotated[Path, typer.Argument(help="The batch, with its answer column filled in.")],
    log: Annotated[Path, option(LOG_HELP, "FILE")],
    reply_sheet: Annotated[str | None, option("The reply's sheet, if it is a workbook.", "NAME")] = None,
    as_json: flag.Json = False,
) -> None:
    """Record the labels that a vendor sent back."""
    instance, _ = source.unasked().with_predictions(None)
    finish(api.answer(instance, log, reply, pos_label=source.pos_label, sheet=reply_sheet), as_json)


COMMANDS = (audit, ask, answer)
