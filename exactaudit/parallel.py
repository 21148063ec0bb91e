"""Running independent tasks on this process, on local cores, or on a Dask cluster."""

import multiprocessing
from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

from exactaudit.errors import InputError, require

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def spread(
    work: Callable[[Task], Outcome], tasks: Iterable[Task], jobs: int = 1, scheduler: str | None = None
) -> Generator[Outcome, None, None]:
    """Outcomes as they finish. Closing the generator drops the tasks that are left."""
    if jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    if scheduler is not None:
        distributed = require("distributed", "dask")
        try:
            client = distributed.Client(scheduler, timeout=20, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
        with client:  # the scheduler hands a lost worker's tasks to another
            futures = [client.submit(work, task, pure=False) for task in tasks]
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()
    elif jobs > 1:
        with multiprocessing.get_context("spawn").Pool(jobs) as pool:
            yield from pool.imap_unordered(work, tasks)
    else:
        yield from map(work, tasks)
