"""ProtoNet's episodes on stored features, beside `easyfsl` on the same ones."""

from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.measure import Row, Size, seconds
from protocat.config import EpisodeShape
from protocat.data.embedding import Embeddings
from protocat.data.episodes import Sampler
from protocat.evaluation.scoring import logits_of
from protocat.methods.base import Fused
from protocat.methods.protonet import ProtoNet

# New words, their clips, those of a base word, and episodes. The last are a tenth of the paper's,
# as are its clips, so that each clip is asked about as often.
TEST_PARTS = {"demo": (8, 30, 5, 500), "grid": (10, 26, 28, 10_000), "paper": (20, 100, 3, 1000)}
PEER_EPISODES = 40  # it takes as long for each


def episodes(size: Size) -> Iterator[Row]:
    from easyfsl.methods import PrototypicalNetworks

    sizes, (words, novel_clips, base_clips, count) = size.sizes, TEST_PARTS[size.name]
    clips = [base_clips] * sizes.base + [novel_clips] * words
    labels = np.repeat(np.arange(len(clips)), clips)
    stored = torch.randn(len(labels), sizes.frames, sizes.dim, dtype=torch.float16)
    sampler = Sampler(labels, sizes.base, EpisodeShape(5, 1, size.settings.queries), "test")
    draw, head = sampler.draw(count, np.random.default_rng(0)), ProtoNet(sizes)
    head.base.normal_()
    features, peer = stored.flatten(1).float(), PrototypicalNetworks()

    def ours() -> torch.Tensor:
        return logits_of(Fused({"video": head}), draw, {"video": Embeddings(stored)})

    @torch.no_grad()
    def theirs(episode: int) -> torch.Tensor:
        # The prototypes are set as they are, which spares it taking the means.
        peer.prototypes = torch.cat([head.base.flatten(1), features[draw.support[episode]]])
        return peer(features[draw.query[episode]])

    answers: list[torch.Tensor] = []
    our_seconds = seconds(lambda: answers.append(ours()[0].argmax(dim=-1)))
    assert (answers[0] == theirs(0).argmax(dim=-1)).float().mean() > 0.95
    their_seconds = seconds(lambda: list(map(theirs, range(PEER_EPISODES))))
    each = 1e3 * our_seconds / count, 1e3 * their_seconds / PEER_EPISODES
    yield Row("a ProtoNet episode, against easyfsl", size.name, *each, "ms")
