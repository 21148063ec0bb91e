"""Which rows of a file count: filters, missing values, stray headers and merged cells, in each kind of file."""

import shlex
from fractions import Fraction
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import exactaudit as ea
from exactaudit.io.instance_file import digest

TABLE = pd.DataFrame(
    {
        "female": [1, 1, 1, 1, 0, 0, 0, 0, None],
        "age": [20, 30, None, None, 25, 35, 45, None, 50],
        "job": ["a", "b", "a", "c", "a", "b", "c", "a", "a"],
        "hired": [1, 0, 0, 0, 1, 1, 0, 1, 0],
    }
)
AUDIT = ["--group", "female=1", "--predictions", "hired", "--epsilon", "0", "--json"]


@pytest.mark.parametrize("placeholder", [".", ".a", ".Z", "._"])
def test_the_missing_values_of_stata_and_sas_are_missing(placeholder, cli):
    TABLE.to_csv("t.csv", index=False, na_rep=placeholder)
    refused = cli("audit", "t.csv", *AUDIT)
    assert refused.code == 2 and "'female' has no value at line 10" in refused.err and "categories" not in refused.err
    assert cli("audit", "t.csv", *AUDIT, "--drop-missing").json["estimate"] == "-1/2"


def test_dropped_rows_are_counted_by_group_in_the_refusal_and_in_the_result(cli):
    TABLE.to_csv("t.csv", index=False)
    flags = ["t.csv", *AUDIT[:-1], "--features", "age", "--class", "stumps"]
    counts = "4 rows with a missing value: 1 of the 4 in female=0.0; 2 of the 4 in female=1; 1 with no known group"
    assert counts in cli("audit", *flags).err and counts in cli("audit", *flags, "--drop-missing").out
    (left_out,) = cli("audit", *flags, "--drop-missing", "--json").json["left_out"]
    assert [(each["rows"], each["of"]) for each in left_out["by_group"]] == [(1, 4), (2, 4)]
    assert "an audit with no class takes these rows" in cli("audit", *flags, "--where", "female!=").err


def test_the_hint_for_a_missing_group_does_not_drop_rows_that_only_lack_a_feature(cli):
    TABLE.to_csv("t.csv", index=False)
    hint = cli("audit", "t.csv", *AUDIT, "--features", "age").err
    assert "--drop-missing" not in hint
    words = shlex.split(hint[hint.index("--where") : hint.index(", and the result")])
    assert cli("audit", "t.csv", *AUDIT, "--features", "age", *words).json["estimate"] == "-1/2"


def test_where_keeps_the_rows_that_meet_every_rule(cli):
    TABLE.to_csv("t.csv", index=False)
    run = cli("audit", "t.csv", *AUDIT, "--where", "job!=c", "--where", "female=0|1")
    assert Fraction(run.json["estimate"]) == Fraction(1, 3) - 1 and run.json["left_out"][0]["rows"] == 3
    assert "'age' has no value" in cli("audit", "t.csv", *AUDIT, "--where", "age>=25", "--where", "female!=").err
    assert "no row meets" in cli("audit", "t.csv", *AUDIT, "--where", "job=c", "--where", "job=a").err
    assert "has no value 'd'" in cli("audit", "t.csv", *AUDIT, "--where", "job!=d").err
    assert ea.load("t.csv", group="job=a", where="age>=30", drop_missing=True).rows == 4


def test_a_group_whose_rows_are_all_dropped_is_named_and_has_no_rate(tmp_path):
    TABLE.assign(age=TABLE.age.mask(TABLE.job == "b")).to_csv(path := tmp_path / "t.csv", index=False)
    instance = ea.load(path, by="job", features="age", hypotheses="stumps", drop_missing=True)
    assert instance.pool.group_names == ("job=a", "job=c") and "2 of the 2 in job=b" in str(instance)


@pytest.mark.parametrize("second", ["Sex of the applicant,years,Kind of job,Hired?", ",years,,", "Sex,,Job title,"])
def test_a_second_header_row_is_no_person(second, tmp_path):
    rows = "F,20,a,yes\nM,30,b,no\n" * 6
    (path := tmp_path / "t.csv").write_text(f"sex,age,job,hired\n{second}\n{rows}")
    with pytest.raises(ea.InputError, match=r"line 2 .* second header row"):
        ea.load(path, group="sex=F")
    path.write_text(f"sex,age,job,hired\nX,,c,no\n{rows}")  # an unusual person shares some value with the others
    assert ea.load(path, group="sex=F").rows == 13


def test_a_cell_that_is_merged_downward_counts_for_all_its_rows(tmp_path):
    table = TABLE.dropna().set_index(["female", "job"])
    table.to_excel(merged := tmp_path / "merged.xlsx")
    table.to_csv(plain := tmp_path / "plain.csv")
    assert openpyxl.load_workbook(merged).active.merged_cells.ranges
    assert len({digest(ea.load(each, group="female=1", features="age,job")) for each in (merged, plain)}) == 1


def test_stata_and_sas_files_read_like_the_csv_file(tmp_path):
    """The transport file holds TABLE. Its zeros are those that pandas reads as 5e-79."""
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    TABLE.to_stata(tmp_path / "t.dta", write_index=False)
    paths = tmp_path / "t.csv", tmp_path / "t.dta", Path(__file__).with_name("table.xpt")
    flags = {"group": "female", "features": "age,job", "label": "hired", "drop_missing": True}
    assert len({digest(ea.load(path, **flags)) for path in paths}) == 1
    for name in ("bad.dta", "bad.xpt", "bad.sas7bdat"):
        (tmp_path / name).write_text("female\n1\n")
        with pytest.raises(ea.InputError, match="file that can be read"):
            ea.load(tmp_path / name, group="female")
