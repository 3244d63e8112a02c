"""Runs every benchmark that this machine can, and writes benchmarks.json and a page. Run it with keel-python."""

import argparse
import importlib.metadata
import json
import os
import platform
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from suite import large, page, programs, resnet, small
from suite.measure import Row, optional

import keel

PARTS = ["cpu", "small", "transfers", "large", "resnet", "start", "cpp", "faults", "harness"]
NEED_A_GPU = PARTS[1:6]


def machine(has_gpu: bool) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts = {"CPU": f"{model[1] if model else 'unknown'}, {len(os.sched_getaffinity(0))} cores", "GPU": "none"}
    if has_gpu:
        facts["GPU"] = programs.output_of(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"])
    facts |= {"Load before the run": f"{os.getloadavg()[0]:.1f}", "Python": platform.python_version()}
    for package in ["numpy", "scipy-openblas32", "torch", "cupy-cuda13x", "nvidia-cudnn-cu13"]:
        with suppress(importlib.metadata.PackageNotFoundError):
            facts[package] = importlib.metadata.version(package)
    return facts


def run(options: argparse.Namespace) -> None:
    has_gpu, build = keel.gpu_count() > 0, options.build.resolve()
    sources: dict[str, Callable[[], Iterable[Row]]] = {
        "cpu": large.on_cpu,
        "small": small.small_ops,
        "transfers": small.transfers,
        "large": large.on_gpu,
        "resnet": lambda: resnet.training_steps(not options.no_compile),
        "start": small.startup,
        "cpp": lambda: programs.keel_from_cpp(build, has_gpu),
        "faults": lambda: programs.waking(build),
        "harness": lambda: programs.virtual_gpu(build),
    }
    chosen = [part for part in PARTS if part in options.only and (has_gpu or part not in NEED_A_GPU)]
    not_run = [
        f"{part}, {'which needs a GPU' if part in options.only else 'left out by --only'}"
        for part in PARTS
        if part not in chosen
    ]
    not_run += [
        f"{peer}, which is not installed" for peer in ["torch", "timm", "cupy"] if has_gpu and not optional(peer)
    ]
    facts = machine(has_gpu)
    rows: dict[str, Row] = {}
    results = {"format": 1, "machine": facts, "not_run": not_run, "texts": {}}
    for place, part in enumerate(chosen):
        for row in sources[part]():
            print(
                f"{row.name}: " + "; ".join(f"{name} {page.duration(row.median(name))}" for name in row.seconds),
                flush=True,
            )
            rows.setdefault(row.name, row).seconds |= row.seconds
        if part == "harness":
            results["texts"] = programs.harness_texts(build, has_gpu)
        # Saved after each part, so that a failure loses only the rest.
        unfinished = [f"{later}, which the run did not reach" for later in chosen[place + 1 :]]
        save(
            results | {"rows": [asdict(row) for row in rows.values()], "not_run": not_run + unfinished}, options.output
        )


def save(results: dict[str, object], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.4g}"))
    (folder / "benchmarks.json").write_text(json.dumps(rounded) + "\n")
    (folder / "benchmarks.html").write_text(page.render(rounded))


def compare(old_path: Path, new_path: Path) -> int:
    """A regression is 10% slower in the median, with no sample as fast as the slowest before."""
    try:
        old, new = (json.loads(path.read_text()) for path in (old_path, new_path))
        before, after = ({row["name"]: Row(**row) for row in each["rows"]} for each in (old, new))
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{old_path} and {new_path} must both be results of this program: {error!r}")
    for key in ("CPU", "GPU"):
        if old["machine"][key] != new["machine"][key]:
            print(f"The {key} differs: {old['machine'][key]}, then {new['machine'][key]}")
    pairs = [
        (name, who) for name in before if name in after for who in before[name].seconds if who in after[name].seconds
    ]
    regressions = 0
    for name, who in pairs:
        ratio = after[name].median(who) / before[name].median(who)
        is_ours = who.startswith(("Keel", "Faultline"))
        if is_ours and ratio > 1.1 and min(after[name].seconds[who]) > max(before[name].seconds[who]):
            regressions += 1
            print(f"{ratio:.2f} times as long: {name} ({who})")
    unpaired = len(before.keys() ^ after.keys())
    print(f"Regressions: {regressions} in {len(pairs)} timings. Rows in one run only: {unpaired}")
    return int(regressions > 0 or not pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--output", type=Path, default=Path("reports"))
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, which takes minutes")
    parser.add_argument("--compare", nargs=2, type=Path, metavar=("OLD", "NEW"), help="exit 1 if NEW has a regression")
    options = parser.parse_args()
    if options.compare:
        sys.exit(compare(*options.compare))
    run(options)


if __name__ == "__main__":
    main()
