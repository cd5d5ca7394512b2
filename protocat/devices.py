"""Where work runs: the device, its precision, and threads that load ahead of it."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import torch

Key = TypeVar("Key")
Value = TypeVar("Value")
ONEDNN: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
IS_AMD = sys.platform == "linux" and "AuthenticAMD" in Path("/proc/cpuinfo").read_text()


def best_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    torch.cuda.set_device(device)
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    return device


def has_bfloat16() -> bool:
    """Whether the work runs on a CPU that computes in it, and does not just emulate it."""
    return torch.cpu._is_avx512_bf16_supported() and not torch.cuda.is_available()


def mixed_precision(device: torch.device) -> torch.autocast:
    """For encoders. Heads stay in float32, since their distances are differences of squares."""
    if device.type != "cuda":
        return torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16())
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast("cuda", torch.bfloat16 if native else torch.float16)


@contextmanager
def quick_products() -> Iterator[None]:
    """Have oneDNN multiply float32 matrices, which on AMD CPUs it does twice as fast as MKL.

    Torch hands them over only where it may round to bfloat16, which oneDNN does only with AMX.
    """
    if not has_bfloat16() or torch.cpu._is_amx_tile_supported():
        yield
        return
    before, ONEDNN.fp32_precision = ONEDNN.fp32_precision, "bf16"
    try:
        yield
    finally:
        ONEDNN.fp32_precision = before


def pinned(values: torch.Tensor) -> torch.Tensor:
    """Where a GPU can fetch them while it works."""
    return values.pin_memory() if values.is_cpu and torch.cuda.is_available() else values


def loaded(
    load: Callable[[Key], Value], keys: Iterable[Key], workers: int | None = None
) -> Iterator[Value]:
    """`map`, in order. Beside a GPU, the job's other threads load ahead: decoders free the GIL."""
    if workers is None:
        workers = torch.get_num_threads() if torch.cuda.is_available() else 0
    if not workers:
        yield from map(load, keys)
        return
    with ThreadPoolExecutor(workers, initializer=best_device) as pool:
        ahead: deque[Future[Value]] = deque()
        for key in keys:
            ahead.append(pool.submit(load, key))
            if len(ahead) > workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
