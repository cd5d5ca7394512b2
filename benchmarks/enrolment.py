"""Enrolment through the command line, against the evaluator, after `preset=grid` has run.

python -m benchmarks.enrolment [--part val] [--others FOLDER in GRID's layout]
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import av
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe

from benchmarks.measure import cpu_clock, seconds
from pipeline_steps.corpora import grid
from pipeline_steps.graph.plan import Plan
from pipeline_steps.params import load
from pipeline_steps.store.features import Features
from pipeline_steps.store.manifest import Result
from pipeline_steps.store.places import RAW
from protocat.data.episodes import Draw
from protocat.evaluation.scoring import logits_of, outcome_of
from protocat.media.recording import Recording
from protocat.recognition import Recogniser

QUERIES = 30
Said = tuple[Path, float, str]  # a recording, a time and the word there


def protocat(*arguments: object) -> list[dict]:
    output = subprocess.check_output(["protocat", *map(str, arguments), "--json"], text=True)
    return list(map(json.loads, output.splitlines()))


def ffmpeg(*arguments: object) -> Path:
    subprocess.run([get_ffmpeg_exe(), "-nostdin", "-v", "error", *map(str, arguments)], check=True)
    return Path(str(arguments[-1]))


def predicted(model: Path, clips: list[Said]) -> tuple[np.ndarray, np.ndarray]:
    """Whether each best word is right, and its probability."""
    times = [f"--at={at}" for _, at, _ in clips]
    answers = protocat("predict", model, *(path for path, _, _ in clips), *times, "--threshold=0")
    right = [answer["word"] == word for answer, (_, _, word) in zip(answers, clips, strict=True)]
    return np.array(right), np.array([answer["probability"] for answer in answers])


def recognition(model: Path, features: Features, part: str) -> list[Path]:
    """Enrols five words, and returns held-out sentences that were not used for that."""
    corpus, labels, rng = features.split, features.split.labels(part), np.random.default_rng(0)
    columns = (corpus.column(part, name) for name in ("source", "start", "end", "word"))
    clips = [
        (RAW / "grid" / source, (start + end) / 2, str(word))
        for source, start, end, word in zip(*columns, strict=True)
    ]
    words = rng.permutation(np.unique(labels[labels >= corpus.base]))[:5]
    support = [rng.choice(np.flatnonzero(labels == word)) for word in words]
    for path, at, word in (clips[row] for row in support):
        protocat("enroll", model, word, path, "--at", at)
    spare = ~np.isin(corpus.column(part, "source"), corpus.column(part, "source")[support])

    def some(word: int, count: int) -> list[int]:
        return list(rng.permutation(np.flatnonzero(spare & (labels == word)))[:count])

    novel = [row for word in words for row in some(word, QUERIES)]
    base = [row for word in range(corpus.base) for row in some(word, 4)]
    unknown = [
        row
        for word in np.setdiff1d(labels[labels >= corpus.base], words)
        for row in some(word, QUERIES)
    ]
    right, chances = predicted(model, [clips[row] for row in novel + base])
    new, old = 100 * right[: len(novel)].mean(), 100 * right[len(novel) :].mean()
    print(f"enrolled {[corpus.words[word] for word in words]}; {len(novel)} + {len(base)} queries")
    print(
        f"command line: base {old:.1f}, novel {new:.1f}, H-mean {2 * old * new / (old + new):.1f}"
    )

    targets = [corpus.base + list(words).index(labels[row]) for row in novel] + list(labels[base])
    draw = Draw(*(np.array([values]) for values in (words, support, novel + base, targets)))
    logits = logits_of(
        features.trained("audio-visual").head, draw, features.part(part, "audio-visual").streams
    )
    print(
        "evaluator:",
        {name: round(value, 1) for name, value in outcome_of(logits, draw).means().items()},
    )

    threshold = Recogniser(model).bundle.model("audio-visual").calibration.threshold
    accepted = predicted(model, [clips[row] for row in unknown])[1] >= threshold
    print(
        f"threshold {threshold:.3f}: accepts {accepted.mean():.0%} of {len(unknown)} unknown words"
    )
    print(f"  and rejects {np.mean(chances[right] < threshold):.0%} of right answers")
    return list(rng.permutation(sorted({clips[row][0] for row in np.flatnonzero(spare)})))


def words_in(root: Path, video: Path) -> list[Said]:
    spoken = grid.spoken_words(root / "alignments" / video.parent.name / f"{video.stem}.align")
    return [(video, (start + end) / 2, word) for word, start, end in spoken]


def other_speakers(model: Path, root: Path) -> None:
    recogniser = Recogniser(model)
    clips = [
        said
        for path in sorted(root.glob("s*/*"))
        if path.parent.name != "s1"
        for said in words_in(root, path)
    ]
    for kind, known in (
        ("base", recogniser.bundle.card["words"]),
        ("enrolled", recogniser.words()),
    ):
        right, _ = predicted(model, [said for said in clips if said[2] in known])
        print(f"other speakers, {kind} words: {right.sum()} of {len(right)} right")


def speed(model: Path, sentence: Path, scratch: Path) -> None:
    recogniser = Recogniser(model)
    print(f"--help: {seconds(lambda: subprocess.check_output(['protocat', '--help'])):.2f} s")
    print(f"predict from the shell: {seconds(lambda: protocat('predict', model, sentence)):.2f} s")
    print(f"predict in a process: {seconds(lambda: recogniser.predict(sentence)):.2f} s")
    grain = "scale=1350:1080,pad=1920:1080:285,noise=alls=6:allf=t,fps=30"
    large = ffmpeg("-i", sentence, "-vf", grain, "-b:v", "8M", "-ar", 48_000, scratch / "1080p.mp4")

    def decode_only() -> None:
        with av.open(large) as container:
            container.streams.video[0].codec_context.thread_count = 1
            sum(1 for _ in container.decode())

    ours = seconds(lambda: Recording(large, recogniser.crop).whole(), cpu_clock)
    print(f"1080p: {ours:.2f} CPU s to crop, {seconds(decode_only, cpu_clock):.2f} to decode alone")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--part", default="test", choices=["val", "test"])
    parser.add_argument("--others", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        model = shutil.copytree("results/models/grid", Path(name, "model"))
        method = Recogniser(model).bundle.card["method"]
        job = Plan(load({"preset": "grid"})).experiments[0].scores(method)
        inputs = {role: Result(source.folder) for role, source in job.inputs.items()}
        print(f"model: {method}")
        sentences = recognition(model, Features(inputs), arguments.part)
        if arguments.others:
            other_speakers(model, arguments.others)
        speed(model, sentences[0], Path(name))


if __name__ == "__main__":
    main()
