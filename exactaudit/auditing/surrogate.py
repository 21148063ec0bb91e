"""A guess at the labels not yet asked, learnt from the known labels.

The model is a Bayesian logistic regression with a Laplace approximation to its posterior. Approximate leave-one-out
loss picks its prior and calibrates its scores. The guess is only a control variate for `betting.py`, and a guide to
where to draw. A bad guess therefore costs labels, but never makes an interval invalid.
"""

from typing import NamedTuple

import numpy as np

from exactaudit import exact
from exactaudit.bits import Array
from exactaudit.problem.features import Categories, merge_rows
from exactaudit.problem.pool import Pool


class Prior(NamedTuple):
    """The standard deviations of a Gaussian prior on the weights."""

    slope: float  # also for a category or a group
    step: float


MOST_STEPS = 24  # steps in the staircase of one numeric feature. More fit finer thresholds
ALL_STEPS = 150  # steps over all features. The time of a fit grows with the square of the number of inputs
MOST_EXAMPLES = 3_000  # labelled rows in one fit, which trades accuracy for time
# The first three priors all but remove the steps, which suits a linear model.
PRIORS = (Prior(1.0, 0.01), Prior(4.0, 0.01), Prior(16.0, 0.01), Prior(1.5, 0.7), Prior(4.0, 2.0))
TEMPERATURES = np.geomspace(0.25, 12, 18)  # the candidates for `Fit.temperature`
# A confident miss costs far more labels than an unsure guess. So a score is divided by √(1 + CAUTION·variance), where
# the variance is the score's under the posterior, and is high for rare values.
CAUTION = 8.0
POSTERIOR_SAMPLES = 32  # samples of the weights that estimate that variance. More are steadier and slower
CHUNK_ROWS = 1 << 13  # rows that are scored at once, which bounds the memory
NEWTON_STEPS = 25  # the most iterations in one fit


def _sigmoid(scores: Array) -> Array:
    return (1 + np.tanh(scores / 2)) / 2


def _loss(scores: Array, labels: Array) -> float:
    return float(np.logaddexp(0, np.where(labels, -scores, scores)).sum())


class Fit(NamedTuple):
    loss: float  # on the examples, each left out in turn
    temperature: float  # the factor on scores that makes this loss least
    weights: Array
    root: Array  # a square root of the posterior's covariance matrix


