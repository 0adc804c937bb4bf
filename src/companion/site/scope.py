"""Which runs a page stands on: the full study where that is at hand, and otherwise the quick plan."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from companion.analysis.words import listed
from companion.console import duration
from companion.datasets import catalogue
from companion.datasets.dataset import Dataset, identified_once
from companion.folders import data_folder
from companion.site.page import arguments, show_notice
from companion.studies import quick_plan
from companion.studies.briefs import collect_in_brief, known_in_brief
from companion.studies.pools import cores
from companion.studies.results import tabulate
from companion.studies.scheduler import collect, known, uses_recorded
from companion.studies.spec import Run, RunSpec

#: Takes a data set's name and settings such as `seeds`, and gives its runs there: none if it does not apply.
Study = Callable[..., list[RunSpec]]


@dataclass(frozen=True)
class Scope:
    """The runs of a chapter's studies."""

    #: The data sets on the page, by the names that tables of runs have for them.
    sources: dict[str, Dataset]
    #: For each of those, the settings that its studies were given.
    settings: dict[str, dict[str, Any]]
    #: Whether the digits follow the quick plan.
    quick: bool
    #: By the name of their study.
    runs: dict[str, list[Run]]

    @property
    def datasets(self) -> list[str]:
        return list(self.settings)

    @property
    def title(self) -> str:
        """That of the first data set, on which a chapter tells its story."""
        return self.sources[self.datasets[0]].title

    def table(self, study: str) -> pd.DataFrame:
        """A row for each run of one study, as `sweep` gives."""
        return tabulate(self.runs[study])


@identified_once()
def settle(
    datasets: Sequence[str],
    *,
    quick: Mapping[str, Any] | None = None,
    omits: str = "",
    brief: bool = False,
    **studies: Study,
) -> Scope:
    """Get the runs of every study of a chapter, and say on the page if they are not the full study's.

    The parameters `dataset`, `seeds`, `size`, `epochs` and `mode` are read from the chapter. A data set that
    is named gets the full study. `all` is those of `datasets` whose runs exist, with those that are present
    if the reader has set a scale. If that leaves no digits, the quick plan stands in for them. A data set
    that lacks only the runs of a reader's own method or grouping keeps the rest.

    Args:
        datasets: Those on which the studies are recorded.
        quick: Settings that the studies get under the quick plan, in place of its own.
        omits: A sentence on what else the quick plan leaves out of this chapter.
        brief: The chapter needs only `Scope.table`, so runs recorded without their scores will do.
        studies: Each by a name of the chapter's choice. Ask for all at once, so that a dry run counts them.
    """
    given = arguments().values
    asked = {name: given[name] or None for name in (*quick_plan.SCALE, "mode") if name in given}
    named = given.get("dataset", "all")
    look_up, get = (known_in_brief, collect_in_brief) if brief else (known, collect)

    def are_known(specs: list[RunSpec]) -> bool:
        return {spec.key for spec in specs} <= look_up(specs).keys()

    def planned(dataset: str, **settings: Any) -> list[RunSpec]:
        return [spec for study in studies.values() for spec in study(dataset, **settings)]

    def in_full(name: str) -> bool:
        return are_known(planned(name, **asked)) or _is_trained_in_full(name, asked)

    def in_part(name: str) -> bool:
        ours = [spec for spec in planned(name, **asked) if not spec.runs_readers_code]
        return bool(ours) and are_known(ours)

    whole = [named] if named != "all" else list(filter(in_full, datasets))
    lacking = [name for name in datasets if named == "all" and name not in whole]
    lacking.sort(key=lambda name: not _is_digits(name))  # the notice offers the first, and prices the digits
    partly = list(filter(in_part, lacking))
    settings = {name: asked for name in (datasets if named == "all" else whole) if name in whole + partly}
    if is_quick := named == "all" and not any(map(_is_digits, whole)):
        settings.pop(quick_plan.DATASET, None)
        settings = {quick_plan.DATASET: quick_plan.settings(planned, asked, quick or {})} | settings

    def wanted(study: Study) -> Iterator[RunSpec]:
        for dataset, own in settings.items():
            only_ours = dataset in partly and dataset != quick_plan.DATASET
            yield from (spec for spec in study(dataset, **own) if not (only_ours and spec.runs_readers_code))

    specs = {name: list(wanted(study)) for name, study in studies.items()}
    found = {run.spec.key: run for run in get([spec for part in specs.values() for spec in part])}
    if lacking:
        small = [run for run in found.values() if is_quick and run.spec.data.dataset == quick_plan.DATASET]
        full = planned(lacking[0], **asked)
        there = look_up(full)
        _say_what_is_left_out(lacking, small, [s for s in full if s.key not in there], omits, bool(partly))
    sources = {name: catalogue.dataset(name) for name in settings}
    return Scope(
        {source.name: source for source in sources.values()},
        {sources[name].name: own for name, own in settings.items()},
        is_quick,
        {name: [found[spec.key] for spec in specs[name]] for name in specs},
    )


def _is_digits(name: str) -> bool:
    return catalogue.dataset(name).modality == "digits"


def _is_trained_in_full(name: str, asked: dict[str, Any]) -> bool:
    again = not uses_recorded(False) or not arguments().changed()  # the book's own study, trained afresh
    if name == quick_plan.DATASET:
        return again
    return (again or any(asked.get(setting) for setting in quick_plan.SCALE)) and _is_present(name)


def _is_present(name: str) -> bool:
    return catalogue.dataset(name).is_present(data_folder())


def _say_what_is_left_out(
    names: list[str], small: list[Run], full: list[RunSpec], omits: str, partly: bool
) -> None:
    others = [catalogue.dataset(name).title for name in names if name != quick_plan.DATASET]
    left_out = f"{'your own runs' if partly else 'the full study'} on {listed(others)}"
    count = _count(len({spec.key for spec in full}), "new run")
    if small:
        cost = duration(quick_plan.seconds_in_full(small, full) / cores())
        embedding = ", once they are embedded" if small[0].spec.recipe.mode == "frozen" else ""
        words = [
            "Your parameters need new training, so these are the quick plan's rough numbers:",
            f"{_count(len({run.spec.data.seed for run in small}), 'seed')} of "
            f"{_each((quick_plan.rows(run.spec) for run in small), 'digit')} for "
            f"{_each((run.spec.recipe.epochs for run in small), 'epoch')}.",
            f"It leaves out {left_out}." if others else "",
            omits,
            f"The full study on the digits is {count}, about {cost} here{embedding}:",
        ]
    else:
        words = [f"This page leaves out {left_out}. {others[0]} would take {count}:"]
    command = arguments().command(arguments().changed() | {"dataset": names[0]})
    show_notice(" ".join(filter(None, words)), command)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _each(numbers: Iterable[int], noun: str) -> str:
    *fewer, most = sorted(set(numbers))
    return " or ".join([*(f"{number:,}" for number in fewer), _count(most, noun)])
