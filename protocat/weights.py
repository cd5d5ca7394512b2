"""Weights as safetensors files."""

from pathlib import Path

from safetensors.torch import load_file, save
from torch import nn


def save_weights(module: nn.Module, path: Path) -> None:
    state = {name: value.cpu().contiguous().clone() for name, value in module.state_dict().items()}
    path.write_bytes(save(state))


def load_weights(module: nn.Module, path: Path, prefix: str = "") -> None:
    """Fill the whole module from the tensors whose names start with `prefix`."""
    state = load_file(path)
    module.load_state_dict(
        {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
    )
