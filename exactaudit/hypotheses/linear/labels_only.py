"""The labels-only method, which maximises over halfspaces in any dimension.

The MILP has one binary for each point, and no variables for the weights. Its constraints are *cuts*: sets of labels
that no halfspace gives. Each cut is confirmed in exact arithmetic, so the MILP with any set of cuts is a relaxation.
Its bound therefore holds for all real halfspaces, however thin their margin. The same is true of the covering LP.

Heuristics for witnesses, the search for cuts and the MILP take turns. They share one `SoftLabels`, which holds the
incumbent, the cuts and the bound, so that a stop at any moment loses none of them.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from exactaudit import bits
from exactaudit.bits import Array
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import Fault
from exactaudit.hypotheses.linear.covering import Covering, conflicting_pairs, violated_cuts
from exactaudit.hypotheses.linear.presolve import Presolver
from exactaudit.hypotheses.linear.primal import Primal, quick_work
from exactaudit.hypotheses.linear.separation import separate
from exactaudit.hypotheses.linear.soft_labels import SoftLabels
from exactaudit.milp import Model, Solver
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimum
from exactaudit.scheduler import Task, growing_budgets, take_turns

FEW_SOFT = 25  # soft labels. With no more than this, the MILP alone is quickest, and is tried first
FIRST_WORK = 0.15  # units of work in the first round of turns. Later rounds double
SHORTEST_ROUND = 0.05  # units of work. Rounds shrink near the deadline, but not below this
FIRST_VARIABLES = 5_000  # points in the first MILP. To keep it small, the others join only when a cut names them
MOST_PAIRED = 2_000  # soft labels. With more, testing every pair for a conflict takes too long
ROUNDS_WITHOUT_MILP = 6  # turns that the cheaper search for cuts gets before the MILP joins, unless it stalls sooner


def _budgets(deadline: Deadline) -> Iterator[float]:
    """The work of each round. Rounds shrink near the deadline, so that the cuts get a turn after the witnesses."""
    for budget in growing_budgets(FIRST_WORK):
        left = min(deadline.work_left, deadline.remaining)
        yield min(budget, max(SHORTEST_ROUND, left / 3))


def exclude(model: Model, variable_of: dict[int, int] | range, cuts: Iterable[Answers]) -> None:
    """For each cut, add the constraint that at least one of its points takes the other label."""
    for cut in cuts:
        model.add({variable_of[point]: 2 * label - 1 for point, label in cut.items()}, high=cut.ones.bit_count() - 1)


class LabelsOnly:
    def __init__(self, presolver: Presolver, solver: Solver) -> None:
        self.presolver = presolver
        self.geometry = presolver.geometry
        self.solver = solver
        self.method = solver.name
        self.rng = np.random.default_rng(solver.seed)

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        if not objective.coefficients.any():
            return self._any_halfspace(answers, goal.deadline)

        # A short heuristic search comes first, since its witness may meet the goal without any presolve.
        primal = Primal(self.geometry, objective, answers, self.rng)
        witness = goal.start
        for found in primal.search(quick_work(self.geometry), goal.deadline):
            witness = found if witness is None else max(witness, found, key=objective.value)
        if witness is not None:
            ceiling = objective.ceiling(answers)
            if goal.met(objective.value(witness), ceiling):
                return Optimum(witness, ceiling)

        try:
            presolved = self.presolver.presolve(answers, goal.deadline)
        except DeadlinePassed:
            return Optimum(witness, objective.ceiling(self.presolver.forced_so_far(answers)))
        if presolved is None:
            return NOTHING_FITS

        soft = SoftLabels(self.presolver, objective, answers, presolved)
        if witness is not None:
            soft.offer(bits.to_flags(witness, self.geometry.size))
        with suppress(DeadlinePassed):
            self._close_gap(soft, primal, presolved.implications, goal)
        if soft.bound < soft.value:
            raise Fault(f"{self.method} proved a bound below a halfspace that fits")
        return Optimum(soft.witness, soft.bound)

    def _any_halfspace(self, answers: Answers, deadline: Deadline) -> Optimum:
        verdict = separate(self.geometry, answers.signs(self.geometry.size), deadline)
        if isinstance(verdict, Answers):
            return NOTHING_FITS
        return Optimum(bits.from_flags(self.geometry.exact_labels(verdict)), 0)

    def _close_gap(self, soft: SoftLabels, primal: Primal, implications: list[Answers], goal: Goal) -> None:
        """Improve the incumbent and the bound in ever longer turns, until the goal is met."""

        def done() -> bool:
            return goal.met(soft.value, soft.bound) or goal.deadline.passed

        # The MILP goes first if it is likely to finish alone, or briefly if the user has named a solver.
        if len(soft) and (len(soft) <= FEW_SOFT or implications):
            self._lazy_milp(soft, implications, goal, goal.deadline.within(1))
        elif len(soft) and not self.solver.automatic:
            self._lazy_milp(soft, implications, goal, goal.deadline.within(FIRST_WORK))
        if done():
            return
        covering = Covering(soft)
        pairs_tested = bool(implications)  # the implications already are the conflicting pairs
        stalled = False  # whether the last search found hardly any violated cuts

        def find_witnesses(turn: Deadline) -> None:
            for found in primal.search(turn.work_left, goal.deadline):
                soft.offer(bits.to_flags(found, self.geometry.size))
                if done():
                    return

        def cut_off_pairs(turn: Deadline) -> None:
            nonlocal pairs_tested
            pairs_tested = True
            conflicting_pairs(soft, turn)

        def add_cuts(turn: Deadline) -> None:
            nonlocal stalled
            stalled = False
            while not stalled and not done():
                dropped = covering.relax(goal.deadline)
                if dropped is None or turn.passed or done():
                    return
                stalled = violated_cuts(soft, dropped, self.rng, turn) < 3

        def solve_milp(turn: Deadline) -> None:
            self._lazy_milp(soft, implications, goal, turn)

        cutting = Task(add_cuts, share=lambda: 2)
        tasks = [
            Task(find_witnesses),
            Task(cut_off_pairs, share=lambda: 0 if pairs_tested or len(soft) > MOST_PAIRED else 1),
            cutting,
            Task(solve_milp, share=lambda: 4 if stalled or cutting.turns > ROUNDS_WITHOUT_MILP else 0),
        ]
        take_turns(tasks, _budgets(goal.deadline), goal.deadline, done)

    def _lazy_milp(self, soft: SoftLabels, implications: list[Answers], goal: Goal, turn: Deadline) -> None:
        """Solve the MILP, add cuts that its solution violates, and repeat until the turn ends or the goal is met.

        An undecided point with no variable is assumed to have its soft label, which keeps the model a relaxation.
        """
        model = Model(goal.deadline)
        variable_of: dict[int, int] = {}
        coefficients = soft.objective.coefficients

        def add_variables(points: Iterable[int]) -> None:
            for point in points:
                if point not in variable_of:
                    variable_of[point] = model.variable()

        undecided = np.flatnonzero(~bits.to_flags(soft.forced.asked, self.geometry.size)).tolist()
        add_variables(undecided if implications else undecided[:FIRST_VARIABLES])
        exclude(model, variable_of, implications)
        points = soft.points.tolist()
        labels = soft.labels.tolist()
        cuts_in_model: set[tuple[int, ...]] = set()
        while True:
            for cut in soft.cuts:
                if cut not in cuts_in_model:
                    cuts_in_model.add(cut)
                    add_variables(points[member] for member in cut)
                    terms = {variable_of[points[member]]: 2 * labels[member] - 1 for member in cut}
                    model.add(terms, high=sum(labels[member] for member in cut) - 1)
            modelled = np.array(list(variable_of))  # [variable] its point
            model.objective = {variable: gain for variable, gain in enumerate(coefficients[modelled].tolist()) if gain}
            offset = soft.ceiling - model.ceiling()  # what the points without a variable add to the objective
            floor = None if goal.floor is None else goal.floor - offset
            values, bound = self.solver.solve(model, turn, floor=floor)
            if bound is None:
                raise Fault(f"{self.method} found no labeling, though a halfspace fits")
            soft.bound = min(soft.bound, offset + bound)
            if values is not None and not goal.met(soft.value, soft.bound):
                labeling = np.asarray(coefficients > 0, dtype=bool)
                labeling[modelled] = values
                self._repair(soft, labeling[soft.points] == soft.labels, goal.deadline)
            if turn.passed or goal.met(soft.value, soft.bound):
                return

    def _repair(self, soft: SoftLabels, satisfied: Array, deadline: Deadline) -> None:
        """Turn the soft labels that a MILP solution satisfies into a halfspace, and learn cuts on the way.

        Each attempt drops a cheap member of one cut after another, until a halfspace gives the remaining soft labels.
        Later attempts choose more randomly, so that they find other cuts.
        """
        for attempt in range(8):
            kept = satisfied.copy()
            while True:
                deadline.check()
                priority = self.rng.uniform(0.1, 1, len(soft)) ** 2
                direction, support = soft.probe(kept, priority)
                if direction is not None or not soft.confirm(kept, support):
                    break
                members = soft.indices_of(support)
                costs = soft.weights[members] * self.rng.uniform(1, 1 + attempt, len(members))
                kept[members[np.argmin(costs)]] = False
            if direction is None or not soft.offer_direction(direction)[kept].all():
                # Floats gave neither a true cut nor a true halfspace, so decide in integers.
                verdict = separate(self.geometry, soft.signs_with(kept), deadline)
                if isinstance(verdict, Answers):
                    soft.learn(verdict)
                    continue
                soft.offer(self.geometry.exact_labels(verdict))
            if (kept == satisfied).all():
                return
