"""Simulated annealing for heavy *clusters* of points that an upper set can label independently of one another.

The invariant is that no point of one cluster is comparable with a point of another, and that each cluster holds every
point between two of its own. Then any union of clusters, with all the other points above them, is an upper set.

The k heaviest clusters may be asked, so what counts is the weight of the rest. That is the greatest value, over all
caps, of the capped weights less k caps. One run fixes a cap, and maximises the sum of the capped weights.
"""

from typing import NamedTuple

import numpy as np

from exactaudit.bits import Array
from exactaudit.compiling import ONE, ZERO, at, bit_of, compiled, inlined, like, lowest_bit, random_below

NONE = -1


class Clusters(NamedTuple):
    decided: Array  # [below or above, point, word]
    weights: Array  # [point]
    cluster_of: Array  # [point] or NONE
    in_clusters: Array  # [word]
    weight: Array  # [cluster]
    size: Array  # [cluster]
    change: Array  # [cluster] scratch space: what a move would add to the weight
    leaving: Array  # [word] the points that a move takes out of their clusters
    joining: Array  # [word] and those that it puts into one
    random: Array  # the generator's state


def no_clusters(decided: Array, weights: Array, rng: np.random.Generator) -> Clusters:
    size, words = decided.shape[1:]
    return Clusters(
        decided=decided,
        weights=weights,
        cluster_of=np.full(size, NONE),
        in_clusters=np.zeros(words, np.uint64),
        weight=np.zeros(size),
        size=np.zeros(size, np.int64),
        change=np.zeros(size),
        leaving=np.zeros(words, np.uint64),
        joining=np.zeros(words, np.uint64),
        random=rng.integers(1, 1 << 63, 1, np.uint64),
    )


@inlined
def _propose_joining(clusters: Clusters, point: int) -> int:
    """Put the point into a new cluster, or into that of a comparable point. Return the cluster."""
    cluster, comparable = NONE, random_below(clusters.random, 2)
    for word in range(len(clusters.leaving)):
        clusters.joining[word] = ZERO
        left = (clusters.decided[0, point, word] | clusters.decided[1, point, word]) & clusters.in_clusters[word]
        clusters.leaving[word] = left
        while left != ZERO:
            comparable += 1
            if random_below(clusters.random, comparable) == 0:
                cluster = clusters.cluster_of[64 * word + lowest_bit(left)]
            left &= left - ONE
    clusters.joining[point >> 6] = bit_of(point)
    if cluster == NONE:
        cluster = point
        while clusters.size[cluster] > 0:
            cluster = (cluster + 1) % len(clusters.size)
        return cluster
    for word in range(len(clusters.leaving)):
        left = clusters.leaving[word]
        while left != ZERO:
            other = 64 * word + lowest_bit(left)
            left &= left - ONE
            if clusters.cluster_of[other] == cluster:
                clusters.leaving[word] ^= bit_of(other)
                lower, higher = min(point, other), max(point, other)
                for each in range(lower >> 6, (higher >> 6) + 1):
                    between = clusters.decided[1, lower, each] & clusters.decided[0, higher, each]
                    clusters.joining[each] |= between & ~clusters.in_clusters[each]
    return cluster


@inlined
def _propose_leaving(clusters: Clusters, point: int) -> int:
    """Take the point out of its cluster, with those above it or with those below it."""
    side = random_below(clusters.random, 2)
    for word in range(len(clusters.leaving)):
        clusters.joining[word] = ZERO
        clusters.leaving[word] = clusters.decided[side, point, word] & clusters.in_clusters[word]
    return clusters.cluster_of[point]


@inlined
def _gain(clusters: Clusters, joined: int, cap: float, moved: Array) -> tuple[float, int]:
    """What the proposed move adds to the capped weights, and the number of points that it moves into `moved`."""
    count = 0
    gain = 0.0
    for word in range(len(clusters.leaving)):
        left = clusters.leaving[word] | clusters.joining[word]
        while left != ZERO:
            point = moved[at(count)] = 64 * word + lowest_bit(left)
            left &= left - ONE
            count += 1
            is_joining = clusters.cluster_of[point] == NONE
            cluster = joined if is_joining else clusters.cluster_of[point]
            gain -= min(cap, abs(clusters.weight[cluster] + clusters.change[cluster]))
            clusters.change[cluster] += clusters.weights[point] if is_joining else -clusters.weights[point]
            gain += min(cap, abs(clusters.weight[cluster] + clusters.change[cluster]))
    return gain, count


@compiled(like(no_clusters(np.zeros((2, 2, 2), np.uint64), np.zeros(2), np.random.default_rng(0)), 0.0, 0.0, 0))
def anneal(clusters: Clusters, cap: float, temperature: float, moves: int) -> int:
    """Try so many moves at one temperature, and return the work."""
    moved = np.empty(len(clusters.weights), np.int64)
    ticks = 0
    for _ in range(moves):
        point = random_below(clusters.random, len(moved))
        joined = (
            _propose_joining(clusters, point)
            if clusters.cluster_of[point] == NONE
            else _propose_leaving(clusters, point)
        )
        gain, count = _gain(clusters, joined, cap, moved)
        ticks += 80 + 8 * len(clusters.leaving) + 12 * count
        is_taken = gain >= 0 or random_below(clusters.random, 1 << 30) < (1 << 30) * np.exp(gain / temperature)
        for point in moved[:count]:
            is_joining = clusters.cluster_of[point] == NONE
            cluster = joined if is_joining else clusters.cluster_of[point]
            if is_taken:
                clusters.weight[cluster] += clusters.change[cluster]
                clusters.size[cluster] += 1 if is_joining else -1
                clusters.cluster_of[point] = joined if is_joining else NONE
                clusters.in_clusters[point >> 6] ^= bit_of(point)
            clusters.change[cluster] = 0.0
    return ticks
