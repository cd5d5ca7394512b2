"""Writing mouth crops and their sound as a video to watch."""

from typing import BinaryIO

import av

from protocat.config import CROP_SIZE, FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME
from protocat.media.clip import Clip


def write_preview(clip: Clip, file: BinaryIO) -> None:
    with av.open(file, "w", "mp4") as container:
        if clip.video is not None:
            video = container.add_stream("libx264", FRAME_RATE, {"crf": "15"})
            video.width = video.height = CROP_SIZE
        if clip.audio is not None:
            audio = container.add_stream("aac", SAMPLE_RATE, layout="mono")
        for index in range(clip.frames):
            moment = clip.window(index, 1)
            if moment.video is not None:
                container.mux(video.encode(av.VideoFrame.from_ndarray(moment.video[0], "gray")))
            if moment.audio is not None:
                sound = av.AudioFrame.from_ndarray(moment.audio[None], "s16", "mono")
                sound.sample_rate, sound.pts = SAMPLE_RATE, index * SAMPLES_PER_FRAME
                container.mux(audio.encode(sound))
        if clip.video is not None:
            container.mux(video.encode())
        if clip.audio is not None:
            container.mux(audio.encode())
