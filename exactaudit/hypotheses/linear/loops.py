"""The compiled inner loops for cones, conflicts and sampling.

In the conflict tests, `values[row, ray]` is the product of a signed point with a generator of a cone, and
`positive[row]` is the bit set of the generators on which that product is positive. Two rows *conflict* if no weights
in the cone make both of them positive.
"""

import numpy as np
from numba import njit

from exactaudit.bits import Array
from exactaudit.compiling import compiled, popcount


@compiled("i8[:, ::1](u8[:, ::1], i8[::1], i8[::1], i8)")
def adjacent_pairs(tight: Array, above: Array, below: Array, least: int) -> Array:
    """The pairs of a ray in `above` and a ray in `below` that span an edge of the cone.

    Two rays do so if they share at least `least` bounding planes, and no third ray lies on all of those planes.
    """
    words = tight.shape[1]
    pairs = np.empty((64, 2), np.int64)
    count = 0
    shared = np.empty(words, np.uint64)
    for one in above:
        for other in below:
            planes = 0
            for word in range(words):
                shared[word] = tight[one, word] & tight[other, word]
                planes += popcount(shared[word])
            if planes < least:
                continue
            rays_on_all = 0  # includes the pair itself
            for ray in range(len(tight)):
                missing = np.uint64(0)
                for word in range(words):
                    missing |= shared[word] & ~tight[ray, word]
                rays_on_all += missing == 0
                if rays_on_all > 2:
                    break
            if rays_on_all == 2:
                if count == len(pairs):  # double the capacity
                    pairs = np.concatenate((pairs, pairs))
                pairs[count, 0], pairs[count, 1] = one, other
                count += 1
    return pairs[:count]


@njit(inline="always")
def _product_less(a: float, b: float, c: float, d: float) -> bool:
    """Whether a·b < c·d. This is exact for non-negative integers below 2⁵³.

    Products that round to the same float differ by less than 2⁶³, so their difference modulo 2⁶⁴ has the right sign.
    """
    if a * b != c * d:
        return a * b < c * d
    return bool(np.int64(np.uint64(a) * np.uint64(b) - np.uint64(c) * np.uint64(d)) < 0)


@njit(_nrt=False, forceinline=True)
def _conflict(values: Array, positive: Array, one: int, other: int) -> bool:
    """Whether row `one` + λ·row `other` ≤ 0 on every ray for some λ ≥ 0. If so, no weights make both positive."""
    for word in range(positive.shape[1]):
        if positive[one, word] & positive[other, word]:
            return False
    # Each ray narrows the interval of feasible λ. Its limits are kept as fractions, and start as 0 and infinity.
    low, low_denominator = 0.0, 1.0
    high, high_denominator = 1.0, 0.0
    for ray in range(values.shape[1]):
        a, b = values[one, ray], values[other, ray]
        if a > 0:
            if b >= 0:
                return False
            if _product_less(low, -b, a, low_denominator):  # λ ≥ a / −b
                low, low_denominator = a, -b
        elif b > 0 and _product_less(-a, high_denominator, high, b):  # λ ≤ −a / b
            high, high_denominator = -a, b
        if _product_less(high, low_denominator, low, high_denominator):
            return False
    return True


@compiled("b1[:, ::1](f8[:, ::1], u8[:, ::1])")
def conflict_matrix(values: Array, positive: Array) -> Array:
    """[row, row] whether the two rows conflict."""
    conflicts = np.zeros((len(values), len(values)), np.bool_)
    for one in range(len(values)):
        for other in range(one):
            conflicts[one, other] = conflicts[other, one] = _conflict(values, positive, one, other)
    return conflicts


@compiled("i8(f8[:, ::1], u8[:, ::1], i8[::1], i8[::1])")
def charge_conflicts(values: Array, positive: Array, order: Array, gains: Array) -> int:
    """A lower bound on the gain that every halfspace loses, since one row of each conflicting pair must fail.

    Pairs are taken greedily in the given order. Each is charged the smaller of its two remaining gains, and that
    amount is subtracted from both entries of `gains`, in place.
    """
    lost = 0
    # Rows whose first words overlap cannot conflict, which rules out most pairs quickly. A row whose gain is used up
    # gets a word of all ones, so that the same test usually skips it.
    first_words = positive[order, 0]
    for place in range(len(order)):
        one = order[place]
        if gains[one] == 0:
            continue
        for later in range(place + 1, len(order)):
            if first_words[later] & first_words[place] == 0 and _conflict(values, positive, one, order[later]):
                other = order[later]
                share = min(gains[one], gains[other])
                gains[one] -= share
                gains[other] -= share
                lost += share
                if gains[other] == 0:
                    first_words[later] = ~np.uint64(0)
                if gains[one] == 0:
                    break
    return lost


@compiled("f8[:, ::1](f8[:, ::1], f8[::1], f8[:, ::1], f8[::1], f8[:, ::1])")
def hit_and_run(slopes: Array, slack: Array, axes: Array, point: Array, draws: Array) -> Array:
    """Walk in a cone within the unit ball, along each axis in turn, and keep one point for each row of `draws`.

    `slopes[axis, constraint]` is how fast the constraint's slack changes along the axis. Each draw, between 0 and 1,
    picks the next position on the feasible chord. `point` and `slack` are updated in place.
    """
    samples = np.empty((len(draws), len(point)))
    for sample in range(len(draws)):
        for step in range(draws.shape[1]):
            axis = step % len(axes)
            # A move of t reaches the sphere where a·t² + 2b·t + c = 1.
            a = b = c = 0.0
            for k in range(len(point)):
                a += axes[axis, k] ** 2
                b += axes[axis, k] * point[k]
                c += point[k] ** 2
            root = np.sqrt(max(0.0, b * b + a * (1 - c)))
            # The reciprocals of the distances to the nearest constraint, backwards and forwards.
            backward = forward = 1e-300
            for constraint in range(len(slack)):
                rate = slopes[axis, constraint] / slack[constraint]
                backward = max(backward, rate)
                forward = max(forward, -rate)
            low = max((-b - root) / a, -1 / backward)
            high = min((root - b) / a, 1 / forward)
            move = low + (high - low) * draws[sample, step]
            for constraint in range(len(slack)):
                slack[constraint] = max(slack[constraint] + move * slopes[axis, constraint], 1e-300)
            for k in range(len(point)):
                point[k] += move * axes[axis, k]
        for k in range(len(point)):
            samples[sample, k] = point[k]
    return samples
