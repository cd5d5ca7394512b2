"""What the hub's models of sound share. They are built from their config, and run no hub code.

The chosen layers are put side by side and pooled to a few steps. Whitening then plays down what
varies within a word, such as the voice, and every clip is brought to one length. With no number
of steps there is one for each frame, and a clip may be of any length.
"""

import pickle
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from torch import Tensor, nn

from protocat.config import SAMPLES_PER_FRAME, EncoderConfig
from protocat.encoders.base import Frontend
from protocat.errors import InputError
from protocat.files import checksum
from protocat.methods.linear import Linear
from protocat.weights import Weights, read_weights

SHRINKAGE = 0.2
SIZE = 0.5  # of a typical value, as in a recurrent back end, for which temperatures are set


class Whitening(nn.Module):
    def __init__(self, steps: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.centre = nn.Buffer(torch.zeros(steps, inputs))
        self.axes = nn.Buffer(torch.eye(inputs, outputs))

    def fit(self, features: Tensor, labels: Tensor) -> None:
        """Keep the principal directions of [clips, steps, inputs], and whiten within words."""
        self.centre.copy_(features.mean(dim=0))
        features = (features - self.centre).double()
        flat = features.flatten(0, 1)
        axes = torch.linalg.eigh(flat.T @ flat)[1][:, -self.axes.shape[1] :]
        words = [features[labels == word] @ axes for word in labels.unique()]
        within = torch.cat([clips - clips.mean(dim=0) for clips in words]).flatten(0, 1)
        variances, turn = torch.linalg.eigh(within.T @ within / len(within))
        self.axes.copy_(axes @ turn / (variances + SHRINKAGE * variances.mean() + 1e-9).sqrt())

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            whitened = (features.float() - self.centre) @ self.axes
            return SIZE * F.rms_norm(whitened, whitened.shape[1:], eps=1e-12)


class HubFrontend(Frontend):
    """A family gives `build` and `hidden_states`. Layers above the chosen ones are not built."""

    prefix = ""  # of the network's weights, in a checkpoint of the family's base model

    def __init__(self, config: EncoderConfig, frames: int) -> None:
        super().__init__(*self.shape(config, frames))
        self.layers, self.model_type = config.hub_layers, config.hub["model_type"]
        self.pools = config.hub_steps > 0
        self.network = self.build(config.hub, frames)
        for layer in self.network.modules():
            if type(layer) is nn.Linear:
                layer.__class__ = Linear  # the same arithmetic, faster on a CPU
        inputs = config.hub["hidden_size"] * len(self.layers)
        self.whitening = Whitening(self.steps, inputs, self.width) if config.hub_width else None

    @classmethod
    def shape(cls, config: EncoderConfig, frames: int) -> tuple[int, int]:
        width = config.hub["hidden_size"] * len(config.hub_layers)
        return config.hub_steps or frames, min(width, config.hub_width or width)

    def build(self, hub: dict[str, Any], frames: int) -> Any:
        raise NotImplementedError

    def hidden_states(self, sound: Tensor) -> list[Tensor]:
        """Scaled [clips, samples] -> [clips, its own steps, width] for each of `self.layers`."""
        raise NotImplementedError

    def load(self, file: Path) -> None:
        """From the checkpoint of a base model, or of one with a head for some task."""
        stored, own = read_checkpoint(file), f"{self.network.base_model_prefix}."
        weights = {
            name.removeprefix(own).removeprefix(self.prefix): stored[name] for name in stored
        }
        try:
            missing = self.network.load_state_dict(weights, strict=False).missing_keys
        except RuntimeError:
            raise InputError(f"{file}: its shapes differ from those in config.json") from None
        if missing:
            raise InputError(f"{file}: lacks {missing[0]}, which config.json calls for")

    def pooled(self, sound: Tensor) -> Tensor:
        states = [
            F.layer_norm(state.float(), state.shape[-1:]) for state in self.hidden_states(sound)
        ]
        steps = self.steps if self.pools else sound.shape[1] // SAMPLES_PER_FRAME
        return F.adaptive_avg_pool1d(torch.cat(states, dim=-1).mT, steps).mT

    def start(self, clips: Callable[[], Iterator[Tensor]], labels: Tensor) -> None:
        if self.whitening:
            self.whitening.fit(torch.cat(list(map(self.pooled, clips()))), labels)

    def forward(self, sound: Tensor) -> Tensor:
        """[clips, samples] -> [clips, steps, width]."""
        return self.whitening(self.pooled(sound)) if self.whitening else self.pooled(sound)


def read_checkpoint(file: Path) -> Weights:
    name = file.resolve().name  # the hub's cache names weights by their hash
    if re.fullmatch("[0-9a-f]{64}", name) and checksum(file) != name:
        raise InputError(f"{file.resolve()}: damaged; delete it, and it will be downloaded again")
    try:
        if file.suffix == ".safetensors":
            return read_weights(file)
        return torch.load(file, "cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError):
        raise InputError(f"{file}: not a file of plain tensors, or damaged") from None
