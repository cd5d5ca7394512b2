"""Twenty phrases in pairs that differ in one word, spliced from GRID's words, with two takes each.

python -m benchmarks.phrases MODEL GRID [--seed N]

GRID holds s1/ and alignments/s1/. Each use of a word is cut from another sentence.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections import defaultdict
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np

from protocat.config import SAMPLE_RATE
from protocat.media.clip import to_wav
from protocat.media.decode import whole_sound

PAIRS, TAKES, QUERIES, ALIGN_RATE = 10, 2, 5, 25_000


def spoken_words(grid: Path) -> dict[str, list[tuple[Path, slice]]]:
    words = defaultdict(list)
    for video in sorted(grid.glob("s1/*")):
        lines = (grid / f"alignments/s1/{video.stem}.align").read_text().splitlines()
        for start, end, word in map(str.split, lines):
            if len(word) > 2 and word != "sil":  # letters and prepositions last only a few frames
                span = slice(*(int(time) * SAMPLE_RATE // ALIGN_RATE for time in (start, end)))
                words[word].append((video, span))
    return words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("grid", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, words = np.random.default_rng(options.seed), spoken_words(options.grid)
    sound_of, phrases, lengths = cache(whole_sound), [], []
    for _ in range(PAIRS):
        other, *phrase = rng.choice(sorted(words), rng.integers(6, 11), replace=False)
        phrases.append(" ".join(phrase))
        phrase[rng.integers(len(phrase))] = other
        phrases.append(" ".join(phrase))
    places = {word: cycle(rng.permutation(len(words[word]))) for word in words}

    def write(phrase: str, path: Path) -> Path:
        pieces = [
            sound_of(video)[span]
            for video, span in (words[w][next(places[w])] for w in phrase.split())
        ]
        lengths.append(sum(map(len, pieces)) / SAMPLE_RATE)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(to_wav(np.pad(np.concatenate(pieces), SAMPLE_RATE // 2)))
        return path

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model, said = shutil.copytree(options.model, scratch / "model"), phrases * QUERIES
        for number, phrase in enumerate(phrases * TAKES):
            write(phrase, scratch / "takes" / phrase / f"{number}.wav")
        queries = [write(phrase, scratch / f"{n}.wav") for n, phrase in enumerate(said)]
        subprocess.run(["protocat", "enroll", model, "--folder", scratch / "takes"], check=True)
        output = subprocess.check_output(["protocat", "predict", model, *queries, "--json"])
    answers = [json.loads(line)["word"] for line in output.splitlines()]
    right = sum(answer == phrase for answer, phrase in zip(answers, said, strict=True))
    print(f"{right} of {len(said)} right, in phrases of {min(lengths):.1f} to {max(lengths):.1f} s")


if __name__ == "__main__":
    main()
