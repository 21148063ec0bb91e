"""The direct optimisers against the class's list, on pools too large for the referee. The contract suite holds the
list to the referee."""

import numpy as np
import pytest

import exactaudit as ea
from exactaudit import bits, exact
from exactaudit.deadline import Deadline
from exactaudit.milp import Solver
from exactaudit.problem.objective import Answers, Goal, Objective
from exactaudit.problem.problem import Problem


@pytest.mark.parametrize(
    ("spec", "rows", "features"),
    [
        *(("boxes", 30, features) for features in (1, 2, 3)),
        ("boxes", 14, 4),
        ("tree:depth=2", 25, 1),
        ("tree:depth=2", 25, 3),
        ("tree:depth=3", 13, 2),
        ("monotone", 20, 1),
        ("monotone", 20, 2),
        ("monotone", 16, 3),
    ],
)
def test_the_optimum_is_the_best_of_the_list(spec, rows, features, monkeypatch):
    """Scans are cut into the shortest slices. Answers are random, so that some fit nothing."""
    for module in ("boxes.optimizer", "tree.search"):
        monkeypatch.setattr(f"exactaudit.hypotheses.{module}.SCAN_TICKS", 1)
    rng, outcomes = np.random.default_rng(rows + features), set()
    X = rng.integers(0, [9, 4, 6, 3][:features], (rows, features))
    space = Problem(ea.from_data(X, sensitive_features=np.arange(rows) % 2, hypotheses=spec, epsilon=0)).space
    everyone, optimizer = bits.unpack(space.listing(10**6, Deadline()), space.size), space.optimizer(Solver())
    for trial in range(40):
        scale = 10**20 if trial % 8 == 7 else 2**55 if trial % 8 == 3 else 1
        coefficients = exact.integers(
            rng.integers(-5, 6, space.size).astype(object) * scale + rng.integers(-9, 9, space.size) * (scale > 1),
            space.size,
        )
        asked = rng.permutation(space.size)[: trial % 9 if trial < 36 else space.size]
        labels = np.arange(space.size) % 2 == 0 if trial >= 36 else rng.random(space.size) < 0.4
        answers = Answers.on(bits.from_flags(labels), bits.mask_of(asked))
        fitting = everyone[(everyone[:, asked] == labels[asked]).all(axis=1)]
        witness, bound = optimizer.maximize(Objective(coefficients), answers, Goal(Deadline()))
        outcomes.add(bound is None)
        if len(fitting) == 0:
            assert (witness, bound) == (None, None)
        else:
            assert bound == max(exact.product(fitting, coefficients)) == Objective(coefficients).value(witness)
            assert (fitting == bits.to_flags(witness, space.size)).all(axis=1).any()
    assert outcomes == {True, False} or spec == "tree:depth=3"
