"""Reading LRW's archives in one pass: the seven parts, the joined tar or the tar.bz2."""

import bz2
import hashlib
import io
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from protocat.errors import InputError
from protocat.progress import tracked

PARTS = {
    "lrw-v1-partaa": "474f255cdf6da35f41824d2b8a00d076",
    "lrw-v1-partab": "ef03d6ab52d14de38db23365e2e09308",
    "lrw-v1-partac": "532343bbb5f14ab14623c5cce5c8b930",
    "lrw-v1-partad": "78709823e18c3906e49b99536c5343de",
    "lrw-v1-partae": "abb5fcf3480f2899d09d0171b716026f",
    "lrw-v1-partaf": "b311feea9705533350a030811501f859",
    "lrw-v1-partag": "37e525220e8d47bc7b8bee4753131390",
}
MD5S = PARTS | {"lrw-v1.tar.bz2": "0dee65af9c2087d22602e6bc2b91a744"}
CLIP = re.compile(r"(?:^|/)(([^/.]+)/(?:train|val|test)/\2_\d{5})\.mp4$")
CHUNK = 2**20


def clip_id(name: str) -> str | None:
    match = CLIP.search(name)
    return match and match[1]


def find(raw: Path) -> list[Path]:
    """The files that, end to end, are one archive."""
    whole = [path for name in ("lrw-v1.tar", "lrw-v1.tar.bz2") if (path := raw / name).exists()]
    return whole[:1] or sorted(raw.glob("lrw-v1-parta?"))


class Joined(io.RawIOBase):
    """Files read as one, each checked against its MD5, if that is given, as it ends."""

    def __init__(self, files: list[Path], md5s: dict[str, str]) -> None:
        self.current, self.rest = files[0], memoryview(b"")
        total = sum(path.stat().st_size // CHUNK + 1 for path in files)
        self.chunks = tracked(self.read_all(files, md5s), total, "reading the archive")

    def read_all(self, files: list[Path], md5s: dict[str, str]) -> Iterator[bytes]:
        for self.current in files:
            md5, expected = hashlib.md5(), md5s.get(self.current.name)
            with self.current.open("rb") as file:
                while chunk := file.read(CHUNK):
                    md5.update(chunk if expected else b"")
                    yield chunk
            if expected and md5.hexdigest() != expected.lower():
                raise InputError(
                    f"{self.current}: corrupt, with MD5 {md5.hexdigest()} in place of {expected}. "
                    "Fetch it again, or give its right sum in `lrw.parts`."
                )

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.chunks, b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size


def members(files: list[Path], md5s: dict[str, str]) -> Iterator[tuple[str, IO[bytes]]]:
    """Each clip's id and content."""
    if files[0].name in PARTS:
        for path, expected in zip(files, PARTS, strict=False):
            if path.name != expected:
                raise InputError(f"{path.with_name(expected)}: missing")
    joined = Joined(files, md5s)
    buffered = io.BufferedReader(joined)
    stream = bz2.BZ2File(buffered) if buffered.peek(3).startswith(b"BZh") else buffered
    try:
        with tarfile.open(fileobj=stream, mode="r|") as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # a million would be kept
                if member.isfile() and (clip := clip_id(member.name)):
                    yield clip, archive.extractfile(member)  # type: ignore[misc]
            # tarfile takes a cut or a bad header for the end, but only zeros may follow that.
            tail = archive.fileobj.read(CHUNK)  # type: ignore[union-attr]
            if not tail or any(tail):
                raise tarfile.ReadError("no end mark")
        buffered.read()
    except (tarfile.TarError, EOFError, OSError) as error:
        raise InputError(
            f"{joined.current}: damaged, cut short or not the last part ({error})"
        ) from None


def clip_ids(files: list[Path]) -> list[str]:
    return [clip for clip, _ in members(files, {})]


def unpack(files: list[Path], wanted: set[str], target: Path, md5s: dict[str, str]) -> None:
    """Paths come from `wanted`, never from the archive, so nothing can land outside `target`."""
    for clip, content in members(files, md5s):
        if clip in wanted:
            try:
                data = content.read()
            except (tarfile.TarError, EOFError, OSError):
                continue  # the next header fails too, and names the file
            path = target / f"{clip}.mp4"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
