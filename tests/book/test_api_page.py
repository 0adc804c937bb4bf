import ast
import re

import pytest

import companion
from companion.site import sources

LISTED = re.findall(r"(?:^\.\. auto\w+:: |\{mod\}`)([\w.]+)", sources.pages()["api"], re.MULTILINE)


def test_the_page_is_short_and_has_every_command():
    commands = {f"companion.{name}" for name in companion.__all__}
    assert commands <= set(LISTED)
    assert len(set(LISTED) - commands) <= 50


@pytest.mark.parametrize("name", sources.chapter_names())
def test_a_chapter_imports_only_what_the_page_lists(name):
    cells = [cell for cell in sources.chapter(name).notebook.cells if cell.cell_type == "code"]
    code = "\n".join(cell.source for cell in cells if "parameter-table" not in sources.tags(cell))
    imported = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            home = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {home + alias.name for alias in node.names}
    assert {each for each in imported if each.startswith("companion.")} <= set(LISTED)
