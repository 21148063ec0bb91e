"""Every class with exceptions, against the referee's list of all labelings near it."""

import math
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
import referee
from cases import CLASSES, SOLVERS, all_labelings, assert_strategy_settles, pool_case

import exactaudit as ea
from exactaudit import bits, exact
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.milp import Solver
from exactaudit.oracle.problem import Problem
from exactaudit.problem.objective import Answers, Goal, Objective


@pytest.mark.parametrize("spec", CLASSES)
@pytest.mark.parametrize("solver", SOLVERS)
def test_the_diameter_and_its_models(spec, solver):
    for seed in range(4 if solver == "auto" else 1):
        instance, mus = pool_case(spec, seed + len(spec), rows=8, answered=3 + seed, exceptions=1 + seed % 2)
        result = ea.diameter(instance, solver=solver)
        assert (result.mu_low, result.mu_high) == (min(mus.values()), max(mus.values()))
        assert mus[tuple(result.model_high.predict(instance.pool.original))] == result.mu_high


@pytest.mark.parametrize("spec", ["stumps", "tree:depth=2", "boxes", "linear", "monotone", "scorecard:max_weight=1"])
@pytest.mark.parametrize("most", [1, 2])
def test_the_optimiser_the_samples_and_fit_agree_with_the_list(spec, most):
    """Gains are equal, uneven or too long for 64 bits, answers are random, and some calls are cut short."""
    instance, rng = ea.generate("gaussian:points=11", hypotheses=spec, exceptions=most), np.random.default_rng(most)
    inner = all_labelings(Problem(instance.replace(exceptions=0)).space)
    everyone = np.array(referee.with_exceptions(bits.unpack(inner, 11).astype(int).tolist(), range(11), most))
    members = set(bits.row_masks(bits.pack(everyone)))
    assert sorted(bits.row_masks(all_labelings(Problem(instance).space))) == sorted(members)
    assert Problem(instance).space.labelings_that_fit(ea.Answers(), len(members) - 1, Deadline()) is None
    space = Problem(instance).space
    for trial in range(24):
        sizes = (np.ones(11, object), rng.integers(0, 9, 11), rng.integers(0, 9, 11).astype(object) * 10**20)[trial % 3]
        objective, labeling = Objective(exact.integers(sizes * rng.choice([-1, 1], 11), 11)), rng.integers(2048)
        answers = Answers.on(int(labeling), bits.mask_of(rng.permutation(11)[: trial // 2]))
        truth = max((objective.value(each) for each in members if answers.admit(each)), default=None)
        assert (space.fit(int(labeling)) is not None) == (labeling in members)
        for work, floor in ((1e-3, None), (math.inf, (truth or 0) + 1), (math.inf, None)):
            with suppress(DeadlinePassed):
                goal = Goal(Deadline().within(work), floor)
                witness, bound = space.optimizer(Solver()).maximize(objective, answers, goal)
                assert truth is None or truth <= bound <= (floor if floor is not None else math.inf)
        assert bound == truth == (None if witness is None else objective.value(witness))
        assert witness is None or (answers.admit(witness) and space.witness(witness))
        for labels in (space.sample(answers, 6, rng), space.contenders(objective, answers, 6, rng, Deadline())):
            assert all(each in members and answers.admit(each) for each in bits.row_masks(bits.pack(labels)))


@pytest.mark.parametrize("spec", ["stumps", "linear", "boxes"])
def test_cost_the_mean_and_a_certificate(spec, tmp_path):
    instance, mus = pool_case(spec, 4, rows=6, epsilon="0.3", exceptions=1)
    for solver in SOLVERS[::-1]:
        result = ea.cost(instance, solver=solver, certify=True)
        assert result.cost == referee.cost(mus, instance.epsilon)
        assert_strategy_settles(result, mus, instance.epsilon)
    assert ea.cost(instance, objective="mean").cost == referee.mean(mus, instance.epsilon)
    ea.write_certificate(result, path := tmp_path / "proof.json")
    assert ea.verify(path).valid and ea.verify(path).instance.exceptions == 1


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_table_flips_the_rows_that_it_cannot_tell_apart_together(solver):
    instance = ea.from_data(sensitive_features=[0, 0, 0, 1, 1], hypotheses=ea.Table(["00011", "00101"]), exceptions=1)
    everyone = referee.with_exceptions([(0, 0, 0, 1, 1), (0, 0, 1, 0, 1)], "aabcd", 1)
    result = ea.diameter(instance, solver=solver)
    assert result.mu_low == min(referee.mu(h, [0, 0, 0, 1, 1]) for h in everyone) == Fraction(-1, 2)
    assert "labeling 1, but flipped at the point of row 0" in str(result)


@pytest.mark.parametrize("auditor", ["greedy", "cal", "lean-teaching"])
def test_an_audit_certifies_a_model_that_is_only_near_its_class(auditor):
    X, group = np.arange(40)[:, None], np.arange(40) % 3 == 0
    labels = (X[:, 0] >= 17) ^ (X[:, 0] == 30)
    instance = ea.from_data(X, sensitive_features=group, hypotheses="stumps", epsilon=0)
    assert ea.audit(instance, labels, auditor=auditor).status == "outside-class"
    result = ea.audit(instance, labels, exceptions=1, epsilon="0.12", auditor=auditor, spot_checks=0)
    assert result.status == "certified" and result.mu_low <= referee.mu(labels, group.tolist()) <= result.mu_high
    assert "stumps with up to 1 exception" in result.to_dict()["holds_if"]


def test_exceptions_are_saved_and_bad_ones_are_refused(tmp_path, cli):
    ea.save(ea.load("stumps-30", exceptions=2), path := tmp_path / "near.json")
    assert ea.load(path).exceptions == 2 and ea.load(path, exceptions=0).exceptions == 0
    assert ea.diameter(ea.load(path, exceptions=1000)).diameter == 2
    assert ea.load(path, hypotheses="none").exceptions == 0
    assert "zero or more" in cli("diameter", "stumps-30", "--exceptions", "-1").err
    assert "has no value" in cli("cost", "sorting-4", "--exceptions", "1").err
    assert "there is none" in cli("diameter", "stumps-30", "--class", "none", "--exceptions", "1").err
