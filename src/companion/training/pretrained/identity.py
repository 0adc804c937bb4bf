"""Which weights a backbone's name stands for. The book's own backbones need no network and no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import file_digest
from pathlib import Path

from companion.errors import UserError
from companion.settings import digest

#: What keys and tables call a backbone from a folder, whose path they leave out.
LOCAL = "local backbone"
#: Commits on Hugging Face.
PINNED = {
    "resnet18.tv_in1k": "bbd144b3e5565108aad885f145491d11bc6ce807",
    "resnet50.tv_in1k": "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
    "densenet121.tv_in1k": "f0d0f2698a02cb133b09d48396db6e1e46fe9f3b",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
}


def identified(backbone: str, *, for_images: bool) -> dict[str, str]:
    """The fields of a `Recipe` that fix a backbone: a folder's content, or a name and its commit."""
    if (folder := Path(backbone.removeprefix("local-dir:")).expanduser()).is_dir():
        where = str(folder.resolve())
        return {"backbone": LOCAL, "backbone_identity": _content(folder), "backbone_folder": where}
    name, _, revision = backbone.replace("hf_hub:", "hf-hub:").removeprefix("timm/").partition("@")
    pinned = None if revision else PINNED.get(name.removeprefix("hf-hub:timm/"))
    return {"backbone": name, "backbone_identity": pinned or _commit(name, revision, for_images)}


def _content(folder: Path) -> str:
    hashes = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        within = path.relative_to(folder)
        if not any(part.startswith(".") for part in within.parts):  # .git and .cache record the download
            with path.open("rb") as file:
                hashes[within.as_posix()] = file_digest(file, "sha256").hexdigest()
    return digest(hashes)


def repository(name: str, *, for_images: bool) -> str:
    """Where Hugging Face keeps a backbone. A bare name of an image model is one of timm's."""
    if "/" in name or not for_images:
        return name.removeprefix("hf-hub:")
    import timm

    settings = timm.models.get_pretrained_cfg(name)
    if not (settings and settings.hf_hub_id):
        raise ValueError("timm has no weights of that name on Hugging Face")
    return settings.hf_hub_id


@cache
def _commit(name: str, revision: str, for_images: bool) -> str:
    """Offline, this is the commit that was last downloaded."""
    from huggingface_hub import hf_hub_download

    with loading(name):
        where = repository(name, for_images=for_images)
        file = hf_hub_download(where, "config.json", revision=revision or None)
    return Path(file).parent.name


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn a failure to find or read a backbone into a one-line error."""
    try:
        yield
    except (OSError, RuntimeError, ValueError) as failure:
        raise UserError(
            f"Cannot load the backbone {name!r} ({first_line(failure)}). "
            "Give a timm or Hugging Face name that this machine can download, or a folder that holds one."
        ) from None
