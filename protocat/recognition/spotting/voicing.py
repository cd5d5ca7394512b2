"""When there has lately been a voice in a stream."""

import numpy as np

from protocat.config import SAMPLES_PER_FRAME
from protocat.media.locate import DETECTOR_LEVEL, LIKELY, POSSIBLE, QUIETEST_SPEECH, loudness
from protocat.media.voice import VoiceDetector
from protocat.recognition.spotting.follower import LEAD_IN, PAUSE
from protocat.recognition.spotting.tape import KEPT

MEMORY = 50  # frames, of the detector, which after long speech may go deaf to another voice


class Voicing:
    def __init__(self, stride: int) -> None:
        self.stride, self.detector = stride, VoiceDetector()
        self.last = -KEPT  # the end of the last stride that may have held a voice
        self.now, self.chances = 0, np.zeros(KEPT)  # of a voice, in each frame before now

    def listen(self, sound: np.ndarray | None, now: int) -> None:
        """To the last stride of the `sound` that ends `now`. The rest only gives its level."""
        if now % MEMORY == 0:
            self.detector = VoiceDetector()
        hops = np.zeros(1)
        if sound is not None and (level := loudness(sound).max()) >= QUIETEST_SPEECH:
            latest = sound[-self.stride * SAMPLES_PER_FRAME :] * (DETECTOR_LEVEL / level)
            hops = self.detector.probabilities(latest.clip(-1, 1))
        if hops.max() >= POSSIBLE:
            self.last = now
        frames = hops[np.arange(self.stride) * len(hops) // self.stride]
        self.now, self.chances = now, np.append(self.chances[self.stride :], frames)

    def precedes(self, frame: int) -> bool:
        """Whether a voice fills what should be the pause before that frame."""
        stop = max(frame - LEAD_IN - self.now + KEPT, PAUSE)
        return bool(self.chances[stop - PAUSE : stop].mean() >= LIKELY)
