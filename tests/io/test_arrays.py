from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import exactaudit as ea
from exactaudit.io.instance_file import digest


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


def test_more_than_two_groups_are_all_compared_unless_one_is_named():
    given = {"X": [1, 2, 3, 4], "sensitive_features": list("abca"), "hypotheses": "stumps"}
    assert ea.from_data(**given).pool.group.tolist() == [0, 1, 2, 0]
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
    [
        ["a", "A"],
        ["a", "ａ"],
        ["a", "#SPILL!"],
        pd.Categorical(["a", "#BEZUG!"]),
        pd.interval_range(0, 2),
        ["1", "01"],
        pd.Categorical(["a", "b"], ordered=True),
        pd.to_datetime(["2024-01-01", "2024-01-02"]),
    ],
)
def test_a_column_whose_meaning_to_the_model_is_unclear_is_refused(column):
    with pytest.raises(ValueError, match="column 'c'"):
        ea.from_data(pd.DataFrame({"c": column}), sensitive_features=[0, 1], hypotheses="stumps")


def test_predictions_for_all_rows_go_with_dropped_ones():
    instance = ea.from_data([1, None, 2, 3], sensitive_features=[0, 0, 1, 1], hypotheses="stumps", drop_missing=True)
    assert ea.audit(instance, [0, 1, 0, 1], epsilon=0).estimate == Fraction(1, 2)


def assert_equals_fairlearn(predictions, y, groups, weight=None):
    from fairlearn import metrics

    for ours in ("demographic-parity", "equalized-odds"):
        given = {"sensitive_features": groups, "sample_weight": weight}
        result = ea.diameter(ea.from_data(**given, y=y, hypotheses=ea.Table([predictions]), metric=ours))
        difference, ratio = (
            getattr(metrics, f"{ours.replace('-', '_')}_{name}")(y, predictions, **given)
            for name in ("difference", "ratio")
        )
        assert (result.disparity_low, result.ratio_low) == (result.disparity_high, result.ratio_high)
        assert [result.disparity_low, result.ratio_low] == pytest.approx([difference, ratio], abs=1e-12)
        assert difference > 0.01


def test_the_values_equal_fairlearns_on_the_diabetes_data():
    from sklearn.datasets import load_diabetes

    frame = load_diabetes(as_frame=True, scaled=False).frame.assign(old=lambda frame: frame.age > 50)
    for groups in (frame.sex, frame[["sex", "old"]], frame[["sex", "old"]].to_numpy(float)):
        assert_equals_fairlearn((frame.bp > 95) * 1, (frame.target > 140) * 1, groups, frame.bmi)


def test_the_values_equal_fairlearns_on_compas(data):
    frame = pd.read_csv(data / "compas.csv")
    for groups in (frame.race == "Caucasian", frame.race, frame[["sex", "c_charge_degree"]]):
        assert_equals_fairlearn((frame.decile_score >= 5) * 1, frame.two_year_recid, groups)


def test_a_group_with_no_rows_under_a_metric_is_named_and_left_out():
    given = {"sensitive_features": {"g": list("aabbc")}, "y": [0, 1, 0, 1, 0], "metric": "equalized-odds"}
    result = ea.diameter(ea.from_data(**given, hypotheses=ea.Table(["01010"])))
    assert (result.disparity_high, len(result.rates)) == (0, 5) and "g=c has no rows that count under equal" in str(
        result
    )
    assert result.to_dict()["groups_with_no_rate"] == [{"metric": "equal-opportunity", "group": "g=c"}]
    with pytest.raises(ValueError, match="g=b, g=c have no rows with y = 1"):
        ea.from_data(**given | {"y": [0, 1, 0, 0, 0]})


@pytest.mark.parametrize(
    "groups",
    [
        pd.Categorical(["low", "high", "high", "low"], ["low", "mid", "high"], ordered=True),
        pd.cut([7, 30, 40, 8], [5, 10, 100]),
        pd.Series(pd.cut([7, 30, 40, 8], [5, 10, 100])).astype("interval"),
        pd.cut([7, 30, 40, 8], [5, 10, 100]).as_unordered(),
        pd.Categorical([2, 1, 1, 2], [2, 1], ordered=True),
        pl.Series(["low", "high", "high", "low"], dtype=pl.Enum(["low", "high"])),
        ["Qu\u00e9bec", "Rome", "Rome", "Que\u0301bec"],
        ["EU", "NA", "NA", "EU"],
    ],
    ids=range(8),
)
def test_the_greater_group_is_by_the_values_own_order(groups):
    for rows in ([0, 1, 2, 3], [1, 0, 3, 2]):
        found = ea.from_data(
            sensitive_features=groups.iloc[rows]
            if isinstance(groups, pd.Series)
            else [groups[row] for row in rows]
            if isinstance(groups, list)
            else groups[rows]
        )
        assert found.pool.group.tolist() == [row in (1, 2) for row in rows]


