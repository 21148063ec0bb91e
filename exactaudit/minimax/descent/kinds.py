"""Making a search of a compiled kind. Each kind is imported only when it is needed, since that may compile it."""

import numpy as np

from exactaudit.bits import Array
from exactaudit.deadline import loading
from exactaudit.minimax.descent.ranked import Ranked
from exactaudit.minimax.descent.search import Search
from exactaudit.minimax.parameters import Parameters
from exactaudit.minimax.undecided import Undecided

HYPOTHESIS_TICKS = 500  # to enumerate a hypothesis and find a first strategy, roughly
CELL_BYTES = 33  # of `staircase`
PAIR_BYTES = 8  # of `closure`


def listed_search(items: Ranked, points: Array, parameters: Parameters, room: int, rng: np.random.Generator) -> Search:
    """`room` is apart from what `bytes_per_hypothesis` counts."""
    with loading():
        from exactaudit.minimax.descent.listed import ListedNodes
    return Search(ListedNodes(items, points, room // 3), parameters, 2 * room // 3, rng)


def ordered_search(order: Undecided, parameters: Parameters, room: int, rng: np.random.Generator) -> Search | None:
    """None if there are too many points for the room."""
    size, coordinates = order.coordinates.shape
    with loading():
        if coordinates <= 2:
            from exactaudit.minimax.descent.staircase import cells_of, staircase_nodes

            nodes = staircase_nodes(order) if CELL_BYTES * cells_of(order) <= room // 2 else None
        else:
            from exactaudit.minimax.descent.closure import closure_nodes

            nodes = closure_nodes(order) if PAIR_BYTES * size * size <= room // 2 else None
    return None if nodes is None else Search(nodes, parameters, room, rng)
