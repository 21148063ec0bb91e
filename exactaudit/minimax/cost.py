"""`cost`: the public face of the searches."""

from collections.abc import Callable, Mapping
from typing import Any

from exactaudit import limits
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError, near_matches
from exactaudit.milp import Solver
from exactaudit.minimax.average.optimum import Expected
from exactaudit.minimax.objectives import OBJECTIVES, search_for
from exactaudit.minimax.parameters import Parameters, as_parameters
from exactaudit.minimax.proof import Proof
from exactaudit.minimax.result import CostResult, Draw, Evidence, Prior
from exactaudit.minimax.settings import Settings, memory_bytes
from exactaudit.minimax.solve import Minimax
from exactaudit.minimax.statistics import Improvement
from exactaudit.minimax.strategy import Strategy, Subject
from exactaudit.oracle.contradiction import contradicting_rows
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.instance import Instance, checked
from exactaudit.progress import SEARCH
from exactaudit.result import Status, attempt, common_fields, optimal_if


def cost(
    instance: Instance,
    *,
    objective: str = "worst",
    epsilon: Any = None,
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    exceptions: int | None = None,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
    memory: int | str = limits.DEFAULT_MEMORY,
    random_state: int = 0,
    certify: bool = False,
    parameters: Parameters | Mapping[str, Any] | str | None = None,
    progress: Callable[[Any, Any], None] | None = None,
) -> CostResult:
    """The fewest queries that settle the question, and a strategy that achieves them.

    The `objective` counts them on the `worst` target, as a `mean` over the targets, or as the expected number on the
    worst target if the auditor is `randomized`. A time limit or Ctrl-C gives proved bounds and the best strategy so
    far. With `certify`, the result can go to `write_certificate`.

    `parameters` switches engines off or tunes them, which changes only the speed. `progress(lower, upper)` is called
    with the first bounds and after each improvement. The logger `exactaudit.search` also says which engine made it.
    """
    deadline, objective = Deadline(time_limit), objective_named(objective)
    instance = checked(
        instance, epsilon=epsilon, question=question, threshold=threshold, ratio=ratio, exceptions=exceptions
    )
    settings = Settings(threads, memory_bytes(memory), certify, as_parameters(parameters))
    oracle = Oracle(Problem(instance), Solver(solver, threads, random_state))

    def announce(improvement: Improvement) -> None:
        SEARCH.info("%s", improvement)
        if progress:
            progress(improvement.lower, improvement.upper)

    search = search_for(objective)(oracle, oracle.problem.answers, settings, announce)

    def run() -> None:
        if progress:
            progress(search.lower, search.upper)
        search.run(deadline)

    ending = attempt(run)
    return _result(objective, search, optimal_if(ending, bounds_meet=search.lower == search.upper), deadline)


def _result(objective: str, search: Minimax | Expected, status: Status, deadline: Deadline) -> CostResult:
    oracle, problem = search.oracle, search.oracle.problem
    described: dict[str, Any] = {"objective": objective, "method": search.method}
    described["statistics"] = search.recorder.statistics
    if search.outside_class:
        rows = contradicting_rows(oracle, problem.instance.answers, deadline)
        return CostResult(**common_fields(problem.instance, status, deadline, oracle.solver, rows), **described)
    evidence = prior = None
    if isinstance(search, Minimax):
        solvers = {search.refutation.solver, search.strategy_rests_on}
        evidence = _evidence(search) if search.settings.certify else None
    else:
        solvers = {search.rests_on}
        prior = Prior(search.hardest, problem.point_of_row)
    common = common_fields(problem.instance, status, deadline, oracle.solver)
    common["rests_on"] = tuple(sorted(filter(None, solvers)))  # a solver that only found witnesses is not trusted
    subject = Subject(problem.instance, problem.row_of_point)
    return CostResult(
        **common,
        **described,
        lower_bound=search.lower,
        upper_bound=search.upper,
        mixture=tuple(Draw(chance, Strategy(node, subject, problem.answers)) for chance, node in search.mixture),
        prior=prior,
        evidence=evidence,
    )


def _evidence(search: Minimax) -> Evidence:
    refutation = search.certified
    proof = refutation.proof() if refutation.proof else Proof([], [])
    models = search.problem.space.known_models(proof.labelings)
    return Evidence(refutation.depth + 1, proof, search.certified_strategy, models)


def objective_named(name: str) -> str:
    known = str(name).strip().lower().replace("randomised", "randomized")
    if known not in OBJECTIVES:
        raise InputError(f"unknown objective {name!r}; {near_matches(str(name), OBJECTIVES)}")
    return known
