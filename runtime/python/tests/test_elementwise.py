import operator
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from reference import (
    DTYPES,
    FLOATS,
    assert_matches,
    check_with_gradients,
    narrowed,
    pick,
    random_shape,
    random_values,
    rounded,
    scattered,
    stand_in,
)

import keel

TABLE = (Path(__file__).parents[2] / "kernels/elementwise.def").read_text()
NAMES = re.findall(r"^KEEL_\w+\((\w+),", TABLE, re.MULTILINE)
TESTS = re.findall(r"^KEEL_TEST\((\w+),", TABLE, re.MULTILINE)
REFERENCES = {name: getattr(np, name, None) for name in NAMES} | {
    "relu": lambda a: np.maximum(a, np.zeros_like(a)),
    "sigmoid": lambda a: np.exp(-np.logaddexp(0, -a.astype(np.result_type(a, np.float16)))),
}
NOT_FOR_BOOL = {"negative", "sign", "subtract", "floor_divide", "remainder", "power"}


def arity(name):
    return 3 if name == "where" else getattr(REFERENCES[name], "nin", 1)


@pytest.mark.parametrize("name", NAMES)
@np.errstate(all="ignore")
def test_values_and_dtypes_are_numpys(name, where, rng):
    for turn in range(42):
        shape = random_shape(rng) if turn % 6 else (pick(rng, [1031, 2500]),)
        dtypes = [DTYPES[turn % 7]] + [pick(rng, [DTYPES[turn % 7], pick(rng, DTYPES)]) for _ in range(arity(name) - 1)]
        values = [random_values(rng, narrowed(rng, shape) if i else shape, d, True) for i, d in enumerate(dtypes)]
        if name == "power" and not set(dtypes) & set(FLOATS):
            values[1] = np.abs(values[1])
        arrays = [scattered(rng, value, where, dtype) for value, dtype in zip(values, dtypes, strict=True)]
        probes = [np.ones(1, stand_in(dtype)) for dtype in dtypes]
        if len(values) > 1 and rng.random() < 0.3:
            place = rng.integers(1, len(values)) if name in ("where", "power") else rng.integers(2)
            values[place] = arrays[place] = probes[place] = pick(rng, [2, 3, 1.5, -1.25])
        if name in NOT_FOR_BOOL and np.result_type(*probes) == np.bool_:
            with pytest.raises(keel.InvalidArgument, match=f"in {name}: it is not defined for bool"):
                getattr(keel, name)(*arrays)
            continue
        dtype = REFERENCES[name](*probes).dtype
        if dtype == np.float16 and keel.bfloat16 not in [getattr(array, "dtype", None) for array in arrays]:
            dtype, values = np.dtype(np.float32), [value.astype(np.float32) for value in values]
        assert_matches(getattr(keel, name)(*arrays), REFERENCES[name](*values), dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", [name for name in NAMES if name not in TESTS])
def test_gradients(name, dtype, where, rng):
    for _ in range(4):
        shape = random_shape(rng)
        count = min(arity(name), 2)
        # Sixteenths and quarters, which keeps the operands clear of every op's jumps and kinks.
        inputs = [rng.integers(-20, 20, shape) / 8 + 1 / 16, rng.choice([-1.25, 0.75, 1.5], narrowed(rng, shape))][
            :count
        ]
        if name in ("sqrt", "log", "power"):
            inputs[0] = np.abs(inputs[0])
        mask = [rng.random(narrowed(rng, shape)) < 0.5] if name == "where" else []
        function = partial(getattr(keel, name), *(keel.array(each, where) for each in mask))
        dtypes = [dtype, pick(rng, [dtype, *FLOATS])][:count]
        check_with_gradients(rng, where, dtypes, function, partial(REFERENCES[name], *mask), *inputs)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts(source, where, rng):
    for target in DTYPES:
        values = np.abs(random_values(rng, random_shape(rng), source))
        assert_matches(
            scattered(rng, values, where, source).astype(target), rounded(values, target), stand_in(target), 1e-30
        )


def test_edge_values(where):
    odd = keel.array([np.nan, np.inf, -np.inf, -2.9], where)
    assert odd.astype(keel.int64).numpy().tolist() == [0, 2**63 - 1, -(2**63), -2]
    extremes = keel.array([-(2**63), 2**63 - 1], where)
    assert (extremes // -1).numpy().tolist() == [-(2**63), 1 - 2**63]
    assert (extremes + 1).numpy().tolist() == [1 - 2**63, -(2**63)]
    assert (extremes == 2**63 - 1).numpy().tolist() == [False, True]
    assert (keel.full(2, 0.1, where, keel.bfloat16) == 0.1).all()
    assert (keel.full(2, 200, where, keel.uint8) < 300).all()
    halfway = np.array([1 + 2**-8, 1 + 3 * 2**-8, 3.4e38], np.float32)
    assert keel.array(halfway, where, keel.bfloat16).numpy().tolist() == [1, 1 + 2**-6, np.inf]


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "eq", "ne", "lt", "le", "gt", "ge"]
)
def test_operators(name, where, rng):
    a, b = rng.integers(1, 4, (2, 3, 4)).astype(np.float32)
    x, y, apply = keel.array(a, where), keel.array(b, where), getattr(operator, name)
    for found, expected in [
        (apply(x, y), apply(a, b)),
        (apply(x, 2), apply(a, 2)),
        (apply(np.float32(2), y), apply(2, b)),
    ]:
        assert_matches(found, expected)
    if in_place := getattr(operator, "i" + name, None):
        assert in_place(x, y) is x
        assert_matches(x, apply(a, b))


