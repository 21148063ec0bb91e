"""Writing the certificate of a result. docs/certificates.md defines the format.

The verifier trusts nothing that is written here, so a mistake in this module cannot make a false claim valid. Proofs
of covers and of bounds are sought within a budget of work. A proof that is not found is left out, and `verify` then
checks that part by enumeration or solves it again.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from exactaudit import limits
from exactaudit.certificates.bounds import BoundProver
from exactaudit.certificates.naming import written_class
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import InputError, TooLarge
from exactaudit.io import instance_file
from exactaudit.io.files import PathLike, write_text
from exactaudit.milp import Solver
from exactaudit.minimax.proof import Proof
from exactaudit.minimax.result import CostResult
from exactaudit.minimax.strategy import Strategy
from exactaudit.minimax.tree import Checklist
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.forms import Limit
from exactaudit.problem.instance import Instance
from exactaudit.problem.protocol import Classifier
from exactaudit.result import Status
from exactaudit.specifying.proof import cover_proof
from exactaudit.verifier.certificate import OPTIMA
from exactaudit.verifier.classes import CLASSES

if TYPE_CHECKING:
    from exactaudit.auditing.result import AuditResult

PROVING_WORK = 60.0  # work for the proofs of each half. More leaves less to solve again, but makes writing slower


class Writer:
    """Builds the document for a claim, with its models and the proofs that can be found in time."""

    def __init__(self, oracle: Oracle, deadline: Deadline) -> None:
        self.oracle = oracle
        self.problem = oracle.problem
        self.deadline = deadline

    def _document(self, kind: str, instance: Instance, labelings: Iterable[int]) -> dict[str, Any]:
        written = instance_file.to_dict(instance) | {"class": written_class(instance)}
        models = [self._model(labeling, written["class"]["kind"] in CLASSES) for labeling in labelings]
        return {"format": 2, "kind": kind, "instance": written, "models": models}

    def _model(self, labeling: int, built_in: bool) -> Any:
        self.deadline.check()
        if not built_in:
            return self.problem.row_text(labeling)
        model = self.problem.space.model_of(labeling)
        if model is None:
            raise InputError("a hypothesis is not in the class")
        return model.to_json()

    def _any_hypothesis(self, by_row: Mapping[int, int]) -> int:
        found = self.oracle.any_hypothesis(self.problem.answers_of(by_row), self.deadline)
        if found is None:
            raise InputError("no hypothesis in the class gives the answers")
        return found

    def cost(self, lower: int, proof: Proof, upper: dict[str, Any]) -> dict[str, Any]:
        """A certificate of Cost. `upper` has the bound, and either rows or a strategy whose leaves are all None."""
        instance = self.problem.instance
        turn = self.deadline.within(PROVING_WORK)
        document = self._document("cost", instance, proof.labelings or [self._any_hypothesis(instance.answers)])
        lemmas: list[Any] = list(proof.lemmas)
        for place, (rule, depth, items) in enumerate(lemmas):
            if rule == "cover":
                with suppress(DeadlinePassed):
                    lemmas[place] = [rule, depth, items, cover_proof(proof.labelings, items, depth, self.problem, turn)]
        prover = BoundProver(self.oracle, self.deadline.within(PROVING_WORK))
        if "strategy" in upper and self.problem.space.needs_proofs():
            self._prove_leaves(upper["strategy"], prover)
        return document | {"cuts": prover.written_cuts(), "lower": {"bound": lower, "lemmas": lemmas}, "upper": upper}

    def _prove_leaves(self, preorder: list[Any], prover: BoundProver) -> None:
        """Replace each leaf of a strategy by the bounds that settle it, where they can be proved."""
        with suppress(DeadlinePassed):
            self.oracle.short_list(prover.deadline)
        waiting = [self.problem.answers]
        for place, row in enumerate(preorder):
            answers = waiting.pop()
            if row is None:
                preorder[place] = prover.bounds(answers, prover.settling(answers)) or None
            else:
                waiting += [answers.plus(self.problem.point_of_row[row], label) for label in (1, 0)]

    def audit(self, instance: Instance, witnesses: list[int], claims: dict[str, Any]) -> dict[str, Any]:
        """A certificate of an audit. `claims` has the keys `checks`, `settled`, `verdict`, `gaps` and `rates`."""
        problem = self.problem
        rates = problem.question.rates
        answers = problem.answers_of(instance.answers)
        with_checks = {**instance.answers, **claims["checks"]}
        if not any(map(problem.answers_of(with_checks).admit, witnesses)):
            witnesses = [*witnesses, self._any_hypothesis(with_checks)]
        prover = BoundProver(self.oracle, self.deadline.within(PROVING_WORK))
        forms = [gap.form for gap in rates.gaps] + [rate.form for rate in rates.each]
        intervals = [*claims["gaps"], *claims["rates"]]  # the rates may be left out
        interval_limits = []
        for form, (low, high) in zip(forms, intervals, strict=False):
            interval_limits.append(Limit(form, Fraction(high)))
            interval_limits.append(Limit(form.negated, -Fraction(low)))
        bounds = prover.bounds(answers, [*prover.for_verdict(answers, claims["verdict"]), *interval_limits])
        attained = [str(problem.gap.at(problem.objective.value(each))) for each in witnesses]
        proofs = {"cuts": prover.written_cuts(), "bounds": bounds, "attained": attained}
        return self._document("audit", instance, witnesses) | claims | proofs

    def expected(self, result: CostResult, hardest: Mapping[int, int]) -> dict[str, Any]:
        """A certificate of a mean or a randomised optimum. `hardest` maps labelings to their weights in the prior."""
        lower: dict[str, Any] = {"bound": str(result.lower_bound)}
        hardest = hardest or {self._any_hypothesis(result.instance.answers): 1}
        if result.objective == "randomized":
            total = sum(hardest.values())
            lower["prior"] = [str(Fraction(weight, total)) for weight in hardest.values()]
        mixture = [[str(chance), _preorder(strategy)] for chance, strategy in result.mixture]
        halves = {"lower": lower, "upper": {"bound": str(result.upper_bound), "mixture": mixture}}
        return self._document(result.objective, result.instance, hardest) | halves


def _preorder(strategy: Strategy) -> list[int | None]:
    return [node.query for _, node in strategy.walk()]


def _writer(instance: Instance, models: Iterable[Classifier] = ()) -> Writer:
    """A writer with the automatic solver, whichever solver found the result. It starts with `models` as witnesses."""
    oracle = Oracle(Problem(instance), Solver())
    for model in models:
        oracle.store.keep(oracle.problem.space.adopt(model))
    return Writer(oracle, Deadline())


def _cost(result: CostResult) -> tuple[dict[str, Any], str]:
    if result.evidence is None or result.strategy is None:
        raise InputError("this result kept no proof; call cost with certify=True")
    lower, proof, root, models = result.evidence
    writer = _writer(result.instance, models)
    upper: dict[str, Any] = {"bound": root.depth}
    if isinstance(root, Checklist):
        upper["rows"] = writer.problem.row_of_point[list(root.points)].tolist()
    else:
        upper["strategy"] = _preorder(replace(result.strategy, _node=root))
    return writer.cost(lower, proof, upper), f"{lower} ≤ Cost ≤ {root.depth}"


def _expected(result: CostResult) -> tuple[dict[str, Any], str]:
    assert result.prior is not None
    claim = f"{result.lower_bound} ≤ {OPTIMA[result.objective]} ≤ {result.upper_bound}"
    return _writer(result.instance).expected(result, result.prior.weights), claim


def _audit(result: "AuditResult") -> tuple[dict[str, Any], str]:
    if result.record.proof is None:
        raise InputError("there is nothing to certify without a class; the log is the evidence of a sampled interval")
    question = result.instance.asked
    verdict, _, witnesses, models = result.record.proof
    gaps = [(gap.low, gap.high) for gap in result.gaps] if result.mu_low is None else [(result.mu_low, result.mu_high)]
    rates = [] if question.single_gap else [(rate.low, rate.high) for rate in result.rates]
    claims = {
        "checks": dict(result.checks),
        "settled": result.manipulation_proof,
        "verdict": verdict,
        "gaps": [[str(low), str(high)] for low, high in gaps],
        "rates": [[str(low), str(high)] for low, high in rates],
    }
    instance = result.instance.replace(answers=result.labels)
    document = _writer(result.instance, models).audit(instance, witnesses, claims)
    if verdict:
        return document, f"the verdict {question.verdict_text(verdict)}"
    if question.single_gap:
        return document, f"{result.mu_low} ≤ μ ≤ {result.mu_high}"
    return document, "the ranges of the rates and gaps"


def save_certificate(document: dict[str, Any], path: PathLike) -> None:
    text = json.dumps(document, separators=(",", ":"))
    if len(text) > limits.JSON_BYTES:
        raise TooLarge(
            f"the certificate would take {len(text) >> 20:,} MiB, past the limit of {limits.JSON_BYTES >> 20}"
        )
    write_text(path, text + "\n")


def write_certificate(result: "CostResult | AuditResult", path: PathLike) -> str:
    """Write what `verify` checks, and return the claim in words. A worst-case cost must come from `certify=True`."""
    if result.status == Status.OUTSIDE_CLASS:
        raise InputError("there is nothing to certify, since no hypothesis in the class gives these answers")
    if isinstance(result, CostResult):
        document, claim = _cost(result) if result.objective == "worst" else _expected(result)
    else:
        document, claim = _audit(result)
    save_certificate(document, path)
    return claim
