"""What we are measured against. None of it is used outside the benchmark."""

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

STREED_DEPTH = 20  # the most that it takes
MARGIN = 1e-4


def plain_recursion(instance: Instance, _seconds: float) -> tuple[int | None, float]:
    clock = Deadline()
    oracle, listing = listed(instance, clock)
    problem = oracle.problem
    if (gap := problem.question.single_gap) is None:
        raise InputError("the plain recursion takes the estimate of one gap")
    rows, scores = listing.select(problem.answers)
    texts = (bits.to_text(labeling, problem.size) for labeling in bits.row_masks(rows))
    return plain_cost(
        dict(zip(texts, map(gap.at, scores[:, 0].tolist()), strict=True)), instance.epsilon or 0
    ), clock.elapsed


def streed(instance: Instance, seconds: float) -> tuple[int | None, float]:
    """Ask STreeD for a tree with no errors. It deepens by itself, and stops at the first depth that has one.

    Where every two different values of μ are more than 2ε apart, that depth is Cost. Only its own call is timed.
    """
    pystreed = require("pystreed", "streed")
    oracle, listing = listed(instance, Deadline())
    (rows, scores), (tolerance, *others) = listing.select(oracle.problem.answers), instance.asked.tolerances
    levels, y = np.unique(scores[:, 0], return_inverse=True)
    if others or (np.diff(levels) <= tolerance).any():
        raise InputError("STreeD applies only where any two values of μ are more than 2ε apart")
    if len(levels) == 1:
        return 0, 0.0
    X, clock = bits.unpack(rows, oracle.problem.size).astype(np.intc), Deadline(seconds)
    tree = pystreed.STreeDClassifier("accuracy", max_depth=STREED_DEPTH, time_limit=seconds, upper_bound=0.5)
    with warnings.catch_warnings(action="ignore"):  # that no tree is good enough
        tree.fit(X, y)
    spent = clock.elapsed
    return tree.get_depth() if spent < seconds and tree.is_fitted() and (tree.predict(X) == y).all() else None, spent


def contree(instance: Instance, seconds: float) -> tuple[bool, float]:
    """Have ConTree find the most accurate tree for the groups, and say whether it finished, and when.

    With groups of one size and no answers, that is the tree of greatest μ.
    """
    pycontree, pool = require("pycontree", "contree"), instance.pool
    if not isinstance(instance.hypotheses, Tree) or pool is None or instance.answers or instance.exceptions:
        raise InputError("ConTree applies only to the class tree, with no answers")
    X, clock = Points.of(pool.features, np.arange(len(pool))).ranks.T.astype(float), Deadline(seconds)
    with warnings.catch_warnings(action="ignore"):  # that time ran out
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
    big, ends = 2 * X.shape[1] + 1, []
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
    """A heuristic's diameter of halfspaces: each end is the one of least hinge loss that predicts a group.

    The loss is over the rows, the two groups weigh the same, and the answers hold with a margin. It is a linear
    program in floats, and can only fall short of the true diameter.
    """
    from scipy import optimize, sparse

    assert problem.instance.pool is not None
    X, group = np.column_stack((problem.space.points.floats(), np.ones(problem.size))), problem.instance.pool.group
    shares = [np.bincount(problem.point_of_row, group == each, problem.size) / np.sum(group == each) for each in (1, 0)]
    signs, ends = answers.signs(problem.size), []
    soft, hard = np.vstack((X, -X)), (X * signs[:, None])[signs != 0]
    for side in (1, -1):
        solved = optimize.linprog(
            np.concatenate((np.zeros(X.shape[1]), *shares)),
            A_ub=-sparse.block_array([[side * soft, sparse.eye_array(len(soft))], [hard, None]]),
            b_ub=-np.ones(len(soft) + len(hard)),
            bounds=[(None, None)] * X.shape[1] + [(0, None)] * len(soft),
        )
        ends.append((shares[0] - shares[1]) @ (X @ solved.x[: X.shape[1]] > 0))
    return float(abs(ends[0] - ends[1]))
