"""How a step, which makes and drops large tensors all day, holds on to memory."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
MOST_KEPT_BYTES = 400 * 2**20  # of one part's decoded clips, between the epochs of pre-training


def keep_freed_memory() -> None:
    """By default glibc returns each large block to the kernel, and faults its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**29)
