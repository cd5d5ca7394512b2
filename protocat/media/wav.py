"""WAV headers, for the two things that FFmpeg does not do with them.

It takes a file that is cut short for a short recording, and it holds back the first 64 kB of a
pipe, which is two seconds of speech.
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

# A recorder that writes to a pipe cannot know the length, and puts 0 or one of about 2 or 4 GB.
PLACEHOLDER_LENGTH = 0x7FFF0000
LONGEST_HEADER = 2**20
PCM, FLOAT, A_LAW, MU_LAW, EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
RAW_FORMATS = {
    (PCM, 8): "u8",
    (PCM, 16): "s16le",
    (PCM, 24): "s24le",
    (PCM, 32): "s32le",
    (FLOAT, 32): "f32le",
    (A_LAW, 8): "alaw",
    (MU_LAW, 8): "mulaw",
}


class Header(NamedTuple):
    size: int  # in bytes, as is the next
    data_size: int | None
    raw_format: str | None  # FFmpeg's name for the samples, unless they are compressed
    rate: int
    channels: int


def read_header(read: Callable[[int], bytes]) -> Header | None:
    """None if the file is not a WAV. It reads no further than it must."""
    start = read(12)
    if (start[:4], start[8:]) != (b"RIFF", b"WAVE"):
        return None
    size, raw_format, rate, channels = 12, None, 0, 0
    while len(chunk := read(8)) == 8:
        name, length = struct.unpack("<4sI", chunk)
        if name == b"data":
            data_size = length if 0 < length < PLACEHOLDER_LENGTH else None
            return Header(size + 8, data_size, raw_format, rate, channels)
        size += 8 + length + length % 2
        if size > LONGEST_HEADER:
            break
        content = read(length + length % 2)
        if name == b"fmt " and len(content) >= 16:
            tag, channels, rate, bits = struct.unpack_from("<HHI6xH", content)
            tag = int.from_bytes(content[24:26], "little") if tag == EXTENSIBLE else tag
            raw_format = RAW_FORMATS.get((tag, bits))
    return None
