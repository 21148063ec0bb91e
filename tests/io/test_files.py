import json
import shutil
from fractions import Fraction
from pathlib import Path

import pytest
import referee
from cases import CLASSES, QUESTIONS, Asked, pool_case

import exactaudit as ea
from exactaudit.bench.rows import read_rows
from exactaudit.io.files import replacing
from exactaudit.io.instance_file import digest
from exactaudit.io.journal import Journal

STORED = Path(__file__).parents[1] / "stored"
TABLE = '{"format": 1, "epsilon": 0, "class": {"kind": "table", "labelings": %s, "mu": %s}}'
POOL = '{"format": 1, "class": {"kind": "stumps"}, "pool": {"features": %s, "group": %s}}'


@pytest.mark.parametrize("seed", range(len(CLASSES)))
def test_an_instance_survives_saving(seed, tmp_path):
    instance, mus = pool_case(CLASSES[seed], seed, answered=2)
    ea.save(instance, path := tmp_path / "saved.json")
    assert digest(ea.load(path)) == digest(instance)
    assert ea.diameter(ea.load(path)).mu_high == max(mus.values())
    assert ea.load(path, epsilon=0.25, hypotheses="boxes").hypotheses == ea.Boxes()


def test_decimals_in_json_are_exact(tmp_path):
    (path := tmp_path / "i.json").write_text(POOL % ("[[0.1], [0.1000000000000000000001]]", "[0, 1]"), "utf-8-sig")
    assert ea.load(path).pool.features[0][1] - Fraction(1, 10) == Fraction(1, 10**22)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE % ('["01", "011"]', "[0, 1]"), r"labelings\[1\] has 3 labels"),
        (TABLE % ('["01", "0x"]', "[0, 1]"), r"labelings\[1\] must hold only 0 and 1"),
        (TABLE % ('["01", "01"]', "[0, 1]"), "equal but have different mu"),
        (TABLE % ('["01"]', "[0, 1]"), "mu must have one entry"),
        (TABLE % ('["01"]', "[NaN]"), "mu is not a number"),
        (TABLE % ('["01"]', "[1e999999999]"), "more than 400 digits"),
        (TABLE % ('["01"]', f"[{'9' * 9999}]"), "more than 400 digits"),
        (POOL % ("[[1], [2, 3]]", "[0, 1]"), r"features\[1\] has 2 values"),
        (POOL % ("[[1], [null]]", "[0, 1]"), "x0 is not a number in row 1"),
        (POOL % ("[[1], [2]]", "[0, 2]"), r"group\[1\] is 2, but no row is in group 1"),
        (POOL % ("[[1], [2]]", "[1, 1]"), "group 0 has no rows"),
        ('{"format": 1, "class": {"kind": "stumps"}, "epsilom": 1}', "epsilom"),
        ('{"format": 1, "epsilon": 0, "epsilon": 1}', "appears twice"),
        ('{"format": 3}', "newer than this release"),
        ('{"format": 1,\n?}', "line 2, column 1"),
        ("[" * 10**6, "nested too deeply"),
    ],
    ids=range(16),
)
def test_a_bad_instance_file_is_refused_with_its_name(text, message, tmp_path):
    (path := tmp_path / "bad.json").write_text(text)
    with pytest.raises(ValueError, match=f"bad.json: .*{message}"):
        ea.load(path)


def test_an_output_appears_whole_or_not_at_all(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_files_of_format_1_still_open(tmp_path):
    """These files must never be rewritten: they stand for what users have stored."""
    instance = ea.load(STORED / "instance-1.json")
    assert ea.cost(instance).cost == json.loads((STORED / "cost-certificate-1.json").read_text())["lower"]["bound"]
    assert ea.verify(STORED / "cost-certificate-1.json").valid and ea.verify(STORED / "audit-certificate-1.json").valid
    assert [(row.digest, row.status) for row in read_rows(STORED / "rows-1.jsonl")] == [(digest(instance), "solved")]


def test_benchmark_rows_of_format_2_still_open():
    assert [(row.format, row.status) for row in read_rows(STORED / "rows-2.jsonl")] == [(1, "solved"), (2, "wrong")]


def test_instances_with_a_prior_or_exceptions_still_open():
    assert ea.cost(ea.load(STORED / "instance-2-prior.json"), objective="mean").cost == Fraction(11, 8)
    near = ea.load(STORED / "instance-2-exceptions.json")
    assert digest(near) == digest(ea.load(STORED / "instance-1.json", exceptions=1))


def test_files_of_a_verdict_on_several_groups_still_open(tmp_path):
    instance = ea.load(STORED / "instance-2.json")
    assert (instance.question, instance.ratio, len(instance.pool.group_names)) == ("verdict", Fraction(4, 5), 3)
    assert "the verdict beyond" in ea.verify(STORED / "audit-certificate-1-verdict.json").claim
    result = ea.audit(
        instance, lambda X: 1 / 0, log=shutil.copy(STORED / "log-2-rates.jsonl", tmp_path), trust_log=True
    )
    assert (result.verdict, result.confidence) == ("beyond", 0.95)


@pytest.mark.parametrize("kind", QUESTIONS)
def test_a_question_survives_saving(kind, tmp_path):
    asked = Asked("stumps", kind, 3, answered=1)
    ea.save(asked.instance, path := tmp_path / "saved.json")
    assert digest(ea.load(path)) == digest(asked.instance) != digest(asked.instance.replace(epsilon=0.77))
    assert ea.cost(ea.load(path)).cost == referee.cost(asked.rates, asked)
    assert ea.load(path, question="estimate").threshold is ea.load(path, question="verdict", ratio=1).threshold is None


def test_a_journal_waits_for_its_lock_without_blocking_in_the_system(tmp_path, monkeypatch):
    """The first holder lets go after the second has been refused three times."""
    first, pauses = Journal(tmp_path / "rows"), []
    first.append("{}")
    monkeypatch.setattr("time.sleep", lambda seconds: pauses.append(seconds) or (len(pauses) == 3 and first.close()))
    second = Journal(tmp_path / "rows", wait=True)
    second.close()
    assert (len(pauses), second.data) == (3, b"{}\n")
