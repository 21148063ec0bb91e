"""The instance file format.

An instance is written in format 1 whenever that format can express it. Its hash covers the format number, so this rule
keeps the hashes in saved files valid.
"""

import hashlib
import json
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, StrictInt

from exactaudit import exact, limits
from exactaudit.errors import InputError
from exactaudit.hypotheses import NO_CLASS, make_class
from exactaudit.io.files import PathLike, about, parse_json, read_bytes, validated, write_text
from exactaudit.problem.features import Numbers
from exactaudit.problem.instance import Instance
from exactaudit.problem.pool import Pool, check_size
from exactaudit.wording import counted

Flags = Annotated[list[Literal[0, 1, False, True]], Field(fail_fast=True)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class PoolSchema(Strict):
    features: Annotated[list[list[Any]], Field(fail_fast=True)] | None = None
    feature_names: list[str] | None = None
    group: Annotated[
        list[Literal[False, True] | Annotated[StrictInt, Field(ge=0, lt=limits.GROUPS)]], Field(fail_fast=True)
    ]
    group_names: list[str] | None = None
    weight: list[Any] | None = None
    label: Flags | None = None


class InstanceSchema(Strict):
    format: Literal[1, 2]
    name: str = ""
    epsilon: Any = None
    metric: str = "demographic-parity"
    question: str = "estimate"
    threshold: Any = None
    ratio: Any = None
    exceptions: StrictInt = 0
    hypotheses: dict[str, Any] = Field(alias="class")
    pool: PoolSchema | None = None
    answers: dict[int, Literal[0, 1, False, True]] = {}


def from_dict(data: Any, name: str = "", **overrides: Any) -> Instance:
    """The overrides are fields of Instance, and take the place of what the data says."""
    version = data.get("format") if isinstance(data, dict) else None
    if isinstance(version, int) and version > 2:
        raise InputError(f"format {version} is newer than this release, which reads formats 1 and 2")
    parsed = validated(InstanceSchema, data)
    parameters = dict(parsed.hypotheses)
    kind = parameters.pop("kind", None)
    if not isinstance(kind, str):
        raise InputError("class.kind must name a class")
    with about("pool"):
        pool = None if parsed.pool is None else _pool(parsed.pool)
    names = ("epsilon", "metric", "answers", "question", "threshold", "ratio", "exceptions")
    given = {name: getattr(parsed, name) for name in names}
    hypotheses = overrides.pop("hypotheses") if "hypotheses" in overrides else make_class(kind, parameters)
    if hypotheses is None:
        del given["exceptions"]
    return Instance(hypotheses, pool, **given | overrides, name=parsed.name or name)


def _pool(pool: PoolSchema) -> Pool:
    rows = pool.features or []
    width = len(rows[0]) if rows else 0
    check_size(len(rows), width)
    for index, row in enumerate(rows):
        if len(row) != width:
            raise InputError(f"features[{index}] has {len(row)} values, but features[0] has {width}")
    names = pool.feature_names or [f"x{index}" for index in range(width)]
    if len(names) != width:
        raise InputError(f"feature_names has {len(names)} names for {width} features")
    features = tuple(Numbers.read(name, [row[index] for row in rows]) for index, name in enumerate(names))
    weight = None if pool.weight is None else Numbers.read("weight", pool.weight)
    label = None if pool.label is None else np.array(pool.label)
    count = max(2, max(pool.group, default=0) + 1)
    if pool.group_names is None and count > 2:
        unused = set(range(count)) - set(pool.group)
        if unused:
            place = pool.group.index(count - 1)
            raise InputError(f"group[{place}] is {count - 1}, but no row is in group {min(unused)}")
    groups = tuple(pool.group_names or (f"group {code}" for code in range(count)))
    if len(groups) < count:
        raise InputError(f"group_names has {counted(len(groups), 'name')} for {count} groups")
    return Pool(features, np.array(pool.group), weight, label, groups)


def _written(column: Numbers) -> list[int | str]:
    """A column as JSON values. Anything but an integer is a string, so that no JSON reader rounds it."""
    values = column.numerators.tolist()
    if column.denominator == 1:
        return list(values)
    text = {value: exact.decimal_text(Fraction(value, column.denominator)) for value in set(values)}
    return [value // column.denominator if value % column.denominator == 0 else text[value] for value in values]


def to_dict(instance: Instance) -> dict[str, Any]:
    """The instance as JSON values. Text features are written as their 0/1 inputs."""
    data: dict[str, Any] = {"format": 1, "name": instance.name, "metric": instance.metric}
    if not instance.asked.single_gap or len(instance.asked.rates.absent) > 0:
        data |= {"format": 2, "question": instance.question}
    for name in ("epsilon", "threshold", "ratio"):
        if getattr(instance, name) is not None:
            data[name] = str(getattr(instance, name))
    data["class"] = instance.hypotheses.to_dict() if instance.hypotheses else {"kind": NO_CLASS}
    if instance.exceptions:
        data["exceptions"] = instance.exceptions
    if instance.exceptions or "prior" in data["class"]:
        data["format"] = 2
    if instance.pool is not None:
        data["pool"] = _pool_to_dict(instance.pool)
    if instance.answers:
        data["answers"] = {str(row): label for row, label in sorted(instance.answers.items())}
    return data


def _pool_to_dict(pool: Pool) -> dict[str, Any]:
    written: dict[str, Any] = {"group": pool.group.astype(int).tolist(), "group_names": list(pool.group_names)}
    columns = [column for feature in pool.features for column in feature.expand()]
    if columns:
        written["feature_names"] = [column.name for column in columns]
        written["features"] = [list(row) for row in zip(*map(_written, columns), strict=True)]
    if pool.weight is not None:
        written["weight"] = _written(pool.weight)
    if pool.label is not None:
        written["label"] = pool.label.astype(int).tolist()
    return written


def digest(instance: Instance) -> str:
    """A hash of what the instance means. Names do not count."""
    data = to_dict(instance)
    del data["name"]
    data["class"].pop("names", None)
    if "pool" in data:
        data["pool"].pop("feature_names", None)
        del data["pool"]["group_names"]
    return hashlib.sha256(json.dumps(data, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def read_instance(path: Path, **overrides: Any) -> Instance:
    with about(path):
        return from_dict(parse_json(read_bytes(path, limits.JSON_BYTES)), path.stem, **overrides)


def save(instance: Instance, path: PathLike) -> None:
    """Write an instance file."""
    if instance.pool is not None:
        instance.pool.refuse_missing_features("an instance file")
    write_text(path, json.dumps(to_dict(instance), separators=(",", ":")) + "\n")
