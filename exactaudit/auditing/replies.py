"""What a black box gives back, as the labels 0 and 1."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.errors import BlackBoxError
from exactaudit.frames import as_pandas
from exactaudit.io.cells import Cells
from exactaudit.io.labels import POSITIVE_HINT, LabelReader


class Reading(NamedTuple):
    """How replies are read: as labels, of which `pos_label` may name the positive one, or as scores."""

    pos_label: Any = None
    cutoff: Fraction | None = None  # the label is 1 from this score upward

    @classmethod
    def of(cls, pos_label: Any, cutoff: Any) -> "Reading":
        return cls(pos_label, None if cutoff is None else exact.intended(cutoff, "cutoff"))

    @property
    def outcome(self) -> str:
        """What the label 1 stands for, in words."""
        if self.cutoff is not None:
            label = "" if self.pos_label is None else f" for {str(self.pos_label)!r}"
            return f"the model's score{label} is {exact.decimal_text(self.cutoff)} or more"
        if self.pos_label is not None:
            return f"the model answers {str(self.pos_label)!r}"
        return "the model answers 1, true or yes"


class Replies:
    """Reads one black box's labels, over all its replies."""

    def __init__(self, source: str, reading: Reading) -> None:
        self.source = source
        self.reading = reading
        self._read_labels = LabelReader(reading.pos_label)

    def __call__(self, reply: Any, count: int) -> Array:
        is_flags = isinstance(reply, np.ndarray) and reply.dtype == bool and reply.shape == (count,)
        if is_flags and self.reading == Reading():
            return reply
        try:
            cells = Cells.of_values("the label", reply if np.ndim(as_pandas(reply)) else np.reshape(reply, 1))
            if len(cells.codes) != count:
                raise ValueError(f"{len(cells.codes):,} labels came for {count:,} rows")
            return self.of_cells(cells)
        except ValueError as error:
            cause = str(error).replace("column 'the label'", "the reply").replace("'the label'", "the reply")
            wanted = "0/1 label" if self.reading.cutoff is None else "score"
            raise BlackBoxError(f"{self.source} must give one {wanted} for each row, but {cause}") from None

    def of_cells(self, cells: Cells) -> Array:
        if self.reading.cutoff is not None:
            return cells.numbers().at_least(self.reading.cutoff)
        return self._read_labels(cells, f"{POSITIVE_HINT}; for scores, give --cutoff")
