"""Plain descriptions of clips, encoders, episodes and training. Defaults are the authors'."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

FRAME_RATE = 25
SAMPLE_RATE = 16_000
SAMPLES_PER_FRAME = SAMPLE_RATE // FRAME_RATE
CROP_SIZE = 96
INPUT_SIZE = 88

Backend = Literal["lstm", "gru", "mstcn", "mlp"]
Layer = Literal["frontend", "backend", "both"]  # of an encoder; "both" puts them side by side
Trainable = Literal["head", "backend", "all"]
# The head's weight decay: as the encoders', that without its linear layers, or that with the
# release's second optimiser.
HeadDecay = Literal["plain", "spare-attention", "second-optimiser"]
Pairing = Literal["different", "same", "any"]  # the speakers of an episode's supports and queries
Modality = Literal["audio", "video", "audio-visual"]
STREAMS: dict[str, tuple[str, ...]] = {
    "audio": ("audio",),
    "video": ("video",),
    "audio-visual": ("audio", "video"),
}


def bounded(default: Any, **limits: float) -> Any:
    """A field with limits (`ge`, `gt`, `lt`, `le`) that the pipeline's validation enforces."""
    return field(default=default, metadata=limits)


@dataclass(frozen=True)
class EncoderConfig:
    widths: tuple[int, ...] = bounded((64, 128, 256, 512), min_length=1)
    blocks: int = bounded(2, ge=1)
    backend: Backend = "lstm"
    hidden: int = bounded(1024, ge=2, multiple_of=2)  # an embedding is twice as wide
    layers: int = bounded(3, ge=1)
    dropout: float = bounded(0.3, ge=0, lt=1)
    stem: Literal["waveform", "logmel"] = "waveform"  # audio only
    downscale: int = bounded(1, ge=1, le=8)  # video only
    level: bool = False  # the video ResNet gives each clip one brightness and contrast
    augment: bool = False  # and trains with changes of light, scale, tilt and shift
    init: Literal["he", "torch"] = "he"  # of the front end's convolutions: He-normal, or torch's
    # The front end: the registry's name for it, a user's file, a model on the hub, or a folder.
    model: str = "resnet"
    options: dict[str, Any] = field(default_factory=dict)  # given to its class
    add_backend: bool = False  # put `backend` on it; the ResNet always has one
    pretrained: bool = False  # it comes with its weights, as the hub's do, and so is frozen
    fine_tune: bool = False  # trains it all the same
    fine_tune_rate: float = bounded(3e-5, gt=0)
    revision: str | None = None  # on the hub
    hub_layers: tuple[int, ...] = ()  # counted from 1; by default, the best for its family
    hub_steps: int = bounded(3, ge=0)  # to which a clip's frames are pooled; 0 keeps them all
    hub_width: int = bounded(128, ge=0)  # to which they are whitened; 0 leaves them as they are
    hub: dict[str, Any] = field(default_factory=dict)  # its config.json, which planning fills in

    @property
    def has_backend(self) -> bool:
        return self.model == "resnet" or self.add_backend

    @property
    def name(self) -> str:
        """For folders and plots: its back end, or else the last part of its model's name."""
        if self.has_backend:
            return self.backend
        return self.model.rpartition("/")[2].partition(".py:")[0]

    def trained_part(self, wanted: Trainable) -> Trainable:
        """As much of what is wanted as this encoder has, and has not frozen."""
        if wanted == "all" and self.pretrained and not self.fine_tune:
            wanted = "backend"
        return "head" if wanted == "backend" and not self.has_backend else wanted


@dataclass(frozen=True)
class EpisodeShape:
    ways: int = bounded(5, ge=1)
    shots: int = bounded(1, ge=1)
    queries: int = bounded(15, ge=1)  # of each novel word, or all that it has to spare
    speakers: Pairing | None = None  # by default different, wherever there are enough


@dataclass(frozen=True)
class Recipe:
    """An item is a clip in pre-training and an episode in meta-training."""

    epochs: int = bounded(100, ge=0)
    batch: int = bounded(256, ge=1)  # items in one step, over all devices
    micro_batch: int = bounded(64, ge=1)  # items on a device at once; gradients accumulate
    rate: float = bounded(1e-4, gt=0)  # of the encoders
    head_rate: float = bounded(1e-3, gt=0)
    schedule: Literal["cosine", "one-cycle", "steps"] = "cosine"
    schedule_step: Literal["epoch", "step"] = "epoch"  # how often the rates change
    floor: float = bounded(0.01, ge=0, le=1)  # share of the rate at which a cosine ends
    shared_floor: bool = True  # the head ends at the encoders' last rate, not at its own share
    optimiser: Literal["adam", "adamw"] = "adam"
    weight_decay: float = bounded(1e-4, ge=0)
    head_decay: HeadDecay = "plain"


@dataclass(frozen=True)
class PretrainingRecipe(Recipe):
    loss: Literal["clip", "frames"] = "clip"  # of the mean logits, or of each frame's
    label_smoothing: float = bounded(0.0, ge=0, lt=1)
    select_by: Literal["novel", "base-and-novel"] = "novel"  # the accuracy that picks the epoch


@dataclass(frozen=True)
class MetaRecipe(Recipe):
    head_decay: HeadDecay = "second-optimiser"
    # The mode of the encoders when they give learnt base prototypes their first values.
    base_start: Literal["training", "evaluation"] = "training"
    episodes: int = bounded(200, ge=1)  # in an epoch
    validation_episodes: int = bounded(200, ge=1)
    ways: int = bounded(5, ge=2)
    shots: int = bounded(1, ge=1)
    queries: int = bounded(8, ge=1)
    speakers: Pairing | None = None

    @property
    def shape(self) -> EpisodeShape:
        return EpisodeShape(self.ways, self.shots, self.queries, self.speakers)


class Condition(NamedTuple):
    stream: str | None  # that it corrupts
    kind: str
    decibels: float = 0.0  # of speech over noise


CONDITIONS = {
    "clean": Condition(None, "clean"),
    **{f"babble{level}": Condition("audio", "babble", level) for level in (10, 5, 0, -5)},
    "white0": Condition("audio", "white", 0),
    "covered-mouth": Condition("video", "covered"),
    "dim-light": Condition("video", "dim"),
    "head-motion": Condition("video", "motion"),
    "late-audio": Condition("audio", "late"),
}
