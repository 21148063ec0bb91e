"""The strategy search. `walk.py` has its loop, and `search.py` drives it. The other modules are kinds of node."""
