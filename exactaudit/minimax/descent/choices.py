"""The scored queries of each node on the path, which every compiled kind of node keeps in the same way."""

from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import inlined
from exactaudit.minimax.descent.state import NONE

MOST_CHOICES = 512  # that a node keeps
EASIER_CHILD_WEIGHT = 0.01  # in a query's score. It does little more than break ties


class Choices(NamedTuple):
    left: Array  # [level] the number of queries that have not been tried
    literal: Array  # [level, choice] with the answer of the harder child
    score: Array  # [level, choice] lower is better


def new_choices(levels: int, points: int) -> Choices:
    shape = levels, min(points, MOST_CHOICES)
    return Choices(np.zeros(levels, np.int64), np.empty(shape, np.int32), np.empty(shape))


@inlined
def offer(choices: Choices, level: int, point: int, after_zero: float, after_one: float, known_point: int) -> None:
    """Add a query, given how hard its children look. If the node is full, the query competes for one place."""
    score = max(after_zero, after_one) + EASIER_CHILD_WEIGHT * min(after_zero, after_one)
    score = -1.0 if point == known_point else score
    place = choices.left[level]
    if place < choices.score.shape[1]:
        choices.left[level] += 1
    else:
        place = point % place
        if score >= choices.score[level, place]:
            return
    choices.literal[level, place] = 2 * point + (after_one > after_zero)
    choices.score[level, place] = score


@inlined
def remove(choices: Choices, level: int, place: int) -> None:
    choices.left[level] -= 1
    last = choices.left[level]
    choices.literal[level, place] = choices.literal[level, last]
    choices.score[level, place] = choices.score[level, last]


@inlined
def take_best(choices: Choices, level: int) -> int:
    if choices.left[level] == 0:
        return NONE
    best = 0
    for place in range(1, choices.left[level]):
        if choices.score[level, place] < choices.score[level, best]:
            best = place
    literal: int = np.int64(choices.literal[level, best])  # type: ignore[assignment]
    remove(choices, level, best)
    return literal
