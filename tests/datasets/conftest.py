import gzip
import os
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest
from PIL import Image


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("COMPANION_CACHE", str(folder))
    return folder


@pytest.fixture
def real_folder():
    if not os.environ.get("COMPANION_TEST_DATA"):
        pytest.skip("COMPANION_TEST_DATA does not name a folder of real data")
    return Path(os.environ["COMPANION_TEST_DATA"])


@pytest.fixture
def picture():
    """picture(colour, format) gives the bytes of a flat image."""

    def encode(colour=128, format="JPEG", mode="L"):
        encoded = BytesIO()
        Image.new(mode, (24, 16), colour).save(encoded, format)
        return encoded.getvalue()

    return encode


@pytest.fixture
def write():
    """write(target, {name: text or bytes}) fills a folder, or an archive if `target` ends in .zip."""

    def pack(name, content):
        content = content.encode() if isinstance(content, str) else content
        return gzip.compress(content) if name.endswith(".gz") else content

    def fill(target, files):
        if target.suffix == ".zip":
            target.parent.mkdir(parents=True, exist_ok=True)
            with ZipFile(target, "w") as archive:
                for name, content in files.items():
                    archive.writestr(name, pack(name, content))
        else:
            for name, content in files.items():
                (target / name).parent.mkdir(parents=True, exist_ok=True)
                (target / name).write_bytes(pack(name, content))
        return target

    return fill
