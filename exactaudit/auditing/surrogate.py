"""A guess at the labels not yet asked, learnt from those that were. A bad guess costs labels, and nothing else."""

from typing import NamedTuple

import numpy as np

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.problem.features import Categories, merge_rows
from exactaudit.problem.pool import Pool

MOST_STEPS = 24  # for one numeric feature
ALL_STEPS = 150  # a fit takes time with the square of the number of inputs
MOST_EXAMPLES = 3_000
# The prior's standard deviation for a slope or a category, and for a step. A linear model is best copied with no steps.
PRIORS = ((1.0, 0.01), (4.0, 0.01), (16.0, 0.01), (1.5, 0.7), (4.0, 2.0))
TEMPERATURES = np.geomspace(0.25, 12, 18)
# A confident miss costs far more than a doubt. So a score shrinks by this much of its variance under the posterior,
# which is high for rare values, and is estimated from so many samples.
CAUTION, POSTERIOR_SAMPLES = 8.0, 32
CHUNK_ROWS = 1 << 13
NEWTON_STEPS = 25


def _sigmoid(scores: Array) -> Array:
    return (1 + np.tanh(scores / 2)) / 2


def _loss(scores: Array, labels: Array) -> float:
    return float(np.logaddexp(0, np.where(labels, -scores, scores)).sum())


class Fit(NamedTuple):
    loss: float  # on the examples, each left out in turn
    temperature: float  # the factor on scores that makes this loss least
    weights: Array
    root: Array  # of the posterior's covariance


