"""Writing mouth crops and their sound as a video to watch."""

import errno
import tempfile
from pathlib import Path

import ffmpeg

from protocat.config import CROP_SIZE, FRAME_RATE, SAMPLE_RATE
from protocat.media.clip import Clip
from protocat.media.conform import executable

RAW_FORMATS = {
    "video": {
        "format": "rawvideo",
        "pix_fmt": "gray",
        "s": f"{CROP_SIZE}x{CROP_SIZE}",
        "r": FRAME_RATE,
    },
    "audio": {"format": "s16le", "ar": SAMPLE_RATE},
}


def write_preview(clip: Clip, path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        inputs = []
        for name, values in clip.streams.items():
            values.tofile(raw := Path(scratch, name))
            inputs.append(ffmpeg.input(str(raw), **RAW_FORMATS[name]))
        output = ffmpeg.output(
            *inputs, str(path.absolute()), format="mp4", pix_fmt="yuv420p", crf=15
        )
        try:
            output.run(executable(), quiet=True, overwrite_output=True)
        except ffmpeg.Error as error:
            cause = error.stderr.decode(errors="replace").splitlines()[-1]
            raise OSError(errno.EIO, cause, str(path)) from None
