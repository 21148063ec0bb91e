"""The engine `descent`: ever shallower strategies, built from the root down, for any class.

The target is one query less than the upper bound. A node is first *planned*: a heuristic search finds a strategy for a
sample of its hypotheses. The plan's first query is taken, and each child is solved in turn in the same way. A child
that fails adds its sample to its parent's, and the parent is planned again. Where all of a node's hypotheses are
enumerated, the heuristic search is run on all of them instead. A proved strategy that is too deep is followed like a
plan, so that its deepest branches are repaired and the others stay. When the root fails, the *effort* goes up, and
everything is tried again with more work.

The invariant is that samples only steer. Every strategy in `_best` is proved, since each of its leaves was settled by
the oracle or on a full enumeration. The engine reports no lower bound: `_refuted` only saves it from trying again.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed, spend
from exactaudit.minimax.engines.planner import Hint, Planner
from exactaudit.minimax.kernel.tables import Layout, lay_out
from exactaudit.minimax.proof import Refutation
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.tree import LEAF, Branch, Node
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.objective import Answers

# These bound what the values in `Parameters` may grow to.
MOST_SAMPLED = 8_000  # hypotheses at one node
DEEPEST_GUESS = 12  # a node that seems to need more queries gets the sample and the work of this depth
MOST_EFFORT = 40
FIRST_PLANS = 2  # that a node gets before it fails. Each level of effort adds one
SHALLOW = 4  # up to this depth, solving an enumerated node afresh is quicker than repairs or hints
LABEL_WORK = 7e-10  # that an enumerated node gets for each of its hypotheses × points
LEAF_WORK = 0.0002  # of an oracle call at a leaf. Enumerating a node may take as much as it would save
NODE_BYTES = 150  # of a strategy. The engine retires once its strategies have taken a quarter of the memory


@dataclass
class Frame:
    """A node on the path from the root to the node that is being worked on."""

    answers: Answers
    depth: int  # the queries that are left
    rows: Array  # its sample
    scores: Array
    enumerated: Planner | None  # holds all its hypotheses, and perhaps an ancestor's other ones
    guess: int = DEEPEST_GUESS  # at the queries that it needs
    plan: Node = LEAF  # which here means that there is none
    plan_is_proved: bool = False  # it is a strategy for the whole node, but too deep
    plan_is_inherited: bool = False  # it is a part of the parent's plan
    plans_made: int = 0
    hint: Hint = field(default_factory=Hint)


class Descent:
    def __init__(self, oracle: Oracle, answers: Answers, settings: Settings, layout: Layout | None) -> None:
        """`layout` is the whole version space, if it is enumerated and the kernel has room for it."""
        self.oracle = oracle
        self.problem = oracle.problem
        self.settings = settings
        self.parameters = settings.parameters
        self.rng = np.random.default_rng(oracle.solver.seed)
        self.effort = 0
        self.most_sampled = max(2, min(MOST_SAMPLED, settings.most_searched(self.problem) // 8))
        no_rows = bits.rows_of([], self.problem.size)
        no_scores = self.problem.scores(no_rows, Deadline())
        self._root = Frame(answers, 0, no_rows, no_scores, layout and self._planner(layout))
        self._stack: list[Frame] = []
        self._restarted_in: Deadline | None = None  # the last turn that began with a restart
        self._best: dict[Answers, Node] = {}
        self._refuted: dict[Answers, int] = {}  # the greatest depth that is too small
        self._bytes = 0  # that all strategies so far have taken

    def step(self, lower: int, upper: int, turn: Deadline) -> Node | None:
        root, target = self._root, upper - 1
        if root.enumerated and (strategy := self._restart(root.enumerated, target, turn)):
            self._best[root.answers] = strategy
            self._stack = []
            if strategy.depth <= target:
                return strategy
        while self._bytes < self.settings.room // 4:
            if not self._stack:
                best = self._best.get(root.answers)
                if best is not None and best.depth <= target:
                    return best
                if self._refuted.get(root.answers, 0) >= target:
                    break
                self._open_root(target, best)
            turn.check()
            self._advance(self._stack[-1], turn)
        return None

    def _open_root(self, depth: int, best: Node | None) -> None:
        root = self._root
        root.depth = depth
        root.plan = best or LEAF
        root.plan_is_proved = best is not None
        root.plans_made = 0
        self._stack.append(root)

    def _restart(self, planner: Planner, depth: int, turn: Deadline) -> Node | None:
        """The greedy strategy if there is none yet. Later, each turn begins with an attempt at a wholly new one."""
        root = self._root
        if root.answers not in self._best:
            return planner.greedy(Hint(), turn)
        if turn is self._restarted_in or depth <= self._refuted.get(root.answers, 0):
            return None
        if self.parameters.restart_share == 0:
            return None
        self._restarted_in = turn
        everyone = planner.layout.members(Answers())
        budget = turn.within(min(turn.work_left, 10) * self.parameters.restart_share)
        root.hint = planner.hint(everyone, depth, root.hint, budget.within(math.inf, 1 / 2))
        outcome = Refutation(depth) if root.hint.refuted else planner.solve(everyone, depth, root.hint, budget)
        if isinstance(outcome, Refutation):
            self._refuted[root.answers] = depth
            self._stack = []
            return None
        return outcome

    def _advance(self, frame: Frame, turn: Deadline) -> None:
        """One step at the deepest open node."""
        is_solved_afresh = frame.enumerated and frame.depth <= SHALLOW
        if self._is_settled(frame, turn):
            self._close(LEAF)
        elif frame.depth <= self._refuted.get(frame.answers, 0):
            self._close(None)
        elif frame.plan is not LEAF and not is_solved_afresh:
            self._follow(frame)
        elif frame.plans_made >= FIRST_PLANS + self.effort:
            self._close(None)
        else:
            self._plan(frame, turn.clock_only())  # planning cannot be resumed, so it may outlast the turn

    def _plan(self, frame: Frame, clock: Deadline) -> None:
        """Solve the node on all its hypotheses if they can be enumerated, or else give it a plan."""
        frame.plans_made += 1
        if frame.plans_made == 1:
            frame.enumerated = frame.enumerated or self._enumerate(frame, clock)
        if frame.enumerated:
            self._close(self._solve_enumerated(frame, frame.enumerated, clock))
        else:
            self._plan_on_sample(frame, clock)

    def _close(self, outcome: Node | Refutation | None) -> None:
        """Leave the deepest open node with a strategy, a refutation, or None if it was given up."""
        frame = self._stack.pop()
        if isinstance(outcome, Node):
            self._best[frame.answers] = outcome
            self._bytes += 2 * NODE_BYTES + self.problem.size // 4
            if not self._stack:
                self.effort //= 2
            return
        if outcome is not None:
            self._refuted[frame.answers] = frame.depth
        if self._stack:
            parent = self._stack[-1]
            self._add_to_sample(parent, frame.rows, frame.scores)
            parent.plan = LEAF
        else:
            self.effort = min(self.effort + 1, MOST_EFFORT)

    def _add_to_sample(self, frame: Frame, rows: Array, scores: Array) -> None:
        rows, scores = np.vstack((rows, frame.rows)), np.vstack((scores, frame.scores))
        spend(30_000 + 290 * len(rows) + 10 * scores.size)
        kept = bits.first_of_each(rows)
        if len(kept) > self.most_sampled:  # the newest stay, and so do the extremes of each score
            extremes = np.append(scores[kept].argmin(axis=0), scores[kept].argmax(axis=0))
            kept = np.union1d(kept[: self.most_sampled], kept[extremes])
        frame.rows, frame.scores = rows[kept], scores[kept]

    def _is_settled(self, frame: Frame, turn: Deadline) -> bool:
        """A conflict in the sample says no. Only the oracle can say yes."""
        if self.problem.question.unsettled_axes(frame.scores):
            return False
        pair = VersionSpace(self.oracle, frame.answers, turn, extreme_witnesses=True).conflict()
        if pair is not None:
            self._add_to_sample(frame, bits.rows_of(pair, self.problem.size), self.oracle.store.scores(list(pair)))
        return pair is None

    def _follow(self, frame: Frame) -> None:
        """Open the first child of the plan that has no strategy within the depth. If both have one, close the node."""
        plan, children = frame.plan, [LEAF, LEAF]
        for label in sorted((0, 1), key=lambda label: -plan.child(label).size):  # the larger child fails sooner
            planned = plan.child(label)
            best = self._best.get(frame.answers.plus(plan.point, label))
            if frame.plan_is_proved and (best is None or best.depth > planned.depth):
                best = planned
            if best is None or best.depth >= frame.depth:
                self._stack.append(self._child(frame, label, best))
                return
            children[label] = best
        self._close(Branch(plan.point, *children))

    def _child(self, parent: Frame, label: int, best: Node | None) -> Frame:
        """`best` is a proved strategy for the child that is too deep, if one is known."""
        point, planned = parent.plan.point, parent.plan.child(label)
        agrees = bits.column(parent.rows, point) == label
        spend(50_000 + 20 * len(agrees))
        answers = parent.answers.plus(point, label)
        child = Frame(answers, parent.depth - 1, parent.rows[agrees], parent.scores[agrees], parent.enumerated)
        child.guess = min(planned.depth + 1, child.depth, DEEPEST_GUESS)
        child.hint = parent.hint._replace(refuted=False, core=())
        if best is not None:
            child.plan = best
            child.plan_is_proved = True
        elif not (parent.plan_is_inherited or parent.enumerated):  # two levels down, the sample would be too thin
            child.plan = planned
            child.plan_is_inherited = True
        return child

    def _planner(self, layout: Layout) -> Planner:
        return Planner(layout, self.settings, self.rng)

    def _enumerate(self, frame: Frame, clock: Deadline) -> Planner | None:
        """All the node's hypotheses, if enumerating them is cheaper than calling the oracle at each leaf below it."""
        if frame.guess < self.parameters.enumerated_depth or not self.oracle.solver.automatic:
            return None
        leaves = 1 << frame.guess
        most = int(min(self.parameters.enumerated_per_leaf * leaves, self.settings.most_searched(self.problem) // 8))
        with suppress(DeadlinePassed):
            rows = self.oracle.enumerate(frame.answers, most, clock.within(LEAF_WORK * leaves))
            if rows is not None and len(rows):
                return self._planner(lay_out(rows, self.problem.scores(rows, clock), self.problem))
        return None

    def _with_effort(self, work: float) -> float:
        return work * self.parameters.effort_growth**self.effort

    def _solve_enumerated(self, frame: Frame, planner: Planner, clock: Deadline) -> Node | Refutation | None:
        layout = planner.layout
        members = layout.members(frame.answers)
        labels = int(np.bitwise_count(members).sum()) * len(layout.points)  # a hypothesis counts once on each axis
        work = self._with_effort(self.parameters.solving_work + LABEL_WORK * labels)
        if self._root.answers not in self._best:  # the first strategy is worth any wait, and its depth is not tight
            outcome = planner.solve(members, frame.depth, Hint(), clock.within(100 * work))
        else:
            if frame.depth > SHALLOW:
                frame.hint = planner.hint(members, frame.depth, frame.hint, clock.within(work))
            core = layout.rows[list(frame.hint.core)]
            self._add_to_sample(frame, core, self.problem.scores(core, clock))
            if frame.hint.refuted:
                return Refutation(frame.depth)
            outcome = planner.solve(members, frame.depth, frame.hint, clock.within(work))
        if isinstance(outcome, Node):
            self._bytes += NODE_BYTES * outcome.size // 2
        return outcome

    def _plan_on_sample(self, frame: Frame, clock: Deadline) -> None:
        problem, parameters = self.problem, self.parameters
        count = min(int(parameters.samples * parameters.sample_growth**frame.guess), self.most_sampled // 2)
        rows = self.oracle.contenders(frame.answers, count, self.rng, clock)
        if len(rows):
            self._add_to_sample(frame, rows, problem.scores(rows, clock))
        planner = self._planner(lay_out(frame.rows, frame.scores, problem))
        work = self._with_effort(parameters.planning_work * parameters.planning_growth**frame.guess)
        plan = planner.shallowest(frame.depth, frame.hint, clock.within(work))
        if isinstance(plan, Refutation):  # a depth that is too small for the sample is too small for the node
            self._close(plan)
        elif plan.depth <= frame.depth + 1:  # one query too many may yet be saved in the children
            frame.plan = plan
            frame.plan_is_proved = frame.plan_is_inherited = False
