"""The compiled search that decides whether Cost is at most a given depth.

Start with `state` for the terms and the arrays, then read `rules` for the pruning and `engine` for the loop. `tables`
prepares the input, and `search` drives the loop from Python. Importing `engine` compiles it, or loads it from the
cache.
"""
