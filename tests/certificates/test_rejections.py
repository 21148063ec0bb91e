"""False claims are rejected, whether a fault of ours or an edit made them. So are files that are not certificates."""

import copy
import json
import random
from dataclasses import replace
from fractions import Fraction
from functools import cache

import pytest
import referee
from cases import QUESTIONS, Asked, pool_case, random_table, table_instance

import exactaudit as ea
from exactaudit.deadline import Deadline
from exactaudit.hypotheses.tree.optimizer import TreeOptimizer
from exactaudit.hypotheses.tree.space import TreeSpace
from exactaudit.minimax.kernel import search, tables
from exactaudit.minimax.settings import Settings
from exactaudit.oracle.problem import Problem
from exactaudit.problem.tally import PoolTally
from exactaudit.specifying.listed import Listed
from exactaudit.theory.listed import listed
from exactaudit.verifier import reading


def test_a_listing_that_drops_rows(written, checked, monkeypatch):
    enumerate_trees = TreeSpace.labelings_that_fit
    monkeypatch.setattr(TreeSpace, "labelings_that_fit", lambda *given: sorted(enumerate_trees(*given))[::6])
    assert (result := ea.cost(ea.load("stumps-30"), certify=True)).cost < 6
    assert "not settled" in checked(written(result)).reason
    assert "not settled" in checked(written(ea.cost(ea.load("stumps-30"), objective="mean"))).reason


def test_an_optimiser_that_stops_at_stumps(written, checked, monkeypatch):
    monkeypatch.setattr(TreeSpace, "_direct", property(lambda space: TreeOptimizer(space, 1)))
    monkeypatch.setattr(TreeSpace, "labelings_that_fit", lambda *_: None)
    result = ea.audit(ea.load("tree-2-20"), [0] * 20, spot_checks=0)
    assert result.status == "certified" and "a hypothesis lies" in checked(written(result)).reason


def test_a_metric_with_a_wrong_coefficient(written, checked, monkeypatch):
    start = PoolTally.__init__

    def wrong(self, *given):
        start(self, *given)
        self.matrix[:, ::3] = 0

    monkeypatch.setattr(PoolTally, "__init__", wrong)
    for result in (
        ea.cost(ea.load("stumps-30"), certify=True),
        ea.audit(ea.load("stumps-30"), [1] * 30, budget=1, spot_checks=0),
    ):
        assert checked(written(result)).valid is False


