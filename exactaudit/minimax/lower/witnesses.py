"""The hypotheses that prove a fooling set. Only a certificate needs them, so this is compiled apart."""

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import compiled, like
from exactaudit.minimax.lower.index import NONE, Index, any_index, can_share_a_leaf, is_between


@compiled(like(any_index(), np.zeros(1, np.int64), 0))
def witnesses(index: Index, listed: Array, members: int) -> int:
    """Extend `listed[:members]`, a fooling set, until it has a conflict in the cube of each two members.

    Return its new length, or NONE if two members can share a leaf. `listed` has room for every hypothesis.
    """
    length = members
    is_listed = np.zeros(len(index.rows), np.bool_)
    for place in range(members):
        is_listed[listed[place]] = True
    for one in listed[:members]:
        for other in listed[:members]:
            low, high = index.rank[one, 0], index.rank[other, 0]
            if not low < high < index.beyond[0, low]:
                continue
            for hypothesis in listed[:length]:  # each new witness needs a model, so use old ones where they will do
                if is_between(index.rows, hypothesis, one, other):
                    low, high = min(low, index.rank[hypothesis, 0]), max(high, index.rank[hypothesis, 0])
                    if high >= index.beyond[0, low]:
                        break
            if high >= index.beyond[0, low]:
                continue
            if can_share_a_leaf(index, one, other):
                return NONE
            for hypothesis in index.pair:
                if not is_listed[hypothesis]:
                    is_listed[hypothesis] = True
                    listed[length] = hypothesis
                    length += 1
    return length
