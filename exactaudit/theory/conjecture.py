"""Searching for a counterexample to a user's conjecture, and shrinking it.

The first instance on which the conjecture fails is shrunk greedily: take the first simplification on which it still
fails, and repeat until there is none. Every step is itself a counterexample, so shrinking can be stopped at any time.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from exactaudit import bits
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError, near_matches
from exactaudit.hypotheses import Table
from exactaudit.io.instance_file import to_dict
from exactaudit.io.plugins import load_object
from exactaudit.milp import Solver
from exactaudit.parallel import parallel_map
from exactaudit.problem.features import Points
from exactaudit.problem.instance import Instance
from exactaudit.problem.pool import Pool
from exactaudit.progress import PROGRESS
from exactaudit.result import Status, attempt, stopped_because
from exactaudit.theory.families import generate
from exactaudit.theory.listed import listed
from exactaudit.theory.measures import MEANINGS, MeasuresResult, measures
from exactaudit.theory.quantities import Quantities

Conjecture = Callable[[Quantities], bool] | str
NAMES = (*MEANINGS, "hypotheses", "points", "epsilon", "diameter")
FUNCTIONS = {each.__name__: each for each in (min, max, abs, math.log, math.log2, math.ceil, math.floor, math.sqrt)}


def _holds(conjecture: Conjecture, solver: Solver, deadline: Deadline, instance: Instance) -> bool:
    """Evaluate the conjecture. As text, it is `module:function` or a Python expression in NAMES and FUNCTIONS."""
    quantities = Quantities(instance, deadline, solver)
    if not isinstance(conjecture, str):
        return bool(conjecture(quantities))
    try:
        if ":" in conjecture and " " not in conjecture:
            return bool(load_object(conjecture)(quantities))
        code = compile(conjecture.strip(), "the conjecture", "eval")
        if unknown := set(code.co_names) - {*NAMES, *FUNCTIONS}:
            name = next(iter(unknown))
            hint = near_matches(name, [*NAMES, *FUNCTIONS])
            raise InputError(f"the conjecture has the unknown name {name!r}; {hint}")
        # Quantities are computed on demand, so read only those that the expression names.
        values = {name: getattr(quantities, name) for name in code.co_names if name in NAMES}
        return bool(eval(code, FUNCTIONS | values))
    except (SyntaxError, ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"the conjecture failed on {instance.name or 'an instance'}: {error}") from error


def _refuting(holds: Callable[[Instance], bool], instance: Instance) -> Instance | None:
    return None if holds(instance) else instance


def _simplifications(instance: Instance, deadline: Deadline) -> Iterator[Callable[[], Instance]]:
    """Functions that each build a simpler instance, or raise if the result is not a valid instance.

    A pool loses a row, or becomes a table with μ given. Such a table loses a hypothesis or a point, or has each μ
    replaced by its rank and ε by 0.
    """
    table, pool = instance.hypotheses, instance.pool
    if pool is not None:
        if not isinstance(table, Table) and not instance.answers:
            yield from (partial(_without_row, instance, pool, row) for row in range(len(pool)))
        if len(instance.asked.tolerances) == 1:
            yield partial(_as_table, instance, deadline)
        return
    assert isinstance(table, Table)
    matrix = table.labelings
    mu = [table.mu[index] for index in range(len(table.mu))]

    def with_table(labelings: Any, values: Iterable[Any]) -> Instance:
        return instance.replace(hypotheses=Table(labelings, list(values)), answers={})

    for index in range(len(mu)):
        yield partial(with_table, np.delete(matrix, index, 0), mu[:index] + mu[index + 1 :])
    for point in range(table.rows):
        rest = np.delete(matrix, point, 1)
        kept = bits.first_of_each(bits.pack(rest))
        yield partial(with_table, rest[kept], [mu[index] for index in kept])
    distinct = sorted(set(mu))
    ranks = [distinct.index(value) for value in mu]
    if ranks != mu or instance.epsilon:
        yield lambda: with_table(matrix, ranks).replace(epsilon=Fraction(0))


def _without_row(instance: Instance, pool: Pool, row: int) -> Instance:
    rows = np.delete(np.arange(len(pool)), row)
    label = None if pool.label is None else pool.label[rows]
    weight = None if pool.weight is None else pool.weight.take(rows)
    return instance.replace(
        pool=Pool(Points.of(pool.features, rows).columns, pool.group[rows], weight, label, pool.group_names)
    )


def _as_table(instance: Instance, deadline: Deadline) -> Instance:
    """The version space as a table with μ given. Unless the question is about one gap, its scores stand for μ."""
    oracle, listing = listed(instance, deadline)
    rows, scores = listing.select(oracle.problem.answers)
    question = instance.asked
    mu = scores[:, 0].tolist()
    epsilon = Fraction(question.tolerances[0], 2)
    if question.single_gap:
        mu = list(map(question.single_gap.at, mu))
        epsilon = instance.epsilon or epsilon
    return Instance(Table(bits.unpack(rows, oracle.problem.size), mu), epsilon=epsilon, name=instance.name)


def _simpler_counterexample(
    holds: Callable[[Instance], bool], instance: Instance, deadline: Deadline
) -> Instance | None:
    for make in _simplifications(instance, deadline):
        deadline.check()
        try:
            candidate = make()
            if not holds(candidate):
                return candidate
        except (ValueError, ArithmeticError, AttributeError):
            continue  # the candidate is not a valid instance, or the conjecture does not apply to it
    return None


@dataclass(frozen=True)
class ConjectureResult:
    status: Status
    tried: int
    counterexample: Instance | None
    measured: MeasuresResult | None = None  # of the counterexample, as far as time allowed

    @property
    def holds(self) -> bool:
        """Whether the conjecture held on the instances tried. That proves nothing about other instances."""
        return self.counterexample is None

    def to_dict(self) -> dict[str, Any]:
        found = self.counterexample and to_dict(self.counterexample)
        return {"status": str(self.status), "holds": self.holds, "tried": self.tried, "counterexample": found}

    def __str__(self) -> str:
        if self.counterexample is None:
            stopped = "" if self.status == Status.COMPLETE else f" ({stopped_because(self.status)})"
            return f"No counterexample among {self.tried:,} instances{stopped}. That is evidence, and no proof."
        written = to_dict(self.counterexample)["class"]

        def shown(name: str) -> object:
            value = getattr(self.measured, name)
            return "?" if value is None else value

        size = f"{shown('hypotheses')} hypotheses on {self.counterexample.rows} points"
        at_epsilon = "" if self.counterexample.epsilon is None else f" at ε = {self.counterexample.epsilon}"
        lines = [f"Refuted by instance {self.tried:,}, shrunk to {size}{at_epsilon}:"]
        if "mu" in written:
            lines += [
                f"  {labeling}  μ = {mu}" for labeling, mu in zip(written["labelings"], written["mu"], strict=True)
            ]
        return "\n".join([*lines, ", ".join(f"{name} = {shown(name)}" for name in MEANINGS)])


def find_counterexample(
    conjecture: Conjecture,
    instances: Iterable[Instance] | None = None,
    *,
    solver: str = "auto",
    threads: int = 1,
    jobs: int = 1,
    scheduler: str | None = None,
    time_limit: float | None = None,
) -> ConjectureResult:
    """Try a predicate on `Quantities`, by default on 200 random tables, and shrink the first that fails."""
    deadline = Deadline(time_limit)
    outcomes: list[Instance | None] = []  # for each instance tried, None if the conjecture held
    if instances is None:
        instances = (generate("random-table", random_state=seed) for seed in range(200))
    shrunk: list[Instance] = []
    holds = partial(_holds, conjecture, Solver(solver, threads), deadline)

    def work() -> None:
        with closing(parallel_map(partial(_refuting, holds), instances, jobs, scheduler, deadline)) as results:
            for found in results:
                outcomes.append(found)
                if found is not None:
                    break
                PROGRESS.info(f"it holds on {len(outcomes):,} instances so far")
                deadline.check()
        smaller = outcomes[-1] if outcomes else None
        while smaller is not None:
            shrunk.append(smaller.replace(name="counterexample"))
            PROGRESS.info(f"shrinking a counterexample, which now has {smaller.rows:,} rows")
            smaller = _simpler_counterexample(holds, smaller, deadline)

    status = attempt(work)
    if not shrunk:
        return ConjectureResult(status, len(outcomes), None)
    smallest = shrunk[-1]
    seconds = deadline.remaining if status == Status.COMPLETE else 0
    # The extra time lets a stopped search still report the measures that are quick.
    measured = measures(smallest, solver=solver, threads=threads, time_limit=seconds + 0.3)
    return ConjectureResult(status, len(outcomes), smallest, measured)
