"""Lip Reading in the Wild (Chung and Zisserman, 2016), as archives or as an extracted folder."""

import os
import random
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from pipeline_steps.corpora.adapter import Adapter, Extent, RawFiles, absent, extent_of_lists
from pipeline_steps.corpora.lists import PAPER_WORDS, SEED, published, sample
from pipeline_steps.corpora.lrw import archive
from pipeline_steps.corpora.lrw.listing import FOLDERS, published_listing
from pipeline_steps.corpora.lrw.reported import REPORTED
from pipeline_steps.corpora.tables import ClipTable, Row
from pipeline_steps.fields import Section, Triple, Url

FRAMES, SAMPLES = 29, 19_456
ADDRESSES = (
    "https://thor.robots.ox.ac.uk/lip_reading/data1",
    "https://thor.robots.ox.ac.uk/~vgg/data/lip_reading/data1",
)
ACCESS = (
    "LRW is licensed: apply at https://www.bbc.co.uk/rd/projects/lip-reading-datasets. Then set "
    "LRW_USERNAME and LRW_PASSWORD (or add the server to your netrc file), or link a folder there "
    "that holds the seven parts, lrw-v1.tar, lrw-v1.tar.bz2 or lipread_mp4/WORD/train/*.mp4."
)


class LrwOptions(Section):
    words: Triple = (64, 16, 20)
    clips: Triple = (530, 35, 35)
    held_out: PositiveInt = 150
    url: Url | None = None  # in place of the known addresses
    parts: dict[str, str] | None = None  # file names with their MD5s, if not the published ones


def extracted(raw: Path) -> Path | None:
    """The folder that holds the words' folders, however it is wrapped."""
    for depth in range(4):
        for folder in raw.glob("[!._]*/" * (depth + 1) + "train"):
            if any(folder.glob(f"{folder.parent.name}_*.mp4")):
                return folder.parents[1]
    return None


def clips_in(root: Path, words: Iterable[str]) -> list[str]:
    folders = [f"{word}/{folder}" for word in words for folder in FOLDERS]
    names = (f"{f}/{name}" for f in folders if (root / f).is_dir() for name in os.listdir(root / f))
    return [clip for name in names if (clip := archive.clip_id(name))]


class Lrw(Adapter[LrwOptions]):
    name, title, Options = "lrw", "LRW", LrwOptions
    layout = "Expected lipread_mp4/WORD/{train,val,test}/WORD_00001.mp4, or an archive of that."
    reader, splitter = f"{__name__}.reader", f"{__name__}.split"
    access, reported = ACCESS, REPORTED
    licensed = True

    def shard_options(self) -> dict[str, Any]:
        return {"words": sum(self.options.words)}

    def split_options(self, split: int, remember: bool = False) -> dict[str, Any]:
        return self.options.model_dump(mode="json", include={"words", "clips", "held_out"})

    def has_published_words(self) -> bool:
        """Whether the words to crop are the authors' hundred, and this is the real corpus."""
        if sum(self.options.words) != sum(PAPER_WORDS):
            return False
        facts = published("lrw")
        if root := extracted(self.raw):
            return set(facts["train_clips"]) <= set(os.listdir(root))
        first = next((clip for clip, _ in archive.members(archive.find(self.raw), {})), "")
        return first.partition("/")[0] in facts["words"]

    def raw_files(self) -> RawFiles | None:
        if root := extracted(self.raw):
            words = published("lrw")["train_clips"] if self.has_published_words() else None
            clips = clips_in(root, words or os.listdir(root))
            return RawFiles(root, [root / f"{clip}.mp4" for clip in clips])
        files = archive.find(self.raw)
        if not files or (self.may_fill() and self.unfetched()):
            return None
        return RawFiles(self.raw, files, form=files[0].name)

    def unfetched(self) -> dict[str, str]:
        parts = self.options.parts or archive.PARTS
        if any(file.name not in parts for file in archive.find(self.raw)):
            return {}
        return {name: md5 for name, md5 in parts.items() if not (self.raw / name).exists()}

    def addresses(self) -> list[str]:
        return [self.options.url] if self.options.url else list(ADDRESSES)

    def login(self) -> tuple[str, str] | None:
        from requests.utils import get_netrc_auth

        login = os.environ.get("LRW_USERNAME", ""), os.environ.get("LRW_PASSWORD", "")
        if not all(login):
            login = get_netrc_auth(self.addresses()[0]) or login
        return login if all(login) else None

    def can_acquire(self) -> bool:
        return self.may_fill() and self.login() is not None

    def usual_extent(self) -> Extent:
        extent = extent_of_lists(self.options, sum(self.options.clips), 1100, FRAMES)
        return replace(extent, download=70e9)

    def acquire(self, threads: int) -> None:
        from requests.auth import HTTPBasicAuth

        from pipeline_steps.corpora.download import download

        if self.raw_files():
            return
        if not ((login := self.login()) and self.may_fill()):
            raise absent(self.raw, ACCESS)
        self.claim()
        auth = HTTPBasicAuth(login[0].encode(), login[1].encode())
        for name, md5 in self.unfetched().items():
            download([f"{url}/{name}" for url in self.addresses()], self.raw / name, md5, auth)

    def clip_table(self) -> ClipTable:
        """All clips of the words that the authors' draw picks. Every split divides those words."""
        root = extracted(self.raw)
        if self.has_published_words():
            vocabulary, listing = published("lrw")["words"], published_listing()
            if root:
                clips = clips_in(root, listing)
            else:  # the ids follow from the counts, which saves a pass over the archive
                clips = [c for word in listing.values() for ids in word.values() for c in ids]
        else:
            files = archive.find(self.raw)
            clips = clips_in(root, os.listdir(root)) if root else archive.clip_ids(files)
            vocabulary = sorted({clip.partition("/")[0] for clip in clips})
        count = sum(self.options.words)
        words = set(sample(random.Random(SEED), vocabulary, count, f"{self.raw}: words"))
        rows = [Row(clip, clip.partition("/")[0], f"{clip}.mp4") for clip in sorted(clips)]
        rows = [row for row in rows if row.word in words]
        return ClipTable(rows, FRAMES, SAMPLES, facts={"vocabulary": vocabulary})

    def sources(self, rows: list[Row], scratch: Path) -> Path:
        if root := extracted(self.raw):
            return root
        # What was downloaded has been checked already, and cut-down copies have no known sums.
        md5s = self.options.parts or (archive.MD5S if self.has_published_words() else {})
        wanted = {row.id for row in rows}
        archive.unpack(archive.find(self.raw), wanted, scratch, {} if self.may_fill() else md5s)
        return scratch
