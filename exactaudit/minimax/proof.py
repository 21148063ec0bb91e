"""Lower bounds and their proofs. docs/certificates.md defines the rules."""

from collections.abc import Callable
from typing import NamedTuple


class Lemma(NamedTuple):
    """Some hypotheses need more than `depth` queries. The items number earlier lemmas for `split`, else hypotheses."""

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
    solver: str | None = None  # the solver that the bound rests on
