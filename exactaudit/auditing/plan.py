"""The user's choices for one audit, checked before any label is paid for."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exactaudit import exact
from exactaudit.auditing.betting import confidence_of
from exactaudit.auditors import DEFAULT_AUDITOR, find_auditor
from exactaudit.auditors.protocol import AuditorFactory
from exactaudit.errors import InputError
from exactaudit.problem.instance import Instance, checked, refuse_percentages
from exactaudit.problem.question import Verdict


def posed(instance: Instance, epsilon: Any, question: str | None, threshold: Any, ratio: Any) -> tuple[Instance, Any]:
    """The instance with these changes, and the threshold if it is only to judge an estimate."""
    only_judges = ratio is None and str(question or checked(instance).question).strip().lower() == "estimate"
    instance = checked(
        instance, epsilon=epsilon, question=question, threshold=None if only_judges else threshold, ratio=ratio
    )
    if instance.pool is not None:  # the numbers may also have come from an instance file
        refuse_percentages({"epsilon": instance.epsilon, "threshold": threshold if only_judges else instance.threshold})
    return instance, threshold if only_judges else None


def check_count(name: str, value: Any, least: int = 0) -> None:
    if value is not None and (not isinstance(value, int | np.integer) or value < least):
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


@dataclass(frozen=True)
class Plan:
    instance: Instance
    auditor: str | AuditorFactory = DEFAULT_AUDITOR
    budget: int | None = None
    spot_checks: int | None = None  # None asks for as many as make the finding hold for any model
    threshold: Any = None  # a limit that only judges an estimate, and steers no query
    delta: float = 0.05
    learner: str | None = None
    batch: int | None = None  # the rows in one file for a vendor
    deterministic: bool = False  # the user vouches that rows with equal inputs get equal labels
    model_name: str = ""
    outcome: str = ""  # what the label 1 means

    def __post_init__(self) -> None:
        # These properties raise InputError on a bad value, so they are read now.
        _ = checked(self.instance).asked.tolerances
        _ = self.judge
        confidence_of(self.delta)
        check_count("budget", self.budget)
        check_count("spot checks", self.spot_checks)
        check_count("batch", self.batch, least=1)
        name, _ = find_auditor(self.auditor, self.learner)
        if self.instance.hypotheses is None and name != DEFAULT_AUDITOR:
            raise InputError(f"the auditor {name} needs a class; an audit with none draws its rows at random")
        if self.instance.hypotheses is None and self.spot_checks:
            raise InputError("spot checks test a class, and there is none; to cap the labels, give a budget")

    @cached_property
    def judge(self) -> Verdict | None:
        """The question that gives the verdict: the audit's own, or one that is put only to the final bounds."""
        if self.threshold is None:
            asked = self.instance.asked
            return asked if isinstance(asked, Verdict) else None
        threshold = exact.intended(self.threshold, "threshold")
        if threshold < 0:
            raise InputError("threshold must be zero or more: it bounds |μ|")
        return Verdict(self.instance.asked.rates, None, threshold, None)

    @property
    def trusts_class(self) -> bool:
        """Whether the estimate and the verdict depend on the class. With no pool, μ is undefined outside the class."""
        return self.instance.hypotheses is not None and (self.spot_checks is not None or self.instance.pool is None)

    @property
    def widest_margin(self) -> float:
        """The widest margin of a logged round that this audit counts: twice the margin that the audit can reach.

        A round that was planned for a wider margin has stakes so high that they tend to lose wealth here.
        """
        caps = (self.budget, None if self.instance.hypotheses is None else self.spot_checks)
        draws = min((cap for cap in caps if cap is not None), default=None)
        question = self.instance.asked
        within_cap = 0 if draws is None else 3 * math.sqrt(len(question.rates.each) / 2 / (draws + 1))
        return 2 * max(question.margin, within_cap)
