"""How a certificate names its class. The verifier knows a class only by name, so the name must be unambiguous."""

from typing import Any

from exactaudit.errors import InputError
from exactaudit.problem.instance import Instance
from exactaudit.verifier.classes import CLASSES


def written_class(instance: Instance) -> dict[str, Any]:
    """The class as a certificate holds it. A user's class under a built-in name would be checked as the wrong class."""
    hypotheses = instance.hypotheses
    if hypotheses is None:
        raise InputError("there is nothing to certify without a class")
    if hypotheses.kind in CLASSES and not type(hypotheses).__module__.startswith("exactaudit."):
        raise InputError(
            f"{type(hypotheses).__name__} has the built-in kind {hypotheses.kind!r}; give it one of its own"
        )
    return hypotheses.spelt_for(instance.pool)