def test_a_kernel_that_sees_conflicts_where_there_are_none(written, checked, monkeypatch):
    start = search.Search.__init__

    def wrong(self, layout, *given):
        start(self, layout, *given)
        axis = Listed(layout.rows, problem.scores(layout.rows, Deadline())[:, 0], problem.size, tolerance // 3)
        self.table = self.table._replace(beyond=axis.beyond, packing=axis.packing)

    truth = ea.cost(instance := ea.load("linear-2d-20")).cost
    (tolerance,) = (problem := Problem(instance)).question.tolerances
    monkeypatch.setattr(search.Search, "__init__", wrong)
    assert (result := ea.cost(instance, certify=True)).cost > truth
    assert "does not follow by the rule" in checked(written(result)).reason


def test_a_kernel_rule_that_strikes_out_queries_for_no_reason(written, checked):
    result = ea.cost(instance := ea.load("linear-2d-20"), certify=True)
    oracle, listing = listed(instance, Deadline())
    layout = tables.lay_out(listing.rows, listing.scores, oracle.problem)
    layout.table.queries[:] &= 0b1010101010101010101
    refutation = search.Search(layout, Settings(certify=True)).decide(result.cost, Deadline())
    faulty = replace(result, evidence=result.evidence._replace(lower=refutation.depth + 1, proof=refutation.proof()))
    assert "does not follow by the rule" in checked(written(faulty)).reason


def edits(data, rng, most):
    """Copies with one value changed, or one entry dropped."""

    def places(part, path):
        for key, value in part.items() if isinstance(part, dict) else enumerate(part):
            yield (*path, key), value
            if isinstance(value, dict | list):
                yield from places(value, (*path, key))

    def others(value):
        if isinstance(value, bool):
            return [not value]
        if isinstance(value, int):
            return [value - 1, value + 1, None]
        if isinstance(value, str) and reading.NUMBER.fullmatch(value) and not (len(value) > 3 and value.isdigit()):
            return [
                str(Fraction(value) + step)
                for step in (Fraction(-1, 9), Fraction(1, 9), Fraction(1, 10**9), Fraction(-1, 10**9))
            ]
        if isinstance(value, str):
            return [value[::-1], "apart", "split", "stumps", "boxes", "dictionary", "mean", "accuracy-gap"]
        return [0]

    every = [(path, other) for path, value in places(data, ()) for other in (*others(value), ...)]
    claims = [each for each in every if len(each[0]) <= 3]
    for (*path, last), other in claims[:most] + rng.sample(every, min(most, len(every))):
        part = edited = json.loads(json.dumps(data))
        for key in path:
            part = part[key]
        if other is ...:
            del part[last]
        else:
            part[last] = other
        yield edited


@cache
def truth_of(text):
    """The referee's μ for each hypothesis of a written instance."""
    data = json.loads(text)
    given, pool = data["class"], data.get("pool")
    if pool is None:
        mus = {tuple(map(int, h)): Fraction(mu) for h, mu in zip(given["labelings"], given["mu"], strict=True)}
    else:
        everyone = referee.labelings(given["kind"], tuple(tuple(map(Fraction, row)) for row in pool["features"]))
        metric = data.get("metric", "demographic-parity")
        mus = {h: referee.mu(h, pool["group"], pool.get("weight"), pool.get("label"), metric) for h in everyone}
    return {h: mu for h, mu in mus.items() if all(h[int(row)] == y for row, y in data.get("answers", {}).items())}


def is_true(data):
    mus, epsilon = truth_of(json.dumps(data["instance"])), Fraction(data["instance"]["epsilon"])
    if data["kind"] == "audit":
        ((low, high),) = [map(Fraction, each) for each in data["gaps"]]
        fits = any(all(h[int(row)] == y for row, y in data["checks"].items()) for h in mus)
        attained = set(map(Fraction, data["attained"])) <= set(mus.values())
        return (
            fits
            and attained
            and low <= min(mus.values()) <= max(mus.values()) <= high
            and (high - low <= 2 * epsilon or not data["settled"])
        )
    optimum = {"cost": referee.cost, "mean": referee.mean, "randomized": referee.randomized}[data["kind"]](mus, epsilon)
    slack = 1e-11 * (data["kind"] == "randomized")
    return (
        Fraction(data["lower"]["bound"]) - slack <= optimum <= Fraction(data["upper"]["bound"]) + slack
        if slack
        else Fraction(data["lower"]["bound"]) <= optimum <= Fraction(data["upper"]["bound"])
    )


def assert_no_false_edit_passes(original, checked, most=200):
    verdicts = [(data, checked(data).valid) for data in edits(original, random.Random(0), most)]
    assert checked(original).valid and sum(valid is False for _, valid in verdicts) > len(verdicts) / 2
    assert [data for data, valid in verdicts if valid and not is_true(data)] == []


@pytest.mark.parametrize("objective", ["worst", "mean", "randomized"])
def test_one_edit_of_a_table(objective, written, checked):
    result = ea.cost(table_instance(random_table(0, 14, 4, 4), Fraction(1, 2)), objective=objective, certify=True)
    assert_no_false_edit_passes(written(result), checked)


@pytest.mark.parametrize("spec", ["stumps", "boxes", "dictionary"])
def test_one_edit_of_a_class_that_is_listed(spec, written, checked):
    assert_no_false_edit_passes(written(ea.cost(pool_case(spec, 0, rows=6, answered=1)[0], certify=True)), checked)


@pytest.mark.parametrize("spec", ["linear", "monotone"])
def test_one_edit_of_a_proof_in_the_file(spec, written, checked, no_lists, monkeypatch):
    monkeypatch.setattr("exactaudit.certificates.solving.SolvingAgain.ask", reading.Helper.ask)
    instance, mus = pool_case(spec, 6, rows=6)
    for result in (ea.cost(instance, certify=True), ea.audit(instance, list(mus)[3], budget=2, spot_checks=1)):
        assert_no_false_edit_passes(written(result), checked)


def test_a_model_outside_the_class(written, checked):
    for spec, model, cause in (
        ("stumps", [0, "1", 0, [1, "1", 0, 1]], "too deep"),
        ("scorecard:max_weight=1", [[2, 1], "3"], "too large"),
        ("dictionary:max_positives=2", [[0, 0], [0, 1], [1, 1]], "too many positives"),
    ):
        data = written(ea.cost(pool_case(spec, 0)[0], certify=True))
        assert cause in checked(data | {"models": [*data["models"], model]}).reason


@pytest.mark.parametrize("kind", QUESTIONS)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("how", ["list", "proofs"])
def test_an_audit_of_any_question_verifies_only_what_is_true(kind, seed, how, written, checked, request):
    if how == "proofs":
        request.getfixturevalue("no_lists")
    asked = Asked("boxes" if how == "list" else "linear", kind, seed)
    original = written(result := ea.audit(asked.instance, asked.target, budget=2 + seed, spot_checks=0))
    left = [h for h in asked.rates if all(h[row] == label for row, label in result.labels.items())]
    assert checked(original | {"settled": True}).valid == asked(left)
    for claim in ("within", "beyond", "within-margin"):
        true = kind != "estimate" and (
            max(map(asked.excess, left)) <= asked.epsilon if claim == "within-margin" else claim == asked.verdict(left)
        )
        assert checked(original | {"verdict": claim}).valid == true
    for name in filter(original.get, ("gaps", "rates")):
        *others, (low, high) = original[name]
        assert not checked(original | {name: [*others, [low, str(Fraction(high) - Fraction(1, 10**30))]]}).valid
        assert not checked(original | {name: [*others, [low, high], [low, high]]}).valid


def test_a_malformed_or_cyclic_file_gets_exit_code_1_and_a_cause(cli, path):
    assert cli("cost", "sorting-4", "--certificate", path).code == cli("verify", path).code == 0
    text = path.read_text()
    cyclic = copy.deepcopy(data := json.loads(text))
    cyclic["lower"]["lemmas"].append(["split", 9, [len(data["lower"]["lemmas"])]])
    for damaged, cause in {
        text[: len(text) // 2]: "malformed",
        "": "malformed",
        "[]": "malformed",
        "[" * 10**5: "malformed",
        text.replace('"table"', '"os:system"'): "the instance",
        text.replace('"epsilon":"0"', '"epsilon":"1e999999999"'): "is not a number",
        text.replace('"epsilon":"0"', '"epsilon":"0","epsilon":"9"'): "given twice",
        text.replace('"epsilon":"0"', '"epsilon":"0","tolerance":9'): "'tolerance' is unknown",
        text.replace('"format":2', '"format":3'): "format",
        json.dumps(data | {"instance": data["instance"] | {"class": {"kind": "table", "labelings": "01"}}}): "a list",
        json.dumps(cyclic): "does not come before it",
    }.items():
        path.write_text(damaged)
        run = cli("verify", path, "--json")
        assert (run.code, run.json["valid"]) == (1, False) and cause in run.json["reason"]


def test_the_caps_on_size_memory_and_time(written, checked, path, monkeypatch):
    data = written(ea.cost(ea.load("stumps-30"), certify=True))
    assert "cap on memory" in checked(data | {"models": [[]] * 100_000}, memory="8MiB").reason
    long = [[f"1/{10**390 + step}", 0] for step in range(7)] + [[step, 1] for step in range(20_000)]
    instance = data["instance"] | {"pool": {"features": long, "group": [0] * len(long)}}
    assert "cap on memory" in checked(data | {"instance": instance}, memory="16MiB").reason
    assert checked(data, time_limit=0).valid is None
    monkeypatch.setattr(reading, "FILE_BYTES", 1000)
    assert "past the limit" in checked(data).reason


def test_a_file_past_the_size_limit_is_refused_unread(path):
    """Reading its first chunk would pass this cap on memory, and give that as the reason."""
    with path.open("wb") as file:
        file.truncate(reading.FILE_BYTES + 1)
    assert "past the limit of 512 MiB" in ea.verify(path, memory="1MiB").reason
