"""The book's sources: its table of contents, its pages, and those of them that are chapters."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jupytext
import yaml
from nbformat import NotebookNode

from companion.errors import unknown
from companion.folders import book_root
from companion.site.parameters import Parameter, declared

#: The directive that stands for a cell whose output is a command to try, and the table of parameters.
_PARAMETERS = re.compile(r"^(`{3,}|:{3,})\{parameters\}(.*)\n\s*\1$", re.MULTILINE)
_PARAMETERS_CELL = """```{{code-cell}}
:tags: [remove-input, parameter-table]
from companion.site.page import check_parameters, show_parameters

check_parameters({!r}, globals())
show_parameters({!r})
```"""


def root() -> Path:
    """The folder of `_config.yml`, `_toc.yml` and `book/`: COMPANION_BOOK, else the one installed."""
    return Path(os.environ.get("COMPANION_BOOK") or book_root()).expanduser().resolve()


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


@dataclass(frozen=True)
class Chapter:
    """A page that is a notebook."""

    name: str
    notebook: NotebookNode
    parameters: dict[str, Parameter]

    def settings(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The value of each of this chapter's parameters: checked if it is given, else its default."""
        return {
            name: parameter.checked(given[name]) if name in given else parameter.default
            for name, parameter in self.parameters.items()
        }


def pages() -> dict[str, str]:
    """The text of every page, by name."""
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(root().glob("book/*.md"))}


def chapter_names() -> list[str]:
    return [name for name, text in pages().items() if re.match(r"---\n(.+\n)*?kernelspec:", text)]


def titles() -> dict[str, str]:
    return {
        name: heading[1] if (heading := re.search(r"^# (.+)", text, re.MULTILINE)) else name
        for name, text in pages().items()
    }


def chapter(name: str) -> Chapter:
    """Read a chapter, given as `groupings` or as `book/groupings.md`."""
    stem = Path(name).stem.casefold()
    if stem not in chapter_names():
        raise unknown("chapter", name, chapter_names())
    text = (root() / "book" / f"{stem}.md").read_text(encoding="utf-8")
    text = _PARAMETERS.sub(lambda directive: _PARAMETERS_CELL.format(stem, directive[2].strip()), text)
    notebook = jupytext.reads(text, fmt="myst")
    for each in () if find_spec("torch") else notebook.cells:
        if "needs-torch" in tags(each):
            each.metadata.tags.append("skip-execution")
    cell = "\n".join(cell.source for cell in notebook.cells if "parameters" in tags(cell))
    return Chapter(stem, notebook, declared(cell))


def contents() -> dict[str, Any]:
    return yaml.safe_load((root() / "_toc.yml").read_text(encoding="utf-8"))


def listed_pages() -> list[str]:
    """The names of the pages in the table of contents, in reading order."""
    toc = contents()
    files = [toc["root"], *(page["file"] for part in toc["parts"] for page in part["chapters"])]
    return [Path(file).stem for file in files]
