"""Cells as the labels 0 and 1."""

from fractions import Fraction
from typing import Any

from exactaudit.bits import Array
from exactaudit.errors import InputError, first_few
from exactaudit.io.cells import WORDS, Cells, Meaning
from exactaudit.io.numerals import typed_number
from exactaudit.spelling import key

PLAIN = "0/1, −1/+1, true/false or yes/no"
POSITIVE_HINT = "name the positive one of two labels with --positive, or pos_label= in Python"


def _meaning(text: str) -> Meaning:
    number = typed_number(text)
    word = key(text)
    if word in WORDS:
        return Fraction(WORDS[word])
    return word if number is None else number


class LabelReader:
    """Reads the labels of one source, in one or more batches. All batches together may hold only one negative label."""

    def __init__(self, pos_label: Any = None) -> None:
        self.pos_label = None if pos_label is None else str(pos_label).strip()
        self.positive = Fraction(1) if self.pos_label is None else _meaning(self.pos_label)
        self.others: dict[object, str] = {}  # the negative labels seen so far, each with its first spelling

    def __call__(self, cells: Cells, hint: str = POSITIVE_HINT) -> Array:
        pairs = zip(cells.ratios, cells.keys, strict=True)
        values = [Fraction(*ratio) if ratio else WORDS.get(word, word) for ratio, word in pairs]
        if self.pos_label is None:
            unknown = [value not in (-1, 0, 1) for value in values]
            if any(unknown):
                raise InputError(f"{cells.name!r} is not {PLAIN} {cells.where(unknown)}; {hint}")
        flags = [value == self.positive for value in values]
        blank = [missing and not flag for missing, flag in zip(cells.missing(), flags, strict=True)]
        if any(blank):
            raise InputError(f"{cells.name!r} has no value {cells.where(blank)}")
        for value, text, flag in zip(values, cells.texts, flags, strict=True):
            if not flag:
                self.others.setdefault(value, text)
        if len(self.others) > 1:
            found = first_few(map(repr, self.others.values()))
            raise InputError(f"{cells.name!r} has {found}, but only one label can stand beside {self.pos_label or 1}")
        return cells.rows(flags)


def column_labels(cells: Cells, pos_label: Any = None, hint: str | None = None) -> Array:
    """The labels of a whole column.

    One `pos_label` serves all the label columns of a table. A column of just 0 and 1, or false and true, therefore
    ignores it, unless it makes 0 the positive label.
    """
    if set(cells.keys) in ({"0", "1"}, {"false", "true"}) and LabelReader(pos_label).positive != 0:
        pos_label = None
    return LabelReader(pos_label)(cells, hint or f"such values need a rule, such as {_likely_rules(cells)}")


def _likely_rules(cells: Cells) -> str:
    """Example rules for a message, made from the column's values. Among words, only the user knows which one is 1."""
    if None not in cells.ratios:
        return f"'{_likely_comparison(cells)}'"
    if ones := [text for text in cells.texts[:10_000] if key(text) in ("1", "true", "yes")]:
        return f"'{cells.name}={ones[0]}', which makes all others 0"
    return " or ".join(f"'{cells.name}={text[:40]}'" for text in cells.texts[:2]) + ", to name the value that is 1"


def _likely_comparison(cells: Cells) -> str:
    text_of = {Fraction(*ratio): text for ratio, text in zip(cells.ratios[:10_000], cells.texts, strict=False) if ratio}
    values = sorted(text_of)
    if values[0] >= 0 and values[-1] <= 1 and (len(values) == 1 or values[0] < 0.5 <= values[-1]):
        return f"{cells.name}>=0.5"
    sign = "=" if len(values) <= 2 else ">="
    median = values[len(values) // 2]
    return f"{cells.name}{sign}{text_of[median]}"
