"""Whisper's encoder (Radford et al., 2022), on the clip alone and not padded to 30 s."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.config import FRAME_RATE, SAMPLE_RATE
from protocat.data.inputs import scaled
from protocat.encoders.hub import HubFrontend
from protocat.errors import InputError

WINDOW, HOP, POSITIONS_A_FRAME = 400, 160, 2
LEVEL = 0.1  # of ordinary speech. Whisper hears loudness, which says nothing about the word.


class Whisper(HubFrontend):
    prefix = "encoder."

    def build(self, hub: dict[str, Any], frames: int) -> Any:
        from transformers.audio_utils import mel_filter_bank
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        config = self.network_config(hub | {"encoder_layers": max(self.layers)})
        if frames > (most := config.max_source_positions // POSITIONS_A_FRAME):
            raise InputError(f"audio.model: takes clips of at most {most / FRAME_RATE:g} s")
        filters = mel_filter_bank(
            WINDOW // 2 + 1, config.num_mel_bins, 0, 8000, SAMPLE_RATE, "slaney", "slaney"
        )
        self.filters = nn.Buffer(torch.from_numpy(filters).float().T, persistent=False)
        network: Any = WhisperEncoder(config)
        if max(self.layers) < hub["num_hidden_layers"]:  # that norm belongs to the last layer
            network.layer_norm = nn.Identity()
        return network

    def scale(self, clips: Tensor) -> Tensor:
        return LEVEL * scaled(clips)

    def log_mel(self, sound: Tensor) -> Tensor:
        """[clips, samples] -> [clips, bands, steps of 10 ms]."""
        with torch.autocast(sound.device.type, enabled=False):
            window = torch.hann_window(WINDOW, device=sound.device)
            spectrum = torch.stft(sound, WINDOW, HOP, window=window, return_complex=True)[..., :-1]
            power = (spectrum.real.square() + spectrum.imag.square()).contiguous()
            bands = (self.filters @ power).clamp_min(1e-10).log10()
            return (bands.maximum(bands.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4

    def hidden_states(self, sound: Tensor) -> list[Tensor]:
        network = self.network
        x = F.gelu(network.conv2(F.gelu(network.conv1(self.log_mel(sound))))).mT
        states = [(x + network.embed_positions.weight[: x.shape[1]]).contiguous()]
        for layer in network.layers:
            states.append(layer(states[-1], None))
        states[-1] = network.layer_norm(states[-1])
        return [states[number] for number in self.layers]
