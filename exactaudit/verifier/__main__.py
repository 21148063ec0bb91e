"""The verifier as a command. The exit code is 0 if this folder alone has checked the whole claim, and 1 if not."""

import argparse
import sys
from contextlib import suppress

from .certificate import check
from .reading import MEMORY, SECONDS, Budget, Helper, OutOfTime, Rejected, load

INTERPRETER_BYTES = 64 << 20  # allowed beyond the budget, for memory that the budget does not count


def main() -> int:
    parser = argparse.ArgumentParser("verifier", description="Check a certificate of exactaudit.")
    parser.add_argument("file")
    parser.add_argument("--time-limit", type=float, default=SECONDS, metavar="SECONDS")
    parser.add_argument("--memory", type=int, default=MEMORY >> 20, metavar="MIB")
    arguments = parser.parse_args()
    budget = Budget(arguments.time_limit, arguments.memory << 20)
    with suppress(ImportError, ValueError):  # the budget only estimates memory, so set a system limit too if possible
        import resource

        most_bytes = budget.memory + INTERPRETER_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    try:
        found = check(load(arguments.file, budget), budget, Helper())
    except (Rejected, OutOfTime, OSError, MemoryError) as error:
        print(f"Not valid: {str(error) or 'it passed the cap on memory'}")
        return 1
    print(f"Valid: {found.claim}\nFor: {found.subject}")
    return 0


sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
sys.exit(main())
