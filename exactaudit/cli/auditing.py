"""The commands that audit a black box."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NoReturn

import typer

import exactaudit as api
from exactaudit.cli import options as flag
from exactaudit.cli.finishing import finishing_command, keeping_labels, rescue_labels, rescue_path
from exactaudit.cli.options import Source, option, takes_source
from exactaudit.cli.output import finish, leave, note, show
from exactaudit.cli.progress import progress
from exactaudit.errors import InputError
from exactaudit.io.files import check_outputs

AuditorName = Annotated[
    str, option("greedy, minimax, mean, randomized, teaching, lean-teaching, cal, iid, or module:object.", "NAME")
]
Budget = Annotated[int | None, option("The most labels to pay for, spot checks and rechecks included.", "N")]
SpotChecks = Annotated[
    int | None,
    option("Fix the number of random checks, and rely on the class. By default, as many as any model takes.", "N"),
]
Delta = Annotated[float, option("The chance that the result for any model may be wrong.", "P")]
Report = Annotated[Path | None, option("Write one HTML page to hand over.", "FILE")]
Seed = Annotated[int | None, option("The seed of every random choice. By default the log's, or a fresh one.", "N")]
Cutoff = Annotated[str | None, option("The black box gives scores, and the label is 1 from this one upward.", "T")]
Deterministic = Annotated[
    bool,
    option(
        "Vouch that rows with equal inputs get equal labels, so that one is asked for all.", None, "--deterministic"
    ),
]
ModelName = Annotated[str | None, option("What the result and the report call the model.", "TEXT")]
Outcome = Annotated[str | None, option("What the label 1 means, such as 'the applicant is invited'.", "TEXT")]
LOG_HELP = "The file that keeps every answer, and from which the audit resumes."


class Outputs(NamedTuple):
    certificate: Path | None
    plot: Path | None
    report: Path | None


def _check_and_load(
    source: Source,
    outputs: Outputs,
    *others: Path | None,
    predictions: str | None = None,
    saved_model: str | None = None,
) -> tuple[Any, Any]:
    """The instance and its predictions. An output that cannot be written is refused before any label is paid for."""
    from exactaudit import plots

    check_outputs(*others, *outputs, inputs=(source.source, saved_model))
    plots.check_picture(outputs.plot)
    instance, labels = source.unasked().with_predictions(predictions)
    if outputs.certificate and instance.hypotheses is None:
        raise InputError("a certificate needs a class; with none, --log keeps the evidence and --report presents it")
    return instance, labels


def _conclude(result: Any, source: Source, outputs: Outputs, as_json: bool) -> NoReturn:
    """Show the result, save labels that would be lost, write the requested files, and exit."""
    from exactaudit import plots

    log = result.record.log
    rescue_file = rescue_path(log) if result.record.paid_for_labels and not result.ended_well else None
    if result.finish_with:
        result = replace(result, finish_with=finishing_command(sys.argv[1:], source, rescue_file))
    try:
        show(result, as_json)  # first, since saving the labels may fail
    finally:
        if rescue_file:
            rescue_labels(log, rescue_file)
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
    model: Annotated[
        str | None, option("The black box is module:object, or an estimator saved as .joblib or .pkl.", "MODEL")
    ] = None,
    command: Annotated[str | None, option("The black box reads CSV rows and writes labels.", "CMD")] = None,
    cutoff: Cutoff = None,
    deterministic: Deterministic = False,
    auditor: AuditorName = "greedy",
    budget: Budget = None,
    spot_checks: SpotChecks = None,
    log: Annotated[Path | None, option(LOG_HELP, "FILE")] = None,
    trust_log: Annotated[
        bool, option("Reuse the log's labels, and ask none of them again.", None, "--trust-log")
    ] = False,
    batch: Annotated[int | None, option("The most rows in one call of the black box.", "N")] = None,
    retries: Annotated[int, option("How often a failed call is repeated, with growing waits.", "N")] = 0,
    learner: flag.Learner = None,
    delta: Delta = 0.05,
    query_timeout: Annotated[float, option("How long the black box may take to answer.", "SECONDS")] = 300,
    report: Report = None,
    model_name: ModelName = None,
    outcome: Outcome = None,
    plot: flag.Plot = None,
    certificate: flag.Certificate = None,
    solver: flag.SolverName = "auto",
    time_limit: flag.TimeLimit = None,
    threads: flag.Threads = 1,
    seed: Seed = None,
    as_json: flag.Json = False,
) -> None:
    """Query a black box until the question is settled. With no --class, by sampling alone."""
    from exactaudit.auditing.command import Command
    from exactaudit.io.plugins import is_saved_model, load_object
    from exactaudit.io.rules import SYNTAX

    if sum(each is not None for each in (predictions, model, command)) != 1:
        raise InputError("audit needs one black box: --predictions, --model or --command")
    if predictions and cutoff is not None:
        if SYNTAX.fullmatch(predictions):
            raise InputError("--cutoff needs a column of scores, and --predictions already is a rule")
        predictions = f"{predictions}>={cutoff}"
        cutoff = None
    outputs = Outputs(certificate, plot, report)
    saved_model = model if model and is_saved_model(model) else None
    instance, black_box = _check_and_load(source, outputs, log, predictions=predictions, saved_model=saved_model)
    with keeping_labels(), progress():
        if predictions:
            is_rule = SYNTAX.fullmatch(predictions)
            model_name = model_name or "the recorded decisions"
            recorded = predictions if is_rule else f"{predictions} is {source.pos_label or '1, true or yes'}"
            outcome = f"{outcome} ({recorded})" if outcome else recorded
        elif command is not None:
            black_box = Command(command, instance)
        elif model is not None:
            black_box = saved_model or load_object(model)
            model_name = model_name or Path(model).name
        result = api.audit(
            instance,
            black_box,
            pos_label=None if predictions else source.pos_label,
            cutoff=cutoff,
            deterministic=deterministic,
            auditor=auditor,
            budget=budget,
            spot_checks=spot_checks,
            **source.asking,
            log=log,
            trust_log=trust_log,
            batch=batch,
            retries=retries,
            model_name=model_name,
            outcome=outcome,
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
    deterministic: Deterministic = False,
    auditor: AuditorName = "greedy",
    budget: Budget = None,
    spot_checks: SpotChecks = None,
    delta: Delta = 0.05,
    report: Report = None,
    model_name: ModelName = None,
    outcome: Outcome = None,
    plot: flag.Plot = None,
    certificate: flag.Certificate = None,
    solver: flag.SolverName = "auto",
    time_limit: flag.TimeLimit = None,
    threads: flag.Threads = 1,
    seed: Seed = None,
    as_json: flag.Json = False,
) -> None:
    """Write the next rows for a vendor to label, or give the result."""
    outputs = Outputs(certificate, plot, report)
    instance, _ = _check_and_load(source, outputs, log, output)
    with progress() as tell:
        tell("choosing the rows")
        result = api.ask(
            instance,
            log,
            output,
            batch=batch,
            deterministic=deterministic,
            model_name=model_name,
            outcome=outcome,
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
    if not hasattr(result, "status"):  # a batch was written, and the audit goes on
        finish(result, as_json)
    _conclude(result, source, outputs, as_json)


@takes_source
def answer(
    source: Source,
    reply: Annotated[Path, typer.Argument(help="The batch, with its answer column filled in.")],
    log: Annotated[Path, option(LOG_HELP, "FILE")],
    cutoff: Cutoff = None,
    reply_sheet: Annotated[str | None, option("The reply's sheet, if it is a workbook.", "NAME")] = None,
    as_json: flag.Json = False,
) -> None:
    """Record the labels that a vendor sent back."""
    instance, _ = source.unasked().with_predictions(None)
    finish(api.answer(instance, log, reply, pos_label=source.pos_label, cutoff=cutoff, sheet=reply_sheet), as_json)


COMMANDS = (audit, ask, answer)
