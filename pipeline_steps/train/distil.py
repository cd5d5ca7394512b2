"""Teach a video front end to predict the starter model's sound encoder, on the training clips."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from pipeline_steps.corpora.tables import Row
from pipeline_steps.specs.train import Distil
from pipeline_steps.step import Step, run
from pipeline_steps.store.encoders import ENCODER
from pipeline_steps.store.shards import StoredClip
from pipeline_steps.store.split import Split
from pipeline_steps.train.fitting import fit, ranks
from protocat.config import FRAME_RATE, SAMPLES_PER_FRAME
from protocat.encoders import Encoder
from protocat.encoders.lips import mouths
from protocat.errors import InputError
from protocat.media.clip import Clip, cut, from_jpeg, from_wav
from protocat.media.locate import runs
from protocat.recognition import starter
from protocat.recognition.bundle import Bundle
from protocat.training.distillation import Distillation, Lessons, listened, recipe_for
from protocat.weights import save_weights

MOST_FRAMES = 2 * 3600 * FRAME_RATE  # which take about 2 GB
SHORTEST_RUN, HELD_OUT_EVERY = 4, 20


def allowed_frames(
    clips: list[StoredClip], heard: range, other_words: list[Row]
) -> list[np.ndarray]:
    """Runs of one recording's frames: those `heard` in its clips, that touch no other word."""
    frames = np.unique([clip.first + n for clip in clips for n in heard])
    for row in other_words:
        if row.start is not None and row.end is not None:
            frames = frames[
                (frames + 1 <= row.start * FRAME_RATE) | (frames >= row.end * FRAME_RATE)
            ]
    return [frames for frames in runs(frames) if len(frames) >= SHORTEST_RUN]


def stretches(split: Split, seed: int) -> Iterator[Clip]:
    """The training clips, joined where they overlap, and less any validation or test word."""
    shards, catalogue, sound = split.shards, split.shards.catalogue(), split.about["sound"]
    heard = range(sound["first_frame"], sound["first_frame"] + sound["frames"])
    base, training = set(split.words[: split.base]), set(split.rows("train").tolist())
    clips, other_words = defaultdict(list), defaultdict(list)
    for clip in catalogue.clips.values():
        if clip.row in training:
            clips[clip.source].append(clip)
    for row in catalogue.rows:
        if row.word not in base:
            other_words[row.source].append(row)
    for source in np.random.default_rng(seed).permutation(sorted(clips)):
        pictures: dict[int, np.ndarray] = {}
        samples: dict[int, np.ndarray] = {}
        for clip in clips[source]:
            video = from_jpeg(shards.read(clip.row, "video"))
            audio = cut(from_wav(shards.read(clip.row, "audio")), 0, len(heard) * SAMPLES_PER_FRAME)
            pictures.update(enumerate(video, clip.first))
            samples.update(enumerate(audio.reshape(len(heard), -1), clip.first + heard.start))
        for frames in allowed_frames(clips[source], heard, other_words[source]):
            yield Clip(
                np.stack([pictures[n] for n in frames]),
                np.concatenate([samples[n] for n in frames]),
            )


def lessons_of(split: Split, seed: int) -> tuple[Lessons, list[np.ndarray]]:
    """With their runs. The teacher hears each run alone, and so no word that is kept out."""
    with TemporaryDirectory() as scratch:
        starter.create(Path(scratch))
        teacher = Bundle(Path(scratch)).model("audio").encoders["audio"]
    video, heard, found, total = [], [], [], 0
    for clip in stretches(split, seed):
        video.append(mouths(clip.streams["video"]))
        heard.append(listened(teacher, clip.streams["audio"]))
        found.append(np.arange(total, total := total + clip.frames))
        if total > MOST_FRAMES:
            break
    if len(found) < 2:
        raise InputError("video.model: `lips` needs training clips with both picture and sound")
    return Lessons.of(torch.cat(video), torch.cat(heard), teacher.dim, np.ones(total, bool)), found


def distil(step: Step[Distil]) -> None:
    split, spec = Split(step.inputs), step.spec
    if "audio" not in split.shards.about["streams"]:
        raise InputError("video.model: `lips` learns from the sound, and this corpus has none")
    lessons, found = lessons_of(split, spec.seed)
    held_out = found[::HELD_OUT_EVERY]
    del found[::HELD_OUT_EVERY]
    torch.manual_seed(spec.seed)
    encoder = Encoder(spec.stream, spec.encoder, split.frames)
    recipe, items = recipe_for(sum(map(len, found)))
    task = Distillation(encoder, lessons, found, held_out, items, spec.seed)
    with ranks():
        curves = fit(step, spec.stream, task, recipe)
    step.write_json("curves.json", {spec.stream: curves})
    save_weights(torch.nn.ModuleDict({"encoders": encoder}), step.out / ENCODER)


if __name__ == "__main__":
    run(distil)
