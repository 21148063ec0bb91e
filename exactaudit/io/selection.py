"""Which rows of a source make the pool, and in which group."""

import shlex
from collections.abc import Iterable, Sequence

import numpy as np

from exactaudit.bits import Array
from exactaudit.errors import InputError, TooLarge, first_few
from exactaudit.io.cells import FULL_STOPS, Cells
from exactaudit.io.rules import Rule
from exactaudit.problem.features import Numbers, merge_rows
from exactaudit.problem.pool import GroupLoss, LeftOut, check_groups
from exactaudit.spelling import key


class Selection:
    """The rows that stay in the pool, and why the others do not.

    Call `where`, then `groups` or `groups_by`, then `need` or `feature` for each other column, and last `finish`. Each
    step can only clear flags in `keep`. Rows that lack a needed value are cleared at once, but are refused only by
    `finish`, so that its message can say how many rows each group would lose if they were dropped.
    """

    def __init__(self, rows: int, drop_missing: bool, rules: Iterable[Rule | None]) -> None:
        self.keep = np.ones(rows, bool)
        self.drop_missing = drop_missing
        self.named = {(rule.cells.name, key(value)) for rule in rules if rule for value in rule.values if value}
        self.group = np.full(rows, -1)  # of each row, or -1 where it is not known
        self.group_names: tuple[str, ...] = ()
        self._missing = np.zeros(rows, bool)  # the rows that lack a value which is needed
        # The first column to lack a needed value, the rows that lack it, and whether it is needed as a feature.
        self._first_lack: tuple[Cells, Array, bool] | None = None
        self._accepted = np.zeros(rows, bool)  # the rows that lack a value which is not needed
        self._unselected = LeftOut("", 0)  # the rows that `where` removed
        self._neither = 0  # the number of rows in neither of two groups
        self._by_values = False  # whether `groups_by` made the groups

    def absent(self, cells: Cells) -> Array:
        """For each row, whether its cell is missing. A placeholder such as `NA` is a value if some rule names it."""
        pairs = zip(cells.missing(), cells.keys, strict=True)
        return cells.rows([missing and (cells.name, each) not in self.named for missing, each in pairs])

    def where(self, rules: Sequence[Rule]) -> None:
        """Keep the rows that meet all the rules. A missing cell equals no value, but cannot be compared with one."""
        for rule in rules:
            absent = self.absent(rule.cells)
            if rule.asks_for_any_value:
                self.keep &= ~absent
            else:
                judged = self.keep if rule.sign in ("=", "==") else self.keep & ~absent
                self.keep[judged.copy()] = rule.flags(judged)
        condition = " and ".join(map(str, rules))
        self._unselected = LeftOut(f"that --where {condition} does not select", int((~self.keep).sum()))
        if not self.keep.any():
            raise InputError(f"no row meets {condition}")
        for rule in rules:
            self.need(rule.cells)

    def need(self, cells: Cells, *, for_class: bool = False) -> None:
        """Remove the rows in which this column is missing."""
        rows = self.absent(cells) & self.keep
        if rows.any() and self._first_lack is None:
            self._first_lack = cells, rows, for_class
        self.keep &= ~rows
        self._missing |= rows
        if not self.keep.any():
            raise InputError(f"no row is left, since column {cells.name!r} has no value in any")

    def feature(self, cells: Cells, has_class: bool) -> None:
        """A class needs every feature. An audit with none hands a missing one to the black box as it is."""
        if has_class or self.drop_missing or self.absent(cells).all():  # a wholly empty column is surely a mistake
            self.need(cells, for_class=True)
        else:
            self._accepted |= self.absent(cells)

    def groups(self, group: Rule, versus: Rule | None) -> None:
        """Two groups. With `versus`, rows in neither are left out."""
        for rule in filter(None, (group, versus)):
            self.need(rule.cells)
        one, zero = np.zeros((2, len(self.keep)), bool)
        one[self.keep] = group.flags(self.keep, rival=versus)
        if versus:
            zero[self.keep] = versus.flags(self.keep, rival=group)
            both = one & zero
            if both.any():
                where = f"{group.cells.unit} {first_few(group.cells.places[both])}"
                raise InputError(f"the groups {group} and {versus} overlap at {where}")
            self._neither = int((self.keep & ~one & ~zero).sum())
            self.keep &= one | zero
        self.group[self.keep] = one[self.keep]
        self.group_names = _two_names(group, versus, self.keep & ~one)

    def groups_by(self, rules: Sequence[Rule]) -> None:
        """Each combination of values that occurs is a group."""
        for rule in rules:
            self.need(rule.cells)
        parts = [_values(rule, self.keep) for rule in rules]
        group_of_row, first_rows = merge_rows([codes for codes, _ in parts], int(self.keep.sum()))
        try:
            check_groups(len(first_rows))
        except TooLarge as error:
            raise TooLarge(f"by {', '.join(rule.cells.name for rule in rules)}, {error}") from None
        # Number the groups in the lexicographic order of their values. The last key of lexsort is the primary one.
        order = np.lexsort([codes[first_rows] for codes, _ in reversed(parts)])
        self.group[self.keep] = np.argsort(order)[group_of_row]
        self.group_names = tuple(" & ".join(texts[codes[row]] for codes, texts in parts) for row in first_rows[order])
        self._by_values = True

    def finish(self) -> tuple[Array, tuple[str, ...]]:
        """The group of each row that stays, and the groups' names."""
        if self._first_lack is not None and not self.drop_missing:
            raise InputError(self._refusal(*self._first_lack))
        if not self._by_values:
            return self.group[self.keep], self.group_names
        used, codes = np.unique(self.group[self.keep], return_inverse=True)
        if len(used) < 2:
            raise InputError(f"all rows are in the one group {self.group_names[used[0]]}, so there is no gap")
        return codes, tuple(self.group_names[each] for each in used)

    def _refusal(self, cells: Cells, rows: Array, for_class: bool) -> str:
        lacking = cells.take(rows)
        in_file = cells.unit == "line"
        message = f"column {cells.name!r} has no value {lacking.where([True] * len(lacking.texts))}. "
        if for_class:
            message += "A class needs every feature, but an audit with no class takes these rows as they are. "
        if (self._accepted & self.keep).any():  # dropping would take these rows too, which the audit can keep
            how = f"with --where {shlex.quote(cells.name + '!=')}" if in_file else "of the data"
        else:
            how = "with --drop-missing" if in_file else "with drop_missing=True"
        message += f"Fill it in, or leave such rows out {how}, and the result is about the other rows only"
        message += f" (it loses {self._dropped()})"
        if lacking.keys[0] in cells.placeholders - FULL_STOPS:
            message += f". If {lacking.texts[0]!r} is a value, give {cells.as_text_hint}"
        return message

    def _dropped(self) -> LeftOut:
        sizes = np.bincount(self.group[self.group >= 0], minlength=len(self.group_names))
        counts = np.bincount(self.group[self._missing & (self.group >= 0)], minlength=len(sizes))
        by_group = tuple(map(GroupLoss, self.group_names, counts.tolist(), sizes.tolist()))
        return LeftOut("with a missing value", int(self._missing.sum()), by_group)

    @property
    def left_out(self) -> tuple[LeftOut, ...]:
        causes = self._unselected, LeftOut("in neither group", self._neither)
        return tuple(each for each in (*causes, self._dropped()) if each.rows)


