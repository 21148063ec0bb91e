"""Rules, which pick rows by one column: `sex=F`, `race=a|b`, `age>=25`, or a column of labels."""

import operator
import re
from typing import Any, NamedTuple

import numpy as np

from exactaudit.bits import Array
from exactaudit.errors import InputError, near_matches
from exactaudit.io.cells import Cells
from exactaudit.io.labels import column_labels
from exactaudit.io.numerals import typed_number
from exactaudit.spelling import key, loose_key

SYNTAX = re.compile(r"(.*?)(>=|<=|!=|==|=|>|<)(.*)", re.DOTALL)
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class Rule(NamedTuple):
    """A test of one column. With no `sign`, the column itself holds labels, and the rule picks the positive rows."""

    cells: Cells
    sign: str = ""
    value: str = ""
    listed: tuple[str, ...] = ()  # the values, where they came as a list

    @property
    def asks_for_any_value(self) -> bool:
        """`COLUMN!=` with nothing after it, which `--where` takes to mean that the cell is not missing."""
        return self.sign == "!=" and not self.value.strip()

    @property
    def values(self) -> list[str]:
        """The values that an = or != rule names. They are separated by `|`, unless the whole text is in the column."""
        if self.listed or not self.sign or self.sign in COMPARISONS:
            return list(self.listed)
        return [self.value] if key(self.value) in self.cells.keys else self.value.split("|")

    def flags(self, keep: Array, pos_label: Any = None, rival: "Rule | None" = None) -> Array:
        """Whether each kept row meets the rule. `rival` is the rule for the other group, if there is one.

        A value that the rule names must occur in the column, but not necessarily in a kept row.
        """
        if self.values:
            found = self._matching_texts()
            self._refuse_near_misses(found, rival)
            matches = self.cells.rows(found)[keep]
            return ~matches if self.sign == "!=" else matches
        if not keep.any():
            return np.zeros(0, bool)
        if not self.sign:
            return column_labels(self.cells.take(keep), pos_label)
        number = typed_number(self.value)
        if number is None:
            raise InputError(
                f"the rule on {self.cells.name!r} must compare with a plain number, not {self.value.strip()!r}"
            )
        column = self.cells.take(keep).numbers()
        side = column.at_least(number).astype(int) - column.at_most(number)  # the sign of (cell - number), exactly
        return np.asarray(COMPARISONS[self.sign](side, 0))

    def _matching_texts(self) -> Array:
        """For each text of the column, whether it equals one of the rule's values, by key or as a number."""
        cells = self.cells
        found = np.zeros(len(cells.texts), bool)
        for value in self.values:
            same = np.array(cells.keys, object) == key(value)
            number = typed_number(value)
            if number is not None:
                same |= np.array([each == number for each in cells.meanings])
            if not same.any():
                raise InputError(
                    f"column {cells.name!r} has no value {value.strip()!r}; {near_matches(value, cells.texts)}"
                )
            found |= same
        return found

    def _refuse_near_misses(self, found: Array, rival: "Rule | None") -> None:
        """Refuse a column that has another spelling of a matched value, such as `>50K.` beside `>50K`.

        The spelling is accepted as a different value if the rival rule names it, or if the column is declared as text.
        """
        cells = self.cells
        named = {key(value) for value in rival.values} if rival and rival.cells.name == cells.name else set()
        like = {loose_key(each) for each, taken in zip(cells.keys, found, strict=True) if taken}
        rows = zip(cells.keys, cells.texts, found, strict=True)
        near = {each: text for each, text, taken in rows if not taken and each and loose_key(each) in like}
        missed = [text for each, text in near.items() if each not in named]
        if missed and not cells.is_text:
            rule = "|".join([str(self), *missed])
            both = f"the rule '{rule}'" if cells.unit == "line" else repr(rule.partition("=")[2])
            raise InputError(
                f"column {cells.name!r} has {missed[0]!r} as well as {self.value.strip()!r}. "
                f"To take both, give {both}; if they differ in meaning, give {cells.as_text_hint}"
            )

    def __str__(self) -> str:
        if not self.sign:
            return f"{self.cells.name}=1"
        return f"{self.cells.name}{self.sign}{self.value.strip()}"
