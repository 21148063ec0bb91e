"""The result of an audit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from exactaudit.auditing.findings import Findings
from exactaudit.auditing.history import Step, history
from exactaudit.auditing.record import Record
from exactaudit.auditing.survey import GroupRate
from exactaudit.io.files import PathLike
from exactaudit.oracle.range_result import RangeResult, summary
from exactaudit.problem.instance import Line
from exactaudit.problem.ranges import Ranges
from exactaudit.result import Status, stopped_because
from exactaudit.wording import columns, counted, report, show_range, show_rounded


class Period(NamedTuple):
    """When labels were collected, in ISO 8601 and UTC."""

    first: str | None  # None if some are older than the log's first record of a time
    last: str

    def __str__(self) -> str:
        first, last = (time and time[:16].replace("T", " ") for time in self)
        if first is None:
            return f"up to {last} UTC, some at a time that the log does not record"
        return f"at {last} UTC" if first == last else f"from {first} to {last} UTC"


@dataclass(frozen=True, repr=False)
class AuditResult(RangeResult):
    """What an audit found, and what the finding depends on.

    With probability `confidence`, μ is in the any-model interval, whatever the model is. The verdict is then true and
    the estimate is within ε, unless `trusts_class` makes both depend on the class. The proved interval is certain if
    the model is in the class.

    With several gaps, the disparity takes the place of μ in the any-model interval and in the estimate.
    """

    any_model_low: Fraction | None
    any_model_high: Fraction | None
    any_model: Ranges | None  # these ranges all hold at once
    confidence: float | None
    estimate: Fraction | None  # None unless the audit `ended_well`
    gap_estimates: tuple[Fraction, ...] | None  # if there are several gaps, an estimate for each of `gaps`
    trusts_class: bool
    threshold: Fraction | None
    verdict: str | None  # `within`, `beyond`, `within-margin` or `undecided`
    groups: tuple[GroupRate, ...]
    auditor: str
    queries: int
    spot_checks: int
    reused: int  # labels that the log held from the draws of another question
    manipulation_proof: bool
    unequal_twins: tuple[int, int] | None  # two rows with equal features and different labels
    finish_with: str | None  # if the model is outside the class, how to finish the audit with no class
    answers: Mapping[int, int]  # the queries and their labels, by row and in order
    checks: Mapping[int, int]
    details: Mapping[str, Any]
    model: str  # the model's name
    outcome: str  # what the label 1 means
    date: str  # of this result, in UTC
    seed: int
    deterministic: bool
    budget_spent: bool
    only_label: int | None  # the label of every row that was labelled, if they are many and all equal
    from_log: int  # labels that earlier runs collected
    collected: Period | None  # when those labels were collected, if the log says
    rechecks: int  # earlier labels that this run asked again
    record: Record = field(metadata={"json": False})
    unchecked_log: bool = False  # the run stopped before it had rechecked its log, and so used none of it

    @property
    def ended_well(self) -> bool:
        return self.status in (Status.CERTIFIED, Status.ESTIMATED)

    @property
    def has_proof(self) -> bool:
        """Whether the proved ranges rest on a class."""
        return self.instance.hypotheses is not None and self.contradiction is None

    @property
    def labels(self) -> dict[int, int]:
        """Every label that was asked or given, by row."""
        return self.record.given | self.record.log.labels

    def save_log(self, path: PathLike) -> None:
        """Write the audit's log to a new file, for an audit that ran without one."""
        self.record.log.save(path)

    def to_dict(self) -> dict[str, Any]:
        holds_if = self.instance.hypotheses and f"the model is in the class {self.instance.class_text}"
        findings = Findings(self)
        return super().to_dict() | {"holds_if": holds_if, "finding": f"{findings.headline}. {findings.sentence}"}

    def history(self, steps: int = 60, work_each: float = 0.25) -> list[Step]:
        """The ranges as the labels came in, at up to `steps` moments, which are densest at the start."""
        return history(self.record, steps, work_each)

    def _headlines(self) -> list[Line]:
        """What holds for any model, the estimate and the verdict."""
        question = self.instance.asked
        judge = self.record.plan.judge
        lines = [("" if place else "Any model", text) for place, text in enumerate(self._any_model_lines())]
        proviso = ", if the model is in the class" if self.trusts_class and self.contradiction is None else ""
        cause = "the model is outside the class" if self.contradiction else stopped_because(self.status)
        if self.estimate is not None:
            accuracy = "from sampling alone" if proviso and self.status == Status.ESTIMATED else "to within ε"
            lines.append(("Estimate", f"{question.headline_name} ≈ {show_rounded(self.estimate)}, {accuracy}{proviso}"))
        elif not question.claims:
            lines.append(("Estimate", f"none ({cause})"))
        if self.verdict is not None and judge is not None:
            note = proviso
            if self.verdict == "undecided":
                note = f" ({cause})" if question.claims else ""
            lines.append(("Verdict", judge.verdict_text(self.verdict) + note))
        return lines

    def _any_model_lines(self) -> list[str]:
        """The ranges for any model. The first line also states the confidence of all of them."""
        if self.any_model is None or self.any_model_low is None or self.any_model_high is None or not self.confidence:
            return []
        question = self.instance.asked
        lines = []
        if len(question.rates.gaps) == 1:
            lines.append(show_range(self.any_model_low, self.any_model_high))
        if not question.single_gap:
            lines += summary(self.any_model)
        first, *others = lines
        if self.confidence == 1:
            return [f"{first}, since every label that counts is known", *others]
        jointly = " for all these at once" if others else ""
        return [f"{first}, with {100 * self.confidence:.15g}% confidence{jointly}", *others]

    def population(self) -> list[Line]:
        """Whom the finding is about, and whom it leaves out."""
        if (pool := self.instance.pool) is None:
            return []
        source = f" of {self.instance.name}" if self.instance.name else ""
        lines = [("Data", f"{counted(len(pool), 'row')}{source}")]
        lines += [("Left out", str(each)) for each in pool.left_out]
        if pool.label_rule:
            lines.append(("True label", pool.label_rule))
        return lines

    def method_lines(self) -> list[Line]:
        """The question, the intervals, what they rest on, and the labels that were spent. They show no row's values."""
        lines = [(title, text) for title, text in self.instance.description() if title not in ("Instance", "Left out")]
        lines += self._headlines()
        if self.has_proof:
            needing = "the estimate and the verdict need" if self.trusts_class else "only the proved interval needs"
            lines += self.proved_lines()
            lines.append(("Holds if", f"the model is in the class {self.instance.class_text}; {needing} that"))
        if self.contradiction:
            lines.append(("Result", self.contradiction_text()))
        if self.unequal_twins:
            twins = "rows {} and {} have equal features and different labels".format(*self.unequal_twins)
            lines.append(("Inputs", f"{twins}, so the model is randomised or uses something that is not listed"))
        return [*lines, *self._query_lines(), *self._log_lines(), ("Seed", str(self.seed))]

    def _log_lines(self) -> list[Line]:
        if self.unchecked_log:
            advice = ". Raise the budget, or give --trust-log" if self.budget_spent else ""
            return [("Log", f"not used, since the run stopped before it had rechecked the earlier labels{advice}")]
        lines = []
        if self.from_log:
            when = self.collected or "at a time that it does not record"
            again = f"; {self.rechecks} were asked again, and agreed" if self.rechecks else ""
            lines.append(("Log", f"{counted(self.from_log, 'label')} from the log, collected {when}{again}"))
        elif self.rechecks:
            lines.append(("Rechecked", f"{self.rechecks} of the known answers were asked again, and agreed"))
        if self.reused:
            lines.append(("Reused", f"{counted(self.reused, 'label')} that another audit drew"))
        return lines

    def _query_lines(self) -> list[Line]:
        if self.instance.hypotheses is None:
            how = "drawn at random" if self.record.in_hand is None else "asked, since the predictions are in hand"
            checks = f", beside {counted(self.spot_checks, 'spot check')} from the log" if self.spot_checks else ""
            return [("Queries", f"{self.queries:,} {how}{checks}")]
        proof = "manipulation-proof" if self.manipulation_proof else "not shown to be manipulation-proof"
        details = ", ".join(f"{key.replace('_', ' ')} {_brief(value)}" for key, value in self.details.items())
        queries = f"{self.queries:,} by {self.auditor}, {proof}"
        if details:
            queries += f" ({details})"
        checks = counted(self.spot_checks, "spot check")
        if self.record.in_hand:
            checks += ", from the predictions in hand"
        elif self.trusts_class and not self.spot_checks and self.contradiction is None:
            checks += ", so the class is taken on trust"
        return [("Queries", queries), ("Checks", checks)]

    def __str__(self) -> str:
        """In the order of the report: the finding, the groups, and then the method."""
        findings = Findings(self)
        finding = ("Finding", f"{findings.headline}. {findings.sentence}"), ("", findings.certainty)
        warning = findings.warning and ("Warning", findings.warning)
        tables = [
            report(len(findings.metrics) > 1 and f"The {table.title}", columns(*table.as_text()))
            for table in findings.tables
        ]
        witnesses = self.witness_lines() if self.has_proof else []
        finish = self.finish_with and ("Finish", f"with no class, and keep these labels: {self.finish_with}")
        method = report(*self.method_lines(), *witnesses, finish, self.status_line())
        return "\n\n".join([report(*finding, warning, *findings.subject, *self.population()), *tables, method])

    def _basis(self) -> str:
        if self.confidence in (None, 1) or not self.record.log.rounds:
            return super()._basis()
        return "rests on random draws" + (f"; in the class, {super()._basis()}" if self.has_proof else "")


def _brief(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
