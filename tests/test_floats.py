"""What a float means where it is compared exactly."""

from fractions import Fraction

import numpy as np
import pytest

import exactaudit as ea
from exactaudit.exact import all_intended, intended


def test_cost_at_a_breakpoint_is_the_same_for_a_float_and_for_text():
    instance = ea.load("linear-2d-12")
    assert ea.cost(instance, epsilon=1 / 12).cost == ea.cost(instance, epsilon="1/12").cost == 6
    assert ea.cost(instance, epsilon=repr(1 / 12)).cost == 8  # that decimal is below 1/12


def test_sweeps_give_the_fractions_that_were_meant():
    assert all(intended(1 / k, "ε") == Fraction(1, k) for k in [*range(1, 3000), 999_983])
    for steps in (7, 20, 300, 1000):
        wanted = [Fraction(k, steps) for k in range(steps + 1)]
        for sweep in (np.arange(steps + 1) * (1 / steps), np.linspace(1, 0, steps + 1)[::-1]):
            assert [intended(each, "ε") for each in sweep] == wanted
    assert [intended(each, "ε") for each in np.arange(0.3, -0.01, -0.1)] == [Fraction(k, 10) for k in (3, 2, 1, 0)]
    assert intended(1 - 0.9999, "ε") == Fraction(1, 10_000) and intended(np.float32(1 / 12), "ε") == Fraction(1, 12)


@pytest.mark.parametrize("text", ["1e-20", "0.33333333", "0.333333333333", "0.1234567", "1e300", "0.08333333333334"])
def test_a_float_that_is_near_no_simple_fraction_is_its_decimal(text):
    assert intended(float(text), "ε") == Fraction(text)


def test_thresholds_and_ratios_follow_the_same_rule():
    """One of three is hired in a group and two of three in the other, which is exactly at both limits."""
    instance, hired = ea.from_data(range(6), sensitive_features=[0, 0, 0, 1, 1, 1], epsilon=0), [1, 0, 0, 1, 1, 0]
    assert ea.audit(instance, hired, threshold=1 / 3).verdict == "within"
    assert ea.audit(instance, hired, question="verdict", threshold=1 / 3).verdict == "within"
    assert ea.audit(instance, hired, question="verdict", ratio=1.1 - 0.6).verdict == "within"


def test_a_table_of_thirds_means_thirds_and_measured_values_stay():
    mus = {"00": 2 / 3, "01": 1.0, "10": 0}
    assert ea.cost(ea.Instance(ea.Table(list(mus), list(mus.values())), epsilon=1 / 6)).cost == 1
    assert ea.plain_cost(mus, 1 / 6) == 1 == ea.plain_mean(mus, 1 / 6)
    measured = np.random.default_rng(0).random(50)
    assert all_intended(measured) is measured
