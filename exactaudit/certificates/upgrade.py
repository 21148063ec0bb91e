"""Upgrade a certificate from format 1 to format 2, without changing its claim.

Format 1 has labelings in place of models, and no cuts, bounds or proofs of covers. The `Writer` supplies those.
"""

import json
from typing import Annotated, Any, Literal

from pydantic import Field, StrictInt

from exactaudit.certificates.writer import Writer
from exactaudit.errors import InputError
from exactaudit.io.files import validated
from exactaudit.io.instance_file import Strict
from exactaudit.minimax.proof import Lemma, Proof

Count = Annotated[StrictInt, Field(ge=0)]
Counts = Annotated[list[Count], Field(fail_fast=True, min_length=1)]
Labelings = Annotated[list[Annotated[str, Field(pattern="^[01]+$")]], Field(fail_fast=True)]
Ratio = Annotated[str, Field(pattern=r"^-?[0-9]+(/[1-9][0-9]*)?$", max_length=4_000)]
SolverName = Literal["cpsat", "cbc"] | None


class LowerHalf(Strict):
    bound: Count
    hypotheses: Labelings
    lemmas: Annotated[list[tuple[Literal["apart", "pairs", "split", "cover"], Count, Counts]], Field(fail_fast=True)]
    solver: SolverName = None


class UpperHalf(Strict):
    bound: Count
    strategy: Annotated[list[Count | None], Field(fail_fast=True)] | None = None
    rows: Annotated[list[Count], Field(fail_fast=True)] | None = None
    solver: SolverName = None


class CostCertificate(Strict):
    format: Literal[1]
    kind: Literal["cost"]
    instance: dict[str, Any]
    lower: LowerHalf
    upper: UpperHalf


class AuditCertificate(Strict):
    format: Literal[1]
    kind: Literal["audit"]
    instance: dict[str, Any]
    checks: dict[int, Literal[0, 1]]
    interval: tuple[Ratio, Ratio] | None = None  # for the estimate of one gap. Any other question has the next three
    gaps: list[tuple[Ratio, Ratio]] = []
    rates: list[tuple[Ratio, Ratio]] = []
    verdict: str | None = None
    settled: bool
    witnesses: Labelings
    attained: list[Ratio]
    solver: SolverName = None


def _labelings(texts: list[str], size: int) -> list[int]:
    """Parse labelings that have a character for each point, in the order of the points' first rows."""
    if any(len(text) != size for text in texts):
        raise InputError(f"a hypothesis does not label the {size} points")
    return [int(text[::-1], 2) for text in texts]


def upgraded(data: dict[str, Any], writer: Writer) -> Any:
    """The format 2 document for a parsed certificate of format 1, in plain JSON types."""
    problem = writer.problem
    if data.get("kind") == "audit":
        audit = validated(AuditCertificate, data)
        problem.instance.replace(answers=audit.checks)  # refuses a row that is not there
        claims = audit.model_dump(include={"checks", "rates", "verdict", "settled"})
        claims["gaps"] = [audit.interval, *audit.gaps] if audit.interval else list(audit.gaps)
        document = writer.audit(problem.instance, _labelings(audit.witnesses, problem.size), claims)
        document["attained"][: len(audit.witnesses)] = audit.attained
    else:
        cost = validated(CostCertificate, data)
        lower, upper = cost.lower, cost.upper
        proof = Proof(_labelings(lower.hypotheses, problem.size), [Lemma(*each) for each in lower.lemmas])
        try:
            document = writer.cost(lower.bound, proof, upper.model_dump(exclude={"solver"}, exclude_none=True))
        except IndexError:
            raise InputError("the strategy or a lemma refers to something that is not there") from None
    return json.loads(json.dumps(document))
