"""The compiled enumerations of version spaces, against the referee and in degenerate positions."""

import random
from itertools import product

import numpy as np
import pytest
import referee
from cases import SHAPES, degenerate_features

import exactaudit as ea
from exactaudit import bits
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.hypotheses.linear.listing import most_labelings
from exactaudit.oracle.problem import Problem

SPECS = ["linear", "boxes", "tree:depth=2", "tree:depth=3", "monotone", "monotone:falling=x0,free=x1"]


def problem_of(X, spec):
    return Problem(ea.from_data(X, sensitive_features=np.arange(len(X)) % 2, hypotheses=spec))


def enumerated(problem, by_row=None, limit=10**7):
    found = problem.space.labelings_that_fit(problem.answers_of(by_row or {}), limit, Deadline())
    return None if found is None else list(found)


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_version_space_has_each_labeling_that_fits_once(spec, shape):
    """The answers are random, so some fit no hypothesis."""
    rng = random.Random(spec + shape)
    X = degenerate_features(rng, 8, shape)
    problem, everyone = problem_of(X, spec), referee.labelings(spec, X)
    for answered in (0, 1, 2, 3, 5, 8):
        answers = {row: rng.randrange(2) for row in rng.sample(range(8), answered)}
        found = [tuple(problem.row_labels(each).tolist()) for each in enumerated(problem, answers)]
        assert sorted(found) == sorted(h for h in everyone if all(h[row] == y for row, y in answers.items()))
    assert enumerated(problem, limit=len(everyone) - 2) is None


@pytest.mark.parametrize(("features", "count"), [(2, 14), (3, 104), (4, 1_882), (5, 94_572)])
@pytest.mark.parametrize("stretch", [1, 10**30 + 7])
def test_the_halfspaces_of_a_cube_are_the_threshold_functions(features, count, stretch):
    """The counts are Muroga's. A shear by a long number keeps them, and leaves floats unable to tell any sign."""
    X = [(*x[:-1], x[-1] + stretch * sum(x[:-1])) for x in product((0, 1), repeat=features)]
    found = enumerated(problem_of(X, "linear"))
    assert len(set(found)) == len(found) == count


@pytest.mark.parametrize(("points", "features"), [(200, 1), (70, 2), (25, 4), (16, 8), (13, 12)])
def test_halfspaces_in_general_position_attain_covers_count(points, features):
    X = np.random.default_rng(points).standard_normal((points, features))
    found = enumerated(problem_of(X, "linear"))
    assert len(set(found)) == len(found) == most_labelings(points, features + 1)


@pytest.mark.parametrize(("features", "values"), [(3, 3), (3, 10**9), (4, 2), (4, 50), (6, 3)])
def test_a_labeling_is_enumerated_exactly_if_it_can_be_separated(features, values):
    X = np.random.default_rng(features).integers(0, values, (10, features))
    problem = problem_of(X, "linear")
    assert sorted(enumerated(problem)) == [each for each in range(1 << problem.size) if problem.space.fit(each)]


@pytest.mark.parametrize("spec", ["linear", "additive", "boxes", "tree:depth=2"])
@pytest.mark.parametrize(("features", "values"), [(1, 9), (2, 4), (3, 3), (4, 2)])
def test_answers_that_hardly_fit_on_a_grid(spec, features, values):
    """Many points lie on one line or plane, so several answers often rule out a labeling only together."""
    rng = np.random.default_rng(features)
    problem = problem_of(rng.permutation(list(product(range(values), repeat=features)))[:13], spec)
    everyone = enumerated(problem)
    for _ in range(150):
        flipped = everyone[rng.integers(len(everyone))] ^ 1 << int(rng.integers(problem.size))
        answers = ea.Answers.on(flipped, int(rng.integers(1, 1 << problem.size)))
        found = problem.space.labelings_that_fit(answers, 10**7, Deadline())
        assert sorted(found) == sorted(filter(answers.admit, everyone))


@pytest.mark.parametrize("spec", ["linear", "boxes", "tree:depth=2", "monotone"])
def test_answers_select_from_the_whole_class_on_points_in_two_words(spec):
    rng = np.random.default_rng(1)
    problem = problem_of(rng.permutation(list(product(range(4), range(20))))[:70], spec)
    everyone = enumerated(problem)
    for answered in (1, 3, 8):
        answers = ea.Answers.on(everyone[rng.integers(len(everyone))], bits.mask_of(rng.permutation(70)[:answered]))
        found = problem.space.labelings_that_fit(answers, 10**7, Deadline())
        assert sorted(found) == sorted(filter(answers.admit, everyone))


@pytest.mark.parametrize("spec", ["linear", "boxes", "tree:depth=3", "monotone"])
def test_an_enumeration_stops_at_its_deadline(spec):
    problem = problem_of(np.random.default_rng(0).standard_normal((36, 2 if "tree" in spec else 7)), spec)
    turn = Deadline().within(0.05)
    with pytest.raises(DeadlinePassed):
        problem.space.labelings_that_fit(ea.Answers(), 10**9, turn)
    assert turn.work_done < 0.5
