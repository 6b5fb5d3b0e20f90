"""Time the taxi pipeline on a Tarn kernel, on Apache Spark and on DuckDB. See docs/benchmarks.md."""

import argparse
import contextlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

import pipeline
import rivals

HERE = Path(__file__).resolve().parent
PATIENCE_SECONDS = 3600
SAMPLE_SECONDS = 0.1


@dataclass
class Report:
    outcome: pipeline.Outcome = field(default_factory=lambda: pipeline.Outcome([], []))
    # Seconds from starting the process.
    first_sql: float | None = None
    first_python: float | None = None
    peak_bytes: int = 0


@contextlib.contextmanager
def watching_memory(pid: int, report: Report) -> Iterator[None]:
    """Record the most memory that a process and its children held at one time."""
    done = threading.Event()

    def watch() -> None:
        while True:
            with contextlib.suppress(psutil.Error):
                root = psutil.Process(pid)
                held = sum(p.memory_info().rss for p in [root, *root.children(recursive=True)])
                report.peak_bytes = max(report.peak_bytes, held)
            if done.wait(SAMPLE_SECONDS):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def on_tarn(kernels: Path, trips: Path, scratch: Path) -> Report:
    manager = KernelManager(
        kernel_name="tarn", kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(kernels)])
    )
    report, start = Report(), time.perf_counter()
    manager.start_kernel(cwd=str(scratch), env=os.environ | {"GOMAXPROCS": str(rivals.CORES)})
    client = manager.client()
    # ZeroMQ would otherwise wait 0.1 to 0.2 s before it tried the ports again.
    client.context.reconnect_ivl = 5
    client.start_channels(hb=False)

    def cell(code: str) -> str:
        printed: list[str] = []

        def keep(message: dict[str, Any]) -> None:
            if message["content"].get("name") == "stdout":
                printed.append(message["content"]["text"])

        reply = client.execute_interactive(code, output_hook=keep, timeout=PATIENCE_SECONDS)["content"]
        if reply["status"] != "ok":
            raise SystemExit(f"Tarn failed: {reply.get('ename')}: {reply.get('evalue')}")
        return "".join(printed)

    try:
        with watching_memory(getattr(manager.provisioner, "pid", 0), report):
            client.kernel_info(reply=True, timeout=PATIENCE_SECONDS)
            # Output that is sent before the subscription is in place is lost.
            while not client.iopub_channel.socket.poll(5):
                client.kernel_info(reply=True, timeout=PATIENCE_SECONDS)
            cell("%%sql\nSELECT 1")
            report.first_sql = time.perf_counter() - start
            cell("spark.sql('SELECT 1').collect()")
            report.first_python = time.perf_counter() - start
            printed = cell(
                f"import dataclasses, json, sys; sys.path.insert(0, {str(HERE)!r})\n"
                "import pipeline; from pathlib import Path\n"
                f"outcome = pipeline.run(spark, Path({str(trips)!r}), Path({str(scratch)!r}))\n"
                "print(json.dumps(dataclasses.asdict(outcome)))"
            )
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
    report.outcome = pipeline.Outcome(**json.loads(printed.splitlines()[-1]))
    return report


def rival_command(*arguments: object) -> list[str]:
    return [sys.executable, str(HERE / "rivals.py"), *map(str, arguments)]


def on_rival(name: str, trips: Path, scratch: Path, *more: Path) -> Report:
    report, start = Report(), time.perf_counter()
    log = scratch / "stderr"
    with (
        log.open("w") as stderr,
        subprocess.Popen(
            rival_command(name, trips, scratch, *more), cwd=scratch, stdout=subprocess.PIPE, stderr=stderr
        ) as process,
        watching_memory(process.pid, report),
    ):
        for line in process.stdout or ():
            if line.strip() == rivals.READY.encode():
                report.first_python = time.perf_counter() - start
            elif line.startswith(b"{"):
                report.outcome = pipeline.Outcome(**json.loads(line))
    if not report.outcome.seconds:
        raise SystemExit(f"{name} failed:\n{log.read_text()[-4000:]}")
    return report


