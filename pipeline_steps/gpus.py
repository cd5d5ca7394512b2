"""This machine's GPUs: which there are, whether torch can use them, and how to mend that.

`python -m pipeline_steps.gpus` tries each one. Only that process loads torch.
"""

import os
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import version

from protocat.errors import InputError

TORCH_INDEX = "https://download.pytorch.org/whl"
LAST_WITH_CUDA_12 = "2.14.1"  # of torch's releases
# By torch's build: the oldest driver, and the lowest and highest compute capability.
BUILDS = {"cu130": (580, 7.5, float("inf")), "cu126": (525, 5.0, 9.0)}
WITHOUT = "To run on the CPU, set `gpus: 0`."


def nvidia_smi(*arguments: str) -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    done = subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True)
    return [] if done.returncode else done.stdout.splitlines()


def visible_gpus() -> list[str]:
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in listed.split(",") if name not in ("", "-1")]
    return list(map(str, range(sum(line.startswith("GPU ") for line in nvidia_smi("-L")))))


def install_line(build: str) -> str:
    torch, audio = (version(name).partition("+")[0] for name in ("torch", "torchaudio"))
    if build == "cu126":
        torch = min(torch, LAST_WITH_CUDA_12, key=lambda v: list(map(int, v.split(".")[:2])))
    pip = f"{shlex.quote(sys.executable)} -m pip install"
    return f"{pip} torch=={torch}+{build} torchaudio=={audio}+{build} -i {TORCH_INDEX}/{build}"


def remedy(cuda: str | None) -> str:
    """What would work with these cards and this driver. `cuda` is the installed build's."""
    lines = nvidia_smi("--query-gpu=driver_version,compute_cap", "--format=csv,noheader")
    try:
        driver = int(lines[0].partition(".")[0])
        cards = [float(line.partition(",")[2]) for line in lines]
    except (IndexError, ValueError):
        return "`nvidia-smi` finds no working driver of version 525 or later: install one."
    fitting = [b for b, (_, low, high) in BUILDS.items() if low <= min(cards) <= max(cards) <= high]
    if not fitting:
        return "No build of torch has kernels for all of these cards."
    build = next((build for build in fitting if driver >= BUILDS[build][0]), None)
    if build is None:
        return f"Update NVIDIA's driver from {driver} to {BUILDS[fitting[-1]][0]} or later."
    if cuda and build.startswith(f"cu{cuda.partition('.')[0]}"):
        return "This build of torch suits the card, so see whether `nvidia-smi` shows it in use."
    return f"Install the build of torch that suits this card and driver:\n  {install_line(build)}"


def require_gpus(count: int) -> list[str]:
    """Their names. CUDA starts in a process of its own, so that this one may still fork."""
    if count > (found := len(visible_gpus())):
        advice = "Lower `gpus`" if found else "Run where there is one, or submit to a cluster"
        raise InputError(
            f"`gpus` is {count}, but {os.uname().nodename} shows {found or 'no GPU'}. "
            f"{advice}. {WITHOUT}"
        )
    done = subprocess.run([sys.executable, "-m", __name__], capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip() or f"trying it ended with status {done.returncode}"
        raise InputError(f"the GPU of {os.uname().nodename} cannot be used: {cause}\n{WITHOUT}")
    return done.stdout.splitlines()


def try_each() -> None:
    """CUDA may start and still have no kernels for a card, which only an operation shows."""
    import torch

    try:
        torch.cuda.init()
        for number in range(torch.cuda.device_count()):
            ones = torch.ones(1, 1, 8, 8, device=f"cuda:{number}")
            torch.conv2d(ones @ ones, ones).item()
            print(torch.cuda.get_device_name(number))
    except (RuntimeError, AssertionError) as error:  # a CPU build asserts
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        sys.exit(f"{cause} (torch {torch.__version__}). {remedy(torch.version.cuda)}")


if __name__ == "__main__":
    import warnings

    warnings.simplefilter("ignore")  # they repeat the error at length
    try_each()
