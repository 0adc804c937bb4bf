"""Whole files, the right readers for each, and a cache that cannot be used."""

import os
import stat
from pathlib import Path

import pytest

from companion import files, folders
from companion.errors import UserError
from companion.files import atomic, discard
from companion.folders import cache_folder, store_folder

posix = pytest.mark.skipif(os.name != "posix", reason="Windows has no permission bits")


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def write(path, content=b"new"):
    with atomic(path) as partial:
        partial.write_bytes(content)
    return path


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_discarding_a_file_takes_what_a_killed_write_of_it_left(tmp_path):
    killed = [atomic(tmp_path / name) for name in ("run.pt", "other.pt")]
    own, others = (write.__enter__() for write in killed)
    for file in (own, others, tmp_path / "run.pt"):
        file.write_bytes(b"weights")
    discard(tmp_path / "run.pt")
    assert list(tmp_path.iterdir()) == [others]


@posix
@pytest.mark.parametrize("kept", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_permissions_and_is_private_meanwhile(tmp_path, kept):
    report = write(tmp_path / "pages" / "report.html", b"old")
    assert (mode(report.parent), mode(report)) == (0o755, 0o644)
    report.chmod(kept)
    with atomic(report) as partial:
        partial.write_bytes(b"new")
        assert mode(partial) == 0o600
    assert (mode(report), report.read_bytes()) == (kept, b"new")


@posix
@pytest.mark.parametrize("kind", ["cache", "store"])
@pytest.mark.parametrize(
    "given, folder, file",
    [
        (None, 0o700, 0o600),
        (0o755, 0o700, 0o600),
        (0o1777, 0o700, 0o600),
        (0o775, 0o770, 0o660),
        (0o2770, 0o2770, 0o660),
        (0o2750, 0o2750, 0o640),
        (0o777, 0o777, 0o666),
    ],
)
def test_derived_files_are_private_unless_their_folder_is_shared(
    tmp_path, monkeypatch, kind, given, folder, file
):
    root = tmp_path / kind
    if given:
        root.mkdir()
        root.chmod(given)
    monkeypatch.setenv("COMPANION_CACHE", str(tmp_path / "cache"))
    run = write((cache_folder() if kind == "cache" else store_folder(root)) / "runs" / "draw" / "run")
    assert list(map(mode, (run, *run.parents[:3]))) == [file, folder, folder, given or 0o700]
    assert mode(write(root / "report.html")) == 0o644


@posix
def test_the_default_folders_are_closed_if_they_were_open(tmp_path, monkeypatch):
    for name in ("cache", "store"):
        (tmp_path / name).mkdir()
        monkeypatch.delenv(f"COMPANION_{name.upper()}")
    monkeypatch.setattr(folders, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setattr(folders, "user_data_path", lambda *_, **__: tmp_path)
    assert mode(cache_folder()) == mode(store_folder()) == 0o700


@pytest.mark.parametrize("place", ["file", "file/below"])
def test_an_unusable_cache_is_refused_in_one_line(tmp_path, monkeypatch, place):
    (tmp_path / "file").touch()
    monkeypatch.setenv("COMPANION_CACHE", str(tmp_path / place))
    with pytest.raises(UserError, match=r"^.*COMPANION_CACHE.*\Z"):
        cache_folder()


@pytest.fixture
def read_by_another(tmp_path, monkeypatch):
    """read_by_another(n) gives a file that the next n renames cannot replace, as on Windows."""

    def hold(times):
        file, refusals, replace = write(tmp_path / "file", b"old"), iter(range(times)), Path.replace

        def refuse(source, target):
            if next(refusals, None) is not None:
                raise PermissionError(13, "Access is denied")
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", refuse)
        monkeypatch.setattr(files, "sleep", lambda seconds: None)
        return file

    return hold


@pytest.mark.parametrize("refusals, content", [(3, b"new"), (1000, b"old")])
def test_a_refused_rename_is_waited_out_or_needless(read_by_another, tmp_path, refusals, content):
    file = write(read_by_another(refusals), content)
    assert file.read_bytes() == content and list(tmp_path.iterdir()) == [file]


def test_new_content_is_never_dropped_in_silence(read_by_another, tmp_path):
    file = read_by_another(1000)
    with pytest.raises(PermissionError):
        write(file)
    assert file.read_bytes() == b"old" and list(tmp_path.iterdir()) == [file]
