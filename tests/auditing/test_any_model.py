"""The promise for any model. The truth is always the referee's μ of the vendor's labels."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import referee
from cases import METRICS, Vendor, people

import exactaudit as ea
from exactaudit.auditing.betting import Round

DELTA, RUNS = 0.15, 60


def noisy_case(metric="demographic-parity", weighted=False, small_group=None, rows=3000):
    """A model that answers differently within each point, so that no guess is good and the interval has to work."""
    X, group = people(rows)
    rng = np.random.default_rng(1)
    if small_group:
        group = np.arange(rows) < small_group
    y, weight = rng.integers(0, 2, rows), rng.integers(1, 30, rows) ** 2 if weighted else None
    labels = (rng.random(rows) < X.score / 12 + 0.1 * group * y + (0.2 * (weight > 400) if weighted else 0)).to_numpy()
    instance = ea.from_data(
        X[["score"]], sensitive_features=group, y=y, sample_weight=weight, metric=metric, epsilon=0.15
    )
    return instance, labels, referee.mu(labels, group, weight.tolist() if weighted else None, y, metric)


def misses(results, truth, share=1):
    """How many of the intervals miss, when each is narrowed to this share of its width."""
    ends = [(each.any_model_low, each.any_model_high) for each in results]
    return sum(abs(truth - (low + high) / 2) > share * (high - low) / 2 for low, high in ends)


def assert_covers_and_half_would_not(results, truth):
    assert misses(results, truth) <= DELTA * len(results) < misses(results, truth, Fraction(1, 2))
    assert all(max(r.estimate - r.any_model_low, r.any_model_high - r.estimate) <= r.instance.epsilon for r in results)


@pytest.mark.parametrize(
    "case", [*({"metric": metric, "weighted": True} for metric in METRICS), {"small_group": 3}], ids=str
)
def test_coverage(case):
    instance, labels, truth = noisy_case(**case)
    results = [ea.audit(instance, Vendor(labels), delta=DELTA, random_state=seed) for seed in range(2 * RUNS)]
    assert_covers_and_half_would_not(results, truth)


def test_coverage_after_resuming_a_log_of_rows_that_were_chosen_with_a_bias(tmp_path, monkeypatch):
    """The same seed first draws for another metric, then is stopped within a round, and then ends the audit."""
    monkeypatch.setattr("os.fsync", lambda _: None)
    instance, labels, truth = noisy_case()
    results = []
    for seed in range(RUNS):
        options, vendor = {"delta": DELTA, "random_state": seed, "log": tmp_path / str(seed)}, Vendor(labels)
        options |= {"batch": 5, "trust_log": True}

        def stopping(X, vendor=vendor):
            if len(vendor.asked) >= 70:
                raise KeyboardInterrupt
            return vendor(X)

        ea.audit(instance.replace(metric="equal-opportunity"), vendor, budget=50, **options)
        assert ea.audit(instance, stopping, **options).status == "interrupted"
        results.append(ea.audit(instance, vendor, **options))
        assert len(vendor.asked) == len(set(vendor.asked))
    assert_covers_and_half_would_not(results, truth)


def test_known_labels_that_are_all_ones_do_not_bias_the_interval():
    instance, labels, truth = noisy_case()
    instance = instance.replace(answers=dict.fromkeys(np.flatnonzero(labels & instance.pool.group)[:300].tolist(), 1))
    results = [ea.audit(instance, Vendor(labels), delta=DELTA, random_state=seed) for seed in range(20)]
    assert misses(results, truth) <= DELTA * 20


def test_the_wealth_at_the_true_mu_has_the_mean_one():
    """Ville's inequality needs just that. It is summed here over every order of three draws from four rows."""
    coefficients, labels = np.array([0.7, 0.3, -0.4, -0.6]), np.array([1, 0, 0, 1])
    guesses, weights = np.array([0.1, 0.5, 1, 0.8]), np.array([0.7, 0.9, 0.4, 1.5])
    means = np.zeros(2)
    for rows in map(list, itertools.permutations(range(4), 3)):
        spans = weights.sum() - np.cumsum(weights[rows]) + weights[rows]
        lists = {"coefficients": coefficients[rows], "guesses": guesses[rows], "chances": weights[rows] / spans}
        drawn = Round(question="", margin=1, centre=coefficients @ guesses, stake=0.9, rows=rows, spans=spans, **lists)
        bets = drawn.draws(labels[rows]).on(np.ones(1))
        means += math.prod(drawn.chances) * np.exp([bets.evidence(coefficients @ labels, side) for side in (1, -1)])
    assert means == pytest.approx([1, 1])


@pytest.mark.parametrize(("hypotheses", "auditor"), [("stumps", "greedy"), ("dictionary", "iid")])
def test_a_cut_off_for_each_group_is_never_certified(hypotheses, auditor):
    X, group = people(3000)
    instance = ea.from_data(X[["score"]], sensitive_features=group, hypotheses=hypotheses, epsilon=0.02)
    labels = X.score >= 5 - group
    for seed in range(10):
        result = ea.audit(instance, Vendor(labels), auditor=auditor, threshold=0.4, random_state=seed)
        assert (result.status, result.estimate) == ("outside-class", None) and result.verdict != "within"
        assert result.any_model_low <= referee.mu(labels, group) <= result.any_model_high
    one, other = result.unequal_twins
    assert X.score[one] == X.score[other] and labels[one] != labels[other] and "not listed" in str(result)


