"""Many runs, each recorded as it ends."""

from collections.abc import Callable, Sequence
from contextlib import closing
from fractions import Fraction
from pathlib import Path

from exactaudit.bench.rows import Row, Task, append_row, read_rows, run_key
from exactaudit.bench.runner import run_task
from exactaudit.parallel import parallel_map
from exactaudit.wording import counted


class Disagreement(Exception):
    """Two runs proved things that cannot both be true."""


def _cross_check(row: Row, seen: dict[tuple[str, str], list[Row]]) -> None:
    """Add the row to `seen`, or raise Disagreement if it contradicts an earlier row of the same suite and instance."""
    # Several MILP models may be made from one instance, so in that suite the name is part of the key.
    subject = row.digest + row.name if row.suite == "models" else row.digest
    earlier = seen.setdefault((row.suite, subject), [])
    for other in earlier:
        for (low, high), (other_low, other_high) in zip(row.proved, other.proved, strict=False):
            if max(Fraction(low), Fraction(other_low)) > min(Fraction(high), Fraction(other_high)):
                raise Disagreement(f"on {row.name}, {row.method} proved {row.proved} but {other.method} {other.proved}")
    earlier.append(row)


def sweep(
    tasks: Sequence[Task], path: Path, jobs: int = 1, scheduler: str | None = None, tell: Callable[[str], None] = print
) -> list[Row]:
    """Run the tasks that the file has no row for, and return the rows of all of them."""
    rows = {run_key(row): row for row in (read_rows(path) if path.exists() else [])}
    seen: dict[tuple[str, str], list[Row]] = {}
    for row in rows.values():
        _cross_check(row, seen)
    wanted = {run_key(task): task for task in tasks}
    waiting = [task for key, task in wanted.items() if key not in rows]
    if kept := [rows[key] for key in wanted if key in rows]:
        tell(f"Taking {counted(len(kept), 'run')} from {path}.")
    for row in kept:
        if row.status == "crash":
            tell(f"{row.name} {row.method} had crashed: {row.figures.get('error', '')}")
    with closing(parallel_map(run_task, waiting, jobs, scheduler)) as finished:
        for done, row in enumerate(finished, 1):
            append_row(path, row)
            rows[run_key(row)] = row
            outcome = f"{row.status}, {row.seconds:.3g} s {row.figures.get('error', '')}"
            tell(f"[{done}/{len(waiting)}] {row.name} {row.method}: {outcome}")
            _cross_check(row, seen)
    return [rows[key] for key in wanted]
