import io
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import exactaudit as ea
from exactaudit.io.instance_file import digest

CLEAN = "age,income,sex,town\n59,8.3,F,Besançon\n46,8.95,M,Lyon\n23,4,M,Lyon\n43,1.4,F,Pau\n30,12.5,M,Pau\n"
FLAGS = {"group": "sex=F", "features": "age,income,town", "hypotheses": "stumps"}
LINES = CLEAN.splitlines()


@pytest.fixture
def load(tmp_path):
    def loader(content, **flags):
        (path := tmp_path / "pool.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return ea.load(path, **FLAGS | flags)

    return loader


def workbook(**sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for name, text in sheets.items():
            pd.read_csv(io.StringIO(text)).to_excel(writer, sheet_name=name, startrow=2)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Applicants, by sex\n\n" + CLEAN + ",,,\n\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("Lyon", " LYON", 1).replace("age", " AGE ").replace("F,P", "f ,P"),
        "\n".join(f"{line},{line.split(',')[0]}" for line in LINES),
        "\n".join(f"{line},," for line in LINES),
        "\n".join(
            ",".join(f'"{cell}"' for cell in line.replace(".", "_").split(",")).replace("_", ",") for line in LINES
        ),
        pd.read_csv(io.StringIO(CLEAN)).to_csv(),
        workbook(data=CLEAN),
        CLEAN.replace("23,", f"{LINES[0]}\n23,"),
    ],
    ids=range(17),
)
def test_a_file_as_people_save_it_is_the_clean_file(load, saved):
    assert digest(load(saved)) == digest(load(CLEAN))
    assert digest(load(saved, features=None, exclude="sex")) == digest(load(CLEAN))


@pytest.mark.parametrize(
    ("saved", "flags", "message"),
    [
        (CLEAN.replace("46,", ","), {}, r"'age' has no value at line 3.*--drop-missing"),
        (CLEAN.replace(",M,Pau", ",?,Pau"), {}, "'sex' has no value at line 6"),
        (CLEAN.replace("8.95", "lots"), {}, r"'income' must hold plain numbers.*line 3 \('lots'\)"),
        (CLEAN.replace("8.95", "lots"), {"drop_missing": True}, "plain numbers"),
        ("age,income,sex,town\n1,$5,F,a\n2,$6,M,a\n", {}, "plain numbers"),
        ('age,income,sex,town\n1,"1,200",F,a\n2,950,M,a\n', {}, "--decimal"),
        ("age;income;sex;town\n1;1.200;F;a\n2;950;M;a\n", {}, "--decimal"),
        (CLEAN.replace("8.95", "8,95"), {}, "more cells than the header.*line 3"),
        (CLEAN.replace("8.95", "1e999999999"), {}, "'income'.*more than 400 digits"),
        (CLEAN.encode("cp1252"), {}, "'town' is not UTF-8"),
        (CLEAN.replace("Pau\n30", '"Pau\n30'), {}, "quotes"),
        (CLEAN.replace("town", "age"), {"features": "age"}, "two columns are named 'age'"),
        (CLEAN, {"features": "age,incme"}, "no column 'incme'; did you mean 'income'"),
        (CLEAN, {"group": "town=Lion"}, "no value 'Lion'; did you mean 'Lyon'"),
        (CLEAN, {"group": "sex"}, "need a rule, such as 'sex=F'"),
        (CLEAN, {"answers": "income"}, "need a rule, such as 'income>=0.5'"),
        (CLEAN, {"versus": "age>40"}, "overlap at line 2, 5"),
        (CLEAN, {"group": "age>99"}, "age>99 has no rows"),
        (CLEAN.replace("23", "-1"), {"weight": "age"}, "'age' is negative at line 4"),
        (CLEAN, {"hypotheses": "monotone"}, "'town' is text"),
        ("age,income,sex,town\n" + "".join(f"1,2,{'FM'[n % 2]},id{n}\n" for n in range(40)), {}, "identifier"),
        (workbook(one=CLEAN, two=CLEAN), {}, "--sheet"),
        (CLEAN + "Total,35.15,all,all", {}, "line 7 looks like a row of totals"),
        (CLEAN.replace("Lyon", '"Lyon'), {"features": "age"}, "quotes"),
        (CLEAN.replace(",M,Pau", ",#REF!,Pau"), {}, "'sex' has no value"),
        ("sex;age\nF;30.000\nM;4.500\n", {"features": "age"}, "--decimal"),
        ("sex,age\nF,2024-01-01\nM,2024-01-02\n", {"features": "age"}, "dates"),
        (LINES[0], {}, "no rows"),
        ("", {}, "empty"),
    ],
    ids=range(29),
)
def test_what_is_wrong_or_ambiguous_is_named(load, saved, flags, message):
    with pytest.raises(ValueError, match=message):
        ea.diameter(load(saved, **flags))


def test_an_unused_column_may_hold_anything(load):
    assert digest(load(CLEAN.encode("cp1252"), features="age")) == digest(load(CLEAN, features="age"))


def test_the_decimal_mark_can_be_named(load):
    saved = 'age,income,sex,town\n1,"1,200",F,a\n2,950,M,a\n'
    assert [load(saved, decimal=mark).pool.features[1][0] for mark in ".,"] == [1200, Fraction(6, 5)]


