"""A small integer-linear modelling layer, and the solvers behind it.

Callers build a `Model` and pass it to a `Solver`. The back ends `cpsat`, `cbc` and `any_pulp` translate the model and
guard against their solver's known faults. `digits` handles objectives with too many bits for a back end, and `export`
writes models to files. `glop` is separate, and solves packing LPs.
"""

from exactaudit.milp.model import Model, Solution, Terms
from exactaudit.milp.solver import Solver

__all__ = ["Model", "Solution", "Solver", "Terms"]
