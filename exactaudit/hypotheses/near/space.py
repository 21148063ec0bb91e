"""A class with exceptions, on the points of one pool. It uses the inner class only through the `Space` protocol."""

import math
import zlib
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.errors import first_few
from exactaudit.hypotheses.near.optimizer import NearOptimizer
from exactaudit.milp import Solver
from exactaudit.problem.encoded import EncodedOptimizer
from exactaudit.problem.features import Points
from exactaudit.problem.objective import Answers, Objective, Optimizer, any_fitting
from exactaudit.problem.protocol import Classifier, Encoding, Space

# A sample is shared among several sets of exceptions. More sets vary it more, and each costs a call to the inner class.
RECENT = 4  # sets taken from the latest witnesses
DRAWN = 3  # sets drawn at random


@dataclass(frozen=True)
class Excepted(Classifier):
    """A model with its label flipped at some points, and on any new row that equals one of them."""

    model: Classifier
    flipped: Points
    places: tuple[int, ...]  # the indices of the flipped points, which identify them if the class has no features
    rows: tuple[int, ...]  # a row of the pool for each flipped point

    def labels(self, points: Points) -> Array:
        labels = self.model.labels(points).copy()
        for number, place in enumerate(self.places):
            pairs = zip(points.columns, self.flipped.row(number), strict=True)
            tests = [column.at_least(value) & column.at_most(value) for column, value in pairs]
            matching = np.all(tests, axis=0) if tests else place
            labels[matching] ^= True
        return labels

    def predict(self, X: object) -> Array:
        return super().predict(X) if self.inputs else self.model.predict(X)

    def to_json(self) -> Any:
        return [self.model.to_json(), list(self.rows)]

    def __str__(self) -> str:
        where = self.flipped if self.inputs else f"the point of row {first_few(self.rows, 8)}"
        return f"{self.model}, but flipped at {where}" if self.places else str(self.model)


