"""The auditors, by name."""

from exactaudit.auditors.cal import Cal
from exactaudit.auditors.greedy import Greedy
from exactaudit.auditors.iid import Iid
from exactaudit.auditors.minimax import MeanAuditor, MinimaxAuditor, RandomizedAuditor
from exactaudit.auditors.protocol import AuditorFactory
from exactaudit.auditors.teaching import LeanTeaching, Teaching
from exactaudit.errors import InputError, near_matches
from exactaudit.io.plugins import load_object

AUDITORS: dict[str, AuditorFactory] = {
    "greedy": Greedy,
    "minimax": MinimaxAuditor,
    "mean": MeanAuditor,
    "randomized": RandomizedAuditor,
    "teaching": Teaching,
    "lean-teaching": LeanTeaching,
    "cal": Cal,
    "iid": Iid,
}
DEFAULT_AUDITOR = "greedy"


def find_auditor(auditor: str | AuditorFactory, learner: str | None = None) -> tuple[str, AuditorFactory]:
    """The name and the factory of an auditor that is given by name, as `module:object`, or as its class."""
    if not isinstance(auditor, str):
        return getattr(auditor, "__name__", "custom"), auditor
    if ":" in auditor:
        return auditor, load_object(auditor)
    name = auditor.strip().lower().replace("_", "-")
    if name not in AUDITORS:
        raise InputError(f"unknown auditor {auditor!r}; {near_matches(auditor, AUDITORS)}")
    if learner is not None and "teaching" not in name:
        raise InputError(f"a learner goes with the teaching auditors, not with {name}")
    return name, AUDITORS[name]
