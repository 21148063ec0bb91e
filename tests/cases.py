"""Seeded instances, each with the referee's μ for every hypothesis that fits."""

import dataclasses
import random
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pandas as pd
import referee
from hypothesis import strategies as st

import exactaudit as ea
from exactaudit import bits
from exactaudit.deadline import Deadline
from exactaudit.milp import Solver
from exactaudit.minimax.makers import Makers
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem

CLASSES = [
    "stumps",
    "tree:depth=2",
    "boxes",
    "linear",
    "scorecard:max_weight=1",
    "additive",
    "monotone",
    "monotone:falling=x0,free=x1",
    "dictionary:max_positives=2",
    "dictionary",
]
SOLVERS = ["auto", "cpsat", "cbc"]
METRICS = ["demographic-parity", "equal-opportunity", "false-positive-gap", "accuracy-gap"]


def degenerate_features(rng, rows, shape):
    def draw():
        a, b = rng.randrange(4), rng.randrange(3)
        return {
            "grid": (a, b),
            "line": (Fraction(a + 4 * b, 10), Fraction(3 * (a + 4 * b), 10)),
            "scales": (a * 10**12 + b, Fraction(b, 10**9) + a % 2),
            "one-hot": (int(b == 0), int(b == 1), int(b == 2), a),
            "floats": (Fraction(repr(rng.gauss(0, 1))), Fraction(repr(rng.gauss(0, 1e-5)))),
            "thin": (10**20 * a + b, 10**20 * a + b * b - a),
        }[shape]

    return tuple(draw() for _ in range(rows))


SHAPES = ["grid", "line", "scales", "one-hot", "floats", "thin"]


def pool_case(spec, seed, rows=7, answered=0, epsilon="0.15", exceptions=0):
    """The seed also picks the shape of the features, the metric, and whether weights are too long for 64 bits."""
    rng = random.Random(seed)
    features = degenerate_features(rng, rows, SHAPES[seed % len(SHAPES)])
    group, label = ([*start, *(rng.randrange(2) for _ in range(rows - 4))] for start in ((0, 0, 1, 1), (0, 1, 0, 1)))
    weight = [Fraction(rng.randrange(1, 10**12), 10**12) for _ in range(rows)] if seed % 5 == 3 else None
    metric = METRICS[seed % 7 % 4] if seed % 2 else METRICS[0]
    everyone = referee.labelings(spec, features)
    everyone = referee.with_exceptions(everyone, features, exceptions) if exceptions else everyone
    target = rng.choice(everyone)
    answers = {row: target[row] for row in rng.sample(range(rows), answered)}
    given = {"hypotheses": spec, "epsilon": epsilon, "metric": metric, "answers": answers, "exceptions": exceptions}
    instance = ea.from_data(features, sensitive_features=group, y=label, sample_weight=weight, **given)
    fitting = (h for h in everyone if all(h[row] == y for row, y in answers.items()))
    return instance, {h: referee.mu(h, group, weight, label, metric) for h in fitting}


QUESTIONS = ["estimate", "threshold", "ratio"]


class Asked:
    """A seeded instance with two to four groups, and the referee's `rates` for each hypothesis that fits."""

    def __init__(self, spec, kind, seed, rows=8, answered=0):
        rng = random.Random(f"{spec} {kind} {seed}")
        features = tuple((rng.randrange(4), rng.randrange(3)) for _ in range(rows))
        groups = rng.choice([2, 3, 3, 4])
        group = [0, 0, 1, 1, *range(2, groups), *(rng.randrange(groups) for _ in range(rows - groups - 2))]
        label = [0, 1, 0, 1, *(rng.randrange(2) for _ in range(rows - 4))]
        weight = [Fraction(rng.randrange(1, 10**12), 10**12) for _ in range(rows)] if seed % 4 == 3 else None
        metric = rng.choice(["demographic-parity", "equalized-odds", "equalized-odds", "accuracy-gap"])
        metrics = METRICS[1:3] if metric == "equalized-odds" else [metric]
        everyone = referee.labelings(spec, features) if spec != "table" else random_table(seed, 30, rows, 1)
        self.target = rng.choice(list(everyone))
        answers = {row: self.target[row] for row in rng.sample(range(rows), answered)}
        self.rates = {
            h: [list(referee.rates(h, group, weight, label, each).values()) for each in metrics]
            for h in everyone
            if all(h[row] == y for row, y in answers.items())
        }
        self.kind, self.limit = kind, Fraction(rng.choice([0, 1, 3, 5, 6, 8, 10]), 10)
        self.epsilon = Fraction(rng.choice([0, 2, 3, 4] if kind == "estimate" else [0, 0, 1, 3]), 10)
        asked = {} if kind == "estimate" else {"question": "verdict", kind: self.limit}
        given = {"hypotheses": ea.Table(list(everyone)) if spec == "table" else spec, "answers": answers, **asked}
        self.instance = ea.from_data(
            features,
            sensitive_features=group,
            y=label,
            sample_weight=weight,
            metric=metric,
            epsilon=self.epsilon,
            **given,
        )

    def excess(self, h):
        if self.kind == "threshold":
            return referee.disparity(self.rates[h]) - self.limit
        return self.limit - referee.ratio(self.rates[h])

    def __call__(self, hypotheses):
        """Whether they are settled."""
        if self.kind == "estimate":
            columns = zip(*(referee.gaps(self.rates[h]) for h in hypotheses), strict=True)
            return all(max(each) - min(each) <= 2 * self.epsilon for each in columns)
        excesses = list(map(self.excess, hypotheses))
        return not (min(excesses) <= 0 and max(excesses) > self.epsilon)

    def verdict(self, hypotheses):
        passing = [self.excess(h) <= 0 for h in hypotheses]
        return (
            "within"
            if all(passing)
            else "beyond"
            if not any(passing)
            else "within-margin"
            if self(hypotheses)
            else "undecided"
        )


