"""A model as a folder: model.json, and a safetensors file for each modality."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from protocat.config import STREAMS, EncoderConfig
from protocat.data.inputs import batch
from protocat.devices import best_device, quick_products
from protocat.encoders import for_inference
from protocat.errors import InputError
from protocat.files import checksum
from protocat.media.clip import Clip, cut, first_frame
from protocat.methods.base import Episodes
from protocat.model import Architecture, Model
from protocat.recognition import phrases
from protocat.recognition.calibration import Calibration
from protocat.recognition.lips import READER
from protocat.recognition.migration import from_format_1, method_of
from protocat.recognition.own_code import inside, own_files, require_trust
from protocat.recognition.phrases import Heard, Span
from protocat.weights import read_weights

if TYPE_CHECKING:
    from protocat.recognition.lips.reader import LipReader

FORMAT = 4  # gives "unknown" a probability, and may hear phrases
CARD = "model.json"
Embedded = dict[str, Tensor]  # [clips, T, d] for each stream


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder, self.card = folder, read_card(folder)
        self.frames: int = self.card["frames"]
        self.hears_phrases: bool = self.card.get("hears_phrases", False)
        self.learns_lips = self.hears_phrases and list(self.card["heads"]) == ["audio"]
        self.lips = self.stored_lips() if self.learns_lips else None
        if self.lips:
            head = self.card["heads"]["audio"] | {"sha256": self.lips.id}
            self.card["heads"] |= {"video": head, "audio-visual": head}
        self.model = cache(self.load)

    def stored_lips(self) -> "LipReader | None":
        """Lips that other weights for sound have taught are of no use, until learnt again."""
        if not (path := self.folder / READER).exists():
            return None
        from protocat.recognition.lips.reader import LipReader

        lips = LipReader(path)
        return lips if lips.learnt.teacher == self.card["heads"]["audio"]["sha256"] else None

    def load(self, modality: str) -> Any:
        """A `LoadedModel`, or for lips that were learnt a `LipModel`, which scores as one does."""
        if self.lips and modality != "audio":
            return self.lips.model(self.model("audio"), modality)
        return LoadedModel(self, modality)

    def templates(self, heard: Heard) -> Embedded:
        """A take's embeddings, as "MODALITY/STREAM", for each modality that it can serve."""
        if self.lips:
            return self.lips.model(self.model("audio"), "video").templates(heard)
        usable = [m for m in self.card["heads"] if set(STREAMS[m]) <= set(heard.clip.streams)]
        return {f"{m}/{s}": x for m in usable for s, x in self.model(m).embed([heard]).items()}

    def architecture(self, modality: str) -> Architecture:
        folder, method = self.folder, method_of(self.card)
        configs = {s: EncoderConfig(**values) for s, values in self.card["encoders"].items()}
        require_trust(folder, own_files([method["path"], *(c.model for c in configs.values())]))
        return Architecture(
            len(self.card["words"]),
            self.frames,
            {
                s: replace(configs[s], model=inside(folder, configs[s].model))
                for s in STREAMS[modality]
            },
            inside(folder, method["path"]),
            method["options"],
            method["both_depths"],
        )

    def heard(self, recording: Clip, centre: float, speech: Span | None) -> Heard:
        """What the model takes in of the `speech`, or else of one word at `centre` seconds."""
        if not self.hears_phrases:
            return Heard(self.window(recording, centre))
        if speech is None:
            return phrases.word_in_sentence(recording, centre)
        return phrases.utterance(recording, speech)

    def window(self, recording: Clip, centre: float) -> Clip:
        """The clip around `centre` seconds, cut as the training clips were."""
        first = first_frame(centre, self.frames, recording.frames)
        return self.window_from(recording, first)

    def window_from(self, recording: Clip, first: int) -> Clip:
        sound = self.card["sound"]
        audio = recording.window(first + sound["first_frame"], sound["frames"]).audio
        padded = None if audio is None else cut(audio, 0, sound["samples"])
        return Clip(recording.window(first, self.frames).video, padded)


def read_card(folder: Path) -> dict[str, Any]:
    try:
        card = json.loads((folder / CARD).read_bytes())
        newer = card["format"] > FORMAT
    except OSError as error:
        raise InputError(
            f"{folder}: not a model, as {CARD} cannot be read ({error.strerror})"
        ) from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / CARD}: damaged; copy the model again") from None
    if newer:
        raise InputError(f"{folder}: made by a newer Proto-CAT; upgrade to read it")
    return card


class LoadedModel:
    """One modality's model, ready to embed clips and give calibrated probabilities."""

    def __init__(self, bundle: Bundle, modality: str) -> None:
        card, head = bundle.card, bundle.card["heads"][modality]
        path, self.device = bundle.folder / f"{modality}.safetensors", best_device()
        if not path.is_file() or checksum(path) != head["sha256"]:
            raise InputError(f"{path}: missing or damaged; copy it from the pipeline's model again")
        self.streams, self.calibration = (
            STREAMS[modality],
            Calibration.from_json(head["calibration"]),
        )
        model, weights = (
            Model(bundle.architecture(modality), head["temperature"]),
            read_weights(path),
        )
        model.load_state_dict(from_format_1(weights, model) if card["format"] == 1 else weights)
        self.encoders = {
            stream: for_inference(model.embedder(stream)).to(self.device) for stream in self.streams
        }
        self.method = model.head.to(self.device).eval()
        with torch.no_grad():
            self.prepared = self.method.prepare()

    @torch.no_grad()
    @quick_products()
    def embed(self, clips: Sequence[Clip | Heard]) -> Embedded:
        """The clips must be of one length."""
        heard = [clip if isinstance(clip, Heard) else Heard(clip) for clip in clips]
        inputs = {s: batch(s, [h.clip.streams[s] for h in heard]) for s in self.streams}
        outputs = {s: self.encoders[s](x.to(self.device)) for s, x in inputs.items()}
        return stacked(
            [{s: h.taken(outputs[s][n : n + 1]) for s in outputs} for n, h in enumerate(heard)]
        )

    @torch.no_grad()
    def logits(self, query: Embedded, support: Embedded, labels: Tensor) -> Tensor:
        """[queries, base and new words], given each support clip's word as a number from 0."""
        episodes = {}
        for stream, values in query.items():
            values = values.to(self.device)
            takes = support.get(stream, values[:0]).to(self.device)
            episodes[stream] = Episodes(takes[None], labels.to(self.device), values[None])
        return self.method(episodes, self.prepared)[0].cpu()


def stacked(clips: list[Embedded]) -> Embedded:
    """Single clips as a batch, in which the shorter ones end in zeros."""
    return {
        stream: pad_sequence([clip[stream][0] for clip in clips], batch_first=True).float()
        for stream in (clips[0] if clips else ())
    }
