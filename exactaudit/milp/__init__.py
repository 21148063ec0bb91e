"""One small integer-linear model, and the solvers that take it."""

from exactaudit.milp.model import Model, Solution, Terms
from exactaudit.milp.solver import Solver

__all__ = ["Model", "Solution", "Solver", "Terms"]
