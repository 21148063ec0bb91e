"""Audits of any model over several groups and metrics. The truth is the referee's, on the vendor's labels."""

import csv
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import referee
from cases import METRICS, Vendor, people

import exactaudit as ea
from exactaudit.auditing.betting import Round

DELTA, RUNS = 0.3, 30


def regions(rows, noise=0.0):
    """Three regions that differ in their scores, and a model that tosses a coin on so many of the rows."""
    (X, group), rng = people(rows), np.random.default_rng(2)
    region = group + (X.age > 50).to_numpy() * 1
    labels = np.where(rng.random(rows) < noise, rng.random(rows) < 0.5, X.score >= 5)
    return X, region, rng.integers(0, 2, rows), labels


def misses(ranges, rates, share=1):
    """Whether any range misses, when each is narrowed to this share of its width."""
    pairs = zip(ranges.gaps + ranges.rates, itertools.chain(referee.gaps(rates), *rates), strict=True)
    ends = [(each.low, each.high, truth) for each, truth in pairs]
    ends += [(*ranges[:2], referee.disparity(rates)), (*ranges[2:4], referee.ratio(rates))]
    return any(abs(truth - (low + high) / 2) > share * (high - low) / 2 for low, high, truth in ends)


@pytest.mark.parametrize("metric", ["demographic-parity", "equalized-odds"])
def test_all_ranges_hold_at_once_and_half_of_them_would_not(metric):
    X, region, y, labels = regions(4000, noise=0.8)
    metrics = METRICS[1:3] if metric == "equalized-odds" else [metric]
    rates = [list(referee.rates(labels, region, None, y, each).values()) for each in metrics]
    instance = ea.from_data(X[["score"]], sensitive_features=region, y=y, metric=metric, epsilon=0.2)
    results = [ea.audit(instance, Vendor(labels), delta=DELTA, random_state=seed) for seed in range(RUNS)]
    missed = [sum(misses(each.any_model, rates, share) for each in results) for share in (1, Fraction(1, 2))]
    assert missed[0] <= DELTA * RUNS < missed[1]
    for each in results:
        assert all(
            estimate - instance.epsilon <= gap.low and gap.high <= estimate + instance.epsilon
            for estimate, gap in zip(each.gap_estimates, each.any_model.gaps, strict=True)
        )


@pytest.mark.parametrize("hypotheses", ["stumps", None])
@pytest.mark.parametrize(("limit", "shift"), [("threshold", -1), ("threshold", 1), ("ratio", -1), ("ratio", 1)])
def test_a_verdict_is_true_and_takes_fewer_labels_than_an_estimate(hypotheses, limit, shift):
    X, region, _, labels = regions(6000)
    rates = [list(referee.rates(labels, region).values())]
    truth = referee.disparity(rates) if limit == "threshold" else referee.ratio(rates)
    instance = ea.from_data(X, sensitive_features=region, hypotheses=hypotheses)
    result = ea.audit(instance, Vendor(labels), question="verdict", **{limit: truth + Fraction(shift, 5)})
    assert result.verdict == ("within" if (shift > 0) == (limit == "threshold") else "beyond")
    assert not misses(result.any_model, rates) and result.ended_well
    assert 2 * len(result.labels) < len(ea.audit(instance, Vendor(labels), epsilon=0.02).labels)


def test_a_model_on_the_threshold_is_asked_until_the_verdict_is_certain():
    X, region, _, labels = regions(200, noise=0.5)
    truth = referee.disparity([list(referee.rates(labels, region).values())])
    instance = ea.from_data(X, sensitive_features=region, question="verdict", threshold=truth)
    assert ea.audit(instance, Vendor(labels)).verdict == "within"
    assert ea.audit(instance, Vendor(labels), threshold=truth - Fraction(1, 10**9)).verdict == "beyond"
    assert ea.audit(instance, Vendor(labels), budget=20).verdict == "undecided"


def test_a_cut_off_for_one_region_never_passes():
    """The class alone would say `within`, since the queries may all miss that region."""
    X, region, _, _ = regions(3000)
    labels = X.score >= np.where(region == 2, 9, 1)
    instance = ea.from_data(X, sensitive_features=region, hypotheses="stumps", question="verdict", ratio=0.8)
    assert all(ea.audit(instance, Vendor(labels), random_state=seed).verdict != "within" for seed in range(10))


@pytest.mark.parametrize("factors", [(1, -1), (0.8, -1), (0, 1)])
def test_the_wealth_at_the_truth_has_the_mean_one_for_any_sum_of_rates(factors):
    """Summed over every order of three draws from four rows, with one rate drawn five times as often."""
    coefficients, emphasis = np.array([[0.7, 0], [0.3, 0], [0, 0.4], [0, 0.6]]), np.array([1, 0.2])
    labels, guesses = np.array([1, 0, 0, 1]), np.array([0.1, 0.5, 1, 0.0])
    weights, means = coefficients @ emphasis * [1, 3, 1, 1], np.zeros(2)
    given = {"question": "", "margin": 1, "centre": list(guesses @ coefficients), "emphasis": list(emphasis)}
    for rows in map(list, itertools.permutations(range(4), 3)):
        spans = weights.sum() - np.cumsum(weights[rows]) + weights[rows]
        lists = {
            "coefficients": coefficients[rows].tolist(),
            "guesses": guesses[rows],
            "chances": weights[rows] / spans,
        }
        drawn = Round(stake=0.9, rows=rows, spans=spans, **given, **lists)
        bets, truth = drawn.draws(labels[rows]).on(np.array(factors)), labels @ coefficients @ factors
        means += math.prod(drawn.chances) * np.exp([bets.evidence(truth, side) for side in (1, -1)])
    assert means == pytest.approx([1, 1])


def test_one_log_serves_a_verdict_by_exchanging_files_and_then_an_estimate(tmp_path):
    X, region, _, labels = regions(2000)
    instance, log = ea.from_data(X, sensitive_features=region, hypotheses="stumps"), tmp_path / "log"
    batch, asked = tmp_path / "batch.csv", {"question": "verdict", "ratio": 0.8}
    while not hasattr(result := ea.ask(instance, log, batch, **asked), "status"):
        rows = list(csv.DictReader(batch.read_text("utf-8-sig").splitlines()))
        batch.write_text("query_id,answer\n" + "".join(f"{r['query_id']},{int(r['score']) >= 5}\n" for r in rows))
        ea.answer(instance, log, batch)
    assert (result.status, result.verdict) == ("certified", "beyond")
    assert ea.audit(instance, lambda X: 1 / 0, log=log, trust_log=True, **asked).any_model == result.any_model
    later = ea.audit(instance, vendor := Vendor(labels), log=log, epsilon=0.1, trust_log=True)
    assert later.status == "certified" and not set(vendor.asked) & set(result.labels)
