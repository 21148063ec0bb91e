"""The wrapper, which needs no more of the class inside it than any class gives."""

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

RECENT, DRAWN = 4, 3  # sets of exceptions that a sample tries: those of the latest witnesses, and random ones


@dataclass(frozen=True)
class Excepted(Classifier):
    """A model with its label flipped at some points, and on any new row that equals one of them."""

    model: Classifier
    flipped: Points
    places: tuple[int, ...]  # in the pool, for a class with no features
    rows: tuple[int, ...]

    def labels(self, points: Points) -> Array:
        labels = self.model.labels(points).copy()
        for number, place in enumerate(self.places):
            pairs = zip(points.columns, self.flipped.row(number), strict=True)
            tests = [column.at_least(value) & column.at_most(value) for column, value in pairs]
            labels[np.all(tests, axis=0) if tests else place] ^= True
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
        self.inner, self.most, self._row_of_point = inner, min(exceptions, inner.size), row_of_point
        self._rows: Array | None = None  # the inner class's list, once there is one
        self._hints: dict[int, tuple[int, ...]] = {}  # by a labeling's hash, the exceptions that it was made with
        self._recent: deque[int] = deque(maxlen=RECENT)

    def _model(self, model: Classifier, exceptions: int) -> Classifier:
        places = np.array(list(bits.members(exceptions)), np.int64)
        flipped, rows = Points.of(self.points.columns, places), self._row_of_point[places]
        return Excepted(self.points.inputs, model, flipped, tuple(places.tolist()), tuple(rows.tolist()))

    def _key(self, labeling: int) -> int:
        """Python's own hash is the same for two points that lie 61 apart."""
        return zlib.crc32(labeling.to_bytes(-(-self.size // 8)))

    def _note(self, labeling: int, exceptions: int) -> None:
        self._hints[self._key(labeling)] = tuple(bits.members(exceptions))

    def _found(self, labeling: int, exceptions: int) -> None:
        self._note(labeling, exceptions)
        if exceptions not in self._recent:
            self._recent.append(exceptions)

    def fit(self, labeling: int) -> Classifier | None:
        self.inner.deadline = self.deadline
        if self._rows is not None:
            spend(3 * self._rows.size)
            distances = np.bitwise_count(self._rows ^ bits.rows_of([labeling], self.size)).sum(axis=1)
            nearest = bits.row_mask(self._rows[distances.argmin()])
            return (
                self._model(self.inner.witness(nearest), nearest ^ labeling) if distances.min() <= self.most else None
            )
        if model := self._hinted(labeling):
            return model
        solver, answers = Solver(), Answers.on(labeling, (1 << self.size) - 1)
        optimizer = self.optimizer(solver) or EncodedOptimizer(self, solver)
        found = any_fitting(optimizer.maximize, answers, self.size, self.deadline)
        return None if found is None else self._models.get(labeling) or self._hinted(labeling)

    def _hinted(self, labeling: int) -> Classifier | None:
        exceptions = bits.mask_of(self._hints.get(self._key(labeling), ()))
        model = self.inner.model_of(labeling ^ exceptions)
        return model and self._model(model, exceptions)

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        if answers.asked or self._ball(limit.bit_length()) > limit:
            return None
        if (members := self.inner.labelings_that_fit(answers, limit, deadline)) is None:
            return None
        rows = bits.packed(members, self.size)
        self._rows, old = rows, 0
        flips = bits.rows_of([1 << point for point in range(self.size)], self.size)
        for _ in range(self.most):
            newest, old = rows[old:], len(rows)
            for start in range(0, len(newest), step := max(1, min(limit, 300_000 + len(rows)) // self.size)):
                deadline.check()
                rows = np.vstack((rows, (newest[start : start + step, None] ^ flips).reshape(-1, rows.shape[1])))
                spend(100 * rows.size)
                if len(rows := rows[bits.first_of_each(rows)]) > limit:
                    return None
        return bits.PackedMasks(rows)

    def _ball(self, radius: int) -> int:
        """The labelings near one hypothesis, with at most so many exceptions."""
        return sum(math.comb(self.size, count) for count in range(min(self.most, radius) + 1))

    def log_size(self) -> float:
        return min(self.size, self.inner.log_size() + self.most * math.log2(self.size + 1))

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """The inner class's model with no answers, and a second label for each point."""
        inner = self.inner.encode(Answers(), solver, deadline)
        model = inner.model
        labels, flips = model.variables(self.size), model.variables(self.size)
        for own, label, flip in zip(inner.labels, labels, flips, strict=True):
            model.add({flip: 1, own: 1, label: -1}, low=0)
            model.add({flip: 1, own: -1, label: 1}, low=0)
        model.add(dict.fromkeys(flips, 1), high=self.most)

        def decode(values: Sequence[int]) -> Classifier | None:
            own, labeling = (bits.from_flags([values[each] for each in part]) for part in (inner.labels, labels))
            found = inner.decode(values) if inner.decode else self.inner.fit(own)
            return found and self._model(found, own ^ labeling)

        return Encoding(model, labels, decode, inner.cut)

    def optimizer(self, solver: Solver) -> Optimizer | None:
        inner = self.inner.optimizer(solver)
        return inner and NearOptimizer(inner, self.most, self._found)

    def sample(self, answers: Answers, count: int, rng: np.random.Generator) -> Array:
        return self._excepting(answers, count, rng, lambda own, some: self.inner.sample(own, some, rng))

    def contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        return self._excepting(
            answers, count, rng, lambda own, some: self.inner.contenders(objective, own, some, rng, deadline)
        )

    def _excepting(
        self, answers: Answers, count: int, rng: np.random.Generator, draw: Callable[[Answers, int], Array]
    ) -> Array:
        """The inner class's samples, under the answers with a few sets of them flipped."""
        asked = list(bits.members(answers.asked))
        drawn = (bits.mask_of(rng.permutation(asked)[: rng.integers(self.most) + 1].tolist()) for _ in range(DRAWN))
        sets, parts = list(dict.fromkeys(each & answers.asked for each in (0, *self._recent, *drawn))), []
        for exceptions in sets:
            own = Answers(answers.ones ^ exceptions, answers.zeros ^ exceptions)
            parts.append(draw(own, -(-count // len(sets))) ^ bits.to_flags(exceptions, self.size))
            for labeling in bits.row_masks(bits.pack(parts[-1])) if exceptions else ():
                self._note(labeling, exceptions)
        return np.vstack(parts)
