"""Lips learnt from the talk of GRID's speaker 1, and tried on 25 words in other sentences.

python -m benchmarks.lips GRID VOICES WORK [--minutes 10] [--part val] [--noise] [--cut-words]

GRID holds s1/ and alignments/s1/, and VOICES read-speech/ and noise/. WORK keeps crops and models.
"""

import argparse
import json
import random
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.enrolment import ffmpeg
from benchmarks.measure import cpu_clock
from protocat.config import FRAME_RATE, SAMPLES_PER_FRAME, STREAMS
from protocat.data.conditions import TALKERS, standardised
from protocat.errors import InputError
from protocat.media.clip import Clip, to_int16
from protocat.media.decode import whole_sound
from protocat.media.recording import Crop, Recording
from protocat.recognition import Recogniser
from protocat.recognition.bundle import stacked
from protocat.recognition.classifier import Scorer

WORDS = (
    "bin lay place set blue green red white again now please soon zero one two three four five six "
    "seven eight nine at by with"
).split()
PARTS = {"talk": slice(600), "val": slice(600, 750), "test": slice(750, None)}
SENTENCES_A_MINUTE, QUERIES, DRAWS = 20, 16, 8  # the last two for each word
NOISES = [("babble", 15), ("babble", 0), ("babble", -5), ("noise", 5), ("noise", -5)]
ANOTHER_DAY = "lutyuv=y=16+(val-16)*0.55,rotate=12*PI/180,scale=270:216"


class Said(NamedTuple):
    file: Path
    word: str
    start: float  # frames
    end: float

    @property
    def at(self) -> float:
        return (self.start + self.end) / 2 / FRAME_RATE


def sentences(grid: Path, part: str) -> list[Path]:
    files = sorted(file for file in (grid / "s1").iterdir() if file.stem != "pbio7a")  # smeared
    random.Random(0).shuffle(files)
    return files[PARTS[part]]


def words_in(file: Path) -> list[Said]:
    lines = (file.parents[1] / f"alignments/s1/{file.stem}.align").read_text().splitlines()
    spans = [Said(file, w, int(a) / 1000, int(b) / 1000) for a, b, w in map(str.split, lines)]
    return [said for said in spans if said.word in WORDS]


@cache
def cropped(file: Path, work: Path, filters: str | None = None) -> Clip:
    kept = work / ("altered" if filters else "crops") / f"{file.stem}.npz"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        source = kept.with_suffix(".mp4") if filters else file
        if filters:
            ffmpeg("-i", file, "-vf", filters, "-crf", 26, "-c:a", "copy", source)
        np.savez(kept, **Recording(source, Crop(), live=False).whole().streams)
    with np.load(kept) as arrays:
        return Clip(arrays["video"], arrays["audio"])


def without_words(file: Path, work: Path) -> Clip:
    """What is left is the pauses, the letter, and the word "in"."""
    clip = cropped(file, work)
    kept = np.ones(clip.frames, bool)
    for said in words_in(file):
        kept[round(said.start) : round(said.end)] = False
    return Clip(clip.streams["video"][kept], clip.streams["audio"][kept.repeat(SAMPLES_PER_FRAME)])


def learn(model: Path, talk: list[Path], work: Path, cut_words: bool) -> None:
    recogniser, started = Recogniser.new(model), cpu_clock()
    if cut_words:
        print(recogniser.learn_lips([without_words(file, work) for file in talk]))
        return
    subprocess.run(["protocat", "learn-lips", model, *talk], check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"{cpu_clock() - started:.0f} CPU-seconds, and {peak:.2f} GB")


