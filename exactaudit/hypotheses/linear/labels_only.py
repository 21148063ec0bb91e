"""The labels-only MILP: one binary for each point and no weights, so its bound holds for all real halfspaces."""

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

FEW_SOFT = 25  # the MILP alone is quickest
FIRST_WORK = 0.15
FIRST_VARIABLES = 5_000  # further points join the MILP as cuts name them
MOST_PAIRED = 2_000  # soft labels of which every pair is tested for a conflict
ROUNDS_WITHOUT_MILP = 6  # unless the cuts stall sooner
SHORTEST_ROUND = 0.05


def _budgets(deadline: Deadline) -> Iterator[float]:
    """Near the deadline the rounds shrink again, so that the cuts still get a turn after the witnesses."""
    for budget in growing_budgets(FIRST_WORK):
        yield min(budget, max(SHORTEST_ROUND, min(deadline.work_left, deadline.remaining) / 3))


def exclude(model: Model, variable_of: dict[int, int] | range, cuts: Iterable[Answers]) -> None:
    """Forbid each set of labels."""
    for cut in cuts:
        model.add({variable_of[point]: 2 * label - 1 for point, label in cut.items()}, high=cut.ones.bit_count() - 1)


class LabelsOnly:
    def __init__(self, presolver: Presolver, solver: Solver) -> None:
        self.presolver, self.solver, self.method = presolver, solver, solver.name
        self.rng = np.random.default_rng(solver.seed)

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        if not objective.coefficients.any():
            return self._any_halfspace(answers, goal.deadline)
        primal, witness = Primal(self.presolver.geometry, objective, answers, self.rng), goal.start
        for found in primal.search(quick_work(self.presolver.geometry), goal.deadline):
            witness = found if witness is None else max(witness, found, key=objective.value)
        if witness is not None and goal.met(objective.value(witness), ceiling := objective.ceiling(answers)):
            return Optimum(witness, ceiling)
        try:
            if (presolved := self.presolver.presolve(answers, goal.deadline)) is None:
                return NOTHING_FITS
        except DeadlinePassed:
            return Optimum(witness, objective.ceiling(self.presolver.forced_so_far(answers)))
        soft = SoftLabels(self.presolver, objective, answers, presolved)
        if witness is not None:
            soft.offer(bits.to_flags(witness, len(soft.signs)))
        with suppress(DeadlinePassed):
            self._close(soft, primal, presolved.implications, goal)
        if soft.bound < soft.value:
            raise Fault(f"{self.method} proved a bound below a halfspace that fits")
        return Optimum(soft.witness, soft.bound)

    def _any_halfspace(self, answers: Answers, deadline: Deadline) -> Optimum:
        geometry = self.presolver.geometry
        verdict = separate(geometry, answers.signs(geometry.size), deadline)
        return (
            NOTHING_FITS
            if isinstance(verdict, Answers)
            else Optimum(bits.from_flags(geometry.exact_labels(verdict)), 0)
        )

    def _close(self, soft: SoftLabels, primal: Primal, implications: list[Answers], goal: Goal) -> None:
        """Take turns at the MILP, witnesses and cuts, with ever longer turns, until the goal is met."""

        def done() -> bool:
            return goal.met(soft.value, soft.bound) or goal.deadline.passed

        if len(soft) and (len(soft) <= FEW_SOFT or implications):
            self._lazy_milp(soft, implications, goal, goal.deadline.within(1))
        elif len(soft) and not self.solver.automatic:
            self._lazy_milp(soft, implications, goal, goal.deadline.within(FIRST_WORK))
        if done():
            return
        covering, paired, stalled = Covering(soft), bool(implications), False

        def find_witnesses(turn: Deadline) -> None:
            for found in primal.search(turn.work_left, goal.deadline):
                soft.offer(bits.to_flags(found, len(soft.signs)))
                if done():
                    return

        def cut_off_pairs(turn: Deadline) -> None:
            nonlocal paired
            paired = True
            conflicting_pairs(soft, turn)

        def add_cuts(turn: Deadline) -> None:
            nonlocal stalled
            stalled = False
            while not done() and (refusal := covering.relax(goal.deadline)) is not None:
                if turn.passed or done() or (stalled := violated_cuts(soft, refusal, self.rng, turn) < 3):
                    break

        def solve_milp(turn: Deadline) -> None:
            self._lazy_milp(soft, implications, goal, turn)

        cutting = Task(add_cuts, lambda: 2)
        tasks = [
            Task(find_witnesses),
            Task(cut_off_pairs, lambda: 0 if paired or len(soft) > MOST_PAIRED else 1),
            cutting,
            Task(solve_milp, lambda: 4 if stalled or cutting.turns > ROUNDS_WITHOUT_MILP else 0),
        ]
        take_turns(tasks, _budgets(goal.deadline), goal.deadline, done)

    def _lazy_milp(self, soft: SoftLabels, implications: list[Answers], goal: Goal, turn: Deadline) -> None:
        """Solve, and cut off the solution unless a halfspace satisfies all that it satisfies."""
        model, variable_of, coefficients = Model(goal.deadline), dict[int, int](), soft.objective.coefficients

        def admit(points: Iterable[int]) -> None:
            """A point outside the model has its soft label satisfied."""
            variable_of.update((point, model.variable()) for point in points if point not in variable_of)

        undecided = np.flatnonzero(~bits.to_flags(soft.forced.asked, len(soft.signs)))
        admit(undecided[: None if implications else FIRST_VARIABLES].tolist())
        exclude(model, variable_of, implications)
        points, labels, written = soft.points.tolist(), soft.labels.tolist(), set()
        while True:
            for cut in [cut for cut in soft.cuts if cut not in written]:
                written.add(cut)
                admit(points[each] for each in cut)
                terms = {variable_of[points[each]]: 2 * labels[each] - 1 for each in cut}
                model.add(terms, high=sum(labels[each] for each in cut) - 1)
            inside = np.array(list(variable_of))
            model.objective = {variable: gain for variable, gain in enumerate(coefficients[inside].tolist()) if gain}
            offset = soft.ceiling - model.ceiling()
            floor = None if goal.floor is None else goal.floor - offset
            values, bound = self.solver.solve(model, turn, floor=floor)
            if bound is None:
                raise Fault(f"{self.method} found no labeling, though a halfspace fits")
            soft.bound = min(soft.bound, offset + bound)
            if values is not None and not goal.met(soft.value, soft.bound):
                labeling = np.asarray(coefficients > 0, dtype=bool)
                labeling[inside] = values
                self._repair(soft, labeling[soft.points] == soft.labels, goal.deadline)
            if turn.passed or goal.met(soft.value, soft.bound):
                return

    def _repair(self, soft: SoftLabels, satisfied: Array, deadline: Deadline) -> None:
        """Drop soft labels, a cut at a time, until a halfspace gives the rest. Other orders find more cuts."""
        for attempt in range(8):
            trial = satisfied.copy()
            while True:
                deadline.check()
                direction, support = soft.probe(trial, self.rng.uniform(0.1, 1, len(soft)) ** 2)
                if direction is not None or not soft.confirm(trial, support):
                    break
                members = soft.among(support)
                prices = soft.weights[members] * self.rng.uniform(1, 1 + attempt, len(members))
                trial[members[np.argmin(prices)]] = False
            if direction is None or not soft.offer_direction(direction)[trial].all():
                verdict = separate(soft.geometry, soft.signs_with(trial), deadline)  # floats could not tell
                if isinstance(verdict, Answers):
                    soft.learn(verdict)
                    continue
                soft.offer(soft.geometry.exact_labels(verdict))
            if (trial == satisfied).all():
                return
