"""The starter model: the pipeline's few fitted weights, joined to Whisper's from the hub.

`starter.safetensors` is a bundle in one file, less the weights that the hub has.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save

from protocat.config import EncoderConfig
from protocat.encoders import Encoder
from protocat.errors import InputError
from protocat.files import checksum, scratch_folder
from protocat.hub_files import from_hub
from protocat.recognition.bundle import CARD
from protocat.weights import Weights, read_weights

SHIPPED = Path(__file__).with_name("starter.safetensors")
HUB_PART, HUB_FILE, WEIGHTS = "encoders.audio.frontend.", "model.safetensors", "audio.safetensors"


def content_hash(weights: Weights) -> str:
    total = hashlib.sha256()
    for name in sorted(weights):
        total.update(weights[name].numpy().tobytes())
    return total.hexdigest()


def fitted_part(folder: Path, card: dict[str, Any]) -> bytes:
    """Of the bundle in `folder`, in the form that ships."""
    weights = read_weights(folder / WEIGHTS)
    fitted = {name: weights[name] for name in weights if not name.startswith(HUB_PART)}
    # What it has seen is a long list, of clips that no user's corpus holds.
    about = {"card": {name: card[name] for name in card if name != "seen"}}
    about["hub"] = content_hash(read_weights(folder / WEIGHTS, HUB_PART))  # type: ignore[assignment]
    return save(fitted, {"about": json.dumps(about)})


def hub_weights(config: EncoderConfig, frames: int, whisper: Path | None) -> tuple[Path, Weights]:
    if whisper is None:
        file = from_hub(config.model, config.revision, HUB_FILE, "add `--whisper FOLDER`")
    else:
        file = whisper / HUB_FILE
    if file is None or not file.is_file():
        raise InputError(f"{whisper or config.model}: has no {HUB_FILE}")
    frontend: Any = Encoder("audio", config, frames).frontend
    frontend.load(file)
    return file, frontend.state_dict()


def create(folder: Path, whisper: Path | None = None, fitted: Path = SHIPPED) -> None:
    """Write a new bundle, whole or not at all. `whisper` is a local copy of the hub's model."""
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder}: exists already; choose a new name, or an empty folder")
    with safe_open(fitted, "pt") as file:
        about = json.loads(file.metadata()["about"])
    card = about["card"]
    config = EncoderConfig(**card["encoders"]["audio"])
    source, frozen = hub_weights(config, card["frames"], whisper)
    if content_hash(frozen) != about["hub"]:
        raise InputError(f"{source}: is not {config.model} at revision {config.revision}")
    weights = read_weights(fitted) | {HUB_PART + name: value for name, value in frozen.items()}
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder) as scratch:
        (scratch / WEIGHTS).write_bytes(save(weights))
        card["heads"]["audio"]["sha256"] = checksum(scratch / WEIGHTS)
        (scratch / CARD).write_text(json.dumps(card, indent=1))
        for name in (WEIGHTS, CARD):  # the card comes last, as it makes the folder a model
            (scratch / name).replace(folder / name)
