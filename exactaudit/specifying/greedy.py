"""A specifying set for a whole class, built one point at a time with the oracle."""

from collections.abc import Iterator

import numpy as np

from exactaudit import bits, exact
from exactaudit.deadline import Deadline
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers


def disputed_points(oracle: Oracle, answers: Answers, centre: int, deadline: Deadline) -> int:
    """The points where two hypotheses that fit, and conflict, differ from the centre. 0 if there are none."""
    pair = VersionSpace(oracle, answers, deadline).conflict()
    return 0 if pair is None else (pair[0] ^ centre) | (pair[1] ^ centre)


def greedy_points(oracle: Oracle, answers: Answers, centre: int, deadline: Deadline) -> Iterator[int]:
    """Points that add up to a specifying set. Each refutes an extreme, and as many far witnesses as it can."""
    size = oracle.problem.size
    while candidates := disputed_points(oracle, answers, centre, deadline):
        witnesses = oracle.store.witnesses(answers)[-500:]
        scores = oracle.store.scores(witnesses)
        known = centre in oracle.store
        distances = abs(scores - (oracle.store.scores([centre]) if known else (scores.min(0) + scores.max(0)) // 2))
        weights = sum(exact.quotients(each, max(1, int(each.max()))) for each in distances.T)
        refuted = weights @ bits.unpack(bits.rows_of([each ^ centre for each in witnesses], size), size)
        yield (point := int(np.argmax(np.where(bits.to_flags(candidates, size), refuted, -1))))
        answers = answers.plus(point, centre >> point & 1)
