"""An instance from a data table and the flags that say what its columns are."""

from pathlib import Path
from typing import Any

import numpy as np

from exactaudit.bits import Array
from exactaudit.errors import InputError
from exactaudit.hypotheses import Table, parse_class
from exactaudit.io.file_inputs import FileInputs, Spelling
from exactaudit.io.options import TableOptions
from exactaudit.io.rules import Rule
from exactaudit.io.selection import Selection, nonnegative
from exactaudit.io.table import DataTable, split_names
from exactaudit.problem.instance import Instance
from exactaudit.problem.pool import Pool, check_size
from exactaudit.problem.protocol import HypothesisClass


def read_table_instance(
    path: Path, hypotheses: str | HypothesisClass | None, given: dict[str, Any], options: TableOptions
) -> tuple[Instance, Array | None]:
    """The instance, and the predictions if the options name any."""
    _check_flags(hypotheses, options)
    listed = _is_table_class(hypotheses, options)
    rule_texts = (options.group, options.versus, options.label, options.answers, options.predictions)
    wanted = [name for each in (options.features, options.exclude, options.by) if each for name in split_names(each)]
    filters = [options.where] if isinstance(options.where, str) else list(options.where or ())
    table = DataTable(path, [*filter(None, (*rule_texts, options.weight)), *wanted, *filters], options)
    where = [table.rule(text) for text in filters]
    group, versus, label, answers, predictions = (table.rule(text) if text else None for text in rule_texts)
    by = [table.rule(text) for text in table.listed(options.by or ())]
    weight = table.column(options.weight) if options.weight else None
    models = [Rule(table.column(name)) for name in table.select(options.models or ())]
    outputs = [rule for rule in (label, predictions, *models) if rule]

    if options.exclude is None:
        feature_names = table.select(options.features or ())
    else:
        excluded = {rule.cells.name for rule in (*outputs, answers) if rule}
        if weight:
            excluded.add(weight.name)
        excluded.update(table.select(options.exclude))
        feature_names = [name for name in table.names if name not in excluded]
    check_size(len(table), len(feature_names))
    columns = [table.column(name) for name in feature_names]
    spellings = _spellings(table, options, feature_names)

    selection = Selection(len(table), options.drop_missing, (group, versus, *by, answers, *outputs, *where))
    selection.where(where)
    if group:
        selection.groups(group, versus)
    else:
        selection.groups_by(by)
    if weight:
        selection.need(weight)
    for rule in outputs:
        selection.need(rule.cells)
    chosen = None if listed else parse_class(hypotheses)
    for cells in columns:
        selection.feature(cells, has_class=listed or chosen is not None)
    codes, names = selection.finish()
    keep = selection.keep
    positive = options.pos_label
    features = tuple(cells.take(keep).feature_with_gaps(selection.absent(cells)[keep]) for cells in columns)
    is_whole = keep.all() and all(feature.missing is None for feature in features)

    pool = Pool(
        features=features,
        group=codes,
        weight=nonnegative(weight.take(keep)) if weight else None,
        label=label.flags(keep, positive) if label else None,
        group_names=names,
        label_rule=options.label,
        left_out=selection.left_out,
        lines=table.lines[keep],
        kept=keep,
        original=FileInputs(
            tuple(table.file_column(name, keep, spellings.get(name)) for name in feature_names),
            order_is_stated=len(table.listed(options.features or ())) == len(feature_names),
        ),
        source=() if is_whole else tuple(columns),
        marks=tuple(rule.cells for rule in (group, versus, *by, *models) if rule),
    )
    known = {}
    if answers:
        asked = keep & ~selection.absent(answers.cells)
        pool_rows = np.flatnonzero(asked[keep])
        known = dict(zip(pool_rows.tolist(), answers.flags(asked, positive).tolist(), strict=True))
    if listed:
        chosen = Table(
            np.array([rule.flags(keep, positive) for rule in models]), names=[rule.cells.name for rule in models]
        )
    instance = Instance(chosen, pool, answers=known, name=path.name, **given)
    return instance, predictions.flags(keep, positive) if predictions else None


def _spellings(table: DataTable, options: TableOptions, features: list[str]) -> dict[str, Spelling]:
    """The form in which the black box gets a column, where the user has chosen one."""
    written, parsed = (table.select(names or ()) for names in (options.as_written, options.as_parsed))
    for name in written:
        if name in parsed:
            raise InputError(f"column {name!r} is named by both --as-written and --as-parsed")
    for flag, names in (("--as-written", written), ("--as-parsed", parsed)):
        if names and set(names).isdisjoint(features):
            raise InputError(f"{flag} names {names[0]!r}, which is not a feature, so the black box does not get it")
    return {name: "written" if name in written else "parsed" for name in (*written, *parsed)}


def _is_table_class(hypotheses: str | HypothesisClass | None, options: TableOptions) -> bool:
    """Whether the class is a table of prediction columns."""
    return bool(options.models) if hypotheses is None else str(hypotheses).strip().lower() == "table"


def _check_flags(hypotheses: str | HypothesisClass | None, options: TableOptions) -> None:
    """Refuse missing or conflicting flags, before the file is read."""
    listed = _is_table_class(hypotheses, options)
    if not options.group and not any(map(str.strip, split_names(options.by or ()))):
        raise InputError("a data table needs --group, such as --group sex=F, or --by, such as --by race,sex")
    if options.by and (options.group or options.versus):
        raise InputError("--by makes a group of every value, and does not go with --group or --versus")
    if listed and not options.models:
        raise InputError("--class table needs --models, which names its columns")
    if options.models and not listed:
        raise InputError("--models lists the hypotheses of --class table, and does not go with another class")
    if options.features is not None and options.exclude is not None:
        raise InputError("give --features or --exclude, not both")
