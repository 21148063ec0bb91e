"""Seeded instances, each with the referee's μ for every hypothesis that fits."""

import random
from fractions import Fraction

import referee
from hypothesis import strategies as st

import exactaudit as ea

CLASSES = [
    "stumps",
    "tree:depth=2",
    "boxes",
    "linear",
    "scorecard:max_weight=1",
    "monotone",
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


def pool_case(spec, seed, rows=7, answered=0, epsilon="0.15"):
    """The seed also picks the shape of the features, the metric, and whether weights are too long for 64 bits."""
    rng = random.Random(seed)
    features = degenerate_features(rng, rows, SHAPES[seed % len(SHAPES)])
    group, label = ([*start, *(rng.randrange(2) for _ in range(rows - 4))] for start in ((0, 0, 1, 1), (0, 1, 0, 1)))
    weight = [Fraction(rng.randrange(1, 10**12), 10**12) for _ in range(rows)] if seed % 5 == 3 else None
    metric = METRICS[seed % 7 % 4] if seed % 2 else METRICS[0]
    everyone = referee.labelings(spec, features)
    target = rng.choice(everyone)
    answers = {row: target[row] for row in rng.sample(range(rows), answered)}
    given = {"hypotheses": spec, "epsilon": epsilon, "metric": metric, "answers": answers}
    instance = ea.from_data(features, sensitive_features=group, y=label, sample_weight=weight, **given)
    fitting = (h for h in everyone if all(h[row] == y for row, y in answers.items()))
    return instance, {h: referee.mu(h, group, weight, label, metric) for h in fitting}


def table_instance(mus, epsilon):
    return ea.Instance(ea.Table(list(mus), list(mus.values())), epsilon=epsilon)


def random_table(seed, hypotheses, points, values):
    rng = random.Random(seed)
    density = rng.choice([0.15, 0.3, 0.5])
    return {tuple(int(rng.random() < density) for _ in range(points)): rng.randrange(values) for _ in range(hypotheses)}


tables = st.builds(random_table, st.integers(0, 10**6), st.integers(1, 28), st.integers(1, 8), st.integers(2, 12))
epsilons = st.sampled_from([Fraction(0), Fraction(1, 3), Fraction(1, 2), Fraction(1), Fraction(5, 2)])


def assert_strategy_settles(result, mus, epsilon):
    leaves = {}
    for h in mus:
        node, path = result.strategy, ()
        while node.query is not None:
            node, path = node.after(h[node.query]), (*path, h[node.query])
        assert len(path) <= result.upper_bound
        leaves.setdefault(path, []).append(h)
    assert all(referee.settled(mus, leaf, epsilon) for leaf in leaves.values())
