"""Every class on every solver, against brute force on degenerate pools."""

import random
from itertools import product

import numpy as np
import pytest
import referee
from cases import CLASSES, SHAPES, all_labelings, assert_strategy_settles, pool_case

import exactaudit as ea
from exactaudit import bits
from exactaudit.deadline import Deadline
from exactaudit.oracle.problem import Problem

pytestmark = pytest.mark.parametrize("spec", CLASSES)
SEEDS = range(len(SHAPES))


def rows_of(instance):
    return [[feature[row] for feature in instance.pool.features] for row in range(instance.rows)]


def test_listing_and_membership(spec):
    for seed in SEEDS:
        instance, mus = pool_case(spec, seed)
        problem = Problem(instance)
        listed = bits.row_masks(all_labelings(problem.space))
        assert sorted(tuple(problem.row_labels(each)) for each in listed) == sorted(mus)
        assert len(listed) <= 2 ** (problem.space.log_size() + 1e-9)
        for labeling in range(1 << problem.size):
            model = problem.space.fit(labeling)
            assert (model is not None) == (labeling in listed)
            assert model is None or problem.space.adopt(model) == labeling


def test_diameter_and_its_witnesses(spec, solver):
    for seed in SEEDS:
        instance, mus = pool_case(spec, seed, answered=seed % 3)
        result = ea.diameter(instance, solver=solver)
        assert result.status == "optimal"
        assert result.mu_low == result.witness_low == mus[tuple(result.model_low.predict(rows_of(instance)))]
        assert result.mu_high == result.witness_high == mus[tuple(result.model_high.predict(rows_of(instance)))]
        assert (result.mu_low, result.mu_high) == (min(mus.values()), max(mus.values()))
        assert result.rests_on == ((solver.replace("auto", "cpsat"),) if result.solver_calls else ())


def test_constrained_classification(spec, solver):
    for seed in (0, 3, 5):
        (instance, mus), rng = pool_case(spec, seed), random.Random(seed)
        soft = [(rng.randrange(7), rng.randrange(2)) for _ in range(12)]
        hard = {row: rng.randrange(2) for row in rng.sample(range(7), 3)}
        errors = {h: sum(h[r] != y for r, y in soft) for h in mus if all(h[r] == y for r, y in hard.items())}
        result = ea.constrained_classification(instance, soft, hard, solver=solver)
        if errors:
            assert result.errors == result.lower_bound == errors[result.labels] == min(errors.values())
        else:
            assert result.status == "outside-class"


def test_contenders_are_in_the_class_and_fit_the_answers(spec):
    for seed in range(12):
        instance, mus = pool_case(spec, seed, answered=seed % 3)
        problem, rng = Problem(instance), np.random.default_rng(seed)
        labels = problem.space.contenders(problem.objective, problem.answers, 60, rng, Deadline())
        assert {tuple(problem.row_labels(bits.from_flags(each))) for each in labels} <= mus.keys()
        assert seed or len(labels) or spec.startswith(("scorecard", "dictionary"))


def test_cost_and_its_strategy(spec, solver):
    for seed in SEEDS if solver == "auto" else (CLASSES.index(spec) % 6,):
        instance, mus = pool_case(spec, seed, rows=8 if solver == "auto" else 5, answered=seed % 2)
        result = ea.cost(instance, solver=solver)
        assert result.cost == referee.cost(mus, instance.epsilon)
        assert_strategy_settles(result, mus, instance.epsilon)
        assert solver == "auto" or result.solver_calls > 0 or "trivial upper bound" in result.method  # no leaf to check


def test_witness_guided_search_on_the_classes_own_optimiser(spec, monkeypatch):
    monkeypatch.setattr("exactaudit.oracle.oracle.Oracle.list_class", lambda *_: None)
    for seed in (0, 4):
        instance, mus = pool_case(spec, seed, rows=6)
        assert ea.cost(instance).cost == referee.cost(mus, instance.epsilon)


def test_a_contradiction_is_one_and_no_row_of_it_is_spare(spec, solver):
    instance, mus = pool_case(spec, 0)
    labels = next(each for each in product((1, 0), repeat=7) if each not in mus)
    result = ea.diameter(instance.replace(answers=dict(enumerate(labels))), solver=solver)

    def fits(rows):
        return any(all(h[row] == labels[row] for row in rows) for h in mus)

    assert result.status == "outside-class" and not fits(result.contradiction)
    assert all(fits(set(result.contradiction) - {row}) for row in result.contradiction)


def test_with_no_time_the_bounds_still_hold(spec, solver):
    instance, mus = pool_case(spec, 4)
    result = ea.diameter(instance, solver=solver, time_limit=0)
    assert result.status == "limit" and result.mu_low <= min(mus.values()) and max(mus.values()) <= result.mu_high
    result = ea.cost(instance, solver=solver, time_limit=0)
    assert result.lower_bound <= referee.cost(mus, instance.epsilon) <= result.upper_bound
    assert_strategy_settles(result, mus, instance.epsilon)
