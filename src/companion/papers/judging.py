"""Every claim of both papers and every hypothesis of ours, judged on the runs that exist."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from companion.datasets.dataset import identified_once
from companion.errors import UserError, unknown
from companion.papers.beyond import methods_claims, predictor_claims
from companion.papers.claims import showing
from companion.papers.claims.claim import Claim
from companion.papers.claims.judge import Judge
from companion.papers.claims.rules import OF_OURS
from companion.papers.primer import claims as primer
from companion.papers.published import all_figures
from companion.papers.subgroups import claims as subgroups
from companion.papers.subgroups import explanations
from companion.studies.store import recorded

#: Each paper's claims.
PAPERS = {"Subgroups Matter": subgroups.CLAIMS + explanations.CLAIMS, "Primer": primer.CLAIMS}
#: Our own hypotheses, which no paper makes.
OURS = [*subgroups.OURS, *predictor_claims.CLAIMS, *methods_claims.CLAIMS]
_SOURCES = PAPERS | {"Ours": OURS}


@identified_once()
def claims(
    *,
    level: float = 0.95,
    seeds: int | None = None,
    data: str | Path | None = None,
    store: str | Path | None = None,
) -> pd.DataFrame:
    """A verdict on every claim on each of its testbeds, from the recorded runs and `store`. Nothing trains.

    The columns start with `id`, `claim`, `paper` (the paper's figure, quoted), `ours`, `low`, `high` and
    `verdict`. The rows of one claim share their `entry`, and differ in `testbed`. A claim with several parts
    shows its least favourable, named in `part`; `figure` says all that in words. `rule` and `evidence` say
    how it was judged, and `basis` marks stand-ins. A testbed that lacks any of its runs is "not run". One
    that fails a check is "uninformative", and `reason` says why. Where `source` is "Ours", the claim is a
    hypothesis of this book, and is "supported" or "refuted".

    Args:
        level: The confidence of the intervals.
        seeds: Take that many of every study, in place of the number recorded.
        data: The data folder, for the studies that have no recorded runs.
        store: The folder of your own runs.
    """
    if not 0.5 < level < 1:
        raise UserError(f"The confidence level cannot be {level}. Give a number above 0.5 and below 1.")
    judge = Judge(lambda study, count: study.fetch(seeds=count, data=data, store=store), level, seeds)
    return _judged(_SOURCES, judge)


@identified_once()
def verdicts(*names: str) -> pd.DataFrame:
    """The rows of `claims` for some chapters or entries, by their `names`, from the recorded runs.

    Only those claims are judged. `--retrain` and a chapter's parameters change nothing.
    """
    wanted = {
        source: [claim for claim in listed if {claim.chapter, claim.id} & set(names)]
        for source, listed in _SOURCES.items()
    }
    there = {name for listed in _SOURCES.values() for claim in listed for name in (claim.chapter, claim.id)}
    for name in set(names) - there:
        raise unknown("chapter with claims", name, sorted(there))
    with _records_in_use():
        return _judged(wanted, Judge(lambda study, count: study.fetch(seeds=count, data=None, store=None)))


def show_claims(chapter: str) -> None:
    """Show the verdicts on a `chapter`'s claims, each linked to its entry on the page of claims."""
    caption = "These verdicts are of the book's own settings, whatever this page's parameters."
    found = showing.as_lines(verdicts(chapter), "claims.html")
    markup = f'{found["text/html"]}<p class="source"><small>{caption}</small></p>'
    _display({"text/html": markup, "text/plain": f"{found['text/plain']}\n{caption}"})


def show_headlines(table: pd.DataFrame, entries: Sequence[str]) -> None:
    """Show a line for each of some `entries` of a `table` of claims, linked to `show_entries`."""
    _display(showing.as_lines(pd.concat(table[table["entry"] == entry] for entry in entries), ""))


def show_entries(table: pd.DataFrame) -> None:
    """Show each claim of a `table` in full: its verdicts, its rule, and a link to its chapter."""
    from companion.site.sources import titles

    _display({"text/html": showing.as_entries(table, titles()), "text/plain": showing.as_text(table)})


def recorded_runs() -> pd.DataFrame:
    """What made each run that ships with the book: `dataset`, `hardware`, `precision`, `torch`, `commit`."""
    store = recorded()
    rows = [{"dataset": run.spec.data.dataset, **run.details} for run in store.find(store.specs()).values()]
    return pd.DataFrame(rows, columns=["dataset", "hardware", "precision", "torch", "commit"])


def quoted_figures() -> pd.DataFrame:
    """Every figure that the book quotes, under the authors' names for data sets, with its `extraction`."""
    return all_figures().copy()


@identified_once()
def _judged(sources: Mapping[str, list[Claim]], judge: Judge) -> pd.DataFrame:
    table = pd.DataFrame(
        row | {"source": source}
        for source, listed in sources.items()
        for claim in listed
        for row in judge(claim)
    )
    ours = ~table["source"].isin(PAPERS)
    return table.assign(verdict=table["verdict"].mask(ours, table["verdict"].replace(OF_OURS)))


@contextmanager
def _records_in_use() -> Iterator[None]:
    retrain = os.environ.pop("COMPANION_RETRAIN", None)
    try:
        yield
    finally:
        if retrain is not None:
            os.environ["COMPANION_RETRAIN"] = retrain


def _display(bundle: dict[str, str]) -> None:
    from IPython.display import display  # slow to import, and the command has no use for it

    display(bundle, raw=True)
