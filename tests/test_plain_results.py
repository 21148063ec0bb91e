"""Results are plain data: they pickle, hold no solver, and can be used in full afterwards."""

import gc
import pickle
import weakref

import numpy as np
import pytest

import exactaudit as ea
from exactaudit.deadline import Deadline
from exactaudit.minimax import strategy
from exactaudit.minimax.tree import LEAF, Branch
from exactaudit.oracle.oracle import Oracle

SMALL = ea.load("linear-2d-12")


def first_feature_is_positive(X):
    return X.iloc[:, 0] > 0


CALLS = {
    "cost": lambda: ea.cost(SMALL, certify=True),
    "cost by a solver": lambda: ea.cost(ea.load("selection-4-2"), solver="cpsat", certify=True),
    "mean": lambda: ea.cost(SMALL, objective="mean"),
    "randomized": lambda: ea.cost(ea.load("stumps-30"), objective="randomized"),
    "audit": lambda: ea.audit(SMALL, lambda X: first_feature_is_positive(X)),
    "audit with no class": lambda: ea.audit(SMALL.replace(hypotheses=None), first_feature_is_positive),
    "diameter": lambda: ea.diameter(SMALL),
    "classification": lambda: ea.constrained_classification(SMALL, {0: 1, 1: 0}, {}),
    "specifying set": lambda: ea.specifying_set(SMALL, np.zeros(12, int)),
    "measures": lambda: ea.measures(ea.load("selection-4-2")),
    "profile": lambda: ea.profile(SMALL),
    "evaluate": lambda: ea.evaluate(SMALL),
    "claims": lambda: ea.check_claims(ea.load("selection-4-2")),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_result_survives_pickling_and_keeps_no_oracle(name, monkeypatch, tmp_path):
    oracles, make = weakref.WeakSet(), Oracle.__init__
    monkeypatch.setattr(Oracle, "__init__", lambda self, *given: oracles.add(self) or make(self, *given))
    result = CALLS[name]()
    gc.collect()
    assert not oracles
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.to_dict(), str(copy)) == (result.to_dict(), str(result))
    if name in ("cost", "cost by a solver", "mean", "randomized", "audit"):
        ea.write_certificate(copy, tmp_path / "proof.json")
        assert ea.verify(tmp_path / "proof.json").valid
    if name == "cost":
        assert str(copy.strategy) == str(result.strategy) == str(pickle.loads(pickle.dumps(result)).strategy)
    if name.startswith("audit"):
        ea.write_report(copy, tmp_path / "report.html")
        assert copy.history()[-1].labels == len(result.labels)


def test_a_deep_strategy_with_shared_branches_pickles():
    """Written out, it would have 2^5000 nodes, and recursion would go 5,000 levels deep."""
    node = LEAF
    for point in range(5_000):
        node = Branch(point, node, node)
    copy = pickle.loads(pickle.dumps(node))
    assert (copy.depth, copy.size, copy.point) == (node.depth, node.size, node.point)
    for _ in range(5_000):
        copy = copy.child(1)
    assert copy is LEAF


def test_printing_a_strategy_takes_bounded_work_and_stays_true(monkeypatch):
    tree = ea.cost(SMALL).strategy
    assert "somewhere" not in str(tree)
    monkeypatch.setattr(strategy, "CAPTION_WORK", 0)
    unsolved, meter = pickle.loads(pickle.dumps(tree)), Deadline()
    captions = {path: caption for path, node, caption in unsolved.captions() if node.query is None}
    assert meter.work_done < 0.05 and all("somewhere" in caption for caption in captions.values())
    for path, leaf in tree.walk():
        if path in captions and leaf.interval:
            low, high = map(ea.exact.fraction, captions[path].split("[")[1].strip("]").split(", "), "lh")
            assert low <= leaf.interval[0] and leaf.interval[1] <= high
