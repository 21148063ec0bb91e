"""For each hypothesis of a group, a bound on the weight of the members that are in its leaf.

The members of a leaf form a clique in the graph of the pairs that can share a leaf. A clique has at most one member
of each colour in a proper colouring. So the bound is the hypothesis's own weight, plus the heaviest weight in each
colour class of its neighbours.
"""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import ONE, ZERO, at, bit_of, compiled, inlined, like, lowest_bit
from exactaudit.minimax.lower.index import Index, any_index, can_share_a_leaf

REMEMBERED = 24  # conflicts for each hypothesis. One in the cube of two hypotheses is usually in that of many others


@inlined
def _is_remembered(index: Index, conflicts: Array, one: int, other: int) -> bool:
    """Each of `conflicts` is the set of points where either of a conflicting pair differs from `one`."""
    rows = index.rows
    for place in range(len(conflicts)):
        word = 0
        while word < rows.shape[1] and conflicts[place, word] & ~(rows[one, word] ^ rows[other, word]) == ZERO:
            word += 1
        if word == rows.shape[1]:
            index.ticks[0] += 5 + 2 * place + word
            return True
    index.ticks[0] += 5 + 2 * len(conflicts)
    return False


@compiled(like(any_index(), np.zeros(1, np.int64), np.zeros((1, 1), np.uint64), 0, 0))
def link(index: Index, group: Array, graph: Array, first: int, last: int) -> None:
    """Add the edges from the members in this range of places to later ones. The group is sorted by its first score."""
    rows = index.rows
    conflicts = np.empty((REMEMBERED, rows.shape[1]), np.uint64)
    for place in range(first, last):
        one, found = group[place], 0
        for later in range(place + 1, len(group)):
            other = group[later]
            if index.rank[other, 0] >= index.beyond[0, index.rank[one, 0]]:
                break
            if _is_remembered(index, conflicts[: min(found, REMEMBERED)], one, other):
                continue
            if can_share_a_leaf(index, one, other):
                graph[place, later >> 6] |= bit_of(later)
                graph[later, place >> 6] |= bit_of(place)
                continue
            for word in range(rows.shape[1]):
                low, high, own = rows[index.pair[0], word], rows[index.pair[1], word], rows[one, word]
                conflicts[found % REMEMBERED, word] = (low ^ own) | (high ^ own)
            found += 1


@compiled("i8(u8[:, ::1], i8[::1], i8[::1], i8, i8)")
def weigh_leaves(graph: Array, weights: Array, heaviest: Array, first: int, last: int) -> int:
    """Fill `heaviest` for this range of places, by greedy colouring. Return the work."""
    words = graph.shape[1]
    uncoloured, eligible = np.empty(words, np.uint64), np.empty(words, np.uint64)
    ticks = 0
    for place in range(first, last):
        heaviest[place] = weights[place]
        stop = 0
        for word in range(words):
            uncoloured[word] = graph[place, word]
            stop = word + 1 if uncoloured[word] != ZERO else stop
        for start in range(stop):
            while uncoloured[start] != ZERO:
                in_class = 0
                for word in range(start, stop):
                    eligible[word] = uncoloured[word]
                for word in range(start, stop):
                    while eligible[word] != ZERO:
                        member = 64 * word + lowest_bit(eligible[word])
                        eligible[word] &= eligible[word] - ONE
                        uncoloured[word] ^= bit_of(member)
                        in_class = max(in_class, weights[at(member)])
                        for later in range(word, stop):
                            eligible[later] &= ~graph[at(member), later]
                        ticks += 10 + stop - word
                heaviest[place] += in_class
    return ticks
