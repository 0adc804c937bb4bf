import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from companion.datasets.dataset import Dataset
from companion.errors import UserError
from companion.site import sources
from companion.site.parameters import RANGES, Arguments, as_text, declaration, declared

CELL = """
seeds: int = 10  # seeds for each run, naïvely
aligned: list[float] = [
    0.95, 0.8,
]  # rates
counts: list[int] = [1]  # counts
colour: str = "#fff"  # a colour
columns: list[str] = ["age"]  # columns
shuffle: bool = True  # whether to
noise: float = 0.1  # share
dataset: str = "mnist"  # data
methods: list[str] = ["erm"]  # methods
groupings: list[str] = ["AY"]  # groupings
mode: str = "auto"  # mode
"""
PARAMETERS = declared(CELL)


def test_declarations_keep_their_defaults_and_meanings():
    assert (PARAMETERS["colour"].default, PARAMETERS["colour"].meaning) == ("#fff", "a colour")
    assert (PARAMETERS["aligned"].default, PARAMETERS["aligned"].meaning) == ([0.95, 0.8], "rates")
    defaults = {name: parameter.default for name, parameter in PARAMETERS.items()}
    assert declared(declaration(PARAMETERS.values(), defaults)) == PARAMETERS


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("counts", "[1, 2]", [1, 2]),
        ("counts", "1,2", [1, 2]),
        ("counts", 3, [3]),
        ("counts", np.arange(2), [0, 1]),
        ("aligned", (0.9, 0.7), [0.9, 0.7]),
        ("seeds", np.int64(3), 3),
        ("shuffle", "False", False),
        ("columns", "[no, 007, 'age, years']", ["no", "007", "age, years"]),
        ("groupings", "ay, sc/no-sc, AY, noisy_a_.10", ["AY", "SC/no-SC", "noisy_A_0.1"]),
        ("methods", "ERM,gDRO", ["erm", "gdro"]),
        ("mode", "Frozen", "frozen"),
    ],
)
def test_values_arrive_with_their_declared_type(name, given, expected):
    assert repr(PARAMETERS[name].checked(given)) == repr(expected)


@pytest.mark.parametrize(
    ("name", "given", "fix"),
    [
        ("seeds", "abc", "a whole number, as in seeds=10"),
        ("seeds", 2.5, "a whole number"),
        ("seeds", True, "a whole number"),
        ("seeds", "0", "from 1 to 1,000"),
        ("counts", "[1, two]", "each item a whole number"),
        ("counts", "[1, 2", "each item a whole number"),
        ("counts", "[[1], 2]", "each item a whole number"),
        ("methods", "", "a list"),
        ("noise", "nan", "a number"),
        ("shuffle", "maybe", "true or false"),
        ("aligned", "0.9", "two numbers"),
        ("aligned", "95,80", "from 0 to 1"),
        ("aligned", "1,0.8", "leaves cells empty"),
        ("dataset", "minst", "Did you mean 'mnist'"),
        ("methods", "erm,gdor", "Did you mean 'gdro'"),
        ("groupings", "AYY", "Did you mean 'AY'"),
        ("mode", "froze", "Did you mean 'frozen'"),
    ],
)
def test_a_bad_value_gets_one_line_with_the_fix(name, given, fix):
    with pytest.raises(UserError, match=f"^Parameter '{name}': .*{fix}.*$"):
        PARAMETERS[name].checked(given)


@pytest.mark.parametrize("columns", [["a b", "c"], ["a, b", "it's"], ["[x]"], [" padded", "é"]])
def test_the_command_to_copy_gives_back_the_same_value(columns):
    (typed,) = shlex.split(shlex.quote(as_text(columns)))
    assert PARAMETERS["columns"].checked(typed) == columns


@pytest.mark.parametrize("line", ["seeds = 3", "seeds: tuple[int, ...] = (1,)", "import os"])
def test_a_declaration_that_papermill_would_misread_is_refused(line):
    with pytest.raises(UserError, match="name: type = value"):
        declared(line)


def test_in_the_real_book_a_name_has_one_type_a_meaning_and_a_valid_default():
    kinds = {}
    for chapter in map(sources.chapter, sources.chapter_names()):
        for name, parameter in chapter.parameters.items():
            assert kinds.setdefault(name, parameter.kind) == parameter.kind, (chapter.name, name)
            assert parameter.meaning and "=" not in parameter.meaning, (chapter.name, name)
            assert parameter.checked(parameter.default) == parameter.default
            if "int" in parameter.kind or "float" in parameter.kind:
                assert name in RANGES or name.endswith("aligned"), f"{name} has no range"
            if parameter.default != 0:  # 0 is "as many as recorded"
                assert replace(parameter, default=None).checked(parameter.default) == parameter.default
    assert kinds


@pytest.fixture
def own_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_groups.py").write_text("def conflicting(rows):\n    return rows['A'] != rows['y']\n")
    Path("own_fault.py").write_text("int('x')\n")
    yield
    sys.modules.pop("own_groups", None)


def test_a_readers_own_is_checked_and_left_as_typed(own_files):
    check = PARAMETERS["groupings"].checked
    assert check("ay,own_groups:conflicting") == ["AY", "own_groups:conflicting"]
    for absent in ("own_groups:conflictin", "no_such_file:conflicting"):
        with pytest.raises(UserError, match=r"^Parameter 'groupings': .*$"):
            check(absent)
    with pytest.raises(ValueError, match="invalid literal") as fault:
        check("own_fault:anything")
    assert fault.traceback[-1].path.name == "own_fault.py"


def test_a_notebook_may_give_the_object_itself():
    def conflicting(rows):
        return rows["A"] != rows["y"]

    data = Dataset.of_rows("clinic", pd.DataFrame({"y": [0, 1]}), identity="two rows")
    given = {"groupings": ["ay", conflicting], "dataset": data}
    values = {name: PARAMETERS[name].checked(value) for name, value in given.items()}
    assert values == {"groupings": ["AY", conflicting], "dataset": data}
    arguments = Arguments("chapter", PARAMETERS, values)
    assert [value for _, value, _ in arguments.rows()] == ["AY, conflicting", "clinic"]
    assert f"groupings=AY,{__name__}:conflicting" in arguments.command()
    with pytest.raises(UserError, match="not a method"):
        PARAMETERS["methods"].checked([conflicting])


def test_a_suggested_change_is_checked_as_the_authors_own():
    parameters = declared("seeds: int = 3\naligned: list[float] = [0.95, 0.8]")
    arguments = Arguments("chapter", parameters, {"seeds": 3, "aligned": [0.95, 0.8]})
    assert arguments.command() == "companion run chapter -o chapter.html"
    assert arguments.suggested("aligned=0.9,0.7 seeds=2") == {"aligned": [0.9, 0.7], "seeds": 2}
    for change in ("seedz=2", "seeds=-1", "seeds", "seeds=3"):
        with pytest.raises(ValueError, match=change) as fault:
            arguments.suggested(change)
        assert not isinstance(fault.value, UserError)
