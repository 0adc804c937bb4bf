"""The run store: a folder of Parquet files that processes can share. docs/store.md gives the format."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from companion.console import notice
from companion.errors import UserError
from companion.files import atomic
from companion.folders import book_root
from companion.studies.spec import PROTOCOL, Run, RunSpec

FORMAT = 1
HEADER = b"companion"


def _name(content: bytes) -> str:
    return f"{sha256(content).hexdigest()[:20]}.parquet"


def _by_draw(items: Iterable[Any], spec: Any = lambda item: item) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for item in items:
        grouped[spec(item).data.key].append(item)
    return grouped


class Store:
    """Each draw has a folder. A file holds some of its runs, is named by its content, and never changes."""

    def __init__(self, folder: Path, origin: Literal["stored", "recorded"] = "stored") -> None:
        self.folder, self.origin = folder, origin

    def find(self, specs: Iterable[RunSpec]) -> dict[str, Run]:
        """The runs that are here, by key. Only the folders of their draws are read."""
        found: dict[str, Run] = {}
        for draw, wanted in _by_draw(specs).items():
            by_key = {spec.key: spec for spec in wanted}
            for _, file, header in self._files(draw):
                found |= self._runs(
                    file, header, {key: by_key[key] for key in header["runs"] if key in by_key}
                )
        return found

    def specs(self) -> list[RunSpec]:
        """The specification of every run here that today's protocol can answer."""
        found = {}
        for draw in sorted(path.name for path in self.folder.glob("*/")):
            for _, _, header in self._files(draw):
                if header["protocol"] == PROTOCOL:
                    for key, run in header["runs"].items():
                        found[key] = RunSpec(
                            data=header["data"], **run["spec"], **header["shared"][run["shared"]]["spec"]
                        )
        return list(found.values())

    def add(self, runs: Sequence[Run]) -> list[Path]:
        """Write finished runs, a file for each draw. A failed run is never stored."""
        written = []
        for draw, group in _by_draw((run for run in runs if not run.error), lambda run: run.spec).items():
            content = _encoded(group)
            written.append(self.folder / draw / _name(content))
            with self._writing(), atomic(written[-1]) as partial:
                partial.write_bytes(content)
        return written

    def check_writable(self) -> None:
        """Refuse now, and not after the first run has trained."""
        with self._writing():
            self.folder.mkdir(parents=True, exist_ok=True)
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

    def _files(self, draw: str) -> Iterator[tuple[Path, pq.ParquetFile, dict[str, Any]]]:
        # Where a run was trained again, the later file has the last word.
        for path in sorted((self.folder / draw).glob("*.parquet"), key=lambda path: path.stat().st_mtime_ns):
            content = path.read_bytes()
            if _name(content) != path.name:
                notice(f"{path} is damaged, so its runs count as missing. Delete it to end this message.")
                continue
            file = pq.ParquetFile(pa.BufferReader(content))
            header = json.loads(file.metadata.metadata[HEADER])
            if header["format"] > FORMAT:
                raise UserError(
                    f"{path} is in store format {header['format']}, and this version reads {FORMAT}. Upgrade companion."
                )
            yield path, file, header

    def _runs(
        self, file: pq.ParquetFile, header: dict[str, Any], specs: dict[str, RunSpec]
    ) -> dict[str, Run]:
        if not specs:
            return {}
        table = file.read([*header["columns"], *specs], use_threads=False)
        rows = table.select(header["columns"]).to_pandas(use_threads=False)
        runs = {}
        for key, spec in specs.items():
            run = header["runs"][key]
            details = header["shared"][run["shared"]]["details"] | run["details"]
            runs[key] = Run(spec, rows, table[key].to_numpy(), details, self.origin)
        return runs


_PROVENANCE = ("hardware", "precision", "commit", "torch", "seconds")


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
    return Store(book_root() / "book" / "recorded" / "runs", "recorded")
