"""Every command on every question. The referee reads the definitions on each hypothesis of the class."""

from fractions import Fraction

import pytest
import referee
from cases import CLASSES, QUESTIONS, Asked, assert_strategy_settles, tune

import exactaudit as ea
from exactaudit.problem import question
from exactaudit.problem.question import Estimate

SPECS = [*CLASSES, "table"]
every_question = pytest.mark.parametrize("kind", QUESTIONS)


@pytest.fixture
def unlisted(monkeypatch):
    monkeypatch.setattr("exactaudit.oracle.oracle.Oracle.list_class", lambda *_: None)


def assert_cost_is_exact(asked, **options):
    result = ea.cost(asked.instance, **options)
    assert result.cost == referee.cost(asked.rates, asked)
    assert_strategy_settles(result, asked.rates, asked)
    return result


@every_question
@pytest.mark.parametrize("spec", SPECS)
def test_cost_and_its_certificate_on_a_list(spec, kind, tmp_path):
    for seed in range(4):
        result = assert_cost_is_exact(Asked(spec, kind, seed, answered=seed % 2), certify=seed > 1)
        if seed > 1:
            ea.write_certificate(result, tmp_path / "proof.json")
            assert ea.verify(tmp_path / "proof.json").claim == f"Cost = {result.cost}"


@every_question
@pytest.mark.parametrize("spec", CLASSES)
def test_cost_with_no_list(spec, kind, unlisted):
    assert_cost_is_exact(Asked(spec, kind, 4, rows=7, answered=1))


@every_question
@pytest.mark.parametrize(("spec", "solver"), [("stumps", "cpsat"), ("monotone", "cbc"), ("table", "cpsat")])
def test_cost_on_a_solver(spec, kind, solver):
    assert_cost_is_exact(Asked(spec, kind, 5, rows=6, answered=1), solver=solver)


@every_question
@pytest.mark.parametrize("first_work", [0.25, 1e-4])
def test_the_engines_for_a_long_list(kind, first_work, monkeypatch):
    """With little work in a round, the covers and the descent get their turns too."""
    tune(monkeypatch, small_labels=0)
    tune(monkeypatch, first_round_work=first_work)
    for seed in range(6):
        tune(monkeypatch, exact_hypotheses=10**6 * (seed % 2))
        assert_cost_is_exact(Asked("dictionary:max_positives=3", kind, seed, rows=9))


def assert_ranges(result, asked, hypotheses, exact):
    """Those of the gaps and the rates are the referee's. The others hold its values, and with `exact` no more."""

    def ends(values):
        return [(min(each), max(each)) for each in zip(*values, strict=True)]

    rates = [asked.rates[h] for h in hypotheses]
    assert [(each.low, each.high) for each in result.gaps] == ends(map(referee.gaps, rates))
    truths = ends([[rate for each in own for rate in each] for own in rates])
    truths += ends([[referee.disparity(own), referee.ratio(own)] for own in rates])
    found = [(each.low, each.high) for each in result.rates]
    found += [(result.disparity_low, result.disparity_high), (result.ratio_low, result.ratio_high)]
    assert found == truths or not exact
    truths += ends([[rate / max(each) if max(each) else 1 for each in own for rate in each] for own in rates])
    found += [(each.impact_low, each.impact_high) for each in result.rates]
    assert all(low <= least and most <= high for (low, high), (least, most) in zip(found, truths, strict=True))


@every_question
@pytest.mark.parametrize("spec", SPECS)
def test_the_diameter(spec, kind, solver):
    for seed in range(4 if solver == "auto" else 1):
        asked = Asked(spec, kind, seed, rows=7, answered=2 + seed % 3)
        result = ea.diameter(asked.instance, solver=solver)
        assert result.status == "optimal" and result.settled == asked(asked.rates) == (result.rivals is None)
        assert result.verdict == (None if kind == "estimate" else asked.verdict(asked.rates))
        assert_ranges(result, asked, asked.rates, exact=solver == "auto" and not asked.instance.asked.single_gap)


@every_question
@pytest.mark.parametrize("spec", CLASSES)
def test_the_diameter_with_no_list(spec, kind, unlisted):
    for seed in range(4, 8):
        asked = Asked(spec, kind, seed, answered=seed % 3 + 2)
        result = ea.diameter(asked.instance)
        assert result.verdict == (None if kind == "estimate" else asked.verdict(asked.rates))
        assert_ranges(result, asked, asked.rates, exact=False)


