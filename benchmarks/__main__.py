"""Runs the modules named bench_*.py. Each has `run() -> str`, whose Markdown the docs quote between markers."""

import argparse
import importlib
import os
import re
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def quote_in_docs(name: str, text: str) -> None:
    block = re.compile(rf"(<!-- benchmark {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in (ROOT / "docs").glob("*.md"):
        updated, count = block.subn(lambda match: f"{match[1]}{text}\n{match[2]}", page.read_text(encoding="utf-8"))
        if count:
            page.write_text(updated, encoding="utf-8", newline="\n")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Reproduce the figures in the docs.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all by default: {', '.join(NAMES)}")
    parser.add_argument("--write", action="store_true", help="put the results into the pages under docs/")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark is named {', '.join(sorted(unknown))}")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # before numpy loads
    for name in arguments.names or NAMES:
        start = time.perf_counter()
        text = importlib.import_module(f"benchmarks.bench_{name}").run().strip()
        print(f"## {name}\n\n{text}\n", flush=True)
        print(f"({name} took {time.perf_counter() - start:.0f} s)\n", file=sys.stderr)
        if arguments.write:
            quote_in_docs(name, text)


main()
