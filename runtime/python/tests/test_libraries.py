"""What Keel makes of a CUDA library that fails. Models stand in for those that the virtual GPU cannot run."""

import os
import sys

import pytest

from harness import BIN, run

pytestmark = pytest.mark.harness

THREE_TIMES = """
import keel, sys
keel.set_autotune("tune" in sys.argv)
a = keel.ones((2, 3), keel.gpu())
for _ in range(3):
    try:
        result = a @ a.T if "matmul" in sys.argv else keel.conv2d(a[:, :, None, None], a[:, :, None, None])
        print(round(result.sum().item(), 1), end=" ")
    except keel.Error as error:
        print(type(error).__name__, end=" ")
"""


@pytest.fixture
def attempt(tmp_path, monkeypatch):
    def three_times(words, *options, **variables):
        variables["LD_LIBRARY_PATH"] = f"{BIN.parent}/tests/models:{os.environ.get('LD_LIBRARY_PATH', BIN)}"
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        result, _ = run([sys.executable, "-c", THREE_TIMES, *words.split()], tmp_path, *options)
        return result.stdout.strip(), result.stderr.count("portable kernels")

    return three_times


def test_a_failure_on_a_healthy_device_costs_one_op(attempt):
    assert attempt("matmul", MODEL_CUBLAS="2:13:2") == ("12.0 OperationFailed 12.0", 0)
    assert attempt("conv2d", MODEL_CUDNN="2:5000:2") == ("12.0 OperationFailed 12.0", 0)


@pytest.mark.parametrize("words", ["matmul", "conv2d"])
def test_a_loss_that_the_library_hides_is_found(words, attempt):
    assert attempt(words, "--fault", "device-lost:at=cuMemcpyHtoDAsync,nth=2") == ("12.0 DeviceLost DeviceLost", 0)


@pytest.mark.parametrize("words", ["matmul", "conv2d"])
def test_short_of_memory_it_takes_a_smaller_workspace(words, attempt):
    assert attempt(words, "--memory", "16M") == ("12.0 12.0 12.0", 0)
    assert attempt(words, MODEL_CUBLAS="2:3:2", MODEL_CUDNN="2:4004:2") == ("12.0 12.0 12.0", 0)


@pytest.mark.parametrize("words", ["matmul", "conv2d"])
def test_a_passing_failure_to_load_a_kernel_is_invisible(words, attempt):
    assert attempt(words, MODEL_CUBLAS="1:14", MODEL_CUDNN="1:4003") == ("12.0 12.0 12.0", 0)


def test_a_cudnn_that_cannot_run_its_first_kernel_is_replaced(attempt):
    assert attempt("conv2d", MODEL_CUDNN="1:5003:2") == ("12.0 12.0 12.0", 1)


def test_tuning_passes_over_a_kernel_that_fails(attempt):
    # The first that it times is the model's inexact one.
    assert attempt("conv2d tune", MODEL_CUDNN="1:5000:2") == ("12.0 12.0 12.0", 0)
