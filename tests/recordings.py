"""Generated recordings, in real codecs, of a cartoon talker whose face the Haar cascade finds."""

import subprocess
import zlib

import cv2
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe

from pipeline_steps.corpora.demo import synthetic
from protocat.config import FRAME_RATE

TAKE_SECONDS = synthetic.FRAMES / FRAME_RATE
WORD_AT = TAKE_SECONDS / 2
WORD_FRAMES = 15
AT_REST = np.array([0.0, 0.5, 0.0, 400, 1500, 0.0, 0.0])  # lips shut, and no voice


def ffmpeg(*arguments):
    subprocess.run([get_ffmpeg_exe(), "-nostdin", "-v", "error", *map(str, arguments)], check=True)
    return arguments[-1]


def write_take(path, word, seed=0):
    """One word of any spelling, said once at WORD_AT. Each word and seed gives another take."""
    return write_talk(path, [word], seed)


def write_talk(path, words, seed=0):
    """One take after another, each TAKE_SECONDS long. None is a pause."""
    rng = np.random.default_rng([zlib.crc32(repr(words).encode()), seed])
    tracks = [gestures(word, rng) for word in words]
    sound = np.concatenate([voice(track, rng) for track in tracks])
    synthetic.encode(path, pictures(np.concatenate(tracks), rng), sound)
    return path


def gestures(word, rng):
    """The demo's gestures for some sounds that stand for `word`, without the speech around them."""
    if word is None:
        return np.tile(AT_REST, (synthetic.FRAMES, 1))
    spelling = np.random.default_rng(zlib.crc32(word.encode()))
    sounds = "".join(spelling.permutation(list(synthetic.VOWELS + "SM"))[:5])
    track = synthetic.gestures(sounds, rng)
    track[np.abs(np.arange(len(track)) - len(track) // 2) > WORD_FRAMES // 2] = AT_REST
    return track


def voice(track, rng):
    """Always one speaker's, which a tiny model can learn, with this take's own waver and noise."""
    sound = synthetic.voice(track, np.random.default_rng(2))
    samples = np.arange(len(sound))
    waver = np.interp(samples, samples[::1000], rng.normal(0, 15, len(samples[::1000])))
    sound = np.interp(samples + waver, samples, sound).astype(np.float32)
    return sound + rng.normal(0, 0.005, len(sound)).astype(np.float32)


def pictures(track, rng):
    skin, centre = int(rng.integers(160, 180)), 128 + rng.normal(0, 2, 2)

    def draw(picture, shapes):
        for offset, axes, shade in shapes:
            cv2.ellipse(picture, (centre + offset, axes, 0), (shade,), -1, cv2.LINE_AA)
        return picture

    head = [((0, -12), (150, 190), 40), ((0, 6), (132, 176), skin), ((0, 0), (16, 50), skin + 35)]
    for side in (-1, 1):
        head += [
            ((28 * side, -20), (40, 24), skin - 55),
            ((28 * side, -34), (38, 7), 50),
            ((28 * side, -18), (22, 10), 30),
            ((34 * side, 12), (34, 26), skin + 20),
        ]
    head.append(((0, 22), (28, 10), skin - 70))
    blank = np.full((synthetic.SIDE, synthetic.SIDE), 90, np.uint8)
    face = cv2.GaussianBlur(draw(blank, head), (0, 0), 3)
    frames = []
    for opening, width, teeth in np.maximum(track[:, :3], 0):
        across, down = 26 + 22 * width, 2 + 20 * opening
        mouth = [
            ((0, 48), (across + 8, down + 9), skin - 50),
            ((0, 48), (across, down), 25),
            ((0, 48 - down / 4), (0.7 * across, 5 * teeth), 230),
        ]
        frames.append(draw(face.copy(), mouth))
    return np.stack(frames)
