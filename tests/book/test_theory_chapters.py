"""The chapters that need no training, under other parameters: their numbers and outcomes must follow."""

import nbformat
import numpy as np
import pytest

import companion
from companion.theory.causal import graph_model, primer_graph
from companion.theory.information import information


@pytest.fixture
def read(tmp_path):
    def prose_and_outputs(chapter, **parameters):
        cells = nbformat.read(companion.run(chapter, parameters, out=tmp_path / "out.ipynb"), 4).cells
        prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        return prose, "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)

    return prose_and_outputs


def test_mechanisms_with_faint_bias_few_rows_and_another_graph(read):
    edges = ["A->X_A", "Z->X_Z", "Z->Y", "A->Cost", "Y->Cost"]
    prose, outputs = read("mechanisms", unfair_strength=0.01, simulated_rows=1000, edges=edges)
    assert f"The floor here is {np.log(1000) / 1000:.5f} nats" in prose
    assert "disagree on presentation, prevalence, annotation." in prose
    assert "this graph is **unbiased**" in prose and "below the noise floor" in prose
    assert "Y->Cost. Open path: none." in outputs


def test_there_is_a_fair_lunch_when_few_cases_are_missed(read):
    prose, _ = read("no_fair_lunch", missed=0.2)
    assert "doctors miss 20% of its cases" in prose
    assert "between the worlds is 0.000000000000" in prose
    assert "they score 86.0% and 75.0%" in prose
    assert "The blind classifier sits in the ring" in prose and "The ring is empty" not in prose


def test_futility_under_another_mechanism(read):
    tiny = {"dataset": "mnist5k", "dials": [0.9], "seeds": 1, "size": 128, "epochs": 1}
    prose, _ = read("futility", mechanism="prevalence", unfair_strength=0.9, **tiny)
    everything = information(graph_model(primer_graph("unbiased")), ["Y"], ["X_Z"])
    assert "only the one that merges all images leaks nothing" in prose
    assert f"On unbiased test data it loses {everything:.4f} nats, or 100%" in prose
    assert 'no tile there says "both"' in prose


def test_explorer_with_opposed_rates(read):
    prose, outputs = read("explorer", aligned=[0.8, 0.2])
    assert "the divergence is lowered by YSA." in prose
    assert f"{-np.log(4 * 0.8 * 0.2) / 2:.3f}" in outputs
