import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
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

floats = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def matmul_shapes(rng):
    rows, inner, columns = (pick(rng, [0, 1, 1, 2, 3, 5, 8, 16, 17]) for _ in range(3))
    batch = random_shape(rng, 0, 2)
    return (
        pick(rng, [(inner,), *[(*narrowed(rng, batch), rows, inner)] * 4]),
        pick(rng, [(inner,), *[(*narrowed(rng, batch), inner, columns)] * 4]),
    )


def test_matmul_of_every_dtype(where, rng):
    for turn in range(140):
        dtypes = [DTYPES[turn % 7], pick(rng, [DTYPES[turn % 7], pick(rng, DTYPES)])]
        values = [random_values(rng, shape, dtype) for shape, dtype in zip(matmul_shapes(rng), dtypes, strict=True)]
        a, b = (scattered(rng, value, where, dtype) for value, dtype in zip(values, dtypes, strict=True))
        assert_matches(a @ b, values[0] @ values[1], np.result_type(*map(stand_in, dtypes)), scale=100)


@pytest.mark.heavy
@pytest.mark.parametrize("shapes", [[(301, 200), (200, 77)], [(70, 300), (300, 515)], [(3, 200, 200), (3, 200, 130)]])
def test_products_large_enough_for_several_threads(shapes, where, rng):
    for _ in range(6):
        a, b = (rng.normal(size=shape) for shape in shapes)
        assert_matches(scattered(rng, a, where) @ scattered(rng, b, where), a @ b, scale=100)


@pytest.mark.parametrize("threads", [6, 16])
def test_products_cut_both_ways_for_many_threads(threads):
    source = """
import keel, numpy as np
for rows, inner, columns in [(517, 300, 401), (40, 2000, 900), (1500, 900, 33)]:
    a, b = (np.random.default_rng(0).normal(size=shape) for shape in [(rows, inner), (inner, columns)])
    np.testing.assert_allclose((keel.array(a) @ keel.array(b)).numpy(), a @ b, atol=1e-10)
"""
    subprocess.run([sys.executable, "-c", source], env=os.environ | {"OMP_NUM_THREADS": str(threads)}, check=True)


@pytest.mark.heavy
def test_a_convolution_of_more_patches_than_one_piece_holds(where, rng):
    options = {"stride": (1, 1), "padding": (2, 2), "dilation": (1, 1)}
    x, w = rng.normal(size=(7, 16, 48, 48)), rng.normal(size=(2, 16, 5, 5))
    image, weight = keel.array(x, where), keel.array(w, where)
    image.requires_grad = weight.requires_grad = True
    result, expected = keel.conv2d(image, weight, **options), conv2d(x, w, np.zeros(2), **options)
    result.backward(result.detach())
    assert_matches(result, expected, scale=100)
    assert_matches(weight.grad, np.einsum("nchwij,nfhw->fcij", windows(x, (5, 5), **options), expected), scale=1e4)
    assert_matches(image.grad, conv2d(expected, w[:, :, ::-1, ::-1].swapaxes(0, 1), np.zeros(16), **options), scale=1e3)


@floats
def test_matmul_and_dense_gradients(dtype, where, rng):
    for _ in range(12):
        check_with_gradients(
            rng, where, dtype, keel.matmul, np.matmul, *(rng.normal(size=shape) for shape in matmul_shapes(rng))
        )
    for shape in [(5,), (3, 5), (2, 3, 5)]:
        inputs = (rng.normal(size=each) for each in [shape, (4, 5), 4])
        check_with_gradients(rng, where, dtype, keel.dense, lambda x, w, b: x @ w.T + b, *inputs)


