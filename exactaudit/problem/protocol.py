"""The protocol that every hypothesis class meets, built-in or not. docs/architecture.md has an example."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from exactaudit import bits, limits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline
from exactaudit.errors import Fault, InputError, TooLarge
from exactaudit.milp import Model, Solver
from exactaudit.problem.features import Input, Numbers, Points, merge_rows
from exactaudit.problem.labelings import Labelings
from exactaudit.problem.objective import Answers, Objective, Optimizer
from exactaudit.problem.pool import Pool


@dataclass(frozen=True)
class Classifier(ABC):
    """A hypothesis as a model that a person can read (`str`) and that can predict."""

    inputs: tuple[Input, ...]

    @abstractmethod
    def labels(self, points: Points) -> Array:
        """The label of each point as a boolean, in exact arithmetic."""

    def to_json(self) -> Any:
        """The model in the form that a certificate holds. Only the built-in classes need this."""
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        """Label new rows: a data frame with the pool's column names, or a matrix with one column for each input."""
        from exactaudit.problem.new_rows import points_of

        return self.labels(points_of(X, self.inputs)).astype(np.int64)


@dataclass
class Encoding:
    """A MILP whose solutions, read on the label variables, include every labeling of the class that fits the answers.

    `decode` turns a solution into a model of the class; without it, `Space.fit` does. A relaxation has `cut`, which
    is called on a solution that is no hypothesis and adds constraints that exclude it but no hypothesis.
    """

    model: Model
    labels: Sequence[int]
    decode: Callable[[Sequence[int]], Classifier | None] | None = None
    cut: Callable[[Sequence[int]], None] | None = None
    selectors: dict[int, int] | None = None  # for an enumerated class, each labeling's variable


# Labels that no hypothesis gives, as (point, multiplier). The label is 1 if the multiplier is positive, and else 0.
Cut = tuple[tuple[int, int], ...]


class Leaf(NamedTuple):
    """A leaf of a branching proof. Each cut has the multiplier weight / unit. docs/certificates.md has the rule."""

    unit: int
    weights: list[tuple[Cut, int]]


class PartialOrder(NamedTuple):
    """An order on the points, in which a point is above another if it is at least as high in every coordinate."""

    coordinates: Array  # [point, coordinate]
    decided: Array  # [label, point, word] the points at or below this one for the label 0, and at or above it for 1

    def forced(self, answers: Answers) -> Answers:
        """The answers, together with all the labels that they imply."""
        zeros, ones = (
            bits.row_mask(np.bitwise_or.reduce(self.decided[label, list(bits.members(points))], axis=0))
            for label, points in enumerate((answers.zeros, answers.ones))
        )
        return Answers(ones, zeros)


