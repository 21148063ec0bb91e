"""Names for the indices of the arrays that the box optimiser shares with its compiled loops.

They have a module of their own, so that the optimiser can import them without loading Numba.
"""

# A node is an array [OUTER or INNER, side] of heights.
OUTER = 0  # the largest box of the node, which has the lowest heights
INNER = 1  # the smallest box of the node

# The fields of a node's assessment.
BOUND = 0  # no box of the node has a greater total
TOTAL = 1  # the true total of the outer box, on the interval of the last feature that attains the bound
LOW_RANK = 2  # the lowest rank in that interval
HIGH_RANK = 3  # the highest rank in that interval. It is below LOW_RANK if the interval is empty
SPLIT_SIDE = 4  # the side to branch on, or −1 if TOTAL equals BOUND
SPLIT_HEIGHT = 5  # one child gets the side's heights up to this one, and the other child gets those above
