"""An encoder read at two depths. The front end keeps detail that the back end learns to drop."""

import torch
from torch import Tensor, nn

from protocat.encoders import Encoder


class BothDepths(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.frontend, self.backend = encoder.frontend, encoder.backend

    def forward(self, clips: Tensor) -> Tensor:
        """[clips, frames, channels + dim]: the front end's features, and then the embedding."""
        features = self.frontend(clips)
        return torch.cat([features, self.backend(features)], dim=-1)
