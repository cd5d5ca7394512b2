"""Start a step on GPUs that no other job is using, and through torchrun if on several.

python -m pipeline_steps.launch GPUS NODES STEP JOB.json THREADS
"""

import fcntl
import gc
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path


def visible_gpus() -> list[str]:
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in listed.split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    lines = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout.splitlines()
    return [str(number) for number in range(sum(line.startswith("GPU ") for line in lines))]


def claim(gpus: list[str], count: int) -> list[str]:
    """Lock `count` of them until this process ends. Snakemake counts GPUs, but names none."""
    while True:
        held = {}
        for gpu in gpus:
            path = Path(tempfile.gettempdir(), f"protocat-gpu-{zlib.crc32(gpu.encode())}.lock")
            lock = os.open(path, os.O_RDONLY | (0 if path.exists() else os.O_CREAT), 0o644)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(lock)
                continue
            os.set_inheritable(lock, True)
            held[gpu] = lock
            if len(held) == count:
                return list(held)
        for lock in held.values():
            os.close(lock)
        time.sleep(1)


def torchrun_command(gpus: int, nodes: int, step: str, arguments: list[str]) -> list[str]:
    module = ["-m", f"pipeline_steps.{step}", *arguments]
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={max(gpus, 1)}"]
    if nodes == 1:
        return [*torchrun, "--standalone", *module]
    if "SLURM_JOB_ID" not in os.environ:
        sys.exit("Error: `nodes` above 1 needs the SLURM profile")
    hosts = subprocess.check_output(["scontrol", "show", "hostnames"], text=True).split()
    port = 20_000 + int(os.environ["SLURM_JOB_ID"]) % 10_000
    meeting = [f"--nnodes={nodes}", "--rdzv-backend=c10d", f"--rdzv-endpoint={hosts[0]}:{port}"]
    return ["srun", f"--ntasks={nodes}", "--ntasks-per-node=1", *torchrun, *meeting, *module]


def main() -> None:
    count, nodes, step, *arguments = sys.argv[1:]
    gpus, available = int(count), visible_gpus()
    if gpus > len(available) > 0:
        sys.exit(f"Error: `gpus` is {gpus}, but this machine shows {len(available)}")
    if not gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif (available and "SLURM_JOB_ID" not in os.environ) or len(available) > gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(claim(available, gpus))
    if max(gpus, 1) * int(nodes) > 1:
        program = torchrun_command(gpus, int(nodes), step, arguments)
        os.execvp(program[0], program)
    sys.argv[1:] = arguments
    gc.disable()  # until the step starts: collecting during torch's import wastes a third of it
    runpy.run_module(f"pipeline_steps.{step}", run_name="__main__")


if __name__ == "__main__":
    main()
