"""Time the opening of a Delta table with a long log, on Tarn and on deltalake. See docs/benchmarks.md."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import deltalake

COMMITS = 10_000
FILES_PER_COMMIT = 10
RUNS = 5
START = 1_700_000_000_000
COLUMNS = {"id": "long", "name": "string", "amount": "double", "day": "integer"}

# Python's start and the import are not counted. Tarn's start is.
RIVAL = """
import sys, time, deltalake
start = time.perf_counter()
table = deltalake.DeltaTable(sys.argv[1])
opened = time.perf_counter() - start
print(len(table.file_uris()), opened, time.perf_counter() - start)
"""


def commit(version: int) -> list[dict[str, object]]:
    """The actions of one append. Opening a table reads no data file, so none is written."""
    now = START + version * 1000
    info = {"timestamp": now, "operation": "WRITE", "operationParameters": {"mode": "Append"}}
    actions: list[dict[str, object]] = [{"commitInfo": info}]
    if version == 0:
        fields = [{"name": n, "type": t, "nullable": True, "metadata": {}} for n, t in COLUMNS.items()]
        metadata = {
            "id": str(uuid.uuid4()),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps({"type": "struct", "fields": fields}),
            "partitionColumns": ["day"],
            "configuration": {"delta.enableExpiredLogCleanup": "false"},
            "createdTime": now,
        }
        actions += [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]
    for part in range(FILES_PER_COMMIT):
        first, day = (version * FILES_PER_COMMIT + part) * 1000, version // 100
        stats = {
            "numRecords": 1000,
            "minValues": {"id": first, "name": f"a{first}", "amount": 0.5},
            "maxValues": {"id": first + 999, "name": f"z{first}", "amount": 99.5},
            "nullCount": {"id": 0, "name": 0, "amount": 3},
        }
        add = {
            "path": f"day={day}/part-{part:05}-{uuid.uuid4()}.c000.snappy.parquet",
            "partitionValues": {"day": str(day)},
            "size": 20_000 + part,
            "modificationTime": now,
            "dataChange": True,
            "stats": json.dumps(stats, separators=(",", ":")),
        }
        actions.append({"add": add})
    return actions


def append(table: Path, versions: range) -> None:
    log = table / "_delta_log"
    log.mkdir(parents=True, exist_ok=True)
    for version in versions:
        lines = (json.dumps(action, separators=(",", ":")) + "\n" for action in commit(version))
        (log / f"{version:020}.json").write_text("".join(lines))


def make_tables(folder: Path) -> dict[str, Path]:
    """Return the table as writers leave it, and the same without its checkpoint."""
    usual, bare, tail = folder / "usual", folder / "bare", 9
    append(usual, range(COMMITS - tail))
    deltalake.DeltaTable(usual).create_checkpoint()
    append(usual, range(COMMITS - tail, COMMITS))
    shutil.copytree(usual, bare, ignore=shutil.ignore_patterns("*checkpoint*"))
    return {f"a checkpoint and {tail} later commits": usual, "no checkpoint": bare}


def check(engine: str, printed: str) -> None:
    if str(COMMITS * FILES_PER_COMMIT) not in printed.replace("|", " ").split():
        raise SystemExit(f"{engine} did not find every file:\n{printed}")


def on_tarn(tarn: Path, table: Path) -> float:
    query = f"SELECT numFiles FROM (DESCRIBE DETAIL delta.`file:{table}`)"
    start = time.perf_counter()
    printed = subprocess.check_output([tarn, "sql", query], cwd=table.parent, text=True)
    seconds = time.perf_counter() - start
    check("Tarn", printed)
    return seconds


def on_deltalake(table: Path) -> list[float]:
    printed = subprocess.check_output([sys.executable, "-c", RIVAL, table], text=True)
    check("deltalake", printed)
    return [float(word) for word in printed.split()[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tarn", type=Path, required=True, help="the tarn program")
    tarn = parser.parse_args().tarn.resolve()
    print(f"Opening {COMMITS:,} commits and {COMMITS * FILES_PER_COMMIT:,} files; the median of {RUNS} runs.\n")
    print("| Log | Tarn, with its files listed | deltalake, opened | deltalake, with its files listed |")
    print("|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        for title, table in make_tables(Path(folder).resolve()).items():
            runs = [[on_tarn(tarn, table), *on_deltalake(table)] for _ in range(RUNS)]
            medians = (statistics.median(column) for column in zip(*runs, strict=True))
            print(f"| {title} |", " | ".join(f"{seconds:.2f} s" for seconds in medians), "|")


if __name__ == "__main__":
    main()
