"""Reading the name of a grouping, as `advise` prints it or as a reader types it."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from math import prod

from companion.advice.coding.columns import joined
from companion.advice.coding.counts import Candidate
from companion.advice.coding.table import CodedTable
from companion.errors import UserError, unknown
from companion.tables.rows import name_key

#: The most groups that several attributes may make together.
MAX_GROUPS = 2000
_BETWEEN = re.compile(r"[×+*]|\s[xX]\s")


def named_candidate(text: str, coded: CodedTable) -> Candidate:
    """The grouping `ill × drain`, also typed `ill+drain`. The label takes part only if it is named.

    The columns may come in any order and letter case, and their own names may hold a `+`.
    """
    columns = [column.name for column in coded.columns]
    if not isinstance(text, str):
        raise UserError(f"Name a grouping of your table by its columns, such as {'+'.join(columns[:2])!r}.")
    named = _columns_named(text.strip(), columns)
    candidate = Candidate(tuple(name for name in coded.attributes if name in named), columns[0] in named)
    if len(candidate.attributes) > 1 and (groups := prod(candidate.shape(coded))) > MAX_GROUPS:
        raise UserError(
            f"{candidate.name(coded)} has {groups:,} groups, and the limit is {MAX_GROUPS:,}. "
            "Name fewer attributes, or give them fewer levels."
        )
    return candidate


def _columns_named(text: str, columns: list[str]) -> frozenset[str]:
    def spelt(part: str) -> list[str]:
        """The columns that one part may mean: that of this very name, or else those spelt alike."""
        exact = [name for name in columns if part.strip() in (name, json.dumps(name, ensure_ascii=False))]
        return exact or [name for name in columns if name_key(name) == name_key(part)]

    readings = set(islice(_readings(text, spelt), 100))
    printed = [each for each in readings if joined(name for name in columns if name in each) == text]
    if len(found := printed or list(readings)) == 1:
        return found[0]
    if found:
        first, second = sorted(joined(name for name in columns if name in each) for each in found)[:2]
        raise UserError(f"The grouping {text!r} may mean {first!r} or {second!r}. Write it as one of those.")
    stray = next(part for part in _BETWEEN.split(text) if not spelt(part))
    problem = unknown("column", stray.strip(), columns)
    raise UserError(f"{problem} A grouping joins the label and attributes with +.")


def _readings(text: str, spelt: Callable[[str], list[str]]) -> Iterator[frozenset[str]]:
    """Each way to cut the text into columns."""
    yield from (frozenset([name]) for name in spelt(text))
    for cut in _BETWEEN.finditer(text):
        for name in spelt(text[: cut.start()]):
            yield from (rest | {name} for rest in _readings(text[cut.end() :], spelt))
