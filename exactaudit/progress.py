"""Saying what a long computation is doing. The command line shows it, and a Python program may listen to the logger."""

import logging

PROGRESS = logging.getLogger("exactaudit.progress")  # each message replaces the one before
SEARCH = logging.getLogger("exactaudit.search")  # one message for each improved bound on Cost
