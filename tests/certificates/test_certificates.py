import copy
import json
import random
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import referee
from cases import CLASSES, QUESTIONS, Asked, epsilons, pool_case, random_table, table_instance, tables
from hypothesis import given

import exactaudit as ea
from exactaudit import bits
from exactaudit.certificates import covers
from exactaudit.deadline import Deadline
from exactaudit.problem.problem import Problem

OUTRIGHT = "proved outright"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "certificate.json"


def certificate(result, path):
    ea.write_certificate(result, path)
    return json.loads(path.read_text())


def verdict(data, path):
    path.write_text(json.dumps(data))
    return ea.verify(path)


@given(mus=tables, epsilon=epsilons)
def test_both_halves_of_a_search_are_proved_outright(mus, epsilon, path):
    ea.write_certificate(ea.cost(table_instance(mus, epsilon), certify=True), path)
    checked = ea.verify(path)
    assert (checked.claim, checked.lower, checked.upper) == (f"Cost = {referee.cost(mus, epsilon)}", OUTRIGHT, OUTRIGHT)


@pytest.mark.parametrize("spec", CLASSES)
def test_every_class_gives_certificates_of_cost_and_of_audits(spec, path):
    instance, mus = pool_case(spec, CLASSES.index(spec), answered=1)
    ea.write_certificate(ea.cost(instance, certify=True), path)
    assert ea.verify(path).claim == f"Cost = {referee.cost(mus, instance.epsilon)}"
    ea.write_certificate(ea.audit(instance, next(iter(mus)), spot_checks=2), path)
    assert "settles μ" in ea.verify(path).claim


@pytest.mark.parametrize(("solver", "other"), [("cpsat", "cbc"), ("cbc", "cpsat")])
def test_a_class_that_is_not_listed_is_solved_again_on_the_other_back_end(solver, other, path, monkeypatch):
    monkeypatch.setattr("exactaudit.oracle.oracle.Oracle.list_class", lambda *_: None)
    data = certificate(ea.cost(pool_case("stumps", 4, rows=8)[0], solver=solver, certify=True), path)
    assert (ea.verify(path).lower, ea.verify(path).upper) == (OUTRIGHT, f"rests on {other}, which solved it again")
    data["instance"]["epsilon"] = "0"
    assert "not settled" in verdict(data, path).reason


def test_a_bound_from_a_cover_names_its_solver(path):
    lines = ea.load("affine-cover-9").hypotheses.to_dict()["labelings"]
    data = certificate(ea.cost(ea.load("affine-cover-9"), certify=True), path)
    data["lower"] = {"bound": 5, "solver": "cbc", "hypotheses": lines, "lemmas": [["cover", 4, list(range(13))]]}
    assert verdict(data, path).lower == "rests on cpsat, which solved it again"
    data["lower"]["lemmas"][0][2] = list(range(5))
    assert verdict(data, path).valid is False


@pytest.mark.parametrize("seconds", [0, 0.05])
def test_a_stopped_run_certifies_its_range(seconds, path):
    result = ea.cost(ea.load("random-table-1000"), time_limit=seconds, certify=True)
    ea.write_certificate(result, path)
    assert ea.verify(path).claim == f"{result.lower_bound} ≤ Cost ≤ {result.upper_bound}"


def test_a_strategy_too_large_is_refused_with_its_size(path):
    with pytest.raises(ea.TooLarge, match=r"about 2\^150 nodes"):
        ea.write_certificate(ea.cost(ea.load("every-labeling-200"), certify=True), path)
    assert not path.exists()


def tamper(data, rng):
    lower, upper, table = data["lower"], data["upper"], data["instance"]["class"]
    lemma, step = rng.choice(lower["lemmas"]), rng.choice([-1, 1])
    kind = rng.choice(["lower", "upper", "query", "epsilon", "mu", "witness", "item", "drop", "depth", "rule"])
    if kind in ("lower", "upper"):
        data[kind]["bound"] += step
    elif kind == "query":
        upper["strategy"][rng.randrange(len(upper["strategy"]))] = rng.choice([None, *range(8)])
    elif kind == "epsilon":
        data["instance"]["epsilon"] = rng.choice(["0", "1", "3/2", "3"])
    elif kind == "mu":
        table["mu"][rng.randrange(len(table["mu"]))] = rng.randrange(6)
    elif kind == "witness":
        lower["hypotheses"][rng.randrange(len(lower["hypotheses"]))] = rng.choice([*table["labelings"], "1010101"])
    elif kind == "item":
        lemma[2][rng.randrange(len(lemma[2]))] = rng.randrange(len(lower["hypotheses"]) + 2)
    elif kind == "drop":
        lemma[2].pop()
    elif kind == "rule":
        lemma[0] = rng.choice(["apart", "pairs", "split", "cover"])
    else:
        for each in lower["lemmas"][rng.choice([0, -1, lower["lemmas"].index(lemma)]) :]:
            each[1] += 1
        lower["bound"], upper["bound"] = lower["bound"] + 1, upper["bound"] + 1


