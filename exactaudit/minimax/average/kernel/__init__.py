"""The compiled branch and bound for the least mean number of queries.

Start with `state` for the terms and the arrays, then read `rules` for the bounds and `engine` for the loop.
"""
