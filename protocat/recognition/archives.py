"""A user's faces and voices on disk: private, checked by a hash, and only ever replaced whole."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from protocat.errors import InputError
from protocat.files import replacing

Arrays = dict[str, np.ndarray]
SEALED_FORMAT = 1


def content_hash(listing: str, arrays: Arrays) -> str:
    total = hashlib.sha256(listing.encode())
    for name in sorted(arrays):
        total.update(name.encode() + arrays[name].tobytes())
    return total.hexdigest()


def read(path: Path, format: int, remedy: str, key: str = "about") -> tuple[str, Arrays]:
    """Its arrays, and the text that is under `key` in its header."""
    try:
        # safetensors calls every file that it cannot open missing, so open it here first.
        with path.open("rb"), safe_open(path, "numpy") as file:
            header, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if int(header["format"]) > format:
            raise InputError(f"{path}: made by a newer Proto-CAT; upgrade to read it")
        intact = header["sha256"] == content_hash(header[key], arrays)
    except OSError as error:
        advice = f"; {remedy}" if isinstance(error, FileNotFoundError) else ""
        raise InputError(f"{path}: cannot be read ({error.strerror or error}){advice}") from None
    except (SafetensorError, KeyError, TypeError):
        intact = False
    if not intact:
        raise InputError(f"{path}: damaged; {remedy}")
    return header[key], arrays


def write(path: Path, format: int, text: str, arrays: Arrays, key: str = "about") -> None:
    arrays = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    header = {"format": str(format), key: text, "sha256": content_hash(text, arrays)}
    with replacing(path, private=True) as scratch:
        scratch.write_bytes(save(arrays, header))


@dataclass(frozen=True)
class Sealed:
    """Arrays that never change, and so go by their hash. From a file, they load when first used."""

    hash: str
    names: list[str]
    source: Arrays | Path  # they themselves, or the folder of their file
    remedy: str = ""  # if that is damaged

    @classmethod
    def of(cls, arrays: Arrays) -> "Sealed":
        return cls(content_hash("", arrays)[:32], list(arrays), arrays)

    @cached_property
    def file(self) -> str:
        return f"{self.hash}.safetensors"

    @cached_property
    def arrays(self) -> Arrays:
        if isinstance(self.source, Path):
            return read(self.source / self.file, SEALED_FORMAT, self.remedy)[1]
        return self.source

    def write(self, folder: Path) -> None:
        write(folder / self.file, SEALED_FORMAT, "", self.arrays)
