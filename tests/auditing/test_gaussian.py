import math
from statistics import NormalDist

import numpy as np
import pytest

import exactaudit as ea


@pytest.mark.parametrize("d", [1, 2, 10, 100])
@pytest.mark.parametrize("epsilon", [0.1, 0.001])
def test_the_gaussian_auditor_matches_the_closed_form(d, epsilon):
    rng = np.random.default_rng(d)
    for offset in (0, 1e-4, 0.5, -2, 50):
        w = rng.standard_normal(d) * 10.0 ** rng.integers(-4, 1, d)
        means, roots = rng.standard_normal((2, d)) / 3, rng.standard_normal((2, d, d))
        b = w @ means[0] + offset * np.linalg.norm(w @ roots[0])
        zero, one = (NormalDist().cdf((w @ m - b) / np.linalg.norm(w @ r)) for m, r in zip(means, roots, strict=True))
        result = ea.audit_gaussian(lambda X, w=w, b=b: X @ w >= b, means, [r @ r.T for r in roots], epsilon)
        assert result.mu_low - 1e-9 <= one - zero <= result.mu_high + 1e-9 <= result.mu_low + 2 * epsilon
        assert result.status == "certified" and abs(result.estimate - (one - zero)) <= epsilon
        assert result.queries <= 2 + 2 * d * (5 + math.log2(math.log(d / epsilon) / epsilon))


def test_the_gaussian_auditor_notices_a_model_that_is_no_halfspace():
    result = ea.audit_gaussian(lambda X: X[:, 0] * X[:, 1] > 0.1, np.zeros((2, 2)), [np.eye(2)] * 2, 0.05)
    assert (result.status, result.estimate) == ("outside-class", None)


def test_the_promise_holds_for_a_model_that_differs_from_a_halfspace_off_the_axes():
    """The search along the axes never meets the region where group 1 is favoured, which holds 1.25ε of it."""
    edge = NormalDist().inv_cdf(1 - math.sqrt(0.025 / NormalDist().cdf(1)))
    boxes = (lambda X: X[:, 0] >= 1, lambda X: (X[:, 0] >= 1) | (X[:, 1:] > edge).all(axis=1))
    results = [ea.audit_gaussian(boxes, np.zeros((2, 3)), [np.eye(3)] * 2, 0.02, random_state=s) for s in range(200)]
    assert sum(each.estimate is not None and abs(each.estimate - 0.025) > 0.02 for each in results) <= 0.05 * 200
