"""What the cells of one column mean: numbers, categories, or the 0 and 1 of a rule."""

import operator
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.errors import InputError, first_few, near_matches
from exactaudit.io.files import about
from exactaudit.problem.features import Categories, Feature, Input, Numbers

SPREADSHEET_ERRORS = ("#n/a", "#ref!", "#value!", "#div/0!", "#name?", "#num!", "#null!")
MISSING = frozenset(("", "?", "na", "n/a", "<na>", "nan", "null", *SPREADSHEET_ERRORS))
WORDS = {"true": 1, "false": 0, "yes": 1, "no": 0}
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_NUMBER_LIKE = re.compile(r"[-+−(]?[$€£¥]?\s?[-+−]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[%$€£¥)]?|[-+]?inf(inity)?", re.I)
_DATE_LIKE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\w{1,3}[-/.]\d{2,4}|\d\d?:\d\d)([T :].*)?")
_SPACED = re.compile(r"[-+−]?[1-9]\d{0,2}([ \u00a0\u202f']\d{3})+([.,]\d+)?")
_GROUPED = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d+)?") for mark in ",."}


def key(text: str) -> str:
    """Names and values match whatever their letter case and surrounding spaces."""
    return text.strip().casefold()


@dataclass(frozen=True, eq=False)
class Cells:
    """A column as its distinct texts, and each row's code among them."""

    name: str
    texts: list[str]
    codes: Array
    places: Array  # each row's line or row number, for messages
    unit: str = "line"
    decimal: str | None = None  # the decimal mark, if the user named it
    semicolons: bool = False

    @classmethod
    def of(cls, name: str, texts: Any, places: Array, **style: Any) -> "Cells":
        codes, distinct = pd.factorize(np.asarray(texts, dtype=object))
        cells = cls(name, [text.strip() for text in distinct], codes, places, **style)
        if "\ufffd" in "".join(cells.texts):
            where = cells.where(["\ufffd" in text for text in cells.texts])
            raise InputError(f"column {name!r} is not UTF-8 text {where}; save the file as UTF-8")
        return cells

    def take(self, keep: Array) -> "Cells":
        if keep.all():
            return self
        codes, used = pd.factorize(self.codes[keep])
        return replace(self, texts=[self.texts[code] for code in used], codes=codes, places=self.places[keep])

    def rows(self, by_text: Any) -> Array:
        return np.asarray(by_text, dtype=bool)[self.codes]

    def where(self, by_text: Any) -> str:
        rows = np.flatnonzero(self.rows(by_text))
        return f"at {self.unit} {first_few(self.places[rows])} ({self.texts[self.codes[rows[0]]][:40]!r})"

    @cached_property
    def keys(self) -> list[str]:
        return [text.casefold() for text in self.texts]

    def missing(self, named: str | None = None) -> list[bool]:
        """By text. A value that a rule names is a value, even if it is `NA`."""
        return [each in MISSING and each != named for each in self.keys]

    @cached_property
    def ratios(self) -> list[tuple[int, int] | None]:
        texts, mark = self.texts, self._decimal_mark()
        other = "." if mark == "," else ","
        if re.search(r"\d[ \u00a0\u202f']\d", "|".join(texts)):
            texts = [re.sub(r"[\s']", "", text) if _SPACED.fullmatch(text) else text for text in texts]
        if mark == "," or other in "".join(texts):
            texts = [
                text.replace(other, "").replace(mark, ".")
                if other not in text or _GROUPED[other].fullmatch(text)
                else ""
                for text in texts
            ]
        with about(f"column {self.name!r}"):
            return [exact.ratio(text) for text in texts]

    def _decimal_mark(self) -> str:
        """A mark followed by three digits may also group thousands. Other cells decide, or else the user must."""
        if self.decimal or not (self.semicolons or "," in "".join(self.texts)):
            return self.decimal or "."
        marked = [text for text in self.texts if ("," in text or "." in text) and _NUMBER_LIKE.fullmatch(text)]
        for text in marked:
            last = max(",.", key=text.rfind)
            if text.count(last) > 1:
                return "." if last == "," else ","
            if not _GROUPED[last].fullmatch(text):
                return last
        usual = "," if self.semicolons else "."
        odd = [text for text in marked if usual not in text]
        if odd:
            raise InputError(
                f"column {self.name!r} has {odd[0]!r}, which could have a decimal mark or a thousands mark; "
                "say which mark is decimal with --decimal , or --decimal ."
            )
        return usual

    def numbers(self) -> Numbers:
        if None in self.ratios:
            where = self.where([ratio is None for ratio in self.ratios])
            raise InputError(f"column {self.name!r} must hold plain numbers, but does not {where}")
        with about(f"column {self.name!r}"):
            numerators, denominator = exact.over_one_denominator([ratio for ratio in self.ratios if ratio])
        padded = {
            int(numerators[code]): text
            for code, text in enumerate(self.texts)
            if text[0] == "0" and text[1:2].isdigit()
        }
        return Numbers(Input(self.name), numerators[self.codes], denominator, padded)

    def feature(self) -> Feature:
        """Numbers if at least half of the rows, or of the values, look like numbers, so a stray word is refused."""
        if None in self.ratios:
            if 2 * sum(dates := [bool(_DATE_LIKE.fullmatch(text)) for text in self.texts]) > len(dates):
                raise InputError(
                    f"column {self.name!r} holds dates or times {self.where(dates)}, whose order text would lose; "
                    "give it as the number that the model uses, such as days"
                )
            like = np.array(
                [bool(r or _NUMBER_LIKE.fullmatch(t)) for r, t in zip(self.ratios, self.texts, strict=True)]
            )
            if max(like.mean(), like[self.codes].mean()) < 0.5:
                return self.categories()
        return self.numbers()

    def categories(self) -> Categories:
        """Spellings that differ in letter case are one value, under the commonest of them."""
        by_use = np.argsort(np.bincount(self.codes, minlength=len(self.texts))[::-1], kind="stable")
        spelling = {self.keys[-1 - place]: self.texts[-1 - place] for place in by_use}
        rank = {each: position for position, each in enumerate(sorted(spelling))}
        codes = np.array([rank[each] for each in self.keys])[self.codes]
        return Categories(self.name, tuple(spelling[each] for each in rank), codes)

    def flags(self, takes_rule: bool = True) -> Array:
        """The column read as 0/1, −1/+1, true/false or yes/no."""
        values = [
            Fraction(*ratio) if ratio else WORDS.get(word) for ratio, word in zip(self.ratios, self.keys, strict=True)
        ]
        zero = 0 if 0 in values else -1
        if any(wrong := [value not in (zero, 1) for value in values]):
            text = self.texts[wrong.index(True)]
            rule = f"{self.name}>=0.5" if self.ratios[wrong.index(True)] else f"{self.name}={text[:40]}"
            raise InputError(
                f"column {self.name!r} is not 0/1, −1/+1, true/false or yes/no {self.where(wrong)}"
                + f". Scores and other values need a rule, such as '{rule}'" * takes_rule
            )
        return self.rows([value == 1 for value in values])

    def equal_to(self, value: str) -> Array:
        found = [each == key(value) for each in self.keys]
        if (number := self._number(value)) is not None:
            found = [
                same or (r is not None and Fraction(*r) == number) for same, r in zip(found, self.ratios, strict=True)
            ]
        if not any(found):
            raise InputError(f"column {self.name!r} has no value {value.strip()!r}; {near_matches(value, self.texts)}")
        return self.rows(found)

    def compared(self, sign: str, value: str) -> Array:
        if (number := self._number(value)) is None:
            raise InputError(f"the rule on {self.name!r} must compare with a plain number, not {value.strip()!r}")
        column = self.numbers()
        side = column.at_least(number).astype(int) - column.at_most(number)
        return np.asarray(COMPARISONS[sign](side, 0))

    def _number(self, text: str) -> Fraction | None:
        if "," in text and not _GROUPED[","].fullmatch(text.strip()):
            text = text.replace(",", ".")
        return Fraction(*ratio) if (ratio := exact.ratio(text)) else None
