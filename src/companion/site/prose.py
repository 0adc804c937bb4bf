"""Putting what a run computed into a chapter's prose: its values, and its table of parameters."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from nbformat import NotebookNode

from companion.site.execution import BuildError
from companion.site.page import VALUES_MIME
from companion.site.parameters import as_text
from companion.site.sources import Chapter

GLUE = re.compile(r"\{glue(?::text|:)?\}`([^`:]+)(?::([^`]*))?`")
PARAMETERS = re.compile(r"^(`{3,}|:{3,})\{parameters\}.*\n\s*\1$", re.MULTILINE)


def prose_cells(notebook: NotebookNode) -> Iterator[NotebookNode]:
    return (cell for cell in notebook.cells if cell.cell_type == "markdown")


def literal(text: str) -> str:
    r"""Markdown that shows `text` as it is.

    >>> print(literal("<b>*a*</b>"))
    \<b\>\*a\*\</b\>
    """
    return re.sub(r"[\\`*_\[\]<>$&{}|~]|^[#%:]|^[-+](?= )", r"\\\g<0>", " ".join(text.splitlines()))


def filled_in(chapter: Chapter, executed: NotebookNode) -> NotebookNode:
    """A copy of an executed notebook, with values for its glue roles and a table for `{parameters}`."""
    notebook = deepcopy(executed)
    values = _take_values(chapter.name, notebook)
    table = _parameter_table(chapter, notebook.metadata.companion["parameters"])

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
        cell.source = PARAMETERS.sub(lambda _: table, GLUE.sub(written, cell.source))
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


def _parameter_table(chapter: Chapter, settings: Mapping[str, Any]) -> str:
    command = ["companion", "run", chapter.name]
    rows = ["| Name | Value | Meaning |", "|:--|:--|:--|"]
    for name, value in settings.items():
        shown = ", ".join(map(str, value)) if isinstance(value, list) else as_text(value)
        rows.append(f"| `{name}` | {literal(shown)} | {literal(chapter.parameters[name].meaning)} |")
        command += ["-p", f"{name}={as_text(value)}"]
    line = shlex.join([*command, "-o", f"{chapter.name}.html"])
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", line)), default=0))
    if not settings:
        return f"This chapter has no parameters. To run it:\n\n{fence}text\n{line}\n{fence}"
    lead = "This command makes the page again. Change any value in it; those left out keep their defaults."
    return "\n".join([*rows, "", lead, "", f"{fence}text", line, fence])
