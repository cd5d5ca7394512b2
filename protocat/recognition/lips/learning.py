"""From recordings of talk to a reader of those lips."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor

from protocat.config import FRAME_RATE
from protocat.encoders import Encoder
from protocat.encoders.lips import agreement
from protocat.errors import InputError
from protocat.files import write_text
from protocat.media.clip import Clip
from protocat.media.compression import degraded
from protocat.media.recording import Crop
from protocat.media.source import Source, name_of
from protocat.recognition import phrases, vocabulary
from protocat.recognition.bundle import Bundle, LoadedModel
from protocat.recognition.lips import (
    CHOICES,
    FOLDER,
    LEAST_SPEECH_SECONDS,
    MOST_MINUTES,
    READER,
    TALK,
    LipsReport,
    Progress,
    checks,
    reader,
    talk,
)
from protocat.recognition.lips.excerpts import rereadable
from protocat.recognition.lips.portraits import portrait
from protocat.recognition.lips.talk import Talk, speech_seconds
from protocat.training import Trainer
from protocat.training.distillation import (
    SILENT_LOGIT,
    Distillation,
    Lessons,
    listened,
    recipe_for,
)

SEED = 0
HELD_OUT_EVERY, MOST_HELD_OUT = 10, 30  # stretches
MOMENTS = 200
READ_WELL = 0.75  # of the agreement on held-out talk
MEMORISED = 0.05  # by which trained talk agrees better than held-out talk, if more would help
LEAST_ACCURACY = 0.15
MINUTE = 60 * FRAME_RATE


def learn(
    bundle: Bundle, crop: Crop, sources: Sequence[Source | Clip], progress: Progress
) -> LipsReport:
    """Add the talk to what the model keeps, and learn from all of it."""
    folder = bundle.folder
    if not bundle.learns_lips:
        raise InputError(
            f"{folder}: only a model from `protocat new` learns lips. Make one with `protocat new "
            "NEW`, and bring your words along with `protocat adopt NEW MODEL`."
        )
    with learning_alone(folder):
        old = talk.stored(folder / TALK)
        if not sources and not old:
            raise InputError(f"{folder}: has no talk yet; give video of one person talking")
        new, notes = read_new(sources, old, crop, progress)
        if new:
            new, more = accepted(bundle, new, old)
            notes += more
            talk.store(folder / TALK, old + new)
        talks = old + new
        key = hashlib.sha256(" ".join(t.id for t in talks).encode()).hexdigest()[:16]
        lips = bundle.stored_lips()
        learnt = lips.learnt if lips and lips.learnt.talk == key else None
        try:
            learnt = learnt or train(bundle, talks, key, progress)
        except NotLearntError as error:
            talk.store(folder / TALK, old)
            raise InputError(f"{checks.named(new or old)}: {error}") from None
    minutes = sum(len(t.video) for t in talks) / MINUTE
    spoken = speech_seconds(talks) / 60
    return LipsReport(minutes, spoken, learnt.accuracy, learnt.more_would_help, notes)


class NotLearntError(Exception):
    pass


@contextmanager
def learning_alone(model: Path) -> Iterator[None]:
    """In a folder that is its owner's alone, and that git ignores."""
    vocabulary.require_own(model)
    (model / FOLDER).mkdir(0o700, exist_ok=True)
    write_text(model / FOLDER / ".gitignore", "*\n")
    try:
        with FileLock(model / FOLDER / vocabulary.LOCK, timeout=0):
            yield
    except Timeout:
        raise InputError(f"{model}: is learning lips already; wait for that to end") from None


def read_new(
    sources: Sequence[Source | Clip], old: list[Talk], crop: Crop, progress: Progress
) -> tuple[list[Talk], list[str]]:
    sources, total, done = list(map(rereadable, sources)), 0.0, 0
    for source in sources:
        total += talk.seconds_of(source, crop) * FRAME_RATE
        require_room(name_of(source), total)

    def advance(frames: int) -> None:
        nonlocal done
        done += frames
        progress("reading", min(done / max(total, 1), 1))

    new: list[Talk] = []
    notes = []
    for source in sources:
        one, its_notes = talk.read(source, crop, advance)
        if one.id in {other.id for other in old + new}:
            notes.append(f"{one.name}: was given before")
        elif not speech_seconds([one]) or not one.stretches():
            notes += [*its_notes, f"{one.name}: shows nobody speaking, and was left out"]
        else:
            new.append(one)
            notes += its_notes
            require_room(one.name, sum(len(t.video) for t in old + new))
    if (seconds := speech_seconds(old + new)) < LEAST_SPEECH_SECONDS:
        more = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
        raise InputError(
            f"{name_of(sources[0])}{more}: too little speech with a face in view: {seconds:.0f} s, "
            f"where lips need {LEAST_SPEECH_SECONDS} s. Talk for two minutes or more."
        )
    return new, notes


def require_room(name: str, frames: float) -> None:
    if frames > MOST_MINUTES * MINUTE:
        raise InputError(f"{name}: takes the talk past the limit of {MOST_MINUTES} minutes")


def accepted(bundle: Bundle, new: list[Talk], old: list[Talk]) -> tuple[list[Talk], list[str]]:
    def is_read_well(one: Talk, frames: np.ndarray) -> bool:
        if bundle.lips is None or not (voiced := one.voiced[frames]).any():
            return False
        sound = bundle.model("audio")
        audio = Clip(None, one.audio).window(frames[0], len(frames))
        steps = sound.embed([audio])["audio"][0].cpu()
        found = agreement(bundle.lips.steps(one.video[frames])[voiced], steps[voiced])
        return found >= READ_WELL * bundle.lips.learnt.agreement

    new, notes = checks.of_one_person(new, old, is_read_well)
    new, more = checks.in_step(new)
    return new, notes + more


