"""The strategy search, which is one loop for several kinds of node.

- `walk` has the loop, on the arrays of `state`. `search` drives it in rounds, and returns a strategy from `forest`.
- `listed` is the kind for an enumerated version space, which `ranked` sorts.
- `staircase` and `closure` are the kinds for upper sets. `ordered` has what they share.
- `sampled` is the kind for any other class. It alone is not compiled.
- `choices` keeps a node's scored queries, and `kinds` makes a search of a compiled kind.
"""
