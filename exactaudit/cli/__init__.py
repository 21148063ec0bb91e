"""The command line. Commands import what they need as they run, so that `--help` is instant."""

import atexit
import gc
import os
import sys
import traceback
from typing import Annotated

import typer

from exactaudit import __version__
from exactaudit.cli import auditing, benchmarks, solving, workbench
from exactaudit.cli.output import BAD_INPUT, FAULT, INTERRUPTED, OUTSIDE_CLASS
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
    try:
        app(prog_name="exactaudit")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        expected = isinstance(error, InputError)
        kind = "" if expected else f"internal fault ({type(error).__name__}): "
        print(f"exactaudit: {kind}{error}", file=sys.stderr)
        if not expected and not isinstance(error, Fault):
            print("".join(traceback.format_tb(error.__traceback__)[-3:]), end="", file=sys.stderr)
        sys.exit(OUTSIDE_CLASS if isinstance(error, NothingFits) else BAD_INPUT if expected else FAULT)
