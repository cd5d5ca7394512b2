"""A user's faces and voices on disk: private, checked by a hash, and only ever replaced whole."""

import hashlib
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from protocat.errors import InputError
from protocat.files import replacing

Arrays = dict[str, np.ndarray]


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
        raise InputError(f"{path}: cannot be read ({error.strerror or error})") from None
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
