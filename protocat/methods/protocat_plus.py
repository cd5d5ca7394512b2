"""Proto-CAT+: the cross-modal set comes from a Transformer that translates audio into video.

The encoder reads the audio prototypes. The decoder refines the video prototypes while it attends
to the encoder's output. The two sets within a modality are Proto-CAT's.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from protocat.methods.attention import Projected
from protocat.methods.base import Episodes, Sizes
from protocat.methods.dropout import Dropout
from protocat.methods.linear import Linear
from protocat.methods.protocat import ProtoCAT

HEADS = 4
DROPOUT = 0.1
EPSILON = 1e-6


class MultiHead(nn.Module):
    """Keys are a quarter of d wide in each head, and values half."""

    def __init__(self, dim: int, across_frames: bool) -> None:
        super().__init__()
        self.across_frames = across_frames
        self.query, self.key = Linear(dim, dim, bias=False), Linear(dim, dim, bias=False)
        self.value = Linear(dim, 2 * dim, bias=False)
        self.output = Linear(2 * dim, dim, bias=False)
        self.dropout, self.norm = Dropout(DROPOUT), nn.LayerNorm(dim, EPSILON)

    def project(self, rows: Tensor, context: Tensor) -> Projected:
        return Projected(self.query(rows), self.key(context), self.value(context))

    def attended(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        scores = queries / keys.shape[-1] ** 0.5 @ keys.mT
        return self.dropout(scores.softmax(dim=-1)) @ values

    def forward(self, rows: Tensor, projected: Projected) -> Tensor:
        """[E, classes, T, d] -> the same, over all classes and frames or over classes alone."""
        episodes, classes, frames, _ = rows.shape
        groups = 1 if self.across_frames else frames
        queries, keys, values = (
            x.reshape(episodes, classes * frames // groups, groups * HEADS, -1).transpose(1, 2)
            for x in projected
        )
        # An episode at a time, so that a CPU's cache holds its scores.
        pieces = zip(
            *(x.split(1 if x.is_cpu else episodes) for x in (queries, keys, values)), strict=True
        )
        mixed = torch.cat([self.attended(*piece) for piece in pieces])
        update = self.output(mixed.transpose(1, 2).reshape(episodes, classes, frames, -1))
        return self.norm(rows + self.dropout(update))


class FeedForward(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.inner, self.output = Linear(dim, dim // 2), Linear(dim // 2, dim)
        self.dropout, self.norm = Dropout(DROPOUT), nn.LayerNorm(dim, EPSILON)

    def forward(self, rows: Tensor) -> Tensor:
        return self.norm(rows + self.dropout(self.output(self.inner(rows).relu())))


class Input(NamedTuple):
    rows: Tensor
    projected: Projected


class Layer(nn.Module):
    """The encoder or the decoder. Up to its self-attention, it treats each row on its own."""

    def __init__(self, dim: int, across_frames: bool) -> None:
        super().__init__()
        self.dropout, self.norm = Dropout(DROPOUT), nn.LayerNorm(dim, EPSILON)
        self.attention, self.feed_forward = MultiHead(dim, across_frames), FeedForward(dim)

    def embed(self, rows: Tensor) -> Input:
        rows = self.norm(self.dropout(rows))
        return Input(rows, self.attention.project(rows, rows))

    def attend(self, episodes: Episodes, base: Input, novel_rows: Tensor) -> Tensor:
        novel = self.embed(novel_rows)
        projected = base.projected.join(episodes, novel.projected)
        return self.attention(episodes.join(base.rows, novel.rows), projected)


class Translator(nn.Module):
    """One encoder and one decoder layer, with no causal mask. It stands in for an `Adapter`."""

    over = "classes"

    def __init__(self, dim: int, released: bool) -> None:
        super().__init__()
        self.encoder, self.decoder = Layer(dim, released), Layer(dim, released)
        self.across = MultiHead(dim, released)
        # The category insertion encoding: one vector for base rows, one for inserted rows.
        self.insertion = nn.Parameter(torch.zeros(2, dim), requires_grad=not released)
        self.output = None if released else Linear(dim, dim, bias=False)
        if self.output is not None:
            nn.init.zeros_(self.output.weight)
        if released:
            for layer in self.modules():
                if isinstance(layer, Linear):
                    nn.init.xavier_uniform_(layer.weight)
            # The release keeps whatever is named "encoder" out of the head's optimisers.
            self.encoder.requires_grad_(False)

    def prepare(self, audio: Tensor, video: Tensor) -> tuple[Input, Input, Tensor]:
        encoding = self.insertion[0]
        return self.encoder.embed(audio + encoding), self.decoder.embed(video + encoding), video

    def adapt(
        self,
        episodes: Episodes,
        prepared: tuple[Input, Input, Tensor],
        audio: Tensor,
        video: Tensor,
    ) -> Tensor:
        """Novel prototypes [E, N, T, d] -> video prototypes for all classes [E, classes, T, d]."""
        source, target, base_video = prepared
        encoding = self.insertion[1]
        memory = self.encoder.feed_forward(self.encoder.attend(episodes, source, audio + encoding))
        rows = self.decoder.attend(episodes, target, video + encoding)
        rows = self.decoder.feed_forward(self.across(rows, self.across.project(rows, memory)))
        return rows if self.output is None else episodes.join(base_video, video) + self.output(rows)


class ProtoCATPlus(ProtoCAT):
    pairwise = ProtoCAT.pairwise

    def __init__(self, streams: tuple[str, ...], sizes: Sizes, **options: Any) -> None:
        super().__init__(streams, sizes, **options)
        if "cross" in self.adapters:
            self.adapters["cross"] = Translator(self.dims["cross"], self.released)
