"""A ResNet-50 training step with 80 classes, from the same weights and data in every contender."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import keel

from .measure import KEEL, Action, Row, by_turns, optional

Precision = Literal["tf32", "bfloat16"]
RATE = 1e-4
EAGER, GRAPH, COMPILED = "PyTorch, eager", "PyTorch, channels-last graph", "torch.compile, channels-last"
COMPILED_GRAPH = f"{COMPILED} graph"


def keel_step(images: keel.NDArray, labels: keel.NDArray, precision: Precision, autotune: bool) -> Callable[[], Any]:
    model = keel.ResNet(80, keel.gpu())
    optimiser = keel.SGD(model.parameters(), RATE)

    def step() -> keel.NDArray:
        keel.set_autotune(autotune)
        with keel.precision(precision):
            loss = keel.softmax_cross_entropy(model(images, training=True), labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def pytorch_step(images: keel.NDArray, labels: keel.NDArray, precision: Precision, kind: str) -> Callable[[], Any]:
    torch = optional("torch")
    layout = torch.contiguous_format if kind == EAGER else torch.channels_last
    model = optional("timm").create_model("resnet50", num_classes=80)
    model.load_state_dict({name: torch.from_numpy(array.numpy()) for name, array in keel.ResNet(80).state().items()})
    model.to("cuda", memory_format=layout)
    inputs = torch.from_numpy(images.numpy()).to("cuda", memory_format=layout)
    targets = torch.from_numpy(labels.numpy()).cuda()
    optimiser = torch.optim.SGD(model.parameters(), RATE, 0.9, fused=None if kind == EAGER else True)
    forward = torch.compile(model) if kind.startswith(COMPILED) else model

    def step() -> Any:
        torch.backends.cudnn.benchmark = kind != EAGER
        torch.backends.cuda.matmul.allow_tf32 = True
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=precision == "bfloat16"):
            loss = torch.nn.functional.cross_entropy(forward(inputs), targets)
        loss.backward()
        optimiser.step()
        return loss.detach()

    if kind not in (GRAPH, COMPILED_GRAPH):
        return step
    with torch.cuda.stream(torch.cuda.Stream()):
        first_losses = [step() for _ in range(3)][:1]
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = step()

    def replay(_: object = step) -> Any:
        graph.replay()
        return first_losses.pop() if first_losses else loss

    return replay


def training_steps(with_compile: bool) -> Iterator[Row]:
    torch = optional("torch") if optional("timm") else None
    cases: list[tuple[int, int, Precision]] = [
        (28, 256, "bfloat16"),
        (28, 256, "tf32"),
        (17, 200, "bfloat16"),
        (280, 256, "bfloat16"),
    ]
    for batch, size, precision in cases:
        random = keel.Generator(0)
        images = random.normal((batch, size, size, 3), keel.gpu()).transpose(0, 3, 1, 2)
        labels = random.integers(0, 80, batch)
        steps: dict[str, tuple[Callable[[], Any], Action]] = {
            name: (keel_step(images, labels, precision, name != KEEL), keel.wait_all)
            for name in (KEEL, f"{KEEL}, autotuned")
        }
        for kind in (
            [EAGER, GRAPH, COMPILED, COMPILED_GRAPH][: 4 if with_compile and batch == 28 else 2] if torch else []
        ):
            assert torch
            steps[kind] = (pytorch_step(images, labels, precision, kind), torch.cuda.synchronize)
        losses = {name: float(step()) for name, (step, _) in steps.items()}
        assert max(losses.values()) < 1.02 * min(losses.values()), losses
        targets = {EAGER: 2 if precision == "bfloat16" else 1.5, GRAPH: 1.2}
        yield Row(
            "ResNet-50 step", f"batch {batch} of 3x{size}x{size}, {precision}", by_turns(dict(steps), 5, 0.2), targets
        )
        del steps
        keel.release_cache(keel.gpu())
        if torch:
            torch.cuda.empty_cache()
