"""The exit code is 0 if this folder alone has checked the whole claim, and 1 if not."""

import argparse
import sys

from .certificate import check
from .reading import MEMORY, SECONDS, Budget, Helper, OutOfTime, Rejected, load


def main() -> int:
    parser = argparse.ArgumentParser("verifier", description="Check a certificate of exactaudit.")
    parser.add_argument("file")
    parser.add_argument("--time-limit", type=float, default=SECONDS, metavar="SECONDS")
    parser.add_argument("--memory", type=int, default=MEMORY >> 20, metavar="MIB")
    arguments = parser.parse_args()
    budget = Budget(arguments.time_limit, arguments.memory << 20)
    try:
        found = check(load(arguments.file, budget), budget, Helper())
    except (Rejected, OutOfTime, OSError) as error:
        print(ascii(f"Not valid: {error}")[1:-1])
        return 1
    print(f"Valid: {found.claim}\nFor: {found.subject}".replace("≤", "<=").replace("μ", "mu").replace("ε", "epsilon"))
    return 0


sys.exit(main())
