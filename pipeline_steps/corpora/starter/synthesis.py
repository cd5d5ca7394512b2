"""Common words from Whisper's vocabulary, said by Piper's voices."""

import json
import random
import re
import shutil
from importlib.util import find_spec
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from scipy.signal import resample_poly

from protocat.config import SAMPLE_RATE
from protocat.errors import InputError
from protocat.media.clip import to_int16, to_wav
from protocat.progress import tracked
from protocat.registry import PINNED

VOCABULARY = "openai/whisper-tiny"
PIPER, PIPER_REVISION = "rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413"
VOICES = {
    "cori": "en/en_GB/cori/high/en_GB-cori-high.onnx",
    "john": "en/en_US/john/medium/en_US-john-medium.onnx",
    "ljspeech": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
}
COMMONEST = 6000
STRESS = "\N{MODIFIER LETTER VERTICAL LINE}\N{MODIFIER LETTER LOW VERTICAL LINE}"
# The benchmarks' words: those of Speech Commands, the wake phrases and GRID.
HELD_OUT = """backward bed bird cat dog down eight five follow forward four go happy house learn
left marvin nine no off on one right seven sheila six stop three tree two up visual wow yes zero
computer jarvis smart mirror bin lay place set blue green red white again now please soon at by in
with""".split()


def load_voice(name: str) -> Any:
    from piper import PiperConfig, PiperVoice

    model, settings = (
        hf_hub_download(PIPER, VOICES[name] + suffix, revision=PIPER_REVISION)
        for suffix in ("", ".json")
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.set_seed(0)  # a voice draws its own random numbers
    session = onnxruntime.InferenceSession(model, options)
    return PiperVoice(session, PiperConfig.from_dict(json.loads(Path(settings).read_bytes())))


def choose_words(count: int) -> list[str]:
    """No two sound alike, and none sounds like a held-out word."""
    file = hf_hub_download(VOCABULARY, "vocab.json", revision=PINNED[VOCABULARY])
    numbers, voice = json.loads(Path(file).read_bytes()), load_voice("john")
    # A token's number is its rank, and this letter stands for the space before a word.
    words = [t[1:] for t in sorted(numbers, key=numbers.get) if re.fullmatch("Ġ[a-z]{3,8}", t)]

    def sound(word: str) -> str:
        return "".join(p for p in voice.phonemize(word)[0] if p not in STRESS)

    by_sound = {sound(word): word for word in reversed(words[:COMMONEST])}
    allowed = sorted(by_sound[key] for key in by_sound.keys() - set(map(sound, HELD_OUT)))
    return random.Random(0).sample(allowed, count)


def speak(task: tuple[str, list[str], Path]) -> None:
    from piper import SynthesisConfig

    name, words, folder = task
    voice, rng = load_voice(name), random.Random(name)
    for word in tracked(words, len(words), f"synthesising {name}"):
        pace = SynthesisConfig(length_scale=rng.uniform(0.95, 1.25))
        sound = np.concatenate([c.audio_float_array for c in voice.synthesize(f"{word}.", pace)])
        sound = resample_poly(sound, SAMPLE_RATE, voice.config.sample_rate)
        (folder / word).mkdir(parents=True, exist_ok=True)
        (folder / word / f"{name}.wav").write_bytes(to_wav(to_int16(0.9 * sound)))


def synthesise(count: int, folder: Path, processes: int) -> Path:
    """Write `folder`/WORD/VOICE.wav."""
    if not find_spec("piper"):
        raise InputError("the `starter` corpus needs Piper: install the `starter` extra")
    shutil.rmtree(folder, ignore_errors=True)
    words = choose_words(count)
    with Pool(processes) as pool:
        pool.map(speak, [(name, words, folder) for name in VOICES], chunksize=1)
    return folder
