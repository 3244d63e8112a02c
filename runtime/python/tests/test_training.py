import numpy as np
import pytest
from reference import assert_matches

import keel


def parameter(values, where, dtype=None):
    array = keel.array(values, where, dtype)
    array.requires_grad = True
    return array


def test_sgd_follows_its_formula(where, rng):
    sizes = [0, 1, 1023, 1025, 5000, *rng.integers(1, 30, 100)]
    weights = [
        rng.normal(size=size).astype(np.float64 if index % 50 == 3 else np.float32) for index, size in enumerate(sizes)
    ]
    velocities = [np.zeros_like(weight) for weight in weights]
    arrays = [parameter(weight, where) for weight in weights]
    optimiser = keel.SGD({str(index): array for index, array in enumerate(arrays)}, 0.1, 0.9, 0.01)
    for rate in (0.1, 0.1, 0.02):
        optimiser.rate = rate
        for array, weight, velocity in zip(arrays, weights, velocities, strict=True):
            (array * array).sum().backward()
            velocity[:] = 0.9 * velocity + 2.01 * weight
            weight -= rate * velocity
        optimiser.step()
    for array, weight in zip(arrays, weights, strict=True):
        assert_matches(array, weight, scale=1)
        assert array.grad is None


def test_gradients_add_up_and_have_their_own_memory(where):
    a, b = parameter([1.0, 2], where), parameter([3.0, 4], where)
    seed = keel.array([1.0, 1], where)
    (a + b).backward(seed)
    ((a + b) * 2).sum().backward()
    a.grad[:] = 0
    assert (b.grad.numpy().tolist(), seed.numpy().tolist()) == ([3, 3], [1, 1])


def test_what_would_give_a_wrong_gradient_is_refused(where):
    weight, x = parameter([1.0, 2], where), keel.array([3.0, 4], where)
    loss = (weight * x).sum()
    x += 1
    with pytest.raises(keel.InvalidArgument, match=r"gradient of multiply needs float64\[2\].*changed in place"):
        loss.backward()
    assert weight.grad is None
    for target, source in [(weight, x), (x, weight)]:
        with pytest.raises(keel.InvalidArgument, match="cannot flow through a change in place"):
            target += source
    with keel.no_grad():
        weight += x
        assert not (weight * 2).requires_grad
    loss = weight.sum()
    loss.backward()
    with pytest.raises(keel.InvalidArgument, match="an earlier backward has freed"):
        loss.backward()


def test_a_very_deep_graph_is_freed_without_recursion():
    total = weight = parameter(1.0, keel.cpu())
    for _ in range(200_000):
        total = total + weight
    assert total.item() == 200_001
    del total


def small_problem(where):
    model = keel.ResNet(4, where, blocks=[1, 1], width=4)
    return model, keel.SGD(model.parameters(), 0.05), keel.Generator(1).normal((4, 3, 16, 16), where)


def values_of(arrays):
    return {name: array.numpy() for name, array in arrays.items()}


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_network_learns_around_its_frozen_layers(precision, where):
    model, optimiser, images = small_problem(where)
    model.freeze("conv1")
    model.freeze("layer2.0.bn2")
    before, losses = values_of(model.parameters()), []
    for _ in range(8):
        with keel.precision(precision):
            loss = keel.softmax_cross_entropy(model(images, training=True), keel.arange(4))
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2
    unchanged = {name for name, value in values_of(model.parameters()).items() if np.array_equal(value, before[name])}
    assert unchanged == {"conv1.weight", "layer2.0.bn2.weight", "layer2.0.bn2.bias"}


def test_a_bad_label_costs_one_step_and_no_weights(where):
    model, optimiser, images = small_problem(where)
    before = values_of(model.parameters())
    keel.softmax_cross_entropy(model(images, training=True), keel.array([0, 1, 4, 2], where)).backward()
    with pytest.raises(
        keel.InvalidArgument, match="softmax_cross_entropy: label 2 is 4, but the classes go from 0 to 3"
    ):
        optimiser.step()
    np.testing.assert_equal(values_of(model.parameters()), before)
    keel.softmax_cross_entropy(model(images, training=True), keel.arange(4)).backward()
    optimiser.step()
    assert not np.array_equal(model.parameters()["fc.bias"].numpy(), before["fc.bias"])


def test_a_step_keeps_no_memory(where):
    model, optimiser, images = small_problem(where)
    in_use = []
    for _ in range(3):
        keel.softmax_cross_entropy(model(images, training=True), keel.arange(4)).backward()
        optimiser.step()
        keel.wait_all()
        in_use.append(keel.memory_stats(where).bytes_in_use)
    assert in_use[2] <= in_use[0]


@pytest.mark.gpu
@pytest.mark.heavy
@pytest.mark.parametrize("precision", ["tf32", "bfloat16"])
def test_resnet_50_steps_repeat_bit_for_bit(precision):
    """At this size kernels start while the one before runs, so a missing wait would show."""

    def trained():
        random, model = keel.Generator(0), keel.ResNet(80, keel.gpu())
        optimiser = keel.SGD(model.parameters(), 0.01)
        for _ in range(10):
            with keel.precision(precision):
                logits = model(random.normal((28, 3, 256, 256), keel.gpu()), training=True)
            keel.softmax_cross_entropy(logits, random.integers(0, 80, 28)).backward()
            optimiser.step()
        return np.concatenate([array.numpy().ravel() for array in model.state().values()])

    first = trained()
    assert np.isfinite(first).all() and np.array_equal(first, trained())
