"""What we are measured against. None of it is used outside the benchmark."""

import warnings

import numpy as np

from exactaudit import bits
from exactaudit.deadline import Deadline, loading
from exactaudit.errors import InputError, require
from exactaudit.hypotheses import Tree
from exactaudit.minimax.plain import plain_cost
from exactaudit.problem.features import Points
from exactaudit.problem.instance import Instance
from exactaudit.problem.problem import Problem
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
    """Ask STreeD for a tree with no errors at rising depths. Only its own calls are timed.

    Where every two different values of μ are more than 2ε apart, Cost is the least depth of such a tree.
    """
    pystreed = require("pystreed", "streed")
    oracle, listing = listed(instance, Deadline())
    (rows, scores), (tolerance, *others) = listing.select(oracle.problem.answers), instance.asked.tolerances
    levels, y = np.unique(scores[:, 0], return_inverse=True)
    if others or (np.diff(levels) <= tolerance).any():
        raise InputError("STreeD applies only where any two values of μ are more than 2ε apart")
    X, deadline = bits.unpack(rows, oracle.problem.size).astype(np.intc), Deadline(seconds)
    for depth in range(1, STREED_DEPTH + 1) if len(levels) > 1 else ():
        if deadline.passed:
            break
        tree = pystreed.STreeDClassifier("accuracy", max_depth=depth, time_limit=deadline.remaining, upper_bound=0.5)
        with warnings.catch_warnings(action="ignore"):  # that no tree is good enough
            tree.fit(X, y)
        spent = deadline.elapsed
        if tree.is_fitted() and (tree.predict(X) == y).all():
            return depth, spent
    return None if len(levels) > 1 else 0, deadline.elapsed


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
    X = np.column_stack([column.numerators / column.denominator for column in problem.space.points.columns]).astype(
        float
    )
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
