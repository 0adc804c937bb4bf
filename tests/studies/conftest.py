import numpy as np
import pandas as pd
import pytest

from companion.studies.spec import Run


@pytest.fixture
def invent():
    """invent(spec) gives a run with made-up scores, on 16 validation and 24 test rows that fill each cell."""
    cells = np.arange(40) % 8
    rows = pd.DataFrame({"split": ["val"] * 16 + ["test"] * 24, "row": np.arange(40)})
    rows = rows.assign(
        y=(cells // 4).astype("int8"), S=(cells // 2 % 2).astype("int8"), A=(cells % 2).astype("int8")
    )

    def run(spec, scores=None):
        scores = (
            np.random.default_rng(int(spec.key, 16)).normal(rows["y"]) if scores is None else scores(rows)
        )
        return Run(
            spec, rows, np.asarray(scores, dtype=np.float16), {"best_epoch": 3, "hardware": "cpu: any"}
        )

    return run
