"""Strategies from the top down, for any class.

A node is planned on a sample of its hypotheses, and then each child is solved in turn. A child that fails hands up its
own sample, and the node is planned again. Where all of a node's hypotheses are in hand, it is first tried whole. A
strategy that is too deep is followed like any plan, so its deepest branches are mended and the others stay. When the
root fails, everything is tried again with more effort.

Samples only steer. A leaf is settled by the oracle, or on a whole list.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.minimax.engines.planner import Advice, Planner
from exactaudit.minimax.kernel.tables import Layout, lay_out
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Branch, Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers

# A node's sample and work grow with the depth that it seems to need, up to DEEP. More of either makes a smaller tree,
# and each node slower.
SAMPLE, SAMPLE_GROWTH, MOST_SAMPLED = 200, 1.2, 8_000
SKETCH_WORK, SKETCH_GROWTH, DEEP = 0.0005, 1.5, 12
WHOLE_WORK, LABEL_WORK = 0.003, 7e-10  # for a node that is tried whole, and more for each of its labels
TRIES, EFFORT_GROWTH, MOST_EFFORT = 2, 1.3, 40  # with each effort, a node gets one more plan and so much more work
SHALLOW = 4  # a list is solved afresh at this depth, which is quicker than mending or advice
SKETCHED_DEPTH = 10  # a deeper list is only tried whole, since plans that are nested so deep seldom end
SKETCHED_LABELS = 5_000_000  # and so is a shorter one, which is about as quick as its sample
LISTED_DEPTH, LISTED_PER_LEAF, LEAF_WORK = 6, 50, 0.0002  # when a list is cheaper than an oracle call at each leaf
AFRESH = 0.35  # of each turn on a list, for a new strategy in place of a mended one
NODE_BYTES = 150  # the strategies may take a quarter of the room, and then the engine retires


@dataclass
class Frame:
    """A node on the way down from the root."""

    answers: Answers
    depth: int  # that is left
    rows: Array  # its sample
    scores: Array
    whole: Planner | None  # holds all its hypotheses
    guess: int = DEEP  # at the depth that it needs
    plan: Node = LEAF  # none, until it is made
    proved: bool = False  # whether the plan is a strategy, if too deep a one
    inherited: bool = False  # whether the plan was made for the parent
    tries: int = 0
    advice: Advice = field(default_factory=Advice)


class Descent:
    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, layout: Layout | None) -> None:
        """`layout` is the whole version space, if the kernel has room for it."""
        self.oracle, self.problem, self.settings = oracle, oracle.problem, settings
        self.rng, self.effort = np.random.default_rng(oracle.solver.seed), 0
        self.most_sampled = max(2, min(MOST_SAMPLED, settings.most_searched(self.problem) // 8))
        rows, whole = bits.rows_of([], self.problem.size), layout and self._planner(layout)
        self._root = Frame(answers, 0, rows, self.problem.scores(rows, Deadline()), whole)
        self._stack: list[Frame] = []
        self._turn: Deadline | None = None  # the last one in which the root was tried afresh
        self._best: dict[Answers, Node] = {}
        self._refuted: dict[Answers, int] = {}  # the greatest depth that is too little
        self._bytes = 0  # that all strategies so far have taken

    def step(self, lower: int, upper: int, turn: Deadline) -> Node | None:
        root = self._root
        if root.whole and (found := self._afresh(root.whole, upper - 1, turn)):
            self._best[root.answers], self._stack = found, []
            if found.depth < upper:
                return found
        while self._bytes < self.settings.room // 4:
            if not self._stack:
                best = self._best.get(root.answers)
                if best is not None and best.depth < upper:
                    return best
                if self._refuted.get(root.answers, 0) >= upper - 1:
                    break
                root.depth, root.plan, root.proved, root.tries = upper - 1, best or LEAF, best is not None, 0
                self._stack.append(root)
            turn.check()
            self._advance(self._stack[-1], turn)
        return None

    def _afresh(self, whole: Planner, depth: int, turn: Deadline) -> Node | None:
        """A first strategy. Later, a share of each turn goes to a new one, as mending may cling to a bad start."""
        if self._root.answers not in self._best:
            return whole.greedy(Advice(), turn)
        if turn is self._turn or depth <= self._refuted.get(self._root.answers, 0):
            return None
        self._turn, members = turn, whole.layout.members(Answers())
        budget = turn.within(min(turn.work_left, 10) * AFRESH)
        advice = self._root.advice = whole.advise(members, depth, self._root.advice, budget.within(math.inf, 1 / 2))
        found = Refutation(depth) if advice.refuted else whole.solve(members, depth, advice, budget)
        if isinstance(found, Refutation):
            self._refuted[self._root.answers], self._stack = depth, []
        return found if isinstance(found, Node) else None

    def _advance(self, frame: Frame, turn: Deadline) -> None:
        """One step at the lowest open node. Planning is not cut short by the turn, as it cannot be resumed."""
        if self._is_settled(frame, turn):
            self._close(LEAF)
        elif frame.depth <= self._refuted.get(frame.answers, 0):
            self._close(None)
        elif frame.plan is not LEAF and not (frame.whole and frame.depth <= SHALLOW):
            self._follow(frame)
        elif frame.tries >= TRIES + self.effort:
            self._close(None)
        else:
            frame.tries, patient = frame.tries + 1, turn.clock_only()
            if frame.tries == 1 and (whole := frame.whole or self._list(frame, patient)):
                frame.whole = whole
                if (found := self._try_whole(frame, whole, patient)) or not self._is_worth_a_sketch(frame, whole):
                    return self._close(found)
            self._sketch(frame, patient)

    def _close(self, outcome: Node | Refutation | None) -> None:
        frame = self._stack.pop()
        if isinstance(outcome, Node):
            self._best[frame.answers] = outcome
            self._bytes += 2 * NODE_BYTES + self.problem.size // 4
        elif outcome:
            self._refuted[frame.answers] = frame.depth
        if not self._stack:
            self.effort = self.effort // 2 if isinstance(outcome, Node) else min(self.effort + 1, MOST_EFFORT)
        elif not isinstance(outcome, Node):
            self._add(self._stack[-1], frame.rows, frame.scores)
            self._stack[-1].plan = LEAF

    def _add(self, frame: Frame, rows: Array, scores: Array) -> None:
        rows, scores = np.vstack((rows, frame.rows)), np.vstack((scores, frame.scores))
        spend(30_000 + 290 * len(rows) + 10 * scores.size)
        kept = bits.first_of_each(rows)
        if len(kept) > self.most_sampled:  # the newest stay, and the ends
            ends = np.append(scores[kept].argmin(axis=0), scores[kept].argmax(axis=0))
            kept = np.union1d(kept[: self.most_sampled], kept[ends])
        frame.rows, frame.scores = rows[kept], scores[kept]

    def _is_settled(self, frame: Frame, turn: Deadline) -> bool:
        if self.problem.question.unsettled_axes(frame.scores):
            return False
        if (pair := VersionSpace(self.oracle, frame.answers, turn, sharp=True).conflict()) is not None:
            self._add(frame, bits.rows_of(pair, self.problem.size), self.oracle.store.scores(list(pair)))
        return pair is None

    def _follow(self, frame: Frame) -> None:
        """Open the first child that has no strategy within the depth. The larger one fails sooner."""
        plan, children = frame.plan, [LEAF, LEAF]
        for label in sorted((0, 1), key=lambda label: -plan.child(label).size):
            answers, planned = frame.answers.plus(plan.point, label), plan.child(label)
            best = self._best.get(answers)
            if frame.proved and (best is None or best.depth > planned.depth):
                best = planned
            if best is None or best.depth >= frame.depth:
                side = bits.column(frame.rows, plan.point) == label
                spend(50_000 + 20 * len(side))
                child = Frame(answers, frame.depth - 1, frame.rows[side], frame.scores[side], frame.whole)
                child.guess = min(planned.depth + 1, child.depth, DEEP)
                child.advice = frame.advice._replace(refuted=False, core=())
                if best is not None:
                    child.plan, child.proved = best, True
                elif not (frame.inherited or frame.whole):  # further down, the parent's sample is too thin
                    child.plan, child.inherited = planned, True
                return self._stack.append(child)
            children[label] = best
        self._close(Branch(plan.point, *children))

    def _planner(self, layout: Layout) -> Planner:
        return Planner(layout, self.settings, self.rng)

    def _list(self, frame: Frame, patient: Deadline) -> Planner | None:
        problem, leaves = self.problem, 1 << frame.guess
        most = min(LISTED_PER_LEAF * leaves, self.settings.most_searched(problem) // 8)
        if frame.guess >= LISTED_DEPTH and self.oracle.solver.automatic:
            with suppress(DeadlinePassed):
                rows = self.oracle.enumerate(frame.answers, most, patient.within(LEAF_WORK * leaves))
                if rows is not None and len(rows):
                    return self._planner(lay_out(rows, problem.scores(rows, patient), problem))
        return None

    def _try_whole(self, frame: Frame, whole: Planner, patient: Deadline) -> Node | Refutation | None:
        layout, members = whole.layout, whole.layout.members(frame.answers)
        count = int(np.bitwise_count(members).sum())  # on all axes
        work = (WHOLE_WORK + LABEL_WORK * count * len(layout.points)) * EFFORT_GROWTH**self.effort
        if self._root.answers not in self._best:  # the first strategy is worth any wait, and advice would be idle
            found = whole.solve(members, frame.depth, Advice(), patient.within(100 * work))
        else:
            if frame.depth > SHALLOW:
                frame.advice = whole.advise(members, frame.depth, frame.advice, patient.within(work))
            core = layout.rows[list(frame.advice.core)]
            self._add(frame, core, self.problem.scores(core, patient))
            if frame.advice.refuted:
                return Refutation(frame.depth)
            found = whole.solve(members, frame.depth, frame.advice, patient.within(work))
        self._bytes += NODE_BYTES * found.size // 2 if isinstance(found, Node) else 0
        return found

    def _is_worth_a_sketch(self, frame: Frame, whole: Planner) -> bool:
        count = np.bitwise_count(whole.layout.members(frame.answers)).sum()
        return bool(frame.depth <= SKETCHED_DEPTH and count * len(whole.layout.points) > SKETCHED_LABELS)

    def _sketch(self, frame: Frame, patient: Deadline) -> None:
        problem = self.problem
        count = min(int(SAMPLE * SAMPLE_GROWTH**frame.guess), self.most_sampled // 2)
        if len(rows := self.oracle.contenders(frame.answers, count, self.rng, patient)):
            self._add(frame, rows, problem.scores(rows, patient))
        planner = self._planner(lay_out(frame.rows, frame.scores, problem))
        work = SKETCH_WORK * SKETCH_GROWTH**frame.guess * EFFORT_GROWTH**self.effort
        plan = planner.sketch(frame.depth, frame.advice, patient.within(work))
        if isinstance(plan, Refutation):
            self._close(plan)
        elif plan.depth <= frame.depth + 1:  # its children may yet be done better
            frame.plan, frame.proved, frame.inherited = plan, False, False
