"""The benchmarks' instances on real data. docs/benchmarking.md says where the files are from."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from exactaudit import bits
from exactaudit.errors import InputError, require
from exactaudit.hypotheses import Table, Tree
from exactaudit.io.files import about
from exactaudit.io.instance_file import save
from exactaudit.io.sources import load
from exactaudit.problem.features import Points
from exactaudit.problem.instance import Instance

COMPAS_FEATURES = (
    "age",
    "priors_count",
    "sex",
    "c_charge_degree",
    "juv_fel_count",
    "juv_misd_count",
    "juv_other_count",
)


def with_fitted_model(instance: Instance) -> Instance:
    """Replace the true labels by a logistic regression's predictions, which then stand for the black box."""
    pool = instance.pool
    assert pool is not None
    X = Points.of(pool.features, np.arange(len(pool))).floats()
    model = require("sklearn.linear_model", "sklearn").LogisticRegression(max_iter=5000).fit(X, pool.label)
    return instance.replace(pool=replace(pool, label=model.predict(X)))


def paper_pools(compas_binary: Path | None, student: Path | None) -> dict[str, Instance]:
    pools = {}
    if compas_binary:
        pools["compas-21"] = load(
            compas_binary, group="race_is_causasian", exclude="", label="arrest", hypotheses="linear"
        )
    if student:
        pools["student"] = load(student, group="sex=F", exclude="G1,G2", label="G3>=11", hypotheses="linear")
    return {name: with_fitted_model(instance) for name, instance in pools.items()}


def _after_random_rows(instance: Instance, count: int, seed: int) -> Instance:
    assert instance.pool is not None and instance.pool.label is not None
    rows = np.random.default_rng(seed).choice(instance.rows, count, replace=False).tolist()
    return instance.replace(answers={row: int(instance.pool.label[row]) for row in rows})


def _compas(path: Path, seeds: int) -> Iterator[tuple[str, Instance]]:
    def pool(features: int, hypotheses: str) -> Instance:
        return load(
            path,
            group="race=Caucasian",
            features=COMPAS_FEATURES[:features],
            label="two_year_recid",
            hypotheses=hypotheses,
        )

    fitted = with_fitted_model(pool(2, "linear"))
    for seed in range(seeds):
        yield f"plane/compas-2-after-120-seed-{seed}", _after_random_rows(fitted, 120, seed)
    for features, counts in ((4, (50,)), (7, (20, 50, 120))):
        fitted = with_fitted_model(pool(features, "linear"))
        for count in counts:
            yield f"halfspaces/compas-{features}-after-{count}", _after_random_rows(fitted, count, 0)
    yield "audits/compas-7-at-0.01", fitted.replace(epsilon="0.01")
    trees = pool(7, "tree:depth=2")
    assert trees.pool is not None
    ages, priors = (feature.expand()[0].numerators for feature in trees.pool.features[:2])
    black_box = np.where(priors >= 3, ages < 50, ages < 23)  # a tree of depth 2
    trees = trees.replace(pool=replace(trees.pool, label=black_box))
    yield "trees/compas-7-after-0", trees
    for depth in (3, 4):
        yield f"trees/compas-7-depth-{depth}", trees.replace(hypotheses=Tree(depth))
    yield "trees/compas-7-after-20", _after_random_rows(trees, 20, 0)
    for epsilon in ("0.05", "0.02", "0.005"):
        yield f"stumps/compas-stumps-at-{epsilon}", pool(7, "stumps").replace(epsilon=epsilon)


def _read_labelled_lines(path: Path) -> bits.Array:
    """An integer matrix whose first column is the label, and whose other columns are binary features."""
    rule = "each line must hold a whole number as its label and then features that are 0 or 1, between spaces"
    try:
        data = np.loadtxt(path, ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise InputError(f"{rule}: {str(error).partition(';')[0]}") from None
    if data.shape[1] < 2:
        raise InputError(rule)
    bad_rows = np.flatnonzero((data[:, 0] % 1 != 0) | ~np.isin(data[:, 1:], (0, 1)).all(axis=1))
    if len(bad_rows):
        raise InputError(f"{rule}, and row {bad_rows[0]} does not")
    return data.astype(np.int64)


def decision_table(path: Path) -> Instance:
    """An instance from a decision-tree data set: a row is a hypothesis, a feature is a query, and the label is μ.

    Rows with equal features are merged under their commonest label, with ties going to the smallest. A column is
    dropped if it is constant, or equal or opposite to an earlier column.
    """
    with about(path), warnings.catch_warnings(action="ignore"):  # NumPy warns if the file is empty
        data = _read_labelled_lines(path)
        rows, inverse = np.unique(data[:, 1:], axis=0, return_inverse=True)
        labels, codes = np.unique(data[:, 0], return_inverse=True)
        votes = np.zeros((len(rows), len(labels)), np.int64)
        np.add.at(votes, (inverse.ravel(), codes), 1)
        if len(rows) == 1:
            raise InputError("no feature tells any two rows apart")
        columns = bits.distinct_splits(bits.pack(rows.T), len(rows))
        table = Table(rows[:, columns], mu=labels[votes.argmax(axis=1)])
        return Instance(table, epsilon=Fraction(0))


def _decision_tables(paths: Sequence[Path]) -> Iterator[tuple[str, Instance]]:
    found: dict[str, Path] = {}
    for given in paths:
        files = sorted(given.glob("*.txt")) if given.is_dir() else [given]
        if not files:
            raise InputError(f"{given}: the folder has no .txt file")
        for path in files:
            if found.setdefault(path.stem, path) != path:
                raise InputError(f"{found[path.stem]} and {path} would make one instance file; rename one")
            yield f"decision-trees/{path.stem}", decision_table(path)


def write_instances(
    folder: Path,
    compas: Path | None,
    compas_binary: Path | None,
    student: Path | None,
    german: Path | None,
    decision_trees: Sequence[Path],
    seeds: int,
) -> int:
    """Write the instances, with a subfolder for each benchmark. Returns the number of files."""
    made = dict(_compas(compas, seeds)) if compas else {}
    made |= _decision_tables(decision_trees)
    for name, instance in paper_pools(compas_binary, student).items():
        made |= {f"audits/{name}-at-{each}": instance.replace(epsilon=each) for each in ("0.05", "0.01")}
        for count in (20, 50, 120):
            made |= {
                f"pools/{name}-after-{count}-seed-{seed}": _after_random_rows(instance, count, seed)
                for seed in range(seeds)
            }
    if german:
        credit = load(german, no_header=True, group="13>=25", exclude="21", label="21=1", hypotheses="linear")
        made["audits/german-at-0.02"] = with_fitted_model(credit).replace(epsilon="0.02")
    if not made:
        raise InputError("give at least one of --compas, --compas-binary, --student, --german and --decision-trees")
    for name, instance in made.items():
        path = folder / f"{name}.json"
        with about(folder):
            path.parent.mkdir(parents=True, exist_ok=True)
        save(instance.replace(name=path.stem), path)
    return len(made)
