"""The class of all real halfspaces, with no margin and no bound on the weights.

`space` joins the modules of this package, and is the place to start reading.

- `geometry` holds the points as integer vectors, and `separation` decides whether some labels are a halfspace.
- `branching` optimises with few features, by branch and bound on the cones of `cone`.
- `labels_only` optimises in any dimension. It uses `presolve`, `soft_labels`, the LP bound of `covering`, and the
  heuristics of `primal`.
- `proving` writes proofs for certificates, `listing` enumerates the class, and `sampling` draws from it.
- `loops`, `least_squares` and `walk` are compiled.

Floats only propose. Every label, cut and bound is decided exactly, or with a bound on the rounding error.
"""

from dataclasses import dataclass
from typing import ClassVar

from exactaudit.deadline import loading
from exactaudit.problem.features import Points
from exactaudit.problem.protocol import HypothesisClass, Space


@dataclass(frozen=True)
class Linear(HypothesisClass):
    kind: ClassVar[str] = "linear"

    def on(self, points: Points) -> Space:
        with loading():
            from exactaudit.hypotheses.linear.space import LinearSpace
        return LinearSpace(points)
