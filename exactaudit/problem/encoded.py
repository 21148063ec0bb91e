"""The optimiser for any class that can write itself as a MILP.

The encoding may be a relaxation, so this is a cutting-plane loop: solve, decode the solution into a model of the class,
and add a cut if that fails. Neither the encoding nor a cut excludes a hypothesis, so the solver's bound is valid in
every round. A solution becomes a witness only once a model of the class gives exactly its labels.
"""

from exactaudit import bits
from exactaudit.deadline import Deadline
from exactaudit.errors import Fault
from exactaudit.milp import Model, Solver
from exactaudit.problem.objective import NOTHING_FITS, Answers, Goal, Objective, Optimum
from exactaudit.problem.protocol import Encoding, Space


def pose(encoding: Encoding, objective: Objective, answers: Answers) -> Model:
    """A copy of a class's MILP, with the answers fixed and the objective set."""
    model = encoding.model.copy(Deadline())
    for point, label in answers.items():
        model.fix(encoding.labels[point], label)
    model.objective = objective.terms(encoding.labels, encoding.selectors or {})
    return model


class EncodedOptimizer:
    """An encoding stays valid when answers are added, so the last encoding is kept, with its cuts."""

    def __init__(self, space: Space, solver: Solver) -> None:
        self.space = space
        self.solver = solver
        self.method = solver.name
        self._kept: tuple[Answers, Encoding, int] | None = None  # the integer is the model's size before any cuts

    def _encoding(self, answers: Answers, deadline: Deadline) -> Encoding:
        """The kept encoding if it is valid for these answers and worth reusing, or else a new one.

        An enumerated class is always encoded again, since each answer removes selectors. So is a MILP that cuts have
        more than doubled in size.
        """
        if self._kept is not None:
            earlier, encoding, size = self._kept
            if earlier.within(answers) and encoding.selectors is None and encoding.model.size <= 2 * size:
                return encoding
        encoding = self.space.encode(answers, self.solver, deadline)
        encoding.model.deadline = Deadline()  # adding a cut is quick, and a timeout there would lose a proved bound
        self._kept = answers, encoding, encoding.model.size
        return encoding

    def maximize(self, objective: Objective, answers: Answers, goal: Goal) -> Optimum:
        encoding = self._encoding(answers, goal.deadline)
        ceiling = objective.ceiling(answers)
        while True:
            posed = pose(encoding, objective, answers)
            values, bound = self.solver.solve(posed, goal.deadline, floor=goal.floor, target=goal.target)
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
