import re
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

from companion import UserError, advise
from companion.advice.weights import row_weights


def counted(columns, cells):
    return pd.DataFrame([cell for cell, count in cells.items() for _ in range(count)], columns=columns)


@pytest.mark.parametrize("explicit", [False, True])
def test_the_papers_divergences(paper, explicit):
    uniform = pd.DataFrame(product((0, 1), repeat=3), columns=["y", "A", "S"]).assign(share=1)
    ranking = advise(paper, label="y", attributes=["A", "S"], target=uniform if explicit else None)
    rows = ranking.set_index("grouping")
    assert ranking.attrs["divergence"] == pytest.approx(0.527, abs=5e-4)
    assert rows.loc["y × A", ["remaining", "equal_remaining"]].tolist() == pytest.approx(
        [0.113] * 2, abs=5e-4
    )
    assert rows.loc["y × A × S", "remaining"] == 0
    assert (rows.loc[["S", "y × S", "A", "y"], ["removed", "equal_removed"]] == 0).all(axis=None)
    assert rows.loc["y × A", ["effective_rows", "smallest_cell"]].tolist() == pytest.approx([3500, 500])
    assert ranking.attrs["recommended"] == ["A", "S"]  # A alone gets 78% of the gain.


def test_gains_are_what_weights_remove_from_the_whole_table():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(24, 5))
    cells = dict(zip(product(range(3), range(4), range(2)), rng.multinomial(5000, shares), strict=True))
    joint = np.reshape(list(cells.values()), (3, 4, 2)) / 5000
    target = joint.sum(axis=(1, 2), keepdims=True) * joint.sum(axis=0)
    row = (
        advise(counted(["y", "a", "b"], cells), label="y", attributes=["a", "b"])
        .set_index("grouping")
        .loc["y × a"]
    )
    within = joint / joint.sum(axis=2, keepdims=True)
    optimal, equal = within * target.sum(axis=2, keepdims=True), within / 12
    assert row["remaining"] == pytest.approx(entropy(target.ravel(), optimal.ravel()))
    assert row["equal_remaining"] == pytest.approx(entropy(target.ravel(), equal.ravel()))


def coins(rows, columns):
    return pd.DataFrame(np.random.default_rng(0).integers(2, size=(rows, len(columns))), columns=columns)


def mostly(values, share):
    return values ^ (np.random.default_rng(int(share * 1000)).random(len(values)) > share)


def test_a_shortcut_that_only_an_intersection_shows():
    table = coins(3000, ["a", "b", "c"]).assign(y=lambda t: mostly(t["a"] ^ t["b"], 0.85))
    assert advise(table, label="y", attributes=["a", "b", "c"]).attrs["recommended"] == ["a", "b"]


def test_a_proxy_of_the_shortcut_is_not_taken_with_it():
    table = coins(5000, ["y"]).assign(a=lambda t: mostly(t["y"], 0.875), proxy=lambda t: mostly(t["a"], 0.95))
    ranking = advise(table, label="y", attributes=["proxy", "a"])
    assert ranking["status"].head(3).tolist() == ["recommended", "helps", "no better than a simpler one"]
    assert ranking.attrs["recommended"] == ["a"]


def test_a_certain_but_tiny_gain_is_not_worth_weights():
    table = coins(100_000, ["y"]).assign(a=lambda t: mostly(t["y"], 0.52))
    ranking = advise(table, label="y", attributes="a")
    assert (ranking.attrs["verdict"], ranking["status"][0]) == ("do-not-mitigate", "negligible")


def test_a_second_attribute_is_not_bought_with_nearly_all_the_sample():
    table = coins(50_000, ["y"]).assign(a=lambda t: mostly(t["y"], 0.95), b=lambda t: mostly(t["y"], 0.9))
    ranking = advise(table, label="y", attributes=["a", "b"])
    assert ranking.attrs["recommended"] == ["a"]
    assert ranking.set_index("grouping").loc["y × a × b", "status"] == "too costly"


def test_a_sparse_joint_table_does_not_hide_the_shortcut():
    table = coins(2000, ["y", *"abcdefghijk"]).assign(shortcut=lambda t: mostly(t["y"], 0.875))
    ranking = advise(table, label="y", attributes=table.columns[1:])
    assert ranking.attrs["divergence"] == np.inf
    assert ranking.attrs["recommended"] == ["shortcut"]
    assert ranking["low"][0] < 0.4133 < ranking["high"][0]


def test_an_empty_cell_that_matters_cannot_be_weighted_away():
    table = counted(["y", "drain"], {(0, "no"): 600, (1, "no"): 100, (1, "yes"): 300}).reset_index()
    ranking = advise(table, label="y", attributes="drain")
    assert (ranking.attrs["recommended"], ranking.attrs["repairable"]) == (["drain"], False)
    assert ranking.loc[0, ["smallest_cell", "unreachable", "remaining"]].tolist() == pytest.approx(
        [0, 0.18, np.inf]
    )
    assert "(y = 0, drain = yes), with 0" in ranking.attrs["notes"][0]
    with pytest.raises(UserError, match="Collect such rows"):
        row_weights(table, label="y", attributes="drain", id="index")


def test_an_empty_cell_of_a_rare_level_is_chance():
    cells = {(0, "a"): 500, (1, "a"): 500, (0, "b"): 500, (1, "b"): 500, (0, "rare"): 3}
    assert (
        advise(counted(["y", "site"], cells), label="y", attributes="site").attrs["verdict"]
        == "do-not-mitigate"
    )


