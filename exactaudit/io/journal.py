"""Files that grow by whole lines of JSON: audit logs and benchmark rows."""

import json
import os
import time
from pathlib import Path

from exactaudit import limits
from exactaudit.errors import InputError
from exactaudit.io.files import about, read_at_most

RETRY_SECONDS = 0.05
OPENING = b'{"format":'


def _without_torn_line(data: bytes) -> bytes:
    """Drop a last line that a kill cut short. A lone line that opens otherwise than ours is somebody else's file."""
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
        self._end, self._gap = len(self.data), b"\n" * (self.data[-1:] not in b"\n")

    def _lock(self, wait: bool) -> None:
        """It waits by trying again, since a lock that blocks gives up after about 10 s on Windows."""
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
            written = self._file.write(self._gap + line.encode() + b"\n")
            self._file.flush()
            os.fsync(self._file.fileno())
        self._end, self._gap = self._end + written, b""

    def close(self) -> None:
        import portalocker

        with about(self.path), self._file:
            portalocker.unlock(self._file)  # a process that the black box forked may still hold the file open
