"""The sentence under each figure that says where its numbers come from."""

import pandas as pd

from companion.datasets.catalogue import DATASETS, title

_ORIGINS = {"trained now": "trained in this build", "stored": "from your run store", "recorded": "recorded"}
_MODES = {"scratch": "CNN trained from scratch", "finetune": "fine-tuned {}", "frozen": "heads on frozen {}"}


def provenance(table: pd.DataFrame) -> str:
    """For each data set in a table of runs: the model, the seeds, the origin, and any stand-in."""
    sentences = []
    for (name, mode, backbone), runs in table.groupby(["dataset", "mode", "backbone"], sort=False):
        entry, seeds = DATASETS.get(name), runs["seed"].nunique()
        origins = " and ".join(
            words for origin, words in _ORIGINS.items() if (runs["origin"] == origin).any()
        )
        model = _MODES[mode].format(backbone.rpartition("/")[2] or "features")
        if mode == "scratch":
            epochs = " or ".join(map(str, sorted(runs["epochs"].unique())))
            model += f" for {epochs} epoch{'s' * (epochs != '1')}"
        sentences.append(f"{title(name)}: {model}, {seeds} seed{'s' * (seeds > 1)}, {origins}.")
        if failed := (runs["origin"] == "failed").sum():
            sentences.append(f"{failed} failed, and are left out.")
        sentences += [entry.stand_in, entry.recorded_copy if "recorded" in origins else ""] if entry else []
    return " ".join(dict.fromkeys(filter(None, sentences)))