def windows(x, size, stride, padding, dilation=(1, 1), fill=0):
    padded = np.pad(x, [(0, 0), (0, 0), *((each, each) for each in padding)], constant_values=fill)
    spans = [(each - 1) * gap + 1 for each, gap in zip(size, dilation, strict=True)]
    return sliding_window_view(padded, spans, (2, 3))[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def pair(rng, least, most):
    return tuple(rng.integers(least, most + 1, 2).tolist())


def conv2d(x, w, b, **options):
    return np.einsum("nchwij,fcij->nfhw", windows(x, w.shape[2:], **options), w) + b[:, None, None]


@floats
def test_conv2d(dtype, where, rng):
    for turn in range(8):
        options = {"stride": pair(rng, 1, 3), "padding": pair(rng, 0, 2), "dilation": pair(rng, 1, 2)}
        size, channels, filters = pair(rng, 1, 3), pick(rng, [1, 3, 4, 8]), pick(rng, [1, 5, 8])
        if turn == 0:
            size, options = (1, 1), {"stride": (1, 1), "padding": (0, 0), "dilation": (1, 1)}
        shapes = [
            (0 if turn == 1 else rng.integers(1, 4), channels, *pair(rng, 5, 9)),
            (filters, channels, *size),
            filters,
        ]
        inputs = (rng.normal(size=shape) for shape in shapes)
        check_with_gradients(rng, where, dtype, partial(keel.conv2d, **options), partial(conv2d, **options), *inputs)


@floats
@pytest.mark.parametrize("name", ["max", "avg"])
def test_pooling(name, dtype, where, rng):
    for _ in range(8):
        size = pair(rng, 1, 4)
        options = {
            "size": size,
            "stride": pair(rng, 1, 3),
            "padding": tuple(int(rng.integers(s // 2 + 1)) for s in size),
        }
        shape = (rng.integers(1, 3), pick(rng, [1, 3, 4, 8]), *pair(rng, 4, 9))
        distinct = rng.permuted(
            np.broadcast_to(np.arange(shape[2] * shape[3]) - 60.0, (*shape[:2], shape[2] * shape[3])), axis=2
        )

        def reference(x, options=options):
            return (
                windows(x, **options, fill=-np.inf).max((4, 5)) if name == "max" else windows(x, **options).mean((4, 5))
            )

        check_with_gradients(
            rng, where, dtype, partial(getattr(keel, name + "_pool2d"), **options), reference, distinct.reshape(shape)
        )


@floats
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("relu", [True, False])
@pytest.mark.parametrize("adds", [True, False])
def test_batch_norm(adds, relu, training, dtype, where, rng):
    wide = keel.float64 if dtype == keel.float64 else keel.float32
    for shape in [(6, 3), (3, 8, 5, 4), (2, 4, 333), (5, 152, 2, 1), (4, 131, 3, 1)]:
        axes, column = (0, *range(2, len(shape))), (-1, *[1] * (len(shape) - 2))
        x = rounded(rng.normal(3, 2, shape), dtype).astype(np.float64)
        before = [rounded(rng.uniform(1, 3, shape[1]), wide).astype(np.float64) for _ in range(2)]
        running = [keel.array(each, where, wide) for each in before]

        def function(x, weight, bias, residual=None, running=running):
            return keel.batch_norm(x, weight, bias, *running, training=training, residual=residual, relu=relu)

        def reference(x, weight, bias, residual=0, axes=axes, column=column, before=before):
            mean, variance = (each.reshape(column) for each in ((x.mean(axes), x.var(axes)) if training else before))
            y = (x - mean) / np.sqrt(variance + 1e-5) * weight.reshape(column) + bias.reshape(column) + residual
            return np.maximum(y, 0) if relu else y

        inputs = [x, rng.normal(size=shape[1]), rng.normal(size=shape[1]), rng.normal(size=shape)][: 3 + adds]
        check_with_gradients(rng, where, [dtype, wide, wide, dtype][: 3 + adds], function, reference, *inputs)
        for array, old, batch in zip(running, before, [x.mean(axes), x.var(axes, ddof=1)], strict=True):
            assert_matches(array, 0.9 * old + 0.1 * batch if training else old, stand_in(wide))


@floats
@pytest.mark.parametrize("uses", [2, 3])
def test_a_residual_block_whose_result_is_used_again(uses, dtype, where, rng):
    shape, wide = (5, 16, 3, 2), keel.float64 if dtype == keel.float64 else keel.float32
    vectors = [keel.full(16, value, where, wide) for value in (1, 0, 0, 1)]

    def function(x, residual):
        y = keel.batch_norm(x, *vectors, training=False, residual=residual, relu=True, epsilon=0)
        return y * 2 + y[::-1] + (y if uses == 3 else 0)

    def reference(x, residual):
        y = np.maximum(x + residual, 0)
        return y * 2 + y[::-1] + (y if uses == 3 else 0)

    inputs = [rng.integers(-8, 8, shape) / 4, rng.integers(-8, 8, shape) / 4 + 1 / 8]
    check_with_gradients(rng, where, dtype, function, reference, *inputs)


def test_batch_norm_of_values_far_from_zero(where, rng):
    x = rng.normal(10000, 1, (4000, 4)).astype(np.float32)
    found = keel.batch_norm(keel.array(x, where), *(keel.full(4, value, where) for value in (1, 0, 0, 1))).numpy()
    assert found.std(0) == pytest.approx(1, abs=1e-3)


def log_softmax(x):
    return x - np.logaddexp.reduce(x, axis=1, keepdims=True)


@floats
def test_softmax_and_cross_entropy(dtype, where, rng):
    for shape in [(1, 1), (5, 3), (28, 80), (2, 1500)]:
        logits, labels = rng.normal(100, 3, shape), rng.integers(min(shape[1], 255), size=shape[0])
        given = scattered(rng, labels, pick(rng, [where, keel.cpu()]), pick(rng, [keel.int64, keel.int32, keel.uint8]))
        loss = partial(keel.softmax_cross_entropy, labels=given)
        check_with_gradients(
            rng, where, dtype, loss, lambda x, labels=labels: -log_softmax(x)[range(len(x)), labels].mean(), logits
        )
        check_with_gradients(rng, where, dtype, keel.softmax, lambda x: np.exp(log_softmax(x)), logits)


def test_precision_is_exact_unless_asked(where, rng):
    a, w = rng.normal(size=(2, 64, 8, 8)).astype(np.float32), rng.normal(size=(64, 64, 1, 1)).astype(np.float32)
    x, weight = keel.array(a, where), keel.array(w, where)
    weight.requires_grad = True
    expected = np.einsum("nchw,fc->nfhw", a, w[:, :, 0, 0], dtype=np.float64)
    for name, dtype, tolerance in [
        ("float32", np.float32, 2e-6),
        ("tf32", np.float32, 2e-3),
        ("bfloat16", np.float16, 2e-2),
    ]:
        with keel.precision(name):
            results = [
                keel.conv2d(x, weight),
                keel.dense(x.transpose(0, 2, 3, 1), weight[:, :, 0, 0]).transpose(0, 3, 1, 2),
            ]
        for result in results:
            assert_matches(result, expected, dtype, tolerance, scale=8)
            result.sum().backward()
    assert_matches(
        weight.grad, np.broadcast_to(6 * a.sum((0, 2, 3))[:, None, None], w.shape), np.float32, 2e-2, scale=60
    )
