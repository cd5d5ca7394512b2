"""A result is a folder whose manifest lists its files, and what they were made from."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline_steps.keys import digest
from protocat.errors import InputError
from protocat.files import checksum

FORMAT = 1
NAME = "manifest.json"
REPAIR = (
    "To repair it, run `protocat verify --repair`; then `dvc pull` if your lab shares it, "
    "or run the pipeline to make it again."
)


def describe(path: Path) -> dict[str, Any]:
    return {"size": path.stat().st_size, "sha256": checksum(path)}


def sealed(content: dict[str, Any]) -> str:
    """The manifest's text, with a hash of its own content."""
    content = json.loads(json.dumps({"format": FORMAT} | content))
    return json.dumps(content | {"seal": digest(content)}, indent=1) + "\n"


@dataclass(frozen=True)
class Manifest:
    folder: Path
    content: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            content = json.loads((folder / NAME).read_bytes())
            intact = content.pop("seal") == digest(content)
        except (OSError, ValueError, KeyError, AttributeError, TypeError):
            intact = False
        if not intact:
            raise InputError(f"{folder / NAME}: missing or damaged. {REPAIR}")
        if content["format"] > FORMAT:
            raise InputError(f"{folder}: made by a newer Proto-CAT; upgrade to read it")
        return cls(folder, content)

    @property
    def build(self) -> str:
        """Tells apart two makings of one key, as from other raw data or on a GPU."""
        return digest(self.content["files"])

    def damage(self, name: str) -> str | None:
        path, expected = self.folder / name, self.content["files"][name]
        if not path.is_file():
            return f"{path}: missing"
        if (size := path.stat().st_size) != expected["size"]:
            return f"{path}: has {size} bytes in place of {expected['size']}"
        if checksum(path) != expected["sha256"]:
            return f"{path}: damaged, as its checksum differs from the manifest's"
        return None

    def staleness(self, builds: dict[str, str]) -> str | None:
        """Whether something that this was made from now has other content.

        `builds` remembers what has been looked up, by the folder's usual path.
        """
        for name, build in self.content["lineage"].items():
            if name not in builds and Path(name, NAME).exists():
                builds[name] = Manifest.read(Path(name)).build
            if builds.get(name, build) != build:
                return f"{self.folder}: stale, as it was made from another build of {name}"
        return None
