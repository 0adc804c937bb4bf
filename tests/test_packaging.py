"""The lists of dependencies agree, and a wheel is enough to run the book."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DEPENDENCIES = set(PROJECT["dependencies"])


def lines(name):
    return [
        line for line in (ROOT / name).read_text(encoding="utf-8").splitlines() if not line.startswith("#")
    ]


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8", **options)


def test_the_conda_environment_has_the_same_dependencies():
    *conda, from_pip = yaml.safe_load((ROOT / "environment.yml").read_text(encoding="utf-8"))["dependencies"]
    listed = {line.replace("pytorch-cpu", "torch") for line in conda + from_pip["pip"]}
    assert listed == DEPENDENCIES | {"pip", f"python{PROJECT['requires-python']}"}


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    pins = {
        canonicalize_name(pin.name): str(pin.specifier).removeprefix("==")
        for pin in map(Requirement, lines("constraints.txt"))
        if not pin.marker or pin.marker.evaluate()
    }
    for needed in map(Requirement, [*DEPENDENCIES, *PROJECT["optional-dependencies"]["dev"]]):
        assert pins[canonicalize_name(needed.name)] in needed.specifier
    assert not [name for name in pins if name.startswith(("nvidia-", "cuda-", "triton"))]


def test_the_book_without_torch_lacks_only_what_trains():
    include, *book = lines("requirements-book.txt")
    listed = {*lines(include.removeprefix("-r ")), *book}
    left_out = {Requirement(line).name for line in listed ^ DEPENDENCIES}
    assert left_out == {"huggingface_hub", "safetensors", "timm", "torch", "torchvision", "transformers"}


@pytest.mark.skipif(not shutil.which("make"), reason="this machine has no make")
@pytest.mark.parametrize(
    "targets, installs",
    [
        (["book", "test", "lint", "book"], [".", ".[dev]"]),
        (["test", "book", "book-without-torch"], [".[dev]"]),
        (["book-without-torch", "book-without-torch", "book"], ["requirements-book.txt", ".", "."]),
    ],
)
def test_make_installs_what_a_target_lacks_after_the_old_name_is_gone(tmp_path, targets, installs):
    for name in ("Makefile", "pyproject.toml", "constraints.txt", *map(str, ROOT.glob("requirements-*.txt"))):
        shutil.copy2(ROOT / name, tmp_path)
    (tools := tmp_path / ".venv" / "bin").mkdir(parents=True)
    for name in ("python", "pip", "companion", "ruff", "mypy", "lint-imports"):
        (tools / name).write_text('#!/bin/sh\necho "$@" >> calls\n', encoding="ascii")
        (tools / name).chmod(0o755)
    for target in targets:
        subprocess.run(["make", target], cwd=tmp_path, check=True, capture_output=True)
    calls = [line.split() for line in (tmp_path / "calls").read_text(encoding="ascii").splitlines()]
    changes = [call[-1] for call in calls if {"install", "uninstall"} & set(call)]
    assert changes[0] == "companion" and [name for name in changes if name != "companion"] == installs


def test_jupyter_book_is_held_to_its_first_major_version():
    (book,) = (needed for needed in map(Requirement, DEPENDENCIES) if needed.name == "jupyter-book")
    assert "2.0.0" not in book.specifier


def test_the_citation_names_this_version():
    assert (
        yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))["version"] == PROJECT["version"]
    )


def installed_with(wanted):
    for needed in map(Requirement, wanted):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            yield canonicalize_name(needed.name)
            yield from installed_with(requires(needed.name) or [])


def test_the_light_requirements_are_enough_for_advice(tmp_path):
    assert set(lines("requirements-advice.txt")) < DEPENDENCIES
    light = {PROJECT["name"], *installed_with(lines("requirements-advice.txt"))}
    absent = [
        name
        for name, homes in packages_distributions().items()
        if light.isdisjoint(map(canonicalize_name, homes))
    ]
    assert "torch" in absent
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); from companion.cli import main; main()"
    )
    rows = (f"{row % 2},{'fm'[(row % 2) ^ (row % 5 == 0)]},{row % 7 / 7}" for row in range(400))
    (tmp_path / "rows.csv").write_text("\n".join(["ill,sex,score", *rows]), encoding="utf-8")
    for command in (["advise"], ["audit", "--score", "score"]):
        result = python(
            "-c", program, *command, "rows.csv", "--label", "ill", "--attributes", "sex", cwd=tmp_path
        )
        assert result.returncode == 0 and "sex" in result.stdout, result.stderr
    result = python("-c", program, "build", cwd=tmp_path)
    assert result.returncode == 2 and result.stderr.count("\n") == 1 and "not installed" in result.stderr


def test_only_training_loads_torch():
    files = (path.relative_to(ROOT / "src").with_suffix("") for path in ROOT.glob("src/companion/**/*.py"))
    modules = (".".join(file.parts).removesuffix(".__init__") for file in files)
    training = ("companion.training", "companion.methods.")
    light = ", ".join(name for name in modules if not name.startswith(training))
    result = python("-c", f"import sys; sys.modules['torch'] = None; import {light}")
    assert result.returncode == 0, result.stderr


@pytest.fixture
def wheel(tmp_path):
    def build(version):
        return zipfile.ZipFile(
            next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=[version]))
        )

    return build


def test_a_chapter_runs_from_a_wheel_and_writes_nothing_into_it(wheel, tmp_path):
    packages = tmp_path / "packages"
    wheel("standard").extractall(packages)
    installed = set(packages.rglob("*"))
    carried = {
        path.relative_to(packages / "companion" / "_book") for path in packages.glob("companion/_book/**/*")
    }
    assert carried >= {path.relative_to(ROOT) for path in [*ROOT.glob("_*.yml"), *ROOT.glob("book/[!.]*")]}
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"PYTHONPATH": str(packages), "PYTHONDONTWRITEBYTECODE": "1"},
    }
    root = python("-c", "from companion.folders import book_root; print(book_root())", **options).stdout
    assert Path(root.strip()) == (packages / "companion" / "_book").resolve()
    result = python("-m", "companion", "run", "no_fair_lunch", "-o", "page.html", **options)
    assert result.returncode == 0, result.stderr
    assert 'class="vl-chart' in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert set(packages.rglob("*")) == installed


def test_an_editable_install_has_no_copy_of_the_book(wheel):
    names = wheel("editable").namelist()
    assert any(name.endswith(".pth") for name in names) and not any("_book" in name for name in names)


OUTSIDE = """
import numpy as np
import pandas as pd