def test_weights_make_the_label_independent_and_keep_prevalence(clinic):
    clinic["ill"] = np.where(clinic["ill"] == 0, "well", np.where(clinic["age"] > 60, "grave", "mild"))
    weights = row_weights(clinic, label="ill", attributes=["drain", "site"], id="image")
    rows = clinic.merge(weights, on="image")
    weighted = pd.crosstab(rows["ill"], rows["drain"], rows["weight"], aggfunc="sum") / len(rows)
    margins = [clinic[name].value_counts(normalize=True).sort_index() for name in ("ill", "drain")]
    assert weighted.to_numpy() == pytest.approx(np.outer(*margins))


def test_each_class_keeps_its_share_though_some_of_its_cells_are_empty():
    cells = {
        ("nv", "back"): 900,
        ("nv", "leg"): 100,
        ("nv", "face"): 400,
        ("df", "back"): 10,
        ("df", "leg"): 90,
    }
    table = counted(["dx", "site"], cells).reset_index()
    weights = row_weights(table, label="dx", attributes="site", id="index")["weight"]
    assert weights.groupby(table["dx"]).sum().to_dict() == pytest.approx({"df": 100, "nv": 1400})
    assert weights[table["dx"] == "df"].groupby(table["site"]).sum()["leg"] == pytest.approx(100 * 190 / 1100)
    effective = advise(table, label="dx", attributes="site")["effective_rows"][0]
    assert effective == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


@pytest.mark.parametrize("visits", [10, 100, 2000])
@pytest.mark.parametrize("device", ["own", "fixed"])
def test_one_odd_patient_neither_hides_a_shortcut_nor_makes_one(visits, device):
    odd = pd.DataFrame({"index": [-1] * visits, "y": 1, "device": device})
    for portable, verdict in [(80, "mitigate"), (20, "do-not-mitigate")]:
        cells = {
            (0, "fixed"): 720,
            (0, "portable"): 180,
            (1, "fixed"): 100 - portable,
            (1, "portable"): portable,
        }
        usual = counted(["y", "device"], cells).reset_index()
        ranking = advise(pd.concat([usual, usual, odd]), label="y", attributes="device", patient="index")
        assert ranking.attrs["verdict"] == verdict


def test_a_small_group_is_named_though_there_is_no_shortcut():
    table = coins(5000, ["y", "sex"]).assign(skin=["light"] * 4950 + ["dark"] * 50)
    about = advise(table, label="y", attributes=["sex", "skin"]).attrs
    assert (about["verdict"], about["recommended"]) == ("do-not-mitigate", [])
    assert about["small_groups"] == [{"attribute": "skin", "group": "dark", "rows": 50}]
    assert "dark" in about["advice"]


def test_a_rare_labels_gain_is_printed_to_enough_digits():
    ranking = advise(
        counted(["y", "a"], {(0, 0): 50_000, (0, 1): 50_000, (1, 0): 20, (1, 1): 160}),
        label="y",
        attributes="a",
    )
    printed = list(map(float, re.findall(r"0\.\d+", ranking.attrs["advice"])))
    assert printed == pytest.approx(ranking.loc[0, ["removed", "removed", "low", "high"]].tolist(), rel=0.02)


def test_a_target_table_is_read_as_the_training_table_was():
    table = coins(4000, ["y"]).assign(age=np.tile([25, 25, 25, 70], 1000)).reset_index()
    target = {"Y": [0, 1, 0, 1], "age": ["30", "Under 50", "80", "55"], "Count": ["10", "10", "10", "10"]}
    options = {"label": "y", "attributes": "age", "bins": {"age": [50]}, "target": target}
    assert advise(table, **options).attrs["grouping"] == "age"
    weights = row_weights(table, id="index", **options)["weight"]
    assert weights[:4].tolist() == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2])


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"y": [0, 1], "A": [0, 1]}, "called 'share'"),
        ({"y": [0, 1], "share": [1, 1]}, "target table.*Unknown column 'A'"),
        ({"y": [0, 1], "A": [0, 7], "share": [1, 1]}, "'7'"),
        ({"y": [0, 1], "A": [0, 1], "share": [2, -1]}, "negative"),
    ],
)
def test_a_bad_target_is_refused(paper, target, message):
    with pytest.raises(UserError, match=message):
        advise(paper, label="y", attributes="A", target=target)


def test_copies_of_a_patient_add_no_certainty(paper):
    once = paper.sample(1000, random_state=0)
    widths = [
        advise(table, label="y", attributes="A", patient=patient).eval("high - low")[0]
        for table, patient in [(once, None), (pd.concat([once] * 9), "image"), (pd.concat([once] * 9), None)]
    ]
    assert widths[1:] == pytest.approx([widths[0], widths[0] / 3], rel=0.15)


def test_the_order_of_rows_changes_nothing(clinic):
    clinic["patient"] = clinic.index // 3
    options = {"label": "ill", "attributes": ["sex", "drain", "age"], "patient": "patient"}
    pd.testing.assert_frame_equal(advise(clinic, **options), advise(clinic[::-1], **options))


def test_too_many_groupings_are_refused_before_the_file_is_read():
    with pytest.raises(UserError, match="4,095 groupings, and the limit is 2,000"):
        advise("absent.csv", label="y", attributes=list("abcdefghijkl"), max_order=12)


def test_no_heavy_library_is_imported(clinic, tmp_path):
    clinic.to_csv(tmp_path / "rows.csv")
    script = """
import sys
from companion.cli import app
shared = ["rows.csv", "--label", "ill", "--attributes", "sex,drain", "--report", "page.html"]
app(["advise", *shared], standalone_mode=False)
app(["audit", *shared, "--score", "risk"], standalone_mode=False)
sys.exit(", ".join({"torch", "sklearn", "cvxpy", "statsmodels"} & set(sys.modules)) or 0)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr
