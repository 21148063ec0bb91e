"""Writing our optimisation problems as MILP files, for other solvers to read."""
