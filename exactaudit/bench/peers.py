"""The other methods that the benchmarks compare with. Nothing outside the benchmarks uses them."""

import warnings

import numpy as np

from exactaudit import bits
from exactaudit.deadline import Deadline, loading
from exactaudit.errors import InputError, require
from exactaudit.hypotheses import Tree
from exactaudit.minimax.plain import plain_cost
from exactaudit.oracle.problem import Problem
from exactaudit.problem.features import Points
from exactaudit.problem.instance import Instance
from exactaudit.problem.objective import Answers
from exactaudit.theory.listed import listed

STREED_DEPTH = 20  # the greatest depth that STreeD accepts
MARGIN = 1e-4  # how far below 0 the big-M model puts a negative point's score; a larger one excludes more halfspaces


def plain_recursion(instance: Instance, _seconds: float) -> tuple[int | None, float]:
    """Cost by the plain recursion, and the seconds taken. Only the runner enforces the time limit."""
    clock = Deadline()
    oracle, listing = listed(instance, clock)
    problem = oracle.problem
    if (gap := problem.question.single_gap) is None:
        raise InputError("the plain recursion takes the estimate of one gap")
    rows, scores = listing.select(problem.answers)
    texts = (bits.to_text(labeling, problem.size) for labeling in bits.row_masks(rows))
    mu_of = dict(zip(texts, map(gap.at, scores[:, 0].tolist()), strict=True))
    cost = plain_cost(mu_of, instance.epsilon or 0)
    return cost, clock.elapsed


def streed(instance: Instance, seconds: float) -> tuple[int | None, float]:
    """Ask STreeD for a tree with no errors. STreeD deepens iteratively, and stops at the first depth that has one.

    If every two different values of μ are more than 2ε apart, that depth is Cost. Returns the depth, or None if
    STreeD did not find it in time, and the seconds of STreeD's own call.
    """
    pystreed = require("pystreed", "streed")
    oracle, listing = listed(instance, Deadline())
    rows, scores = listing.select(oracle.problem.answers)
    tolerance, *other_tolerances = instance.asked.tolerances
    levels, y = np.unique(scores[:, 0], return_inverse=True)
    if other_tolerances or (np.diff(levels) <= tolerance).any():
        raise InputError("STreeD applies only where any two values of μ are more than 2ε apart")
    if len(levels) == 1:
        return 0, 0.0
    X = bits.unpack(rows, oracle.problem.size).astype(np.intc)
    clock = Deadline(seconds)
    tree = pystreed.STreeDClassifier("accuracy", max_depth=STREED_DEPTH, time_limit=seconds, upper_bound=0.5)
    with warnings.catch_warnings(action="ignore"):  # STreeD warns if no tree is good enough
        tree.fit(X, y)
    spent = clock.elapsed
    solved = spent < seconds and tree.is_fitted() and (tree.predict(X) == y).all()
    return (tree.get_depth() if solved else None), spent


def contree(instance: Instance, seconds: float) -> tuple[bool, float]:
    """Have ConTree find the tree that best predicts the group. Returns whether it finished, and the seconds taken.

    With groups of one size and no answers, that is the tree of greatest μ.
    """
    pycontree = require("pycontree", "contree")
    pool = instance.pool
    if not isinstance(instance.hypotheses, Tree) or pool is None or instance.answers or instance.exceptions:
        raise InputError("ConTree applies only to the class tree, with no answers")
    X = Points.of(pool.features, np.arange(len(pool))).ranks.T.astype(float)
    clock = Deadline(seconds)
    with warnings.catch_warnings(action="ignore"):  # ConTree warns if time runs out
        pycontree.ConTree(max_depth=instance.hypotheses.depth, time_limit=seconds).fit(X, pool.group)
    return not clock.passed, clock.elapsed


def big_m_diameter(instance: Instance, deadline: Deadline) -> float | None:
    """The textbook model on CBC: features scaled to [0, 1], weights in [−1, 1], and a margin."""
    with loading():
        from exactaudit.milp.any_pulp import pulp
    if instance.class_text != "linear":
        raise InputError("big-M applies only to the class linear")
    problem = Problem(instance)
    X = problem.space.points.floats()
    X = (X - X.min(axis=0)) / np.maximum(np.ptp(X, axis=0), 1e-300)
    big = 2 * X.shape[1] + 1  # more than the absolute value of any score
    ends = []  # the minimum and the maximum
    for sense in (pulp.LpMinimize, pulp.LpMaximize):
        model = pulp.LpProblem("big_m", sense)
        weights = [model.add_variable(f"w{feature}", -1, 1) for feature in range(X.shape[1])]
        threshold = model.add_variable("b", -X.shape[1], X.shape[1])
        labels = [model.add_variable(f"z{point}", 0, 1, pulp.LpInteger) for point in range(problem.size)]
        model += pulp.lpDot(problem.objective.coefficients.tolist(), labels)
        for row, label in zip(X.tolist(), labels, strict=True):
            score = pulp.lpDot(row, weights) - threshold
            model += score >= -big * (1 - label)
            model += score <= big * label - MARGIN
        for point, label in problem.answers.items():
            model += labels[point] == label
        model.solve(
            pulp.COIN_CMD(path=pulp.apis.coin_api.pulp_cbc_path, msg=False, timeLimit=max(0.1, deadline.remaining))
        )
        if model.sol_status != pulp.LpSolutionOptimal or deadline.passed:
            return None
        ends.append(pulp.value(model.objective) or 0)
    return float((ends[1] - ends[0]) / problem.gap.scale)


def hinge_diameter(problem: Problem, answers: Answers) -> float:
    """A heuristic lower bound on the diameter of halfspaces, from two linear programs in floats.

    Each program finds the halfspace of least hinge loss for predicting one of the groups. The loss is over the rows,
    the two groups weigh the same, and the answers must hold with a margin. The result is the difference of their μ.
    """
    from scipy import optimize, sparse

    assert problem.instance.pool is not None
    X = np.column_stack((problem.space.points.floats(), np.ones(problem.size)))
    group = problem.instance.pool.group
    # Each point's share of group 1, and of group 0.
    shares = [np.bincount(problem.point_of_row, group == each, problem.size) / np.sum(group == each) for each in (1, 0)]
    signs = answers.signs(problem.size)
    soft = np.vstack((X, -X))  # a constraint with a slack variable for each point and group
    hard = (X * signs[:, None])[signs != 0]  # a constraint for each answer
    ends = []
    for side in (1, -1):
        solved = optimize.linprog(
            np.concatenate((np.zeros(X.shape[1]), *shares)),
            A_ub=-sparse.block_array([[side * soft, sparse.eye_array(len(soft))], [hard, None]]),
            b_ub=-np.ones(len(soft) + len(hard)),
            bounds=[(None, None)] * X.shape[1] + [(0, None)] * len(soft),
        )
        weights = solved.x[: X.shape[1]]
        ends.append((shares[0] - shares[1]) @ (X @ weights > 0))
    return float(abs(ends[0] - ends[1]))
