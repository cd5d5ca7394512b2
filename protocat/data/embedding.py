"""Tables of clips or embeddings, and encoding one into the other."""

import copy
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from protocat.devices import best_device, loaded, mixed_precision, pinned
from protocat.encoders import for_inference
from protocat.progress import tracked

BATCH_CLIPS = {"cpu": 32, "cuda": 256}
LARGE_ENCODER = 10**6  # weights; with fewer, bfloat16 would save a CPU little
LARGE_ROW = 2**14  # values
TRAINING_MODE_CLIPS = 128  # the release's batch, on which batch norm's output depends


class Rows(Protocol):
    """One stream of some clips, read by row number."""

    def __len__(self) -> int: ...

    def read(self, rows: np.ndarray, augment: np.ndarray | None = None) -> Tensor: ...


class Embeddings:
    """float16 [clips, frames, dim], usually mapped from a file."""

    def __init__(self, values: Tensor) -> None:
        self.values = values

    @classmethod
    def open(cls, path: Path) -> "Embeddings":
        return cls(torch.from_numpy(np.load(path, mmap_mode="c")))

    def __len__(self) -> int:
        return len(self.values)

    def read(self, rows: np.ndarray, augment: np.ndarray | None = None) -> Tensor:
        """Large rows that stay on the CPU come as float32, which spares a pass over them."""
        is_large = self.values.dtype == torch.float16 and self.values.stride(0) >= LARGE_ROW
        if not is_large or torch.cuda.is_available():
            return self.values.index_select(0, torch.as_tensor(rows, device=self.values.device))
        widened = torch.empty(len(rows), *self.values.shape[1:])
        for target, row in zip(widened, rows.tolist(), strict=True):
            target.copy_(self.values[row])
        return widened

    def near(self, device: torch.device) -> "Embeddings":
        """Move to a GPU if that leaves it room to work."""
        if device.type == "cuda" and self.values.nbytes < torch.cuda.mem_get_info(device)[0] / 3:
            return Embeddings(self.values.to(device))
        return self


def encoded(encoder: nn.Module, source: Rows) -> Iterator[Tensor]:
    """Every row of `source` through `encoder`, a batch [clips, frames, dim] at a time."""
    batch = BATCH_CLIPS[best_device().type]
    return in_batches(for_inference(encoder), source.read, np.arange(len(source)), batch)


def encoded_in_training_mode(
    encoder: nn.Module, source: Rows, order: np.ndarray, seed: int
) -> Iterator[Tensor]:
    """The rows in `order`, with augmentation, dropout and each batch's own statistics."""
    augment = np.random.default_rng([seed, 6]).random((len(source), 3))
    torch.manual_seed(seed)
    return in_batches(
        copy.deepcopy(encoder).train(),  # so that its running statistics stay as they are
        lambda rows: source.read(rows, augment[rows]),
        order,
        TRAINING_MODE_CLIPS,
    )


def in_batches(
    encoder: nn.Module, read: Callable[[np.ndarray], Tensor], order: np.ndarray, batch: int
) -> Iterator[Tensor]:
    device = best_device()
    encoder.to(device)
    is_exact = device.type == "cpu" and sum(map(torch.numel, encoder.parameters())) < LARGE_ENCODER
    batches = np.split(order, range(batch, len(order), batch))
    ahead = loaded(lambda rows: pinned(read(rows)), batches)
    for values in tracked(ahead, len(batches), "encoding"):
        with torch.no_grad(), nullcontext() if is_exact else mixed_precision(device):
            embeddings = encoder(values.to(device, non_blocking=True))
        yield embeddings.float()


def store(encoder: nn.Module, source: Rows, path: Path) -> Embeddings:
    """Encode into a new .npy file, in constant memory."""
    with path.open("xb") as file:
        for number, embeddings in enumerate(encoded(encoder, source)):
            if not number:
                shape = (len(source), *embeddings.shape[1:])
                header = {"descr": "<f2", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(embeddings.half().cpu().numpy().tobytes())
    return Embeddings.open(path)
