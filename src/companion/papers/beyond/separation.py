"""Our reading of the latent separation of Alloula et al. (2025), "Representation Invariance and Allocation".

They take a total variation between two groups' embeddings, within each class, on the principal components
that hold 70% of the variance. The bins, and the mean over components, are our choices.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from companion.datasets.designs import Shortcut
from companion.datasets.draws import DataSpec, draw
from companion.folders import data_folder, store_folder
from companion.papers.features import features_of
from companion.settings import digest
from companion.studies.scheduler import uses_recorded
from companion.studies.spec import RunSpec
from companion.studies.store import Store, recorded

VARIANCE_KEPT, BINS = 0.7, 10


def latent_separation(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> float:
    """The total variation between groups 0 and 1, in bins of equal count, over components and classes."""
    from sklearn.decomposition import PCA

    components = PCA(VARIANCE_KEPT, svd_solver="covariance_eigh").fit_transform(features.astype(float))
    distances = []
    for here in (labels == 0, labels == 1):
        for values in components[here].T:
            bins = values.argsort(kind="stable").argsort() * BINS // len(values)
            first, second = (np.bincount(bins[groups[here] == group], minlength=BINS) for group in (0, 1))
            distances.append(abs(first / first.sum() - second / second.sum()).sum() / 2)
    return float(np.mean(distances))


def stored_separation(
    spec: RunSpec, *, data: str | Path | None = None, store: str | Path | None = None
) -> tuple[str, pd.DataFrame]:
    """The key and the table of A's `separation` on the rows of a `Visibility` run. No feature is kept."""
    key, own = digest(["latent separation", spec.key, VARIANCE_KEPT, BINS]), Store(store_folder(store))
    for source in [recorded()] * uses_recorded(False) + [own]:
        if (table := source.table(key)) is not None:
            return key, table[["separation"]]

    with_labels = Shortcut(
        **{name: value for name, value in spec.data.design if name not in ("kind", "role")}
    )
    rows = {name: getattr(spec.data, name) for name in DataSpec.model_fields} | {"design": with_labels}
    drawn = draw(DataSpec(**rows), data_folder(data))
    features = features_of(drawn, spec.recipe)
    table = pd.DataFrame({"separation": [latent_separation(features, *drawn.rows[["y", "A"]].to_numpy().T)]})
    own.add_table(key, table)
    return key, table
