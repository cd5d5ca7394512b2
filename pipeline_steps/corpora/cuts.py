"""What a corpus's reader gives: it opens one source, and cuts each row's clip from it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pipeline_steps.corpora.tables import Row
from pipeline_steps.specs.prepare import WriteShards
from protocat.media.clip import Clip


@dataclass(frozen=True)
class Cropping:
    spec: WriteShards
    frames: int
    samples: int
    scratch: Path | None = None  # for what is too large for memory


@dataclass(frozen=True)
class Cut:
    clip: Clip
    first: int = 0  # the source's frame at which the clip starts
    flaw: str | None = None  # of a clip that is kept all the same


Cutter = Callable[[Row], Cut]
