"""The command line. Commands import what they need as they run, so that `--help` is instant."""

import atexit
import gc
import os
import signal
import sys
import traceback
from contextlib import suppress
from typing import Annotated

import typer

from exactaudit import __version__
from exactaudit.cli import auditing, benchmarks, solving, workbench
from exactaudit.cli.output import BAD_INPUT, FAULT, INTERRUPTED, OUTSIDE_CLASS, note
from exactaudit.errors import Fault, InputError, NothingFits

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (*solving.COMMANDS, *auditing.COMMANDS, *workbench.COMMANDS, benchmarks.instances):
    app.command()(command)
app.add_typer(benchmarks.app, name="bench")


def _version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def exactaudit(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Exact query complexity and manipulation-proof audits for active fairness auditing.

    Start with: exactaudit cost diabetes-stumps
    """


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, and --threads says how many to use
    atexit.register(gc.freeze)  # collecting Numba's and pandas' objects at exit takes longer than a small search
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    signals: list[int] = []

    def interrupt(number: int, _frame: object) -> None:
        """Unwind as Ctrl-C does, to print the bounds so far, end child processes and remove temporary files."""
        signals.append(number)
        raise KeyboardInterrupt

    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), interrupt)
    try:
        app(prog_name="exactaudit")
    except KeyboardInterrupt:
        sys.exit(128 + signals[0] if signals else INTERRUPTED)
    except SystemExit as stop:
        sys.exit(128 + signals[0] if signals else stop.code)
    except Exception as error:
        sys.exit(_explain(error))


def _explain(error: Exception) -> int:
    """Say what went wrong, and return the exit code."""
    if isinstance(error, InputError):
        note(f"exactaudit: {error}")
        return OUTSIDE_CLASS if isinstance(error, NothingFits) else BAD_INPUT
    if isinstance(error, OSError):  # a problem with the machine, such as a full disk
        where = f"{error.filename}: " if error.filename else ""
        note(f"exactaudit: {where}{error.strerror or error}")
        try:
            sys.stdout.flush()
        except OSError:  # Python would flush again at exit, fail again, and change the exit code
            with suppress(OSError):
                sys.stdout.close()
        return BAD_INPUT
    note(f"exactaudit: internal fault ({type(error).__name__}): {error}")
    if not isinstance(error, Fault):
        note("".join(traceback.format_tb(error.__traceback__)[-3:]).rstrip())
    return FAULT
