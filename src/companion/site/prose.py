"""A chapter's Markdown: filling in its glue roles, and making it plain for JupyterLab, which has no MyST."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from textwrap import indent
from typing import Any

from nbformat import NotebookNode
from pybtex.database import BibliographyData, parse_file

from companion.site import BuildError, sources
from companion.site.page import VALUES_MIME
from companion.site.sources import tags

_GLUE = re.compile(r"\{glue(?::text|:)?\}`([^`:]+)(?::([^`]*))?`")


def _prose_cells(notebook: NotebookNode) -> Iterator[NotebookNode]:
    return (cell for cell in notebook.cells if cell.cell_type == "markdown")


def _literal(text: str) -> str:
    r"""Markdown that shows `text` as it is.

    >>> print(_literal("<b>*a*</b>"))
    \<b\>\*a\*\</b\>
    """
    return re.sub(r"[\\`*_\[\]<>$&{}|~]|^[#%:]|^[-+](?= )", r"\\\g<0>", " ".join(text.splitlines()))


def filled_in(name: str, notebook: NotebookNode) -> NotebookNode:
    """Put values in place of the glue roles in a chapter's executed notebook."""
    values = _take_values(name, notebook)

    def written(role: re.Match[str]) -> str:
        if role[1] not in values:
            raise BuildError(f"Chapter {name!r} has {role[0]}, but no cell calls values({role[1]}=...).")
        try:
            return _literal(_formatted(values[role[1]], role[2] or ""))
        except (ValueError, TypeError) as problem:
            raise BuildError(f"Chapter {name!r} cannot format {role[0]}: {problem}.") from None

    for cell in _prose_cells(notebook):
        if _GLUE.search(cell.source):
            cell.source, cell.metadata.tags = _GLUE.sub(written, cell.source), [*tags(cell), "filled-in"]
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


_FILLED_IN = "\n\n*The numbers above belong to the run that made this notebook, and do not follow a new one.*"
_ROLE = re.compile(r"\{([\w:-]+)\}`([^`]+)`")
_DIRECTIVE = re.compile(
    r"^(`{3,}|:{3,})\{([\w:-]+)\} *(.*)\n((?::[\w-]+:.*\n)*)((?:.*\n)*?)\1$", re.MULTILINE
)
_EQUATION = re.compile(r"\$\$((?:[^$]|\$(?!\$))+)\$\$(?: *\(([\w:.-]+)\))?")
_ASIDES = ("note", "tip", "hint", "important", "warning", "caution", "attention", "seealso")


def name_pages(text: str, titles: dict[str, str]) -> str:
    """Turn each reference to another page into that page's title, or into the words it was given.

    >>> name_pages("{doc}`noise`, [](noise.md), [next](noise.md#end)", {"noise": "Noise"})
    '*Noise*, *Noise*, next'
    """
    page = rf"(?:\./)?(?P<page>{'|'.join(map(re.escape, titles))})(?:\.md|\.ipynb)?"
    for reference in (
        rf"\{{doc\}}`(?:(?P<words>[^`<]+?) *<)?{page}>?`",
        rf"(?<![!\\])\[(?P<words>[^\[\]]*)\]\({page}(?:#[^)]*)?\)",
    ):
        text = re.sub(reference, lambda link: link["words"] or f"*{titles[link['page']]}*", text)
    return text


def portable(filled: NotebookNode) -> NotebookNode:
    """A copy of a filled-in notebook, with plain Markdown for prose and folded as its page is."""
    notebook = deepcopy(filled)
    titles, works = sources.titles(), parse_file(sources.root() / "book" / "references.bib", encoding="utf-8")
    equations: list[str] = []

    def numbered(equation: re.Match[str]) -> str:
        if not equation[2]:
            return equation[0]
        equations.append(equation[2])
        return f"$${equation[1].rstrip()} \\tag{{{len(equations)}}}\n$$"

    for cell in _prose_cells(notebook):
        text = re.sub(r"^\([\w:.-]+\)=\n", "", name_pages(cell.source, titles), flags=re.MULTILINE)
        cell.source = _EQUATION.sub(numbered, _DIRECTIVE.sub(_directive, text))
    for cell in _prose_cells(notebook):
        cell.source = _ROLE.sub(lambda role: _role(role[1], role[2], equations, works), cell.source)
    for cell in notebook.cells:
        if "solution" in tags(cell):
            cell.metadata.jupyter = {"source_hidden": True, "outputs_hidden": True}
        elif {"hide-input", "remove-input"} & set(tags(cell)):
            cell.metadata.jupyter = {"source_hidden": True}
        elif "filled-in" in tags(cell):
            cell.source += _FILLED_IN
    return notebook


def _directive(found: re.Match[str]) -> str:
    _, kind, argument, options, body = found.groups()
    if kind == "math":
        label = re.search(r":(?:label|name): *(\S+)", options)
        return f"$$\n{f'{argument} {body}'.strip()}\n$$" + (f" ({label[1]})" if label else "")
    if kind in ("code", "code-block"):
        return f"```{argument}\n{body}```"
    body = _DIRECTIVE.sub(_directive, body).strip()
    if kind in _ASIDES:
        return indent(f"**{kind.capitalize()}.** {argument} {body}", "> ", lambda _: True)
    if kind in ("admonition", "dropdown", "card", "grid-item-card", "tab-item", "topic", "margin"):
        return indent(f"**{argument}**\n\n{body}" if argument else body, "> ", lambda _: True)
    return body


def _role(kind: str, content: str, equations: list[str], works: BibliographyData) -> str:
    if kind.startswith("cite"):
        cited = [_author_and_year(works, re.sub(r"\{.*?\}", "", key).strip()) for key in content.split(",")]
        if kind.startswith("cite:t"):
            return ", ".join(f"{author} ({year})" for author, year in cited)
        return "(" + "; ".join(f"{author}, {year}" for author, year in cited) + ")"
    if kind == "eq":
        return f"({equations.index(content) + 1})" if content in equations else f"“{content}”"
    if kind == "math":
        return f"${content}$"
    words = re.sub(r"\s*<[^<>]*>$", "", content)
    return f"`{words.lstrip('~')}`" if re.fullmatch(r"(py:)?(func|class|mod|meth|data)", kind) else words


def _author_and_year(works: BibliographyData, key: str) -> tuple[str, str]:
    if key not in works.entries:  # Sphinx reports that, with the line
        return key, "?"
    entry = works.entries[key]
    authors = entry.persons.get("author", [])
    names = [" ".join(map(str, person.rich_last_names)) for person in authors] or [key]
    return f"{names[0]} et al." if len(names) > 2 else " and ".join(names), entry.fields.get("year", "n.d.")
