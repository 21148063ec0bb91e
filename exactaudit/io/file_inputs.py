"""A table's feature columns as a black box gets them: the user's own cells, not the values tidied for a class.

A file does not say how it was read when the model was fitted. Most columns come out alike under any sensible reading.
For the others, the user must choose between the text as it is written and the values as we parse them.
"""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.errors import InputError
from exactaudit.io.cells import Cells

Spelling = Literal["written", "parsed"]

_LEADING_ZERO = re.compile(r"0\d")
_WHOLE = re.compile(r"[-+]?\d+")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?")  # as a workbook's dates are shown here
# `read_csv` takes these as missing, even where they are values to us.
_MISSING_TO_PANDAS = frozenset(("None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"))


@dataclass(frozen=True, eq=False)
class FileColumn:
    """One feature column, restricted to the pool's rows. Its lists have one entry for each distinct text in `cells`."""

    cells: Cells
    spelling: Spelling | None = None  # the user's choice
    typed: pd.Series | None = None  # the values, if the file has types of its own
    stands_for_codes: bool = False  # the cells are Stata's value labels, and `typed` holds the numbers behind them

    @property
    def name(self) -> str:
        return self.cells.name

    def for_model(self) -> Any:
        """The values for a data frame. If a model could tell the two spellings apart, the user must have chosen one."""
        doubt = self._ambiguity() if self.spelling is None else None
        if doubt:
            raise InputError(
                f"column {self.name!r} {doubt}, and a model knows only the form that it was fitted on. "
                f"Give --as-written {self.name} if that is the text exactly as the file shows it, or "
                f"--as-parsed {self.name} if it is trimmed, with numbers and dates parsed and missing values as NaN"
            )
        if self.spelling == "written":
            return np.array([text or np.nan for text in self.cells.written], object)[self.cells.codes]
        if self.typed is not None and (self.spelling is None or self.stands_for_codes):
            return self.typed.array
        return self._parsed[self.cells.codes]

    def for_csv(self, rows: Array) -> list[str]:
        """A program parses text itself, so it gets the cells as written. Only numbers lose their local notation."""
        if self.spelling == "parsed" and self.stands_for_codes:
            assert self.typed is not None
            return ["" if pd.isna(code) else f"{code:.15g}" for code in self.typed.iloc[rows]]
        return [self._csv_text(code) for code in self.cells.codes[rows].tolist()]

    def _csv_text(self, code: int) -> str:
        written, text = self.cells.written[code], self.cells.texts[code]
        number = self._numbers[code] if self._numbers else None
        if self.spelling == "parsed":
            if self._missing[code]:
                return ""
            return text if number is None else exact.decimal_text(number)
        if number is None or self.spelling == "written" or self.cells.is_text:
            return written
        is_plain = _PLAIN_NUMBER.fullmatch(text) and Fraction(text) == number
        return written if is_plain else exact.decimal_text(number)

    @property
    def is_numeric(self) -> bool:
        return self._numbers is not None

    def _ambiguity(self) -> str | None:
        """Why two sensible readings of the column differ, if they do."""
        cells = self.cells
        if self.stands_for_codes:
            return f"has value labels such as {cells.texts[0]!r} in place of its codes"
        if self.typed is not None:
            return None
        if self._numbers is not None:
            if padded := [text for text in cells.texts if _LEADING_ZERO.match(text)]:
                return f"has {padded[0]}, which may be a code or a number"
            return "is given as categories but holds numbers" if cells.is_text else None
        if self._is_timestamps:
            return "holds dates, which may be text or timestamps"
        if spaced := [each for each, text in zip(cells.written, cells.texts, strict=True) if each != text]:
            return f"has spaces around {spaced[0]!r}"
        if placeholders := [text for text, missing in zip(cells.texts, self._missing, strict=True) if text and missing]:
            return f"has {placeholders[0]!r}, which may be a value or a missing one"
        if cells.is_text and self._is_boolean:
            return "is given as categories but holds true and false"
        return None

    @cached_property
    def _numbers(self) -> list[Fraction | None] | None:
        """The number of each text, or None where it is missing. The whole is None if some text is neither."""
        absent = replace(self.cells, is_text=False).missing()
        try:
            ratios = self.cells.ratios
        except InputError:  # text that only looks like numbers
            return None
        if not all(ratio or missing for ratio, missing in zip(ratios, absent, strict=True)):
            return None
        return [Fraction(*ratio) if ratio else None for ratio in ratios]

    @cached_property
    def _missing(self) -> list[bool]:
        if self._numbers is not None:
            return [number is None for number in self._numbers]
        pairs = zip(self.cells.missing(), self.cells.texts, strict=True)
        return [missing or text in _MISSING_TO_PANDAS for missing, text in pairs]

    @property
    def _is_boolean(self) -> bool:
        return set(self.cells.keys) <= {"true", "false", ""}

    @property
    def _is_timestamps(self) -> bool:
        return all(_TIMESTAMP.fullmatch(text) for text in self.cells.texts if text)

    @property
    def _parsed(self) -> Array:
        """The value of each text, with the type that `pandas.read_csv` would give the column."""
        cells = self.cells
        if self._numbers is not None:
            if all(map(_WHOLE.fullmatch, cells.texts)):
                return exact.integers([int(text) for text in cells.texts])
            return np.array([np.nan if number is None else float(number) for number in self._numbers])
        if self._is_timestamps:
            return pd.to_datetime(cells.texts, format="ISO8601", errors="coerce").to_numpy()
        values: list[Any] = [each == "true" for each in cells.keys] if self._is_boolean else cells.texts
        if self._is_boolean and not any(self._missing):
            return np.array(values)
        return np.array([np.nan if gone else each for each, gone in zip(values, self._missing, strict=True)], object)


@dataclass(frozen=True, eq=False)
class FileInputs:
    """What `Pool.original` holds for a pool that was read from a data table."""

    columns: tuple[FileColumn, ...]
    order_is_stated: bool  # the user named each column, and did not leave some to `--exclude` or a `*`