class NearSpace(Space):
    def __init__(self, inner: Space, exceptions: int, row_of_point: Array) -> None:
        super().__init__(inner.points)
        self.inner = inner
        self.max_exceptions = min(exceptions, inner.size)
        self._row_of_point = row_of_point
        self._inner_rows: Array | None = None  # the inner class's labelings as rows of words, once it is enumerated
        self._hints: dict[int, tuple[int, ...]] = {}  # by a labeling's hash, the exceptions that it was made with
        self._recent: deque[int] = deque(maxlen=RECENT)  # the exceptions of the latest witnesses

    def _model(self, model: Classifier, exceptions: int) -> Classifier:
        places = np.array(list(bits.members(exceptions)), np.int64)
        flipped = Points.of(self.points.columns, places)
        rows = self._row_of_point[places]
        return Excepted(self.points.inputs, model, flipped, tuple(places.tolist()), tuple(rows.tolist()))

    def _key(self, labeling: int) -> int:
        """A hash of a labeling. Python's own is modulo 2^61 − 1, and so confuses points that are 61 apart."""
        return zlib.crc32(labeling.to_bytes((self.size + 7) // 8))

    def _store_hint(self, labeling: int, exceptions: int) -> None:
        self._hints[self._key(labeling)] = tuple(bits.members(exceptions))

    def _on_witness(self, labeling: int, exceptions: int) -> None:
        self._store_hint(labeling, exceptions)
        if exceptions not in self._recent:
            self._recent.append(exceptions)

    def fit(self, labeling: int) -> Classifier | None:
        """Use the inner class's list if there is one. Otherwise try the stored hint, and then solve for a model."""
        self.inner.deadline = self.deadline
        if self._inner_rows is not None:
            return self._fit_nearest(labeling, self._inner_rows)
        if model := self._fit_from_hint(labeling):
            return model
        solver = Solver()
        optimizer = self.optimizer(solver) or EncodedOptimizer(self, solver)
        answers = Answers.on(labeling, (1 << self.size) - 1)
        if any_fitting(optimizer.maximize, answers, self.size, self.deadline) is None:
            return None
        return self._models.get(labeling) or self._fit_from_hint(labeling)  # the solve has left a model or a hint

    def _fit_nearest(self, labeling: int, inner_rows: Array) -> Classifier | None:
        spend(3 * inner_rows.size)
        distances = np.bitwise_count(inner_rows ^ bits.rows_of([labeling], self.size)).sum(axis=1)
        if distances.min() > self.max_exceptions:
            return None
        nearest = bits.row_mask(inner_rows[distances.argmin()])
        return self._model(self.inner.witness(nearest), nearest ^ labeling)

    def _fit_from_hint(self, labeling: int) -> Classifier | None:
        """The inner class checks the hint, so a hash collision cannot give a wrong model."""
        exceptions = bits.mask_of(self._hints.get(self._key(labeling), ()))
        model = self.inner.model_of(labeling ^ exceptions)
        return model and self._model(model, exceptions)

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        """Enumerate the whole class breadth first: each round flips one more point of the last round's labelings."""
        if answers.asked or self._ball_size(limit.bit_length()) > limit:
            return None
        if (members := self.inner.labelings_that_fit(answers, limit, deadline)) is None:
            return None
        rows = bits.packed(members, self.size)
        self._inner_rows = rows
        flips = bits.rows_of([1 << point for point in range(self.size)], self.size)
        expanded = 0  # the rows before this one already have their neighbours in the list
        for _ in range(self.max_exceptions):
            newest = rows[expanded:]
            expanded = len(rows)
            batch = max(1, min(limit, 300_000 + len(rows)) // self.size)
            for start in range(0, len(newest), batch):
                deadline.check()
                neighbours = newest[start : start + batch, None] ^ flips
                rows = np.vstack((rows, neighbours.reshape(-1, rows.shape[1])))
                spend(100 * rows.size)
                rows = rows[bits.first_of_each(rows)]
                if len(rows) > limit:
                    return None
        return bits.PackedMasks(rows)

    def _ball_size(self, radius: int) -> int:
        """How many labelings one inner hypothesis gives with at most `radius` of the allowed exceptions."""
        return sum(math.comb(self.size, count) for count in range(min(self.max_exceptions, radius) + 1))

    def log_size(self) -> float:
        return min(self.size, self.inner.log_size() + self.max_exceptions * math.log2(self.size + 1))

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """The inner class's MILP without the answers, plus a final label and a flip indicator for each point."""
        inner = self.inner.encode(Answers(), solver, deadline)
        model = inner.model
        labels = model.variables(self.size)
        flips = model.variables(self.size)
        for own, label, flip in zip(inner.labels, labels, flips, strict=True):  # flip ≥ |label − own|
            model.add({flip: 1, own: 1, label: -1}, low=0)
            model.add({flip: 1, own: -1, label: 1}, low=0)
        model.add(dict.fromkeys(flips, 1), high=self.max_exceptions)

        def decode(values: Sequence[int]) -> Classifier | None:
            own = bits.from_flags([values[variable] for variable in inner.labels])
            labeling = bits.from_flags([values[variable] for variable in labels])
            found = inner.decode(values) if inner.decode else self.inner.fit(own)
            return found and self._model(found, own ^ labeling)

        return Encoding(model, labels, decode, inner.cut)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        inner = self.inner.optimizer(solver)
        return inner and NearOptimizer(inner, self.max_exceptions, self._on_witness)

    def sample(self, answers: Answers, count: int, rng: np.random.Generator) -> Array:
        return self._draw_with_exceptions(answers, count, rng, lambda own, some: self.inner.sample(own, some, rng))

    def contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        return self._draw_with_exceptions(
            answers, count, rng, lambda own, some: self.inner.contenders(objective, own, some, rng, deadline)
        )

    def _draw_with_exceptions(
        self, answers: Answers, count: int, rng: np.random.Generator, draw: Callable[[Answers, int], Array]
    ) -> Array:
        """[hypothesis, point] about `count` labelings that fit the answers, with exceptions only on answered points.

        For each of a few sets of exceptions, `draw` gives inner hypotheses that fit the answers with that set flipped.
        """
        asked = list(bits.members(answers.asked))
        candidates = [0, *self._recent]
        for _ in range(DRAWN):
            shuffled = rng.permutation(asked)
            size = rng.integers(self.max_exceptions) + 1
            candidates.append(bits.mask_of(shuffled[:size].tolist()))
        exception_sets = list(dict.fromkeys(each & answers.asked for each in candidates))
        count_per_set = math.ceil(count / len(exception_sets))
        parts = []
        for exceptions in exception_sets:
            inner_answers = Answers(answers.ones ^ exceptions, answers.zeros ^ exceptions)
            labels = draw(inner_answers, count_per_set) ^ bits.to_flags(exceptions, self.size)
            parts.append(labels)
            if exceptions:
                for labeling in bits.row_masks(bits.pack(labels)):
                    self._store_hint(labeling, exceptions)
        return np.vstack(parts)
