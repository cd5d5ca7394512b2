"""A starter model on real voices, beside two peers.

python -m benchmarks.voices MODEL VOICES [--part val] [--peers]

VOICES holds speech-commands/WORD/ (the test set of Speech Commands v0.02), arabic-commands/WORD/
and noise/KIND/ (ESC-10). Each clip is embedded once, and every draw of takes is scored by the
recogniser's own classifier. One draw also goes through the commands, and must agree.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from benchmarks import peers
from protocat.config import SAMPLE_RATE
from protocat.errors import InputError
from protocat.media.clip import cut, to_int16
from protocat.media.decode import whole_sound
from protocat.recognition import Recogniser
from protocat.recognition.bundle import stacked
from protocat.recognition.classifier import Scorer

COMMANDS = "down go left no off on right stop up yes".split()
# The held-out words and speakers of the `arabic` corpus, which the starter shares.
ARABIC = {
    "val": ("close nine record rotate stop three", {2, 7, 8, 12, 21, 25}),
    "test": ("direction down enter forward ok one right seven start yes", {5, 13, 15, 19, 29}),
}
MOST_CLIPS, DRAWS, NOISE_DECIBELS = 80, 30, 10  # the first of each English word


@dataclass(frozen=True)
class Said:
    path: Path
    word: str
    speaker: str
    noise: Path | None = None


@cache
def sound_of(clip: Said) -> np.ndarray:
    sound = cut(whole_sound(clip.path), 0, SAMPLE_RATE)
    if clip.noise is None:
        return sound
    seconds = cut(whole_sound(clip.noise), 0, 5 * SAMPLE_RATE).reshape(5, -1)
    noise = seconds[seconds.std(axis=1).argmax()]  # much of a bark's file is silence
    mixture = sound + noise * (sound.std() / noise.std() * 10 ** (-NOISE_DECIBELS / 20))
    return to_int16(mixture / max(np.abs(mixture).max(), 32768))


class Ours:
    name = "protocat"

    def __init__(self, model: Path) -> None:
        self.model, self.example = Recogniser(model), cache(self.read)
        self.threshold = self.model.bundle.model("audio").calibration.threshold

    def read(self, clip: Said):
        try:
            source = sound_of(clip) if clip.noise else clip.path
            return self.model.reader.read_take(clip.word, source, None, None, False)[0]
        except InputError:  # no speech found, which counts as "unknown" and as wrong
            return None

    def scores(self, takes: list[Said], queries: list[Said], words: list[str]) -> list[np.ndarray]:
        scorer = Scorer(self.model.bundle, list(map(self.example, takes)), "audio")
        examples = list(map(self.example, queries))
        heard = [
            {"audio": torch.from_numpy(e.embeddings.arrays["audio/audio"])} for e in examples if e
        ]
        found = np.full((len(queries), len(words)), np.nan)
        found[[e is not None for e in examples]] = scorer.probabilities(
            stacked(heard), words, False
        )
        return [found]


class Peer:
    threshold = None

    def __init__(self, tool) -> None:
        self.tool, self.name = tool, tool.name
        self.embed = cache(lambda clip: tool.embed(sound_of(clip)))

    def scores(self, takes: list[Said], queries: list[Said], words: list[str]) -> list[np.ndarray]:
        """By the mean of a word's takes, and by the best. The better way is reported."""
        table = self.tool.likeness(*(np.stack(list(map(self.embed, c))) for c in (queries, takes)))
        by_word = table.reshape(len(queries), len(words), -1)
        return [by_word.mean(axis=-1), by_word.max(axis=-1)]


Draw = tuple[list[Said], list[Said]]  # takes, word by word, and queries


