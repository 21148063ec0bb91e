"""The direct optimisers on pools too large for the referee: against the class's list, which the contract suite holds
to the referee, and against plain enumeration."""

import logging
import math
import signal
from contextlib import suppress
from functools import partial
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from cases import all_labelings
from scipy.optimize import linprog

import exactaudit as ea
from exactaudit import bits, exact
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.hypotheses.boxes.optimizer import Frontier
from exactaudit.hypotheses.tree.search import TreeSearch
from exactaudit.milp import Solver
from exactaudit.oracle.problem import Problem
from exactaudit.problem.objective import Answers, Goal, Objective, Optimum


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
        ("monotone:falling=x1,free=x2", 14, 3),
        ("scorecard:max_weight=2", 20, 2),
    ],
)
def test_the_optimum_is_the_best_of_the_list(spec, rows, features, monkeypatch):
    """Scans are cut into the shortest slices. Answers are random, so that some fit nothing."""
    for module in ("boxes.optimizer", "tree.search"):
        monkeypatch.setattr(f"exactaudit.hypotheses.{module}.SCAN_TICKS", 1)
    monkeypatch.setattr("exactaudit.hypotheses.scorecard.CLIMBED_SCORES", 0)
    rng, outcomes = np.random.default_rng(rows + features), set()
    X = rng.integers(0, [9, 4, 6, 3][:features], (rows, features))
    space = Problem(ea.from_data(X, sensitive_features=np.arange(rows) % 2, hypotheses=spec, epsilon=0)).space
    everyone, optimizer = bits.unpack(all_labelings(space), space.size), space.optimizer(Solver())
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


def best_tree(X, gains, depth):
    """Every split in turn, with no bound."""
    sides = [X[:, j] >= value for j in range(X.shape[1] if depth else 0) for value in np.unique(X[:, j])[1:]]
    splits = (sum(best_tree(X[part], gains[part], depth - 1) for part in (side, ~side)) for side in sides)
    return max(0, gains.sum(), *splits)


def best_box(X, gains):
    if X.shape[1] == 0:
        return gains.sum()
    ranges = combinations_with_replacement(np.unique(X[:, 0]), 2)
    parts = ((X[:, 0] >= low) & (X[:, 0] <= high) for low, high in ranges)
    return max(0, *(best_box(X[part, 1:], gains[part]) for part in parts))


def best_monotone(X, gains):
    """A linear program on all pairs. Its matrix is totally unimodular."""
    lows, highs = np.nonzero((X[:, None] <= X).all(axis=2))
    steps = np.eye(len(X))[lows] - np.eye(len(X))[highs]
    return round(-linprog(-gains, A_ub=steps, b_ub=np.zeros(len(steps)), bounds=(0, 1)).fun)


BRUTE_FORCE = {
    "tree:depth=2": ((60, [60, 9, 60]), partial(best_tree, depth=2)),
    "tree:depth=3": ((50, [14, 4]), partial(best_tree, depth=3)),
    "tree:depth=4": ((50, [5, 3, 3]), partial(best_tree, depth=4)),
    "boxes": ((60, [9, 5, 7]), best_box),
    "monotone": ((120, [30, 9, 30]), best_monotone),
}


@pytest.mark.parametrize("spec", BRUTE_FORCE)
@pytest.mark.parametrize("frontier", [10**6, 100])
def test_kept_work_and_stopped_runs_never_cut_off_the_optimum(spec, frontier, monkeypatch):
    """One optimiser serves a growing set of answers, and each optimum follows calls that were cut short."""
    monkeypatch.setattr("exactaudit.hypotheses.boxes.optimizer.FRONTIER_NUMBERS", frontier)
    ((rows, values), brute_force), rng = BRUTE_FORCE[spec], np.random.default_rng(frontier)
    X = np.unique(rng.integers(0, values, (rows, len(values))), axis=0)
    space = Problem(ea.from_data(X, sensitive_features=np.arange(len(X)) % 2, hypotheses=spec)).space
    optimizer, coefficients = space.optimizer(Solver()), rng.integers(-9, 10, len(X))
    target = optimizer.maximize(Objective(rng.integers(-9, 10, len(X))), Answers(), Goal(Deadline())).witness
    for count, sign in product((0, 3, 12), (1, -1)):
        answers, objective = Answers.on(target, bits.mask_of(range(0, 2 * count, 2))), Objective(sign * coefficients)
        truth = brute_force(X, sign * coefficients + 10**4 * answers.signs(len(X))) - 10**4 * answers.ones.bit_count()
        for work, floor in ((3e-4, None), (2e-3, None), (1e-2, None), (math.inf, truth + 5), (math.inf, None)):
            goal = Goal(Deadline().within(work), floor)
            with suppress(DeadlinePassed):
                witness, bound = optimizer.maximize(objective, answers, goal)
                assert truth <= bound and (witness is None or objective.value(witness) <= truth)
                assert goal.floor is None or bound <= goal.floor
        assert bound == truth == objective.value(witness) and answers.admit(witness) and space.witness(witness)


