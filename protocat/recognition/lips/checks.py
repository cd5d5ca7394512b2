"""What talk must be before it teaches: one person's, with its sound in step with its picture."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from protocat.config import FRAME_RATE, SAMPLES_PER_FRAME
from protocat.encoders.lips import MOUTH
from protocat.errors import InputError
from protocat.media.clip import cut
from protocat.media.gaps import Gaps
from protocat.recognition.lips.portraits import SAME_FACE, linked, portrait
from protocat.recognition.lips.talk import Talk, speech_seconds

MOST_FOREIGN = 0.1  # of the new talk, that is left out with a note and not refused
STILL = 0.35  # of the lips' usual motion in speech
BAND_EDGES = (3, 12, 24, 40, 64, 100, 150, 220, 320)  # in bins of 25 Hz
COMPONENTS, STEADY_FRAMES = 12, 7
JUDGED_SECONDS = 10  # of speech, from which a recording's timing can be told
LONGEST_LAG, MENDED_LAG, UNNOTICED_LAG = 50, 12, 1  # frames
CLEAR_PEAK = 2.5  # times the coupling at the median lag


def changes(values: Tensor) -> Tensor:
    """[frames, d], less what holds steady over a syllable."""
    steady = F.avg_pool1d(values.T, STEADY_FRAMES, 1, STEADY_FRAMES // 2, count_include_pad=False)
    return values - steady.T


def lip_changes(video: Tensor) -> Tensor:
    """uint8 [frames, 44, 44] -> [frames, 64], whatever the light."""
    lips = F.avg_pool2d(video[MOUTH][:, 4:-4, 4:-4].float(), 3).flatten(1)
    return changes(F.layer_norm(lips, lips.shape[1:]))


def band_changes(audio: np.ndarray) -> Tensor:
    """int16 [samples] -> [frames, bands]."""
    frames = torch.from_numpy(audio).view(-1, SAMPLES_PER_FRAME)
    power = torch.fft.rfft(frames * torch.hann_window(SAMPLES_PER_FRAME)).abs().square()
    bands = torch.stack([band.sum(dim=1) for band in power.tensor_split(BAND_EDGES, 1)[1:-1]], 1)
    return changes((bands + 1e-3 * bands.mean(dim=0) + 1).log())


def lag_of(talks: list[Talk]) -> int | None:
    """Frames by which the sound is late: where it is most correlated with the lips, if anywhere."""
    lips, bands = [], []
    for talk in talks:
        lips.append(moves := torch.zeros(len(talk.video), 64))
        for frames in talk.stretches():
            moves[frames] = lip_changes(talk.video[frames])
        bands.append(band_changes(talk.audio))
    x, y = (
        torch.linalg.svd(torch.cat(values), full_matrices=False).U[:, :COMPONENTS]
        for values in (lips, bands)
    )
    lags = range(-LONGEST_LAG, LONGEST_LAG + 1)
    coupling = torch.stack([(x.T @ y.roll(-lag, 0)).square().sum() for lag in lags])
    return lags[coupling.argmax()] if coupling.max() > CLEAR_PEAK * coupling.median() else None


def in_step(talks: list[Talk]) -> tuple[list[Talk], list[str]]:
    """With a small offset mended, as webcams have one. Short recordings are judged together."""
    is_long = [speech_seconds([talk]) >= JUDGED_SECONDS for talk in talks]
    groups = [[talk] for talk, long in zip(talks, is_long, strict=True) if long]
    groups.append([talk for talk, long in zip(talks, is_long, strict=True) if not long])
    mended, notes = [], []
    for group in groups:
        lag = lag_of(group) if speech_seconds(group) >= JUDGED_SECONDS else 0
        if lag is None:
            raise InputError(
                f"{named(group)}: the sound does not follow the lips. It may be someone else's "
                "voice, far out of step with the picture, or drowned by noise."
            )
        if abs(lag) <= UNNOTICED_LAG:
            mended += group
            continue
        side = "behind" if lag > 0 else "ahead of"
        fault = f"{named(group)}: the sound is {abs(lag) / FRAME_RATE:.2f} s {side} the picture"
        if abs(lag) > MENDED_LAG:
            raise InputError(f"{fault}; bring them into step, or record the talk again")
        notes.append(f"{fault}, and was moved into step")
        start = lag * SAMPLES_PER_FRAME
        mended += [replace(t, audio=cut(t.audio, start, len(t.audio))) for t in group]
    return mended, notes


def named(talks: list[Talk]) -> str:
    return talks[0].name + (f" and {len(talks) - 1} more" if len(talks) > 1 else "")


def of_one_person(
    new: list[Talk], old: list[Talk], is_read_well: Callable[[Talk, np.ndarray], bool]
) -> tuple[list[Talk], list[str]]:
    """The new talk, less any stretch with another face, or with a voice over still lips.

    The person is that of the old talk, or else the one who is seen most. Looks change from day to
    day, so a stretch is theirs too if the lips that were learnt already read it well.
    """
    stretches = [(talk, frames) for talk in old + new for frames in talk.stretches()]
    portraits = torch.stack([portrait(talk.video[frames]) for talk, frames in stretches])
    known = sum(len(talk.stretches()) for talk in old)
    is_theirs = torch.arange(len(stretches)) < known
    if not known:
        is_theirs[(portraits @ portraits.T >= SAME_FACE).sum(dim=1).argmax()] = True
    is_theirs = linked(portraits, is_theirs)
    for number in (~is_theirs).nonzero()[:, 0]:
        is_theirs[number] = is_read_well(*stretches[number])
    motions = torch.stack([motion_in_speech(*stretch) for stretch in stretches])
    faults = {
        "shows another face": ~is_theirs,
        "has a voice while the lips are still": is_theirs & (motions < STILL * usual(motions)),
    }
    found: dict[tuple[str, str], Gaps] = defaultdict(Gaps)
    for fault, is_faulty in faults.items():
        for number in known + is_faulty[known:].nonzero()[:, 0]:
            talk, frames = stretches[number]
            found[talk.name, fault].add(np.ones(len(frames), bool), frames[0])
            talk.video[frames] = 0
    notes = [f"{name}: {fault} {times}" for (name, fault), times in found.items()]
    left_out = sum(times.frames for times in found.values())
    if left_out > MOST_FOREIGN * sum(len(talk.video) for talk in new):
        raise InputError(
            f"{notes[0]}. A model learns the lips of one person: cut out anyone else, or make "
            "them a model of their own. Give talk from different days in separate commands."
        )
    return new, [f"{note}, which was left out" for note in notes]


def motion_in_speech(talk: Talk, frames: np.ndarray) -> Tensor:
    """NaN for a stretch with less than a second of it."""
    voiced = talk.voiced[frames]
    moves = lip_changes(talk.video[frames])[voiced]
    return moves.square().mean().sqrt() if voiced.sum() >= FRAME_RATE else torch.tensor(torch.nan)


def usual(motions: Tensor) -> Tensor:
    """Above the median, in case the other voice has most of the time."""
    return motions.nanquantile(0.75)
