"""What `monotone` and `additive` make of users' columns."""

import numpy as np
import pandas as pd
import pytest

import exactaudit as ea

X = pd.DataFrame({"income": [1, 2, 3, 1, 2, 3], "Debt": [0, 5, 2, 7, 1, 9], "town": list("aabbcc")})
GROUP = [0, 1, 0, 1, 0, 1]


def test_directions_are_named_as_columns_are_and_survive_saving(tmp_path):
    instance = ea.from_data(X, sensitive_features=GROUP, hypotheses="monotone:falling=debt,free=TOWN", epsilon=0)
    same = instance.replace(hypotheses=ea.Monotone(falling=["Debt"], free=["town"]))
    ea.write_certificate(result := ea.cost(same, certify=True), tmp_path / "proof.json")
    assert ea.verify(tmp_path / "proof.json").claim == f"Cost = {ea.cost(instance).cost}" == f"Cost = {result.cost}"
    model = ea.diameter(instance.replace(answers={1: 1, 0: 0, 2: 0, 3: 0, 4: 0, 5: 0})).model_high
    new = pd.DataFrame({"income": [2.5, 2.5, 2.5, 1.9], "Debt": [4.5, 5.5, 4.5, 0], "town": list("aaba")})
    assert model.predict(new).tolist() == [1, 0, 0, 0] and "or below it in Debt" in str(model)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("monotone", "monotone:free=town"),
        ("monotone:falling=town", "'town' is text"),
        ("monotone:falling=dept,free=town", "'dept' is no feature.*Debt"),
        ("monotone:falling=debt,free=town|debt", "both falling and free"),
    ],
)
def test_directions_that_make_no_sense_are_refused(spec, message):
    with pytest.raises(ValueError, match=message):
        ea.diameter(ea.from_data(X, sensitive_features=GROUP, hypotheses=spec))


def test_monotone_takes_more_points_than_its_milp_does():
    """On one feature it is a threshold."""
    group = np.random.default_rng(0).random(12_000) < np.linspace(0.3, 0.7, 12_000)
    instance = ea.from_data(np.arange(12_000), sensitive_features=group, hypotheses="monotone")
    assert ea.diameter(instance).mu_high == ea.diameter(instance.replace(hypotheses=ea.Stumps())).mu_high
    with pytest.raises(ea.TooLarge, match="take the solver auto"):
        ea.diameter(instance, solver="cpsat")


def test_boosted_stumps_are_additive_and_an_interaction_is_not():
    grid = pd.DataFrame([(a, b, c) for a in range(4) for b in range(3) for c in "xyz"], columns=list("abc"))
    instance = ea.from_data(grid, sensitive_features=grid.index % 5 < 2, hypotheses="additive", epsilon=0)
    labels = (2 * (grid.a == 1) - (grid.b >= 2) + (grid.c == "y") >= 1).to_numpy()
    result = ea.audit(instance, labels)
    assert result.status == "certified" and result.queries < len(grid)
    assert (result.model_low.predict(grid.assign(a=grid.a + 0.5)) == result.model_low.predict(grid)).all()
    assert ea.audit(instance, (grid.a >= 2) ^ (grid.b >= 1)).status == "outside-class"


def test_additive_refuses_a_feature_that_is_not_binned():
    with pytest.raises(ea.TooLarge, match=r"'x0'.*bins"):
        ea.diameter(ea.from_data(range(2000), sensitive_features=[0, 1] * 1000, hypotheses="additive"))
