"""What the cells of one column mean: numbers, categories, or missing values.

A column is dictionary-encoded: it holds a list of distinct texts, and for each row a code that indexes the list. So
each text is parsed once, however many rows have it. The lists `written`, `texts`, `keys`, `ratios`, `meanings` and
`missing()` all have one entry for each text, in the same order. `rows` expands a flag for each text to the rows.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.errors import InputError, first_few
from exactaudit.frames import as_pandas
from exactaudit.io import numerals
from exactaudit.io.files import about
from exactaudit.problem.features import Categories, Feature, Input, Numbers, with_missing
from exactaudit.spelling import key, loose_key

FULL_STOPS = frozenset((".", "._", *(f".{letter}" for letter in ascii_lowercase)))  # missing values in Stata and SAS
PLACEHOLDERS = frozenset(("?", "na", "n/a", "<na>", "nan", "null")) | FULL_STOPS
WORDS = {"true": 1, "false": 0, "yes": 1, "no": 0}
ENCODING_HINT = "name the file's encoding, as in --encoding cp1252, or save it as UTF-8"
# Errors such as #DIV/0! and #N/A, in any language. The pattern is matched against keys, which are in lower case.
_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/ ]*[!?]|#[^\W\d]/[^\W\d]|#nv|#getting_data|#{3,}|err:\d{3}")
_DATE_LIKE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-\d\d|\d+ days?,? [\d:]+|\d\d?[-/.]\w{1,3}[-/.]\d{2,4}|\d\d?:\d\d)([T :].*)?"
)

Meaning = Fraction | str


@dataclass(frozen=True, eq=False)
class Cells:
    """A column as its distinct texts, and each row's code among them."""

    name: str
    written: list[str]  # the texts as the source has them, with any spaces around them
    codes: Array
    places: Array  # each row's line or row number, for messages
    unit: str = "line"  # what `places` counts: "line" in a file, or "row" in data from Python
    decimal: str | None = None  # the decimal mark, if the user named it
    semicolons: bool = False  # semicolons separate the file's columns, which suggests a decimal comma
    is_text: bool = False  # the user declared the column to be text, whatever the cells look like
    categorical: bool = False  # the source's type is categorical; rules still read its cells as numbers or as missing
    placeholders: frozenset[str] = PLACEHOLDERS  # the keys that stand for a missing value

    @classmethod
    def of(cls, name: str, texts: Any, places: Array, **style: Any) -> "Cells":
        codes, distinct = pd.factorize(np.asarray(texts, dtype=object))
        cells = cls(name, list(distinct), codes, places, **style)
        if "\ufffd" in "".join(cells.texts):
            where = cells.where(["\ufffd" in text for text in cells.texts])
            raise InputError(f"column {name!r} is not UTF-8 text {where}; {ENCODING_HINT}")
        return cells

    @classmethod
    def of_values(cls, name: str, values: Any, **style: Any) -> "Cells":
        """From a list, an array or a series."""
        values = as_pandas(values)
        if np.ndim(values) == 2 and np.shape(values)[1] == 1:
            values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else np.asarray(values)[:, 0]
        if np.ndim(values) != 1:
            raise InputError(f"{name} must be one column; combine several into one first")
        try:
            codes, distinct = pd.factorize(pd.Series(values))
        except TypeError:
            raise InputError(f"{name} must hold one number or text in each row; is a row of another length?") from None
        texts = [str(value) for value in distinct.to_numpy()]
        is_missing = codes < 0
        if is_missing.any():
            codes = np.where(is_missing, len(texts), codes)
            texts.append("")
        return cls(name, texts, codes, np.arange(len(codes)), unit="row", decimal=".", **style)

    @cached_property
    def texts(self) -> list[str]:
        return [text.strip() for text in self.written]

    @property
    def as_text_hint(self) -> str:
        return f"--categories {self.name}" if self.unit == "line" else f"categories=[{self.name!r}]"

    def take(self, keep: Array) -> "Cells":
        """The rows flagged in `keep`, without the texts that no longer occur."""
        if keep.all():
            return self
        codes, used = pd.factorize(self.codes[keep])
        return replace(self, written=[self.written[code] for code in used], codes=codes, places=self.places[keep])

    def rows(self, by_text: Any) -> Array:
        """Expand a flag for each text to a flag for each row."""
        return np.asarray(by_text, dtype=bool)[self.codes]

    def where(self, by_text: Any) -> str:
        """For a message: the first places where the flagged texts occur, with an example."""
        rows = np.flatnonzero(self.rows(by_text))
        return f"at {self.unit} {first_few(self.places[rows])} ({self.texts[self.codes[rows[0]]][:40]!r})"

    @cached_property
    def keys(self) -> list[str]:
        """The key of each text. A text that equals its key is reused, to save memory."""
        return [text if text == keyed else keyed for text, keyed in zip(self.texts, map(key, self.texts), strict=True)]

    def missing(self) -> list[bool]:
        """For each text, whether it is empty, a placeholder or a spreadsheet's error."""
        placeholders = frozenset() if self.is_text else self.placeholders
        return [
            not each or each in placeholders or (each[0] in "#e" and _SPREADSHEET_ERROR.fullmatch(each) is not None)
            for each in self.keys
        ]

    @cached_property
    def ratios(self) -> list[tuple[int, int] | None]:
        """For each text, its numerator and denominator, or None if it is not a number."""
        with about(f"column {self.name!r}"):
            return numerals.ratios(self.texts, self.decimal, self.semicolons)

    @cached_property
    def meanings(self) -> list[Meaning]:
        """For each text, its number, or else its key."""
        if self.is_text:
            return list(self.keys)
        return [Fraction(*ratio) if ratio else each for ratio, each in zip(self.ratios, self.keys, strict=True)]

    def numbers(self, hint: str = "") -> Numbers:
        if None in self.ratios:
            where = self.where([ratio is None for ratio in self.ratios])
            raise InputError(f"column {self.name!r} must hold plain numbers, but does not {where}{hint}")
        with about(f"column {self.name!r}"):
            numerators, denominator = exact.over_one_denominator([ratio for ratio in self.ratios if ratio])
        return Numbers(Input(self.name), numerators[self.codes], denominator)

    def feature_with_gaps(self, absent: Array) -> Feature:
        """The column as a feature, in which the rows flagged in `absent` are missing."""
        return with_missing(self.take(~absent).feature(), absent) if absent.any() else self.feature()

    def feature(self) -> Feature:
        """The column as numbers or as categories.

        A column counts as numeric if at least half of its rows, or of its texts, look like numbers. A stray word among
        numbers is therefore refused, and does not turn the column into categories.
        """
        if self.is_text or self.categorical:
            return self.categories()
        hint = f"; or, if its values are names or bands, give {self.as_text_hint}"
        if None in self.ratios:
            dates = [bool(_DATE_LIKE.fullmatch(text)) for text in self.texts]
            if 2 * sum(dates) > len(dates):
                raise InputError(
                    f"column {self.name!r} holds dates or times {self.where(dates)}, whose order text would lose; "
                    f"give it as the number that the model uses, such as days{hint}"
                )
            pairs = zip(self.ratios, self.texts, strict=True)
            like = np.array([bool(ratio or numerals.NUMBER_LIKE.fullmatch(text)) for ratio, text in pairs])
            if max(like.mean(), like[self.codes].mean()) < 0.5:
                categories = self.categories()
                self.refuse_near_twins(categories.values)
                return categories
        return self.numbers(hint)

    def refuse_near_twins(self, values: Iterable[str]) -> None:
        """Refuse two values that have the same `loose_key`, since one may be a misspelling of the other."""
        first: dict[str, str] = {}
        for value in values:
            other = first.setdefault(loose_key(key(value)), value)
            if other != value:
                raise InputError(
                    f"column {self.name!r} has both {other!r} and {value!r}. If they are one value, spell it one way; "
                    f"if they are two, give {self.as_text_hint}"
                )

    def categories(self) -> Categories:
        """Texts with the same key are one value. It is spelt as the commonest of them, or on a tie the earliest."""
        counts = np.bincount(self.codes, minlength=len(self.texts))
        commonest_first = np.argsort(-counts, kind="stable")
        spelling = {self.keys[code]: self.texts[code] for code in commonest_first[::-1]}  # the last entry wins
        rank = {each: position for position, each in enumerate(sorted(spelling))}
        codes = np.array([rank[each] for each in self.keys])[self.codes]
        return Categories(self.name, tuple(spelling[each] for each in rank), codes)
