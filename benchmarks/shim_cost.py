"""Measures, on a real GPU, what Faultline and its peers add to a CUDA call or to a ResNet-50 step.

Targets: at most 25 ns for a call that no rule selects, and under 1% for the step.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

# Two processes differ by more than the shim costs, so each way of running trains in several.
TRAINERS = 4


def compare(title: str, ways: dict[str, Iterator[float]], rounds: int) -> None:
    """The ways take turns, so that drift in the machine falls on all alike."""
    turns = [[next(times) for times in ways.values()] for _ in range(rounds)]
    bare = statistics.median(turn[0] for turn in turns)
    print(title)
    for name, values in zip(ways, zip(*turns, strict=True), strict=True):
        low, median, high = statistics.quantiles(values, n=4, method="inclusive")
        print(f"  {name:28}{median:9.2f} {median - bare:+9.2f}   (quartiles {low:.2f}, {high:.2f})", flush=True)


def call_times(command: list[str], case: str) -> Iterator[float]:
    while True:
        flags = [f"--benchmark_filter={case}$", "--benchmark_format=json", "--benchmark_min_time=0.1"]
        # A rule that never fires makes faultline exit with 125, so the output is what counts.
        done = subprocess.run([*command, *flags], capture_output=True, text=True, check=False)
        result = json.loads(done.stdout or sys.exit(done.stderr))["benchmarks"][0]
        yield sys.exit(result["error_message"]) if "error_message" in result else result["cpu_time"]


def step_times(prefix: list[str], batch: int, stack: ExitStack) -> Iterator[float]:
    command = [*prefix, sys.executable, str(Path(__file__).with_name("resnet_step.py")), str(batch)]
    pipe = subprocess.PIPE
    trainers = [
        stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)) for _ in range(TRAINERS)
    ]
    for turn, trainer in enumerate(cycle(trainers)):
        assert trainer.stdin and trainer.stdout
        print(file=trainer.stdin, flush=True)
        milliseconds = float(trainer.stdout.readline())
        if turn >= TRAINERS:  # Each one's first turn warms it up.
            yield milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cufaultinj", type=Path, help="the path of libcufaultinj.so")
    parser.add_argument("--resnet", type=int, metavar="BATCH", help="time PyTorch's training step instead")
    options = parser.parse_args()
    build = options.build.resolve()
    faultline = [str(build / "bin/faultline"), "run", "--gpu", "real"]
    ways = {"bare": [], "faultline": [*faultline, "--"]}
    with ExitStack() as stack:
        if options.resnet:
            steps = {name: step_times(prefix, options.resnet, stack) for name, prefix in ways.items()}
            compare(f"ResNet-50, batch {options.resnet}, ms a step", steps, options.rounds * 2 * TRAINERS)
            return
        ways["faultline, unmatched rule"] = [*faultline, "--fault", "illegal-address", "--"]
        ways["empty CUPTI subscriber"] = ["env", f"CUDA_INJECTION64_PATH={build}/lib/libempty_subscriber.so"]
        if options.cufaultinj:
            rules = stack.enter_context(tempfile.NamedTemporaryFile("w", suffix=".json"))
            print('{"logLevel": 6, "cudaRuntimeFaults": {}, "cudaDriverFaults": {}}', file=rules, flush=True)
            library = f"CUDA_INJECTION64_PATH={options.cufaultinj.resolve()}"
            ways["libcufaultinj"] = ["env", library, f"FAULT_INJECTOR_CONFIG_PATH={rules.name}"]
        for case in (f"{call}/threads:{count}" for call in ("get_context", "get_device") for count in (1, 16)):
            calls = {name: call_times([*prefix, str(build / "bin/call_cost")], case) for name, prefix in ways.items()}
            compare(f"{case}, CPU ns a call", calls, options.rounds)


if __name__ == "__main__":
    main()
