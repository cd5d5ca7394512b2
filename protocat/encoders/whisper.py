"""Whisper's encoder (Radford et al., 2022), on the clip alone and not padded to 30 s.

It is built here, with the hub's names for its weights, since importing `transformers` takes longer
than all the rest of a prediction.
"""

import math
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.config import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME, EncoderConfig
from protocat.data.inputs import scaled
from protocat.devices import has_bfloat16
from protocat.encoders.hub import HubFrontend
from protocat.errors import InputError

WINDOW, HOP, POSITIONS_A_FRAME = 400, 160, 2
LEVEL = 0.1  # of ordinary speech. Whisper hears loudness, which says nothing about the word.
LOUDEST_FRAME = 0.16  # the same for a padded clip, which may be mostly silence
LEAD_FRAMES, TAIL_FRAMES, PADDING_POSITIONS = 5, 3, 24


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.k_proj = nn.Linear(width, width, bias=False)
        self.v_proj, self.q_proj, self.out_proj = (nn.Linear(width, width) for _ in range(3))

    def forward(self, x: Tensor, bias: Tensor | None, wanted: slice) -> Tensor:
        query, key, value = (
            projected.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for projected in (self.q_proj(x[:, wanted]), self.k_proj(x), self.v_proj(x))
        )
        # Over so few positions, a CPU is quicker in float32.
        with torch.autocast("cpu", enabled=False):
            attended = F.scaled_dot_product_attention(
                query.float(), key.float(), value.float(), bias
            )
        return self.out_proj(attended.to(x.dtype).transpose(1, 2).flatten(2))


class Layer(nn.Module):
    def __init__(self, width: int, heads: int, inner: int) -> None:
        super().__init__()
        self.self_attn = Attention(width, heads)
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, inner), nn.Linear(inner, width)

    def forward(self, x: Tensor, bias: Tensor | None, wanted: slice = slice(None)) -> Tensor:
        """[clips, steps, width] -> the same, at the `wanted` steps."""
        x = x[:, wanted] + self.self_attn(self.self_attn_layer_norm(x), bias, wanted)
        return x + self.fc2(F.gelu(self.fc1(self.final_layer_norm(x))))


class Network(nn.Module):
    base_model_prefix = "model"

    def __init__(self, hub: dict[str, Any], layers: int) -> None:
        super().__init__()
        width, heads, inner = hub["d_model"], hub["encoder_attention_heads"], hub["encoder_ffn_dim"]
        self.conv1 = nn.Conv1d(hub["num_mel_bins"], width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
        positions = torch.zeros(hub["max_source_positions"], width)
        self.embed_positions = nn.Embedding.from_pretrained(positions)
        self.layers = nn.ModuleList(Layer(width, heads, inner) for _ in range(layers))
        is_whole = layers == hub["num_hidden_layers"]  # that norm belongs to the last layer
        self.layer_norm = nn.LayerNorm(width) if is_whole else nn.Identity()


@cache
def padded_positions(steps: int, last: int) -> tuple[Tensor, Tensor]:
    """The position of each step and of the silence, and the logarithm of how many it stands for."""
    edges = torch.logspace(math.log10(steps), math.log10(last), PADDING_POSITIONS + 1)
    positions = torch.cat([torch.arange(steps), (edges[:-1] + edges.diff() / 2).long()])
    return positions, F.pad(edges.diff().log(), (steps, 0))


class Whisper(HubFrontend):
    """With `padded`, the clip is heard among silence, as Whisper was trained to hear it.

    The silence up to 30 s costs only a few positions: each stands for a stretch of it, and draws
    as much attention as that whole stretch would.
    """

    prefix = "encoder."

    def __init__(self, config: EncoderConfig, frames: int, padded: bool = False) -> None:
        super().__init__(config, frames)
        self.padded = padded

    def build(self, hub: dict[str, Any], frames: int) -> Any:
        from torchaudio.functional import melscale_fbanks

        if frames > (most := hub["max_source_positions"] // POSITIONS_A_FRAME):
            raise InputError(f"audio.model: takes clips of at most {most / FRAME_RATE:g} s")
        filters = melscale_fbanks(
            WINDOW // 2 + 1, 0, 8000, hub["num_mel_bins"], SAMPLE_RATE, "slaney", "slaney"
        )
        self.filters = nn.Buffer(filters.T.contiguous(), persistent=False)
        return Network(hub, max(self.layers))

    def stop_training(self) -> None:
        """Twice as fast, where the CPU has bfloat16. Earlier models keep their exact answers."""
        if self.padded and has_bfloat16():
            self.network.bfloat16()

    def scale(self, clips: Tensor) -> Tensor:
        sound = scaled(clips)
        if not self.padded:
            return LEVEL * sound
        powers = F.avg_pool1d(sound.square(), SAMPLES_PER_FRAME, SAMPLES_PER_FRAME // 2)
        return LOUDEST_FRAME * sound / powers.amax(dim=-1, keepdim=True).sqrt().clamp_min(1e-6)

    def log_mel(self, sound: Tensor) -> Tensor:
        """[clips, samples] -> [clips, bands, steps of 10 ms]."""
        with torch.autocast(sound.device.type, enabled=False):
            window = torch.hann_window(WINDOW, device=sound.device)
            spectrum = torch.stft(sound, WINDOW, HOP, window=window, return_complex=True)[..., :-1]
            power = (spectrum.real.square() + spectrum.imag.square()).contiguous()
            bands = (self.filters @ power).clamp_min(1e-10).log10()
            return (bands.maximum(bands.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4

    def with_silence(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Lengthen [clips, steps, width], which ends in silence. Also gives `padded_positions`."""
        steps, last = x.shape[1], self.network.embed_positions.num_embeddings
        positions, bias = padded_positions(steps, last)
        silence = x[:, -2:-1].expand(-1, PADDING_POSITIONS, -1)  # the very last step is at an edge
        return torch.cat([x, silence], dim=1), positions.to(x.device), bias[None].to(x.device)

    def hidden_states(self, sound: Tensor) -> list[Tensor]:
        network, heard = self.network, slice(None)
        if self.padded:
            first = LEAD_FRAMES * POSITIONS_A_FRAME
            heard = slice(first, first + sound.shape[1] * POSITIONS_A_FRAME // SAMPLES_PER_FRAME)
            sound = F.pad(sound, (LEAD_FRAMES * SAMPLES_PER_FRAME, TAIL_FRAMES * SAMPLES_PER_FRAME))
        x = self.log_mel(sound).to(network.conv1.weight.dtype)
        x = F.gelu(network.conv2(F.gelu(network.conv1(x)))).mT
        positions, bias = torch.arange(x.shape[1], device=x.device), None
        if self.padded:
            x, positions, bias = self.with_silence(x)
        states = [(x + network.embed_positions(positions)).contiguous()]
        *lower, last = network.layers
        for layer in lower:
            states.append(layer(states[-1], bias))
        top = network.layer_norm(last(states[-1], bias, heard))
        states = [*(state[:, heard] for state in states), top]
        return [states[number] for number in self.layers]
