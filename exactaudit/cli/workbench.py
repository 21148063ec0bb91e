"""The commands for checking the theory."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import exactaudit as api
from exactaudit.cli import options as flag
from exactaudit.cli.options import Source, option, own_class, takes_source
from exactaudit.cli.output import REFUTED, finish, leave, note, show
from exactaudit.cli.progress import progress
from exactaudit.errors import InputError, near_matches
from exactaudit.io.files import check_outputs

FAMILY_HELP = (
    "random-table, random-models, gaussian, grid, set-cover, affine-cover, sorting, selection, group-testing or "
    "every-labeling, with parameters as in gaussian:points=20,features=3."
)
NO_SOURCE = Source("")
DEFAULT_COUNT = 100  # the default number of instances in a sweep


@takes_source
def measures(
    source: Source,
    solver: flag.SolverName = "auto",
    time_limit: Annotated[
        float, option("Stop after this long, with ranges for what is unfinished. inf is no limit.", "SECONDS")
    ] = 25,
    threads: flag.Threads = 1,
    seed: flag.Seed = 0,
    as_json: flag.Json = False,
) -> None:
    """Cost beside its relatives."""
    instance = source.load()
    with progress() as tell:
        tell("enumerating the class")
        result = api.measures(instance, solver=solver, time_limit=time_limit, threads=threads, random_state=seed)
    finish(result, as_json)


@takes_source
def profile(
    source: Source,
    queries: Annotated[int | None, option("Stop at the least diameter that so many can guarantee.", "K")] = None,
    plot: flag.Plot = None,
    time_limit: flag.TimeLimit = None,
    threads: flag.Threads = 1,
    as_json: flag.Json = False,
) -> None:
    """Cost for every ε, with exact breakpoints, and the least diameter for every number of queries."""
    from exactaudit import plots

    check_outputs(plot, inputs=(source.source,))
    plots.check_picture(plot)
    instance = source.load()
    with progress() as tell:
        tell("enumerating the class")
        result = api.profile(instance, queries=queries, time_limit=time_limit, threads=threads)
    show(result, as_json)
    if plot:
        plots.plot_profile(result, plot)
    leave(result)


@takes_source
def evaluate(
    source: Source,
    auditor: Annotated[str, option("An auditor's name, or module:object.", "NAME")] = "greedy",
    targets: Annotated[int | None, option("Try only so many random targets; 20 if there is no list.", "N")] = None,
    seeds: Annotated[int, option("Runs of an auditor that flips coins.", "N")] = 10,
    learner: flag.Learner = None,
    time_limit: Annotated[
        float | None, option("Stop after this long, with a sample of the targets.", "SECONDS")
    ] = None,
    seed: flag.Seed = 0,
    as_json: flag.Json = False,
) -> None:
    """An auditor's queries and errors over all targets, beside the optima."""
    instance = source.load()
    with progress() as tell:
        tell("enumerating the class")
        result = api.evaluate(
            instance, auditor, targets=targets, seeds=seeds, learner=learner, time_limit=time_limit, random_state=seed
        )
    finish(result, as_json)


def generate(
    family: Annotated[str, typer.Argument(help=FAMILY_HELP)],
    output: Annotated[
        Path | None, option("The instance file, if not standard output.", "FILE", "--output", "-o")
    ] = None,
    hypotheses: flag.ClassSpec = None,
    exceptions: flag.Exceptions = None,
    epsilon: flag.Epsilon = None,
    seed: flag.Seed = 0,
    as_json: flag.Json = False,
) -> None:
    """Make an instance from a seeded family."""
    from exactaudit.io.instance_file import to_dict

    instance = api.generate(
        family, hypotheses=own_class(hypotheses), epsilon=epsilon, exceptions=exceptions, random_state=seed
    )
    if output:
        api.save(instance, output)
    print(json.dumps(to_dict(instance)) if as_json or not output else instance)


