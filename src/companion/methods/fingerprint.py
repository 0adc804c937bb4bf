"""A method's code as a part of its runs' keys. The files are parsed and not run, so no torch is needed."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from companion import methods, plugins
from companion.errors import UserError
from companion.methods import MethodInfo, inherited
from companion.settings import digest

#: The code that trained the recorded runs. Update an entry only after an edit that changes no result.
RELEASED = {
    "erm": "c53949c48d53b6cea4b2",
    "resampling": "90c0484f6a811a52257e",
    "reweighting": "ecd316ab1fe2bc4078a7",
    "optimal": "6c15124a5c8ccf80ca56",
    "gdro": "fdf4b3c0aa91ee0df83f",
    "domainind": "25df2cef4a68c2977749",
    "cfair": "ca8f95f033d3ba2655bc",
    "jtt": "d9bde7d1de40a937dad8",
    "adversarial": "90c4df43c17bb1b0a50d",
}


def edited(info: MethodInfo) -> str:
    """The fingerprint of a new or edited method. A released one has none, so its runs keep their keys."""
    if info.plugin:
        return digest([plugins.fingerprint(info.plugin), *map(edited, inherited(info.plugin))])
    found = fingerprint(info)
    return "" if found == RELEASED.get(info.name) else found


def fingerprint(info: MethodInfo) -> str:
    """A hash of the method's file, and of the files beside it that it imports."""
    paths = {f"{methods.__name__}.{path.stem}": path for path in Path(methods.__path__[0]).glob("*.py")}
    files: dict[str, str] = {}
    waiting = [f"{methods.__name__}.{info.name}"]
    while waiting:
        if (module := waiting.pop()) not in files and (path := paths.get(module)):
            try:
                files[module], imported = _parsed(path.read_bytes())
            except SyntaxError as mistake:
                raise UserError(f"{path}, line {mistake.lineno}: {mistake.msg}. Mend the method.") from None
            waiting += imported
    return digest([info.class_name, files])


@cache
def _parsed(source: bytes) -> tuple[str, list[str]]:
    tree = ast.parse(source)
    return digest(_meaning(tree)), list(_imports(tree))


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield (module := resolve_name("." * node.level + (node.module or ""), methods.__name__))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _meaning(node: Any) -> Any:
    """A syntax tree without its docstrings, or the empty fields in which versions of Python differ."""
    if isinstance(node, list):
        return [
            _meaning(item)
            for item in node
            if not (isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant))
        ]
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = {name: _meaning(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
    return [type(node).__name__, fields]