def table_instance(mus, epsilon):
    return ea.Instance(ea.Table(list(mus), list(mus.values())), epsilon=epsilon)


def random_table(seed, hypotheses, points, values):
    rng = random.Random(seed)
    density = rng.choice([0.15, 0.3, 0.5])
    return {tuple(int(rng.random() < density) for _ in range(points)): rng.randrange(values) for _ in range(hypotheses)}


@st.composite
def tables(draw, hypotheses=(15, 40), points=(6, 9), values=(7, 12)):
    """μ by labeling. The sizes are those of most draws, and a table that fails a test shrinks below them."""
    size, levels = draw(st.integers(*points)), draw(st.integers(*values))
    labelings = st.integers(0, 2**size - 1).map(lambda number: tuple(number >> place & 1 for place in range(size)))
    least = draw(st.sampled_from([1, *range(hypotheses[0], hypotheses[1] + 1)]))
    listed = draw(st.lists(labelings, min_size=least, max_size=hypotheses[1], unique=True))
    # Values are drawn as steps. Drawn outright, they would mostly repeat, and so leave little to find out.
    steps = draw(st.lists(st.integers(1, levels), min_size=len(listed), max_size=len(listed)))
    return {h: total % levels for h, total in zip(listed, accumulate(steps), strict=True)}


epsilons = st.sampled_from([Fraction(0), Fraction(1, 3), Fraction(1, 2), Fraction(1), Fraction(5, 2)])


@st.composite
def pools(draw):
    """An instance of a class with an optimiser of its own, and the referee's μ for every hypothesis that fits."""
    spec = draw(st.sampled_from(["stumps", "boxes", "monotone", "tree:depth=2", "linear"]))
    grid = st.tuples(st.integers(0, 4), st.integers(0, 4))
    features = tuple(draw(st.lists(grid, min_size=7, max_size=8, unique=True)))
    group = [0, 1, *draw(st.lists(st.integers(0, 1), min_size=len(features) - 2, max_size=len(features) - 2))]
    answers = draw(st.dictionaries(st.integers(0, len(features) - 1), st.integers(0, 1), max_size=1))
    epsilon = draw(st.sampled_from([Fraction(1, 10), Fraction(1, 6), Fraction(1, 4)]))
    instance = ea.from_data(features, sensitive_features=group, hypotheses=spec, epsilon=epsilon, answers=answers)
    fitting = (h for h in referee.labelings(spec, features) if all(h[row] == y for row, y in answers.items()))
    return instance, {h: referee.mu(h, group) for h in fitting}


def assert_settles(root, problem, mus, epsilon):
    """Run a bare tree on each of the referee's hypotheses. Those that reach one leaf must be settled."""
    leaves = {}
    for h in mus:
        node, path = root, ()
        while node is not LEAF:
            label = h[problem.row_of_point[node.point]]
            node, path = node.child(label), (*path, label)
        assert len(path) <= root.depth
        leaves.setdefault(path, []).append(h)
    assert all(referee.settled(mus, leaf, epsilon) for leaf in leaves.values())


def makers(instance, listed):
    """The makers of the engines, on an oracle of their own."""
    oracle = Oracle(problem := Problem(instance), Solver())
    if listed:
        oracle.list_class(10**6, Deadline())
    return Makers(oracle, problem.answers, Settings(), lambda: LEAF)


def assert_strategy_settles(result, mus, epsilon):
    leaves = {}
    for h in mus:
        node, path = result.strategy, ()
        while node.query is not None:
            node, path = node.after(h[node.query]), (*path, h[node.query])
        assert len(path) <= result.upper_bound
        leaves.setdefault(path, []).append(h)
    assert all(referee.settled(mus, leaf, epsilon) for leaf in leaves.values())


FRAME = pd.DataFrame({"x": range(60), "town": ["=SUM(A1)", "-a", "Besançon"] * 20})
GROUP = [int(row % 7 < 2 + row // 20) for row in range(60)]


def stump(X):
    return X["x"] >= 23


def people(rows, seed=0):
    """A score from 1 to 10 and an age, both of which depend on the group."""
    rng = np.random.default_rng(seed)
    group = rng.random(rows) < 0.4
    score, age = rng.binomial(9, 0.35 + 0.15 * group) + 1, rng.integers(18, 70, rows) - 4 * group
    return pd.DataFrame({"score": score, "age": age}), group


class Vendor:
    """It looks people up by their row, and keeps the bill."""

    def __init__(self, labels):
        self.labels, self.asked = np.asarray(labels, int), []

    def __call__(self, X):
        self.asked += X.index.tolist()
        return self.labels[X.index]


def all_labelings(space):
    """The whole class as a bit matrix, as the program enumerates it."""
    return bits.packed(space.labelings_that_fit(ea.Answers(), 10**6, Deadline()), space.size)


def tune(monkeypatch, **changes):
    """Change the parameters of every search, also of those that a test does not start itself."""
    monkeypatch.setattr(Settings, "parameters", dataclasses.replace(Settings().parameters, **changes))
