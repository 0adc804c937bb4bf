"""Seconds to a page, for each chapter with each of its parameters changed alone. Run it on an idle machine.

    python benchmarks/chapters.py [CHAPTER ...]    # prints a table
    python benchmarks/chapters.py --pages DIR      # keeps the pages, to read

Each call has an empty data folder, store and cache. `mode` and `backbone` need their pretrained weights
downloaded already. `your_data` is left out, since its parameters describe a table and work only together.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from companion.site import sources

TARGET = 90
CHANGES = {
    "aligned": "0.9,0.7",
    "attribute": "age",
    "backbone": "resnet18.a1_in1k",
    "caution": "0.7",
    "confidence": "0.9",
    "dataset": "mnist",
    "dials": "0.6,0.75,0.95",
    "edges": "A->X_A,Z->X_Z,Z->Y,A->Y",
    "epochs": "3",
    "groupings": "A,SY,AY",
    "larger_size": "3000",
    "margin": "0.02",
    "mechanism": "prevalence",
    "methods": "gdro,reweighting",
    "missed": "0.3",
    "mode": "frozen",
    "noise_levels": "0.2,0.6",
    "opacities": "0,0.5",
    "rates": "0.75,0.9",
    "ruler_dials": "0.6,0.95",
    "sampled_partitions": "30",
    "seed": "1",
    "seeds": "2",
    "simulated_rows": "20000",
    "size": "1000",
    "strength": "0.4",
    "unfair_strength": "0.8",
    "weaker_aligned": "0.75,0.6",
}


def seconds(chapter, setting, pages):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folders = {f"COMPANION_{name}": str(Path(scratch, name)) for name in ("DATA", "STORE", "CACHE")}
        page = Path(pages or scratch, f"{chapter}-{setting.partition('=')[0]}.html")
        command = [sys.executable, "-m", "companion", "run", chapter, "-p", setting, "-o", page]
        start = perf_counter()
        done = subprocess.run(command, env=os.environ | folders, capture_output=True, text=True)
    if done.returncode:
        print(chapter, setting, done.stderr, file=sys.stderr)
        return "**failed**"
    taken = perf_counter() - start
    return f"{taken:.0f}" if taken <= TARGET else f"**{taken:.0f}**"


def changed(chapter, name):
    on_the_dial = name == "dataset" and "dials" in chapter.parameters
    if (chapter.name, name) == ("predictor", "aligned"):  # the usual change is its default
        return "aligned=0.8,0.95"
    return f"{name}={'ham10000' if on_the_dial else CHANGES[name]}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chapters", nargs="*", default=sources.chapter_names())
    parser.add_argument("--pages")
    options = parser.parse_args()
    print("| Chapter | Seconds to the page, with one change |\n|---|---|")
    for chapter in map(sources.chapter, options.chapters):
        if chapter.parameters and chapter.name != "your_data":
            settings = [changed(chapter, name) for name in chapter.parameters]
            times = [f"`{each}` {seconds(chapter.name, each, options.pages)}" for each in settings]
            print(f"| `{chapter.name}` | {'; '.join(times)} |", flush=True)