def _values(rule: Rule, keep: Array) -> tuple[Array, list[str]]:
    """Each kept row's rank among the values, and their names. Numbers come first, and a rule has just two values."""
    if rule.sign:
        return rule.flags(keep).astype(np.int64), [f"not {rule}", str(rule)]
    cells = rule.cells.take(keep)
    rarest_first = np.argsort(np.bincount(cells.codes), kind="stable")
    spelling = {cells.meanings[code]: cells.texts[code] for code in rarest_first}  # the commonest spelling wins
    ordered = sorted(spelling, key=lambda meaning: (isinstance(meaning, str), meaning))
    rank = {meaning: place for place, meaning in enumerate(ordered)}
    if not cells.is_text and not cells.categorical:
        cells.refuse_near_twins([spelling[each] for each in rank if isinstance(each, str)])
    codes = np.array([rank[each] for each in cells.meanings])[cells.codes]
    return codes, [f"{cells.name}={spelling[each]}" for each in rank]


def _two_names(group: Rule, versus: Rule | None, in_rest: Array) -> tuple[str, ...]:
    """The names of groups 0 and 1. If group 0 is the rest, its name lists up to three values, so a stray one shows."""
    if versus or group.sign not in ("=", "==") or not in_rest.any():
        return str(versus or f"not {group}"), str(group)
    values = sorted({key(text): text for text in group.cells.take(in_rest).texts}.values())
    if len(values) == 1:
        rest = f"{group.cells.name}={values[0]}"
    elif len(values) <= 3:
        rest = f"not {group} ({first_few(values)})"
    else:
        rest = f"not {group}"
    return rest, str(group)


def nonnegative(cells: Cells) -> Numbers:
    weights = cells.numbers()
    negative = [ratio is not None and ratio[0] < 0 for ratio in cells.ratios]
    if any(negative):
        raise InputError(f"the weight {cells.name!r} is negative {cells.where(negative)}")
    return weights