class Surrogate:
    """A logistic regression on the group and the features, with a slope and a staircase for each numeric one."""

    def __init__(self, pool: Pool, rows: Array) -> None:
        """The surrogate guesses for these rows of the pool. Its other methods index them by position in `rows`."""
        dense = [np.ones(len(rows), np.float32)]  # the intercept, the groups, and then the numeric features
        dense += [(pool.group[rows] == group).astype(np.float32) for group in range(1, len(pool.group_names))]
        self.tables: list[tuple[Array, Array]] = []  # for each feature: each row's code, and each code's inputs
        is_step: list[bool] = []
        numeric_features = sum(not isinstance(each, Categories) for each in pool.features)
        steps = min(MOST_STEPS, ALL_STEPS // max(1, numeric_features))
        for feature in pool.features:
            codes = feature.codes[rows]
            if isinstance(feature, Categories):
                table = np.eye(len(feature.values))
            else:
                values = exact.integers(feature.numerators[rows], growth=2)
                values = exact.quotients(values - values.min(), max(1, int(values.max() - values.min())))
                dense.append(((values - values.mean()) / (values.std() or 1)).astype(np.float32))
                knots = _knots(codes, steps)
                codes = np.searchsorted(knots, codes, "right")
                table = np.tri(len(knots) + 1, len(knots), -1)  # code k has the first k steps switched on
            sample = codes[:: len(codes) // 5000 + 1]
            centred = table - table[sample].mean(axis=0)
            self.tables.append((codes.astype(np.int16), centred))
            is_step += [not isinstance(feature, Categories)] * table.shape[1]
        self.dense = np.column_stack(dense)
        self.is_step = np.array([False] * len(dense) + is_step)
        self.weights = {prior: np.zeros(len(self.is_step)) for prior in PRIORS}  # the warm start of each prior's fit
        columns = [pool.group, *(feature.codes for feature in pool.features)]
        self.point, _ = merge_rows([column[rows] for column in columns], len(rows))  # twins share a point

    def guess(self, labels: Array) -> Array:
        """Each row's chance of the label 1. An unknown label is given as −1."""
        known = np.flatnonzero(labels >= 0)
        _, distinct = np.unique(2 * self.point[known] + labels[known], return_index=True)
        examples = known[distinct]  # one row for each pair of a point and a label
        examples = examples[:: len(examples) // MOST_EXAMPLES + 1]
        prior_guess = (labels[known].sum() + 1) / (len(known) + 2)
        if min(np.bincount(labels[examples], minlength=2)) < 3:
            return self._with_twins(np.full(len(labels), prior_guess), labels, known)
        looked_up = [table[codes[examples]] for codes, table in self.tables]
        inputs = np.hstack([self.dense[examples].astype(float), *looked_up])
        fit = min((self._fit(prior, inputs, labels[examples]) for prior in PRIORS), key=lambda each: each.loss)
        rare = 1 / (len(examples) + 4)  # so few labels cannot show that a surprise is rarer than this
        return self._with_twins(rare + (1 - 2 * rare) * _sigmoid(self._scores(fit)), labels, known)

    def _scores(self, fit: Fit) -> Array:
        """Each row's log-odds. Each feature's effect is looked up, since the full design matrix could be very large."""
        noise = np.random.default_rng(0).standard_normal((len(fit.weights), POSTERIOR_SAMPLES))
        weights = np.column_stack((fit.weights, fit.root @ noise))  # the mode, and then sampled deviations from it
        widths = [self.dense.shape[1], *(table.shape[1] for _, table in self.tables)]
        slopes, *parts = np.split(weights, np.cumsum(widths)[:-1])
        effects = [(codes, table @ part) for (codes, table), part in zip(self.tables, parts, strict=True)]
        scores = []
        for start in range(0, len(self.dense), CHUNK_ROWS):
            chunk = slice(start, start + CHUNK_ROWS)
            sums = self.dense[chunk] @ slopes
            for codes, effect in effects:
                sums += effect[codes[chunk]]
            at_mode, deviations = sums[:, 0], sums[:, 1:]
            scores.append(at_mode / np.sqrt(1 + CAUTION * (deviations**2).mean(axis=1)))
        return fit.temperature * np.concatenate(scores)

    def _fit(self, prior: Prior, inputs: Array, labels: Array) -> Fit:
        """Find the posterior's mode by a damped Newton's method, starting from this prior's last fit."""
        weights = self.weights[prior]
        penalty = np.where(self.is_step, prior.step, prior.slope) ** -2
        penalty[0] = 1e-3  # the intercept

        def cost(trial: Array) -> float:
            return _loss(inputs @ trial, labels) + penalty @ trial**2 / 2

        for _ in range(NEWTON_STEPS):
            scores = inputs @ weights
            chances = _sigmoid(scores)
            variances = chances * (1 - chances)
            scaled = inputs * np.sqrt(variances)[:, None]
            hessian = scaled.T @ scaled + np.diag(penalty)
            gradient = inputs.T @ (labels - chances) - penalty * weights
            step = np.linalg.solve(hessian, gradient)
            if step @ gradient < 0.05:
                break
            weights = min((weights + step / shrink for shrink in (1, 2, 8, 64)), key=cost)
        self.weights[prior] = weights
        # Approximate leave-one-out: one Newton step gives each score and its variance without the score's own example.
        root = np.linalg.inv(np.linalg.cholesky(hessian)).T
        spreads = ((inputs @ root) ** 2).sum(axis=1)
        spreads /= np.maximum(1 - spreads * variances, 1e-3)
        left_out = (scores - spreads * (labels - chances)) / np.sqrt(1 + CAUTION * spreads)
        loss, temperature = min((_loss(each * left_out, labels), each) for each in TEMPERATURES)
        return Fit(loss, temperature, weights, root)

    def _with_twins(self, guesses: Array, labels: Array, known: Array) -> Array:
        """Move each guess towards the known labels of the row's *twins*, the rows with the same features and group.

        The guess acts as a beta prior. The less that twins disagree, relative to independent labels, the weaker it is.
        """
        points = self.point[known]
        count = np.bincount(points, minlength=len(labels))
        ones = np.bincount(points, labels[known], len(labels))
        doubt = np.bincount(points, 2 * guesses[known] * (1 - guesses[known]), len(labels))
        divisor = np.maximum(count, 1)
        seen_disagreement = (2 * ones * (count - ones) / divisor).sum()
        expected_disagreement = (doubt * (count - 1) / divisor).sum()
        ratio = min((seen_disagreement + 0.1) / (expected_disagreement + 0.5), 0.99)
        strength = ratio / (1 - ratio)  # of the regression's guess, counted in labels
        return np.asarray((ones[self.point] + strength * guesses) / (count[self.point] + strength))


def _knots(ranks: Array, count: int) -> Array:
    """Where steps begin: at quantiles of the rows, and of the values, since a model may turn on rare ones."""
    shares = np.arange(1, count // 2 + 1) / (count // 2 + 1)
    knots = np.concatenate((np.quantile(ranks, shares, method="lower") + 1, np.ceil(shares * ranks.max())))
    return np.unique(knots[knots <= ranks.max()]) if ranks.max() > 1 else knots[:0]
