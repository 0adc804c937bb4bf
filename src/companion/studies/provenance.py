"""The line under each figure that says where its numbers come from."""

from collections import defaultdict

import pandas as pd

from companion.analysis.words import heading, listed
from companion.datasets.catalogue import DATASETS

_ORIGINS = {"trained now": "trained in this build", "stored": "from your run store", "recorded": "recorded"}
#: These designs put the digits on the dial, which tints them.
_ON_THE_DIAL = ("separability", "disease")


def provenance(table: pd.DataFrame) -> str:
    """One line on a table of runs: their origin, seeds and data sets, and any stand-in or failure.

    An example is "Recorded: 10 seeds on Coloured MNIST and Civil Comments sample (stand-in)."
    """
    found: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    kinds = table.reindex(columns=["dataset", "design", "mode"]).itertuples(index=False)
    for title, runs in table.assign(title=[_tagged(*kind) for kind in kinds]).groupby("title", sort=False):
        origins = listed((_ORIGINS[origin] for origin in _ORIGINS if origin in set(runs["origin"])), "tried")
        found[origins][runs["seed"].nunique()].append(str(title))
    sentences = [
        f"{origins.capitalize()}: "
        + "; ".join(f"{seeds} seed{'s' * (seeds > 1)} on {listed(titles)}" for seeds, titles in sets.items())
        for origins, sets in found.items()
    ]
    if failed := (table["origin"] == "failed").sum():
        sentences.append(f"{failed} failed, and {'are' if failed > 1 else 'is'} left out")
    return " ".join(f"{sentence}." for sentence in sentences)


def _tagged(dataset: str, design: str, mode: str) -> str:
    """A data set's title, with whatever sets its runs apart from the usual ones."""
    entry = DATASETS.get(dataset)
    tags = {
        "stand-in": entry and entry.stand_in and not entry.planted,  # the title says what is planted
        "fine-tuned": mode == "finetune" and "fine-tuned" not in dataset,
        "frozen features": entry and entry.modality == "digits" and mode == "frozen",
    }
    told = ", ".join(tag for tag, applies in tags.items() if applies)
    return title_under(dataset, design) + f" ({told})" * bool(told)


def title_under(dataset: str, design: str) -> str:
    """What to call a data set under a design.

    >>> title_under("mnist", "shortcut"), title_under("mnist", "disease")
    ('Coloured MNIST', 'Tinted MNIST')
    """
    tinted = design in _ON_THE_DIAL and dataset in DATASETS
    return heading(dataset).replace("Coloured", "Tinted") if tinted else heading(dataset)
