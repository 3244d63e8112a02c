"""Work on a GPU that is all overhead: small ops, allocation, copies from and to NumPy, and starting up."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import keel

from .measure import KEEL, Action, Row, by_turns, optional


def add(a: Any) -> Any:
    return a + a


def chain(a: Any) -> Any:
    """Twenty ops."""
    x = a
    for _ in range(5):
        x = (x * 0.5 + a - 0.25) * a
    return x


def small_ops() -> Iterator[Row]:
    torch, cupy, gpu = optional("torch"), optional("cupy"), keel.gpu()
    # For each: making ones, making an empty array, and waiting.
    libraries: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any], Action]] = {
        KEEL: (lambda shape: keel.ones(shape, gpu), lambda shape: keel.empty(shape, gpu), keel.wait_all)
    }
    if torch:
        cuda = torch.device("cuda")
        libraries["PyTorch"] = (
            lambda shape: torch.ones(shape, device=cuda),
            lambda shape: torch.empty(shape, device=cuda),
            torch.cuda.synchronize,
        )
    if cupy:
        libraries["CuPy"] = (
            lambda shape: cupy.ones(shape, np.float32),
            lambda shape: cupy.empty(shape, np.float32),
            cupy.cuda.Device().synchronize,
        )

    for shape in [(2, 3), (6, 10), (31, 33), (100, 100)]:
        for name, function, target in [("a + a", add, 2), ("20 chained ops", chain, 5)]:
            contenders: dict[str, tuple[Action, Action]] = {}
            for library, (ones, _, wait) in libraries.items():
                array = ones(shape) * 1.25
                assert float(function(array)[-1, -1]) == float(function(np.float32(1.25)))
                contenders[library] = (partial(function, array), wait)
            yield Row(
                "Small ops", f"{name}, {shape[0]}x{shape[1]}", by_turns(contenders), {"PyTorch": target, "CuPy": target}
            )
    contenders = {library: (partial(ones, (2, 3)), wait) for library, (ones, _, wait) in libraries.items()}
    yield Row("Small ops", "ones((2, 3))", by_turns(contenders), {"PyTorch": 2, "CuPy": 2})
    for size in (1000, 10_000_000):
        contenders = {library: (partial(empty, size), wait) for library, (_, empty, wait) in libraries.items()}
        yield Row("Allocation", f"allocate and free {size} floats", by_turns(contenders), {"PyTorch": 4})


def transfers() -> Iterator[Row]:
    torch = optional("torch")
    for megabytes in (37, 400, 4000):
        values = np.arange(megabytes * 250_000, dtype=np.int32)
        ours = keel.array(values, keel.gpu())
        assert np.array_equal(ours.numpy(), values)
        up: dict[str, tuple[Action, Action]] = {KEEL: (partial(keel.array, values, keel.gpu()), keel.wait_all)}
        down: dict[str, tuple[Action, Action]] = {KEEL: (ours.numpy, keel.wait_all)}
        if torch:
            up["PyTorch"] = (torch.from_numpy(values).cuda, torch.cuda.synchronize)
            down["PyTorch"] = (torch.from_numpy(values).cuda().cpu, torch.cuda.synchronize)
        rounds = 1 if megabytes > 1000 else 5
        yield Row("Transfers", f"{megabytes} MB from NumPy to the GPU", by_turns(up, rounds), {"PyTorch": 3})
        yield Row("Transfers", f"{megabytes} MB back into a new array", by_turns(down, rounds), {"PyTorch": 5})


def startup() -> Iterator[Row]:
    sources = {KEEL: "import keel; a = keel.ones((2, 3), keel.gpu())"}
    if optional("torch"):
        sources["PyTorch"] = "import torch; a = torch.ones((2, 3), device='cuda')"
    if optional("cupy"):
        sources["CuPy"] = "import cupy; a = cupy.ones((2, 3))"
    row = Row("Start", "import to first GPU result", {name: [] for name in sources}, {"PyTorch": 4})
    check = "assert (a + a).tolist()[1][2] == 2"
    for _ in range(3):
        for name, source in sources.items():
            timed = f"from time import perf_counter as now; t = now(); {source}; {check}; print(now() - t)"
            row.seconds[name].append(float(subprocess.check_output([sys.executable, "-c", timed])))
    yield row
