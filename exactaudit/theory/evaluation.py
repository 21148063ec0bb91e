"""`evaluate`: an auditor's queries and errors over the targets, beside the optima."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from exactaudit import limits
from exactaudit.auditors import DEFAULT_AUDITOR, find_auditor
from exactaudit.auditors.protocol import AuditorFactory, Context
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import InputError
from exactaudit.milp import Solver
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import checklist_for_any_class
from exactaudit.oracle.oracle import Oracle
from exactaudit.oracle.problem import Problem
from exactaudit.problem.bounds import Interval
from exactaudit.problem.instance import Instance, checked
from exactaudit.result import Status, attempt, jsonable, stopped_because
from exactaudit.theory.optima import optimum
from exactaudit.theory.trial import Target, Trial
from exactaudit.wording import counted, report, show_ends, show_rounded

SEEDS = 10  # runs of a randomised auditor on each target; more take longer and give a better mean
BASELINE_WORK = 2.0  # the least seconds of work for each optimum; more gives tighter bounds
LISTING_SHARE = 0.4  # the share of a time limit for enumerating the class
TRIAL_SHARE = 0.85  # the share of the remaining time for the audits. The optima get the rest


@dataclass(frozen=True)
class Evaluation:
    """An auditor's queries and errors over the targets, and the optima to compare them with.

    The targets were sampled unless `exhaustive` is true. The auditor's random choices were sampled if `seeds` is set.
    In either case `worst` and `worst_error` may be below the true values. If no target was audited, the auditor's
    figures are None.

    `worst_target` is the largest expected number of queries on one target. `cost` is None unless `cost_bounds` meet.
    """

    auditor: str
    status: Status
    seconds: float
    targets: int
    exhaustive: bool
    listed: bool  # whether the class was enumerated. Only then is a sample of the targets uniform
    flips_coins: bool
    seeds: int | None
    settled: int
    worst: int | None
    mean: Fraction | None
    worst_target: Fraction | None
    worst_error: Fraction | None
    cost: int | None
    cost_bounds: Interval
    least_mean: Interval | None
    randomized: Interval | None
    rests_on: tuple[str, ...]
    per_target: tuple[Target, ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        keys = ["mu", "queries", "worst", "settled", "error"]
        if self.targets and self.targets * len(self.per_target[0].point_of_row) <= limits.WRITTEN_LABELS:
            keys.append("labels")
        targets = [{key: getattr(each, key) for key in keys} for each in self.per_target]
        return dict(jsonable(vars(self) | {"per_target": targets}))

    def _coverage(self) -> str:
        """What the figures range over, such as "a sample of 20 targets and 10 seeds"."""
        if self.exhaustive:
            extent = "all"
        elif self.listed:
            extent = "a sample of"
        else:
            extent = "a non-uniform sample of"
        seeds = f" and {counted(self.seeds, 'seed')}" if self.seeds else ""
        return f"{extent} {counted(self.targets, 'target')}{seeds}"

    def __str__(self) -> str:
        cost = f"Cost is {show_ends(*self.cost_bounds)}."
        stopped = self.status != Status.COMPLETE and f"It was {stopped_because(self.status)}."
        if self.mean is None or self.worst_target is None:
            return report(f"{self.auditor}: no target was done. {cost}", stopped)
        over = self._coverage()
        worst = f"at worst {self.worst}" if self.exhaustive and not self.seeds else f"up to {self.worst}"
        queries = f"{worst} queries, {float(self.mean):.2f} on average, over {over}"
        error = "" if self.worst_error is None else f", and the worst error is {show_rounded(self.worst_error)}"
        if unsettled := self.targets - self.settled:
            return report(
                f"{self.auditor}: {unsettled:,} of {self.targets:,} targets ended NOT settled{error}.",
                f"It asked {queries}. {cost} That counts queries until every target is settled.",
                stopped,
            )
        mean = self.least_mean and f"and the least mean is {show_ends(*self.least_mean)}"
        coins = f"on average over {'those seeds' if self.seeds else 'its coins'}"
        return report(
            f"{self.auditor}: {queries}. {cost}",
            f"Every one ended settled{error}.",
            mean and f"Its mean is {show_rounded(self.mean)}, {mean}.",
            self.randomized
            and f"{'Its worst target' if self.exhaustive else 'The worst of those'} takes "
            f"{show_rounded(self.worst_target)} {coins}, and the optimum is {show_ends(*self.randomized)}.",
            stopped,
        )


def _baseline_work(auditor_work: float) -> float:
    """The work for each optimum: well above the auditor's, so that an optimum which the auditor found is found again.

    The amount grows in large steps. Most auditors then ask for the same amount, and can share bounds that have a gap.
    """
    work = BASELINE_WORK
    while 0 < work < 1.5 * auditor_work:
        work *= 4
    return work


def evaluate(
    instance: Instance,
    auditor: str | AuditorFactory = DEFAULT_AUDITOR,
    *,
    epsilon: Any = None,
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    exceptions: int | None = None,
    targets: int | None = None,
    seeds: int = SEEDS,
    learner: str | None = None,
    time_limit: float | None = None,
    random_state: int = 0,
) -> Evaluation:
    """An auditor's worst case beside Cost, and its mean beside the least mean. An optimum that is slow is a range.

    `targets` caps the number of targets. For a class that cannot be enumerated, the default is 20. A randomised auditor
    is run with `seeds` different seeds. A time limit or Ctrl-C leaves the results of a random sample of the targets.
    """
    deadline = Deadline(time_limit)
    name, factory = find_auditor(auditor, learner)
    settings = Settings()
    source = instance
    instance = checked(
        instance, epsilon=epsilon, question=question, threshold=threshold, ratio=ratio, exceptions=exceptions
    )
    if seeds < 1 or (targets is not None and targets < 1):
        raise InputError("targets and seeds must be at least 1")
    problem = Problem(instance)
    oracle = Oracle(problem, Solver(seed=random_state))
    with suppress(DeadlinePassed):
        oracle.list_class(min(limits.LISTED, settings.most_listed(problem)), deadline.within(math.inf, LISTING_SHARE))
    context = Context(oracle, deadline.within(math.inf, TRIAL_SHARE), random_state, learner=learner)
    trial = Trial(context, factory, targets, seeds)
    status = attempt(trial.run)
    # The auditor `randomized` is compared with the randomised optimum even if its mixture has only one strategy.
    flips_coins = trial.flipped or len(trial.runs) > 1 or name == "randomized"
    checklist_depth = checklist_for_any_class(problem, problem.answers).depth
    optima = {"worst": Interval(Fraction(0), Fraction(checklist_depth))}
    rests_on = dict.fromkeys(oracle.solver.used)

    def solve_optima() -> None:
        objectives = ["worst"]
        if oracle.listing:
            objectives += ["mean", "randomized"] if flips_coins else ["mean"]
        work = _baseline_work(deadline.work_done)
        for done, objective in enumerate(objectives):
            clock = deadline.within(math.inf, 1 / (len(objectives) - done))
            if found := optimum(objective, source, oracle, work, clock):
                optima[objective] = found.bounds
                rests_on.update(dict.fromkeys(found.rests_on))

    if trial.results and status != Status.INTERRUPTED and attempt(solve_optima) == Status.INTERRUPTED:
        status = Status.INTERRUPTED
    cost = optima["worst"]
    if optima.keys() >= {"mean", "randomized"}:  # the randomised optimum lies between the least mean and Cost
        optima["randomized"] = optima["randomized"].intersection(Interval(optima["mean"].low, cost.high))
    results = sorted(trial.results, key=lambda each: (each.mu, each.labeling))
    weights = [trial.weights[each.labeling] for each in results]
    total = sum((weight * each.queries for weight, each in zip(weights, results, strict=True)), Fraction(0))
    return Evaluation(
        auditor=name,
        status=status,
        seconds=deadline.elapsed,
        targets=len(results),
        exhaustive=trial.exhaustive,
        listed=oracle.listing is not None,
        flips_coins=flips_coins,
        seeds=trial.seeds if trial.flipped else None,
        settled=sum(each.settled for each in results),
        worst=trial.worst if results else None,
        mean=total / sum(weights) if results else None,
        worst_target=max((each.queries for each in results), default=None),
        worst_error=max((each.error for each in results if each.error is not None), default=None),
        cost=int(cost.high) if cost.width == 0 else None,
        cost_bounds=cost,
        least_mean=optima.get("mean"),
        randomized=optima.get("randomized"),
        rests_on=tuple(rests_on),
        per_target=tuple(results),
    )
