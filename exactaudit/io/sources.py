"""`load`: an instance from a bundled name, an instance file or a data table."""

import os
from dataclasses import fields
from importlib import resources
from pathlib import Path
from typing import Any

from exactaudit.bits import Array
from exactaudit.errors import InputError, near_matches
from exactaudit.hypotheses import Table, parse_class
from exactaudit.io.files import PathLike, about
from exactaudit.io.instance_file import read_instance
from exactaudit.io.options import TableOptions
from exactaudit.problem.instance import NO_METRIC, Instance, overriding, refuse_percentages
from exactaudit.problem.protocol import HypothesisClass


def library_folder() -> Path:
    return Path(str(resources.files("exactaudit_instances")))


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(library_folder().glob("*.json"))}


def load(
    source: PathLike,
    *,
    hypotheses: str | HypothesisClass | None = None,
    epsilon: Any = None,
    metric: str | None = None,
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    exceptions: int | None = None,
    **table_options: Any,
) -> Instance:
    """Read a source. The keywords are the flags, with `hypotheses` for --class and `pos_label` for --positive."""
    given = overriding(
        epsilon=epsilon, metric=metric, question=question, threshold=threshold, ratio=ratio, exceptions=exceptions
    )
    options = TableOptions(**table_options)
    options.refuse_unused_pos_label()
    return load_with_predictions(source, hypotheses, given, options)[0]


def load_with_predictions(
    source: PathLike, hypotheses: str | HypothesisClass | None, given: dict[str, Any], options: TableOptions
) -> tuple[Instance, Array | None]:
    """The instance, and the predictions if the options name a column of them. `given` overrides fields of Instance."""
    if not isinstance(source, str | os.PathLike):
        raise InputError("load takes a name or a path; for arrays and data frames, use from_data")
    path = _locate(source)
    if path.suffix.lower() != ".json":
        from exactaudit.io.table_instance import read_table_instance

        refuse_percentages(given)
        with about(source):
            return read_table_instance(path, hypotheses, given, options)
    _refuse_table_options(source, options)
    own_table = str(hypotheses).strip().lower() == "table"
    if hypotheses is not None and not own_table:
        given["hypotheses"] = parse_class(hypotheses)
    instance = read_instance(path, **given)
    if "metric" in given and instance.pool is None:
        raise InputError(f"{source}: {NO_METRIC}")
    if instance.pool is not None:
        refuse_percentages(given)
    if own_table and not isinstance(instance.hypotheses, Table):
        raise InputError(f"{source}: the class table needs labelings, and this instance lists none")
    return instance, None


def _locate(source: PathLike) -> Path:
    """The file at this path, or else the bundled instance with this name."""
    path = Path(source)
    if path.exists() and not path.is_dir():
        return path
    names = bundled()
    if str(source).lower() not in names:
        hint = "" if path.suffix else f", nor a bundled instance; {near_matches(str(source), names)}"
        raise InputError(f"{source}: there is no such file{hint}")
    return names[str(source).lower()]


def _refuse_table_options(source: PathLike, options: TableOptions) -> None:
    """An instance file takes no table option except `pos_label`, which also applies to a black box's labels."""
    for option in fields(options):
        if option.name != "pos_label" and getattr(options, option.name) not in (None, False):
            flag = option.name.replace("_", "-")
            raise InputError(f"{source}: --{flag} is for data tables, and this is an instance file")
