"""The verifier knows a class only by its name, so that must mean to it what it means to the package."""

from typing import Any

from exactaudit.errors import InputError
from exactaudit.problem.instance import Instance
from exactaudit.verifier.classes import CLASSES


def written_class(instance: Instance) -> dict[str, Any]:
    if (hypotheses := instance.hypotheses) is None:
        raise InputError("there is nothing to certify without a class")
    if hypotheses.kind in CLASSES and not type(hypotheses).__module__.startswith("exactaudit."):
        raise InputError(
            f"{type(hypotheses).__name__} has the built-in kind {hypotheses.kind!r}; give it one of its own"
        )
    return hypotheses.spelt_for(instance.pool)
