"""The flags that say how to read a data table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from exactaudit.errors import InputError

Names = str | Sequence[str]


@dataclass(frozen=True)
class TableOptions:
    """Each field is the command-line flag of the same name, and `pos_label` is --positive."""

    group: str | None = None
    versus: str | None = None
    by: Names | None = None
    where: Names | None = None
    features: Names | None = None
    exclude: Names | None = None
    categories: Names | None = None
    as_written: Names | None = None
    as_parsed: Names | None = None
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

    def refuse_unused_pos_label(self) -> None:
        """Refuse a `pos_label` that no column uses. Call this only where there is no black box, which also uses it."""
        if self.pos_label is not None and not (self.label or self.answers or self.models or self.predictions):
            raise InputError(
                "--positive (pos_label) says how to read the columns of --label, --answers or --models, and none is "
                "given. For the labels of a black box, give it to the audit"
            )
