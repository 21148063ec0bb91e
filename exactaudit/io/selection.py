"""Which rows of a source make the pool, and in which group."""

from collections.abc import Iterable, Sequence

import numpy as np

from exactaudit.bits import Array
from exactaudit.errors import InputError, TooLarge, first_few
from exactaudit.io.cells import Cells
from exactaudit.io.rules import Rule
from exactaudit.problem.features import Numbers, merge_rows
from exactaudit.problem.pool import check_groups
from exactaudit.spelling import key


class Selection:
    """The rows that stay in the pool, and why the others do not."""

    def __init__(self, rows: int, drop_missing: bool, rules: Iterable[Rule | None]) -> None:
        self.keep, self.drop_missing = np.ones(rows, bool), drop_missing
        self.named = {(rule.cells.name, key(value)) for rule in rules if rule for value in rule.values}
        self.missing = self.neither = 0

    def absent(self, cells: Cells) -> Array:
        """By row. A value that a rule names is a value wherever its column is used, even if it is `NA`."""
        pairs = zip(cells.missing(), cells.keys, strict=True)
        return cells.rows([missing and (cells.name, each) not in self.named for missing, each in pairs])

    def need(self, cells: Cells) -> None:
        rows = self.absent(cells) & self.keep
        if rows.any() and not self.drop_missing:
            kept = cells.take(rows)
            flag = "--drop-missing" if cells.unit == "line" else "drop_missing=True"
            value = f". If that is a value, give {cells.as_text_hint}" * (kept.keys[0] in cells.placeholders)
            raise InputError(
                f"column {cells.name!r} has no value {kept.where([True] * len(kept.texts))}; "
                f"fill it in, or leave such rows out with {flag}{value}"
            )
        self.keep &= ~rows
        self.missing += int(rows.sum())
        if not self.keep.any():
            raise InputError(f"no row is left, since column {cells.name!r} has no value in any")

    def groups(self, group: Rule, versus: Rule | None) -> Array:
        """Each row's group. With `versus`, rows in neither are left out."""
        for rule in filter(None, (group, versus)):
            self.need(rule.cells)
        one, zero = np.zeros((2, len(self.keep)), bool)
        one[self.keep] = group.flags(self.keep, rival=versus)
        if versus:
            zero[self.keep] = versus.flags(self.keep, rival=group)
            if (both := one & zero).any():
                where = f"{group.cells.unit} {first_few(group.cells.places[both])}"
                raise InputError(f"the groups {group} and {versus} overlap at {where}")
            self.neither = int((self.keep & ~one & ~zero).sum())
            self.keep &= one | zero
        return one

    def groups_by(self, rules: Sequence[Rule]) -> tuple[Array, tuple[str, ...]]:
        """The group of each row that is kept by now, and the names. Each combination of values that occurs is one."""
        parts = [_values(rule, self.keep) for rule in rules]
        _, first_rows = found = merge_rows([codes for codes, _ in parts], int(self.keep.sum()))
        try:
            check_groups(len(first_rows))
        except TooLarge as error:
            raise TooLarge(f"by {', '.join(rule.cells.name for rule in rules)}, {error}") from None
        order = np.lexsort([codes[first_rows] for codes, _ in reversed(parts)])
        names = tuple(" & ".join(texts[codes[row]] for codes, texts in parts) for row in first_rows[order])
        if len(names) < 2:
            raise InputError(f"all rows are in the one group {names[0]}, so there is no gap")
        return np.argsort(order)[found[0]], names

    @property
    def left_out(self) -> tuple[tuple[str, int], ...]:
        return ("with a missing value", self.missing), ("in neither group", self.neither)


def _values(rule: Rule, keep: Array) -> tuple[Array, list[str]]:
    """Each kept row's rank among the values, and their names. Numbers come first, and a rule has just two values."""
    if rule.sign:
        return rule.flags(keep).astype(np.int64), [f"not {rule}", str(rule)]
    cells = rule.cells.take(keep)
    spelling = {cells.meanings[code]: cells.texts[code] for code in np.argsort(np.bincount(cells.codes), kind="stable")}
    rank = {
        meaning: place for place, meaning in enumerate(sorted(spelling, key=lambda each: (isinstance(each, str), each)))
    }
    if not cells.is_text and not cells.categorical:
        cells.refuse_near_twins([spelling[each] for each in rank if isinstance(each, str)])
    return np.array([rank[each] for each in cells.meanings])[cells.codes], [
        f"{cells.name}={spelling[each]}" for each in rank
    ]


def group_names(group: Rule, versus: Rule | None, in_rest: Array) -> tuple[str, ...]:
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
