"""The Python driver of the compiled search.

The search runs in slices of work. Between two slices no thread is running, so the driver can check the deadline, take
Ctrl-C, resize the memo and the proof log, and copy one thread's stack to another. All threads search the same tree from
the root, and cooperate through the memo. The first thread to decide the root ends the search.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, spend
from exactaudit.minimax.kernel import state, storage
from exactaudit.minimax.kernel.engine import advance
from exactaudit.minimax.kernel.state import Log, Premises, Stack, Threads
from exactaudit.minimax.kernel.tables import Layout
from exactaudit.minimax.proof import Lemma, Proof, Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Branch, Node

FIRST_TICKS = 100_000  # the work of the first slice. Each later slice is twice as long, up to SLICE_TICKS
SLICE_TICKS = 12_800_000  # longer slices have less overhead, but react later to the deadline and to other threads
LINE = 128  # bytes of padding that keep two threads' data off the same cache line
RULES = {state.APART: "apart", state.PAIRS: "pairs", state.SPLIT: "split"}


class Attempt:
    """The state of the search at one depth, kept until that depth is decided. It starts with a single thread."""

    def __init__(self, table: state.Table, members: Array, depth: int, fallible: int, threads: int) -> None:
        self.paths = np.full((threads, depth + 2 + LINE // 8), state.NONE, np.int64)
        self.workers = [
            (state.new_stack(table, members, depth, self.paths[0]), state.new_premises(table, depth, fallible))
        ]
        self.ticks = FIRST_TICKS

    def regroup(self) -> None:
        """Start the other threads, and move each thread that has fallen behind to the position of the one ahead."""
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
    """Whether the two paths part at a query of which `one` has solved the child that `other` is still searching."""
    for level in range(min(one.registers[state.LEVEL], other.registers[state.LEVEL])):
        if one.path[level + 1] != other.path[level + 1]:
            same_query = abs(one.path[level + 1] - other.path[level + 1]) == 64 * one.open.shape[1]
            return bool(same_query and one.second[level] and not other.second[level])
    return False


class Search:
    """Decides whether Cost ≤ depth, for hypotheses that are not settled. Lemmas carry over between depths."""

    def __init__(self, layout: Layout, settings: Settings) -> None:
        self.layout = layout
        self.table = layout.table
        self.settings = settings
        spend(100_000 + 10 * len(self.layout.everyone))
        # At this depth every strategy succeeds, provided that each of its queries splits its node.
        self.depth_cap = min(int(np.bitwise_count(self.layout.everyone).sum()) - 1, len(layout.points))
        self.memo = storage.first_memo(len(self.table.queries), self.depth_cap, settings.threads)
        self.log = storage.new_log(settings.threads, 1 << 14 if settings.certify else 0)
        self._attempts: dict[int, Attempt] = {}

    def decide(self, depth: int, deadline: Deadline) -> Node | Refutation:
        """A strategy of at most this depth, or a refutation. After DeadlinePassed, the same call resumes."""
        depth = min(depth, self.depth_cap)
        if depth not in self._attempts:
            if depth < self.depth_cap:
                fallible = depth
                threads = self.settings.threads
            else:  # no child is refuted, so the run is greedy and threads have nothing to divide
                fallible = min(depth, 2)
                threads = 1
            self._attempts[depth] = Attempt(self.table, self.layout.everyone, depth, fallible, threads)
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
            stack, _ = attempt.workers[outcomes.index(state.SOLVED)]
            return self._strategy(stack)
        stack, _ = attempt.workers[outcomes.index(state.REFUTED)]
        if self.log.records.size == 0:
            return Refutation(depth, None)
        root = int(stack.registers[state.LEMMA])
        return Refutation(depth, partial(_proof, self.log, self.layout.rows, root))

    def _advance(self, attempt: Attempt, pause: Array, thread: int) -> int:
        stack, premises = attempt.workers[thread]
        threads = Threads(thread, attempt.paths[: len(attempt.workers)], pause)
        outcome = advance(self.table, self.layout.bands, stack, premises, self.memo, self.log, threads, attempt.ticks)
        spend(20_000 + stack.registers[state.TICKS])
        return int(outcome)

    def _slice(self, attempt: Attempt, helpers: ThreadPoolExecutor) -> list[int]:
        """Run one slice on every thread, and return each thread's outcome."""
        if attempt.ticks == SLICE_TICKS:  # a search that ends before its slices reach full length uses one thread
            attempt.regroup()
        attempt.ticks = min(2 * attempt.ticks, SLICE_TICKS)
        pause = np.zeros(1, bool)
        running = [helpers.submit(self._advance, attempt, pause, each) for each in range(1, len(attempt.workers))]
        return [self._advance(attempt, pause, 0), *(each.result() for each in running)]

    def _make_room(self, outcomes: list[int]) -> None:
        if state.MEMO_FULL in outcomes:
            self.memo = storage.roomier_memo(self.memo, self.settings.memory)
            self.memo = storage.roomier_archive(self.memo, self.settings.memory)
        if state.LOG_FULL in outcomes:  # if the log cannot grow, the search goes on and its refutations have no proof
            self.log = storage.roomier_log(self.log, self.settings.memory) or storage.new_log(len(self.log.size), 0)

    def _strategy(self, stack: Stack) -> Node:
        """Build the tree from the plan. The preorder is read backwards, so children are built before their parent."""
        size = stack.registers[state.PLAN_SIZE]
        spend(500 * size)
        width = 64 * len(self.table.queries)
        done: list[Node] = []
        for entry in reversed(stack.plan[:size].tolist()):
            if entry == state.LEAF:
                done.append(LEAF)
            else:
                answer, query = divmod(entry, width)
                first = done.pop()
                second = done.pop()
                children = (second, first) if answer else (first, second)
                done.append(Branch(self.layout.points[query], *children))
        return done[0]


def _proof(log: Log, rows: Array, root: int) -> Proof:
    """The proof of the lemma with the id `root`: the records that it depends on, shallow ones first.

    The items of a SPLIT record are the ids of its premises, and those of other records are hypotheses. Both are
    renumbered from 0.
    """
    records: dict[int, tuple[int, int, list[int]]] = {}  # from id to depth, rule and items
    waiting = [root]
    while waiting:
        lemma = waiting.pop()
        if lemma in records:
            continue
        start, thread = divmod(lemma, len(log.records))
        rule, depth, count = log.records[thread, start : start + 3].tolist()
        items = log.records[thread, start + 3 : start + 3 + count].tolist()
        records[lemma] = depth, rule, items
        if rule == state.SPLIT:
            waiting += items

    by_depth = sorted(records, key=lambda each: records[each][0])
    lemma_numbers = {lemma: number for number, lemma in enumerate(by_depth)}
    hypothesis_numbers: dict[int, int] = {}
    lemmas = []
    for lemma in by_depth:
        depth, rule, items = records[lemma]
        if rule == state.SPLIT:
            numbers = [lemma_numbers[item] for item in items]
        else:
            numbers = [hypothesis_numbers.setdefault(item, len(hypothesis_numbers)) for item in items]
        lemmas.append(Lemma(RULES[rule], depth, numbers))
    return Proof(bits.row_masks(rows[list(hypothesis_numbers)]), lemmas)
