"""How to go on with an audit that did not end well, without buying its labels again."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from exactaudit.cli.options import Source
from exactaudit.cli.output import note

if TYPE_CHECKING:
    from exactaudit.auditing.log import AuditLog

# Each takes a value. The budget goes too: it was meant for a few queries, and would now count every label.
FOR_A_CLASS = (
    "--class",
    "--exceptions",
    "--models",
    "--auditor",
    "--learner",
    "--spot-checks",
    "--budget",
    "--certificate",
    "--batch",
)


def rescue_labels(log: "AuditLog") -> str | None:
    """Save the labels of an audit that ran without a log, in a file that only the user can read. Return its name."""
    if log.path is not None or not log.labels:
        return None
    from exactaudit.wording import counted

    handle, path = tempfile.mkstemp(prefix="exactaudit-", suffix=".log")
    os.close(handle)
    log.save(path)
    note(f"Saved {counted(len(log.labels), 'label')} in {path}. To go on from them, add --log with that file.")
    return path


@contextmanager
def keeping_labels() -> Iterator[None]:
    """Rescue them from an audit that ends in an error."""
    try:
        yield
    except BaseException as error:
        if hasattr(error, "audit_log"):
            rescue_labels(error.audit_log)
        raise


def finishing_command(arguments: Sequence[str], source: Source, saved_log: str | None) -> str:
    """The same command with no class."""
    words, rest = ["exactaudit"], iter(arguments)
    for word in rest:
        if word in FOR_A_CLASS:
            next(rest)
        elif word.partition("=")[0] not in FOR_A_CLASS:
            words.append(word)
    if source.models and source.exclude is not None:
        words += ["--exclude", ",".join(source.models)]
    if not source.group and not source.by:  # an instance file, which has a class of its own
        words += ["--class", "none"]
    words += ["--log", saved_log] if saved_log else []
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
