import csv
import math

import pytest

import exactaudit as ea
from exactaudit.bench import experiment
from exactaudit.bench.curves import Curves
from exactaudit.bench.methods import run_auditors
from exactaudit.bench.peers import hinge_diameter
from exactaudit.bench.real_data import decision_table, with_fitted_model
from exactaudit.bench.report import Report
from exactaudit.bench.rows import Row, append_row, read_rows, tasks_for
from exactaudit.oracle.problem import Problem


def row(suite, name, method, status="solved", seconds=1, seed=0, **more):
    given = {"suite": suite, "name": name, "digest": name, "method": method, "status": status, "seconds": seconds}
    return Row(seed=seed, time_limit=10, memory=1, **given, **more)


def lines_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_report_from_rows_alone(cli, tmp_path):
    runs = [("a", "x", "solved", 1), ("b", "x", "solved", 3), ("c", "x", "limit", 10)]
    runs += [("a", "y", "solved", 0.5), ("b", "y", "crash", 0), ("c", "y", "timeout", 12)]
    for name, *rest in runs:
        append_row(tmp_path / "rows", row("cost", f"=${name}_$ & \\", *rest, proved=[("-1/2", "3")]))
    summary = Report(read_rows(tmp_path / "rows"), "y").summary("cost", "x")
    assert (summary["solved"], summary["par2"], summary["slower_on"]) == (2, 8, 1)
    assert summary["shifted_geometric_mean"] == pytest.approx((2 * 4 * 11) ** (1 / 3) - 1)
    assert summary["speed_up"] == pytest.approx(math.sqrt(0.5 * 10 / 3))  # c is left out
    assert cli("bench", "report", "rows", "--plot", "r.png", "--csv", "r.csv", "--latex", "r.tex").code == 0
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")
    first, *others = lines_of(tmp_path / "r.csv")
    assert (first["name"], first["seconds"], first["lower"], len(others)) == ("'=$a_$ & \\", "1.0", "-0.5", 5)
    assert r"=\$a\_\$ \& \textbackslash{} & 1 s & 0.5 s \\" in (tmp_path / "r.tex").read_text()


def test_runs_under_other_time_limits_are_not_compared():
    quitter = row("cost", "a", "x", "limit").model_copy(update={"time_limit": 0.01})
    summaries = Report([row("cost", "a", "y"), quitter], "y").to_dict()
    assert list(summaries) == ["cost within 10 s", "cost within 0.01 s"]
    assert "speed_up" not in summaries["cost within 0.01 s"]["x"]


def test_auditors_stand_beside_the_optima_and_are_plotted_by_queries(cli, tmp_path):
    instance = ea.load("selection-4-2")
    for task in tasks_for("auditors", [("four", instance)], ["minimax", "cal@5"], 1, 60, 1):
        outcome = run_auditors(instance, task)
        proved = [tuple(map(str, each)) for each in outcome.proved]
        append_row(tmp_path / "rows", row("auditors", "four", task.method, proved=proved, figures=outcome.figures))
    idle = {"worst": 0, "mean": 0, "cost": 4, "exhaustive": True, "unsettled": 24}
    append_row(tmp_path / "rows", row("auditors", "four", "idle", figures=idle))
    run = cli("bench", "report", "rows", "--plot", "r.svg", "--csv", "r.csv")
    header, _, line = ([cell.strip() for cell in each.split("|")[1:-1]] for each in run.out.splitlines()[:3])
    assert header[1:4] == ["Cost", "least mean", "randomized optimum"] and line[1:5] == ["4", "4", "4", "4 (4)"]
    assert line[5].startswith("≥") and line[6] == "0 (0), 24 unsettled"
    summaries = cli("bench", "report", "rows", "--json").json["auditors"].values()
    assert [each.get("worst_over_cost") for each in summaries] == [1, None, None]
    assert "queries" in (picture := (tmp_path / "r.svg").read_text()) and "seconds" not in picture
    assert lines_of(tmp_path / "r.csv")[0]["least_mean_upper"] == "4.0"


@pytest.mark.parametrize("auditor", ["cal", "iid"])
def test_the_experiment_measures_a_band_a_heuristic_and_an_error(auditor, cli, tmp_path):
    pool = ea.load("linear-2d-150").pool
    X = list(zip(*(feature.numerators for feature in pool.features), strict=True))
    instance = with_fitted_model(ea.from_data(X, sensitive_features=pool.group, y=pool.group, hypotheses="linear"))
    for task in tasks_for("experiment", [("pool", instance)], [auditor], 2, experiment.QUERY_SECONDS + 100, 1):
        figures = experiment.measure(instance.replace(epsilon=0), task)
        assert figures["attained_at"] == figures["proved_at"] == sorted(figures["proved_at"], reverse=True)
        for width, hinge, error in zip(*(figures[f"{key}_at"] for key in ("proved", "hinge", "error")), strict=True):
            assert hinge <= width + 1e-12 and (auditor == "iid" or 2 * error <= width + 1e-12)
        append_row(tmp_path / "rows", row("experiment", "pool", auditor, seed=task.seed, figures=figures))
    one, two = (each.figures["error_at"][0] for each in read_rows(tmp_path / "rows"))
    curve = Curves(read_rows(tmp_path / "rows")).curves["pool"][auditor]
    assert curve["error_standard_error"][0] == pytest.approx(abs(one - two) / 2)
    assert "±" in cli("bench", "report", "rows", "--plot", "r.png", "--csv", "r.csv").out
    assert [each["budgets"] for each in lines_of(tmp_path / "r.csv")] == ["20", "50", "80", "100", "120"] * 2


def test_the_hinge_diameter_is_exact_where_the_groups_are_separable():
    instance = ea.from_data([0, 1, 2, 3], sensitive_features=[0, 0, 1, 1], hypotheses="linear")
    for answers, width in (({}, 2), ({1: 0, 2: 1}, 0)):
        problem = Problem(instance.replace(answers=answers))
        assert hinge_diameter(problem, problem.answers) == width


def test_classification_data_becomes_a_table(tmp_path):
    lines = ["1 1 0 1 0", "0 1 0 1 0", "1 0 1 1 0", "1 0 1 1 0", "0 0 1 1 0", "0 0 1 1 1 "]
    (path := tmp_path / "data.txt").write_bytes(("\ufeff" + "\r\n".join(lines) + "\r\n\r\n").encode())
    table = decision_table(path).hypotheses.to_dict()
    assert (table["labelings"], table["mu"]) == (["00", "01", "10"], [1, 0, 0])
    for text in ("1 0 2", "1,0,1", "1 0 1\n0 1", ""):
        path.write_text(text)
        with pytest.raises(ea.InputError, match="each line must hold a whole number"):
            decision_table(path)
