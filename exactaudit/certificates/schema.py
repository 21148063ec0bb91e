"""The certificate format, version 1. A labeling has one character for each point, in order of their first rows."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictInt

from exactaudit.io.instance_file import Strict

Count = Annotated[StrictInt, Field(ge=0)]
Counts = Annotated[list[Count], Field(fail_fast=True)]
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
    rows: Counts | None = None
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