def noise_maker(voices: Path, part: str, kind: str, decibels: int) -> Callable[[Clip, Said], Clip]:
    """The ratio is to the level of the speech, and not of the recording with its pauses."""
    is_test, rng, sound_of = part == "test", np.random.default_rng(0), cache(whole_sound)
    if kind == "babble":
        files = sorted((voices / "read-speech").glob("*.opus"))
        files = [file for file in files if int(file.name.split("-")[0]) % 2 == is_test][:40]
    else:
        files = sorted(voices.glob(f"noise/*/{'3' if is_test else '[12]'}-*"))

    def noisy(clip: Clip, said: Said) -> Clip:
        voice, spoken = clip.streams["audio"], words_in(said.file)
        first, last = (int(n * SAMPLES_PER_FRAME) for n in (spoken[0].start, spoken[-1].end))
        sources = map(sound_of, rng.choice(files, TALKERS if kind == "babble" else 1))
        noise = sum(
            np.resize(np.roll(standardised(s), rng.integers(len(s))), len(voice)) for s in sources
        )
        gain = (
            voice[first:last].std()
            * 10 ** (-decibels / 20)
            / (TALKERS**0.5 if kind == "babble" else 1)
        )
        mixture = voice + gain * noise
        return Clip(clip.video, to_int16(mixture / max(np.abs(mixture).max(), 32768)))

    return noisy


