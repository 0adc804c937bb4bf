"""The chapters that need no training, under other parameters: their numbers and outcomes must follow."""

import re

import nbformat
import numpy as np
import pytest

import companion
from companion.datasets.catalogue import DATASETS
from companion.site import sources


@pytest.fixture
def read(tmp_path):
    def outputs_of(chapter, **parameters):
        cells = nbformat.read(companion.run(chapter, parameters, out=tmp_path / "out.ipynb"), 4).cells
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        return "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)

    return outputs_of


def test_mechanisms_with_faint_bias_few_rows_and_another_graph(read):
    edges = ["A->X_A", "Z->X_Z", "Z->Y", "A->Cost", "Y->Cost"]
    outputs = read("mechanisms", unfair_strength=0.01, simulated_rows=1000, edges=edges)
    assert f"{np.log(1000) / 1000:.5f} nats" in outputs
    assert "presentation, prevalence, annotation." in outputs  # too faint to detect
    assert "graph is unbiased" in outputs and "Y->Cost. Open path: none." in outputs


def test_there_is_a_fair_lunch_when_few_cases_are_missed(read):
    outputs = read("no_fair_lunch", missed=0.2)
    assert re.findall(r"\d+\.\d%", outputs) == ["90.0%", "70.0%", "86.0%", "75.0%"]
    assert "sits in the ring" in outputs and "empty" not in outputs


def test_futility_under_another_mechanism(read):
    tiny = {"dataset": "mnist5k", "dials": [0.9], "seeds": 1, "size": 128, "epochs": 1}
    outputs = read("futility", mechanism="prevalence", unfair_strength=0.9, **tiny)
    assert re.findall(r"[\d.]+%(?! int)", outputs)[:2] == ["100%", "100%"]  # only a constant is fair


def test_explorer_with_opposed_rates(read):
    outputs = read("explorer", aligned=[0.8, 0.2])
    assert re.search(rf" AY +{-np.log(4 * 0.8 * 0.2) / 2:.3f} +{np.log(4):.3f}\n", outputs)
    assert re.search(r"YSA +0.000 +0.000\n", outputs)


def test_every_data_set_has_its_entry_among_the_testbeds(read):
    outputs, text = read("testbeds"), sources.pages()["testbeds"]
    for name, entry in DATASETS.items():
        assert f"(testbed-{name.replace('_', '-')})=" in text
        assert all(fact in outputs for fact in (entry.title, entry.credit, entry.licence, entry.stand_in))
