"""Reading recordings: the time for a take, the memory for small but costly files, and refusals.

python -m benchmarks.recordings [--takes FILE...] [--noises FILE...]
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.enrolment import ffmpeg
from benchmarks.measure import cpu_clock, seconds
from protocat.errors import InputError
from protocat.media import decode
from protocat.media.clip import to_wav
from protocat.media.recording import Crop, Recording
from protocat.recognition.excerpts import read_word

X264 = "-c:v libx264 -preset ultrafast -threads 1"
COSTLY = {
    "odd-rate.flac": "sine=r=383999:d=3",
    "ten-minutes.mp3": "sine=r=8000:f=100:d=599 -b:a 8k",
    "eight-channels.flac": "anullsrc=r=192000:cl=7.1:d=60",
    "ten-minutes.mkv": f"color=s=32x32:r=0.1:d=590 {X264}",
    "deep-4k.mp4": f"color=s=4096x2304:d=0.8 {X264} -refs 16 -pix_fmt yuv422p10le",
    "8k.mp4": f"color=s=7680x4320:d=0.04 {X264}",
}
READ = """
import contextlib, sys, torch
from benchmarks.measure import peak_mb
from protocat.recognition.excerpts import Crop, InputError, read_word
with contextlib.suppress(InputError):
    read_word(sys.argv[1], Crop(), 13, None, None)
print(round(peak_mb()))
"""


def memory(folder: Path) -> None:
    for name, recipe in COSTLY.items():
        path = ffmpeg("-f", "lavfi", "-i", *recipe.split(), folder / name)
        peak = subprocess.check_output([sys.executable, "-c", READ, path], text=True).strip()
        print(f"{name}: {path.stat().st_size // 1000} kB takes {peak} MB, with torch loaded")


def speed(take: np.ndarray, folder: Path) -> None:
    (path := folder / "take.wav").write_bytes(to_wav(take))
    reading = seconds(lambda: Recording(path, Crop()).whole(), cpu_clock)
    in_all = seconds(lambda: read_word(path, Crop(), None, None, None), cpu_clock)
    print(f"a take: {1000 * reading:.1f} CPU-ms to read, {1000 * in_all:.1f} with the word found")


def has_speech(sound: np.ndarray) -> bool:
    try:
        read_word(np.rint(sound).clip(-32768, 32767).astype(np.int16), Crop(), None, None, None)
    except InputError:
        return False
    return True


def refusals(takes: list[np.ndarray], noises: dict[Path, np.ndarray]) -> None:
    rng, sounds = np.random.default_rng(0), list(noises.values())

    def noisy(take: np.ndarray) -> np.ndarray:
        noise = np.resize(sounds[rng.integers(len(sounds))], len(take))
        return take + noise * take.std() / max(noise.std(), 1) / 10**0.5

    changes: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "as recorded": lambda take: take,
        "peaking at -50 dB": lambda take: take * 100 / np.abs(take).max(),
    }
    for name, change in (changes | ({"with noise at 10 dB": noisy} if noises else {})).items():
        refused = sum(not has_speech(change(take.astype(float))) for take in takes)
        print(f"takes {name}: refused {refused} of {len(takes)}")
    for folder in sorted({path.parent for path in noises}):
        kind = [noise[:32_000] for path, noise in noises.items() if path.parent == folder]
        print(f"{folder.name}: took {sum(map(has_speech, kind))} of {len(kind)} for speech")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--takes", nargs="+", type=Path, default=[], help="one word in each")
    parser.add_argument("--noises", nargs="+", type=Path, default=[], help="a folder for each kind")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if takes := list(map(decode.whole_sound, arguments.takes)):
            speed(takes[0], Path(name))
            refusals(takes, {path: decode.whole_sound(path) for path in arguments.noises})
        memory(Path(name))


if __name__ == "__main__":
    main()
