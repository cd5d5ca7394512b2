"""Finding a hub encoder's files at planning: in a folder, in the cache, or else by download."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pipeline_steps.store.hashing import fingerprint
from protocat.config import EncoderConfig
from protocat.errors import InputError
from protocat.hub_files import cached, from_hub
from protocat.registry import HUB_FAMILIES, PINNED

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
WEIGHTS = ("model.safetensors", "pytorch_model.bin")
FOLDER = "folder"  # stands for a folder's path, which is no part of a key
USE_FOLDER = "set `audio: {model: FOLDER}`"
# Entries of config.json that shape no encoder.
IRRELEVANT = (
    "token",
    "label",
    "forced",
    "decoder",
    "version",
    "dtype",
    "architectures",
    "auto_map",
)
Finder = Callable[[str], Path | None]


def in_folder(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).is_file() else None


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{path}: damaged; download it again") from None


def required(find: Finder, model: str, *names: str) -> Path:
    if path := next(filter(None, map(find, names)), None):
        return path
    raise InputError(f"audio.model: {model} has no {' or '.join(names)}")


def architecture(find: Finder, model: str) -> dict[str, Any]:
    """What it takes to build the network, so that no step or bundle needs the hub for that."""
    values = read_json(required(find, model, CONFIG))
    if (kind := values.get("model_type")) not in HUB_FAMILIES:
        raise InputError(
            f"audio.model: {model} is of the type {kind!r}, and these can be used: "
            f"{', '.join(HUB_FAMILIES)}. Wrap another in a file under encoders/."
        )
    if kind == "whisper":
        values["hidden_size"] = values.get("d_model")
        values["num_hidden_layers"] = values.get("encoder_layers")
    elif preprocessor := find(PREPROCESSOR):
        values["do_normalize"] = read_json(preprocessor).get("do_normalize", True)
    if not (values.get("hidden_size") and values.get("num_hidden_layers")):
        raise InputError(f"audio.model: {model}'s {CONFIG} lacks its width or number of layers")
    return {
        name: value
        for name, value in values.items()
        if not name.startswith("_") and not any(part in name for part in IRRELEVANT)
    }


def layers_of(config: EncoderConfig, hub: dict[str, Any]) -> tuple[int, ...]:
    """Words are best told apart in Whisper's last layer, and in the middle of the others."""
    count = hub["num_hidden_layers"]
    if not all(1 <= layer <= count for layer in config.hub_layers):
        raise InputError(f"audio.hub_layers: {config.model} has layers 1 to {count}")
    usual = count if hub["model_type"] == "whisper" else (count + 1) // 2
    return tuple(sorted(set(config.hub_layers))) or (usual,)


def resolve(config: EncoderConfig, record: bool) -> tuple[EncoderConfig, Path | None]:
    """The config with all that its key needs, and the file of weights.

    Without `record`, as in a dry run, weights are not downloaded.
    """
    model, folder = config.model, Path(config.model).expanduser()
    weights: Path | None
    if folder.is_dir():
        find: Finder = partial(in_folder, folder)
        hub, weights = architecture(find, model), required(find, model, *WEIGHTS)
        model, revision = FOLDER, fingerprint(folder, [weights], record)
    else:
        find = partial(from_hub, model, config.revision or PINNED.get(model), use=USE_FOLDER)
        revision = required(find, model, CONFIG).parent.name  # the cache names it by its commit
        find = partial(from_hub, model, revision, use=USE_FOLDER)
        hub = architecture(find, model)
        at_hand = [name for name in WEIGHTS if isinstance(cached(model, revision, name), str)]
        weights = required(find, model, *(at_hand or WEIGHTS)) if record or at_hand else None
    changes = {"model": model, "revision": revision, "hub_layers": layers_of(config, hub)}
    return replace(config, **changes, hub=hub, pretrained=True), weights  # type: ignore[arg-type]
