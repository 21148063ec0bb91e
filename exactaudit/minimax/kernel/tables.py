"""Laying a list of hypotheses out for the kernel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactaudit import bits, exact
from exactaudit.bit_matrices import moments, transposed
from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.minimax.kernel.state import BANDS, NONE, Bands, Table
from exactaudit.oracle.problem import Problem
from exactaudit.problem.objective import Answers
from exactaudit.specifying.listed import Listed


class Layout(NamedTuple):
    table: Table
    bands: Bands
    rows: Array  # [hypothesis] its labeling, in the kernel's order
    everyone: Array  # the bit set of the hypotheses, without the copies that fill the last word of an axis
    leading: Listed  # the first axis, which is the widest
    points: list[int]  # [query] the point that it asks
    literals: Array  # [point] the literal of its answer 1, or NONE if all hypotheses agree there
    tolerance: float  # in terms of `Bands.mu`

    def queries_of(self, points: Sequence[int]) -> Array:
        """The bit set of the queries that split like these points."""
        literals = self.literals[list(points)]
        queries = bits.mask_of(literals[literals != NONE] % (64 * len(self.table.queries)))
        return bits.rows_of([queries], len(self.points))[0]

    def members(self, answers: Answers) -> Array:
        """The bit set of the hypotheses that fit. Those answers on which they all agree must be theirs."""
        members, width = self.everyone.copy(), 64 * len(self.table.queries)
        for point, label in answers.items():
            if (literal := self.literals[point]) != NONE:
                column = self.table.columns[literal % width]
                members &= column if label == (literal >= width) else ~column
        spend((1 + answers.asked.bit_count()) * (2_000 + len(members)))
        return members


def lay_out(rows: Array, scores: Array, problem: Problem) -> Layout:
    """The rows must be distinct, and not settled."""
    size, axes, tolerances = problem.size, problem.question.unsettled_axes(scores), problem.question.tolerances
    count, columns = len(rows), transposed(np.ascontiguousarray(rows), size)
    ones = np.bitwise_count(columns).sum(axis=1)
    # Points that split the hypotheses alike, or not at all, are no further choice.
    twins = bits.first_alike(bits.splits(columns, count))
    points = np.flatnonzero((twins == np.arange(size)) & (ones > 0) & (ones < count))
    agrees = (columns[:, 0] ^ columns[twins, 0]) & np.uint64(1) == 0
    spend(count * size / 4 + len(axes) * (200_000 + count * (200 + len(points))))
    columns, ones = columns[points], ones[points].astype(float)

    widths = [exact.width(scores[:, axis]) for axis in axes]
    shares = [
        ((scores[:, a] - scores[:, a].min()) / width).astype(float) for a, width in zip(axes, widths, strict=True)
    ]
    stretches = [
        w * (tolerances[axes[0]] + 1) / (widths[0] * (tolerances[a] + 1)) for a, w in zip(axes, widths, strict=True)
    ]
    spread = sum(spreads(columns, mu * stretch) for mu, stretch in zip(shares, stretches, strict=True))
    queries = np.argsort(np.max(spread, axis=0), kind="stable")
    answers = transposed(columns[queries], count)
    # Cores are taken from both ends. With typical hypotheses there, a core agrees on many queries and strikes them out.
    oddness = moments(answers, 1 - 2 * ones[queries] / count)[1]
    orders = [np.argsort(np.where(mu > 0.5, -oddness, oddness), kind="stable") for mu in shares]
    orders = [order[np.argsort(scores[order, axis], kind="stable")] for axis, order in zip(axes, orders, strict=True)]
    lists = [Listed(rows[o], scores[o, axis], size, tolerances[axis]) for axis, o in zip(axes, orders, strict=True)]

    words, everything = bits.words_for(count), bits.rows_of([(1 << len(points)) - 1], len(points))[0]
    filled = np.arange(64 * words if axes[1:] else count).clip(max=count - 1)
    order = np.concatenate([each[filled] for each in orders])
    answers = answers[order]
    table = Table(
        cubes=np.hstack((answers ^ everything, answers)),
        columns=transposed(answers, len(points)),
        beyond=np.concatenate([each.beyond[filled] + place * len(filled) for place, each in enumerate(lists)]),
        queries=everything,
        commoner=(2 * ones[queries] > count).astype(np.uint8),
        starts=words * np.arange(len(axes) + 1),
        packing=max(each.packing for each in lists),
    )
    query_of = np.full(size, NONE)
    query_of[points[queries]] = np.arange(len(points))
    mu = np.array([share[each[filled]] for share, each in zip(shares, orders, strict=True)])
    return Layout(
        table,
        _bands(mu, np.array(stretches), table.columns),
        rows[order] if axes[1:] else lists[0].rows,
        np.tile(bits.rows_of([(1 << count) - 1], count)[0], len(axes)),
        lists[0],
        points[queries].tolist(),
        np.where(query_of[twins] == NONE, NONE, query_of[twins] + 64 * len(everything) * agrees),
        tolerances[axes[0]] / widths[0],
    )


def spreads(columns: Array, mu: Array) -> Array:
    """[answer, query] the sum of squared differences in `mu` among the hypotheses that give it."""
    mu = mu - mu.mean()
    ones, sums, squares = moments(columns, mu)
    return np.array([(len(mu) - ones) * (mu @ mu - squares) - sums**2, ones * squares - sums**2])


def _bands(shares: Array, stretches: Array, columns: Array) -> Bands:
    """[axis, hypothesis] `shares` rise from 0 to 1."""
    position, mu = np.arange(shares.size), (shares * stretches[:, None]).ravel()
    band = (position >> 6) * (BANDS + 1) + (shares.ravel() * BANDS).astype(np.int64)
    _, starts, sizes = np.unique(band, return_index=True, return_counts=True)
    masks = np.bitwise_or.reduceat(np.uint64(1) << (position & 63).astype(np.uint64), starts)
    means = np.add.reduceat(mu, starts) / sizes - mu.mean()
    firsts = np.append(np.flatnonzero(starts & 63 == 0), len(starts))
    return Bands(firsts, starts >> 6, masks, means.astype(np.float32), np.ascontiguousarray(columns.T))
