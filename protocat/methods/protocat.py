"""Proto-CAT (Zhang et al., 2022): every prototype adapts to the others, across modalities.

Learnt base prototypes and the supports' means make one classifier. Attention over its classes
gives three adapted sets: audio from audio, video from video, and video from audio. A query's
logits are its negative distances from them, averaged over the sets.
"""

import math
from collections.abc import Mapping
from typing import Any, Literal

import torch
from torch import Tensor, nn

from protocat.methods.attention import Adapter
from protocat.methods.base import Batch, Method, Sizes, TrainingSet, distances, mean, usual_tau

# Each set of prototypes: the stream of its rows, and the stream of its context and queries.
SETS = {"audio": ("audio", "audio"), "video": ("video", "video"), "cross": ("audio", "video")}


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
        shape = (sizes.base, sizes.frames, sizes.dim)
        self.base = nn.ParameterDict({stream: torch.zeros(shape) for stream in streams})
        names = [*streams, "cross"] if cross_modal and len(streams) == 2 else streams
        self.adapters: dict[str, Any] = nn.ModuleDict(  # type: ignore[assignment]
            {
                name: Adapter(sizes.dim, 0.3, released, "frames" if released else over)
                for name in names
            }
        )
        log_tau = torch.tensor(math.log(usual_tau(sizes) * temperature))
        self.log_tau = nn.Parameter(log_tau, requires_grad=not released)

    def start(self, training: Mapping[str, TrainingSet]) -> None:
        for stream, base in self.base.items():
            base.data.copy_(training[stream].means)

    def prepare(self) -> dict[str, Any]:
        return {
            name: adapter.prepare(*(self.base[stream] for stream in SETS[name]))
            for name, adapter in self.adapters.items()
        }

    def adapt(self, name: str, batch: Batch, prepared: Any) -> Tensor:
        """One set of prototypes (Eq. 5-7), [E, classes, T, d]."""
        own, other = SETS[name]
        episodes = batch[other]
        context = episodes.prototypes
        if self.released and episodes.replaced is not None:
            context = self.base[other][episodes.replaced]
        adapted = self.adapters[name].adapt(episodes, prepared, batch[own].prototypes, context)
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
            / -self.log_tau.exp()
            for name in self.adapters
        ]
        if self.fuse == "logits":
            return mean(logits)
        return torch.stack(logits).log_softmax(dim=-1).logsumexp(dim=0) - math.log(len(logits))
