"""A program as a black box."""

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from exactaudit.auditing.blackbox import BlackBox, Hung
from exactaudit.deadline import LONGEST_WAIT
from exactaudit.errors import BlackBoxError, InputError
from exactaudit.io.cells import WORDS
from exactaudit.io.rows import csv_text, refuse_without_inputs, text_rows
from exactaudit.problem.instance import Instance

OUTPUT_BYTES_PER_ROW = 1_000  # a program that writes this much is stopped, so that it cannot fill the memory


def split_words(command: str) -> list[str]:
    """As a shell would, except that a backslash is itself, as in a Windows path, unless it escapes a quote or space."""
    literal = r'\\(?!")' if os.name == "nt" else r"""\\(?![ "'])"""
    try:
        return [word.replace("\0", "\\") for word in shlex.split(re.sub(literal, "\0", command))]
    except ValueError as error:
        raise InputError(f"the command cannot be split into words: {error}") from None


class Command(BlackBox):
    """A program that reads rows as CSV with a header, and writes one label a line. No shell is involved."""

    def __init__(self, command: str, instance: Instance) -> None:
        self.words = split_words(command)
        if not self.words:
            raise InputError("the command is empty")
        refuse_without_inputs(instance)
        self.instance = instance
        # Any argument may be a password. The name of a script that the program runs is not.
        scripts = [word for word in self.words[1:2] if os.path.isfile(word)]
        self.name = "the program " + " ".join(os.path.basename(word) for word in (self.words[0], *scripts))

    def label_rows(self, rows: Sequence[int], seconds: float) -> list[str]:
        questions = csv_text(text_rows(self.instance, rows)).encode()
        output = self._run(questions, seconds, OUTPUT_BYTES_PER_ROW * (len(rows) + 1))
        lines = [line.strip().strip('"') for line in output.decode("utf-8-sig", "replace").splitlines() if line.strip()]
        if len(lines) == len(rows) + 1 and lines[0].isidentifier() and lines[0].lower() not in WORDS:
            return lines[1:]  # a header
        return lines

    def _run(self, questions: bytes, seconds: float, most: int) -> bytes:
        variables = os.environ | {"PYTHONIOENCODING": "utf-8"}  # or Python on Windows would decode the rows as cp1252
        try:
            process = subprocess.Popen(
                self.words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables, start_new_session=True
            )
        except OSError as error:
            raise BlackBoxError(f"the command '{self.words[0]}' cannot be run: {error.strerror}") from None

        def feed() -> None:
            assert process.stdin is not None
            with suppress(OSError), process.stdin:  # a program may end without reading everything
                process.stdin.write(questions)

        def finish() -> tuple[bytes, int | None]:
            assert process.stdout is not None
            with process.stdout:
                output = process.stdout.read(most)
            return output, process.wait() if len(output) < most else None

        pipes = ThreadPoolExecutor(2)
        try:
            pipes.submit(feed)
            output, code = pipes.submit(finish).result(min(seconds, LONGEST_WAIT))
        except TimeoutError:
            raise Hung from None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                if hasattr(os, "killpg"):
                    os.killpg(process.pid, signal.SIGKILL)
                else:
                    process.kill()
            pipes.shutdown(wait=False)
        if code is None:
            raise BlackBoxError("the command wrote far more than one label for each row")
        if code != 0:
            raise BlackBoxError(f"the command '{self.words[0]}' failed with exit code {code}")
        return output