def test_a_group_may_have_several_values():
    assert ea.from_data(sensitive_features=list("abca"), group=["a", "c"]).pool.group.tolist() == [1, 0, 1, 1]


def test_indexes_are_checked_even_when_x_has_none():
    groups, shuffled = pd.Series([0, 0, 1], [7, 8, 9]), pd.Series([1, 0, 0], [9, 7, 8])
    instance = ea.from_data(np.arange(3), sensitive_features=groups, epsilon=0)
    assert ea.audit(instance, shuffled.sort_index()).estimate == 1
    for call in (
        lambda: ea.audit(instance, shuffled),
        lambda: ea.audit(instance, shuffled.to_frame()),
        lambda: ea.from_data(np.arange(3), sensitive_features=groups, y=shuffled),
        lambda: ea.from_data(np.arange(3), sensitive_features=groups.set_axis([2, 0, 1]), answers=pd.Series({0: 1})),
    ):
        with pytest.raises(ValueError, match="index"):
            call()


COLUMNS = {
    "age": [30, 41, 52, 23, 64, 35],
    "zip": ["02139", "10001", "94110"] * 2,
    "pay": [0.1, 0.5, None, 2.5, 1.0, 3.0],
}
GIVEN = {"sensitive_features": list("FMFMFM"), "hypotheses": "tree:depth=2", "epsilon": 0, "drop_missing": True}


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["94110", "10001", "02139"])])
def test_a_polars_frame_is_the_same_instance_and_stays_polars(kind):
    frame = pl.DataFrame(COLUMNS).with_columns(pl.col("zip").cast(kind))
    instance = ea.from_data(frame, **GIVEN | {"sensitive_features": pl.Series("sex", GIVEN["sensitive_features"])})
    assert digest(instance) == digest(ea.from_data(pd.DataFrame(COLUMNS), categories=["zip"], **GIVEN))
    assert instance.pool.group_names == ("sex=F", "sex=M")

    def model(X):
        assert X.schema == frame.schema
        return X.select((pl.col("zip") == "02139") | (pl.col("age") > 60))

    result, kept = ea.audit(instance, model), frame.drop_nulls()
    assert result.estimate == ea.audit(instance, model(frame).to_series()).estimate == Fraction(1, 3) - 1
    assert result.model_low.predict(kept[:, ::-1]).tolist() == model(kept).to_series().to_list()


def test_rows_given_as_mixed_lists_keep_their_types():
    rows = [[30, "a"], [41, "b"], [52, "c"], [23, "b"]]
    instance = ea.from_data(rows, sensitive_features=[0, 1, 0, 1], hypotheses="tree:depth=2", epsilon=0)
    result = ea.audit(instance, lambda X: [age > 25 and town == "b" for age, town in X])
    assert result.estimate == Fraction(1, 2) and result.model_high.predict(rows).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("X", [[[0, 5], [0, 5], [0, 7], [0, 7]], pd.DataFrame({"x0": 0, "x1": [5, 5, 7, 7]})])
def test_a_witness_predicts_on_categories_that_are_numbers(X):
    model = ea.diameter(ea.from_data(X, sensitive_features=list("FFMM"), categories=1, hypotheses="stumps")).model_high
    assert model.predict(X).tolist() == model.predict(np.array(X, float)).tolist() == [0, 0, 1, 1]


def test_arrow_dictionaries_are_categoricals():
    groups, codes = (
        pa.array(pd.Categorical(["lo", "hi"], ["lo", "hi"], ordered=True)),
        pa.array(pd.Categorical(["1", "2"])),
    )
    for given in (groups, pd.Series(groups, dtype=pd.ArrowDtype(groups.type))):
        pool = ea.from_data(
            pd.DataFrame({"z": pd.Series(codes, dtype=pd.ArrowDtype(codes.type))}), sensitive_features=given
        ).pool
        assert (pool.group.tolist(), pool.features[0].values) == ([0, 1], ("1", "2"))


def test_a_value_in_a_list_of_groups_may_hold_a_bar():
    assert ea.from_data(sensitive_features=["a|b", "a", "b", "c"], group=("a", "b")).pool.group.tolist() == [0, 1, 1, 0]


def test_a_positive_label_with_nothing_to_read_is_refused():
    with pytest.raises(ea.InputError, match="how to read y"):
        ea.from_data(range(4), sensitive_features=[0, 1, 0, 1], pos_label="good")
