"""The registry of encoders, and the way from a registry's name to its class.

It names classes without importing them, so that planning needs no torch.
"""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from protocat.config import EncoderConfig
from protocat.errors import InputError

# Front ends, as "module:Class" in protocat.encoders, by name and then by stream.
ENCODERS = {
    "resnet": {"audio": "frontends:AudioFrontend", "video": "frontends:VideoFrontend"},
    "lips": {"video": "lips:LipFrontend"},
}
# Those for the hub's models of sound, by the `model_type` in their config.json.
HUB_FAMILIES = {"whisper": "whisper:Whisper"} | dict.fromkeys(
    ("wav2vec2", "hubert", "wavlm", "data2vec-audio", "unispeech-sat"), "wav2vec2:Wav2Vec2"
)
PINNED = {
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    "facebook/wav2vec2-base-960h": "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
}


def frontend_path(stream: str, config: EncoderConfig) -> str:
    if own_file(config.model):
        return config.model
    path = HUB_FAMILIES.get(config.hub.get("model_type", ""))
    if not (path := path or ENCODERS.get(config.model, {}).get(stream)):
        raise InputError(f"{stream}.model: no encoder of {stream} is named {config.model!r}")
    return path


def own_file(path: str) -> str | None:
    """A user's class is named as "folder/name.py:Class", and ours as "module:Class"."""
    file, colon, _ = path.rpartition(":")
    return file if colon and file.endswith(".py") else None


def module_of(path: str, package: str) -> str:
    return own_file(path) or f"{package}.{path.partition(':')[0]}"


def load_class(path: str, package: str) -> Any:
    file, name = own_file(path), path.rpartition(":")[2]
    return getattr(run_file(Path(file)) if file else import_module(module_of(path, package)), name)


def run_file(file: Path) -> ModuleType:
    """From its source, and never from compiled code beside it, which nobody has read."""
    source = file.read_bytes()
    name = f"protocat_own_{hash((file.absolute(), source)):x}"
    if name not in sys.modules:
        sys.modules[name] = module = ModuleType(name)  # dataclasses look their module up
        module.__file__ = str(file)
        try:
            exec(compile(source, file, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
