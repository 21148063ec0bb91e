"""How to go on with an audit that did not end well, without buying its labels again."""

import os
import secrets
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from exactaudit.cli.options import Source
from exactaudit.cli.output import note
from exactaudit.errors import InputError

if TYPE_CHECKING:
    from exactaudit.auditing.log import AuditLog

# The flags that an audit with no class must drop. Each takes a value.
FOR_A_CLASS = ("--class", "--exceptions", "--models", "--auditor", "--learner", "--spot-checks", "--certificate")


def rescue_path(log: "AuditLog") -> Path | None:
    """Where to save the labels of an audit that ran without a log. Nothing is written yet, so this cannot fail."""
    if log.path is not None or not log.labels:
        return None
    folder = "."
    with suppress(OSError):  # raised if no temporary folder is usable
        folder = tempfile.gettempdir()
    return Path(folder, f"exactaudit-{secrets.token_hex(6)}.log")


def rescue_labels(log: "AuditLog", path: Path) -> None:
    """Save the labels in a file that only the user can read. If that fails, print them."""
    from exactaudit.wording import counted

    labels = counted(len(log.labels), "label")
    try:
        path.touch(mode=0o600, exist_ok=False)
        log.save(path)
    except (OSError, InputError) as error:
        note(f"Could not save {labels} ({error}). To go on from them, save these lines, and give that file as --log:")
        note(log.text())
    else:
        note(f"Saved {labels} in {path}. To go on from them, add --log with that file.")


@contextmanager
def keeping_labels() -> Iterator[None]:
    """Save the labels of an audit that ends in an exception, unless it has a log file."""
    try:
        yield
    except BaseException as error:
        if hasattr(error, "audit_log") and (path := rescue_path(error.audit_log)):
            rescue_labels(error.audit_log, path)
        raise


def finishing_command(arguments: Sequence[str], source: Source, saved_log: Path | None) -> str:
    """The user's command, rewritten to finish the audit by sampling, with no class."""
    dropped = set(FOR_A_CLASS)
    if "ask" in arguments[:1]:
        dropped.add("--batch")  # the user chose this size for queries, not for random draws
    words = ["exactaudit"]
    rest = iter(arguments)
    for word in rest:
        if word in dropped:
            next(rest)  # skip the flag's value
        elif word.partition("=")[0] not in dropped:
            words.append(word)
    if source.models and source.exclude is not None:
        words += ["--exclude", ",".join(source.models)]
    if not source.group and not source.by:  # an instance file, which has a class of its own
        words += ["--class", "none"]
    if saved_log:
        words += ["--log", str(saved_log)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
