"""What the pipeline asks of a corpus. Planning imports every adapter, so keep them light."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pipeline_steps.corpora.tables import BOTH, ClipTable, Row
from pipeline_steps.fields import Section
from pipeline_steps.specs.publish import Figures
from pipeline_steps.store.hashing import digest, fingerprint
from pipeline_steps.store.places import RAW
from protocat.errors import InputError

OURS = ".acquired"  # marks a folder that the pipeline made, and so may add to
SomeOptions = TypeVar("SomeOptions", bound=Section)


@dataclass(frozen=True)
class RawFiles:
    """The raw data that a shard set is made from."""

    root: Path
    files: list[Path]
    form: str = "folder"  # an archive and its unpacked folder cannot be compared
    names: list[list[str]] = field(default_factory=list)  # of files that are too many to read

    def fingerprint(self, remember: bool) -> str:
        return f"{self.form}:{digest([fingerprint(self.root, self.files, remember), self.names])}"


@dataclass(frozen=True)
class Extent:
    """How large a corpus is, for estimates of time and disk."""

    clips: int  # in the shards
    train: int
    val: int
    test: int
    base: int  # words
    frames: int
    download: float = 0.0  # bytes


class Adapter(Generic[SomeOptions]):
    name: ClassVar[str]
    title: ClassVar[str]
    layout: ClassVar[str]  # what is expected in data/raw/<name>, as a sentence
    Options: ClassVar[type[Section]]  # its section of the settings
    reader: ClassVar[str]  # the module with `CROP_WIDTH` and `open_source`, which cuts clips
    splitter: ClassVar[str]  # the module with `draw`, which divides words and clips into parts
    access: ClassVar[str] = ""  # how to get the raw data, where `layout` does not say enough
    credit: ClassVar[str] = ""
    reported: ClassVar[dict[str, Figures]] = {}  # the paper's figures, by "ROW/MODALITY"
    licensed: ClassVar[bool] = False
    synthetic: ClassVar[bool] = False
    comes_cropped: ClassVar[bool] = False
    finds_faces: ClassVar[bool] = False
    # A user's own recordings come and go, and some may be copies of others.
    is_collection: ClassVar[bool] = False

    def __init__(self, options: SomeOptions, raw: Path | None = None) -> None:
        self.options, self.raw = options, raw or RAW / self.name

    def streams(self, remember: bool = False) -> tuple[str, ...] | None:
        """None where that depends on raw data that is absent."""
        return BOTH

    def shard_options(self) -> dict[str, Any]:
        """Those that shape the shards. With any others, the same shards serve."""
        raise NotImplementedError

    def split_options(self, split: int, remember: bool = False) -> dict[str, Any]:
        """Those that shape this class split."""
        raise NotImplementedError

    def raw_options(self) -> dict[str, Any]:
        """Those with which `raw_files` finds the same files again, on any machine."""
        return self.options.model_dump(mode="json", include=set(self.shard_options()))

    def raw_files(self) -> RawFiles | None:
        """None where the raw data is absent."""
        raise NotImplementedError

    def unread_files(self) -> list[Path]:
        """Those that lie among the recordings and are not taken for any."""
        return []

    def notices(self) -> list[str]:
        """What the user should know about how the raw data is read."""
        return []

    def can_acquire(self) -> bool:
        """Whether `acquire` has what it needs to download or generate the raw data."""
        return False

    def usual_extent(self) -> Extent | None:
        """What the options imply before any data is read, if the corpus's make-up is known."""
        return None

    def acquire(self, threads: int) -> None:
        """Download or generate the raw data, unless it is there."""
        raise NotImplementedError

    def clip_table(self) -> ClipTable:
        """Every clip that any split may draw."""
        raise NotImplementedError

    def sources(self, rows: list[Row], scratch: Path) -> Path:
        """The folder that the rows' paths start from, after any unpacking into `scratch`."""
        return self.raw

    def sound_window(self, frames: int) -> dict[str, int]:
        """Which of a clip's frames its sound covers, for cutting a user's recording alike."""
        return {"first_frame": 0, "frames": frames}

    def may_fill(self) -> bool:
        """Nothing is ever written into a folder that the user supplied."""
        if self.raw.is_symlink():
            return False
        return not self.raw.exists() or (self.raw / OURS).exists() or not any(self.raw.iterdir())

    def claim(self) -> None:
        self.raw.mkdir(parents=True, exist_ok=True)
        (self.raw / OURS).touch()


def extent_of_lists(options: Any, drawn: int, listed: int, frames: int) -> Extent:
    """For the authors' five lists, with so many clips of each word drawn and in all."""
    base, val, test = options.words
    held_out = base * options.held_out
    parts = base * drawn, held_out + val * drawn, held_out + test * drawn
    return Extent(listed * sum(options.words), *parts, base, frames)


def absent(raw: Path, advice: str) -> InputError:
    return InputError(f"{raw}: these shards need the raw data, which is not there. {advice}")
