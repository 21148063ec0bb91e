"""The paper's two separations between auditing and sampling, measured."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from exactaudit.auditing.gaussian import audit_gaussian
from exactaudit.auditors.iid import draws_needed
from exactaudit.errors import InputError
from exactaudit.minimax.cost import cost
from exactaudit.theory.families import generate

DELTA = 0.05  # the probability that sampling may miss the accuracy ε


@dataclass(frozen=True)
class Separation:
    title: str
    size_name: str
    curve_name: str
    sizes: tuple[int, ...]
    queries: tuple[int, ...]
    sampling: int  # the draws that give accuracy ε with probability 1 − DELTA, whatever the size

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __str__(self) -> str:
        lines = [f"{size:>10,}{queries:>12,}" for size, queries in zip(self.sizes, self.queries, strict=True)]
        return "\n".join(
            [self.title, f"{self.size_name:>10}{'queries':>12}", *lines, f"Sampling takes {self.sampling:,} draws."]
        )


def _sampling(epsilon: Fraction) -> int:
    if (draws := draws_needed(epsilon, DELTA)) is None:
        raise InputError("a separation needs an epsilon above 0")
    return 2 * draws


def gaussian_separation(epsilon: Fraction = Fraction(1, 100), seed: int = 0) -> Separation:
    """Queries of the Gaussian auditor on a random halfspace in each dimension."""
    rng = np.random.default_rng(seed)
    sizes = (1, 2, 5, 10, 20, 50, 100, 200, 500)
    queries = []
    for d in sizes:
        w = rng.standard_normal(d) / np.sqrt(d)
        means = rng.standard_normal((2, d))
        result = audit_gaussian(lambda X, w=w: X @ w >= 0.5, list(means), [np.eye(d)] * 2, epsilon, spot_checks=0)
        queries.append(result.queries)
    title = f"Halfspaces on Gaussian groups, ε = {float(epsilon):g}"
    return Separation(title, "features", "the Gaussian auditor", sizes, tuple(queries), _sampling(epsilon))


def every_labeling_separation(epsilon: Fraction = Fraction(1, 5), seed: int = 0) -> Separation:
    """Exact Cost of every labeling of n points."""
    sizes = (10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
    costs = tuple(int(cost(generate(f"every-labeling:points={n}", epsilon=epsilon)).cost or 0) for n in sizes)
    return Separation(
        f"Every labeling, ε = {float(epsilon):g}", "points", "Cost, exact", sizes, costs, _sampling(epsilon)
    )


SEPARATIONS = {"gaussian": gaussian_separation, "every-labeling": every_labeling_separation}
