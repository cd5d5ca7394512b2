"""ProtoNet (Snell et al., 2017): a query belongs to the nearest class mean."""

from torch import Tensor

from protocat.methods.base import Episodes, Head, distances, usual_tau


class ProtoNet(Head):
    pairwise = True

    def forward(self, episodes: Episodes, prepared: None) -> Tensor:
        prototypes = episodes.join(self.base, episodes.prototypes)
        return distances(episodes.query, prototypes) / -(usual_tau(self.sizes) * self.temperature)
