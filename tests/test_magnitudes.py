"""NumPy's integers wrap at 64 bits, or refuse a longer Python one. No size of number may change an answer."""

import random
from fractions import Fraction

import pytest
import referee
from cases import CLASSES, METRICS, random_table, table_instance

import exactaudit as ea

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
POWERS = [5, 9, 10, 13, 18, 19, 30]  # of weights, whose products in μ cross 2^31, 2^53 and 2^63


def sized_case(spec, seed, rows=7):
    """Long and short numbers side by side, so that some arrays are of one kind and some of the other."""
    rng = random.Random(seed)
    power, feature_power = POWERS[seed % len(POWERS)], rng.choice([0, 0, *POWERS])

    def number(digits):
        return rng.randrange(1, 10 ** rng.choice([1, digits // 2 + 1, digits + 1]))

    features = tuple((number(feature_power) * rng.choice([1, -1]), rng.randrange(3)) for _ in range(rows))
    group, label = ([*start, *(rng.randrange(2) for _ in range(rows - 4))] for start in ((0, 0, 1, 1), (0, 1, 0, 1)))
    weight, metric = [number(power) for _ in range(rows)], rng.choice(METRICS)
    epsilon = rng.choice([0, Fraction(1, 10**25), Fraction(1, 10), Fraction(1, 10), 1])
    given = {"hypotheses": spec, "epsilon": epsilon, "metric": metric}
    instance = ea.from_data(features, sensitive_features=group, y=label, sample_weight=weight, **given)
    return instance, {h: referee.mu(h, group, weight, label, metric) for h in referee.labelings(spec, features)}


def assert_all_agree(instance, mus, seed, path, solver="auto"):
    epsilon, target = instance.epsilon, random.Random(seed).choice(list(mus))
    found = ea.diameter(instance, solver=solver)
    assert (found.mu_low, found.mu_high) == (min(mus.values()), max(mus.values()))
    for auditor in ("greedy", "lean-teaching"):
        audit = ea.audit(instance, target, auditor=auditor, solver=solver, spot_checks=1)
        assert audit.mu_low <= mus[target] <= audit.mu_high <= audit.mu_low + 2 * epsilon
    if solver == "auto":
        ea.write_certificate(result := ea.cost(instance, certify=True), path)
        assert result.cost == ea.cost(instance).cost == referee.cost(mus, epsilon) and ea.verify(path).valid
        assert len(ea.specifying_set(instance, target).rows) == referee.specifying(mus, epsilon, target)
        assert str(result.strategy) and str(found)


@pytest.mark.parametrize("spec", CLASSES)
def test_weights_and_features(spec, tmp_path):
    for seed in range(6 * len(POWERS) if spec == "linear" else len(POWERS)):
        assert_all_agree(*sized_case(spec, seed), seed, tmp_path / "proof.json")


@pytest.mark.parametrize("spec", ["linear", "scorecard:max_weight=1", "boxes"])
@pytest.mark.parametrize("solver", ["cpsat", "cbc"])
def test_the_same_on_the_solvers(spec, solver, tmp_path):
    for seed in range(len(POWERS)):
        assert_all_agree(*sized_case(spec, seed, rows=5), seed, tmp_path / "proof.json", solver)


@pytest.mark.parametrize("bits", [30, 53, 60, 61, 62, 63, 64, 1100])
def test_a_table_with_mu_given(bits, tmp_path):
    mus = {h: (value - 3) * 2**bits // 3 + value for h, value in random_table(bits, 14, 6, 7).items()}
    for epsilon in (0, 2**bits // 4):
        assert_all_agree(instance := table_instance(mus, epsilon), mus, bits, tmp_path / "proof.json")
        assert ea.measures(instance).cost == referee.cost(mus, epsilon)
    assert all(step.cost == referee.cost(mus, step.epsilon) for step in ea.profile(instance).steps)


def test_halfspaces_where_the_undecided_points_weigh_little_beside_the_rest():
    x, group = [(7,), (1,), (3,), (2,), (5,), (9,)], [0, 1, 0, 1, 1, 0]
    for power in range(8, 22):
        weight = [16 * 10**power + 27, 12 * 10**power + 65, 17_583, 37_579, 101, 7]
        mus = [referee.mu(h, group, weight) for h in referee.labelings("linear", tuple(x))]
        found = ea.diameter(ea.from_data(x, sensitive_features=group, sample_weight=weight, hypotheses="linear"))
        assert (found.mu_low, found.mu_high) == (min(mus), max(mus))


@pytest.mark.parametrize("groups", [2, 3])
def test_a_centre_that_scores_zero_among_long_scores(groups, monkeypatch):
    """The covers of a class with no list start from a constant labeling."""
    monkeypatch.setattr("exactaudit.minimax.cost.Deadline", lambda _: ea.deadline.Deadline().within(0.6))
    rng = random.Random(0)
    given = {"sensitive_features": [row % groups for row in range(30)], "hypotheses": "tree:depth=4", "epsilon": 0.1}
    result = ea.cost(ea.from_data(range(30), sample_weight=[rng.random() for _ in range(30)], **given))
    assert 0 < result.lower_bound <= result.upper_bound
