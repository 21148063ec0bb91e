import random
from fractions import Fraction

import numpy as np
import pytest
import referee
from cases import SHAPES, all_labelings, degenerate_features, pool_case
from scipy.optimize import nnls

import exactaudit as ea
from exactaudit import bits
from exactaudit.deadline import Deadline
from exactaudit.hypotheses.linear import separation
from exactaudit.hypotheses.linear.least_squares import nearest_to_last_axis
from exactaudit.hypotheses.linear.primal import Primal
from exactaudit.oracle.problem import Problem
from exactaudit.problem.objective import Answers


@pytest.mark.parametrize(
    ("side", "features", "count"), [(2, 2, 14), (2, 3, 104), (2, 4, 1882), (3, 2, 58), (4, 2, 174), (5, 2, 402)]
)
def test_the_known_counts_of_threshold_functions(side, features, count):
    rows = all_labelings(Problem(ea.generate(f"grid:side={side},features={features}")).space)
    assert len(rows) == len(set(bits.row_masks(rows))) == count


@pytest.mark.parametrize(
    ("features", "group"),
    [
        ([[0], [10**30], [10**30 + 1]], [0, 0, 1]),
        ([[0, 0], [50000, 49999], [99999, 99997]], [0, 1, 0]),
        ([[0, 0], [10**40, 10**40 - 1], [2 * 10**40 - 1, 2 * 10**40 - 3]], [0, 1, 0]),
        ([[1e-300], [2e-300], [1e300]], [0, 1, 1]),
    ],
)
def test_no_margin_is_too_thin(features, group, solver):
    """Each pool's groups are separable, by a margin that big-M or bounded weights would miss."""
    result = ea.diameter(ea.from_data(features, sensitive_features=group, hypotheses="linear"), solver=solver)
    assert (result.witness_low, result.witness_high) == (-1, 1)
    assert result.model_high.predict(features).tolist() == group


def test_decimals_on_a_line_are_collinear(solver):
    instance = ea.from_data([[0.1, 0.3], [0.2, 0.6], [0.3, 0.9]], sensitive_features=[0, 1, 0], hypotheses="linear")
    assert ea.diameter(instance, solver=solver).mu_high == Fraction(1, 2)


@pytest.mark.parametrize("shape", SHAPES)
def test_exact_separation_needs_no_help_from_floats(shape, monkeypatch):
    monkeypatch.setattr(separation, "probe", lambda *_: separation.Probe(None, np.zeros(0, int)))
    rng = random.Random(1)
    points = list(dict.fromkeys(degenerate_features(rng, 7, shape)))
    space = Problem(ea.from_data(points, sensitive_features=np.arange(len(points)) % 2, hypotheses="linear")).space
    for _ in range(15):
        labels = [rng.randrange(2) for _ in points]
        verdict = separation.separate(space.geometry, 2 * np.array(labels) - 1, Deadline())
        if isinstance(verdict, Answers):
            cut = dict(verdict.items())
            assert len(cut) <= space.geometry.rank + 1 and all(labels[point] == y for point, y in cut.items())
            assert not referee.separable([points[point] for point in cut], list(cut.values()))
        else:
            assert space.geometry.halfspace(verdict).predict(points).tolist() == labels


@pytest.mark.parametrize("seed", range(6))
def test_the_method_for_many_features_equals_brute_force(seed, monkeypatch):
    for module in ("space", "presolve"):
        monkeypatch.setattr(f"exactaudit.hypotheses.linear.{module}.FEW_FEATURES", -1)
    monkeypatch.setattr("exactaudit.hypotheses.linear.labels_only.FEW_SOFT", 0)
    monkeypatch.setattr("exactaudit.hypotheses.linear.labels_only.FIRST_WORK", 0.02)
    instance, mus = pool_case("linear", seed, rows=8, answered=seed % 4)
    result = ea.diameter(instance)
    assert (result.status, result.mu_low, result.mu_high) == ("optimal", min(mus.values()), max(mus.values()))


