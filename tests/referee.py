"""Brute force in fractions, straight from the definitions. It shares no code with the package."""

from fractions import Fraction
from functools import cache
from itertools import combinations, product
from operator import eq, ge, le

import networkx
from scipy.optimize import linprog
from scipy.sparse import dok_array


def separable(points, labels):
    """Fourier-Motzkin elimination on the strict system ±(1, x)·w > 0."""
    rows = {tuple((1 if y else -1) * Fraction(v) for v in (1, *x)) for x, y in zip(points, labels, strict=True)}
    for _ in range(len(points[0]) + 1):
        up, down = [r for r in rows if r[0] > 0], [r for r in rows if r[0] < 0]
        mixed = [tuple(a / u[0] - b / d[0] for a, b in zip(u, d, strict=True)) for u in up for d in down]
        rows = {r[1:] for r in [*mixed, *(r for r in rows if r[0] == 0)]}
        rows = {tuple(v / (max(map(abs, r)) or 1) for v in r) for r in rows}
    return not rows


def tree_gives(points, labels, depth):
    if len(set(labels)) <= 1:
        return True
    for j, t in {(j, v) for x in points for j, v in enumerate(x)} if depth else ():
        sides = [[i for i, x in enumerate(points) if (x[j] >= t) == side] for side in (False, True)]
        if all(s and tree_gives([points[i] for i in s], [labels[i] for i in s], depth - 1) for s in sides):
            return True
    return False


def gives(spec, points, labels):
    """Whether some hypothesis of the class gives these labels to these distinct points."""
    kind, _, parameter = spec.partition(":")
    named = dict(each.split("=") for each in parameter.split(",") if each)
    number = int(*named.values()) if named and kind != "monotone" else None
    ones = [x for x, y in zip(points, labels, strict=True) if y]
    zeros = [x for x, y in zip(points, labels, strict=True) if not y]
    if kind in ("stumps", "tree"):
        return tree_gives(points, labels, 1 if kind == "stumps" else number)
    if kind == "dictionary":
        return number is None or len(ones) <= number
    if kind == "monotone":
        tests = [{named.get("falling"): ge, named.get("free"): eq}.get(f"x{j}", le) for j in range(len(points[0]))]
        return not any(all(test(a, b) for test, a, b in zip(tests, p, z, strict=True)) for p in ones for z in zeros)
    if not ones or not zeros:
        return True
    if kind == "boxes":
        return not any(
            all(min(c) <= v <= max(c) for v, c in zip(z, zip(*ones, strict=True), strict=True)) for z in zeros
        )
    if kind == "linear":
        return separable(points, labels)
    if kind == "additive":
        values = sorted({pair for x in points for pair in enumerate(x)})
        return separable([[int(x[j] == v) for j, v in values] for x in points], labels)
    assert kind == "scorecard"
    for w in product(range(-number, number + 1), repeat=len(points[0])):
        low, high = ([sum(a * b for a, b in zip(w, x, strict=True)) for x in side] for side in (zeros, ones))
        if max(low) < min(high):
            return True
    return False


@cache
def labelings(spec, features):
    """Every labeling of the rows."""
    points = sorted(set(features))
    found = (labels for labels in product((0, 1), repeat=len(points)) if gives(spec, points, labels))
    return [tuple(labels[points.index(x)] for x in features) for labels in found]


def rates(h, group, weight=None, label=None, metric="demographic-parity"):
    """By group, for those that have any row under the metric."""
    among, found = {"equal-opportunity": 1, "false-positive-gap": 0}.get(metric), {}
    for g in sorted(set(group)):
        rows = [i for i in range(len(h)) if group[i] == g and (among is None or label[i] == among)]
        w = {i: Fraction(weight[i]) if weight else Fraction(1) for i in rows}
        if rows:
            found[g] = sum(w[i] for i in rows if h[i] == (label[i] if metric == "accuracy-gap" else 1)) / sum(
                w.values()
            )
    return found


def mu(h, group, weight=None, label=None, metric="demographic-parity"):
    zero, one = rates(h, group, weight, label, metric).values()
    return one - zero


def gaps(by_metric):
    """From a list of the rates under each metric."""
    return [b - a for each in by_metric for a, b in combinations(each, 2)]


