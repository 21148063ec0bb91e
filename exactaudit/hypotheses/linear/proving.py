"""Proofs for certificates that no halfspace has an objective value above `most`.

A proof is a tree that branches on labels, written in preorder with the label 0 first. An inner node is a point. A leaf
is a weighted set of cuts, each a Radon partition, whose proved loss brings the bound down to `most`. The search is the
labels-only method with the covering LP at each node in place of a MILP solver, so the verifier can check every step in
integers. docs/certificates.md has the rule for a leaf.
"""

from typing import NamedTuple

import numpy as np

from exactaudit import bits
from exactaudit.deadline import Deadline
from exactaudit.hypotheses.linear.covering import DUAL_UNIT, Covering, violated_cuts
from exactaudit.hypotheses.linear.presolve import Presolver
from exactaudit.hypotheses.linear.separation import radon_multipliers, separate
from exactaudit.hypotheses.linear.soft_labels import SoftLabels
from exactaudit.problem.objective import Answers, Objective
from exactaudit.problem.protocol import Cut, Leaf

# Branch once this many more rounds of cuts, each as good as the last, would not prune the node. A larger number gives
# fewer nodes, and takes longer on each.
ROUNDS = 3


class Node(NamedTuple):
    chosen: Answers  # the answers, and the labels chosen by branching
    fixed: Answers  # all labels on the path: those chosen, and the implied ones that the tree has proved


class Prover:
    def __init__(self, presolver: Presolver, objective: Objective, most: int, deadline: Deadline) -> None:
        self.presolver = presolver
        self.objective = objective
        self.most = most
        self.deadline = deadline
        self.rng = np.random.default_rng(0)
        self.wanted = bits.from_flags(objective.coefficients > 0)  # the labeling with every soft label
        self._cuts: dict[Answers, Cut] = {}

    def tree(self, answers: Answers) -> list[int | Leaf] | None:
        """The proof, or None if some halfspace that fits has a value above `most`."""
        tree: list[int | Leaf] = []
        stack: list[Node | Leaf] = [Node(answers, answers)]  # a leaf waits here for its place in the preorder
        while stack:
            self.deadline.check()
            node = stack.pop()
            if isinstance(node, Leaf):
                tree.append(node)
                continue
            chosen, fixed = node
            if self.objective.ceiling(fixed) <= self.most:
                tree.append(Leaf(1, []))
                continue
            presolved = self.presolver.presolve(chosen, self.deadline)
            if presolved is None:
                tree.append(self._refutation(chosen, fixed))
                continue
            fixed = self._prove_forced_labels(node, presolved.forced, tree, stack)
            step = self._leaf_or_branch(SoftLabels(self.presolver, self.objective, chosen, presolved))
            if step is None:
                return None
            tree.append(step)
            if isinstance(step, int):
                stack += [Node(chosen.plus(step, label), fixed.plus(step, label)) for label in (1, 0)]
        return tree

    def _cut(self, labels: Answers) -> Cut:
        """A Radon partition, with its multipliers, among labels that no halfspace gives."""
        geometry = self.presolver.geometry
        cut = separate(geometry, labels.signs(geometry.size), self.deadline)
        assert isinstance(cut, Answers)
        if cut not in self._cuts:
            support = np.array(list(bits.members(cut.asked)))
            self._cuts[cut] = radon_multipliers(geometry, cut.signs(geometry.size), support)
        return self._cuts[cut]

    def _refutation(self, chosen: Answers, fixed: Answers) -> Leaf:
        """The leaf for labels that no halfspace gives: one cut, weighted by the whole excess of the bound."""
        excess = max(0, self.objective.ceiling(fixed) - self.most)
        return Leaf(1, [(self._cut(chosen), excess)])

    def _prove_forced_labels(
        self, node: Node, forced: Answers, tree: list[int | Leaf], stack: list[Node | Leaf]
    ) -> Answers:
        """Branch on each point that is forced to its worse label, and refute its better label at once.

        The verifier has no presolve, so the tree must prove each forced label that lowers the bound. Return the node's
        fixed labels with these added.
        """
        chosen, fixed = node
        coefficients = self.objective.coefficients
        newly_forced = forced.asked & ~fixed.asked
        unwanted = bits.to_flags(newly_forced & (forced.ones ^ self.wanted), len(coefficients))
        for point in np.flatnonzero(unwanted & (coefficients != 0)).tolist():
            self.deadline.check()
            label = forced.ones >> point & 1
            tree.append(point)
            leaf = self._refutation(chosen.plus(point, 1 - label), fixed.plus(point, 1 - label))
            if label == 1:  # the refuted branch has the label 0, so it comes first
                tree.append(leaf)
            else:
                stack.append(leaf)
            fixed = fixed.plus(point, label)
        return fixed

    def _leaf_or_branch(self, soft: SoftLabels) -> int | Leaf | None:
        """Add cuts at a node. Return a leaf, a point to branch on, or None if a halfspace exceeds `most`."""
        covering = Covering(soft)
        dropped = np.zeros(len(soft))
        last_bound = None
        while soft.bound > self.most >= soft.value:
            self.deadline.check()
            solution = covering.relax(self.deadline)
            if solution is None or soft.bound <= self.most:
                break
            dropped = solution
            if last_bound is not None and ROUNDS * (last_bound - soft.bound) <= soft.bound - self.most:
                break
            last_bound = soft.bound
            if not violated_cuts(soft, dropped, self.rng, self.deadline):
                break
        if soft.value > self.most:
            return None
        if soft.bound <= self.most:
            return self._leaf(soft, covering)
        if len(soft) == 0:
            return None
        scores = soft.weights * (0.01 + dropped * (1 - dropped))  # prefers a large gain and a fractional value
        return int(soft.points[scores.argmax()])

    def _leaf(self, soft: SoftLabels, covering: Covering) -> Leaf:
        """The LP's packing as a leaf. The LP's cuts omit the answered points, so each is found again in full."""
        weighted_cuts = []
        for members, share in covering.shares.items():
            labels = Answers.on(self.wanted, bits.mask_of(soft.points[list(members)]))
            weighted_cuts.append((self._cut(soft.answers.union(labels)), share * soft.largest_gain))
        return Leaf(DUAL_UNIT, weighted_cuts)
