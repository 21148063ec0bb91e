"""An instance from a data table and the flags that say what its columns are."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from exactaudit.bits import Array
from exactaudit.errors import InputError, first_few
from exactaudit.hypotheses import Table, parse_class
from exactaudit.io.cells import Cells, key
from exactaudit.io.table import DataTable, Rule, split_names
from exactaudit.problem.features import Numbers
from exactaudit.problem.instance import Instance
from exactaudit.problem.pool import Pool, check_size
from exactaudit.problem.protocol import HypothesisClass

if TYPE_CHECKING:
    from exactaudit.io.sources import TableOptions


class Selection:
    """The rows that stay in the pool, and why the others do not."""

    def __init__(self, rows: int, drop_missing: bool, flag: str = "--drop-missing") -> None:
        self.keep, self.drop_missing, self.flag = np.ones(rows, bool), drop_missing, flag
        self.missing = self.neither = 0

    def need(self, cells: Cells, missing: list[bool]) -> None:
        rows = cells.rows(missing) & self.keep
        if rows.any() and not self.drop_missing:
            kept = cells.take(rows)
            raise InputError(
                f"column {cells.name!r} has no value {kept.where([True] * len(kept.texts))}; "
                f"fill it in, or leave such rows out with {self.flag}"
            )
        self.keep &= ~rows
        self.missing += int(rows.sum())
        if not self.keep.any():
            raise InputError(f"no row is left, since column {cells.name!r} has no value in any")

    def groups(self, group: Rule, versus: Rule | None) -> Array:
        """Each row's group. With `versus`, rows in neither are left out."""
        for rule in filter(None, (group, versus)):
            self.need(rule.cells, rule.missing())
        one, zero = np.zeros((2, len(self.keep)), bool)
        one[self.keep] = group.flags(self.keep)
        if versus:
            zero[self.keep] = versus.flags(self.keep)
            if (both := one & zero).any():
                where = f"{group.cells.unit} {first_few(group.cells.places[both])}"
                raise InputError(f"the groups {group} and {versus} overlap at {where}")
            self.neither = int((self.keep & ~one & ~zero).sum())
            self.keep &= one | zero
        return one

    @property
    def left_out(self) -> tuple[tuple[str, int], ...]:
        return ("with a missing value", self.missing), ("in neither group", self.neither)


def read_table_instance(
    path: Path, hypotheses: str | HypothesisClass | None, given: dict[str, Any], options: "TableOptions"
) -> tuple[Instance, Array | None]:
    """The instance, and the predictions if the options name any."""
    listed = _check_flags(hypotheses, options)
    texts = (options.group, options.versus, options.label, options.answers, options.predictions, options.weight)
    names = [name for each in (options.features, options.exclude) if each for name in split_names(each)]
    wanted = None if options.no_header else [*filter(None, texts), *names]
    table = DataTable.read(path, wanted, options.decimal, options.sheet)
    group, versus, label, answers, predictions = (table.rule(text) if text else None for text in texts[:5])
    assert group is not None
    weight = table.column(options.weight) if options.weight else None
    models = [Rule(table.column(name)) for name in table.select(options.models or ())]
    outputs = [rule for rule in (label, predictions, *models) if rule]

    if options.exclude is None:
        feature_names = table.select(options.features or ())
    else:
        spoken_for = {rule.cells.name for rule in (*outputs, answers) if rule} | {weight.name if weight else ""}
        spoken_for |= set(table.select(options.exclude))
        feature_names = [name for name in table.names if name not in spoken_for]
    check_size(len(table), len(feature_names))
    columns = [table.column(name) for name in feature_names]

    selection = Selection(len(table), options.drop_missing)
    in_group = selection.groups(group, versus)
    for cells in [*columns, *filter(None, [weight])]:
        selection.need(cells, cells.missing())
    for rule in outputs:
        selection.need(rule.cells, rule.missing())
    keep = selection.keep

    pool = Pool(
        features=tuple(cells.take(keep).feature() for cells in columns),
        group=in_group[keep],
        weight=nonnegative(weight.take(keep)) if weight else None,
        label=label.flags(keep) if label else None,
        group_names=group_names(group, versus, keep & ~in_group),
        left_out=selection.left_out,
        lines=table.lines[keep],
        kept=keep,
        source=() if columns and keep.all() else tuple(columns or [group.cells]),
    )
    known = {}
    if answers:
        asked = keep & ~answers.cells.rows(answers.missing())
        known = dict(zip(np.flatnonzero(asked[keep]).tolist(), answers.flags(asked).tolist(), strict=True))
    if listed:
        hypotheses = Table(np.array([rule.flags(keep) for rule in models]), names=[rule.cells.name for rule in models])
    instance = Instance(parse_class(hypotheses), pool, answers=known, name=path.name, **given)
    return instance, predictions.flags(keep) if predictions else None


def group_names(group: Rule, versus: Rule | None, in_rest: Array) -> tuple[str, str]:
    """Where group 0 is the rest, a few values are spelt out, so that a stray one shows."""
    if versus or group.sign not in ("=", "==") or not in_rest.any():
        return str(versus or f"not {group}"), str(group)
    values = sorted({key(text): text for text in group.cells.take(in_rest).texts}.values())
    listed = f" ({first_few(values)})" * (len(values) <= 3)
    return f"{group.cells.name}={values[0]}" if len(values) == 1 else f"not {group}{listed}", str(group)


def nonnegative(cells: Cells) -> Numbers:
    weights = cells.numbers()
    if any(negative := [ratio is not None and ratio[0] < 0 for ratio in cells.ratios]):
        raise InputError(f"the weight {cells.name!r} is negative {cells.where(negative)}")
    return weights


def _check_flags(hypotheses: str | HypothesisClass | None, options: "TableOptions") -> bool:
    """Return whether the class is a table of prediction columns."""
    listed = bool(options.models) if hypotheses is None else str(hypotheses).strip().lower() == "table"
    if not options.group:
        raise InputError("a data table needs --group, such as --group sex=F")
    if listed and not options.models:
        raise InputError("--class table needs --models, which names its columns")
    if options.models and not listed:
        raise InputError("--models lists the hypotheses of --class table, and does not go with another class")
    if options.features is not None and options.exclude is not None:
        raise InputError("give --features or --exclude, not both")
    return listed
