"""The run store: a folder of Parquet files that processes can share. docs/store.md gives the format."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from companion.console import notice
from companion.errors import UserError
from companion.files import atomic
from companion.folders import book_root
from companion.studies.spec import PROTOCOL, Run, RunSpec

FORMAT = 1
HEADER = b"companion"
_PROVENANCE = ("hardware", "precision", "commit", "torch", "seconds")


def _name(content: bytes) -> str:
    return f"{sha256(content).hexdigest()[:20]}.parquet"


def _intact(folder: Path) -> Iterator[tuple[Path, bytes]]:
    """The files whose content still matches their name. A damaged one is reported and set aside."""
    for path in sorted(folder.glob("*.parquet")):
        with suppress(FileNotFoundError):  # another process set it aside first
            content = path.read_bytes()
            if _name(content) == path.name:
                yield path, content
                continue
            notice(f"{path} is damaged, so its runs count as missing.")
            with suppress(OSError):
                path.replace(path.with_suffix(".damaged"))


class Store:
    """Each draw has a folder. A file holds some of its runs, is named by its content, and never changes."""

    def __init__(self, folder: Path, origin: Literal["stored", "recorded"] = "stored") -> None:
        self.folder, self.origin = folder, origin

    def find(self, specs: Iterable[RunSpec]) -> dict[str, Run]:
        """The runs that are here, by key. Only the folders of their draws are read."""
        wanted = {spec.key: spec for spec in specs}
        found = {}
        for draw in dict.fromkeys(spec.data.key for spec in wanted.values()):
            for file, header in self._files(draw):
                if not (keys := [key for key in header["runs"] if key in wanted]):
                    continue
                table = file.read([*header["columns"], *keys], use_threads=False)
                rows = table.select(header["columns"]).to_pandas(use_threads=False)
                for key in keys:
                    run = header["runs"][key]
                    details = header["shared"][run["shared"]]["details"] | run["details"]
                    found[key] = Run(wanted[key], rows, table[key].to_numpy(), details, self.origin)
        return found

    def specs(self) -> list[RunSpec]:
        """The specification of every run here that today's protocol can answer."""
        found = {}
        for draw in sorted(path.name for path in self.folder.glob("runs/*/")):
            for _, header in self._files(draw):
                if header["protocol"] == PROTOCOL:
                    for key, run in header["runs"].items():
                        found[key] = RunSpec(
                            data=header["data"], **run["spec"], **header["shared"][run["shared"]]["spec"]
                        )
        return list(found.values())

    def add(self, runs: Sequence[Run]) -> list[Path]:
        """Write finished runs, a file for each draw. A failed run is never stored."""
        draws = defaultdict(list)
        for run in runs:
            if not run.error:
                draws[run.spec.data.key].append(run)
        return [self._write(self.folder / "runs" / draw, _encoded(group)) for draw, group in draws.items()]

    def table(self, key: str) -> pd.DataFrame | None:
        """A summary that stands in for runs too many to keep."""
        for _, content in _intact(self.folder / "tables" / key):
            return pd.read_parquet(pa.BufferReader(content)).assign(origin=self.origin)
        return None

    def add_table(self, key: str, table: pd.DataFrame) -> Path:
        content = table.drop(columns="origin", errors="ignore").to_parquet(compression="zstd", index=False)
        return self._write(self.folder / "tables" / key, content)

    def _write(self, folder: Path, content: bytes) -> Path:
        with self._writing(), atomic(folder / _name(content)) as partial:
            partial.write_bytes(content)
        return folder / _name(content)

    def check_writable(self) -> None:
        """Refuse now, and not after the first run has trained."""
        with self._writing():
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            TemporaryFile(dir=self.folder).close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as failure:
            raise UserError(
                f"Cannot write to the store {self.folder}: {failure.strerror}. Mend that or name another "
                "with --store, then give the same command again: stored runs are kept."
            ) from None

    def _files(self, draw: str) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
        for path, content in _intact(self.folder / "runs" / draw):
            file = pq.ParquetFile(pa.BufferReader(content))
            header = json.loads(file.metadata.metadata[HEADER])
            if header["format"] > FORMAT:
                raise UserError(
                    f"{path} is in format {header['format']}, newer than {FORMAT}. Upgrade companion."
                )
            yield file, header


def _encoded(runs: list[Run]) -> bytes:
    rows, shared, described = runs[0].rows, [], {}
    for run in runs:
        spec, details = run.spec.described(), dict(run.details)
        del spec["data"]
        common = {
            "spec": {"recipe": spec.pop("recipe")},
            "details": {name: details.pop(name) for name in _PROVENANCE if name in details},
        }
        if common not in shared:
            shared.append(common)
        described[run.spec.key] = {"spec": spec, "details": details, "shared": shared.index(common)}
    header = {
        "format": FORMAT,
        "protocol": PROTOCOL,
        "data": runs[0].spec.data.described(),
        "columns": list(rows.columns),
        "shared": shared,
        "runs": described,
    }
    scores = {run.spec.key: np.asarray(run.scores, dtype=np.float16) for run in runs}
    table = pa.table({name: pa.array(rows[name]) for name in rows} | scores)
    encodings = dict.fromkeys(scores, "BYTE_STREAM_SPLIT") | {"row": "DELTA_BINARY_PACKED"}
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        use_dictionary=[name for name in rows if name != "row"],
        column_encoding=encodings,
        write_statistics=False,
        store_schema=False,
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({HEADER: json.dumps(header, separators=(",", ":"))})
    return sink.getvalue().to_pybytes()


def recorded() -> Store:
    """The read-only runs that ship with the book."""
    return Store(book_root() / "book" / "recorded", "recorded")
