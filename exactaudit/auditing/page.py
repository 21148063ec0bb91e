"""An audit as one HTML page to hand over. It loads nothing, runs nothing, and holds no row of the pool."""

import hashlib
import math
import shlex
from fractions import Fraction
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from exactaudit import __version__
from exactaudit.auditing.findings import NOT_DETERMINED, WIDEST_FINDING, Findings
from exactaudit.auditing.result import AuditResult
from exactaudit.io.files import PathLike, check_outputs, write_text
from exactaudit.problem.bounds import Interval


class Axis(NamedTuple):
    """One panel of a forest plot. The template draws it, so that it wraps, prints and scales like the text."""

    low: Fraction
    high: Fraction
    ticks: dict[Fraction, str]
    limits: tuple[Fraction, ...] = ()  # where the rule lies

    def at(self, value: Fraction) -> str:
        return f"{float(100 * (value - self.low) / (self.high - self.low)):.2f}%"


def check_report(path: PathLike | None, *others: PathLike | None) -> None:
    """Refuse a page that could not be written, before any label is paid for."""
    check_outputs(path, inputs=others)


def write_report(result: AuditResult, path: PathLike, *, certificate: PathLike | None = None) -> None:
    """Write one self-contained HTML page about an audit. It names `certificate` as the file to verify."""
    import jinja2

    log = result.record.log.path
    check_report(path, log, certificate)
    findings = Findings(result)
    ratio = result.instance.ratio
    quarters = [Fraction(step, 4) for step in range(5)]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    page = template.render(
        result=result,
        findings=findings,
        rate_axis=Axis(Fraction(0), Fraction(1), {tick: f"{float(tick):.0%}" for tick in quarters}),
        impact_axis=Axis(
            Fraction(0), Fraction(1), {tick: f"{float(tick):g}" for tick in quarters}, () if ratio is None else (ratio,)
        ),
        gap_axis=_gap_axis(findings.gap_range, result.threshold) if findings.gap_range and ratio is None else None,
        widest_finding=WIDEST_FINDING,
        not_determined=NOT_DETERMINED,
        log_name=log and log.name,
        log_hash=log and hashlib.sha256(log.read_bytes()).hexdigest(),
        repeating_flags=_repeating_flags(result),
        verify_command=certificate and shlex.join(["exactaudit", "verify", _as_argument(certificate)]),
        version=__version__,
    )
    write_text(path, page + "\n")


def _gap_axis(gap: Interval, threshold: Fraction | None) -> Axis:
    """An axis that is centred on zero, and reaches the next tenth beyond the gap's range and the threshold."""
    limits = () if threshold is None else (-threshold, threshold)
    furthest = max(map(abs, (*gap, *limits)))
    reach = Fraction(min(10, math.floor(10 * furthest) + 1), 10)
    return Axis(-reach, reach, {reach * step / 2: f"{float(50 * reach * step):g}" for step in range(-2, 3)}, limits)


def _repeating_flags(result: AuditResult) -> str:
    """The audit's own command line is left out, since it may hold the keys to the black box."""
    plan = result.record.plan
    log = result.record.log.path
    chosen = {"--seed": result.seed, "--delta": plan.delta, "--budget": plan.budget, "--spot-checks": plan.spot_checks}
    words = [str(word) for flag, value in chosen.items() if value is not None for word in (flag, value)]
    if plan.deterministic:
        words.append("--deterministic")
    if log:
        words += ["--log", _as_argument(log)]
    if log and result.record.had_black_box:
        words.append("--trust-log")
    return shlex.join(words)


def _as_argument(path: PathLike) -> str:
    name = Path(path).name
    return f"./{name}" if name.startswith("-") else name
