"""How well and how fast mouths are cropped, and what a bad picture costs the lips.

python -m benchmarks.faces [--originals FOLDER] [--accuracy test|val]

FOLDER holds videos and their mouths.csv. `--accuracy` needs a finished `preset=grid`.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch

from benchmarks.enrolment import ffmpeg
from benchmarks.measure import cpu_clock, seconds
from pipeline_steps.evaluate.evaluate import draw_episodes
from pipeline_steps.graph.plan import Plan
from pipeline_steps.params import load
from pipeline_steps.store.features import Features
from pipeline_steps.store.manifest import Result
from pipeline_steps.store.places import RAW
from pipeline_steps.store.split import Split
from protocat.config import FRAME_RATE, EpisodeShape
from protocat.data.embedding import Embeddings
from protocat.data.inputs import batch
from protocat.encoders import for_inference
from protocat.evaluation.scoring import logits_of, outcome_of
from protocat.media import decode
from protocat.media.faces import landmarker
from protocat.media.mouth import MouthTracker
from protocat.media.recording import Crop, Recording

EPISODES = 2000
ALTERATIONS = {
    "half the brightness": "lutyuv=y=16+(val-16)/2",
    "25 degrees of tilt": "rotate=25*PI/180",
    "a swaying head": "rotate=0.1*sin(2*PI*0.7*t),pad=iw+80:ih+40:40:20,"
    "crop=iw-80:ih-40:40+38*sin(2*PI*t):20+12*cos(2*PI*0.6*t):exact=1",
}


def centring_errors(folder: Path, landmarks: str) -> dict[str, float]:
    """For each video, how far the crop's median centre is from the labelled mouth, in eye spans."""
    errors = {}
    with (folder / "mouths.csv").open() as file:
        for row in csv.DictReader(file):
            tracker = MouthTracker(landmarker(landmarks), Crop().width)
            faces = [tracker.face for _ in tracker.crops(decode.frames(folder / row["clip"]))]
            x, y, *_ = np.median([face for face in faces if face], axis=0)
            distance = np.hypot(x - float(row["mouth_x"]), y - float(row["mouth_y"]))
            errors[row["clip"]] = float(distance / float(row["eye_span"]))
    return errors


def centring(folder: Path) -> None:
    for landmarks in ("mesh", "opencv"):
        errors = centring_errors(folder, landmarks)
        worst = [f"{errors[clip]:.3f} ({clip})" for clip in sorted(errors, key=errors.get)[-2:]]
        mean = np.mean(list(errors.values()))
        print(f"{landmarks}: off by {mean:.3f} eye spans on average, and at worst by", *worst)


def speed(video: Path, scratch: Path) -> None:
    for name, filters in {"clean": "null", "grainy": "noise=alls=6:allf=t,fps=30"}.items():
        options = ["-vf", f"scale=900:720,pad=1280:720:190,{filters}", "-b:v", "3M"]
        path = ffmpeg("-stream_loop", 3, "-i", video, *options, scratch / f"{name}.mp4")
        print(f"{name} 720p, in times real time on one core:", pace(path))


def pace(path: Path) -> str:
    length = Recording(path, Crop()).whole().frames / FRAME_RATE
    cropping = seconds(lambda: Recording(path, Crop()).whole(), cpu_clock)
    decoding = seconds(lambda: sum(1 for _ in decode.frames(path)), cpu_clock)
    return f"{length / cropping:.1f} to crop, and {length / decoding:.1f} to decode alone"


def cropped_again(split: Split, part: str, alteration: str, scratch: Path) -> list[np.ndarray]:
    """The part's clips, each from an altered and re-encoded copy of its video."""
    sources, firsts = split.column(part, "source"), split.column(part, "first")
    crop, clips = Crop(**split.shards.about["crop"]), {}
    for source in np.unique(sources):
        options = ["-vf", alteration, "-an", "-preset", "veryfast", "-crf", 18, "-y"]
        path = ffmpeg("-i", RAW / "grid" / source, *options, scratch / "altered.mp4")
        whole = Recording(path, crop).whole()
        for row in np.flatnonzero(sources == source):
            clips[row] = whole.window(int(firsts[row]), split.frames).video
    return [clips[row] for row in range(len(sources))]


@torch.no_grad()
def lips_alone(features: Features, part: str, clips: list[np.ndarray] | None) -> dict[str, float]:
    """The evaluator's scores with `clips` as the queries. New words come from plain clips."""
    supports = queries = features.part(part, "video").streams
    if clips:
        encoder = for_inference(features.untrained("video", whole=True).embedder("video"))
        embedded = [encoder(some) for some in batch("video", clips).split(32)]
        queries = {"video": Embeddings(torch.cat(embedded).half())}
    draw = draw_episodes(features, part, EpisodeShape(queries=8), EPISODES)
    head = features.trained("video").head
    return outcome_of(logits_of(head, draw, supports, queries), draw).means()


def accuracy(part: str, scratch: Path) -> None:
    job = Plan(load({"preset": "grid"})).experiments[0].scores("protocat-robust")
    features = Features({role: Result(source.folder) for role, source in job.inputs.items()})
    for name, alteration in {"plain": None, **ALTERATIONS}.items():
        clips = cropped_again(features.split, part, alteration, scratch) if alteration else None
        scores = lips_alone(features, part, clips)
        print(f"{name:22}", *(f"{key} {value:.1f}" for key, value in scores.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--originals", type=Path)
    parser.add_argument("--accuracy", choices=["val", "test"])
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        if arguments.originals:
            centring(arguments.originals)
            speed(min(arguments.originals.glob("*/*.mpg")), Path(name))
        if arguments.accuracy:
            accuracy(arguments.accuracy, Path(name))


if __name__ == "__main__":
    main()
