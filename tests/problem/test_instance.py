import dataclasses
from fractions import Fraction

import numpy as np
import pytest

import exactaudit as ea
from exactaudit import exact
from exactaudit.oracle.problem import Problem


@pytest.mark.parametrize("value", [0.1, "0.1", " 1/10 ", "1e-1", ".10", np.float32(0.1), Fraction(1, 10)])
def test_a_tenth_is_a_tenth(value):
    assert exact.fraction(value, "x") == Fraction(1, 10)


@pytest.mark.parametrize(
    "value", ["1e999999999", "1e-999999999", "9" * 5000, "1/0", "nan", float("inf"), "", None, [1]]
)
def test_what_is_no_number_or_too_long_is_refused_by_name(value):
    with pytest.raises(ValueError, match="epsilon"):
        exact.fraction(value, "epsilon")


def test_products_do_not_overflow():
    for size in (3, 2**27, 2**40, 2**70):
        row = exact.integers([size + 1, -size, size - 1])
        assert exact.product(row[None], row)[0] == 3 * size**2 + 2


def test_equality_settles_and_the_twentieth_digit_counts():
    instance = ea.generate("every-labeling:points=20", hypotheses="dictionary:max_positives=3")
    assert ea.cost(instance, epsilon=0.3).cost == 0
    assert ea.cost(instance, epsilon="0.29999999999999999999").cost == 8  # leaves 2 points in one group


def test_equal_rows_are_one_point_which_can_be_asked_though_it_cancels():
    instance = ea.from_data([0, 1, 1, 2], sensitive_features=[0, 0, 1, 1], hypotheses="stumps", epsilon=0)
    assert Problem(instance).objective.coefficients.tolist() == [-1, 0, 1]
    assert ea.cost(instance).cost == 2
    result = ea.diameter(instance.replace(answers={0: 1, 1: 1, 2: 0}))
    assert (result.status, result.contradiction) == ("outside-class", {1: 1, 2: 0})


def test_instances_and_results_are_frozen():
    X = np.arange(4)
    instance = ea.from_data(X, sensitive_features=[0, 1, 0, 1], hypotheses="stumps", epsilon=0, answers={0: 1})
    X[:] = 0
    assert Problem(instance).size == 4
    with pytest.raises(dataclasses.FrozenInstanceError):
        ea.cost(instance).upper_bound = 0
    with pytest.raises(TypeError):
        instance.answers[1] = 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epsilon": -1}, "epsilon must be zero or more"),
        ({"epsilon": None}, "epsilon is missing"),
        ({"metric": "equal-opportunity", "y": [1, 0, 1, 0]}, "has no rows with y = 1"),
        ({"metric": "accuracy-gap"}, "needs the true labels"),
        ({"metric": "parity"}, "unknown metric"),
        ({"sample_weight": [1, 0, 1, 0]}, "no rows of positive weight"),
        ({"answers": {0: 2}}, "must be 0 or 1"),
        ({"hypotheses": "tree"}, "needs 'depth'"),
        ({"hypotheses": "tree:depth=99"}, "past the limit"),
        ({"hypotheses": "stump"}, "did you mean 'stumps'"),
    ],
)
def test_bad_input_is_a_value_error_that_names_the_cause(changes, message):
    given = {"sensitive_features": [0, 1, 0, 1], "hypotheses": "stumps", "epsilon": 0} | changes
    with pytest.raises(ValueError, match=message):
        ea.cost(ea.from_data([1, 2, 3, 4], **given))