@pytest.mark.parametrize("spec", ["tree:depth=3", "tree:depth=6", "boxes", "linear", "scorecard:max_weight=9"])
def test_a_little_work_gives_a_witness_as_good_as_a_stump(spec):
    instance = ea.generate("gaussian:points=2000,features=8,deviation=1000", hypotheses=spec)
    problem, stump = Problem(instance), ea.diameter(instance.replace(hypotheses=ea.Stumps())).mu_high
    optimizer = problem.space.optimizer(Solver())
    witness, bound = optimizer.maximize(problem.objective, Answers(), Goal(Deadline().within(0.3)))
    assert stump <= problem.gap.at(problem.objective.value(witness)) < problem.gap.at(bound)
    assert problem.gap.at(bound) < 1 or spec != "boxes"


@pytest.mark.parametrize("spec", ["tree:depth=4", "tree:depth=5", "scorecard:max_weight=100"])
def test_a_run_that_is_stopped_early_has_the_bound_of_a_relaxation(spec):
    problem = Problem(ea.generate("gaussian:points=3000,features=3,deviation=1000000", hypotheses=spec))
    optimizer = problem.space.optimizer(Solver())
    witness, bound = optimizer.maximize(problem.objective, Answers(), Goal(Deadline().within(0.8)))
    assert problem.objective.value(witness) < bound < problem.objective.ceiling(Answers())


@pytest.mark.parametrize("depth", [3, 4, 5])
def test_the_relaxation_of_trees_bounds_each_side_of_each_cut(depth):
    rng = np.random.default_rng(depth)
    X, gains = rng.integers(0, [8, 3], (150, 2)), rng.integers(-9, 10, 150)  # repeats give every half a loss
    trees = TreeSearch(gains, X.T.copy(), Deadline())
    trees.relax(cuts := trees.cuts(np.argsort(X.T, axis=1).copy(), depth), depth)
    for feature, threshold, bounds in zip(cuts.features, cuts.thresholds, cuts.bounds.T, strict=True):
        for part, bound in zip((X[:, feature] < threshold, X[:, feature] >= threshold), bounds, strict=True):
            assert best_tree(X[part], gains[part], depth - 1) <= bound
    assert cuts.highest_bound() < gains[gains > 0].sum()


def test_scorecards_tell_apart_scores_that_floats_cannot():
    """Only x1 − x2 puts the two rows of the first group on top, and it does so by 1 in 10³⁰."""
    X = np.array([[k * 10**30 + k % 2, k * 10**30] for k in range(1, 5)], dtype=object)
    result = ea.diameter(ea.from_data(X, sensitive_features=[1, 0, 1, 0], hypotheses="scorecard:max_weight=1"))
    assert (result.mu_low, result.mu_high) == (-1, 1)


def test_a_proof_that_stalls_says_so_once_and_names_the_audit_with_no_class(monkeypatch, caplog):
    monkeypatch.setattr("exactaudit.oracle.stall.STALLED_WORK", 1e-9)
    monkeypatch.setattr("exactaudit.oracle.stall.PROGRESS", 0.01)
    monkeypatch.setattr(logging.getLogger("exactaudit"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("exactaudit"), "propagate", False)
    monkeypatch.setattr("exactaudit.oracle.diameter.Deadline", lambda _: Deadline().within(0.5))
    ea.diameter(ea.load("boxes-12"))
    assert "no class" not in caplog.text
    ea.diameter(ea.generate("gaussian:points=500,features=6", hypotheses="tree:depth=6"))
    assert caplog.text.count("no class") == 1


@pytest.mark.parametrize("claim", [0, None])
def test_a_solver_that_a_climbed_scorecard_refutes_is_a_fault_and_no_optimum(claim, monkeypatch):
    monkeypatch.setattr("exactaudit.problem.encoded.EncodedOptimizer.maximize", lambda *_: Optimum(None, claim))
    with pytest.raises(ea.Fault, match="refutes it"):
        ea.diameter(ea.generate("gaussian:points=40,features=8", hypotheses="scorecard:max_weight=9"))


def test_a_split_that_is_interrupted_loses_no_box(monkeypatch):
    frontier = Frontier(np.array([[[0, 0], [9, 9]]], np.int32), np.array([50]))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(np, "concatenate", lambda _: signal.default_int_handler(signal.SIGINT, None))
        frontier.split(np.array([0]), np.array([[40, 10, 0, 3, 1, 4]]), 10)
    assert frontier.nodes.tolist() == [[[0, 0], [9, 9]]]
