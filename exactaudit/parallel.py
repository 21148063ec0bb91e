"""Running independent tasks on this process, on local cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from typing import TypeVar

from exactaudit.deadline import LONGEST_WAIT, Deadline, DeadlinePassed
from exactaudit.errors import Fault, InputError, require

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

CLEAN_UP_SECONDS = 1  # between SIGTERM and SIGKILL; more lets a worker finish cleaning up, but delays a stop


def parallel_map(
    work: Callable[[Task], Outcome],
    tasks: Iterable[Task],
    jobs: int = 1,
    scheduler: str | None = None,
    deadline: Deadline | None = None,
) -> Generator[Outcome, None, None]:
    """Outcomes as they finish. Closing the generator drops the tasks that are left.

    The deadline ends the wait for other processes. A task that runs in this process must check the deadline itself.
    """
    if jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    if scheduler is None and jobs == 1:
        yield from map(work, tasks)
        return
    seconds = None
    if deadline is not None and deadline.remaining <= LONGEST_WAIT:
        seconds = deadline.remaining + 1e-3
    try:
        if scheduler:
            yield from _on_cluster(work, tasks, scheduler, seconds)
        else:
            yield from _on_cores(work, tasks, jobs, seconds)
    except TimeoutError:
        raise DeadlinePassed from None


def _on_cluster(
    work: Callable[[Task], Outcome], tasks: Iterable[Task], scheduler: str, seconds: float | None
) -> Generator[Outcome, None, None]:
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client:  # the scheduler hands a lost worker's tasks to another
        futures = [client.submit(work, task, pure=False) for task in tasks]
        for future in distributed.as_completed(futures, loop=client.loop, timeout=seconds):
            yield future.result()


def _on_cores(
    work: Callable[[Task], Outcome], tasks: Iterable[Task], jobs: int, seconds: float | None
) -> Generator[Outcome, None, None]:
    others = set(multiprocessing.active_children())  # these are not the pool's, and must be left running
    pool = ProcessPoolExecutor(jobs, mp_context=multiprocessing.get_context("spawn"), initializer=_obey_parent)
    try:
        for future in as_completed([pool.submit(_run, work, task) for task in tasks], seconds):
            yield future.result()
    except BrokenExecutor:
        raise Fault("a worker process died, perhaps for lack of memory; try fewer jobs") from None
    finally:
        workers = set(multiprocessing.active_children()) - others
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join(CLEAN_UP_SECONDS)
            worker.kill()
        pool.shutdown(cancel_futures=True)


def _obey_parent() -> None:
    """Leave Ctrl-C to the parent. Its SIGTERM unwinds the task, which stops any solver and removes the task's files."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))


def _run(work: Callable[[Task], Outcome], task: Task) -> Outcome:
    try:
        return work(task)
    except SystemExit:  # the pool would report the exit as the task's result, and start the next task
        os._exit(1)
