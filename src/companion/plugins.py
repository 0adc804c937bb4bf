"""A reader's own method, grouping, data set or design: finding it, naming its code, and sending it on."""

import dis
import io
import marshal
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import is_dataclass
from functools import partial
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from companion.errors import UserError, unknown

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class PluginError(RuntimeError):
    """A reader's code failed on a worker. The message holds its traceback."""


def several(given: Any) -> list[Any]:
    """One name or object, or several, as a list."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def resolved(given: Any) -> Any:
    """What `module:Name` refers to, from the working folder or an installed package. All else is as given."""
    if not isinstance(given, str) or ":" not in given:
        return given
    module, _, name = given.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), name)):
        raise UserError(f"Cannot read {given!r}. Write module:Name, as in mine:Mine for Mine in mine.py.")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found = import_module(module)
    except ModuleNotFoundError as absent:
        if not f"{module}.".startswith(f"{absent.name}."):
            raise
        fix = "Put its file in the working folder, or install it."
        raise UserError(f"There is no module {module!r}, for {given!r}. {fix}") from None
    if not hasattr(found, name):
        raise unknown(f"name in {module}:", name, [each for each in vars(found) if not each.startswith("_")])
    return getattr(found, name)


def packed(value: Any) -> bytes:
    """A pickle that carries the reader's code, so that a worker needs no copy and never runs an old one."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, CodeType):  # cloudpickle would drop its file's name, which tracebacks need
                return marshal.loads, (marshal.dumps(part),)
            return super().reducer_override(part)

    with ExitStack() as afterwards:
        for module in filter(_is_loose, list(sys.modules.values())):
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                afterwards.callback(cloudpickle.unregister_pickle_by_value, module)
        Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


def _is_loose(module: Any) -> bool:
    """Whether a module is the reader's own file, and not an installed one."""
    if type(module) is not ModuleType or sys.modules.get(module.__name__) is not module:
        return False
    return module.__name__.partition(".")[0] != "companion" and _is_loose_file(vars(module).get("__file__"))


def _is_loose_file(file: str | None) -> bool:
    installed = not file or file.startswith(_STANDARD_LIBRARY) or "-packages" in file
    return not installed and str(file).endswith(".py")


def fingerprint(plugin: Any) -> str:
    """A hash of a class or function, with all of the reader's code and values that it refers to.

    It reads the live objects, so it serves notebooks too. Comments and line numbers are no part of it.
    """
    return sha256(repr(_Meanings(plugin.__module__).of(plugin)).encode()).hexdigest()[:20]


class _Meanings:
    def __init__(self, home: str) -> None:
        self.package, self.seen = home.partition(".")[0], dict[int, tuple[int, Any]]()

    def is_readers(self, module: str | None) -> bool:
        package = (module or "").partition(".")[0]
        own = package in ("__main__", self.package) or _is_loose(sys.modules.get(module or ""))
        return own and package != "companion"

    def of(self, value: Any) -> Any:
        if isinstance(value, str | bytes | int | float | complex | None):
            return repr(value)
        if isinstance(value, tuple):
            return list(map(self.of, value))
        if isinstance(value, set | frozenset):
            return sorted(repr(self.of(item)) for item in value)
        if id(value) in self.seen:
            return self.seen[id(value)][0]
        self.seen[id(value)] = len(self.seen), value  # kept alive, so that its id is not used again
        return self.of(self.parts(value))

    def parts(self, value: Any) -> Any:
        if isinstance(value, list | Mapping):
            return tuple(value.items() if isinstance(value, Mapping) else value)
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_consts
        if isinstance(value, ModuleType):
            return _public(value) if self.is_readers(value.__name__) else value.__name__
        if isinstance(value, type | FunctionType) and not self.is_readers(value.__module__):
            return value.__module__, value.__qualname__
        if isinstance(value, type):
            return value.__name__, value.__bases__, _public(value)
        if isinstance(value, FunctionType):
            closed = tuple(cell.cell_contents for cell in value.__closure__ or ())
            return value.__code__, value.__defaults__, value.__kwdefaults__, closed, tuple(_reached(value))
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        for inner in ("__wrapped__", "fget", "func"):  # decorators
            if callable(getattr(value, inner, None)):
                return (getattr(value, inner),)
        if hasattr(value, "__dict__") and (is_dataclass(value) or self.is_readers(type(value).__module__)):
            return type(value), vars(value)
        if hasattr(value, "state_dict"):  # a pickle of tensors holds their addresses
            return repr(value), value.state_dict()
        import joblib

        with suppress(Exception):
            return joblib.hash(value.detach().cpu().double().numpy() if hasattr(value, "detach") else value)
        return (type(value),)


def _public(owner: type | ModuleType) -> tuple[tuple[str, Any], ...]:
    """Its functions and values, without what Python and pydantic keep there."""
    return tuple(
        (name, value)
        for name, value in sorted(vars(owner).items())
        if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_", "model_config"))
    )


def _reached(function: FunctionType) -> Iterator[Any]:
    """The globals that a function reads, and the reader's files that it imports as it runs."""
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield function.__globals__.get(step.argval)
            elif step.opname == "IMPORT_NAME" and not step.argval.startswith("companion"):
                with suppress(ImportError, ValueError):
                    if (spec := find_spec(step.argval)) and _is_loose_file(spec.origin):
                        yield Path(str(spec.origin)).read_bytes()
