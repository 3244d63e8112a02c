"""The benchmarks that are programs of their own: Keel's in C++, and the harness's."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from .measure import KEEL_CPP, Row

FOLDER = Path(__file__).parents[1]
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}
Command = list[str | Path]


def output_of(command: Command) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def on_virtual_gpu(build: Path, *options: str) -> Command:
    return [build / "bin/faultline", "run", "--gpu", "virtual", *options, "--"]


def google_benchmark(group: str, contender: str, command: Command, only: str = ".") -> Iterator[Row]:
    options = ["--benchmark_format=json", "--benchmark_repetitions=5", "--benchmark_min_time=0.1"]
    rows: dict[str, Row] = {}
    for run in json.loads(output_of([*command, *options, f"--benchmark_filter={only}"]))["benchmarks"]:
        if run["run_type"] == "iteration":
            name = re.sub(r"/threads:(\d+)", r", \1 at once", run["name"].replace("/real_time", ""))
            # With several threads, Google Benchmark divides the time among them all.
            seconds = run["real_time"] * SECONDS[run["time_unit"]] * run["threads"]
            rows.setdefault(name, Row(group, name, {contender: []})).seconds[contender].append(seconds)
    yield from rows.values()


def keel_from_cpp(build: Path, has_gpu: bool) -> Iterator[Row]:
    program = build / "bin/keel_speed"
    if has_gpu:
        rows = google_benchmark("From C++", KEEL_CPP, [program])
    else:
        command = [*on_virtual_gpu(build, "--kernels", "skip"), program]
        rows = google_benchmark("Host's share, with no GPU", KEEL_CPP, command, "2x3|ones|allocate|pool")
    for row in rows:
        row.limit = 50e-9 if "pool" in row.name else None
        yield row


def waking(build: Path) -> Iterator[Row]:
    command: Command = [
        build / "bin/faultline",
        "run",
        "--fault",
        "device-lost:at=memset",
        "--",
        build / "bin/keel_wake",
    ]
    samples = [float(output_of(command)) for _ in range(9)]
    yield Row("Faults", "from a lost device to 16 waiters woken", {KEEL_CPP: samples}, limit=10e-3)


def virtual_gpu(build: Path) -> Iterator[Row]:
    command = [*on_virtual_gpu(build, "--memory", "141G"), build / "bin/kernel_speed"]
    return google_benchmark("The virtual GPU", "Faultline", command)


def harness_texts(build: Path, has_gpu: bool) -> dict[str, str]:
    """These check their own targets, and print tables."""
    scripts: dict[str, Command] = {
        "sweep_speed.py": ["--build", build, "--calls", "500"],
        "log_speed.py": [build / "bin/faultline", "0.25"],
    }
    if has_gpu:
        scripts["shim_cost.py"] = ["--build", build, "--rounds", "3"]
    texts = {}
    for name, arguments in scripts.items():
        command = [sys.executable, FOLDER / name, *arguments]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        title = " ".join([name, *(word for word in arguments if isinstance(word, str) and word != "--build")])
        texts[title] = result.stdout + (f"It exited with {result.returncode}.\n" if result.returncode else "")
    return texts
