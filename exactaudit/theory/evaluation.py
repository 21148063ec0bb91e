"""An auditor's queries over every target in the class."""

from copy import deepcopy
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from exactaudit import bits
from exactaudit.auditors import DEFAULT_AUDITOR, find_auditor
from exactaudit.auditors.loop import next_points
from exactaudit.auditors.protocol import AuditorFactory, Context
from exactaudit.deadline import Deadline
from exactaudit.minimax.settings import Settings
from exactaudit.minimax.solve import Minimax
from exactaudit.problem.instance import Instance, checked
from exactaudit.problem.objective import Answers
from exactaudit.result import jsonable
from exactaudit.theory.listed import listed


@dataclass(frozen=True)
class Evaluation:
    """Unless `exhaustive`, the targets were a random few, and the true worst case may be higher."""

    auditor: str
    worst: int
    mean: Fraction
    cost: int
    targets: int
    exhaustive: bool

    def to_dict(self) -> dict[str, Any]:
        return dict(jsonable(vars(self)))

    def __str__(self) -> str:
        over = f"{'all' if self.exhaustive else 'a sample of'} {self.targets:,} targets"
        return (
            f"{self.auditor}: at worst {self.worst} queries, {float(self.mean):.2f} on average, "
            f"over {over}. Cost is {self.cost}."
        )


def evaluate(
    instance: Instance,
    auditor: str | AuditorFactory = DEFAULT_AUDITOR,
    *,
    epsilon: Any = None,
    question: str | None = None,
    threshold: Any = None,
    ratio: Any = None,
    targets: int | None = None,
    learner: str | None = None,
    random_state: int = 0,
) -> Evaluation:
    """The exact worst case and mean of an auditor with a fixed seed, beside Cost. `targets` caps how many are tried."""
    instance = checked(instance, epsilon=epsilon, question=question, threshold=threshold, ratio=ratio)
    return evaluation(instance, auditor, Deadline(), targets, learner, random_state)


def evaluation(
    instance: Instance,
    auditor: str | AuditorFactory,
    deadline: Deadline,
    targets: int | None = None,
    learner: str | None = None,
    random_state: int = 0,
) -> Evaluation:
    """The same, or OutOfTime."""
    name, factory = find_auditor(auditor)
    oracle, listing = listed(instance, deadline)
    everyone = bits.row_masks(listing.select(oracle.problem.answers)[0])
    chosen = np.random.default_rng(random_state).permutation(len(everyone))[:targets]
    start = oracle.problem.answers
    # Targets that have given the same answers so far share one run, which is copied where they part.
    stack = [(factory(Context(oracle, deadline, random_state, learner=learner)), start, [everyone[i] for i in chosen])]
    worst = total = 0
    while stack:
        deadline.check()
        running, answers, labelings = stack.pop()
        if not (asked := bits.mask_of(next_points(running, answers, 1))):
            queries = (answers.asked ^ start.asked).bit_count()
            worst, total = max(worst, queries), total + queries * len(labelings)
            continue
        parts: dict[int, list[int]] = {}
        for labeling in labelings:
            parts.setdefault(labeling & asked, []).append(labeling)
        stack += [(deepcopy(running), answers.union(Answers.on(key, asked)), part) for key, part in parts.items()]
    search = Minimax(oracle, start, Settings())
    search.run(deadline)
    return Evaluation(
        name, worst, Fraction(total, len(chosen)), search.upper, len(chosen), len(chosen) == len(everyone)
    )