def lessons_of(teacher: Any, talks: list[Talk], progress: Progress) -> Lessons:
    heard: list[Tensor] = []
    total = sum(len(t.video) for t in talks)
    for one in talks:
        progress("listening", sum(map(len, heard)) / total)
        heard.append(listened(teacher, one.audio))
    progress("listening", 1)
    video, voiced = torch.cat([t.video for t in talks]), np.concatenate([t.voiced for t in talks])
    return Lessons.of(video, torch.cat(heard), teacher.dim, voiced)


def divided(talks: list[Talk]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Runs of frames to train on, and stretches of speech from all along the talk to hold out."""
    starts = np.cumsum([0, *(len(t.video) for t in talks)])
    stretches = [(n, frames) for n, one in enumerate(talks) for frames in one.stretches()]
    speech = np.array([talks[n].voiced[frames].sum() for n, frames in stretches])
    spoken = np.flatnonzero(speech >= speech.mean())
    count = np.clip((speech > 0).sum() // HELD_OUT_EVERY, 2, MOST_HELD_OUT)
    chosen = {some[len(some) // 2] for some in np.array_split(spoken, min(count, len(spoken)))}
    runs = [starts[n] + frames for n, frames in stretches]
    return [r for n, r in enumerate(runs) if n not in chosen], [runs[n] for n in sorted(chosen)]


def with_poor_copy(lessons: Lessons, runs: list[np.ndarray]) -> tuple[Lessons, list[np.ndarray]]:
    """The lessons twice over, and these runs in the copy, where they are as if badly filmed."""
    rng, poor = np.random.default_rng(SEED), lessons.video.numpy().copy()
    for run in runs:
        poor[run] = degraded(poor[run], rng)
    copy = lessons._replace(video=torch.from_numpy(poor))
    doubled = Lessons(*map(torch.cat, zip(lessons, copy, strict=True)))
    return doubled, [run + len(poor) for run in runs]


def train(bundle: Bundle, talks: list[Talk], key: str, progress: Progress) -> reader.Learnt:
    """Resumes from the checkpoint of this talk, if there is one."""
    sound: Any = bundle.model("audio")
    teacher = bundle.card["heads"]["audio"]["sha256"]
    lessons = lessons_of(sound.encoders["audio"], talks, progress)
    training, held_out = divided(talks)
    recipe, items = recipe_for(sum(map(len, training)))
    lessons, copies = with_poor_copy(lessons, training)

    def tell(windows: int) -> None:
        progress("learning", windows / (recipe.epochs * items))

    checkpoint = bundle.folder / FOLDER / f"checkpoint-{key}-{teacher[:8]}.pt"
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(SEED)
        task = Distillation(
            Encoder("video", reader.ENCODER, 0),
            lessons,
            training + copies,
            held_out,
            items,
            SEED,
            tell,
        )
        Trainer(task, recipe, SEED).fit(checkpoint)
    task.eval()
    steps = lessons.steps[np.concatenate(held_out)]
    accuracy, scale, shift = tried(sound, task.predicted(held_out), steps)
    agreed = task.agreement_on(held_out)
    memorised = task.agreement_on(training[:: len(training) // MOST_HELD_OUT + 1]) - agreed
    learnt = reader.Learnt(teacher, key, agreed, scale, shift, accuracy, memorised > MEMORISED)
    if accuracy >= LEAST_ACCURACY:
        network = reader.network_of(task.encoders, task.dim)  # type: ignore[arg-type]
        network[1].load_state_dict({n: x[: task.dim] for n, x in task.head.state_dict().items()})
        portraits = torch.stack([portrait(lessons.at(run).video) for run in training])
        with FileLock(bundle.folder / vocabulary.LOCK):
            reader.write(bundle.folder / READER, learnt, network, portraits)
    for path in checkpoint.parent.glob("checkpoint-*"):
        path.unlink()
    if accuracy < LEAST_ACCURACY:
        raise NotLearntError(
            f"the lips could not be learnt: they picked their own sound in {accuracy:.0%} of "
            "tries. Record in good light and a quiet room, facing the camera."
        )
    return learnt


def tried(sound: LoadedModel, lips: Tensor, steps: Tensor) -> tuple[float, float, float]:
    """Treats moments of held-out talk, [frames, dim] in each stream, as words.

    Gives how often the lips pick their own sound, and the scale and shift of their logits.
    """
    half = phrases.WORD_FRAMES // 2
    spoken = (steps[half:-half, -1] > SILENT_LOGIT).nonzero()[:, 0] + half
    middles = spoken[:: len(spoken) // MOMENTS + 1]

    def logits(queries: Tensor, takes: Tensor) -> Tensor:
        asked, known = (
            {"audio": phrases.tapered(x[middles[:, None] + torch.arange(-half, half)], half)}
            for x in (queries, takes)
        )
        return sound.logits(asked, known, torch.arange(len(middles)))

    is_rival = (middles[:, None] - middles).abs() >= phrases.WORD_FRAMES
    across = logits(lips, steps)
    beaten = ((across < across.diagonal()[:, None]) & is_rival).sum(dim=1) / is_rival.sum(dim=1)
    usual, ours = (
        logits(*pair)[is_rival] for pair in [(steps, steps), (lips, reader.blend(steps, lips, 0.5))]
    )
    scale = usual.std() / ours.std()
    accuracy = (beaten ** (CHOICES - 1)).mean()
    return float(accuracy), float(scale), float(usual.mean() - scale * ours.mean())
