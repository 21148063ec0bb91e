"""Writing the certificate of a result."""

import json
from typing import TYPE_CHECKING, Any

from exactaudit import bits, limits
from exactaudit.errors import InputError, TooLarge
from exactaudit.io import instance_file
from exactaudit.io.files import PathLike, write_text
from exactaudit.minimax.cost import CostResult
from exactaudit.minimax.proof import Proof
from exactaudit.minimax.tree import LEAF, Checklist
from exactaudit.result import Status

if TYPE_CHECKING:
    from exactaudit.auditing.result import AuditResult


def write_certificate(result: "CostResult | AuditResult", path: PathLike) -> str:
    """Write what `verify` checks, and return the claim in words. A cost result must come from `certify=True`."""
    if result.status == Status.OUTSIDE_CLASS:
        raise InputError("there is nothing to certify, since no hypothesis in the class gives these answers")
    body, claim = _cost(result) if isinstance(result, CostResult) else _audit(result)
    text = json.dumps({"format": 1, **body}, separators=(",", ":"))
    if len(text) > limits.JSON_BYTES:
        raise TooLarge(
            f"the certificate would take {len(text) >> 20:,} MiB, past the limit of {limits.JSON_BYTES >> 20}"
        )
    write_text(path, text + "\n")
    return claim


def _solver(name: str | None) -> str | None:
    """A certificate can only name a solver that every checker has."""
    return name if name in ("cpsat", "cbc", None) else "cbc"


def _cost(result: CostResult) -> tuple[dict[str, Any], str]:
    if (evidence := result.evidence) is None or result.strategy is None:
        raise InputError("this result kept no proof; call cost with certify=True")
    problem, root, refutation = evidence.problem, evidence.strategy, evidence.refutation
    upper: dict[str, Any] = {"bound": root.depth, "solver": _solver(evidence.strategy_rests_on)}
    if isinstance(root, Checklist) and root.ones is None:
        upper["rows"] = problem.row_of_point[list(root.points)].tolist()
    else:
        upper["strategy"] = [None] if root is LEAF else [node.query for _, node in result.strategy.walk()]
    proof = refutation.proof() if refutation.proof else Proof([], [])
    hypotheses = [bits.to_text(labeling, problem.size) for labeling in proof.labelings]
    lower = {"bound": refutation.depth + 1, "solver": _solver(refutation.solver), "hypotheses": hypotheses}
    body = {"kind": "cost", "instance": instance_file.to_dict(result.instance), "upper": upper}
    return body | {"lower": lower | {"lemmas": proof.lemmas}}, f"{lower['bound']} ≤ Cost ≤ {root.depth}"


def _audit(result: "AuditResult") -> tuple[dict[str, Any], str]:
    if (inquiry := result.session.inquiry) is None:
        raise InputError("there is nothing to certify without a class; the log is the evidence of a sampled interval")
    problem, known = inquiry.problem, inquiry.known(result.labels)
    assert known is not None
    bracket = known.bracket(problem.gap)
    witnesses = [each for each in (bracket.lowest, bracket.highest) if each is not None]
    body = {
        "kind": "audit",
        "instance": instance_file.to_dict(result.instance.replace(answers=result.labels)),
        "checks": dict(result.checks),
        "settled": result.manipulation_proof,
        "witnesses": [bits.to_text(each, problem.size) for each in witnesses],
        "attained": [str(problem.gap.at(problem.objective.value(each))) for each in witnesses],
        "solver": _solver(inquiry.oracle.rests_on),
    }
    if result.mu_low is not None and (problem.question.single_gap or not result.rates):
        body["interval"] = [str(result.mu_low), str(result.mu_high)]
    for name in () if problem.question.single_gap else ("gaps", "rates"):
        body[name] = [[str(each.low), str(each.high)] for each in getattr(result, name)]
    if verdict := problem.question.verdict(known):
        return body | {"verdict": verdict}, f"the verdict {problem.question.verdict_text(verdict)}"
    return body, f"{result.mu_low} ≤ μ ≤ {result.mu_high}" if "interval" in body else "the ranges of the rates and gaps"
