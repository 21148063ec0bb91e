"""The online learners of the teaching auditors. Each guesses a whole labeling from the answers so far."""

from abc import ABC, abstractmethod

import numpy as np

from exactaudit import bits
from exactaudit.auditors.protocol import Context
from exactaudit.errors import InputError, near_matches
from exactaudit.problem.objective import Answers

PERCEPTRON_UPDATES = 10_000  # updates for one guess. More fits answers with a smaller margin, and takes longer
SAMPLES = 201  # hypotheses in a sampled vote, odd to avoid ties. More is closer to the true majority, and slower


class Learner(ABC):
    name: str

    def __init__(self, context: Context, rng: np.random.Generator) -> None:
        self.context = context
        self.rng = rng
        self.mistake_bound = context.problem.size  # guesses agree with the answers, so no point is wrong twice

    def guess(self, answers: Answers) -> int:
        """The learner's prediction, corrected to agree with the answers."""
        return (self._predict(answers) | answers.ones) & ~answers.zeros

    @abstractmethod
    def _predict(self, answers: Answers) -> int: ...


class Consistent(Learner):
    """Any hypothesis that fits."""

    name = "consistent"

    def _predict(self, answers: Answers) -> int:
        return self.context.oracle.any_hypothesis(answers, self.context.deadline) or 0


class Halving(Learner):
    """The majority vote of the version space, so each mistake removes at least half of it."""

    name = "halving"

    def __init__(self, context: Context, rng: np.random.Generator) -> None:
        super().__init__(context, rng)
        if (listing := context.oracle.short_list(context.deadline)) is None:
            raise InputError("the learner halving needs a class that is small enough to list, and the solver auto")
        self.mistake_bound = max(1, len(listing.rows).bit_length() - 1)

    def _predict(self, answers: Answers) -> int:
        listing, size = self.context.oracle.listing, self.context.problem.size
        assert listing is not None
        rows, _ = listing.select(answers)
        ones = sum(bits.unpack(rows[chunk], size).sum(axis=0) for chunk in bits.chunks(len(rows), size))
        return bits.from_flags(2 * ones > len(rows))


class SampledHalving(Consistent):
    """The majority vote of samples from the version space, or any hypothesis that fits if there are no samples."""

    name = "sampled-halving"

    def _predict(self, answers: Answers) -> int:
        samples = self.context.oracle.sample(answers, SAMPLES, self.rng)
        return bits.from_flags(samples.mean(axis=0) > 0.5) if len(samples) else super()._predict(answers)


class Perceptron(Learner):
    name = "perceptron"

    def __init__(self, context: Context, rng: np.random.Generator) -> None:
        super().__init__(context, rng)
        if (vectors := context.problem.space.directions()) is None:
            raise InputError("the learner perceptron needs the class linear")
        self.vectors = vectors
        self.weights = np.zeros(vectors.shape[1])

    def _predict(self, answers: Answers) -> int:
        signs = answers.signs(len(self.vectors))
        examples = self.vectors[signs != 0] * signs[signs != 0, None]
        for _ in range(PERCEPTRON_UPDATES):
            wrong = np.flatnonzero(examples @ self.weights <= 0)
            if len(wrong) == 0:
                break
            self.weights += examples[wrong[0]]
        return bits.from_flags(self.vectors @ self.weights > 0)


LEARNERS: dict[str, type[Learner]] = {each.name: each for each in (Halving, SampledHalving, Perceptron, Consistent)}


def _default_learner(context: Context) -> str:
    is_linear = context.problem.space.directions() is not None
    if context.oracle.short_list(context.deadline):
        return "halving"
    return "sampled-halving" if is_linear else "consistent"


def make_learner(context: Context, rng: np.random.Generator) -> Learner:
    name = _default_learner(context) if context.learner is None else context.learner
    if name not in LEARNERS:
        raise InputError(f"unknown learner {name!r}; {near_matches(name, LEARNERS)}")
    return LEARNERS[name](context, rng)
