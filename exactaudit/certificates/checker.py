"""`verify`: hands a certificate to the verifier, and says what each half depends on.

The verifier makes every check that it can make alone. It passes the others to `SolvingAgain`, which records them. A
half is reported as "proved outright" only if no such help was needed for it.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

from exactaudit.certificates.naming import written_class
from exactaudit.certificates.solving import SolvingAgain
from exactaudit.deadline import Deadline, DeadlinePassed
from exactaudit.errors import InputError
from exactaudit.hypotheses import CLASSES
from exactaudit.io.files import PathLike, about, check_outputs
from exactaudit.io.instance_file import digest, from_dict
from exactaudit.minimax.settings import memory_bytes
from exactaudit.problem.instance import Instance
from exactaudit.problem.protocol import HypothesisClass
from exactaudit.verifier import reading
from exactaudit.verifier.certificate import check
from exactaudit.wording import report


@dataclass(frozen=True)
class Verification:
    """`valid` is None if time ran out. `lower` and `upper` say what each half of a valid certificate depends on."""

    valid: bool | None
    reason: str | None = None
    claim: str | None = None
    lower: str | None = None
    upper: str | None = None
    instance: Instance | None = None
    seconds: float = 0

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"instance": self.instance and digest(self.instance)}

    def __str__(self) -> str:
        if not self.valid:
            return f"{'Rejected' if self.valid is False else 'Undecided'}: {self.reason}"
        return report(self.instance, ("Valid", self.claim), ("Lower", self.lower), ("Upper", self.upper))


def _instance(data: Any, own: Any) -> Instance:
    """The package's own reading of the certificate's instance. `own` is the user's class, as a type or an object."""
    with reading.about("the instance"):
        parameters = dict(data["instance"]["class"])
        kind = parameters.pop("kind")
        reading.demand(own or kind in CLASSES, f"its class {kind!r} is not built in; give --class module:object")
        hypotheses = own(**parameters) if isinstance(own, type) else own
    if hypotheses is None:
        return from_dict(data["instance"])
    reading.demand(hypotheses.to_dict() == data["instance"]["class"], f"it is about another class than {hypotheses}")
    return from_dict(data["instance"], hypotheses=hypotheses)


def verify(
    path: PathLike,
    *,
    hypotheses: HypothesisClass | type[HypothesisClass] | None = None,
    output: PathLike | None = None,
    time_limit: float | None = reading.SECONDS,
    memory: int | str = reading.MEMORY,
) -> Verification:
    """Check a certificate file. One that is malformed or proves less than it claims is not valid.

    `hypotheses` is the certificate's class, if that is your own. With `output`, a valid certificate is saved there in
    the current format, which the verifier can read alone.
    """
    deadline = Deadline(time_limit)
    kind = hypotheses if isinstance(hypotheses, type) else type(hypotheses)
    if hypotheses is not None and not issubclass(kind, HypothesisClass):
        raise InputError(f"{hypotheses!r} is not a HypothesisClass")
    check_outputs(output, inputs=(path,))
    budget = reading.Budget(deadline.remaining, memory_bytes(memory))
    try:
        with about(path):
            data = reading.load(path, budget)
    except reading.Rejected as error:
        return Verification(False, str(error), seconds=deadline.elapsed)
    helper = SolvingAgain(partial(_instance, data, hypotheses), deadline)
    try:
        if isinstance(data, dict) and data.get("format") == 1:
            from exactaudit.certificates.upgrade import upgraded
            from exactaudit.certificates.writer import Writer

            data = upgraded(data, Writer(helper.oracle, deadline))
        claim = check(data, budget, helper).claim
        instance = helper.instance
        # The verifier and the package must take the class's feature names to mean the same features.
        unambiguous = instance.hypotheses and written_class(instance) == instance.hypotheses.to_dict()
        reading.demand(unambiguous, "the names of its features can be read in two ways")
    except (reading.Rejected, InputError) as error:
        return Verification(False, str(error), seconds=deadline.elapsed)
    except (DeadlinePassed, reading.OutOfTime):
        return Verification(None, "the time limit came before the check was finished", seconds=deadline.elapsed)
    if output is not None:
        from exactaudit.certificates.writer import save_certificate

        save_certificate(data, output)
    return Verification(True, None, claim, helper.basis("lower"), helper.basis("upper"), instance, deadline.elapsed)
