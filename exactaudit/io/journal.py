"""Files that grow by whole lines of JSON: audit logs and benchmark rows.

One process at a time holds the file's lock, and each line is synced to disk as it is appended. A killed run can thus
leave only its last line incomplete. Readers ignore such a line, and the next `append` overwrites it.
"""

import json
import os
import time
from pathlib import Path

from exactaudit import limits
from exactaudit.errors import InputError
from exactaudit.io.files import about, read_at_most

RETRY_SECONDS = 0.05  # between attempts on a lock; less shortens the wait, but polls more often
OPENING = b'{"format":'  # how the first line of a journal starts


def _without_torn_line(data: bytes) -> bytes:
    """Drop a last line that is not valid JSON, as a killed run may leave it.

    A file's only line is dropped only if it starts like a journal, so that an unrelated file is not emptied.
    """
    earlier, newline, last = data.rpartition(b"\n")
    try:
        json.loads(last)
    except (ValueError, RecursionError):
        if newline or last[: len(OPENING)] == OPENING[: len(last)]:
            return earlier + newline
    return data


def numbered_lines(data: bytes) -> list[tuple[int, bytes]]:
    return [(number, line) for number, line in enumerate(_without_torn_line(data).split(b"\n"), 1) if line.strip()]


class Journal:
    """Holds the file's lock until `close`. The system frees the lock of a run that is killed."""

    def __init__(self, path: Path, *, wait: bool = False) -> None:
        import portalocker

        self.path = path
        with about(path):
            if path.exists() and not path.is_file():
                raise InputError("this is not a regular file")
            self._file = path.open("ab+")
            try:
                self._lock(wait)
                self._file.seek(0)
                self.data = _without_torn_line(read_at_most(self._file, limits.JSON_BYTES, path.stat().st_size))
            except BaseException as error:
                self._file.close()
                if isinstance(error, portalocker.AlreadyLocked):
                    raise InputError("another run is using this file; wait for it to end") from None
                if isinstance(error, portalocker.LockException):
                    raise InputError(f"this file cannot be locked ({error}); keep it on a local disk") from None
                raise
        self._end = len(self.data)  # the offset of the next write
        self._missing_newline = b"\n" if self.data and not self.data.endswith(b"\n") else b""

    def _lock(self, wait: bool) -> None:
        """Wait by polling, since a blocking lock gives up after about 10 s on Windows."""
        import portalocker

        while True:
            try:
                return portalocker.lock(self._file, portalocker.LOCK_EX | portalocker.LOCK_NB)
            except portalocker.AlreadyLocked:
                if not wait:
                    raise
                time.sleep(RETRY_SECONDS)

    def append(self, line: str) -> None:
        """The line is on disk when this returns."""
        with about(self.path):
            self._file.truncate(self._end)
            written = self._file.write(self._missing_newline + line.encode() + b"\n")
            self._file.flush()
            os.fsync(self._file.fileno())
        self._end += written
        self._missing_newline = b""

    def close(self) -> None:
        import portalocker

        with about(self.path), self._file:
            portalocker.unlock(self._file)  # a process that the black box forked may still hold the file open