def test_writing_through_overlapping_views(where, rng):
    for size in (9, 3000):
        expected = rng.integers(0, 9, size)
        array = keel.array(expected, where)
        for each in (array, expected):
            each[1:] += each[:-1]
            each[::-1] = each
            each[2:6] *= each[3]
        assert_matches(array, expected)


def test_a_long_chain_of_small_ops_keeps_its_order(where):
    total, step = keel.zeros((3, 5), where, keel.int64), keel.arange(5, where)
    expected = np.zeros((3, 5), np.int64)
    for turn in range(500):
        total, expected = (
            (total[::-1, ::-1] * 3 + step + turn) % 1009,
            (expected[::-1, ::-1] * 3 + np.arange(5) + turn) % 1009,
        )
    assert_matches(total, expected)


@pytest.mark.parametrize("size", [12, 700, 5000])
def test_random_programs_of_small_ops(size, where, rng):
    """On a GPU these share launches, with one block or, when no view shifts an array, with several."""
    expected = list(rng.integers(0, 9, (4, size)))
    arrays = [keel.array(values, where) for values in expected]
    whole = slice(None)
    views = [(whole, whole)] * 9 + [(slice(1, 9), slice(8)), (slice(8), slice(8)), (whole, slice(None, None, -1))]
    for _ in range(150):
        (a, b, c), (to, source), in_place = rng.integers(4, size=3), pick(rng, views), rng.random() < 0.5
        for each in (arrays, expected):
            if in_place or to != whole:
                each[a][to] += each[b][source] % 7
            else:
                each[a] = each[b][source] - each[c] % 5
    for array, values in zip(arrays, expected, strict=True):
        assert_matches(array, values)


@pytest.mark.parametrize("dtype", [*FLOATS, keel.int32, keel.int64], ids=str)
def test_large_arrays_of_one_dtype(dtype, where, rng):
    """A GPU has kernels of their own for these."""
    for shape in [(33003,), (37, 901), (136, 248), (3, 104, 112), (2, 3, 70, 80)]:
        a, b = (random_values(rng, shape, dtype) for _ in range(2))
        x, y = (keel.array(values, where, dtype) for values in (a, b))
        turned = keel.array(np.ascontiguousarray(b.T), where, dtype).T
        pairs = [(y, b), (turned, b), (y[..., :1], b[..., :1]), (y[:1], b[:1]), (scattered(rng, b, where, dtype), b)]
        for other, values in pairs:
            assert_matches(x - other, a - values, stand_in(dtype))
        assert_matches(x > y, a > b)
        if dtype in FLOATS:
            leaf = x.copy()
            leaf.requires_grad = True
            (leaf * turned).backward(x)
            assert_matches(leaf.grad, a * b, stand_in(dtype))
        assert_matches(x.astype(keel.bfloat16), rounded(a, keel.bfloat16), np.float16, 1e-30)
        x[..., 1:] *= 2
        a[..., 1:] *= 2
        assert_matches(x.astype(keel.float32), a.astype(np.float32))


@pytest.mark.heavy
def test_a_map_of_more_floats_than_31_bits_count(where):
    array = keel.ones(2**31 + 1003, where, keel.bfloat16)
    array *= 3
    array[1:] += 1
    assert (array[:2].tolist(), array[1:].min().item(), array.max().item()) == ([3, 4], 4, 4)
