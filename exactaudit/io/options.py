"""The flags that say how to read a data table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Names = str | Sequence[str]


@dataclass(frozen=True)
class TableOptions:
    """Each field is the command-line flag of the same name, and `pos_label` is --positive."""

    group: str | None = None
    versus: str | None = None
    by: Names | None = None
    features: Names | None = None
    exclude: Names | None = None
    categories: Names | None = None
    models: Names | None = None
    label: str | None = None
    weight: str | None = None
    answers: str | None = None
    predictions: str | None = None
    pos_label: Any = None
    no_header: bool = False
    drop_missing: bool = False
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