def test_a_range_that_straddles_the_threshold_may_hold_no_passing_hypothesis(solver, unlisted):
    """With the ends answered, the two stumps left have μ = −1/2 and 1/2, and both fail."""
    given = {"sensitive_features": [0, 1, 1, 0], "sample_weight": [1, 1, 0, 1], "hypotheses": "stumps"}
    instance = ea.from_data([0, 1, 2, 3], **given, answers={0: 0, 3: 1}, question="verdict", threshold=0.25)
    result = ea.diameter(instance, solver=solver)
    assert (result.mu_low, result.mu_high, result.verdict, result.disparity_low) == (-0.5, 0.5, "beyond", 0.5)
    assert ea.cost(instance, solver=solver).cost == 0


@every_question
@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize("auditor", ["greedy", "minimax", "teaching", "lean-teaching", "cal"])
def test_an_audit_ends_settled_with_the_verdict_of_its_version_space(auditor, listed, kind, request, tmp_path):
    listed or request.getfixturevalue("unlisted")
    for seed, spec in enumerate(["linear", "boxes", "tree:depth=2"]):
        asked = Asked(spec, kind, seed, rows=7)
        result = ea.audit(asked.instance, asked.target, auditor=auditor, spot_checks=0)
        left = [h for h in asked.rates if all(h[row] == label for row, label in result.answers.items())]
        assert result.status == "certified" and asked(left)
        assert_ranges(result, asked, left, exact=False)
        if kind != "estimate":
            assert result.verdict == asked.verdict(left) and result.estimate is None
        elif result.gap_estimates:
            errors = (zip(result.gap_estimates, referee.gaps(asked.rates[h]), strict=True) for h in left)
            assert max(abs(a - b) for each in errors for a, b in each) <= asked.epsilon
            assert max(abs(result.estimate - referee.disparity(asked.rates[h])) for h in left) <= asked.epsilon
        ea.write_certificate(result, tmp_path / "proof.json")
        assert ea.verify(tmp_path / "proof.json").valid


@every_question
@pytest.mark.parametrize("seed", range(6))
def test_the_measures_and_the_claims(kind, seed):
    asked = Asked(["stumps", "boxes", "table"][seed % 3], kind, seed, rows=6)
    result, mus = ea.measures(asked.instance), asked.rates
    assert result.packing == (referee.packing(mus, asked) - 1).bit_length()
    assert result.specifying == max(referee.specifying(mus, asked, h) for h in mus)
    assert (result.cost, result.nonadaptive) == (referee.cost(mus, asked), referee.nonadaptive(mus, asked))
    assert len(ea.specifying_set(asked.instance, asked.target).rows) == referee.specifying(mus, asked, asked.target)
    assert ea.evaluate(asked.instance, "minimax").worst == result.cost
    assert ea.check_claims(asked.instance).holds


def test_progress_is_not_reported_for_each_of_many_gaps():
    instance, calls = ea.from_data(range(40), sensitive_features=[*range(20)] * 2, hypotheses="stumps"), []
    assert ea.diameter(instance, progress=lambda *widths: calls.append(widths)).status == "optimal"
    assert 0 < len(calls) < 10


def test_a_new_question_is_one_class(monkeypatch):
    class EachRate(Estimate):
        def __init__(self, rates, *numbers):
            super().__init__(rates, *numbers)
            self.forms, self.single_gap = [rate.form for rate in rates.each], None

        def estimate(self, wanted, interval):
            return None

    def settled(hypotheses):
        columns = zip(*([rate for each in asked.rates[h] for rate in each] for h in hypotheses), strict=True)
        return all(max(each) - min(each) <= Fraction(2, 5) for each in columns)

    monkeypatch.setitem(question.QUESTIONS, "rates", EachRate)
    asked = Asked("boxes", "estimate", 1)
    instance = asked.instance.replace(question="rates", epsilon=0.2)
    assert ea.cost(instance).cost == referee.cost(asked.rates, settled) > 0
    answers = ea.audit(instance, asked.target, spot_checks=0).answers
    assert settled([h for h in asked.rates if all(h[row] == label for row, label in answers.items())])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"question": "verdict"}, "either --threshold"),
        ({"question": "verdict", "threshold": 0.1, "ratio": 0.8}, "not both"),
        ({"question": "verdict", "ratio": 80}, "from 0 to 1"),
        ({"question": "verdict", "threshold": -1}, "zero or more"),
        ({"question": "estimate", "ratio": 0.8}, "goes with --question verdict"),
        ({"question": "verdikt"}, "verdict"),
    ],
    ids=str,
)
def test_a_question_that_makes_no_sense_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        ea.cost(ea.load("boxes-12"), **changes)
