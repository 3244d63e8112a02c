"""The fine-tuning examples on the virtual GPU, through faults."""

import subprocess
import sys

import pytest

import keel
from harness import EXAMPLES, command, run

pytestmark = pytest.mark.harness


@pytest.mark.parametrize("language", ["python", "c++"])
@pytest.mark.parametrize("fault", ["device-lost", "illegal-address"])
def test_a_resumed_run_ends_with_the_same_weights(language, fault, sample, tmp_path):
    calm, _ = run(command(language, sample, tmp_path / "calm"), tmp_path)
    assert calm.returncode == 0 and calm.stderr.count("using slower portable kernels") == 1, calm.stderr
    # Each process gets this far, which is some steps past a checkpoint.
    rule = f"{fault}:at=cudaLaunchKernel,nth=900"
    struck, verdict = run(command(language, sample, tmp_path / "struck"), tmp_path, "--fault", rule)
    assert (verdict, struck.stdout) == ("recovered", calm.stdout), struck.stderr
    assert "restarting on gpu(0) after: DeviceLost" in struck.stderr
    assert (tmp_path / "struck/model.safetensors").read_bytes() == (tmp_path / "calm/model.safetensors").read_bytes()


def test_training_moves_to_a_healthy_gpu(sample, tmp_path):
    rule = "device-lost:at=cudaLaunchKernel,nth=900,device=0"
    result, verdict = run(command("python", sample, tmp_path), tmp_path, "--devices", "2", "--fault", rule)
    assert (verdict, result.stderr.count("restarting on"), "restarting on gpu(1)" in result.stderr) == (
        "recovered",
        1,
        True,
    )


def test_the_cpu_takes_over_only_if_allowed(sample, tmp_path, monkeypatch):
    arguments, rule = (
        command("python", sample, tmp_path / "refused"),
        ["--fault", "gpu-off-bus:at=cudaLaunchKernel,nth=900"],
    )
    monkeypatch.setenv("KEEL_KERNELS", "portable")  # Or the harness blames the failure on its refusal of cuBLAS.
    result, _ = run(arguments, tmp_path, *rule)
    assert result.returncode == 1 and "\nDeviceLost in " in result.stderr and "on cpu" not in result.stderr
    result, verdict = run([*command("python", sample, tmp_path), "--allow-cpu"], tmp_path, *rule)
    assert (verdict, "restarting on cpu" in result.stderr, "trained for 12 steps" in result.stdout) == (
        "recovered",
        True,
        True,
    )

    model = keel.ResNet.pretrained(keel.load(tmp_path / "model.safetensors"))
    colours = keel.array([[-1, -1, 1], [-1, 1, -1], [1, -1, -1]], dtype=keel.float32)[:, :, None, None]
    assert model(colours.broadcast_to((3, 3, 16, 16)), training=True).argmax(1).numpy().tolist() == [0, 1, 2]


def test_other_kernels_give_the_same_model_but_for_rounding(sample, tmp_path):
    for name, options in {"gpu": [], "cpu": ["--allow-cpu"], "slower": ["--rate", "0.001"]}.items():
        arguments = [*command("python", sample, tmp_path / name), "--epochs", "1", *options]
        run(arguments, tmp_path, *(["--fault", "init-failure"] if name == "cpu" else []))
    compare = [sys.executable, EXAMPLES / "compare_weights.py", tmp_path / "gpu/model.safetensors"]
    same, other = (
        subprocess.run([*compare, tmp_path / name / "model.safetensors"], capture_output=True, text=True)
        for name in ("cpu", "slower")
    )
    assert (same.returncode, "Mismatched elements" in other.stderr) == (0, True), same.stderr


def test_a_damaged_image_or_another_jobs_folder_is_named(sample, tmp_path):
    (tmp_path / "images/cats").mkdir(parents=True)
    for number in range(4):
        (tmp_path / f"images/cats/{number}.png").write_bytes(
            (sample / "images/red/0.png").read_bytes()[: 60 if number == 2 else None]
        )
    (tmp_path / "weights.safetensors").symlink_to(sample / "weights.safetensors")
    for language in ("python", "c++"):
        result, _ = run(command(language, tmp_path, tmp_path / "output"), tmp_path)
        assert result.returncode == 1 and "cats/2.png cannot be read as an image" in result.stderr
        keel.Checkpoints(tmp_path / language).save(1, {})
        result, _ = run(command(language, sample, tmp_path / language), tmp_path)
        assert result.returncode == 1 and "holds another job's checkpoints" in result.stderr
