"""The compiled inner loops of the halfspace methods."""

import numpy as np
from numba import njit

from exactaudit.bits import Array
from exactaudit.compiling import compiled, popcount


@compiled("i8[:, ::1](u8[:, ::1], i8[::1], i8[::1], i8)")
def adjacent_pairs(tight: Array, above: Array, below: Array, least: int) -> Array:
    """The pairs of rays that span an edge: no third ray lies on all the planes that they share."""
    words = tight.shape[1]
    pairs, count, shared = np.empty((64, 2), np.int64), 0, np.empty(words, np.uint64)
    for one in above:
        for other in below:
            planes = 0
            for word in range(words):
                shared[word] = tight[one, word] & tight[other, word]
                planes += popcount(shared[word])
            if planes < least:
                continue
            on_all = 0
            for ray in range(len(tight)):
                missing = np.uint64(0)
                for word in range(words):
                    missing |= shared[word] & ~tight[ray, word]
                on_all += missing == 0
                if on_all > 2:
                    break
            if on_all == 2:
                if count == len(pairs):
                    pairs = np.concatenate((pairs, pairs))
                pairs[count, 0], pairs[count, 1] = one, other
                count += 1
    return pairs[:count]


@njit(inline="always")
def _less(a: float, b: float, c: float, d: float) -> bool:
    """a·b < c·d, exactly for whole floats: products that round alike differ by too little to wrap 64 bits."""
    if a * b != c * d:
        return a * b < c * d
    return bool(np.int64(np.uint64(a) * np.uint64(b) - np.uint64(c) * np.uint64(d)) < 0)


@njit(_nrt=False, forceinline=True)
def _conflict(values: Array, positive: Array, one: int, other: int) -> bool:
    """Whether row `one` + λ·row `other` ≤ 0 on every ray for some λ ≥ 0. Then no weights make both positive."""
    for word in range(positive.shape[1]):
        if positive[one, word] & positive[other, word]:
            return False
    low, low_under, high, high_under = 0.0, 1.0, 1.0, 0.0
    for ray in range(values.shape[1]):
        a, b = values[one, ray], values[other, ray]
        if a > 0:
            if b >= 0:
                return False
            if _less(low, -b, a, low_under):
                low, low_under = a, -b
        elif b > 0 and _less(-a, high_under, high, b):
            high, high_under = -a, b
        if _less(high, low_under, low, high_under):
            return False
    return True


@compiled("b1[:, ::1](f8[:, ::1], u8[:, ::1])")
def conflict_matrix(values: Array, positive: Array) -> Array:
    conflicts = np.zeros((len(values), len(values)), np.bool_)
    for one in range(len(values)):
        for other in range(one):
            conflicts[one, other] = conflicts[other, one] = _conflict(values, positive, one, other)
    return conflicts


@compiled("i8(f8[:, ::1], u8[:, ::1], i8[::1], i8[::1])")
def cancelled(values: Array, positive: Array, order: Array, gains: Array) -> int:
    """Gain that every halfspace must lose: of two rows that conflict, at least one fails. `gains` is used up."""
    lost, sketch = 0, positive[order, 0]  # a first test on one word; all ones once a row's gain is used up
    for place in range(len(order)):
        one = order[place]
        for later in range(place + 1, len(order) if gains[one] else 0):
            if sketch[later] & sketch[place] == 0 and _conflict(values, positive, one, order[later]):
                other = order[later]
                share = min(gains[one], gains[other])
                gains[one] -= share
                gains[other] -= share
                lost += share
                if gains[other] == 0:
                    sketch[later] = ~np.uint64(0)
                if gains[one] == 0:
                    break
    return lost


@compiled("f8[:, ::1](f8[:, ::1], f8[::1], f8[:, ::1], f8[::1], f8[:, ::1])")
def hit_and_run(slopes: Array, slack: Array, axes: Array, point: Array, draws: Array) -> Array:
    """Walk in a cone within the unit ball, along each axis in turn, and keep one point for each row of draws.

    slopes[a, c] is how fast constraint c's slack changes along axis a.
    """
    samples = np.empty((len(draws), len(point)))
    for sample in range(len(draws)):
        for step in range(draws.shape[1]):
            axis = step % len(axes)
            a = b = c = 0.0
            for k in range(len(point)):
                a, b, c = a + axes[axis, k] ** 2, b + axes[axis, k] * point[k], c + point[k] ** 2
            root = np.sqrt(max(0.0, b * b + a * (1 - c)))
            down = up = 1e-300
            for constraint in range(len(slack)):
                rate = slopes[axis, constraint] / slack[constraint]
                down, up = max(down, rate), max(up, -rate)
            low, high = max((-b - root) / a, -1 / down), min((root - b) / a, 1 / up)
            move = low + (high - low) * draws[sample, step]
            for constraint in range(len(slack)):
                slack[constraint] = max(slack[constraint] + move * slopes[axis, constraint], 1e-300)
            for k in range(len(point)):
                point[k] += move * axes[axis, k]
        for k in range(len(point)):
            samples[sample, k] = point[k]
    return samples
