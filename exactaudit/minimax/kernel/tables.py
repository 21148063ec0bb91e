"""Laying a list of hypotheses out for the kernel.

Points that split the hypotheses alike become one query, and points on which all agree become none. Queries are sorted
by a first guess at their merit. Hypotheses are sorted by score, once for each unsettled axis.
"""

from typing import NamedTuple

import numpy as np

from exactaudit import bits, exact
from exactaudit.bit_matrices import moments, transposed
from exactaudit.bits import Array
from exactaudit.deadline import spend
from exactaudit.minimax.kernel.state import BANDS, Bands, Table
from exactaudit.oracle.problem import Problem
from exactaudit.specifying.listed import Listed


class Layout(NamedTuple):
    """The kernel's arrays, and the maps between its queries and the problem's points."""

    table: Table
    bands: Bands
    rows: Array  # [hypothesis] its labeling, in the kernel's order
    everyone: Array  # the bit set of the hypotheses, without the copies that fill the last word of an axis
    hypotheses: int  # distinct ones
    points: list[int]  # [query] the point that it asks


def lay_out(rows: Array, scores: Array, problem: Problem) -> Layout:
    """Lay out hypotheses, given as labelings and their scores. They must be distinct, and not settled."""
    size = problem.size
    count = len(rows)
    axes = problem.question.unsettled_axes(scores)
    tolerances = problem.question.tolerances

    # Keep one point for each way to split the hypotheses. A point's twin is the first point that splits them alike.
    columns = transposed(np.ascontiguousarray(rows), size)
    ones = np.bitwise_count(columns).sum(axis=1)
    twins = bits.first_alike(bits.splits(columns, count))
    points = np.flatnonzero((twins == np.arange(size)) & (ones > 0) & (ones < count))
    spend(count * size / 4 + len(axes) * (200_000 + count * (200 + len(points))))
    columns = columns[points]
    ones = ones[points].astype(float)

    # A share is a score scaled to [0, 1]. Multiplied by their stretches, all axes have about the same tolerance.
    widths = [exact.width(scores[:, axis]) for axis in axes]
    shares = []
    stretches = []
    for axis, width in zip(axes, widths, strict=True):
        shares.append(((scores[:, axis] - scores[:, axis].min()) / width).astype(float))
        stretches.append(width * (tolerances[axes[0]] + 1) / (widths[0] * (tolerances[axis] + 1)))

    # Sort the queries by the spread of their worse child.
    spread = sum(spreads(columns, share * stretch) for share, stretch in zip(shares, stretches, strict=True))
    queries = np.argsort(np.max(spread, axis=0), kind="stable")
    answers = transposed(columns[queries], count)

    # Sort the hypotheses by score. Cores are taken from both ends of the list, so ties put the typical hypotheses
    # nearest to an end. A core of typical hypotheses agrees on many queries, and strikes them all out.
    _, oddness, _ = moments(answers, 1 - 2 * ones[queries] / count)
    orders = []
    lists = []
    for axis, share in zip(axes, shares, strict=True):
        by_oddness = np.argsort(np.where(share > 0.5, -oddness, oddness), kind="stable")
        by_score = by_oddness[np.argsort(scores[by_oddness, axis], kind="stable")]
        orders.append(by_score)
        lists.append(Listed(rows[by_score], scores[by_score, axis], size, tolerances[axis]))

    # Join the lists. If there are several, each is padded to whole words with copies of its last hypothesis.
    words = bits.words_for(count)
    padded_count = 64 * words if len(axes) > 1 else count
    padded = np.arange(padded_count).clip(max=count - 1)
    order = np.concatenate([each[padded] for each in orders])
    answers = answers[order]
    all_queries = bits.rows_of([(1 << len(points)) - 1], len(points))[0]
    table = Table(
        cubes=np.hstack((answers ^ all_queries, answers)),
        columns=transposed(answers, len(points)),
        beyond=np.concatenate([each.beyond[padded] + place * padded_count for place, each in enumerate(lists)]),
        queries=all_queries,
        commoner=(2 * ones[queries] > count).astype(np.uint8),
        starts=words * np.arange(len(axes) + 1),
        packing=max(each.packing for each in lists),
    )

    sorted_shares = np.array([share[each[padded]] for share, each in zip(shares, orders, strict=True)])
    return Layout(
        table=table,
        bands=_bands(sorted_shares, np.array(stretches), table.columns),
        rows=rows[order] if len(axes) > 1 else lists[0].rows,
        everyone=np.tile(bits.rows_of([(1 << count) - 1], count)[0], len(axes)),
        hypotheses=count,
        points=points[queries].tolist(),
    )


def spreads(columns: Array, mu: Array) -> Array:
    """[answer, query] the squared differences in `mu`, summed over the pairs of hypotheses that give the answer."""
    mu = mu - mu.mean()
    ones, sums, squares = moments(columns, mu)
    return np.array([(len(mu) - ones) * (mu @ mu - squares) - sums**2, ones * squares - sums**2])


def _bands(shares: Array, stretches: Array, columns: Array) -> Bands:
    """Cut each word where the share crosses a multiple of 1/BANDS. Each row of `shares` rises from 0 to 1."""
    position = np.arange(shares.size)
    mu = (shares * stretches[:, None]).ravel()
    band = (position >> 6) * (BANDS + 1) + (shares.ravel() * BANDS).astype(np.int64)
    _, starts, sizes = np.unique(band, return_index=True, return_counts=True)
    masks = np.bitwise_or.reduceat(np.uint64(1) << (position & 63).astype(np.uint64), starts)
    means = np.add.reduceat(mu, starts) / sizes - mu.mean()
    firsts = np.append(np.flatnonzero(starts & 63 == 0), len(starts))
    return Bands(firsts, starts >> 6, masks, means.astype(np.float32), np.ascontiguousarray(columns.T))
