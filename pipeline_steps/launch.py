"""Start a step on working GPUs that no other job is using, and through torchrun if on several.

python -m pipeline_steps.launch GPUS NODES STEP JOB.json THREADS
"""

import fcntl
import gc
import os
import runpy
import socket
import sys
import tempfile
import time
import zlib
from pathlib import Path

from pipeline_steps import forkserver
from pipeline_steps.gpus import require_gpus, visible_gpus
from protocat.errors import InputError

MEETING = "PROTOCAT_MEETING"  # HOST:PORT, which is set for each node's share of a job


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


def take_gpus(count: int) -> None:
    available = visible_gpus()
    if not count:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return
    is_allotted = "SLURM_JOB_ID" in os.environ and len(available) == count
    if len(available) >= count and not is_allotted:
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(claim(available, count))
    require_gpus(count)


def require_allocation() -> None:
    if "SLURM_JOB_ID" not in os.environ:
        raise InputError("`nodes` above 1 needs SLURM: add `--profile workflow/profiles/slurm`")


def on_each_node(nodes: int, threads: str) -> list[str]:
    """This same command, under srun. The nodes meet here, since this is one of them.

    Of SLURM's variables Snakemake leaves only the job's id, so srun is told all the rest.
    """
    require_allocation()
    with socket.create_server(("", 0)) as free:
        os.environ[MEETING] = f"{socket.gethostname()}:{free.getsockname()[1]}"
    shape = [f"--nodes={nodes}", f"--ntasks={nodes}", f"--cpus-per-task={threads}"]
    return ["srun", *shape, "--kill-on-bad-exit=1", sys.executable, *sys.orig_argv[1:]]


def on_each_gpu(ranks: int, nodes: int, threads: str) -> list[str]:
    os.environ["OMP_NUM_THREADS"] = str(max(int(threads) // ranks, 1))
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    if nodes == 1:
        return [*torchrun, "--standalone"]
    meeting = ["--rdzv-backend=c10d", f"--rdzv-endpoint={os.environ[MEETING]}"]
    return [*torchrun, f"--nnodes={nodes}", *meeting]


def launch(gpus: int, nodes: int, step: str, job: str, threads: str) -> None:
    module = f"pipeline_steps.{step}"
    if nodes > 1 and MEETING not in os.environ:
        os.execvp("srun", on_each_node(nodes, threads))
    take_gpus(gpus)
    if gpus > 1 or nodes > 1:
        torchrun = on_each_gpu(max(gpus, 1), nodes, threads)
        os.execv(sys.executable, [*torchrun, "-m", module, job, threads])
    if forkserver.serves(os.environ):
        sys.exit(forkserver.hand_over(module, [job, threads]))
    sys.argv[1:] = job, threads
    gc.disable()  # until the step starts: collecting during torch's import wastes a third of it
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    try:
        launch(int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
    except InputError as error:
        sys.exit(f"Error: {error}")
