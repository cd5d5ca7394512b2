"""A result is a folder whose manifest lists its files, and what they were made from."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pipeline_steps.specs.base import Spec
from pipeline_steps.store.hashing import digest
from protocat.errors import InputError
from protocat.files import checksum, write_text

FORMAT = 2
NAME = "manifest.json"
SomeSpec = TypeVar("SomeSpec", bound=Spec)


class BrokenError(InputError):
    """A result is known to be damaged or stale, as against one that merely cannot be read."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}. To repair it, run `protocat verify --repair`; then `dvc pull` if your lab "
            "shares it, or run the pipeline to make it again."
        )
        self.cause = cause


def write_manifest(folder: Path, content: dict[str, Any]) -> None:
    """It is sealed with a hash of its own content."""
    content = json.loads(json.dumps({"format": FORMAT} | content))
    write_text(folder / NAME, json.dumps(content | {"seal": digest(content)}, indent=1) + "\n")


@dataclass(frozen=True)
class Manifest:
    folder: Path
    content: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            content = json.loads((folder / NAME).read_bytes())
            is_newer = content["format"] > FORMAT  # and so may be sealed in another way
            is_intact = is_newer or content.pop("seal") == digest(content)
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            is_intact = False
        except OSError as error:
            raise InputError(f"{folder / NAME}: cannot be read ({error.strerror})") from None
        if not is_intact:
            raise BrokenError(f"{folder / NAME}: missing or damaged")
        if is_newer:
            raise InputError(f"{folder}: made by a newer Proto-CAT; upgrade to read it")
        return cls(folder, content)

    @classmethod
    def find(cls, folder: Path) -> "Manifest | None":
        """The manifest, if the folder has a sound one. For looking around, not for reading."""
        try:
            return cls.read(folder)
        except InputError:
            return None

    @property
    def name(self) -> str:
        """The folder's usual path, wherever this copy lies."""
        return self.content["name"]

    @property
    def build(self) -> str:
        """Tells apart two makings of one key, as from other raw data or on a GPU."""
        return digest(self.content["files"])

    @property
    def lineage(self) -> dict[str, str]:
        """The build of every shard set and run behind this result, by name."""
        return self.content["lineage"]

    def check_file(self, name: str) -> None:
        path, expected = self.folder / name, self.content["files"][name]
        if not path.is_file():
            raise BrokenError(f"{path}: missing")
        if (size := path.stat().st_size) != expected["size"]:
            raise BrokenError(f"{path}: has {size} bytes in place of {expected['size']}")
        if checksum(path) != expected["sha256"]:
            raise BrokenError(f"{path}: damaged, as its checksum differs from the manifest's")

    def staleness(self, builds: dict[str, str | None]) -> str | None:
        """Whether something that this was made from now has other content.

        `builds` holds what is known already, by name, and gains what is looked up.
        """
        for name, build in self.lineage.items():
            if name not in builds:
                source = Manifest.find(Path(name))
                builds[name] = source.build if source else None
            if builds[name] not in (None, build):
                return f"{self.folder}: stale, as it was made from another build of {name}"
        return None


class Result:
    """A step's input. Each file is checked against the manifest before its path is given out."""

    def __init__(self, folder: Path) -> None:
        self.manifest = Manifest.read(folder)
        self.name, self.folder = self.manifest.name, folder
        self.corpus = Path(self.name).parent.name
        self.checked: set[str] = set()

    def spec(self, kind: type[SomeSpec]) -> SomeSpec:
        """The settings that it was made with."""
        return kind.parse(self.manifest.content["settings"])

    def file(self, name: str) -> Path:
        if name not in self.checked:
            self.manifest.check_file(name)
            self.checked.add(name)
        return self.folder / name

    def json(self, name: str) -> Any:
        return json.loads(self.file(name).read_bytes())
