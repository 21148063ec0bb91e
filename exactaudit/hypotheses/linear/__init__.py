"""All real halfspaces: no margin, and no bound on the weights."""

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
