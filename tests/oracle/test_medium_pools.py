"""Properties that need no brute force, on pools large enough to fill the caches."""

from fractions import Fraction

import numpy as np
import pytest
import referee

import exactaudit as ea
from exactaudit import cache_sizes
from exactaudit.deadline import Deadline
from exactaudit.milp import Solver
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.result import Status, optimal_if

CLASSES = ["monotone", "boxes", "tree:depth=2", "linear"]
QUESTIONS = [{"question": "verdict", "ratio": 0.8}, {"question": "verdict", "threshold": 0.1}, {"epsilon": 0.01}]


@pytest.fixture(autouse=True)
def no_list_and_short_extras(monkeypatch):
    """The extra work on the disparity and the ratio is what fills the store, and a little of it is enough."""
    monkeypatch.setattr("exactaudit.oracle.oracle.QUICKLY_LISTED", 0)
    monkeypatch.setattr("exactaudit.oracle.ranges.STATISTIC_WORK", 0.1)
    monkeypatch.setattr(cache_sizes, "PROOFS_PER_SUBJECT", min(2, cache_sizes.PROOFS_PER_SUBJECT))


def pool(spec, rows=120, groups=2, **options):
    """Its features and groups, a model of the class, and an instance that knows three of that model's labels."""
    rng = np.random.default_rng(CLASSES.index(spec))
    group = rng.integers(groups, size=rows)
    X = rng.integers(0, 9, (rows, 3)) + group[:, None]
    labels = (X[:, 0] >= 5).astype(int)
    answers = dict(enumerate(labels[:3].tolist()))
    return X, group, labels, ea.from_data(X, sensitive_features=group, hypotheses=spec, answers=answers, **options)


@pytest.mark.parametrize("spec", CLASSES)
def test_an_optimal_range_is_attained_by_its_witnesses_whatever_the_question_or_the_seed(spec):
    X, group, labels, instance = pool(spec)
    plain = ea.diameter(instance)
    for seed, question in enumerate([{}, *QUESTIONS]):
        result = ea.diameter(instance, random_state=seed, **question)
        assert (result.status, result.mu_low, result.mu_high) == ("optimal", plain.mu_low, plain.mu_high)
        for model, end in ((result.model_low, result.mu_low), (result.model_high, result.mu_high)):
            predicted = model.predict(X)
            assert referee.mu(predicted, group) == end and (predicted[:3] == labels[:3]).all()


@pytest.mark.parametrize("spec", ["monotone", "boxes"])
@pytest.mark.parametrize("name", ["cpsat", "cbc"])
def test_the_range_does_not_depend_on_the_solver(spec, name):
    *_, instance = pool(spec, rows=40)
    plain, solved = ea.diameter(instance), ea.diameter(instance, solver=name, question="verdict", ratio=0.8)
    assert (solved.status, solved.mu_low, solved.mu_high) == ("optimal", plain.mu_low, plain.mu_high)


@pytest.mark.parametrize("spec", CLASSES[:3])
def test_the_diameter_of_three_groups_is_attained_and_the_same_with_no_cache(spec, request):
    *_, instance = pool(spec, groups=3)
    cached = ea.diameter(instance)
    request.getfixturevalue("smallest_caches")
    uncached = ea.diameter(instance)
    assert cached.status == uncached.status == "optimal"
    assert cached.attained == cached.proved == uncached.proved and cached.gaps == uncached.gaps


@pytest.mark.parametrize("spec", CLASSES)
@pytest.mark.parametrize("question", QUESTIONS[:2])
def test_an_audit_with_no_limit_keeps_the_proof_that_ended_it(spec, question, smallest_caches):
    _, group, labels, instance = pool(spec)
    result = ea.audit(instance, labels, spot_checks=0, **question)
    rates = [list(referee.rates(labels, group).values())]
    passes = referee.ratio(rates) >= Fraction(4, 5) if "ratio" in question else referee.disparity(rates) <= 0.1
    assert (result.status, result.verdict) == ("certified", "within" if passes else "beyond")
    assert result.manipulation_proof and result.mu_low <= referee.mu(labels, group) <= result.mu_high


def test_a_version_space_keeps_its_proofs_and_hands_them_on(smallest_caches):
    *_, instance = pool("boxes")
    problem = Problem(instance)
    solving = VersionSpace(oracle := Oracle(problem, Solver()), problem.answers, Deadline())
    assert solving.solve_ranges([problem.gap])
    proved = solving.interval(problem.gap)
    assert VersionSpace(oracle, problem.answers).interval(problem.gap).width > proved.width
    assert solving.until(None).interval(problem.gap) == proved
    assert solving.given(problem.size - 1, 0).until(None).interval(problem.gap).hull(proved) == proved


def test_work_that_ends_with_a_gap_between_its_bounds_is_not_optimal(monkeypatch):
    monkeypatch.setattr(VersionSpace, "solve_ranges", lambda *_: True)
    monkeypatch.setattr("exactaudit.minimax.solve.Minimax.run", lambda *_: None)
    monkeypatch.setattr("exactaudit.minimax.average.optimum.Expected.run", lambda *_: None)
    monkeypatch.setattr("exactaudit.specifying.least.Specifier.run", lambda *_: None)
    *_, labels, instance = pool("boxes", epsilon=0.1)
    results = ea.diameter(instance), ea.cost(instance), ea.cost(instance, objective="mean")
    assert [each.status for each in (*results, ea.specifying_set(instance, labels))] == ["limit"] * 4
    assert optimal_if(Status.INTERRUPTED, bounds_meet=True) == "interrupted"


@pytest.mark.parametrize("seed", range(4))
def test_a_verdict_with_unrounded_weights(seed, solver):
    """Mixing two limits may cancel a rate whose tally is far beyond 64 bits."""
    rng = np.random.default_rng(seed)
    features, group = tuple(map(tuple, rng.integers(0, 4, (8, 2)).tolist())), [0, 1] * 4
    weight = [Fraction(repr(each)) for each in (rng.random(8) * 10.0 ** rng.integers(-4, 1, 8)).tolist()]
    instance = ea.from_data(features, sensitive_features=group, sample_weight=weight, hypotheses="stumps")
    mus = [referee.mu(h, group, weight) for h in referee.labelings("stumps", features)]
    result = ea.diameter(instance, solver=solver, question="verdict", threshold=0.1)
    assert (result.status, result.mu_low, result.mu_high) == ("optimal", min(mus), max(mus))


def test_the_student_pool(data, monkeypatch):
    monkeypatch.undo()
    instance = ea.load(data / "student-mat.csv", group="sex=F", features="age,absences,G1,G2", hypotheses="monotone")
    result = ea.diameter(instance.replace(answers={0: 1, 5: 1, 9: 1}), question="verdict", ratio=0.8)
    assert result.status == "optimal" and result.diameter == result.attained and round(result.diameter * 1000) == 368
