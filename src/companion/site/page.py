"""What a chapter's cells call: check the parameters, and show charts, tables and sentences."""

import ast
import json
import re
from base64 import b64encode
from html import escape
from typing import TYPE_CHECKING, Any

from IPython.display import display

if TYPE_CHECKING:
    import altair as alt
    import pandas as pd

    from companion.site.parameters import Arguments

CHART_MIME = "application/vnd.vegalite.v5+json"  # the newest that every JupyterLab 4 draws
VALUES_MIME = "text/x-companion-values"
#: Scales the static picture of a chart, for sharp text at a small size in bytes.
PICTURE_SCALE = 1.5

_checked: list["Arguments"] = []  # a kernel runs one chapter


def show(chart: "alt.typing.ChartType", *, alt: str, source: str) -> None:
    """Show an Altair chart, with a static picture for viewers that run no scripts.

    `alt` says what the chart shows, to a reader who cannot see it. `source` is the caption, and says
    where the numbers come from: computed here, trained in this build, recorded, or quoted.
    """
    from companion.charts.export import picture  # and so turns the theme on

    if not alt.strip():
        raise ValueError("A chart needs alt text.")
    spec = chart.to_dict() | {"description": alt}
    still = b64encode(picture(spec, "png", PICTURE_SCALE)).decode()
    bundle = {CHART_MIME: spec, "image/png": still, "text/plain": alt}
    display(bundle, metadata={"image/png": {"alt": alt}}, raw=True)
    display({"text/html": _caption(source), "text/plain": source}, raw=True)


def show_table(frame: "pd.DataFrame", *, source: str, digits: int = 3) -> None:
    """Show the whole of a table, with its text as text, and titles for the names of data sets and methods.

    Numbers get `digits` decimals, and a column `p` or `p_value` is written as p-values.
    The index is shown if it is more than row numbers.
    """
    from companion.analysis.words import readable
    from companion.charts.export import is_labelled
    from companion.charts.markup import latex_link, table_html

    cells = readable(frame, digits)
    text = cells.to_string(index=is_labelled(cells))
    markup = table_html(cells) + latex_link(cells) + _caption(source)
    display({"text/html": markup, "text/plain": f"{text}\n{source}"}, raw=True)


def say(*sentences: str) -> None:
    """Show a paragraph of prose that follows the results, as in ``say(f"ERM has an AUC of {auc:.3f}.")``.

    It is a cell's output, so it stays true however the notebook is executed. It is plain text, with no
    markup or maths. Empty sentences are left out.
    """
    if text := re.sub(r"[ \n]+", " ", " ".join(sentences)).strip():
        markup = f'<p class="said mathjax_ignore">{escape(text)}</p>'
        display({"text/html": markup, "text/plain": text}, raw=True)


def show_notice(text: str, command: str) -> None:
    """Show a box that the reader must not miss, with a command to copy."""
    markup = f'<div class="book-notice mathjax_ignore"><p>{escape(text)}</p>{_command(command)}</div>'
    display({"text/html": markup, "text/plain": f"{text}\n{command}"}, raw=True)


def values(**named: Any) -> None:
    """Hand numbers to a table or a box in the Markdown, which takes them as ``{glue:text}`name:.3f```.

    Only `companion run` and `build` fill them in, so use `say` wherever a paragraph will do.
    """
    plain = {name: value.tolist() if hasattr(value, "tolist") else value for name, value in named.items()}
    listing = "\n".join(f"{name} = {value!r}" for name, value in plain.items())
    display({VALUES_MIME: json.dumps(plain), "text/plain": listing}, raw=True)


def check_parameters(chapter: str, namespace: dict[str, Any]) -> None:
    """Check a chapter's parameters, as papermill or an edit by hand left them in `namespace`."""
    from companion.site import parameters, sources

    declared = sources.chapter(chapter)
    for cell in namespace.get("In", []):
        if cell.startswith("# Parameters\n"):  # the cell that papermill injects
            assigned = (node.targets[0] for node in ast.parse(cell).body if isinstance(node, ast.Assign))
            parameters.check_names(map(ast.unparse, assigned), declared.parameters)
    settings = declared.settings(namespace)
    namespace.update(settings)
    _checked[:] = [parameters.Arguments(declared.name, declared.parameters, settings)]


def arguments() -> "Arguments":
    """What `check_parameters` last found."""
    if not _checked:
        raise RuntimeError("Call check_parameters(NAME, globals()) in the chapter's first cell of code.")
    return _checked[0]


def show_parameters(change: str = "") -> None:
    """Show a command with a `change` worth trying, or the one that made a changed page. Fold the rest."""
    import pandas as pd

    from companion.charts.markup import table_html

    given = arguments()
    suggested = given.suggested(change)
    if given.changed():
        lead, command = "This command makes this page again:", given.command()
    elif suggested:
        lead, command = "A change worth trying:", given.command(suggested)
    else:
        lead, command = "To run this chapter yourself:", given.command()
    markup, text = f'<p class="said">{lead}</p>{_command(command)}', f"{lead}\n{command}"
    if given.values:
        rows = pd.DataFrame(given.rows(), columns=["Name", "Value", "Meaning"])
        markup += (
            f'<details class="book-parameters"><summary>All parameters</summary>{table_html(rows)}</details>'
        )
        text += f"\n{rows.to_string(index=False)}"
    display({"text/html": markup, "text/plain": text}, raw=True)


def _command(line: str) -> str:
    block = f'<div class="highlight"><pre>{escape(line)}</pre></div>'
    return f'<div class="highlight-text mathjax_ignore">{block}</div>'


def _caption(source: str) -> str:
    if not source.strip():
        raise ValueError("A chart or table needs a source: computed here, trained, recorded or quoted.")
    return f'<p class="source mathjax_ignore"><small>{escape(source)}</small></p>'
