"""The optimiser for any class that can write itself as a MILP."""

from exactaudit import bits
from exactaudit.deadline import Deadline
from exactaudit.errors import Fault
from exactaudit.milp import Solver
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimum
from exactaudit.problem.protocol import Encoding, Space


def pose(space: Space, objective: Objective, answers: Answers, solver: Solver, deadline: Deadline) -> Encoding:
    """The class's MILP with the answers fixed and the objective set."""
    encoding = space.encode(answers, solver, deadline)
    for point, label in answers.items():
        encoding.model.fix(encoding.labels[point], label)
    if objective.given is None:
        terms = zip(encoding.labels, objective.coefficients.tolist(), strict=True)
        encoding.model.objective = {label: coefficient for label, coefficient in terms if coefficient}
    else:
        selectors = encoding.selectors or {}
        encoding.model.objective = {variable: objective.given[labeling] for labeling, variable in selectors.items()}
    return encoding


class EncodedOptimizer:
    def __init__(self, space: Space, solver: Solver) -> None:
        self.space, self.solver, self.method = space, solver, solver.name

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        encoding = pose(self.space, objective, answers, self.solver, goal.deadline)
        encoding.model.deadline = Deadline()  # cuts are small, and a bound in hand must not be lost
        ceiling = objective.ceiling(answers)
        while True:
            values, bound = self.solver.solve(encoding.model, goal.deadline, floor=goal.floor, enough=goal.enough)
            if bound is None:
                return NOTHING_FITS
            ceiling = min(ceiling, bound)
            if values is None:
                return Optimum(goal.start, ceiling)
            labeling = bits.from_flags([values[label] for label in encoding.labels])
            model = encoding.decode(values) if encoding.decode else self.space.fit(labeling)
            if model is not None and self.space.adopt(model) == labeling:
                return Optimum(labeling, ceiling)
            if encoding.cut is None:
                raise Fault(f"the solution from {self.solver.name} is no hypothesis of the class")
            encoding.cut(values)
