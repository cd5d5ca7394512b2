"""Temporal back ends: [clips, steps, inputs] -> [clips, steps, width]."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protocat.config import EncoderConfig
from protocat.methods.linear import Linear

DROPOUT, MLP_DROPOUT = 0.2, 0.3


def width_of(config: EncoderConfig) -> int:
    """A recurrent back end has `hidden` units in each direction, and the TCN matches it."""
    return 2 * config.hidden


class Recurrent(nn.Module):
    def __init__(self, config: EncoderConfig, inputs: int) -> None:
        super().__init__()
        self.rnn = (nn.LSTM if config.backend == "lstm" else nn.GRU)(
            inputs,
            config.hidden,
            config.layers,
            batch_first=True,
            bidirectional=True,
            dropout=DROPOUT if config.layers > 1 else 0,
        )

    def forward(self, x: Tensor) -> Tensor:
        self.rnn.flatten_parameters()
        return self.rnn(x)[0]


class Branches(nn.Module):
    """Dilated convolutions of several widths, side by side."""

    KERNELS = (3, 5, 7, 9)

    def __init__(self, inputs: int, outputs: int, dilation: int) -> None:
        super().__init__()
        share = outputs // len(self.KERNELS)
        self.convs = nn.ModuleList(
            nn.Conv1d(inputs, share, kernel, dilation=dilation, padding="same")
            for kernel in self.KERNELS
        )
        self.finish = nn.Sequential(nn.BatchNorm1d(outputs), nn.PReLU(outputs), nn.Dropout(DROPOUT))

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(torch.cat([conv(x) for conv in self.convs], dim=1))


class TemporalBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, dilation: int) -> None:
        super().__init__()
        self.first = Branches(inputs, outputs, dilation)
        self.second = Branches(outputs, outputs, dilation)
        self.shortcut = nn.Conv1d(inputs, outputs, 1)
        self.activation = nn.PReLU(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.second(self.first(x)) + self.shortcut(x))


class MultiScaleTCN(nn.Module):
    def __init__(self, config: EncoderConfig, inputs: int) -> None:
        super().__init__()
        widths = [inputs] + [width_of(config)] * config.layers
        self.blocks = nn.Sequential(
            *(TemporalBlock(widths[n], widths[n + 1], 2**n) for n in range(config.layers))
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks(x.transpose(1, 2)).transpose(1, 2)


class MLP(nn.Module):
    """Each step by itself, for a front end that has seen the whole clip already."""

    def __init__(self, config: EncoderConfig, inputs: int) -> None:
        super().__init__()
        width = width_of(config)
        self.shortcut = Linear(inputs, width)
        self.hidden, self.output = Linear(inputs, 2 * width), Linear(2 * width, width)
        self.centre, self.dropout = nn.Buffer(torch.zeros(inputs)), nn.Dropout(MLP_DROPOUT)

    @torch.no_grad()
    def start(self, features: Tensor) -> None:
        """Begin as the whitened principal directions of [clips, steps, inputs].

        What the front end knows is then kept, unless the training words speak against it.
        """
        steps = features.flatten(0, 1).float()
        self.centre.copy_(steps.mean(dim=0))
        variances, axes = torch.linalg.eigh(steps.T.cov())
        whitening = (axes / (variances + variances.mean()).sqrt()).T.flip(0)
        rows = min(len(self.shortcut.weight) - 1, len(whitening))  # the last value is left free
        self.shortcut.weight.zero_()[:rows] = 2 * whitening[:rows]
        self.output.weight.mul_(0.1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.dropout(x - self.centre)
        return self.shortcut(x) + self.output(F.gelu(self.hidden(x)))


BACKENDS = {"lstm": Recurrent, "gru": Recurrent, "mstcn": MultiScaleTCN, "mlp": MLP}
