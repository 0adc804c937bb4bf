import sys

import numpy as np
import pandas as pd
import pytest

from companion.cli import main
from companion.theory.cells import CELLS, biased


@pytest.fixture
def paper():
    """8,000 rows in exactly the paper's training proportions."""
    rows = CELLS.loc[CELLS.index.repeat(np.rint(8000 * biased()).astype(int))].reset_index(drop=True)
    return rows.assign(image=[f"{number:05}" for number in rows.index])


@pytest.fixture
def clinic():
    """Drains go with disease and are commoner in men. The model sees drains, and is blind to sex."""
    rng = np.random.default_rng(0)
    size = 4000
    male, ill = rng.random(size) < 0.55, rng.random(size) < 0.4
    drain = rng.random(size) < np.where(ill, np.where(male, 0.8, 0.3), 0.08)
    risk = 1 / (1 + np.exp(1 - 0.7 * ill - 2.2 * drain - rng.normal(size=size)))
    return pd.DataFrame(
        {
            "image": [f"i{number}" for number in range(size)],
            "ill": ill.astype(int),
            "sex": np.where(male, "Male", "Female"),
            "drain": np.where(drain, "yes", "no"),
            "site": rng.choice(["Zürich", "Köln", "Oslo"], size),
            "age": rng.uniform(20, 90, size).round(1),
            "risk": risk.round(2),
        }
    )


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the program, and return its exit status, standard output and standard error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["companion", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
