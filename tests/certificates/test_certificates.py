"""True claims verify, and each half says what it rests on."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import pandas as pd
import pytest
import referee
from cases import CLASSES, QUESTIONS, SHAPES, Asked, epsilons, pool_case, table_instance, tables
from hypothesis import given

import exactaudit as ea
from exactaudit import verifier
from exactaudit.certificates.solving import SolvingAgain
from exactaudit.deadline import Deadline
from exactaudit.io.instance_file import to_dict
from exactaudit.oracle.problem import Problem
from exactaudit.specifying.proof import cover_proof
from exactaudit.verifier.instance import Instance
from exactaudit.verifier.reading import Budget, Helper

OUTRIGHT = ("proved outright", "proved outright")
STORED = Path(__file__).parents[1] / "stored"
PROVED = ["linear", "additive", "monotone", "monotone:falling=x0,free=x1"]


def halves(found):
    assert found.valid, found.reason
    return found.lower, found.upper


@pytest.mark.parametrize("spec", CLASSES)
@pytest.mark.parametrize("seed", range(len(SHAPES) + 2))
def test_the_verifier_lists_each_class_and_its_gaps_as_the_referee_does(spec, seed):
    instance, mus = pool_case(spec, seed, answered=seed % 3, exceptions=int(seed == 7))
    own = Instance(to_dict(instance), Budget(60, 1 << 30), Helper())
    gap = own.sum(own.gaps[0])
    listed = own.version_space(own.ones, own.zeros)
    assert {tuple(map(int, own.by_row(each))): gap.at(score) for each, (score,) in listed.items()} == mus


@given(mus=tables(hypotheses=(8, 28), points=(4, 8)), epsilon=epsilons)
def test_both_halves_of_a_search_are_proved_outright(mus, epsilon, written, checked):
    found = checked(written(ea.cost(table_instance(mus, epsilon), certify=True)))
    assert (found.claim, halves(found)) == (f"Cost = {referee.cost(mus, epsilon)}", OUTRIGHT)


@pytest.mark.parametrize("spec", CLASSES)
@pytest.mark.parametrize("exceptions", [0, 1])
def test_every_class_gives_certificates_of_each_kind(spec, exceptions, written, checked):
    instance, mus = pool_case(spec, CLASSES.index(spec), rows=6, answered=1, exceptions=exceptions)
    results = {
        f"Cost = {referee.cost(mus, instance.epsilon)}": ea.cost(instance, certify=True),
        f"the least mean = {referee.mean(mus, instance.epsilon)}": ea.cost(instance, objective="mean"),
        "the randomised optimum = ": ea.cost(instance, objective="randomized"),
        "settles μ": ea.audit(instance, next(iter(mus)), spot_checks=2),
    }
    for claim, result in results.items():
        found = checked(written(result))
        assert halves(found) == OUTRIGHT and claim in found.claim


@pytest.mark.parametrize("spec", PROVED)
@pytest.mark.parametrize("seed", range(len(SHAPES)))
def test_farkas_multipliers_and_flows_stand_in_for_a_list(spec, seed, written, checked, no_lists):
    instance, mus = pool_case(spec, seed, answered=seed % 2)
    assert halves(checked(written(ea.cost(instance, certify=True)))) == OUTRIGHT
    for budget in (0, 2, None):
        data = written(ea.audit(instance, list(mus)[len(mus) // 2], budget=budget, spot_checks=0))
        assert halves(checked(data)) == OUTRIGHT and len(data["bounds"]) == 2


@pytest.mark.parametrize("kind", QUESTIONS)
@pytest.mark.parametrize("spec", ["linear", "monotone", "boxes"])
def test_each_question_with_no_list(kind, spec, written, checked, no_lists):
    """Boxes have no proofs. Nor has `beyond`, unless one limit serves all hypotheses."""
    for seed in range(3):
        asked = Asked(spec, kind, seed)
        for result in (ea.cost(asked.instance, certify=True), ea.audit(asked.instance, asked.target, spot_checks=0)):
            lower, upper = halves(checked(data := written(result)))
            assert lower == OUTRIGHT[0]
            if spec == "boxes" and "rates" in data:
                assert upper.startswith("rests on our own code, since there are too many hypotheses to list")
            elif kind == "estimate" and spec != "boxes":
                assert upper == OUTRIGHT[0]


@given(mus=tables(hypotheses=(8, 28), points=(4, 8)), epsilon=epsilons)
def test_a_cover_has_a_proof_just_below_the_least_specifying_set(mus, epsilon, written, checked):
    data, problem = written(ea.cost(table_instance(mus, epsilon), certify=True)), Problem(table_instance(mus, epsilon))
    labelings = [sum(h[row] << point for point, row in enumerate(problem.row_of_point)) for h in mus]
    least, items = referee.specifying(mus, epsilon, next(iter(mus))), list(range(len(mus)))
    assert cover_proof(labelings, items, least, problem, Deadline()) is None
    if least:
        proof, data["models"] = cover_proof(labelings, items, least - 1, problem, Deadline()), items
        data["lower"] = {"bound": least, "lemmas": [lemma := ["cover", least - 1, items, proof]]}
        assert halves(checked(data)) == OUTRIGHT
        lemma[3] = None
        assert halves(checked(data))[0].endswith("since a cover lemma has no proof")
        for lemma[1:] in ([least, items, None], [least, items, proof]):
            assert checked(data).valid is False


@pytest.mark.parametrize("name", ["every-labeling-200", "dictionary-5-100", "set-cover-60", "boxes-20"])
def test_the_library_where_no_search_leaves_lemmas(name, written, checked):
    result = ea.cost(ea.load(name), certify=True)
    data = written(result)
    assert halves(checked(data)) == OUTRIGHT and result.status == "optimal"
    data["lower"]["bound"] = data["upper"]["bound"] = result.cost + 1
    assert "no lemma gives the bound" in checked(data).reason


@pytest.mark.parametrize(("seconds", "objective"), [(0, "worst"), (0.05, "worst"), (0.05, "mean"), (0.2, "randomized")])
@pytest.mark.usefixtures("counted_clock")
def test_a_stopped_run_certifies_its_range(seconds, objective, written, checked, monkeypatch):
    monkeypatch.setattr("exactaudit.verifier.expected.RECURSION_TARGETS", 10)
    result = ea.cost(
        ea.load("random-table-1000" if objective == "worst" else "random-table-300"),
        objective=objective,
        time_limit=seconds,
        certify=True,
    )
    low, _, high = checked(written(result)).claim.split(" ≤ ")
    assert (Fraction(low), Fraction(high)) == (result.lower_bound, result.upper_bound)


def test_a_mean_too_large_for_the_plain_recursion_is_solved_again(written, checked, monkeypatch):
    monkeypatch.setattr("exactaudit.verifier.expected.RECURSION_TARGETS", 10)
    for objective in ("mean", "randomized"):
        data = written(ea.cost(ea.load("selection-4-2"), objective=objective))
        lower, upper = halves(checked(data))
        assert lower.startswith("rests on our own code") and upper == OUTRIGHT[1]
        data["lower"]["bound"] = data["upper"]["bound"] = "4.001"
        assert "below the lower bound" in checked(data).reason


@dataclass(frozen=True)
class Cuts(ea.HypothesisClass):
    kind = "cuts"
    count: int = 1

    def on(self, points):
        return ea.Tree(self.count).on(points)


def test_a_class_of_your_own_is_solved_again(written, checked, cli, path):
    instance = ea.from_data([0, 0, 1, 2, 3, 4], sensitive_features=[0, 1] * 3, hypotheses=Cuts(2), epsilon="0.2")
    for result in (ea.cost(instance, objective="mean"), ea.audit(instance, [0] * 6), ea.cost(instance, certify=True)):
        data = written(result)
        assert "give --class" in checked(data).reason
        assert "another class" in checked(data, hypotheses=Cuts(1)).reason
        assert all(each.startswith("rests on our own code") for each in halves(checked(data, hypotheses=Cuts(2))))
    assert cli("verify", path, "--class", f"{__file__}:Cuts").code == 0
    data["models"][0] = "001010"
    assert "not in the class" in checked(data, hypotheses=Cuts).reason


def test_a_class_of_your_own_cannot_pass_for_a_built_in_one(written, checked):
    class Deep(ea.Stumps):
        def on(self, points):
            return ea.Tree(2).on(points)

    instance = ea.load("tree-2-12", hypotheses="stumps")
    assert "built-in kind" in checked(written(ea.cost(instance, certify=True)), hypotheses=Deep()).reason
    with pytest.raises(ea.InputError, match="built-in kind"):
        written(ea.cost(instance.replace(hypotheses=Deep()), certify=True))


def test_monotone_features_are_named_as_the_pool_spells_them(written, checked):
    X = pd.DataFrame({"Owner\u2019s debt": [1, 2, 3, 2], "m2": [0, 1, 1, 2], "m²": [3, 1, 2, 0], "k=v": list("abca")})
    spec = ea.Monotone(falling=["owner's debt", "m2"], free="K=V")
    data = written(ea.cost(ea.from_data(X, sensitive_features=[0, 1, 0, 1], hypotheses=spec, epsilon=0), certify=True))
    assert halves(checked(data)) == OUTRIGHT and data["instance"]["class"]["free"] == "k=v"
    data["instance"]["pool"]["feature_names"][2] = "M2"
    assert "read in two ways" in checked(data).reason


def test_a_solver_is_named_when_a_claim_rests_on_a_bound_that_it_proved_earlier():
    """Upgrading a certificate solves on the same oracle, which keeps what was proved."""
    helper = SolvingAgain(lambda: ea.load("linear-10d-40"), Deadline())
    helper.oracle.solver.used["cpsat"] = None
    assert helper.ask(
        "upper", "there is no proof", "holds", "0" * 40, "0" * 40, [Fraction(-1), Fraction(1)], Fraction(1)
    )
    assert helper.basis("upper") == "rests on our own code and on cpsat, since there is no proof"


def test_a_metric_of_your_own_is_taken_on_trust(written, checked, monkeypatch):
    monkeypatch.setitem(ea.METRICS, "rejection", ea.Metric("h = 0", lambda h, _: h == 0, needs_labels=False))
    data = written(ea.cost(ea.load("stumps-30", metric="rejection"), certify=True))
    assert set(halves(checked(data))) == {"rests on our own code, since the metric 'rejection' is not built in"}


@pytest.mark.parametrize("name", sorted(each.name for each in STORED.glob("*certificate*")))
def test_stored_certificates_verify_and_a_copy_of_the_verifier_alone_checks_them(name, tmp_path):
    found = ea.verify(STORED / name, output=tmp_path / "new.json")
    assert halves(found) == OUTRIGHT
    shutil.copytree(Path(verifier.__file__).parent, tmp_path / "verifier")

    def alone(file):
        command = [sys.executable, "-S", "-E", "-Xutf8", "-m", "verifier", file]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)

    assert (run := alone("new.json")).returncode == 0 and found.claim.split()[-1] in run.stdout
    (tmp_path / "cut.json").write_text((tmp_path / "new.json").read_text()[:-9])
    assert (run := alone("cut.json")).returncode == 1 and run.stdout.startswith("Not valid") and not run.stderr
    run, old = alone(STORED / name), json.loads((STORED / name).read_text())["format"] == 1
    assert (run.returncode, run.stderr, "format is not 2" in run.stdout) == (old, "", old)


def test_a_false_certificate_of_format_1_is_still_rejected(checked):
    cost, audit = (json.loads((STORED / f"{kind}-certificate-1.json").read_text()) for kind in ("cost", "audit"))
    assert checked(cost).valid and checked(audit).valid
    for data in (
        cost | {"lower": cost["lower"] | {"bound": 4}},
        cost | {"lower": cost["lower"] | {"hypotheses": ["01010", *cost["lower"]["hypotheses"][1:]]}},
        cost | {"lower": cost["lower"] | {"lemmas": [["cover", 2, [0, 99]]]}},
        cost | {"upper": cost["upper"] | {"strategy": [None, None]}},
        cost | {"upper": cost["upper"] | {"strategy": [99, None, None]}},
        audit | {"interval": ["-3/7", "-3/7"]},
        audit | {"attained": ["-3/7", "0"]},
        audit | {"checks": {"0": 1}},
    ):
        assert checked(data).valid is False


def test_a_strategy_too_large_is_refused_with_its_size(path):
    result = ea.cost(ea.load("stumps-300"), objective="mean", time_limit=0)
    with pytest.raises(ea.TooLarge, match=r"about 2\^\d+ nodes"):
        ea.write_certificate(result, path)
    assert not path.exists()
