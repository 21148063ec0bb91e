"""A specifying set for a whole class, built one point at a time with the oracle."""

from collections.abc import Iterator

import numpy as np

from exactaudit import bits, exact
from exactaudit.deadline import Deadline
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers


def disputed_points(oracle: Oracle, answers: Answers, centre: int, deadline: Deadline) -> int:
    """The points where either of two conflicting hypotheses differs from the centre. 0 if the answers are settled."""
    pair = VersionSpace(oracle, answers, deadline).conflict()
    return 0 if pair is None else (pair[0] ^ centre) | (pair[1] ^ centre)


def greedy_points(oracle: Oracle, answers: Answers, centre: int, deadline: Deadline) -> Iterator[int]:
    """Yield points that together form a specifying set.

    Each point eliminates a hypothesis of a conflicting pair. Among such points, it eliminates the most weight of recent
    witnesses, where a witness weighs more the further its scores are from the centre's.
    """
    size = oracle.problem.size
    while candidates := disputed_points(oracle, answers, centre, deadline):
        witnesses = oracle.store.witnesses(answers)[-500:]
        scores = oracle.store.scores(witnesses)
        # The middle of the witnesses' range stands in for a centre that is not a known hypothesis.
        middle = oracle.store.scores([centre]) if centre in oracle.store else (scores.min(0) + scores.max(0)) // 2
        distances = abs(scores - middle)
        weights = sum(exact.quotients(each, max(1, int(each.max()))) for each in distances.T)
        differences = bits.unpack(bits.rows_of([each ^ centre for each in witnesses], size), size)
        eliminated = weights @ differences
        point = int(np.argmax(np.where(bits.to_flags(candidates, size), eliminated, -1)))
        yield point
        answers = answers.plus(point, centre >> point & 1)