class Trials:
    """Each take and query goes through the recogniser once, and then serves every draw."""

    def __init__(self, model: Path, files: list[Path], work: Path) -> None:
        self.model, self.work, rng = Recogniser(model), work, random.Random(0)
        spoken = [said for file in files for said in words_in(file)]

        def drawn(some: list[Said], count: int) -> list[list[Said]]:
            pools = ([said for said in some if said.word == word] for word in WORDS)
            return [rng.sample(pool, min(count, len(pool))) for pool in pools]

        teaching = set(files[: len(files) // 3])  # so that no query shares a sentence with a take
        takes = drawn([said for said in spoken if said.file in teaching], DRAWS)
        self.draws = [[pool[n % len(pool)] for pool in takes] for n in range(DRAWS)]
        queries = drawn([said for said in spoken if said.file not in teaching], QUERIES)
        self.queries = [said for pool in queries for said in pool]
        self.truth = np.array([WORDS.index(said.word) for said in self.queries])
        self.take = cache(self.read_take)

    def read_take(self, said: Said, only: str | None):
        return self.model.reader.read_take(
            said.word, cropped(said.file, self.work), said.at, only, False
        )[0]

    def embedded(self, modality: str, clip_of: Callable[[Said], Clip]) -> dict[str, torch.Tensor]:
        """A query that is refused, or that loses a stream, is left as zeros."""
        rows, bundle = {}, self.model.bundle
        for row, said in enumerate(self.queries):
            try:
                found = self.model.reader.excerpt(
                    clip_of(said).only(STREAMS[modality]), said.at, None, False
                )
            except InputError:
                continue
            if set(found.clip.streams) == set(STREAMS[modality]):
                heard = bundle.heard(found.clip, found.centre, found.speech)
                rows[row] = bundle.model(modality).embed([heard])
        blank = {name: torch.zeros_like(x) for name, x in next(iter(rows.values())).items()}
        return stacked([rows.get(row, blank) for row in range(len(self.queries))])

    def scores(self, modality: str, queries: dict, only: Callable[[int], str | None]) -> np.ndarray:
        """[draws, queries, words]. `only` gives the stream in which each word is enrolled."""
        queries = {"audio": queries["audio"]} if modality == "audio" else queries
        found = []
        for draw in self.draws:
            takes = [self.take(said, only(n)) for n, said in enumerate(draw)]
            scorer = Scorer(self.model.bundle, takes, modality)
            found.append(scorer.probabilities(queries, WORDS, False, in_sentence=True))
        return np.stack(found)

    def summary(self, *arguments) -> str:
        """Percent right, with each word counting alike, and right without being "unknown"."""
        scores = self.scores(*arguments)
        right = (scores.argmax(axis=-1) == self.truth) & np.isfinite(scores).all(axis=-1)
        weights = 1 / np.bincount(self.truth)[self.truth] / len(WORDS)
        sure = right & (
            scores.max(axis=-1) >= self.model.bundle.model("audio").calibration.threshold
        )
        return "{:.1f} ({:.1f})".format(*(100 * x.mean(axis=0) @ weights for x in (right, sure)))

    def false_accepts(self, modality: str, queries: dict) -> float:
        """Percent of the other words that get an answer, when every second word is enrolled."""
        accepted = []
        for draw in self.draws:
            scorer = Scorer(self.model.bundle, [self.take(s, None) for s in draw[::2]], modality)
            best = scorer.probabilities(queries, WORDS[::2], False, in_sentence=True).max(axis=1)
            accepted.append(best[self.truth % 2 == 1] >= scorer.model.calibration.threshold)
        return 100 * np.mean(accepted)


def through_commands(model: Path, trials: Trials, scores: np.ndarray) -> str:
    """Every fourth query of the first draw, from the files, beside its `scores` above."""
    rows = range(0, len(trials.queries), 4)
    asked = [trials.queries[row] for row in rows]
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(model, Path(scratch, "model"))
        recogniser = Recogniser(copy)
        for said in trials.draws[0]:
            recogniser.enroll(said.word, said.file, said.at)
        arguments = [*(said.file for said in asked), *(f"--at={said.at}" for said in asked)]
        output = subprocess.check_output(
            ["protocat", "predict", copy, "--json", "--only=video", *arguments]
        )
    theirs = np.array([WORDS.index(json.loads(line)["top"][0][0]) for line in output.splitlines()])
    right = [(x == trials.truth[rows]).sum() for x in (theirs, scores[0, rows].argmax(axis=1))]
    return f"`protocat predict` names {right[0]} of {len(rows)}, and the above {right[1]}"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("grid", "voices", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--part", choices=["val", "test"], default="val")
    for name in ("--noise", "--another-day", "--cut-words", "--commands"):
        parser.add_argument(name, action="store_true")
    given = parser.parse_args()
    work, model = given.work, given.work / f"{given.minutes}-minutes{'-cut' * given.cut_words}"
    if not model.exists():
        talk = sentences(given.grid, "talk")[: given.minutes * SENTENCES_A_MINUTE]
        learn(model, talk, work, given.cut_words)
    trials = Trials(model, sentences(given.grid, given.part), work)
    enrolments = {
        "both": lambda word: None,
        "sound": lambda word: "audio",
        "lips": lambda word: "video",
        "each in turn": lambda word: (None, "audio", "video")[word % 3],
    }
    lips, both = trials.embedded("video", lambda said: cropped(said.file, work)), enrolments["both"]
    print(f"{len(trials.queries)} queries. Percent right (and sure enough to answer).")
    for name, only in enrolments.items():
        print(f"lips alone, enrolled by {name}:", trials.summary("video", lips, only), flush=True)
    print(f"lips alone accept {trials.false_accepts('video', lips):.1f}% of words not enrolled")
    if given.commands:
        print(through_commands(model, trials, trials.scores("video", lips, both)), flush=True)
    if given.another_day:
        altered = trials.embedded("video", lambda said: cropped(said.file, work, ANOTHER_DAY))
        print("lips alone, as on another day:", trials.summary("video", altered, both), flush=True)
    if given.noise:
        alterations = {"clean": lambda clip, said: clip}
        alterations |= {
            f"{k} {d} dB": noise_maker(given.voices, given.part, k, d) for k, d in NOISES
        }
        for name, alter in alterations.items():
            queries = trials.embedded(
                "audio-visual", lambda said, alter=alter: alter(cropped(said.file, work), said)
            )
            figures = [trials.summary(m, queries, both) for m in ("audio", "audio-visual")]
            print("{}: sound {}, both {}".format(name, *figures), flush=True)
            if name == "clean":
                shares = [trials.false_accepts("audio", {"audio": queries["audio"]})]
                shares.append(trials.false_accepts("audio-visual", queries))
                print("of words not enrolled, they accept {:.1f}% and {:.1f}%".format(*shares))


if __name__ == "__main__":
    main()
