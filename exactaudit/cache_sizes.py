"""The size of every cache that forgets.

A cache may only save time: no result may depend on what it has kept. `pytest --smallest-caches` checks this by setting
each size here to 0. So add the size of a new cache to this file, and read it as `cache_sizes.NAME` where it is used.
The memos of the compiled searches are not here, since `--memory` bounds them.
"""

# The oracle's store.
PROOFS_PER_SUBJECT = 64  # about one form or region, each under its own answers
PROOF_SUBJECTS = 20_000
WITNESS_SELECTIONS = 16  # lists of the witnesses that fit some answers

# Objectives and tallies.
OBJECTIVE_COEFFICIENTS = 10_000_000  # of all objectives together
TABLE_POSITIONS = 10_000  # of labelings in a table that gives μ

# The direct optimisers of trees and boxes, and the monotone class.
SEARCH_STATES = 32
SEARCH_STATE_NUMBERS = 8_000_000  # of all states together
MONOTONE_CONE_BITS = 1 << 29

# The bounds that `evaluate` sets auditors beside.
OPTIMA_PER_INSTANCE = 1_000

# Halfspaces.
CONES = 64
PRESOLVES = 32
CUTS = 100_000
