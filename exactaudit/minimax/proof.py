"""Lower bounds and their proofs. docs/certificates.md defines the rules."""

from collections.abc import Callable
from typing import NamedTuple


class Lemma(NamedTuple):
    """A set of hypotheses needs more than `depth` queries.

    For the rule `split`, the items are positions of earlier lemmas. Otherwise they are positions in `Proof.labelings`.
    """

    rule: str
    depth: int
    items: list[int]


class Proof(NamedTuple):
    labelings: list[int]
    lemmas: list[Lemma]  # the last one is the conclusion


class Refutation(NamedTuple):
    """Cost is more than `depth`. The proof is worked out on demand, if the search kept what it needs."""

    depth: int
    proof: Callable[[], Proof] | None = None
    solver: str | None = None  # the MILP solver that the bound depends on
