"""Proto-CAT (Zhang et al., 2022): every prototype adapts to the others, across modalities.

Learnt base prototypes and the supports' means make one classifier. Attention over its classes
gives three adapted sets: audio from audio, video from video, and video from audio. A query's
logits are its negative distances from them, averaged over the sets.
"""

import math
from collections.abc import Mapping
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.methods.attention import Adapter
from protocat.methods.base import Batch, Method, Sizes, TrainingSet, distances, mean, usual_tau

# Each set of prototypes: the stream of its rows, and the stream of its context and queries.
SETS = {"audio": ("audio", "audio"), "video": ("video", "video"), "cross": ("audio", "video")}


class Bridge(nn.Module):
    """Brings audio rows to the video's steps and width, where the encoders differ in those.

    It starts at zero, so that the cross-modal set has no say until it has been learnt.
    """

    def __init__(self, audio: Sizes, video: Sizes) -> None:
        super().__init__()
        pool = F.adaptive_avg_pool1d(torch.eye(audio.frames), video.frames).T
        self.pool, self.project = nn.Buffer(pool), nn.Linear(audio.dim, video.dim, bias=False)
        nn.init.zeros_(self.project.weight)

    def forward(self, rows: Tensor) -> Tensor:
        return self.project(self.pool @ rows)


class ProtoCAT(Method):
    """`released` gives the authors' code in place of their paper. The rest are Table 2's.

    The release attends over frames, has a LayerNorm and a fixed temperature, and in training
    takes keys and values from the base prototypes that the supports are meant to replace.
    """

    def __init__(
        self,
        streams: tuple[str, ...],
        sizes: Sizes,
        temperature: float = 1.0,
        released: bool = False,
        over: Literal["classes", "frames"] = "classes",
        cross_modal: bool = True,
        transform: Literal["both", "novel", "base", "none"] = "both",
        fuse: Literal["logits", "probabilities"] = "logits",
    ) -> None:
        super().__init__()
        self.sizes, self.released, self.transform, self.fuse = sizes, released, transform, fuse
        self.base = nn.ParameterDict({name: torch.zeros(sizes[name].shape) for name in streams})
        names = [*streams, "cross"] if cross_modal and len(streams) == 2 else streams
        self.dims = {name: sizes[SETS[name][1]].dim for name in names}
        self.adapters: dict[str, Any] = nn.ModuleDict(  # type: ignore[assignment]
            {
                name: Adapter(dim, 0.3, released, "frames" if released else over)
                for name, dim in self.dims.items()
            }
        )
        differ = "cross" in names and sizes["audio"].shape != sizes["video"].shape
        self.bridge = Bridge(sizes["audio"], sizes["video"]) if differ else nn.Identity()
        log_tau = torch.tensor(math.log(usual_tau(sizes) * temperature))
        self.log_tau = nn.Parameter(log_tau, requires_grad=not released)

    @property
    def pairwise(self) -> bool:
        """Attention over frames keeps to each word's own."""
        return self.fuse == "logits" and all(a.over == "frames" for a in self.adapters.values())

    def start(self, training: Mapping[str, TrainingSet]) -> None:
        for stream, base in self.base.items():
            base.data.copy_(training[stream].means)

    def rows(self, name: str, prototypes: Tensor) -> Tensor:
        return self.bridge(prototypes) if name == "cross" else prototypes

    def prepare(self) -> dict[str, Any]:
        return {
            name: adapter.prepare(self.rows(name, self.base[own]), self.base[other])
            for name, adapter in self.adapters.items()
            for own, other in [SETS[name]]
        }

    def adapt(self, name: str, batch: Batch, prepared: Any) -> Tensor:
        """One set of prototypes (Eq. 5-7), [E, classes, T, d]."""
        own, other = SETS[name]
        episodes = batch[other]
        context = episodes.prototypes
        if self.released and episodes.replaced is not None:
            context = self.base[other][episodes.replaced]
        rows = self.rows(name, batch[own].prototypes)
        adapted = self.adapters[name].adapt(episodes, prepared, rows, context)
        if self.transform == "both":
            return adapted
        # A row that is not transformed is the plain prototype of the queries' own stream.
        chosen = episodes.join(
            adapted.new_full((self.sizes.base, 1, 1), self.transform == "base"),
            adapted.new_full((*context.shape[:2], 1, 1), self.transform == "novel"),
        )
        return torch.lerp(episodes.join(self.base[other], episodes.prototypes), adapted, chosen)

    def logits(self, batch: Batch, prepared: dict[str, Any]) -> Tensor:
        logits = [
            distances(batch[SETS[name][1]].query, self.adapt(name, batch, prepared[name]))
            / -(self.log_tau.exp() * (dim / self.sizes.dim))  # distances grow with the width
            for name, dim in self.dims.items()
        ]
        if self.fuse == "logits":
            return mean(logits)
        return torch.stack(logits).log_softmax(dim=-1).logsumexp(dim=0) - math.log(len(logits))
