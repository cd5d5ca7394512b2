"""Weights as safetensors files."""

from pathlib import Path

from safetensors.torch import load_file, save
from torch import Tensor, nn

Weights = dict[str, Tensor]


def save_weights(module: nn.Module, path: Path) -> None:
    state = {name: value.cpu().contiguous().clone() for name, value in module.state_dict().items()}
    path.write_bytes(save(state))


def read_weights(path: Path, prefix: str = "", renamed: str = "") -> Weights:
    """The tensors whose names start with `prefix`, with `renamed` in its place."""
    return {
        renamed + name.removeprefix(prefix): tensor
        for name, tensor in load_file(path).items()
        if name.startswith(prefix)
    }