def check_answers(reports: dict[str, Report], rows: int) -> None:
    (judge, expected), *others = ((name, r.outcome.answers) for name, r in reversed(reports.items()))
    if expected[0][0] != rows:
        raise SystemExit(f"{judge} ended with {expected[0][0]:,} rows, not {rows:,}.")
    for name, answers in others:
        if answers != expected:
            pairs = zip([*answers, None], [*expected, None], strict=False)
            got, want = next(pair for pair in pairs if pair[0] != pair[1])
            raise SystemExit(f"The answers differ: {name} has {got} where {judge} has {want}.")


def print_table(reports: dict[str, Report]) -> None:
    def row(title: str, value: Callable[[Report], float | None], form: str = "{:.2f} s") -> None:
        values = [value(report) for report in reports.values()]
        print(f"| {title} |", " | ".join("" if v is None else form.format(v) for v in values), "|")

    def step(i: int) -> Callable[[Report], float]:
        return lambda report: report.outcome.seconds[i]

    def total(report: Report) -> float:
        return sum(report.outcome.seconds)

    print("| |", " | ".join(reports), "|\n|---|" + "---:|" * len(reports))
    for i, title in enumerate(pipeline.STEPS):
        row(title, step(i))
    row("all three", total)
    if "Tarn" in reports:
        row("as a multiple of Tarn's", lambda report: total(report) / total(reports["Tarn"]), "{:.1f}")
    row("peak memory", lambda report: report.peak_bytes / 1e6, "{:,.0f} MB")
    row("start to first `%%sql` row", lambda report: report.first_sql)
    row("start to first row in Python", lambda report: report.first_python)


def main() -> None:
    names = ["Tarn", "Spark", "DuckDB"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tarn", type=Path, required=True, help="the tarn program")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the trips, jars and tables")
    parser.add_argument("--rows", type=int, default=53_000_000)
    parser.add_argument("--engines", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    tarn, work = options.tarn.resolve(), options.work.resolve()
    trips, ivy = work / "nyctlc" / "yellow", work / "ivy"

    def prepare(*command: object) -> None:
        subprocess.run([str(word) for word in command], check=True, stdout=sys.stderr)

    half_year = ["--start", "2018-01-01", "--end", "2018-06-30"]
    prepare(tarn, "generate", "--rows", options.rows, *half_year, trips.parent)
    if "Tarn" in options.engines:
        prepare(tarn, "install", "--prefix", work)
    if "Spark" in options.engines and not any(ivy.glob("jars/*delta-spark*.jar")):
        if not shutil.which("java") and "JAVA_HOME" not in os.environ:
            raise SystemExit("Spark needs Java 17 or later. Install it, or leave Spark out of the engines.")
        prepare(*rival_command("fetch", ivy))
    engines: dict[str, Callable[[Path], Report]] = {
        "Tarn": lambda scratch: on_tarn(work / "share" / "jupyter" / "kernels", trips, scratch),
        "Spark": lambda scratch: on_rival("spark", trips, scratch, ivy),
        "DuckDB": lambda scratch: on_rival("duckdb", trips, scratch),
    }
    reports = {}
    for name in options.engines:
        print(f"Running {name}...", file=sys.stderr)
        # Each engine finds the trips in the page cache, and no other's writes pending.
        os.sync()
        for file in trips.rglob("*.parquet"):
            file.read_bytes()
        with tempfile.TemporaryDirectory(dir=work) as scratch:
            reports[name] = engines[name](Path(scratch))
    check_answers(reports, options.rows)
    print(f"\n{options.rows:,} made-up trips on {rivals.CORES} cores of {platform.platform()}.", end=" ")
    print("The engines' answers agree.\n" if len(reports) > 1 else "No other engine checked the answers.\n")
    print_table(reports)


if __name__ == "__main__":
    main()