@pytest.mark.parametrize("seed", range(8))
def test_cone_bounds_never_cut_off_the_optimum(seed):
    """On pools too large for the referee, the extremes of the full list are the check."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 5, (16, 3)) if seed % 2 else rng.standard_normal((40, 2)) * [1e-7, 1e9]
    instance = ea.from_data(X, sensitive_features=rng.permutation(len(X)) % 2, hypotheses="linear")
    instance = instance.replace(answers={row: int(X[row, 0] > np.median(X[:, 0])) for row in range(seed // 2)})
    problem = Problem(instance)
    listed = bits.row_masks(all_labelings(problem.space))
    values = [problem.gap.at(problem.objective.value(each)) for each in listed if problem.answers.admit(each)]
    result = ea.diameter(instance)
    assert (result.mu_low, result.mu_high, result.solver_calls) == (min(values), max(values), 0)


def test_too_many_rays_hand_over_to_the_milp(monkeypatch):
    monkeypatch.setattr("exactaudit.hypotheses.linear.cone.MOST_RAYS", 2)
    instance, mus = pool_case("linear", 4, rows=8)
    result = ea.diameter(instance)
    assert (result.mu_low, result.mu_high, result.rests_on) == (min(mus.values()), max(mus.values()), ("cpsat",))


def test_a_stopped_run_in_many_dimensions_brackets_the_truth(counted_clock):
    instance = ea.generate("gaussian:points=300,features=15")
    X = np.column_stack([feature.numerators for feature in instance.pool.features])
    result = ea.diameter(instance, time_limit=1)
    assert result.status == "limit" and result.diameter is None
    assert result.mu_low < result.witness_low < result.witness_high < result.mu_high
    assert referee.mu(result.model_high.predict(X), instance.pool.group) == result.witness_high


@pytest.mark.parametrize("seed", range(12))
def test_the_shortcuts_for_very_many_points_change_no_optimum(seed, solver, monkeypatch):
    """With their thresholds this low, seven points are very many."""
    for name in ("geometry.SAMPLE", "separation.WORKING_POINTS", "primal.WALKED_POINTS", "labels_only.FIRST_VARIABLES"):
        monkeypatch.setattr(f"exactaudit.hypotheses.linear.{name}", 2)
    monkeypatch.setattr("exactaudit.hypotheses.linear.presolve.MOST_IMPLYING", 0)
    monkeypatch.setattr("exactaudit.hypotheses.halfspace.FILTERED_POINTS", 0)
    instance, mus = pool_case("linear", seed, answered=seed % 3)
    found = ea.diameter(instance, solver=solver)
    assert (found.status, found.mu_low, found.mu_high) == ("optimal", min(mus.values()), max(mus.values()))


@pytest.mark.parametrize("seed", range(8))
def test_the_compiled_least_squares_equal_scipys(seed):
    rng = np.random.default_rng(seed)
    vectors = rng.integers(-1, 2, (5 + 9 * seed, 12)) if seed % 2 else rng.standard_normal((5 + 9 * seed, 12))
    columns, shares, axis = np.column_stack((vectors, np.ones(len(vectors)))), np.zeros(len(vectors)), np.eye(13)[-1]
    nearest_to_last_axis(columns, shares)
    assert shares.min() >= 0
    assert np.linalg.norm(shares @ columns - axis) == pytest.approx(nnls(columns.T, axis)[1], abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_the_walk_alone_finds_the_optimum_of_a_small_pool(seed):
    instance = ea.generate("gaussian:points=30,features=4", random_state=seed).replace(answers={0: 1, 1: 0})
    problem, rng = Problem(instance), np.random.default_rng(0)
    *_, best = Primal(problem.space.geometry, problem.objective, problem.answers, rng).search(0.03, Deadline())
    assert problem.answers.admit(best) and problem.space.fit(best)
    assert problem.gap.at(problem.objective.value(best)) == ea.diameter(instance).mu_high
