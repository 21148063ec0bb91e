"""The lower half of Cost. A lemma says that some hypotheses need more than `depth` queries, and so does any class that
holds them."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from .branching import check_tree
from .classes import Dictionary, members
from .instance import Instance
from .progress import counting
from .reading import about, demand, keys, whole


class Lemmas:
    def __init__(self, instance: Instance, labelings: list[int]) -> None:
        self.instance, self.labelings, self.scores = instance, labelings, list(map(instance.scores, labelings))
        self.proved: list[tuple[int, int, int]] = []  # the depth, where all its hypotheses say 1, and where any does

    def add(self, rule: str, depth: int, items: list[int], *proof: Any) -> None:
        self.instance.budget.check_time()
        known = len(self.proved if rule == "split" else self.labelings)
        demand(min(items) >= 0 and max(items) < known, "it rests on something that does not come before it")
        every, some, unsplit, depth = self.instance.everything, 0, 0, whole(depth)
        if rule == "split":  # whatever is asked, answer as the premise whose hypotheses all agree there
            for item in items:
                shallower, all_ones, any_ones = self.proved[item]
                demand(shallower >= depth - 1, "it rests on a lemma that is too shallow")
                every, some, unsplit = every & all_ones, some | any_ones, unsplit | all_ones | ~any_ones
            holds = unsplit == -1
        else:
            for item in items:
                every, some = every & self.labelings[item], some | self.labelings[item]
            holds = {"apart": self._apart, "pairs": self._pairs, "cover": self._cover}[rule](depth, items, *proof)
        demand(holds, f"it does not follow by the rule {rule}")
        self.proved.append((depth, every, some))

    def _conflict(self, one: int, other: int) -> bool:
        return not self.instance.settled((self.scores[one], self.scores[other]))

    def _apart(self, depth: int, items: list[int]) -> bool:
        """Every two conflict, so each needs a leaf of its own, and there are more than 2^depth."""
        columns = zip(zip(*(self.scores[item] for item in items), strict=True), self.instance.tolerances, strict=True)
        apart = any(all(b - a > most for a, b in pairwise(sorted(column))) for column, most in columns)
        return apart and depth < (len(items) - 1).bit_length()

    def _pairs(self, depth: int, items: list[int]) -> bool:
        """One query would have to separate all these pairs."""
        pairs, separating = list(zip(items[::2], items[1::2], strict=True)), self.instance.everything
        for one, other in pairs:
            separating &= self.labelings[one] ^ self.labelings[other]
        return depth <= 1 and not separating and all(self._conflict(*pair) for pair in pairs)

    def _cover(self, depth: int, items: list[int], proof: Any = None) -> bool:
        """Answer as the first hypothesis. Settled survivors lie in one of the windows on some score, so the points that
        were asked refute each hypothesis outside that window. Its tree shows that this takes more than `depth`."""
        instance, centre = self.instance, items[0]
        if proof is None:
            labelings = [instance.by_row(self.labelings[item]) for item in items]
            return bool(instance.helper.ask("lower", "a cover lemma has no proof", "cover", labelings, depth))
        axis, windows = whole(proof[0], len(instance.tolerances)), list[tuple[int, int]]()
        peers = {item: self.scores[item][axis] for item in items if not self._conflict(item, centre)}
        for lowest, highest, tree in proof[1]:
            instance.budget.check_time()
            windows.append((low := peers[lowest], high := peers[highest]))
            outside = {item: item for item in items if item not in peers or not low <= peers[item] <= high}

            def unasked(item: Any, outside: dict[int, int] = outside) -> list[tuple[int, int]]:
                return [(point, 0) for point in members(self.labelings[outside[item]] ^ self.labelings[centre])]

            check_tree(instance, tree, [-1] * instance.size, 1, -depth - 1, {}, unasked)
        levels = sorted(set(peers.values()))
        for first in levels[: bisect_right(levels, peers[centre])]:  # the score of the lowest survivor
            instance.budget.check_time()
            last = levels[bisect_right(levels, first + instance.tolerances[axis]) - 1]
            demand(any(low <= first and last <= high for low, high in windows), "a window is missing")
        return True


def spreads(instance: Instance, slopes: Sequence[int], unasked: int) -> list[list[int]]:
    """For each sign, how far the points can move a sum that way, after the 0, 1, 2, ... largest of them are answered 0.

    A dictionary has room for only so many more positives.
    """
    hypotheses, found = instance.hypotheses, []
    sparse = isinstance(hypotheses, Dictionary) and not instance.exceptions
    room = (
        hypotheses.most - instance.ones.bit_count() if isinstance(hypotheses, Dictionary) and sparse else instance.size
    )
    for sign in (1, -1):
        sizes = sorted((max(0, sign * slopes[point]) for point in members(unasked)), reverse=True)
        sums = list(accumulate(sizes, initial=0))
        found.append([sums[min(start + room, len(sizes))] - sums[start] for start in range(len(sums))])
    return found


def _dictionary_needs(instance: Instance, depth: int) -> bool:
    """Answer 0. However the queries are shared between the signs, the points that are left can still move the gap."""
    if not isinstance(instance.hypotheses, Dictionary) or instance.exceptions or instance.is_verdict:
        return False
    unasked = instance.everything & ~instance.ones & ~instance.zeros
    up, down = spreads(instance, instance.sum(instance.gaps[0]).slopes, unasked)
    return depth < len(up) and all(up[some] + down[depth - some] > instance.tolerances[0] for some in range(depth + 1))


def check_lower(instance: Instance, half: Any, labelings: list[int]) -> int:
    bound, lemmas = whole(keys(half, "bound lemmas")["bound"]), Lemmas(instance, labelings)
    instance.budget.charge_memory(len(half["lemmas"]) * (150 + instance.size // 4))
    try:
        for lemma in counting(half["lemmas"], "lemmas"):
            lemmas.add(*lemma)
    except Exception:
        with about(f"lemma {len(lemmas.proved)}"):
            raise
    deepest = max((depth for depth, _, _ in lemmas.proved), default=-1)
    demand(bound <= deepest + 1 or _dictionary_needs(instance, bound - 1), "no lemma gives the bound")
    return bound