@pytest.mark.parametrize("seed", range(6))
def test_a_tampered_certificate_is_rejected_unless_its_claim_is_still_true(seed, path):
    rng, rejected = random.Random(seed), 0
    original = certificate(ea.cost(table_instance(random_table(seed, 22, 7, 6), Fraction(1, 2)), certify=True), path)
    for _ in range(120):
        tamper(data := copy.deepcopy(original), rng)
        if verdict(data, path).valid:
            table = data["instance"]["class"]
            mus = {tuple(map(int, h)): mu for h, mu in zip(table["labelings"], table["mu"], strict=True)}
            assert (
                data["lower"]["bound"]
                <= referee.cost(mus, Fraction(data["instance"]["epsilon"]))
                <= data["upper"]["bound"]
            )
        else:
            rejected += 1
    assert rejected > 50


def test_a_witness_outside_the_class_is_rejected(path):
    instance, mus = pool_case("linear", 4)
    data = certificate(ea.cost(instance, certify=True), path)
    outsider = next(text for text in map("{:07b}".format, range(128)) if tuple(map(int, text)) not in mus)
    data["lower"]["hypotheses"].append(outsider)
    assert "not in the class" in verdict(data, path).reason


def test_a_tampered_audit_is_rejected(path):
    instance, mus = pool_case("linear", 4)
    original = certificate(ea.audit(instance, list(mus)[9], budget=2), path)
    low, high = map(Fraction, original["interval"])
    for change in (
        {"interval": [str(low), str(high - Fraction(1, 10**9))]},
        {"interval": [str(low + Fraction(1, 10**9)), str(high)]},
        {"settled": True},
        {"attained": [str(low), str(high + 1)]},
        {"checks": {row: 1 - label for row, label in original["instance"]["answers"].items()}},
    ):
        assert verdict(original | change, path).valid is False
    assert verdict(original | {"interval": [str(low - 1), str(high)]}, path).valid


@pytest.mark.parametrize("kind", QUESTIONS)
@pytest.mark.parametrize("seed", range(4))
def test_an_audit_of_any_question_verifies_only_what_is_true(kind, seed, path):
    asked = Asked("boxes", kind, seed)
    result = ea.audit(asked.instance, asked.target, budget=2 + seed, spot_checks=0)
    original = certificate(result, path)
    left = [h for h in asked.rates if all(h[row] == label for row, label in result.labels.items())]
    assert verdict(original | {"settled": True}, path).valid == asked(left)
    for claim in ("within", "beyond", "within-margin"):
        true = kind != "estimate" and (
            max(map(asked.excess, left)) <= asked.epsilon if claim == "within-margin" else claim == asked.verdict(left)
        )
        assert verdict(original | {"verdict": claim}, path).valid == true
    for name in {"gaps", "rates"} & set(original):
        *others, (low, high) = original[name]
        assert not verdict(original | {name: [*others, [low, str(Fraction(high) - Fraction(1, 10**30))]]}, path).valid
        assert not verdict(original | {name: [*others, [low, high], [low, high]]}, path).valid


def test_a_cut_off_or_foreign_file_gets_exit_code_1(cli, path):
    assert cli("cost", "sorting-4", "--certificate", path).code == cli("verify", path).code == 0
    text = path.read_text()
    for damaged in (text[: len(text) // 2], text[:-3], "", "[]", "[" * 10**5, text.replace('"table"', '"os:system"')):
        path.write_text(damaged)
        run = cli("verify", path, "--json")
        assert (run.code, run.json["valid"]) == (1, False)


def test_the_checker_imports_nothing_of_the_search(path):
    ea.write_certificate(ea.cost(ea.load("linear-2d-12"), certify=True), path)
    code = (
        "import sys, exactaudit; print(exactaudit.verify(sys.argv[1]).valid, any('minimax' in m for m in sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).split() == ["True", "False"]


@given(mus=tables, epsilon=epsilons)
@pytest.mark.parametrize("solver", [None, "cbc"])
def test_a_cover_lemma_holds_just_below_the_least_specifying_set(mus, epsilon, solver, path):
    data = certificate(ea.cost(table_instance(mus, epsilon), certify=True), path)
    rows = Problem(table_instance(mus, epsilon)).row_of_point
    hypotheses = ["".join(str(h[row]) for row in rows) for h in mus]
    least = referee.specifying(mus, epsilon, next(iter(mus)))
    for depth in range(max(0, least - 1), least + 1):
        lemmas = [["cover", depth, list(range(len(mus)))]]
        data["lower"] = {"bound": 0, "solver": solver, "hypotheses": hypotheses, "lemmas": lemmas}
        assert verdict(data, path).valid == (depth < least)


@given(mus=tables, epsilon=epsilons)
@pytest.mark.parametrize("weights", ["proposed", "false"])
def test_no_weights_can_make_a_false_cover_pass(mus, epsilon, weights):
    """Wide ranges of windows also get no work here, and must be split."""
    values, centre = {bits.from_flags(h): mu for h, mu in mus.items()}, next(iter(mus))
    least, rng = referee.specifying(mus, epsilon, centre), np.random.default_rng(len(mus))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(covers, "WEIGHED_SETS", 1)
        patch.setattr(covers, "SHORT_WORK", 0)
        if weights == "false":
            patch.setattr("exactaudit.oracle.packing.packing", lambda sets, _: rng.integers(-9, 10**6, len(sets)))
        for most in range(max(0, least - 1), least + 1):
            found = covers.can_specify(values, bits.from_flags(centre), most, int(2 * epsilon), Deadline())
            assert found == (most == least)
