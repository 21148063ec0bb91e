"""What a finished audit keeps, so that its report, plot and certificate can be made later.

All of it is plain data. The black box, the auditor and the oracle stay behind in the `Session`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from exactaudit.auditing.log import AuditLog
from exactaudit.auditing.plan import Plan
from exactaudit.auditing.session import Session
from exactaudit.auditing.survey import Units
from exactaudit.auditors import DEFAULT_AUDITOR
from exactaudit.oracle.version_space import VersionSpace
from exactaudit.problem.bounds import Interval
from exactaudit.problem.protocol import Classifier

KEPT_WITNESSES = 2_000  # the latest witnesses are kept, which costs memory and spares the plot most of its solving


class ClassProof(NamedTuple):
    """What was proved about the hypotheses that give all the audit's labels."""

    verdict: str | None
    tracked: Interval  # the range of μ, the disparity or the ratio
    extremes: list[int]  # the labelings with the lowest and the highest first gap that were found
    models: tuple[Classifier, ...]  # the models that give those labelings, where they are known


@dataclass(frozen=True)
class Record:
    plan: Plan
    log: AuditLog
    given: dict[int, int]  # labels that the audit neither asked nor counted
    in_hand: dict[int, int] | None  # every row's label, if they were free and all checked
    units: Units
    had_black_box: bool  # or else a vendor labelled batches
    paid_for_labels: bool  # the black box was called, and was no column of predictions
    witnesses: list[int]
    proof: ClassProof | None


def record_of(session: Session, in_class: VersionSpace | None) -> Record:
    """`in_class` is the version space of all the labels, if there is a class and some hypothesis fits."""
    inquiry = session.inquiry
    proof = None
    if inquiry and in_class:
        question = inquiry.question
        bracket = in_class.bracket(inquiry.problem.gap)
        tracked = question.tracked(in_class)
        for statistic, closer in inquiry.closer.items():
            if statistic.name == question.tracked_name:
                tracked = tracked.intersection(closer)
        extremes = [each for each in (bracket.lowest, bracket.highest) if each is not None]
        proof = ClassProof(question.verdict(in_class), tracked, extremes, inquiry.problem.space.known_models(extremes))
    return Record(
        plan=replace(session.plan, auditor=DEFAULT_AUDITOR, learner=None),  # a user's auditor may not pickle
        log=session.log,
        given=session.given,
        in_hand=session.in_hand,
        units=session.units,
        had_black_box=session.box is not None,
        paid_for_labels=session.box is not None and session.box.predictions is None,
        witnesses=inquiry.oracle.store.labelings[-KEPT_WITNESSES:] if inquiry else [],
        proof=proof,
    )
