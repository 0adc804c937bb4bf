"""The weights of a named grouping, and the advice on several labels at once."""

import json

import numpy as np
import pandas as pd
import pytest

from companion import UserError, advise, audit
from companion.advice.weights import row_weights

NAMED = {"label": "ill", "attributes": ["drain", "sex", "site"]}


def test_a_named_grouping_gets_its_own_weights_and_the_advice_lists_them(clinic, command, tmp_path):
    sizes = {
        by: clinic.groupby(list(by))["ill"].transform("size") for by in [("ill",), ("site",), ("ill", "site")]
    }
    wanted = sizes["ill",] * sizes["site",] / sizes["ill", "site"] / len(clinic)
    assert np.allclose(row_weights(clinic, **NAMED, id="image", grouping="site+ILL")["weight"], wanted)
    clinic.to_csv(file := tmp_path / "t.csv")
    flags = [
        "--label",
        "ill",
        "--attributes",
        "drain,sex,site",
        "--grouping",
        "ill × site",
        "--format",
        "json",
    ]
    said = json.loads(command("advise", file, *flags, "--id", "image", "--weights", tmp_path / "w.csv")[1])
    assert np.allclose(pd.read_csv(tmp_path / "w.csv")["weight"], wanted)
    assert said["weighted"] == "ill × site" != said["grouping"]
    listed = {group["group"]: group["weight"] for group in said["weights"]}
    assert np.allclose(
        ("ill = " + clinic["ill"].astype(str) + ", site = " + clinic["site"]).map(listed), wanted
    )


def test_a_named_grouping_that_weights_cannot_repair_gets_none(clinic):
    clinic.loc[clinic.query("ill == 0").index[:1000], "site"] = "Bergen"
    with pytest.raises(UserError, match="No weights"):
        row_weights(clinic, **NAMED, id="image", grouping="ill+site")
    assert {group["weight"] for group in advise(clinic, **NAMED, grouping="ill+site").attrs["weights"]} == {
        None
    }


@pytest.fixture
def findings():
    """Ten findings, as columns and as one list of over 100 kinds. Only f2 goes with the view."""
    rng = np.random.default_rng(0)
    view = rng.integers(2, size=3000)
    rows = pd.DataFrame({f"f{n}": rng.random(3000) < 0.25 + 0.3 * view * (n == 2) for n in range(1, 11)})
    listed = rows.apply(lambda row: "|".join(row.index[row]) or "nothing", axis=1)
    return rows.assign(findings=listed, view=view, sex=rng.integers(2, size=3000))


def test_each_finding_gets_the_advice_that_it_would_get_alone(findings):
    columns, named = list(findings)[:10], {"attributes": ["view", "sex"]}
    by_column = advise(findings, label=columns, **named)
    by_finding = advise(findings, label="findings", each=True, positive=columns, **named)
    alone = advise(findings, label="f2", **named).iloc[0]
    for result in (by_column, by_finding):
        assert result["label"].tolist() == columns
        assert result["positives"].tolist() == findings[columns].sum().tolist()
        (found,) = result.query("verdict == 'mitigate'").itertuples()
        assert (found.label, found.recommended, found.removed) == ("f2", ["view"], alone["removed"])
        assert found.noise_floor > alone["noise_floor"]
    assert advise(findings, label="findings", each=True, **named)["label"].tolist() == [*columns, "nothing"]


def test_the_risk_of_a_false_alarm_is_shared_among_the_labels():
    # χ² is 9.6: it passes 1% over one label's 3 candidates (8.6), and not over five labels' 15 (11.6).
    cells = pd.DataFrame({"ill": [0, 0, 1, 1], "view": [0, 1, 0, 1]})
    rows = cells.loc[cells.index.repeat([72, 48, 48, 72])]
    labels = {f"y{n}": np.tile([0, 1], 120) for n in range(4)}
    result = advise(rows.assign(**labels), label=["ill", *labels], attributes="view")
    assert result.attrs["verdict"] == "do-not-mitigate"
    assert result["verdict_alone"].tolist() == ["mitigate"] + ["do-not-mitigate"] * 4


def test_the_command_takes_several_labels_or_one_whose_name_has_a_comma(findings, command, tmp_path):
    findings.assign(
        **{"f1, left": findings["f2"], "f3": findings["f3"].map({True: 1, False: 0}).shift()}
    ).to_csv(file := tmp_path / "t.csv")
    flags = ["advise", file, "--attributes", "view", "--format", "json", "--label"]
    assert json.loads(command(*flags, "f1, left")[1])["grouping"] == "f1, left × view"
    said = json.loads(command(*flags, "f2,f3", "--missing", "drop", "--report", tmp_path / "r.html")[1])
    assert [(row["label"], row["rows"]) for row in said["labels"]] == [("f2", 3000), ("f3", 2999)]
    for more in (["--each"], ["--grouping", "view"], ["--weights", tmp_path / "w.csv", "--id", "sex"]):
        status, out, error = command(*flags, "f1,f2", *more)
        assert (status, out, error.count("\n")) == (2, "", 1)


def test_the_limit_on_classes_applies_after_positive(findings):
    assert findings["findings"].nunique() > 100
    named = {"label": "findings", "positive": "f2", "attributes": "view"}
    assert advise(findings, **named).attrs["recommended"] == ["view"]
    assert audit(findings.assign(risk=findings["f2"] * 1), score="risk", **named)["estimate"][0] == 1


@pytest.mark.parametrize(
    "levels", [["1", "2", "10", "other"], ["site 2", "site 10"], ["-5", "-1", "5-9", "10+"]]
)
def test_levels_come_in_the_order_of_their_numbers(clinic, levels):
    rows = clinic.assign(site=np.resize(levels[::-1], len(clinic)))
    result = audit(rows, label="ill", score="risk", attributes="site", resamples=100)
    assert result.query("metric == 'auc'")["group"].tolist()[1:] == levels
