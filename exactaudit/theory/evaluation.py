"""An auditor's queries over every target in the class."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from exactaudit import bits
from exactaudit.auditors import DEFAULT_AUDITOR, find_auditor
from exactaudit.auditors.loop import next_points
from exactaudit.auditors.protocol import Auditor, AuditorFactory, Context
from exactaudit.deadline import Deadline
from exactaudit.errors import InputError
from exactaudit.minimax.average.result import bounds_on
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax
from exactaudit.oracle.oracle import Oracle
from exactaudit.problem.bounds import Interval
from exactaudit.problem.instance import Instance, checked
from exactaudit.problem.objective import Answers
from exactaudit.result import jsonable
from exactaudit.theory.listed import listed
from exactaudit.wording import counted, show_ends, show_rounded

SEEDS = 10  # for an auditor that flips coins
BASELINE_WORK = 2.0  # for each optimum, besides as much as the auditor took


@dataclass(frozen=True)
class Evaluation:
    """Unless `exhaustive`, the targets were a random few. With `seeds`, so were the auditor's coins.

    `worst_target` is the most queries that one target takes on average over the coins.
    """

    auditor: str
    worst: int
    mean: Fraction
    cost: int
    targets: int
    exhaustive: bool
    worst_target: Fraction
    flips_coins: bool
    seeds: int | None
    least_mean: Interval | None = None
    randomized: Interval | None = None

    def to_dict(self) -> dict[str, Any]:
        return dict(jsonable(vars(self)))

    def __str__(self) -> str:
        over = f"{'all' if self.exhaustive else 'a sample of'} {counted(self.targets, 'target')}"
        over += f" and {counted(self.seeds, 'seed')}" if self.seeds else ""
        lines = [
            f"{self.auditor}: at worst {self.worst} queries, {float(self.mean):.2f} on average, "
            f"over {over}. Cost is {self.cost}."
        ]
        if self.least_mean:
            lines.append(f"Its mean is {show_rounded(self.mean)}, and the least mean is {show_ends(*self.least_mean)}.")
        if self.randomized:
            which = "Its worst target" if self.exhaustive else "The worst of those"
            lines.append(
                f"{which} takes {show_rounded(self.worst_target)} on average over "
                f"{'those seeds' if self.seeds else 'its coins'}, and the optimum is {show_ends(*self.randomized)}."
            )
        return "\n".join(lines)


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
    random_state: int = 0,
) -> Evaluation:
    """An auditor's worst case beside Cost, and its mean beside the least mean. `targets` caps how many are tried.

    One that flips coins runs with so many `seeds`, and its worst target is set beside the randomised optimum.
    """
    instance = checked(
        instance, epsilon=epsilon, question=question, threshold=threshold, ratio=ratio, exceptions=exceptions
    )
    if seeds < 1 or (targets is not None and targets < 1):
        raise InputError("targets and seeds must be at least 1")
    oracle = listed(instance, clock := Deadline())[0]
    found = evaluation(oracle, auditor, clock, targets, learner, random_state, seeds)
    work = BASELINE_WORK + clock.work_done
    randomized = bounds_on("randomized", oracle, clock, work) if found.flips_coins else None
    return replace(found, least_mean=bounds_on("mean", oracle, clock, work), randomized=randomized)


def evaluation(
    oracle: Oracle,
    auditor: str | AuditorFactory,
    deadline: Deadline,
    targets: int | None = None,
    learner: str | None = None,
    random_state: int = 0,
    seeds: int = 1,
) -> Evaluation:
    """The same on a listed class, with Cost as the only baseline. It may raise OutOfTime."""
    (name, factory), start = find_auditor(auditor), oracle.problem.answers
    weights, exhaustive = _chosen(oracle, targets, np.random.default_rng(random_state))
    expected, worst, runs, random = dict.fromkeys(weights, Fraction(0)), 0, 0, False
    while runs < (seeds if random else 1):
        draws = factory(Context(oracle, deadline, random_state + runs, learner=learner)).draws(start)
        unused = np.random.default_rng(random_state + runs).bit_generator.state
        for chance, drawn in draws:
            for ended, queries, labelings in _endings(drawn, start, list(weights)):
                worst, random = max(worst, queries), random or ended.rng.bit_generator.state != unused
                expected |= {labeling: expected[labeling] + chance * queries for labeling in labelings}
        runs += 1
    search = Minimax(oracle, start, Settings())
    search.run(deadline)
    return Evaluation(
        auditor=name,
        worst=worst,
        mean=Fraction(sum(expected[each] * weight for each, weight in weights.items()), runs * sum(weights.values())),
        cost=search.upper,
        targets=len(weights),
        exhaustive=exhaustive,
        worst_target=max(expected.values()) / runs,
        flips_coins=random or len(draws) > 1 or name == "randomized",
        seeds=runs if random else None,
    )


def _chosen(oracle: Oracle, count: int | None, rng: np.random.Generator) -> tuple[dict[int, int], bool]:
    """Targets with their weights in the mean, and whether they are all."""
    assert oracle.listing is not None
    everyone = bits.row_masks(rows := oracle.listing.select(oracle.problem.answers)[0])
    prior, chosen = oracle.problem.prior(rows), rng.permutation(len(rows))[:count]
    if not prior[chosen].any():
        chosen[0] = prior.argmax()
    return {everyone[each]: int(prior[each]) for each in chosen}, len(chosen) == len(rows)


def _endings(auditor: Auditor, start: Answers, labelings: list[int]) -> Iterator[tuple[Auditor, int, list[int]]]:
    """Targets that have given the same answers so far share one run, which is copied where they part."""
    stack = [(auditor, start, labelings)]
    while stack:
        auditor.context.deadline.check()
        running, answers, labelings = stack.pop()
        if not (asked := bits.mask_of(next_points(running, answers, 1))):
            yield running, (answers.asked ^ start.asked).bit_count(), labelings
            continue
        parts: dict[int, list[int]] = {}
        for labeling in labelings:
            parts.setdefault(labeling & asked, []).append(labeling)
        stack += [(deepcopy(running), answers.union(Answers.on(key, asked)), part) for key, part in parts.items()]
