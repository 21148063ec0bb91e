"""`export`: the oracle's models as files for other solvers.

Some models get their constraints lazily, as cuts, and a file can hold only the cuts found so far. Every cut is valid,
so such a file is a relaxation whose optimum is still a bound. The result and the file's notes say when that is so.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from exactaudit import bits, limits
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import InputError, NothingFits, near_matches
from exactaudit.exporting.strategy_model import strategy_model
from exactaudit.io.files import PathLike, replacing
from exactaudit.milp import Model, Solver
from exactaudit.milp.export import suffix_of, write_model
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.encoded import pose
from exactaudit.problem.instance import Instance
from exactaudit.problem.objective import Goal
from exactaudit.progress import PROGRESS
from exactaudit.specifying.least import WHOLE_LIST, Specifier, labeling_of
from exactaudit.specifying.model import specifying_model

MODELS = ("high", "low", "specifying", "cost")


@dataclass(frozen=True)
class Exported:
    path: str
    variables: int
    constraints: int
    relaxation: bool  # the file lacks cuts, so its optimum is only a bound
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"notes": list(self.notes)}

    def __str__(self) -> str:
        return "\n".join(
            (f"Wrote {self.path}: {self.variables:,} variables, {self.constraints:,} constraints.", *self.notes)
        )


def export(
    instance: Instance,
    path: PathLike,
    *,
    model: str = "high",
    labels: Sequence[Any] | str | None = None,
    depth: int | None = None,
    time_limit: float = 10,
) -> Exported:
    """Write an integer-linear model to a file.

    The models `high` and `low` give the highest and lowest μ. `specifying` gives the least specifying set of `labels`,
    which by default are 0 wherever no answer is 1. `cost` is feasible if and only if Cost is at most `depth`.

    The suffix picks the format: .mps, .lp, .pb or .pbtxt. A model of halfspaces, or a specifying set of a class
    with no short list, is first solved for up to `time_limit` seconds, and written with the cuts found.
    """
    suffix = suffix_of(path)
    PROGRESS.info(f"building the model {model}")
    built, relaxation, notes = posed(instance, model, labels, depth, Deadline(time_limit))
    PROGRESS.info(f"writing {len(built.upper):,} variables and {len(built.constraints):,} constraints")
    with replacing(path) as temporary:
        write_model(built, temporary, suffix, notes)
    return Exported(str(path), len(built.upper), len(built.constraints), relaxation, tuple(notes))


class Posed(NamedTuple):
    model: Model
    relaxation: bool
    notes: list[str]


def posed(
    instance: Instance, model: str, labels: Sequence[Any] | str | None, depth: int | None, deadline: Deadline
) -> Posed:
    if model not in MODELS:
        raise InputError(f"unknown model {model!r}; {near_matches(model, MODELS)}")
    valid_depth = (depth is not None and depth >= 0) if model == "cost" else depth is None
    if not valid_depth:
        raise InputError("a depth goes with the model cost, which needs a depth of zero or more")
    if labels is not None and model != "specifying":
        raise InputError("a labeling goes with the model specifying")
    problem = Problem(instance)
    if depth is not None:
        return _cost(problem, depth)
    if model == "specifying":
        centre = problem.answers.ones if labels is None else labeling_of(problem, labels)
        found = _specifying(problem, centre, deadline)
    else:
        found = _extreme(problem, model == "high", deadline)
    if found.relaxation:
        found.notes.append("This is a RELAXATION that lacks cuts: its optimum is a bound, and may not be attained.")
    return found


def _extreme(problem: Problem, high: bool, deadline: Deadline) -> Posed:
    if len(problem.question.rates.gaps) > 1:
        raise InputError("the highest or lowest μ needs one gap: give one metric, and --group with --versus")
    gap = problem.gap
    objective = problem.tally.objective(gap if high else gap.negated)
    float_solver = Solver("cpsat")
    float_solver.name = "cbc"  # never run: the name limits the coefficients to what a floating-point solver can take
    encoding = problem.space.encode(problem.answers, float_solver, Deadline())
    if problem.space.directions() is not None:  # halfspaces keep the cuts that a solve finds
        PROGRESS.info("solving the model once, to collect cuts for it")
        Oracle(problem, Solver("cpsat")).maximize(objective, problem.answers, Goal(deadline))
        encoding = problem.space.encode(problem.answers, float_solver, Deadline())
    end, sign = ("highest", "-") if high else ("lowest", "+")
    notes = [
        f"Minimise. The {end} mu is ({gap.constant} {sign} minimum) / {gap.scale}.",
        f"x{encoding.labels[0]} to x{encoding.labels[-1]} are the labels of the points, in order of their first rows.",
    ]
    return Posed(pose(encoding, objective, problem.answers), encoding.cut is not None, notes)


def _specifying(problem: Problem, centre: int, deadline: Deadline) -> Posed:
    search = Specifier(Oracle(problem, Solver()), problem.answers, centre)
    scores, whole = search.hypotheses(Deadline(), max(WHOLE_LIST, limits.MODEL_TERMS // 2 // problem.size))
    if not whole:
        PROGRESS.info("solving the model once, to collect the hypotheses that matter")
        with suppress(DeadlinePassed):
            search.run(deadline)
        scores, _ = search.hypotheses(Deadline())
    model, points = specifying_model(scores, search.centre, problem.question.tolerances, Deadline())
    if not model.upper:
        model.variable()  # the file formats need at least one variable
    rows = problem.row_of_point[points].tolist()
    notes = ["Minimise. The minimum is the size of the least specifying set."]
    notes += [f"x{start} onwards choose the rows {rows[start : start + 20]}." for start in range(0, len(rows), 20)]
    return Posed(model, not whole, notes)


def _cost(problem: Problem, depth: int) -> Posed:
    rows, scores = Oracle(problem, Solver()).whole_list(limits.LISTED, Deadline()).select(problem.answers)
    if not len(rows):
        raise NothingFits
    notes = [
        f"There is no objective. The model is feasible if and only if Cost <= {depth}.",
        f"x({problem.size} k + p) is 1 if node k asks point p. The answer a leads on to node 2 k + 1 + a.",
    ]
    model = strategy_model(bits.unpack(rows, problem.size), scores, problem.question.tolerances, depth)
    return Posed(model, False, notes)
