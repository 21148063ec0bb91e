import pytest
from cases import FRAME, GROUP

import exactaudit as ea


@pytest.fixture
def instance():
    return ea.from_data(FRAME, sensitive_features=GROUP, hypotheses="stumps", epsilon=0.02)


@pytest.fixture
def table(tmp_path):
    FRAME.assign(g=GROUP).to_csv(tmp_path / "pool.csv", index=False)
    return ["pool.csv", "--group", "g", "--exclude", "g", "--class", "stumps", "--epsilon", "0.02", "--json"]