def test_a_hidden_override_is_caught_or_too_small_to_matter():
    X, group = people(6000)
    labels = (X.score >= 6).to_numpy().copy()
    labels[np.flatnonzero(group & ~labels)[: int(0.025 * group.sum())]] = True
    instance = ea.from_data(X, sensitive_features=group, hypotheses="stumps", epsilon=0.02)
    estimates = [ea.audit(instance, Vendor(labels), random_state=seed).estimate for seed in range(RUNS)]
    assert sum(each is not None and abs(each - referee.mu(labels, group)) > 0.02 for each in estimates) <= 0.05 * RUNS


@pytest.mark.parametrize("hypotheses", ["stumps", "linear", "tree:depth=2", "boxes", None])
def test_a_model_that_is_easy_to_guess_takes_little_more_than_the_least_number_of_draws(hypotheses):
    """With no wrong guess, each end needs ln(2/δ) at ε/2 a draw."""
    X, group = people(20_000)
    instance = ea.from_data(X, sensitive_features=group, hypotheses=hypotheses, epsilon=0.04)
    result, truth = ea.audit(instance, vendor := Vendor(X.score >= 5), threshold=0.1), referee.mu(X.score >= 5, group)
    assert len(vendor.asked) == result.queries + result.spot_checks < 1.7 * 2 * math.log(40) / 0.04
    assert result.any_model_low <= truth <= result.any_model_high and (result.confidence, result.verdict) == (
        0.95,
        "beyond",
    )
    if hypotheses:
        assert (
            result.estimate - instance.epsilon
            <= result.mu_low
            <= truth
            <= result.mu_high
            <= result.estimate + instance.epsilon
        )


def test_a_black_box_that_is_vouched_deterministic_is_paid_once_for_a_point():
    (X, group), bill = people(3000), []
    instance = ea.from_data(X.score.to_numpy(), sensitive_features=group, epsilon=0)
    result = ea.audit(instance, lambda X: bill.extend(X) or X % 3 == 0, deterministic=True)
    assert sorted(bill) == sorted(set(X.score))
    assert (result.estimate, result.confidence) == (referee.mu(X.score % 3 == 0, group), 1)


def test_checks_narrow_the_proved_interval_and_its_certificate(tmp_path):
    X, group = people(2000)
    instance = ea.from_data(X, sensitive_features=group, hypotheses="stumps", epsilon=0.2)
    trusting, checked = (ea.audit(instance, Vendor(X.age >= 40), spot_checks=count) for count in (0, 25))
    assert (trusting.spot_checks, checked.spot_checks, checked.status) == (0, 25, "certified")
    assert checked.mu_high - checked.mu_low < trusting.mu_high - trusting.mu_low
    assert trusting.trusts_class and "to within ε, if the model is in the class" in str(trusting)
    ea.write_certificate(checked, tmp_path / "proof.json")
    assert ea.verify(tmp_path / "proof.json").valid


@pytest.mark.parametrize("hypotheses", ["linear", None])
@pytest.mark.parametrize("stop", [{"budget": 3}, {"time_limit": 0}])
def test_a_stopped_audit_gives_bounds_and_no_estimate(hypotheses, stop):
    X, group = people(500)
    instance = ea.from_data(X, sensitive_features=group, hypotheses=hypotheses, epsilon=0.01)
    result = ea.audit(instance, vendor := Vendor(X.score >= 5), **stop)
    assert (result.status, result.estimate, len(vendor.asked)) == ("limit", None, stop.get("budget", 0))
    assert result.any_model_low <= referee.mu(X.score >= 5, group) <= result.any_model_high
    assert "μ ≈" not in str(result) and all(each.estimate is None for each in result.groups)


@pytest.mark.parametrize("power", [0, 10, 30, 300])
def test_weights_and_features_of_any_size(power):
    X, group = people(400)
    weight = [10 ** (power * (row % 3) // 2) for row in range(400)]
    rows = [[score * 10**power, Fraction(age, 10**power)] for score, age in X.to_numpy().tolist()]
    instance = ea.from_data(rows, sensitive_features=group, sample_weight=weight, epsilon=0.1)
    result = ea.audit(instance, lambda X: X[:, 0] >= 5 * 10**power)
    assert abs(result.estimate - referee.mu(X.score >= 5, group, weight)) <= 0.1


def test_predictions_in_hand_give_the_exact_gap_with_no_class_and_no_features():
    result = ea.audit(ea.from_data(sensitive_features=[0, 0, 1, 1, 1], epsilon=0.3), [0, 1, 1, 1, 0], threshold="1/6")
    assert (result.status, result.estimate, result.confidence, result.verdict) == (
        "estimated",
        Fraction(1, 6),
        1,
        "within",
    )


def test_what_needs_a_class_says_so(instance, tmp_path):
    instance = instance.replace(hypotheses=None)
    for call in (
        lambda: ea.cost(instance),
        lambda: ea.audit(instance, lambda X: 1 / 0, auditor="cal"),
        lambda: ea.audit(instance, lambda X: 1 / 0, spot_checks=5),
        lambda: ea.write_certificate(ea.audit(instance, np.zeros(60)), tmp_path / "proof.json"),
    ):
        with pytest.raises(ValueError, match="a class"):
            call()
    ea.save(instance, tmp_path / "saved.json")
    assert ea.load(tmp_path / "saved.json").hypotheses is None


def test_a_point_may_weigh_more_than_one_in_the_accuracy_gap():
    group = [1, 1, 0, 0, 1, 0]
    y, x = [1, 1, 0, 0, 0, 1], np.array([0, 0, 0, 0, 1, 1])
    instance = ea.from_data(x, sensitive_features=group, y=y, metric="accuracy-gap", epsilon=0.05)
    assert ea.audit(instance, lambda X: X).estimate == referee.mu(x, group, None, y, "accuracy-gap")
