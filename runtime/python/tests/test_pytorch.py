"""ResNet-50 against PyTorch's, where PyTorch and timm are installed. Run with -s to see the figures."""

import os

import numpy as np
import pytest

import keel

pytestmark = pytest.mark.heavy

RATE = 0.005


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    torch.backends.cudnn.allow_tf32 = False
    return torch


@pytest.fixture(scope="module")
def weights(torch):
    """KEEL_RESNET50 names a copy of the published file, for a machine that cannot fetch it."""
    path = os.environ.get("KEEL_RESNET50")
    return path or pytest.importorskip("huggingface_hub").hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")


def pytorch_twin(torch, model, where):
    state = {name: torch.from_numpy(array.numpy()) for name, array in model.state().items()}
    twin = pytest.importorskip("timm").create_model("resnet50", num_classes=len(state["fc.bias"]))
    twin.load_state_dict(state)
    return twin.to("cuda" if where.is_gpu else "cpu")


def smooth_images(rng, count, size):
    coarse = rng.normal(size=(count, 3, size // 16, size // 16)).repeat(16, 2).repeat(16, 3)
    return (coarse + 0.3 * rng.normal(size=coarse.shape)).astype(np.float32)


def test_published_weights_give_pytorchs_logits(torch, weights, where, rng):
    images, device = smooth_images(rng, 4, 224), "cuda" if where.is_gpu else "cpu"
    twin = pytest.importorskip("timm").create_model("resnet50")
    twin.load_state_dict(pytest.importorskip("safetensors.torch").load_file(weights))
    with torch.no_grad(), keel.no_grad():
        expected = twin.to(device).eval()(torch.from_numpy(images).to(device)).cpu().numpy()
        found = keel.ResNet.pretrained(keel.load(weights), context=where)(
            keel.array(images, where), training=False
        ).numpy()
    print(f"\nlogits on {where}, up to {np.abs(expected).max():.3g}: within {np.abs(found - expected).max():.2g}")
    np.testing.assert_allclose(found, expected, atol=2e-4)


def test_one_steps_gradients_are_as_exact_as_pytorchs(torch, weights, where, rng):
    """Sharper than the losses, since no later step magnifies the rounding."""
    images, labels = smooth_images(rng, 8, 96), rng.integers(80, size=8)
    model = keel.ResNet.pretrained(keel.load(weights), 80, where)

    def pytorch_gradients(dtype):
        twin = pytorch_twin(torch, model, keel.cpu()).to(dtype)
        torch.nn.functional.cross_entropy(twin(torch.from_numpy(images).to(dtype)), torch.from_numpy(labels)).backward()
        return {name: parameter.grad.numpy() for name, parameter in twin.named_parameters()}

    exact, control = pytorch_gradients(torch.float64), pytorch_gradients(torch.float32)
    keel.softmax_cross_entropy(model(keel.array(images, where), training=True), keel.array(labels)).backward()
    found = {name: parameter.grad.numpy() for name, parameter in model.parameters().items()}
    ours, theirs = (
        max(np.linalg.norm(each[name] - exact[name]) / np.linalg.norm(exact[name]) for name in exact)
        for each in (found, control)
    )
    print(f"\ngradients on {where}: Keel within {ours:.2g} and PyTorch within {theirs:.2g} of float64")
    assert ours < max(3 * theirs, 0.03)  # PyTorch's own error varies severalfold with the draw.


def pytorch_losses(torch, twin, batches, precision, layout):
    device = next(twin.parameters()).device
    twin.to(memory_format=layout)
    optimiser = torch.optim.SGD(twin.parameters(), RATE, 0.9, weight_decay=1e-4)
    for images, labels in batches:
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16"):
            logits = twin(torch.from_numpy(images).to(device, memory_format=layout))
            loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels).to(device))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        yield loss.item()


def keel_losses(model, batches, precision, where):
    optimiser = keel.SGD(model.parameters(), RATE, 0.9, 1e-4)
    for images, labels in batches:
        with keel.precision(precision):
            logits = model(keel.array(images, where), training=True)
        loss = keel.softmax_cross_entropy(logits, keel.array(labels))
        loss.backward()
        optimiser.step()
        yield loss.item()


@pytest.mark.parametrize("precision, rounding", [("float32", 1e-4), ("tf32", 2e-3), ("bfloat16", 1e-2)])
def test_fine_tuning_follows_pytorchs_losses(precision, rounding, torch, weights, where, rng, monkeypatch):
    """Training magnifies rounding, so the yardstick is how far PyTorch strays from itself in another memory layout."""
    batch, size = (28, 256) if where.is_gpu else (8, 96)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", precision == "tf32")
    model = keel.ResNet.pretrained(keel.load(weights), 80, where)
    batches = [(smooth_images(rng, batch, size), rng.integers(80, size=batch)) for _ in range(2)] * 10
    expected, control = (
        np.array(list(pytorch_losses(torch, pytorch_twin(torch, model, where), batches, precision, layout)))
        for layout in (torch.contiguous_format, torch.channels_last)
    )
    found = np.array(list(keel_losses(model, batches, precision, where)))
    ours, theirs = (np.abs(losses / expected - 1) for losses in (found, control))
    print(f"\n{precision} on {where}: Keel within {ours.max():.2g} and PyTorch within {theirs.max():.2g} of PyTorch")
    print(np.round([found, expected, control], 3))
    assert ours[0] < rounding and ours.max() < max(3 * theirs.max(), rounding)
    assert found[0] - found[-2] > (expected[0] - expected[-2]) / 2 > 0