@takes_source
def theory(
    source: Source = NO_SOURCE,
    family: Annotated[
        str | None, option(f"With no SOURCE, sweep this family, by default the first: {FAMILY_HELP}", "SPEC")
    ] = None,
    count: Annotated[int | None, option(f"Instances in a sweep; {DEFAULT_COUNT} by default.", "N")] = None,
    conjecture: Annotated[
        str | None,
        option("Look for a counterexample to this, such as 'cost == specifying', or module:function.", "PYTHON"),
    ] = None,
    output: Annotated[Path | None, option("Save the counterexample here.", "FILE", "--output", "-o")] = None,
    separation: Annotated[str | None, option("Show a separation: gaussian or every-labeling.", "NAME")] = None,
    plot: flag.Plot = None,
    jobs: flag.Jobs = 1,
    scheduler: flag.Scheduler = None,
    solver: flag.SolverName = "auto",
    threads: flag.Threads = 1,
    time_limit: flag.TimeLimit = None,
    seed: Annotated[int | None, option("For a sweep or a separation; 0 by default.", "N")] = None,
    as_json: flag.Json = False,
) -> None:
    """Check the theory's claims or your own, on one instance or a sweep."""
    check_outputs(output, plot, inputs=(source.source,))
    sweeps = family is not None or count is not None
    sets_solving = (solver, threads, jobs, scheduler, time_limit) != ("auto", 1, 1, None, None)
    if separation and (conjecture or output or sweeps or sets_solving or _given_flags(source) - {"epsilon"}):
        raise InputError("a separation has its own instances, and takes only --epsilon, --seed and --plot")
    if separation:
        finish(_separation(separation, source.epsilon, seed or 0, plot), as_json)
    if plot or (output and not conjecture) or (count is not None and count < 1):
        raise InputError("--plot goes with --separation, --output with --conjecture, and --count must be at least 1")
    if source.source and (sweeps or seed is not None):
        raise InputError("--family, --count and --seed are for a sweep, and do not go with a SOURCE")
    if source.source:
        instances = [source.load()]
    else:
        instances = _generated(source, family or "random-table", seed or 0, count or DEFAULT_COUNT)
    settings: dict[str, Any] = {
        "solver": solver,
        "threads": threads,
        "jobs": jobs,
        "scheduler": scheduler,
        "time_limit": time_limit,
    }
    with progress() as tell:
        tell(f"checking {len(instances):,} instances")
        if conjecture:
            result: Any = api.find_counterexample(conjecture, instances, **settings)
        else:
            result = api.check_claims(instances, **settings)
    show(result, as_json)
    if conjecture and not result.holds:
        output = output or _unused_counterexample_path()
        api.save(result.counterexample, output)
        note(f"Saved the counterexample as {output}.")
    if not result.holds:
        raise typer.Exit(REFUTED)
    leave(result)


def _given_flags(source: Source) -> set[str]:
    return {name for name, value in vars(source).items() if value}


def _generated(source: Source, family: str, first_seed: int, count: int) -> list[Any]:
    """The instances of a sweep, one for each seed, with the class and the question that the flags give."""
    arguments = {"hypotheses": own_class(source.hypotheses), "epsilon": source.epsilon, "exceptions": source.exceptions}
    question = source.asking | {"metric": source.metric}
    changes = {name: value for name, value in question.items() if value is not None}
    if _given_flags(source) - {*arguments, *changes}:
        raise InputError("the flags for a data table need a SOURCE")
    seeds = range(first_seed, first_seed + count)
    return [api.generate(family, **arguments, random_state=seed).replace(**changes) for seed in seeds]


def _unused_counterexample_path() -> Path:
    path = Path("counterexample.json")
    number = 0
    while path.exists():
        number += 1
        path = Path(f"counterexample-{number}.json")
    return path


def _separation(name: str, epsilon: str | None, seed: int, plot: Path | None) -> Any:
    from exactaudit import exact, plots
    from exactaudit.theory.separations import SEPARATIONS

    if name not in SEPARATIONS:
        raise InputError(f"unknown separation {name!r}; {near_matches(name, SEPARATIONS)}")
    plots.check_picture(plot)
    accuracy = {"epsilon": exact.fraction(epsilon, "epsilon")} if epsilon else {}  # each separation has its own default
    found = SEPARATIONS[name](seed=seed, **accuracy)
    if plot:
        plots.plot_separation(found, plot)
    return found


COMMANDS = (measures, profile, evaluate, generate, theory)