def draws(
    usable: Callable, clips: list[Said], words: list[str], ways: int, takes: int, own: bool
) -> Iterator[Draw]:
    """Queries are by the one speaker of the takes, or else by none of their speakers.

    A take that is not `usable` would be refused, and the user would record another.
    """
    rng = np.random.default_rng(0)
    speakers, found = sorted({clip.speaker for clip in clips}), 0
    while found < DRAWS:
        teachers = set(rng.choice(speakers, 1 if own else len(speakers) // 2, replace=False))
        pools = [
            [
                clip
                for clip in clips
                if clip.word == word and clip.speaker in teachers and usable(clip)
            ]
            for word in rng.choice(words, ways, replace=False)
        ]
        if min(map(len, pools)) >= takes + own:
            chosen = [pool[n] for pool in pools for n in rng.permutation(len(pool))[:takes]]
            yield chosen, [c for c in clips if (c.speaker in teachers) == own and c not in chosen]
            found += 1


def measure(system, some: list[Draw], noisy: Callable[[Said], Said] | None) -> dict[str, float]:
    """Percentages. In noise, thresholds stay where clean queries put them."""
    outcomes = defaultdict(list)
    for takes, queries in some:
        words = list(dict.fromkeys(take.word for take in takes))
        truth = np.array([words.index(q.word) if q.word in words else -1 for q in queries])
        for in_noise in {False, noisy is not None}:
            asked = list(map(noisy, queries)) if in_noise else queries
            for way, scores in enumerate(system.scores(takes, asked, words)):
                best = np.nan_to_num(scores.max(axis=1), nan=-np.inf)
                right = (scores.argmax(axis=1) == truth) & np.isfinite(best)
                outcomes[way, in_noise].append((best, right, truth >= 0))
    results = defaultdict(dict)
    for (way, in_noise), parts in sorted(outcomes.items()):
        best, right, known = map(np.concatenate, zip(*parts, strict=True))
        if not in_noise:
            limit = np.quantile(best[~known], 0.95, method="higher")
        figures = {"right": right[known], "at 5%": (right & (best > limit))[known]}
        if system.threshold is not None:
            accepted = best >= system.threshold
            figures |= {"default": (right & accepted)[known], "accepts": accepted[~known]}
        prefix = "noisy " if in_noise else ""
        results[way] |= {prefix + name: 100 * values.mean() for name, values in figures.items()}
    return max(results.values(), key=lambda figures: figures["right"] + figures["at 5%"])


def through_commands(model: Path, ours: Ours, draw: Draw) -> float:
    """The greatest difference between the commands' probabilities and those above."""
    takes, queries = draw[0], [query for query in draw[1] if ours.example(query)][::8]
    with tempfile.TemporaryDirectory() as scratch:
        copy, folder = shutil.copytree(model, Path(scratch, "model")), Path(scratch, "takes")
        for take in takes:
            (folder / take.word).mkdir(parents=True, exist_ok=True)
            shutil.copy(take.path, folder / take.word)
        subprocess.run(["protocat", "enroll", copy, "--folder", folder], check=True)
        output = subprocess.check_output(
            ["protocat", "predict", copy, "--json", *(query.path for query in queries)]
        )
    theirs = [json.loads(line)["probability"] for line in output.splitlines()]
    (scores,) = ours.scores(takes, queries, [take.word for take in takes])
    return np.abs(scores.max(axis=1) - theirs).max()


def english(voices: Path, part: str) -> tuple[list[Said], list[Said]]:
    """A sample of every word, and every command by the ten people who said the most."""
    clips = [Said(p, p.parent.name, p.name[:8]) for p in sorted(voices.glob("speech-commands/*/*"))]
    clips = [clip for clip in clips if (clip.speaker[0] in "0123") == (part == "val")]
    by_word, by_speaker = defaultdict(list), defaultdict(list)
    for number in np.random.default_rng(0).permutation(len(clips)):
        by_word[clips[number].word].append(clips[number])
        by_speaker[clips[number].speaker].append(clips[number])
    talkative = sorted(by_speaker.values(), key=len)[-10:]
    return [*chain(*(some[:MOST_CLIPS] for some in by_word.values()))], [*chain(*talkative)]


def arabic(voices: Path, part: str) -> tuple[list[Said], list[str]]:
    """Every round of the held-out words, and one round of the rest to be rejected."""
    words, speakers = ARABIC[part][0].split(), ARABIC[part][1]
    barred = ARABIC["test"][0].split() if part == "val" else []
    clips = [
        Said(path, path.parent.name, path.name[:8])
        for path in sorted(voices.glob("arabic-commands/*/*"))
        if int(path.name[:8]) in speakers and (path.parent.name in words or "NO_01" in path.name)
    ]
    return [clip for clip in clips if clip.word not in barred], words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("voices", type=Path)
    parser.add_argument("--part", choices=["val", "test"], default="test")
    parser.add_argument("--peers", action="store_true")
    options = parser.parse_args()
    folds = "3" if options.part == "test" else "12"
    noises = sorted(options.voices.glob(f"noise/*/[{folds}]*"))

    @cache
    def noisy(clip: Said) -> Said:
        return replace(
            clip, noise=noises[sum(clip.path.name.encode() + clip.word.encode()) % len(noises)]
        )

    systems = [ours := Ours(options.model)]
    if options.peers:
        systems += [Peer(peers.LocalWake()), Peer(peers.EfficientWordNet())]
    (many, talkative), (said, words) = (
        read(options.voices, options.part) for read in (english, arabic)
    )
    cases = {
        "English, 10 words, 1 take of a stranger": (many, COMMANDS, 10, 1, False, noisy),
        "English, 10 words, 10 takes of strangers": (many, COMMANDS, 10, 10, False, None),
        "English, 1 word, 1 take of a stranger": (many, COMMANDS, 1, 1, False, None),
        "English, 5 words, 3 takes of one's own": (talkative, COMMANDS, 5, 3, True, None),
        "Arabic, 1 take of a stranger": (said, words, len(words), 1, False, noisy),
        "Arabic, 1 take of one's own": (said, words, len(words), 1, True, None),
        "Arabic, 3 takes of one's own": (said, words, len(words), 3, True, noisy),
    }
    for name, (clips, *shape, noise) in cases.items():
        print(name)
        some = list(draws(ours.example, clips, *shape))
        for system in systems:
            figures = measure(system, some, noise)
            listed = ", ".join(f"{kind} {value:.1f}" for kind, value in figures.items())
            print(f"  {system.name}: {listed}", flush=True)
    first = next(draws(ours.example, many, COMMANDS, 10, 1, False))
    print(f"The commands differ by at most {through_commands(options.model, ours, first):.3f}")


if __name__ == "__main__":
    main()
