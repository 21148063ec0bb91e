"""Compiled searches for the evidence behind lower bounds. The engines of the same names turn it into refutations."""