class Surrogate:
    """A logistic regression on the group and the features, with a slope and a staircase for each numeric one."""

    def __init__(self, pool: Pool, rows: Array) -> None:
        """It guesses for these rows of the pool, and knows them by their position here."""
        lines = [np.ones(len(rows), np.float32)]
        lines += [(pool.group[rows] == group).astype(np.float32) for group in range(1, len(pool.group_names))]
        self.tables: list[tuple[Array, Array]] = []  # each row's code, and each code's inputs
        is_step: list[bool] = []
        steps = min(MOST_STEPS, ALL_STEPS // max(1, sum(not isinstance(each, Categories) for each in pool.features)))
        for feature in pool.features:
            codes = feature.codes[rows]
            if isinstance(feature, Categories):
                table = np.eye(len(feature.values))
            else:
                values = exact.integers(feature.numerators[rows], growth=2)
                values = exact.quotients(values - values.min(), max(1, int(values.max() - values.min())))
                lines.append(((values - values.mean()) / (values.std() or 1)).astype(np.float32))
                knots = _knots(codes, steps)
                codes, table = np.searchsorted(knots, codes, "right"), np.tri(len(knots) + 1, len(knots), -1)
            self.tables.append((codes.astype(np.int16), table - table[codes[:: len(codes) // 5000 + 1]].mean(axis=0)))
            is_step += [not isinstance(feature, Categories)] * table.shape[1]
        self.lines, self.is_step = np.column_stack(lines), np.array([False] * len(lines) + is_step)
        self.weights = {prior: np.zeros(len(self.is_step)) for prior in PRIORS}
        self.point = merge_rows([each[rows] for each in (pool.group, *(f.codes for f in pool.features))], len(rows))[0]

    def guess(self, labels: Array) -> Array:
        """Each row's chance of the label 1. An unknown label is given as −1."""
        known = np.flatnonzero(labels >= 0)
        examples = known[np.unique(2 * self.point[known] + labels[known], return_index=True)[1]]
        examples = examples[:: len(examples) // MOST_EXAMPLES + 1]
        prior_guess = (labels[known].sum() + 1) / (len(known) + 2)
        if min(np.bincount(labels[examples], minlength=2)) < 3:
            return self._with_twins(np.full(len(labels), prior_guess), labels, known)
        inputs = np.hstack([self.lines[examples].astype(float), *(t[codes[examples]] for codes, t in self.tables)])
        fit = min((self._fit(prior, inputs, labels[examples]) for prior in PRIORS), key=lambda each: each.loss)
        rare = 1 / (len(examples) + 4)  # so few labels cannot show that a surprise is rarer than this
        return self._with_twins(rare + (1 - 2 * rare) * _sigmoid(self._scores(fit)), labels, known)

    def _scores(self, fit: Fit) -> Array:
        """By looking up each feature's part, since a matrix of all rows and inputs could be very large."""
        noise = np.random.default_rng(0).standard_normal((len(fit.weights), POSTERIOR_SAMPLES))
        weights = np.column_stack((fit.weights, fit.root @ noise))
        slopes, *parts = np.split(weights, np.cumsum([self.lines.shape[1], *(t.shape[1] for _, t in self.tables)])[:-1])
        effects = [(codes, table @ part) for (codes, table), part in zip(self.tables, parts, strict=True)]
        scores = []
        for start in range(0, len(self.lines), CHUNK_ROWS):
            sums = self.lines[chunk := slice(start, start + CHUNK_ROWS)] @ slopes
            for codes, effect in effects:
                sums += effect[codes[chunk]]
            scores.append(sums[:, 0] / np.sqrt(1 + CAUTION * (sums[:, 1:] ** 2).mean(axis=1)))
        return fit.temperature * np.concatenate(scores)

    def _fit(self, prior: tuple[float, float], inputs: Array, labels: Array) -> Fit:
        """Newton's method, from this prior's last fit."""
        penalty, weights = np.where(self.is_step, prior[1], prior[0]) ** -2, self.weights[prior]
        penalty[0] = 1e-3  # the intercept

        def cost(trial: Array) -> float:
            return _loss(inputs @ trial, labels) + penalty @ trial**2 / 2

        for _ in range(NEWTON_STEPS):
            chances = _sigmoid(scores := inputs @ weights)
            scaled = inputs * np.sqrt(variances := chances * (1 - chances))[:, None]
            hessian = scaled.T @ scaled + np.diag(penalty)
            step = np.linalg.solve(hessian, gradient := inputs.T @ (labels - chances) - penalty * weights)
            if step @ gradient < 0.05:
                break
            weights = min((weights + step / shrink for shrink in (1, 2, 8, 64)), key=cost)
        self.weights[prior] = weights
        # One Newton step gives each score, and its variance, as they would be without its own example.
        root = np.linalg.inv(np.linalg.cholesky(hessian)).T
        spreads = ((inputs @ root) ** 2).sum(axis=1)
        spreads /= np.maximum(1 - spreads * variances, 1e-3)
        left_out = (scores - spreads * (labels - chances)) / np.sqrt(1 + CAUTION * spreads)
        return Fit(*min((_loss(each * left_out, labels), each) for each in TEMPERATURES), weights, root)

    def _with_twins(self, guesses: Array, labels: Array, known: Array) -> Array:
        """Lean on the labels of rows with the same features and group, as far as such rows have agreed so far."""
        count, ones, doubt = (
            np.bincount(self.point[known], each, len(labels))
            for each in (None, labels[known], 2 * guesses[known] * (1 - guesses[known]))
        )
        divisor = np.maximum(count, 1)
        seen, expected = (2 * ones * (count - ones) / divisor).sum(), (doubt * (count - 1) / divisor).sum()
        ratio = min((seen + 0.1) / (expected + 0.5), 0.99)
        strength = ratio / (1 - ratio)  # of the regression's guess, counted in labels
        return np.asarray((ones[self.point] + strength * guesses) / (count[self.point] + strength))


def _knots(ranks: Array, count: int) -> Array:
    """Where steps begin: at quantiles of the rows, and of the values, since a model may turn on rare ones."""
    shares = np.arange(1, count // 2 + 1) / (count // 2 + 1)
    knots = np.concatenate((np.quantile(ranks, shares, method="lower") + 1, np.ceil(shares * ranks.max())))
    return np.unique(knots[knots <= ranks.max()]) if ranks.max() > 1 else knots[:0]
