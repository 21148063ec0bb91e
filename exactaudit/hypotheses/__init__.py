"""The hypothesis classes, by name."""

from dataclasses import MISSING, fields
from typing import Any

from exactaudit.errors import InputError, near_matches
from exactaudit.hypotheses.additive import Additive
from exactaudit.hypotheses.boxes import Boxes
from exactaudit.hypotheses.dictionary import Dictionary
from exactaudit.hypotheses.linear import Linear
from exactaudit.hypotheses.monotone import Monotone
from exactaudit.hypotheses.scorecard import Scorecard
from exactaudit.hypotheses.table import Table
from exactaudit.hypotheses.tree import Stumps, Tree
from exactaudit.problem.protocol import HypothesisClass

NO_CLASS = "none"
CLASSES: dict[str, type[HypothesisClass]] = {
    each.kind: each for each in (Table, Stumps, Tree, Boxes, Linear, Additive, Scorecard, Monotone, Dictionary)
}


def make_class(kind: str, parameters: dict[str, Any]) -> HypothesisClass | None:
    """The class with this name and these parameters. The name `none` gives None."""
    if kind.strip().lower() == NO_CLASS and not parameters:
        return None
    if (maker := CLASSES.get(kind.strip().lower())) is None:
        raise InputError(f"unknown class {kind!r}; {near_matches(kind, CLASSES)}")
    known = {each.name: each for each in fields(maker) if each.init}
    if unknown := parameters.keys() - known.keys():
        name = next(iter(unknown))
        hint = near_matches(name, known) if known else "it takes none"
        raise InputError(f"the class {maker.kind} has no parameter {name!r}; {hint}")
    for name, each in known.items():
        if name not in parameters and each.default is MISSING:
            example = "give --models" if maker is Table else f"as in {maker.kind}:{name}=2"
            raise InputError(f"the class {maker.kind} needs {name!r}: {example}")
    return maker(**parameters)


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """The name and the parameters in text such as `tree:depth=2`."""
    kind, _, rest = spec.partition(":")
    parameters: dict[str, Any] = {}
    for part in filter(str.strip, rest.split(",")):
        name, _, value = (text.strip() for text in part.partition("="))
        is_number = value.isdecimal() and len(value) < 19  # 18 digits always fit in 64 bits
        parameters[name.lower().replace("-", "_")] = int(value) if is_number else value
    return kind.strip().lower(), parameters


def parse_class(spec: str | HypothesisClass | None) -> HypothesisClass | None:
    if not isinstance(spec, str | HypothesisClass | None):
        raise InputError(f"a class is text such as 'linear', or an object such as Linear(), not {spec!r}")
    return make_class(*parse_spec(spec)) if isinstance(spec, str) else spec
