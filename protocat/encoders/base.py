"""What every front end takes and gives: ours, the hub's and a user's."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from protocat.config import EncoderConfig
from protocat.data.inputs import scaled


class Frontend(nn.Module):
    """Turns scaled clips into features [clips, steps, width].

    A subclass takes `config`, the clips' length in `frames` of 40 ms, and its options by name.
    """

    def __init__(self, steps: int, width: int) -> None:
        super().__init__()
        self.steps, self.width = steps, width

    @classmethod
    def shape(cls, config: EncoderConfig, frames: int) -> tuple[int, int]:
        """Steps and width, for jobs that read stored features. Override it if building is slow."""
        with torch.random.fork_rng(devices=[]):
            frontend = cls(config, frames, **config.options)  # type: ignore[arg-type]
        return frontend.steps, frontend.width

    def scale(self, clips: Tensor) -> Tensor:
        """int16 [clips, samples] or uint8 [clips, frames, 88, 88] -> what `forward` takes."""
        return scaled(clips)

    def stop_training(self) -> None:
        """Become faster, in ways that leave nothing to train. It is called on a copy."""

    def start(self, clips: Callable[[], Iterator[Tensor]], labels: Tensor) -> None:
        """Take statistics from a sample of the training clips, which come in scaled batches."""