class Space(ABC):
    """A class on the points of one pool. Give it `fit`, and at least one of `labelings` and `encode`."""

    has_complements = False  # whether flipping all the labels of a hypothesis always gives another
    enumerates_millions = False  # whether `labelings_that_fit` takes under a microsecond and few bytes for each

    def __init__(self, points: Points) -> None:
        self.points = points
        self.size = points.size
        self.deadline = Deadline()  # for `fit`, where that can be slow
        self._models: dict[int, Classifier] = {}

    @abstractmethod
    def fit(self, labeling: int) -> Classifier | None:
        """A model of the class that labels the points so, or None if there is none."""

    def labelings(self) -> Iterable[int] | None:
        """Every labeling of the class, in any order and with any repeats."""
        return None

    def labelings_that_fit(self, answers: Answers, limit: int, deadline: Deadline) -> Collection[int] | None:
        """Enumerate the version space of these answers: every labeling that fits them, each once.

        Return None if there are more than `limit`, or if this class has no quick way to enumerate that version space.
        The program enumerates through this method alone, and both bounds on Cost depend on a complete result.
        The default enumerates the whole class from `labelings`, and declines once there are answers.
        """
        labelings = None if answers.asked else self.labelings()
        if labelings is None:
            return None
        found: dict[int, None] = {}
        for labeling in labelings:
            deadline.check()
            found[labeling] = None
            if len(found) > limit:
                return None
        return bits.PackedMasks(bits.rows_of(list(found), self.size))

    def encode(self, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
        """The class as a MILP; the caller fixes the answers. By default, one selector for each listed labeling."""
        labelings = self.labelings_that_fit(Answers(), self.listing_limit(), deadline)
        if labelings is None:
            raise TooLarge("this class has no MILP encoding and cannot be listed; give its Space an `encode`")
        rows = bits.packed(labelings, self.size)
        rows = rows[answers.admit_rows(rows)]
        model = Model(deadline)
        labels = model.variables(self.size)
        selectors = model.variables(len(rows))
        model.add(dict.fromkeys(selectors, 1), low=1, high=1)
        for label, column in zip(labels, bits.unpack(rows, self.size).T, strict=True):
            model.add({label: -1, **{selectors[row]: 1 for row in np.flatnonzero(column)}}, low=0, high=0)
        return Encoding(model, labels, selectors=dict(zip(map(bits.row_mask, rows), selectors, strict=True)))

    def optimizer(self, solver: Solver) -> Optimizer | None:
        """An optimiser to use in place of the plain solve of `encode`."""
        return None

    def sample(self, answers: Answers, count: int, rng: np.random.Generator) -> Array:
        """[sample, point] labels of up to `count` typical hypotheses that fit the answers, to guide auditors."""
        return np.zeros((0, self.size), bool)

    def contenders(
        self, objective: Objective, answers: Answers, count: int, rng: np.random.Generator, deadline: Deadline
    ) -> Array:
        """[sample, point] labels of about `count` varied hypotheses that fit and score well, to plan strategies on."""
        return self.sample(answers, count, rng)

    def optimal_checklist(self, objective: Objective, answers: Answers, tolerance: int) -> tuple[list[int], int] | None:
        """If Cost has a closed form for one gap: points to ask in turn, and after how many 1s to stop."""
        return None

    def needs_proofs(self) -> bool:
        """Whether the class implements `proof`, and is too large for the verifier to enumerate."""
        return False

    def proof(self, objective: Objective, answers: Answers, most: int, deadline: Deadline) -> list[int | Leaf] | None:
        """A branching tree in preorder that proves objective ≤ most on the version space. None if that is false."""
        raise NotImplementedError

    def directions(self) -> Array | None:
        """If the class is the halfspaces through the origin of some space, the points as vectors there."""
        return None

    def partial_order(self) -> PartialOrder | None:
        """If the class is exactly the labelings that are closed upward in some order of the points, that order."""
        return None

    def restricted(self, points: Array) -> "Space | None":
        """The class on only these points, in this order, if that has every hypothesis's labels there."""
        return None

    def given_numerators(self) -> tuple[Labelings, Array]:
        """For a class with `given_mu`, its labelings and the numerator of each one's μ."""
        raise NotImplementedError

    def prior(self) -> Mapping[int, int] | None:
        """The weight of each labeling in a mean, if they are not all equal."""
        return None

    def log_size(self) -> float:
        """An upper bound on log2 of the number of labelings."""
        return self.size

    def listing_limit(self, most: int = limits.LISTED) -> int:
        """How many labelings may be enumerated: `most`, or fewer if their bit matrix would be too large."""
        return min(most, limits.LISTED_BITS // max(self.size, 64))

    def adopt(self, model: Classifier) -> int:
        """The labeling that a model of the class gives. The model is kept for `witness`."""
        labeling = bits.from_flags(model.labels(self.points))
        self._models.setdefault(labeling, model)
        return labeling

    def known_models(self, labelings: Iterable[int]) -> tuple[Classifier, ...]:
        """The models that have been adopted for any of these labelings. Finding one again may be slow."""
        return tuple(self._models[each] for each in labelings if each in self._models)

    def model_of(self, labeling: int) -> Classifier | None:
        return self._models.get(labeling) or self.fit(labeling)

    def witness(self, labeling: int) -> Classifier:
        """The model behind a labeling that an optimiser returned, evaluated afresh."""
        model = self.model_of(labeling)
        if model is None or self.adopt(model) != labeling:
            raise Fault("an optimiser returned a labeling that no model of the class gives")
        return model


class GivenMu(NamedTuple):
    """The number of rows of a table that states μ directly, and the values of μ."""

    rows: int
    values: Numbers


@dataclass(frozen=True)
class HypothesisClass(ABC):
    """A class apart from any pool. Its fields are its parameters, as in `tree:depth=2`."""

    kind: ClassVar[str]

    @abstractmethod
    def on(self, points: Points) -> Space: ...

    def given_mu(self) -> GivenMu | None:
        """The values of μ, for a class that states them directly and so needs no pool. Otherwise None."""
        return None

    def bind(self, pool: Pool | None) -> tuple[Space, Array, Array]:
        """Merge the rows into points. Return the space, each row's point, and each point's first row."""
        if pool is None or not pool.features:
            raise InputError(f"the class {self.kind} needs features: give --features or --exclude, or them in the pool")
        point_of_row, row_of_point = merge_rows([feature.codes for feature in pool.features], len(pool))
        return self.on(Points.of(pool.features, row_of_point)), point_of_row, row_of_point

    def to_dict(self) -> dict[str, Any]:
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        return {"kind": self.kind, **{name: value for name, value in given.items() if value is not None}}

    def spelt_for(self, pool: Pool | None) -> dict[str, Any]:
        """`to_dict` for a certificate, in which a feature's name must be exactly the pool's."""
        return self.to_dict()

    def __str__(self) -> str:
        parameters = ",".join(f"{name}={value}" for name, value in self.to_dict().items() if name != "kind")
        return f"{self.kind}:{parameters}" if parameters else self.kind


def check_parameter(name: str, value: object, most: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < 0:
        raise InputError(f"{name} must be a whole number, zero or more and with no decimal point, not {value}")
    if value > most:
        raise TooLarge(f"{name} is {value}, past the limit of {most:,}; take a smaller class")
