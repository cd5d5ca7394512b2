"""What Zhang et al. (2022) report on LRW-1000, in their Table 1."""

from pipeline_steps.specs.publish import Figures

# Base, novel and H-mean accuracy in percent, at 5 ways and 1 shot.
REPORTED: dict[str, Figures] = {
    "lstm/audio-visual": (71.34, 0.03, 0.07),
    "gru/audio-visual": (71.34, 0.05, 0.09),
    "mstcn/audio-visual": (71.55, 0.33, 0.63),
    "maml/audio-visual": (29.40, 23.21, 25.83),
    "bootstrapped-maml/audio-visual": (28.15, 27.98, 28.09),
    "protonet/audio-visual": (69.33, 0.76, 1.47),
    "matchingnet/audio-visual": (68.42, 0.95, 1.89),
    "metaoptnet/audio-visual": (69.01, 1.79, 3.44),
    "deepemd/audio-visual": (64.54, 0.80, 1.56),
    "feat/audio-visual": (71.69, 2.62, 4.89),
    "dfsl/audio-visual": (31.68, 68.72, 42.56),
    "castle/audio-visual": (11.13, 54.07, 17.84),
    "protocat-released/audio-visual": (49.70, 38.27, 42.25),
    "protocat-plus-released/audio-visual": (54.55, 38.16, 43.88),
}
