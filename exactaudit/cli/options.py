"""The flags that commands share.

Typer reads a command's flags from its signature. The flags for reading an instance are declared once, as the fields of
`Source`. `takes_source` adds them to a command's signature, and collects their values into one `Source`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from exactaudit.bits import Array
    from exactaudit.io.options import TableOptions
    from exactaudit.problem.instance import Instance


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


Json = Annotated[bool, option("Print the result as JSON.", None, "--json")]
SolverName = Annotated[str, option("auto, cpsat, cbc, or pulp:NAME.", "NAME", "--solver")]
TimeLimit = Annotated[float | None, option("Stop after this long, with the bounds so far.", "SECONDS")]
Threads = Annotated[int, option("Threads for the search and the solvers.", "N")]
Seed = Annotated[int, option("The seed of every random choice.", "N")]
Memory = Annotated[str, option("The cap on memory.", "SIZE")]
Plot = Annotated[Path | None, option("Draw the result to a .png, .svg or .pdf file.", "FILE")]
Certificate = Annotated[Path | None, option("Write a certificate for `verify`.", "FILE")]
Learner = Annotated[
    str | None, option("For the teaching auditors: halving, sampled-halving, perceptron or consistent.", "NAME")
]
Jobs = Annotated[int, option("Local processes to run side by side.", "N")]
Scheduler = Annotated[str | None, option("Run on the Dask cluster at this address.", "ADDRESS")]
ClassSpec = Annotated[
    str | None,
    option(
        "table, stumps, tree:depth=K, boxes, linear, additive, scorecard:max_weight=W, "
        "monotone[:falling=A|B,free=C], dictionary[:max_positives=K], module:object for a class of your own, "
        "or none for an audit by sampling.",
        "SPEC",
        "--class",
    ),
]
Exceptions = Annotated[int | None, option("A model may differ from its class on so many points.", "K")]
Epsilon = Annotated[str | None, option("The accuracy ε, such as 0.05 or 1/20. For a verdict, the margin.", "NUMBER")]
SOURCE_HELP = "A bundled instance's name, an instance file, or a data table."


@dataclass(frozen=True)
class Source:
    """A source and the flags that say how to read it."""

    source: Annotated[str, typer.Argument(help=SOURCE_HELP, metavar="SOURCE")]
    epsilon: Epsilon = None
    hypotheses: ClassSpec = None
    exceptions: Exceptions = None
    metric: Annotated[
        str | None,
        option(
            "demographic-parity (default), equal-opportunity, false-positive-gap, equalized-odds or accuracy-gap.",
            "NAME",
        ),
    ] = None
    question: Annotated[str | None, option("estimate (default), or verdict with --threshold or --ratio.", "NAME")] = (
        None
    )
    threshold: Annotated[
        str | None,
        option("The largest gap that passes. With no --question, an audit only judges its estimate by it.", "NUMBER"),
    ] = None
    ratio: Annotated[str | None, option("The least ratio of two rates that passes, such as 0.8.", "NUMBER")] = None
    by: Annotated[list[str] | None, option("Each value, or combination of values, is a group.", "A,B")] = None
    group: Annotated[str | None, option("Group 1: COLUMN, COLUMN=A, COLUMN=A|B, or one like age>=25.", "RULE")] = None
    versus: Annotated[str | None, option("Group 0, if not all the rest.", "RULE")] = None
    where: Annotated[list[str] | None, option("Keep only these rows. It may be repeated.", "RULE")] = None
    features: Annotated[list[str] | None, option("The model's input columns.", "A,B")] = None
    exclude: Annotated[list[str] | None, option("Take all columns but these as inputs.", "A,B")] = None
    categories: Annotated[list[str] | None, option("Columns that are text, whatever they look like.", "A,B")] = None
    as_written: Annotated[
        list[str] | None, option("The black box gets these columns as text, exactly as the file shows them.", "A,B")
    ] = None
    as_parsed: Annotated[
        list[str] | None, option("It gets these trimmed, and as numbers where they are numbers.", "A,B")
    ] = None
    models: Annotated[list[str] | None, option("The prediction columns of a table class, such as 'm_*'.", "A,B")] = None
    label: Annotated[str | None, option("The true labels.", "RULE")] = None
    weight: Annotated[str | None, option("The rows' weights.", "COLUMN")] = None
    answers: Annotated[str | None, option("Labels already known; an empty cell is not.", "RULE")] = None
    pos_label: Annotated[
        str | None, option("The positive one of two labels such as good and bad, or 1 and 2.", "VALUE", "--positive")
    ] = None
    no_header: Annotated[bool, option("The columns are named 1, 2, 3, ...", None, "--no-header")] = False
    drop_missing: Annotated[
        bool, option("Leave out rows with a missing value, and count them by group.", None, "--drop-missing")
    ] = False
    decimal: Annotated[str | None, option("The decimal mark, where the file leaves it unclear.", "MARK")] = None
    encoding: Annotated[str | None, option("The text encoding, such as cp1252, if not UTF-8.", "NAME")] = None
    sheet: Annotated[str | None, option("The sheet of a workbook.", "NAME")] = None

    @property
    def asking(self) -> dict[str, Any]:
        """The flags that pose the question, as keyword arguments."""
        return {"question": self.question, "threshold": self.threshold, "ratio": self.ratio}

    def unasked(self) -> "Source":
        """This source without the question. An audit takes the question as arguments of its own."""
        return replace(self, question=None, threshold=None, ratio=None)

    def table_options(self, predictions: str | None = None) -> "TableOptions":
        from exactaudit.io.options import TableOptions

        table = {each.name: getattr(self, each.name) for each in fields(TableOptions) if each.name != "predictions"}
        table = {name: ",".join(value) if isinstance(value, list) else value for name, value in table.items()}
        table["where"] = self.where or None  # not joined, since a rule may hold commas
        return TableOptions(**table, predictions=predictions)

    def with_predictions(self, rule: str | None) -> "tuple[Instance, Array | None]":
        from exactaudit.io.sources import load_with_predictions
        from exactaudit.problem.instance import overriding

        given = overriding(epsilon=self.epsilon, metric=self.metric, exceptions=self.exceptions, **self.asking)
        return load_with_predictions(self.source, own_class(self.hypotheses), given, self.table_options(rule))

    def load(self) -> "Instance":
        """The instance, for a command that has no black box."""
        from exactaudit.errors import InputError

        if self.as_written or self.as_parsed:
            raise InputError("--as-written and --as-parsed say what a black box gets, and this command has none")
        self.table_options().refuse_unused_pos_label()
        return self.with_predictions(None)[0]


def own_class(spec: str | None) -> Any:
    """A user's class from `module:object`. Any other text is left for the built-in classes."""
    from exactaudit.errors import InputError
    from exactaudit.hypotheses import CLASSES
    from exactaudit.io.plugins import load_object
    from exactaudit.problem.protocol import HypothesisClass

    if spec is None or ":" not in spec or "=" in spec or spec.partition(":")[0].strip().lower() in CLASSES:
        return spec
    found = load_object(spec)
    if isinstance(found, type) and issubclass(found, HypothesisClass):
        found = found()
    if not isinstance(found, HypothesisClass):
        raise InputError(f"{spec} is not a HypothesisClass")
    return found


def takes_source(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter by the flags of `Source`. If it has a default, SOURCE is optional."""
    first, *own = inspect.signature(command).parameters.values()
    argument, *flags = inspect.signature(Source).parameters.values()
    if first.default is not first.empty:
        argument = argument.replace(default="")
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (argument, *own, *flags)]

    @wraps(command)
    def run(**given: Any) -> None:
        source = Source(**{each.name: given.pop(each.name) for each in fields(Source)})
        command(source, **given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
