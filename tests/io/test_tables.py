import csv
import gzip
import io
import zipfile
from fractions import Fraction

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
        (CLEAN, {"answers": "income"}, "need a rule, such as 'income>=8.3'"),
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


def gap(instance):
    """Of the true labels, as if they were the predictions."""
    return ea.audit(instance.replace(hypotheses=None), instance.pool.label, epsilon=0).estimate


@pytest.mark.parametrize("other", ["Besanc\u0327on", "Ｂｅｓａｎçｏｎ", "\u200bBESANÇON\u00a0", "Be\u00adsançon"])
def test_a_value_in_another_unicode_form_is_the_same_value(load, other):
    clean = CLEAN + "31,2,M,Besançon\n"
    typed = CLEAN + f"３１,2,Ｍ,{other}\n"
    assert digest(load(typed, group=f"town={other}")) == digest(load(clean, group="town=Besançon"))


def test_a_superscript_is_no_digit(load):
    with pytest.raises(ValueError, match="plain numbers"):
        load(CLEAN.replace("46", "10²"))


ADULT = "age,sex,income\n1,F,>50K\n2,F,>50K.\n3,M,<=50K\n4,M,>50K.\n5,M,<=50K.\n"


def test_values_that_differ_only_in_punctuation_are_not_split_silently(load):
    with pytest.raises(ValueError, match=r"give the rule 'income=>50K\|>50K\.'"):
        load(ADULT, features="age", label="income=>50K")
    assert gap(load(ADULT, features="age", label="income=>50K|>50K.")) == 1 - Fraction(1, 3)
    assert gap(load(ADULT, features="age", label="income=>50K", categories="income")) == Fraction(1, 2)
    with pytest.raises(ValueError, match="--categories income"):
        load(ADULT, features="income")
    with pytest.raises(ValueError, match="Le-Mans"):
        load(CLEAN.replace("Pau", "Le Mans", 1).replace("Pau", "Le-Mans"), group="town=Le Mans", features="age")
    assert load("age,sex\n1,A\n2,A-\n3,A+\n4,a|b\n", group="sex=a|b", features="sex").pool.group.tolist() == [
        0,
        0,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("values", "rule"),
    [("2,1,2,2", "y=2"), ("9,3,7,8", "y>=8"), ("0.9,0.1,0.6,0.7", "y>=0.5"), (".3,.1,.2,.4", "y>=.3")],
)
def test_the_hint_for_labels_splits_the_values_that_are_there(load, values, rule):
    saved = "age,sex,y\n" + "".join(f"1,{sex},{y}\n" for sex, y in zip("FMMF", values.split(","), strict=True))
    with pytest.raises(ValueError, match=f"such as '{rule}'"):
        load(saved, features="age", label="y")
    assert gap(load(saved, features="age", label=rule)) > 0


def test_the_positive_label_can_be_named(load):
    saved = "age,sex,y,seen,flag\n1,F,2,1,1\n2,M,1,,0\n3,M,2,,0\n"
    instance = load(saved, features="age", label="y", answers="seen", pos_label=2)
    assert (gap(instance.replace(answers={})), instance.answers) == (Fraction(1, 2), {0: 0})
    assert gap(load(saved, features="age", label="flag", pos_label=2)) == 1
    with pytest.raises(ValueError, match="only one label can stand beside 3"):
        load(saved, features="age", label="y", pos_label=3)


@pytest.mark.parametrize("end", ["", "\n"])
@pytest.mark.parametrize("second", ['"Lyon', 'Lyon"'])
def test_two_stray_quotes_swallow_no_row(load, second, end):
    saved = "\n".join([*LINES[:2], LINES[2].replace("Lyon", '"Lyon'), LINES[3].replace("Lyon", second), *LINES[4:]])
    with pytest.raises(ValueError, match=r"line 3.*quotes"):
        load(saved + end, features="age")
    assert load(CLEAN.replace("Besançon", '"Besançon,\nDoubs"').strip() + end).rows == 5


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


TABLE = pd.read_csv(io.StringIO(CLEAN))
ROW_NAMES = {"index_label": False, "quoting": csv.QUOTE_NONNUMERIC}


