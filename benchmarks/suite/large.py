"""Element-wise ops and reductions that are bound by memory, on the GPU and on the CPU, and matmul on the CPU."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import keel

from .measure import KEEL, Action, Row, by_turns, optional

BANDWIDTH = "Copy bandwidth"

# Each takes the library and two arrays. The number is how many arrays' worth of bytes it moves, if all is contiguous.
Work = tuple[str, Callable[[Any, Any, Any], Any], int | None]
FLAT: list[Work] = [
    ("a + b", lambda _, a, b: a + b, 3),
    ("a * 2", lambda _, a, b: a * 2, 2),
    ("exp(a)", lambda library, a, b: library.exp(a), 2),
    ("sum", lambda _, a, b: a.sum(), 1),
    ("max", lambda _, a, b: a.max(), 1),
    ("argmax", lambda _, a, b: a.argmax(), 1),
]
MATRIX: list[Work] = [
    ("a + row", lambda _, a, b: a + b[0], None),
    ("a * column", lambda _, a, b: a * b[:, :1], None),
    ("a[:, 1:] + b[:, :-1]", lambda _, a, b: a[:, 1:] + b[:, :-1], None),
    ("a[:, ::2] * 2", lambda _, a, b: a[:, ::2] * 2, None),
    ("a + b transposed", lambda _, a, b: a + b.reshape(b.shape[::-1]).T, None),
    ("a > b", lambda _, a, b: a > b, None),
    ("sum over axis 0", lambda _, a, b: a.sum(0), None),
    ("sum over axis 1", lambda _, a, b: a.sum(1), None),
    ("argmax over axis 1", lambda _, a, b: a.argmax(1), None),
]


def label(name: str, array: keel.NDArray) -> str:
    return f"{name}, {array.dtype.name} {'x'.join(map(str, array.shape))}"


def on_gpu() -> Iterator[Row]:
    torch = optional("torch")
    if not torch:
        return
    source = torch.rand(1 << 28, device="cuda")
    copy = by_turns({"": (partial(torch.empty_like(source).copy_, source), torch.cuda.synchronize)})[""]
    seconds_a_byte = [seconds / (2 * source.nbytes) for seconds in copy]
    cases = [
        (FLAT, (1 << 28,), keel.float32),
        (FLAT, (400_000_003,), keel.bfloat16),
        (FLAT[:4:3], (100_000_001,), keel.float64),
        (FLAT[:4:3], (10 << 28,), keel.float32),
        (MATRIX, (10_007, 12_343), keel.float32),
        (MATRIX, (5_000_011, 37), keel.float32),
        (MATRIX, (8192, 32_768), keel.bfloat16),
    ]
    for works, shape, dtype in cases:
        random = keel.Generator(0)
        ours = [random.uniform(shape, keel.gpu(), dtype) for _ in range(2)]
        theirs = [torch.from_dlpack(array.copy()) for array in ours]
        for name, work, arrays in works:
            found, expected = torch.from_dlpack(work(keel, *ours)), work(torch, *theirs)
            sampled = (..., slice(None, None, 101)) if found.numel() > 1 << 29 else ...
            torch.testing.assert_close(
                found[sampled], expected[sampled], rtol=1e-2 if dtype == keel.bfloat16 else 1e-4, atol=0
            )
            del found, expected
            contenders = {
                KEEL: (partial(work, keel, *ours), keel.wait_all),
                "PyTorch": (partial(work, torch, *theirs), torch.cuda.synchronize),
            }
            row = Row(
                "Large ops", label(name, ours[0]), by_turns(dict(contenders), 5, 0.015), {"PyTorch": 1, BANDWIDTH: 0.9}
            )
            if arrays:
                row.seconds[BANDWIDTH] = [seconds * arrays * ours[0].nbytes for seconds in seconds_a_byte]
            yield row
        del ours, theirs, contenders
        keel.release_cache(keel.gpu())
        torch.cuda.empty_cache()


def on_cpu() -> Iterator[Row]:
    product: Work = ("a @ b", lambda _, a, b: a @ b, None)
    cases = [
        (FLAT, (1000,)),
        (FLAT, (300_007,)),
        (FLAT, (20_000_003,)),
        (MATRIX, (2003, 3001)),
        (MATRIX, (200_003, 37)),
        *(([product], (size, size)) for size in (64, 517, 2048)),
    ]
    for works, shape in cases:
        theirs = list(np.random.default_rng(0).random((2, math.prod(shape)), np.float32).reshape(2, *shape))
        ours = [keel.array(array) for array in theirs]
        for name, work, _ in works:
            np.testing.assert_allclose(work(keel, *ours).numpy(), work(np, *theirs), rtol=1e-4)
            contenders: dict[str, tuple[Action, Action]] = {
                KEEL: (partial(work, keel, *ours), keel.wait_all),
                "NumPy": (partial(work, np, *theirs), tuple),
            }
            row = Row("CPU", label(name, ours[0]), {}, {"NumPy": 1})
            for library, contender in contenders.items():
                time.sleep(0.3 if work is product[1] else 0)  # The other's idle threads spin for a while.
                row.seconds |= by_turns({library: contender}, 5, 0.015)
            yield row
