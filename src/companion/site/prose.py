"""Filling the glue roles of a chapter's Markdown with the values that its cells gave."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from nbformat import NotebookNode

from companion.site.execution import BuildError
from companion.site.page import VALUES_MIME
from companion.site.sources import Chapter, tags

GLUE = re.compile(r"\{glue(?::text|:)?\}`([^`:]+)(?::([^`]*))?`")


def prose_cells(notebook: NotebookNode) -> Iterator[NotebookNode]:
    return (cell for cell in notebook.cells if cell.cell_type == "markdown")


def literal(text: str) -> str:
    r"""Markdown that shows `text` as it is.

    >>> print(literal("<b>*a*</b>"))
    \<b\>\*a\*\</b\>
    """
    return re.sub(r"[\\`*_\[\]<>$&{}|~]|^[#%:]|^[-+](?= )", r"\\\g<0>", " ".join(text.splitlines()))


def filled_in(chapter: Chapter, executed: NotebookNode) -> NotebookNode:
    """A copy of an executed notebook, with values for its glue roles."""
    notebook = deepcopy(executed)
    values = _take_values(chapter.name, notebook)

    def written(role: re.Match[str]) -> str:
        if role[1] not in values:
            raise BuildError(
                f"Chapter {chapter.name!r} has {role[0]}, but no cell calls values({role[1]}=...)."
            )
        try:
            return literal(_formatted(values[role[1]], role[2] or ""))
        except (ValueError, TypeError) as problem:
            raise BuildError(f"Chapter {chapter.name!r} cannot format {role[0]}: {problem}.") from None

    for cell in prose_cells(notebook):
        if GLUE.search(cell.source):
            cell.source, cell.metadata.tags = GLUE.sub(written, cell.source), [*tags(cell), "filled-in"]
    return notebook


def _formatted(value: Any, style: str) -> str:
    if isinstance(value, list):
        return ", ".join(_formatted(item, style) for item in value)
    whole = isinstance(value, float) and value.is_integer() and style.endswith("d")
    return format(int(value) if whole else value, style)


def _take_values(name: str, notebook: NotebookNode) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for cell in notebook.cells:
        for output in [output for output in cell.get("outputs", []) if VALUES_MIME in output.get("data", {})]:
            for key, value in json.loads(output.data[VALUES_MIME]).items():
                if repr(values.setdefault(key, value)) != repr(value):
                    raise BuildError(f"Chapter {name!r} gives two values the name {key!r}. Rename one.")
            cell.outputs.remove(output)
    return values