import companion
from companion.methods.erm import ERM

rng = np.random.default_rng(0)
rows = pd.DataFrame(rng.integers(2, size=(4000, 3)), columns=["ill", "drain", "sex"])
rows["x1"], rows["x2"] = rng.normal(rows["ill"]), rng.normal(4 * rows["drain"])
WARD = companion.table_dataset(rows, label="ill", attributes=["drain", "sex"], features="x*", name="ward")


class GroupMean(ERM):
    def loss(self, batch):
        return self.group_losses(batch).sum(1) / (self.sizes > 0).sum(1)


def crossed(rows):
    return 2 * rows["A"] + rows["y"]
"""


def test_an_installed_wheel_sweeps_with_an_outside_method_grouping_and_data_set(wheel, tmp_path):
    packages, project = tmp_path / "site-packages", tmp_path / "project"
    install = ["-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", str(packages)]
    assert python(*install, wheel("standard").filename).returncode == 0
    project.mkdir()
    (project / "mine.py").write_text(OUTSIDE, encoding="utf-8")
    options = {"cwd": project, "env": os.environ | {"PYTHONPATH": str(packages)}}
    assert python("-c", "import companion; print(companion.__file__)", **options).stdout.startswith(
        str(packages)
    )
    words = "sweep --dataset mine:WARD --methods erm,mine:GroupMean --groupings S,mine:crossed --seeds 1"
    result = python("-P", "-m", "companion", *words.split(), "--format", "json", **options)
    assert result.returncode == 0, result.stderr
    auc = {
        (run["dataset"], run["method"], run["grouping"]): run["test_auc"] for run in json.loads(result.stdout)
    }
    # With the drain ignored, the best AUC is Φ(1/√2) = 0.76.
    assert auc["ward", "GroupMean", "crossed"] > 0.7 > auc["ward", "erm", "none"]
    assert auc["ward", "GroupMean", "S"] == pytest.approx(auc["ward", "erm", "none"], abs=0.03)
