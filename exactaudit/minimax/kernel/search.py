"""Driving the kernel: slices of work, threads, and reading back strategies and proofs."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.minimax.kernel import state, storage
from exactaudit.minimax.kernel.engine import advance
from exactaudit.minimax.kernel.state import Heuristic, Log, Premises, Stack, Threads
from exactaudit.minimax.kernel.tables import Layout
from exactaudit.minimax.proof import Lemma, Proof, Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Branch, Node
from exactaudit.problem.objective import Answers
from exactaudit.specifying.listed import Listed

FIRST_TICKS, SLICE_TICKS = 100_000, 12_800_000  # between looks at the deadline, at Ctrl-C and at the other threads
LINE = 128  # bytes
RULES = {state.APART: "apart", state.PAIRS: "pairs", state.SPLIT: "split"}


class Attempt:
    """The threads' places in the search at one depth. It starts alone, and is kept while it is undecided."""

    def __init__(self, table: state.Table, members: Array, depth: int, fallible: int, threads: int) -> None:
        self.paths = np.full((threads, depth + 2 + LINE // 8), state.NONE, np.int64)
        self.workers = [
            (state.new_stack(table, members, depth, self.paths[0]), state.new_premises(table, depth, fallible))
        ]
        self.ticks = FIRST_TICKS

    def regroup(self) -> None:
        """Bring in the other threads, and move any thread to where another has got further on the same query."""
        if len(self.workers) < len(self.paths):
            stack, premises = self.workers[0]
            self.paths[1:] = stack.path
            self.workers = [
                (Stack(*map(_isolated, stack))._replace(path=path), Premises(*map(_isolated, premises)))
                for path in self.paths
            ]
        for one, (behind, _) in enumerate(self.workers):
            for other, (ahead, _) in enumerate(self.workers):
                if _is_ahead(ahead, behind):
                    self._copy(one, other)

    def _copy(self, target: int, source: int) -> None:
        for targets, sources in zip(self.workers[target], self.workers[source], strict=True):
            for array, original in zip(targets, sources, strict=True):
                array[...] = original


def _isolated(array: Array) -> Array:
    """A copy that shares no cache line with anything else. Threads that do share one slow each other down."""
    copy = np.empty(array.nbytes + 2 * LINE, np.uint8)[LINE:-LINE].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _is_ahead(one: Stack, other: Stack) -> bool:
    for level in range(min(one.registers[state.LEVEL], other.registers[state.LEVEL])):
        if one.path[level + 1] != other.path[level + 1]:
            same_query = abs(one.path[level + 1] - other.path[level + 1]) == 64 * one.open.shape[1]
            return bool(same_query and one.second[level] and not other.second[level])
    return False


class Search:
    """Decides Cost ≤ depth for hypotheses that are not settled. Lemmas carry over between depths.

    `members` is a bit set of the layout's hypotheses, all by default. Only `seek` may give a `heuristic`.
    """

    def __init__(
        self, layout: Layout, settings: Settings, members: Array | None = None, heuristic: Heuristic | None = None
    ) -> None:
        self.layout, self.table, self.settings = layout, layout.table, settings
        self.members = layout.members(Answers()) if members is None else members
        self.heuristic = heuristic or Heuristic(len(layout.points), 0.0, 2, state.NONE, self.table.queries)
        spend(100_000 + 10 * len(self.members))
        # Any queries that split will do at this depth.
        self.depth_cap = min(int(np.bitwise_count(self.members).sum()) - 1, len(layout.points))
        self.memo = storage.first_memo(len(self.table.queries), self.depth_cap, settings.threads)
        self.log = storage.new_log(settings.threads, 1 << 14 if settings.certify else 0)
        self._attempts: dict[int, Attempt] = {}

    def narrow(self, tolerance: int) -> None:
        """Go on with a smaller tolerance on the only axis. That makes nothing easier, so every lemma still holds."""
        axis = Listed(self.layout.rows, self.layout.leading.values, self.layout.leading.size, tolerance)
        self.table = self.table._replace(beyond=axis.beyond, packing=axis.packing)
        self._attempts.clear()

    def decide(self, depth: int, deadline: Deadline) -> Node | Refutation:
        """A strategy of at most this depth, or a refutation. After DeadlinePassed, the same call resumes."""
        depth = min(depth, self.depth_cap)
        if depth not in self._attempts:
            fallible = depth if depth < self.depth_cap else min(depth, 2)
            # At `depth_cap` no child is refuted: the run is greedy, and threads have nothing to divide.
            threads = self.settings.threads if depth < self.depth_cap else 1
            self._attempts[depth] = Attempt(self.table, self.members, depth, fallible, threads)
        attempt = self._attempts[depth]
        outcomes = [self._advance(attempt, np.zeros(1, bool), 0)]
        if outcomes[0] not in (state.SOLVED, state.REFUTED):
            with ThreadPoolExecutor(max(1, len(attempt.paths) - 1)) as helpers:
                while state.SOLVED not in outcomes and state.REFUTED not in outcomes:
                    self._make_room(outcomes)
                    deadline.check()
                    outcomes = self._slice(attempt, helpers)
        del self._attempts[depth]
        if state.SOLVED in outcomes:
            return self._strategy(attempt.workers[outcomes.index(state.SOLVED)][0])
        root = int(attempt.workers[outcomes.index(state.REFUTED)][0].registers[state.LEMMA])
        return Refutation(depth, partial(_proof, self.log, self.layout.rows, root) if self.log.records.size else None)

    def _advance(self, attempt: Attempt, pause: Array, thread: int) -> int:
        stack, premises = attempt.workers[thread]
        threads = Threads(thread, attempt.paths[: len(attempt.workers)], pause)
        outcome = advance(
            self.table, self.layout.bands, self.heuristic, stack, premises, self.memo, self.log, threads, attempt.ticks
        )
        spend(20_000 + stack.registers[state.TICKS])
        return int(outcome)

    def _slice(self, attempt: Attempt, helpers: ThreadPoolExecutor) -> list[int]:
        if attempt.ticks == SLICE_TICKS:  # a search that is over sooner is not worth other threads
            attempt.regroup()
        attempt.ticks, pause = min(2 * attempt.ticks, SLICE_TICKS), np.zeros(1, bool)
        running = [helpers.submit(self._advance, attempt, pause, each) for each in range(1, len(attempt.workers))]
        return [self._advance(attempt, pause, 0), *(each.result() for each in running)]

    def _make_room(self, outcomes: list[int]) -> None:
        if state.MEMO_FULL in outcomes:
            self.memo = storage.roomier_memo(self.memo, self.settings.memory)
            self.memo = storage.roomier_archive(self.memo, self.settings.memory)
        if state.LOG_FULL in outcomes:  # with no room, the search goes on and later refutations have no proof
            self.log = storage.roomier_log(self.log, self.settings.memory) or storage.new_log(len(self.log.size), 0)

    def _strategy(self, stack: Stack) -> Node:
        spend(500 * stack.registers[state.PLAN_SIZE])
        width, done = 64 * len(self.table.queries), list[Node]()
        for entry in stack.plan[stack.registers[state.PLAN_SIZE] - 1 :: -1].tolist():
            if entry == state.LEAF:
                done.append(LEAF)
            else:
                first, second = done.pop(), done.pop()
                children = (second, first) if entry >= width else (first, second)
                done.append(Branch(self.layout.points[entry % width], *children))
        return done[0]


def seek(
    layout: Layout, members: Array, depth: int, heuristic: Heuristic, settings: Settings, deadline: Deadline
) -> Node | None:
    """A strategy of at most this depth, if this heuristic finds one. Its lemmas may be false, and are dropped."""
    found = Search(layout, Settings(memory=settings.memory), members, heuristic).decide(depth, deadline)
    return found if isinstance(found, Node) else None


def _proof(log: Log, rows: Array, root: int) -> Proof:
    """The records that the root rests on, shallow ones first, with their hypotheses numbered afresh."""
    threads, records, waiting = len(log.records), {}, [root]
    while waiting:
        start, thread = divmod(lemma := waiting.pop(), threads)
        if lemma not in records:
            rule, depth, count = log.records[thread, start : start + 3].tolist()
            records[lemma] = depth, rule, log.records[thread, start + 3 : start + 3 + count].tolist()
            if rule == state.SPLIT:
                waiting += records[lemma][2]
    place = {lemma: position for position, lemma in enumerate(sorted(records, key=lambda each: records[each][0]))}
    used: dict[int, int] = {}
    lemmas = []
    for depth, rule, items in map(records.__getitem__, place):
        numbers = [place[item] if rule == state.SPLIT else used.setdefault(item, len(used)) for item in items]
        lemmas.append(Lemma(RULES[rule], depth, numbers))
    return Proof(bits.row_masks(rows[list(used)]), lemmas)
