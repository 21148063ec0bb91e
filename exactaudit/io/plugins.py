"""Users' own Python objects, named as `module:object` or `file.py:object`, or saved in a file."""

import importlib
import os
import sys
from operator import attrgetter
from pathlib import Path
from typing import Any

from exactaudit.errors import InputError, require

SAVED_MODELS = (".joblib", ".pkl", ".pickle")


def load_object(spec: str) -> Any:
    """The module is looked for in the current folder as well. Importing it runs its code."""
    where, _, name = spec.rpartition(":")
    if not where or not name:
        raise InputError(f"{spec!r} must have the form module:object")
    if where.endswith(".py"):
        _search_first(str(Path(where).resolve().parent))
        module = Path(where).stem
    else:
        _search_first(os.getcwd())
        module = where
    try:
        return attrgetter(name)(importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {spec}: {type(error).__name__}: {error}") from error


def is_saved_model(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in SAVED_MODELS


def load_saved_model(path: str | os.PathLike[str]) -> Any:
    """Loading runs the code that the file names. Its modules are looked for in the current folder as well."""
    joblib = require("joblib", "sklearn")
    _search_first(os.getcwd())
    try:
        return joblib.load(path)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {path}: {type(error).__name__}: {error}") from error


def _search_first(folder: str) -> None:
    if folder not in sys.path:
        sys.path.insert(0, folder)