def test_rows_that_are_left_out_are_counted(load):
    instance = load(CLEAN.replace("46,", "n/a,"), group="town=pau", versus="town=Lyon", drop_missing=True)
    assert instance.pool.lines.tolist() == [4, 5, 6]
    assert "1 row with a missing value" in str(instance) and "1 row in neither group" in str(instance)


def test_rules_answers_and_exclude(load):
    saved = "x,g,y,seen,w,m_1,m_2\n1,-1,yes,,1,0,1\n2,+1,No,TRUE,0.5,1,1\n3,1.0,no,false,2,0,0\n"
    instance = load(saved, group="g", features=None, exclude="m_*", label="y", answers="seen", weight="w")
    assert [feature.name for feature in instance.pool.features] == ["x", "g"]
    assert (instance.pool.group.tolist(), instance.pool.label.tolist()) == ([0, 1, 1], [1, 0, 0])
    assert instance.answers == {1: 1, 2: 0}
    listed = ea.diameter(load(saved, group="x>=2", features=None, hypotheses="table", models="m_*"))
    assert (listed.mu_high, str(listed.model_high)) == (Fraction(1, 2), "m_1")
    assert load("\n".join(LINES[1:]), no_header=True, group="3=F", features="1").rows == 5


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2 << 30)
    with pytest.raises(ea.TooLarge, match="larger than the limit"):
        ea.load(path, **FLAGS)


@pytest.mark.parametrize(
    "groups",
    [
        [0, 1, 1, 0],
        [False, True, True, False],
        [9, 10, 10, 9],
        np.array(list("FMMF")),
        pd.Categorical(list("FMMF")),
        pd.DataFrame({"g": [1.0, 2, 2, 1]}),
    ],
    ids=range(6),
)
def test_groups_of_any_type(groups):
    assert ea.from_data([1, 2, 3, 4], sensitive_features=groups, hypotheses="stumps").pool.group.tolist() == [
        0,
        1,
        1,
        0,
    ]


def test_more_than_two_groups_must_be_named():
    given = {"X": [1, 2, 3, 4], "sensitive_features": list("abca"), "hypotheses": "stumps"}
    with pytest.raises(ValueError, match=r"a, b, c\. Name group 1"):
        ea.from_data(**given)
    assert ea.from_data(**given, group="a").pool.group.tolist() == [1, 0, 0, 1]
    paired = ea.from_data(**given, group="c", versus="a", answers={3: 1})
    assert (paired.pool.group.tolist(), paired.answers) == ([0, 1, 0], {2: 1})


def test_series_that_do_not_line_up_and_missing_values_are_refused():
    X = pd.DataFrame({"x": [1, 2, None]})
    for groups, message in (
        ([0, 1], "has 2 rows"),
        (pd.Series([0, 1, 0], [2, 1, 0]), "indexes"),
        ([0, 1, 0], "'x' has no value at row 2"),
        ([0, None, 1], "no value at row 1"),
    ):
        with pytest.raises(ValueError, match=message):
            ea.from_data(X, sensitive_features=groups, hypotheses="stumps")
    assert ea.from_data(X, sensitive_features=[0, 1, 0], hypotheses="stumps", drop_missing=True).rows == 2


@pytest.mark.parametrize(
    "column",
    [["a", "A"], ["1", "01"], pd.Categorical(["a", "b"], ordered=True), pd.to_datetime(["2024-01-01", "2024-01-02"])],
)
def test_a_column_whose_meaning_to_the_model_is_unclear_is_refused(column):
    with pytest.raises(ValueError, match="column 'c'"):
        ea.from_data(pd.DataFrame({"c": column}), sensitive_features=[0, 1], hypotheses="stumps")


def test_a_black_box_gets_booleans_and_codes_as_they_were(load):
    from exactaudit.io.rows import model_inputs, text_rows

    instance = load("sex;smoker;zip;pay\nF;True;02139;75\u00a0771\nM;False;10001;8,5\n", features="smoker,zip,pay")
    assert model_inputs(instance)([0, 1]).to_dict("list") == {
        "smoker": [True, False],
        "zip": [2139, 10001],
        "pay": [75771, 8.5],
    }
    assert text_rows(instance, [0])[1] == ["True", "02139", "75771"]


def test_predictions_for_all_rows_go_with_dropped_ones():
    instance = ea.from_data([1, None, 2, 3], sensitive_features=[0, 0, 1, 1], hypotheses="stumps", drop_missing=True)
    assert ea.audit(instance, [0, 1, 0, 1], epsilon=0).estimate == Fraction(1, 2)


def assert_equals_fairlearn(predictions, groups, weight=None):
    from fairlearn.metrics import demographic_parity_difference

    instance = ea.from_data(sensitive_features=groups, hypotheses=ea.Table([predictions]), sample_weight=weight)
    theirs = demographic_parity_difference(predictions, predictions, sensitive_features=groups, sample_weight=weight)
    assert float(abs(ea.diameter(instance).mu_high)) == pytest.approx(theirs, abs=1e-12) and theirs > 0.01


def test_the_gap_equals_fairlearns_on_the_diabetes_data():
    from sklearn.datasets import load_diabetes

    frame = load_diabetes(as_frame=True, scaled=False).data
    assert_equals_fairlearn((frame.bp > 95).astype(int), frame.sex, frame.bmi)


def test_the_gap_equals_fairlearns_on_compas(data):
    frame = pd.read_csv(data / "compas.csv")
    assert_equals_fairlearn((frame.decile_score >= 5).astype(int), frame.race == "Caucasian")
