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
    "erm": "a8ee260f2de0f9d30263",
    "resampling": "ad3a520791e17a0baf01",
    "reweighting": "d14306829077ade01cd6",
    "optimal": "6d8d09769fc4a7ced88f",
    "gdro": "c433d2d5376ad5c2b84f",
    "domainind": "1a181873ae1e0d776141",
    "cfair": "bf20c11bf1ac6bfe79ff",
    "jtt": "6072bfa61f89534c9515",
    "adversarial": "ca549904af2a89791811",
    "erasure": "b8c8db9283b089808b0f",
    "subg": "fff67494685e071a3f70",
    "dfr": "9b108cd8433f0505b4a4",
    "logit_adjustment": "9100061654c9fc7bd66a",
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