@pytest.mark.parametrize(
    ("name", "saved", "flags"),
    [
        ("pool.csv.gz", gzip.compress(CLEAN.encode()), {}),
        ("pool.csv.zip", zipped(**{"pool.csv": CLEAN, "__MACOSX/._pool.csv": "\0"}), {}),
        ("pool.parquet", TABLE.to_parquet(), {}),
        (
            "pool.parquet",
            TABLE.astype({"income": "float32", "town": "category"}).set_axis(list("vwxyz")).to_parquet(),
            {},
        ),
        ("pool.txt", TABLE.to_csv(sep=" ", **ROW_NAMES).encode(), {}),
        ("pool.txt", TABLE.set_axis(list("vwxyz")).to_csv(**ROW_NAMES).encode(), {}),
        ("pool.txt", TABLE.to_csv(sep="\t", index_label=False).encode(), {}),
        ("pool.csv", CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        ("pool.csv", CLEAN.encode("utf-8-sig"), {"encoding": "utf-8"}),
    ],
    ids=range(9),
)
def test_other_kinds_of_file_are_the_clean_file(load, tmp_path, name, saved, flags):
    (tmp_path / name).write_bytes(saved)
    assert digest(ea.load(tmp_path / name, **FLAGS | flags | {"features": None, "exclude": "sex"})) == digest(
        load(CLEAN)
    )


@pytest.mark.parametrize(
    ("name", "saved", "message"),
    [
        ("pool.csv.gz", gzip.compress(CLEAN.encode())[:-20], "archive that can be read"),
        ("pool.zip", zipped(a=CLEAN, b=CLEAN), "must hold one table"),
        ("pool.parquet", TABLE.to_parquet()[:-20], "Parquet file that can be read"),
        ("pool.xlsx", workbook(data=CLEAN)[:-200], "workbook that can be read"),
        ("pool.xlsx", workbook(data=CLEAN).replace(b"sheet1.xml", b"sheet1.xmlXX", 1), "workbook that can be read"),
        ("pool.xlsx", b"\xd0\xcf\x11\xe0 an old or locked workbook", "workbook that can be read"),
        ("pool.csv", b"age,income,sex,town\n1,8,3,F,a\n2,9,5,M,b\n", "more cells than the header"),
    ],
    ids=range(7),
)
def test_a_damaged_file_gets_a_plain_message(tmp_path, name, saved, message):
    (tmp_path / name).write_bytes(saved)
    with pytest.raises(ea.InputError, match=message):
        ea.load(tmp_path / name, **FLAGS)


def test_an_archive_is_not_unpacked_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("exactaudit.limits.TABLE_BYTES", 10_000)
    (path := tmp_path / "pool.csv.gz").write_bytes(gzip.compress(CLEAN.encode() * 1000))
    with pytest.raises(ea.TooLarge, match="larger than the limit"):
        ea.load(path, **FLAGS)


def test_categories_are_text_whatever_they_look_like(load):
    saved = "sex,kids,region\nF,1,EU\nM,3+,NA\nM,?,NA\nF,01,EU\n"
    for flags in ({"features": "kids", "drop_missing": True}, {"features": "region"}):
        with pytest.raises(ValueError, match=f"--categories {flags['features']}"):
            load(saved, **flags)
    features = load(saved, features="kids,region", categories="k*,region").pool.features
    assert [feature.values for feature in features] == [("01", "1", "3+", "?"), ("EU", "NA")]
    named = load(saved, group="region=EU", versus="region=NA", features="region", drop_missing=True)
    assert named.pool.group.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("saved", ['"age","x","sex"\n1,5,7,F\n2,5,8,M\n', "age;sex\n10;F;1\n20;M;1\n"])
def test_a_cell_too_many_in_every_row_is_not_taken_for_row_names(load, saved):
    with pytest.raises(ValueError, match="more cells than the header"):
        load(saved, features="age")


def test_rs_table_may_have_commas_in_its_cells(load):
    saved = '"age" "sex" "name"\n"2" 1,5 "F" "Roe, J"\n"7" 2,5 "M" "Doe, K"\n'
    assert load(saved, features="age").pool.features[0][1] == Fraction(5, 2)


def test_lines_in_a_quoted_cell_are_rows_only_if_they_look_like_the_others(load):
    assert load('sex,age,home\nF,1,"12 High St\nLeeds, Yorks, UK"\nM,2,b\nF,3,c\n', features="age").rows == 3
    with pytest.raises(ValueError, match="quotes"):
        load('sex,age,n,m\nF,1,"a,b\nM,2,c"\nF,3,e,f\nM,4,e,f\n', features="age")


@pytest.mark.parametrize("pair", [("St. Louis", "St Louis"), (">50K", "> 50K"), ("18-25", "18 – 25")])
def test_other_near_twins_are_refused(load, pair):
    with pytest.raises(ValueError, match="To take both"):
        load("age,sex\n1,{}\n2,{}\n3,other\n".format(*pair), group=f"sex={pair[0]}", features="age")


def test_a_model_gets_a_parquet_files_own_types(tmp_path):
    frame = pd.DataFrame({"sex": list("FFMM"), "code": ["10", "20", "30", "40"], "pay": [1.234, 2.0, 3.0, 4.0]})
    frame.assign(y=pd.Categorical([">50K", ">50K.", "no", "no"])).to_parquet(path := tmp_path / "pool.parquet")
    instance = ea.load(path, group="sex=M", features="code,pay", decimal=",", epsilon=0)
    assert instance.pool.features[1][0] == Fraction("1.234")
    assert ea.audit(instance, lambda X: X.code.isin(["30", "40"])).estimate == 1
    with pytest.raises(ValueError, match="To take both"):
        ea.load(path, group="sex=M", label="y=>50K")


def test_the_hint_for_a_stray_word_keeps_the_ones(load):
    with pytest.raises(ValueError, match="such as 'y=1'"):
        load("age,sex,y\n1,F,0\n2,M,unknown\n3,M,1\n", features="age", label="y")


def test_each_combination_that_occurs_is_a_group_however_it_is_spelt(load):
    pool = load(CLEAN + "31,2, m ,LYON\n", group=None, by="sex,town").pool
    names = "sex=F & town=Besançon", "sex=F & town=Pau", "sex=M & town=Lyon", "sex=M & town=Pau"
    assert (pool.group_names, pool.group.tolist()) == (names, [0, 2, 2, 1, 3, 2])
    assert load(CLEAN, group=None, by="age>=40").pool.group.tolist() == [1, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (CLEAN, {"by": "sex"}, "--by.*--group"),
        (CLEAN + "31,2,,Pau\n", {"group": None, "by": "sex"}, "'sex' has no value"),
        (CLEAN.replace("F", "M"), {"group": None, "by": "sex"}, "one group sex=M"),
        (CLEAN + "".join(f"{n},1,F,Pau\n" for n in range(99)), {"group": None, "by": "age"}, "by age, 99 groups"),
    ],
    ids=range(4),
)
def test_groups_that_cannot_be_compared_are_refused(load, text, flags, message):
    with pytest.raises(ValueError, match=message):
        load(text, **flags)
