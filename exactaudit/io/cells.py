"""What the cells of one column mean: numbers, categories, or nothing."""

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
_SPREADSHEET_ERROR = re.compile(
    r"#[¡¿]?[^\W\d][\w/ ]*[!?]|#[^\W\d]/[^\W\d]|#nv|#getting_data|#{3,}|err:\d{3}"
)  # in any language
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
    unit: str = "line"
    decimal: str | None = None  # the decimal mark, if the user named it
    semicolons: bool = False
    is_text: bool = False  # the user said so, whatever the cells look like
    categorical: bool = False  # its type says so, which settles only what it is as a feature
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
        texts = [str(value) for value in distinct.to_numpy()] + [""] * bool((codes < 0).any())
        return cls(name, texts, codes % max(1, len(texts)), np.arange(len(codes)), "row", ".", **style)

    @cached_property
    def texts(self) -> list[str]:
        return [text.strip() for text in self.written]

    @property
    def as_text_hint(self) -> str:
        return f"--categories {self.name}" if self.unit == "line" else f"categories=[{self.name!r}]"

    def take(self, keep: Array) -> "Cells":
        if keep.all():
            return self
        codes, used = pd.factorize(self.codes[keep])
        return replace(self, written=[self.written[code] for code in used], codes=codes, places=self.places[keep])

    def rows(self, by_text: Any) -> Array:
        return np.asarray(by_text, dtype=bool)[self.codes]

    def where(self, by_text: Any) -> str:
        rows = np.flatnonzero(self.rows(by_text))
        return f"at {self.unit} {first_few(self.places[rows])} ({self.texts[self.codes[rows[0]]][:40]!r})"

    @cached_property
    def keys(self) -> list[str]:
        return [text if text == (keyed := key(text)) else keyed for text in self.texts]  # sharing spares memory

    def missing(self) -> list[bool]:
        """By text."""
        placeholders = frozenset() if self.is_text else self.placeholders
        return [
            not each or each in placeholders or (each[0] in "#e" and _SPREADSHEET_ERROR.fullmatch(each) is not None)
            for each in self.keys
        ]

    @cached_property
    def ratios(self) -> list[tuple[int, int] | None]:
        with about(f"column {self.name!r}"):
            return numerals.ratios(self.texts, self.decimal, self.semicolons)

    @cached_property
    def meanings(self) -> list[Meaning]:
        """By text: its number, or else its key."""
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
        """The feature of the other rows, with these marked as missing."""
        return with_missing(self.take(~absent).feature(), absent) if absent.any() else self.feature()

    def feature(self) -> Feature:
        """Numbers if at least half of the rows, or of the values, look like numbers, so a stray word is refused."""
        if self.is_text or self.categorical:
            return self.categories()
        hint = f"; or, if its values are names or bands, give {self.as_text_hint}"
        if None in self.ratios:
            if 2 * sum(dates := [bool(_DATE_LIKE.fullmatch(text)) for text in self.texts]) > len(dates):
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
        first: dict[str, str] = {}
        for value in values:
            if (other := first.setdefault(loose_key(key(value)), value)) != value:
                raise InputError(
                    f"column {self.name!r} has both {other!r} and {value!r}. If they are one value, spell it one way; "
                    f"if they are two, give {self.as_text_hint}"
                )

    def categories(self) -> Categories:
        """Spellings with one key are one value, under the commonest of them."""
        by_use = np.argsort(np.bincount(self.codes, minlength=len(self.texts))[::-1], kind="stable")
        spelling = {self.keys[-1 - place]: self.texts[-1 - place] for place in by_use}
        rank = {each: position for position, each in enumerate(sorted(spelling))}
        codes = np.array([rank[each] for each in self.keys])[self.codes]
        return Categories(self.name, tuple(spelling[each] for each in rank), codes)
