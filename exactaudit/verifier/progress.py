"""Saying how far a long check has got, to whoever listens to the logger."""

import logging
from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
REPORTS = 100  # in one pass over a list


def counting(items: Sequence[Item], what: str) -> Iterator[Item]:
    every = 1 + len(items) // REPORTS
    for done, item in enumerate(items):
        if done % every == 0:
            logging.getLogger("exactaudit.progress").info(f"{done:,} of {len(items):,} {what} are checked")
        yield item
