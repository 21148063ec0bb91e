"""Laying a list of hypotheses out for the kernel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.minimax.kernel.matrices import moments, transposed
from exactaudit.minimax.kernel.state import BANDS, NONE, Bands, Table
from exactaudit.problem.objective import Answers


class Layout(NamedTuple):
    table: Table
    bands: Bands
    rows: Array  # [hypothesis] its labeling, in the kernel's order
    values: Array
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
        members, width = bits.rows_of([(1 << len(self.rows)) - 1], len(self.rows))[0], 64 * len(self.table.queries)
        for point, label in answers.items():
            if (literal := self.literals[point]) != NONE:
                column = self.table.columns[literal % width]
                members &= column if label == (literal >= width) else ~column
        spend((1 + answers.asked.bit_count()) * (2_000 + len(members)))
        return members


def lay_out(rows: Array, values: Array, size: int, tolerance: int) -> Layout:
    """The rows must be distinct, and their values more than `tolerance` apart at the ends."""
    count, columns = len(rows), transposed(np.ascontiguousarray(rows), size)
    ones = np.bitwise_count(columns).sum(axis=1)
    # Points that split the hypotheses alike, or not at all, are no further choice.
    twins = bits.first_alike(bits.splits(columns, count))
    points = np.flatnonzero((twins == np.arange(size)) & (ones > 0) & (ones < count))
    agrees = (columns[:, 0] ^ columns[twins, 0]) & np.uint64(1) == 0
    spend(200_000 + count * (200 + size / 4 + len(points)))
    columns, ones = columns[points], ones[points].astype(float)

    low = values.min()
    mu = ((values - low) / (values.max() - low)).astype(float)
    queries = np.argsort(spreads(columns, mu).max(axis=0), kind="stable")
    answers = transposed(columns[queries], count)
    # Cores are taken from both ends. With typical hypotheses there, a core agrees on many queries and strikes them out.
    oddness = moments(answers, 1 - 2 * ones[queries] / count)[1]
    order = np.argsort(np.where(mu > 0.5, -oddness, oddness), kind="stable")
    order = order[np.argsort(values[order], kind="stable")]
    answers, values, mu = answers[order], values[order], mu[order]

    beyond, packing = spacing(values, tolerance)
    everything = bits.rows_of([(1 << len(points)) - 1], len(points))[0]
    columns = transposed(answers, len(points))
    commoner = (2 * ones[queries] > count).astype(np.uint8)
    cubes = np.hstack((answers ^ everything, answers))
    table = Table(cubes, columns, beyond, everything, commoner, packing)
    query_of = np.full(size, NONE)
    query_of[points[queries]] = np.arange(len(points))
    literals = np.where(query_of[twins] == NONE, NONE, query_of[twins] + 64 * len(everything) * agrees)
    share = tolerance / int(values[-1] - low)
    return Layout(table, _bands(mu, columns), rows[order], values, points[queries].tolist(), literals, share)


def spacing(values: Array, tolerance: int) -> tuple[Array, int]:
    """`Table.beyond` and `Table.packing`, for rising values."""
    beyond = np.searchsorted(values, values + tolerance, side="right")
    packing = position = 0
    while position < len(values):
        packing, position = packing + 1, beyond[position]
    return beyond, packing


def spreads(columns: Array, mu: Array) -> Array:
    """[answer, query] the sum of squared differences in μ among the hypotheses that give it."""
    mu = mu - mu.mean()
    ones, sums, squares = moments(columns, mu)
    return np.array([(len(mu) - ones) * (mu @ mu - squares) - sums**2, ones * squares - sums**2])


def _bands(mu: Array, columns: Array) -> Bands:
    """`mu` rises from 0 to 1."""
    position = np.arange(len(mu))
    band = (position >> 6) * (BANDS + 1) + (mu * BANDS).astype(np.int64)
    _, starts, sizes = np.unique(band, return_index=True, return_counts=True)
    masks = np.bitwise_or.reduceat(np.uint64(1) << (position & 63).astype(np.uint64), starts)
    means = np.add.reduceat(mu, starts) / sizes - mu.mean()
    firsts = np.append(np.flatnonzero(starts & 63 == 0), len(starts))
    return Bands(firsts, starts >> 6, masks, means.astype(np.float32), np.ascontiguousarray(columns.T))
