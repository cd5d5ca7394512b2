"""What a model with no fixed window listens to: a whole utterance, or one word of a sentence."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from protocat.config import FRAME_RATE
from protocat.media.clip import Clip
from protocat.media.locate import utterances

Span = tuple[float, float]  # start and end, in seconds

LONGEST_WORD = 1.0  # seconds; a longer utterance is taken to hold several
MARGIN_FRAMES = 7  # around an utterance, for the faint sounds that begin and end it
WORD_FRAMES = 8  # of a word in a sentence, whose ends nothing marks
TAPER = 1.5  # frames: the deviation of the bell by which its middle counts most
CONTEXT_FRAMES = 14  # on each side of that, which the encoder hears and the method does not


class Heard(NamedTuple):
    """An encoder's input, with those steps of its output that are the word."""

    clip: Clip
    steps: slice = slice(None)
    middle: float | None = None  # of a word in a sentence, in steps from its first

    def taken(self, output: Tensor) -> Tensor:
        """The word's part of the encoder's [clips, steps, dim]."""
        word = output[:, self.steps]
        return word if self.middle is None else tapered(word, self.middle)


def tapered(steps: Tensor, middle: float) -> Tensor:
    """[clips, steps, dim], whose weights fade towards the words on either side."""
    offsets = torch.arange(steps.shape[1], device=steps.device) + 0.5 - middle
    weights = steps[..., -1].sigmoid() * (-0.5 * (offsets / TAPER) ** 2).exp()
    return torch.cat([steps[..., :-1], weights.logit(1e-6)[..., None]], dim=-1)


def is_sentence(speech: Span) -> bool:
    return speech[1] - speech[0] > LONGEST_WORD


def lone_word(clip: Clip, centre: float) -> Span | None:
    """The word at `centre` seconds, if it is said by itself."""
    spans = [(u.start, u.end) for u in utterances(clip) if u.start <= centre <= u.end]
    return next((span for span in spans if not is_sentence(span)), None)


def part(clip: Clip, first: int, stop: int) -> Clip:
    first = max(first, 0)
    return clip.window(first, min(stop, clip.frames) - first)


def utterance(clip: Clip, speech: Span) -> Heard:
    first, stop = int(speech[0] * FRAME_RATE), math.ceil(speech[1] * FRAME_RATE)
    return Heard(part(clip, first - MARGIN_FRAMES, stop + MARGIN_FRAMES))


def word_in_sentence(clip: Clip, centre: float) -> Heard:
    middle = round(centre * FRAME_RATE)
    first, stop = max(middle - WORD_FRAMES // 2, 0), middle + WORD_FRAMES // 2
    start = max(first - CONTEXT_FRAMES, 0)
    steps = slice(first - start, stop - start)
    return Heard(part(clip, start, stop + CONTEXT_FRAMES), steps, centre * FRAME_RATE - first)