def disparity(by_metric):
    return max(max(each) - min(each) for each in by_metric)


def ratio(by_metric):
    return min(min(each) / max(each) if max(each) else 1 for each in by_metric)


def settled(mus, hypotheses, epsilon):
    """In place of ε, this and what follows also take a function that says whether some hypotheses are settled."""
    if callable(epsilon):
        return not hypotheses or epsilon(hypotheses)
    return not hypotheses or max(mus[h] for h in hypotheses) - min(mus[h] for h in hypotheses) <= 2 * epsilon


def cost(mus, epsilon):
    """The least depth at which some tree of queries leaves every leaf settled."""

    @cache
    def possible(hypotheses, depth):
        if settled(mus, hypotheses, epsilon):
            return True
        splits = ([tuple(h for h in hypotheses if h[x] == y) for y in (0, 1)] for x in range(len(hypotheses[0])))
        return depth > 0 and any(all(sides) and all(possible(side, depth - 1) for side in sides) for sides in splits)

    return next(depth for depth in range(len(mus)) if possible(tuple(mus), depth))


def mean(mus, epsilon, prior=None):
    """Every tree of queries in turn, but for those with a worse subtree."""

    @cache
    def depths(hypotheses):
        if settled(mus, hypotheses, epsilon):
            return dict.fromkeys(hypotheses, 0)
        splits = ([tuple(h for h in hypotheses if h[x] == y) for y in (0, 1)] for x in range(len(hypotheses[0])))
        trees = ({h: 1 + d for side in sides for h, d in depths(side).items()} for sides in splits if all(sides))
        return min(trees, key=weighed)

    def weighed(tree):
        return sum(d * (prior[h] if prior else 1) for h, d in tree.items())

    return Fraction(weighed(depths(tuple(mus)))) / weighed(dict.fromkeys(mus, 1))


def randomized(mus, epsilon):
    """One linear program, in floats. For each set of answers that leaves V unsettled and each further query, a variable
    is the chance that an auditor gets there and asks that, if the target gives those answers."""
    size, under = len(next(iter(mus))), {}
    for answers in product((None, 0, 1), repeat=size):
        fitting = [h for h in mus if all(y in (None, label) for y, label in zip(answers, h, strict=True))]
        if not settled(mus, fitting, epsilon):
            under[answers] = fitting
    if not under:
        return 0
    moves = [(answers, x) for answers in under for x in range(size) if answers[x] is None]
    place, target = ({each: number for number, each in enumerate(these)} for these in (under, mus))
    flow, queries = dok_array((len(under), len(moves) + 1)), dok_array((len(mus), len(moves) + 1))
    queries[:, -1] = -1
    for number, (answers, x) in enumerate(moves):
        flow[place[answers], number] = 1
        for after in {(*answers[:x], y, *answers[x + 1 :]) for y in (0, 1)} & under.keys():
            flow[place[after], number] = -1
        for h in under[answers]:
            queries[target[h], number] = 1
    return linprog([0] * len(moves) + [1], queries, [0] * len(mus), flow, [1] + [0] * (len(under) - 1)).fun


def with_exceptions(everyone, points, most):
    """`points` names the point of each row."""
    sets = [chosen for count in range(most + 1) for chosen in combinations(set(points), count)]
    return sorted(
        {tuple(y ^ (x in chosen) for x, y in zip(points, h, strict=True)) for h in everyone for chosen in sets}
    )


def packing(mus, epsilon):
    """The most hypotheses of which no two are settled together."""
    rivals = networkx.Graph(pair for pair in combinations(mus, 2) if not settled(mus, pair, epsilon))
    return max(map(len, networkx.find_cliques(rivals)), default=1)


def specifies(mus, epsilon, f, rows):
    return settled(mus, [h for h in mus if all(h[x] == f[x] for x in rows)], epsilon)


def least_set(size, good):
    return next(k for k in range(size + 1) if any(good(rows) for rows in combinations(range(size), k)))


def specifying(mus, epsilon, f):
    return least_set(len(f), lambda rows: specifies(mus, epsilon, f, rows))


def nonadaptive(mus, epsilon):
    return least_set(len(next(iter(mus))), lambda rows: all(specifies(mus, epsilon, f, rows) for f in mus))
