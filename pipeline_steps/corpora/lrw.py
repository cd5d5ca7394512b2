"""Lip Reading in the Wild (Chung and Zisserman, 2016), as archives or as an extracted folder.

lipread_mp4/WORD/{train,val,test}/WORD_00001.mp4
"""

import os
import random
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pipeline_steps import keys
from pipeline_steps.corpora import ClipTable, Options, Row, absent, claim, lrw_archive, may_fill
from pipeline_steps.corpora.lists import LISTS, SEED, Lists, divided, draw, hashes, published
from protocat.errors import InputError

FRAMES, SAMPLES = 29, 19_456
FOLDERS = ("train", "val", "test")
PAPER = {"words": [64, 16, 20], "clips": [530, 35, 35], "held_out": 150}
ACCESS = (
    "LRW is licensed: apply at https://www.bbc.co.uk/rd/projects/lip-reading-datasets. Then set "
    "LRW_USERNAME and LRW_PASSWORD (or add the server to your netrc file), or link a folder there "
    "that holds the seven parts, lrw-v1.tar, lrw-v1.tar.bz2 or lipread_mp4/WORD/train/*.mp4."
)
Listing = dict[str, dict[str, list[str]]]  # clip ids, by word and folder


def extracted(raw: Path) -> Path | None:
    """The folder that holds the words' folders, however it is wrapped."""
    for depth in range(4):
        for folder in raw.glob("[!._]*/" * (depth + 1) + "train"):
            if any(folder.glob(f"{folder.parent.name}_*.mp4")):
                return folder.parents[1]
    return None


def as_in_paper(settings: Options) -> bool:
    return all(settings[name] == value for name, value in PAPER.items())


def clips_in(root: Path, words: Iterable[str]) -> list[str]:
    folders = [f"{word}/{folder}" for word in words for folder in FOLDERS]
    names = (f"{f}/{name}" for f in folders if (root / f).is_dir() for name in os.listdir(root / f))
    return [clip for name in names if (clip := lrw_archive.clip_id(name))]


def fingerprint(raw: Path, settings: Options, sample: bool = False) -> str | None:
    if root := extracted(raw):
        words = published("lrw")["train_clips"] if as_in_paper(settings) else os.listdir(root)
        files = [root / f"{clip}.mp4" for clip in clips_in(root, words)]
        return f"folder:{keys.fingerprint(root, files, sample)}"
    files = lrw_archive.find(raw)
    if not files or (may_fill(raw) and unfetched(raw, settings)):
        return None
    return f"{files[0].name}:{keys.fingerprint(raw, files)}"


def unfetched(raw: Path, settings: Options) -> dict[str, str]:
    parts = settings["parts"] or lrw_archive.PARTS
    if any(file.name not in parts for file in lrw_archive.find(raw)):
        return {}
    return {name: md5 for name, md5 in parts.items() if not (raw / name).exists()}


def acquire(raw: Path, settings: Options, threads: int) -> None:
    from requests.auth import HTTPBasicAuth
    from requests.utils import get_netrc_auth

    from pipeline_steps.corpora.download import download

    if fingerprint(raw, settings):
        return
    login = os.environ.get("LRW_USERNAME", ""), os.environ.get("LRW_PASSWORD", "")
    user, password = login if all(login) else get_netrc_auth(settings["url"]) or login
    if not (user and password and may_fill(raw)):
        raise absent(raw, ACCESS)
    claim(raw)
    for name, md5 in unfetched(raw, settings).items():
        download(
            f"{settings['url']}/{name}",
            raw / name,
            md5,
            HTTPBasicAuth(user.encode(), password.encode()),
        )


def published_listing() -> Listing:
    """The ids follow from the counts, so the paper's split needs no look at the data."""
    facts = published("lrw")
    listing: Listing = {word: {} for word in facts["words"]}
    for word, train in facts["train_clips"].items():
        for folder, count in zip(FOLDERS, (train, 50, 50), strict=True):
            listing[word][folder] = [f"{word}/{folder}/{word}_{n + 1:05}" for n in range(count)]
    return listing


def found_listing(raw: Path) -> Listing:
    root = extracted(raw)
    clips = (
        clips_in(root, os.listdir(root)) if root else lrw_archive.clip_ids(lrw_archive.find(raw))
    )
    listing: Listing = defaultdict(lambda: {folder: [] for folder in FOLDERS})
    for clip in sorted(clips):
        word, folder, _ = clip.split("/")
        listing[word][folder].append(clip)
    return listing


def draw_lists(listing: Listing, settings: Options, raw: Path) -> Lists:
    """The authors' procedure, call for call: any other use of the generator changes the lists."""

    def start() -> tuple[random.Random, dict[str, list[str]]]:
        rng = random.Random(SEED)
        words = draw(rng, sorted(listing), sum(settings["words"]), f"{raw}: words")
        return rng, divided(words, settings["words"], settings["split"])

    lists: Lists = {name: [] for name in LISTS}
    rng, groups = start()
    for name, words in groups.items():
        for word in words:
            for folder, count in zip(FOLDERS, settings["clips"], strict=True):
                clips = draw(rng, listing[word][folder], count, f"{raw}: clips in {word}/{folder}")
                lists[name] += [(clip, word) for clip in clips]
    rng, groups = start()
    taken, held_out = {clip for clip, _ in lists["train"]}, settings["held_out"]
    for word in groups["train"]:
        spare = [clip for folder in FOLDERS for clip in listing[word][folder] if clip not in taken]
        clips = draw(rng, spare, 2 * held_out, f"{raw}: clips of {word} left to hold out")
        lists["aux_val"] += [(clip, word) for clip in clips[:held_out]]
        lists["aux_test"] += [(clip, word) for clip in clips[held_out:]]
    return lists


def clip_table(raw: Path, settings: Options) -> ClipTable:
    listing = published_listing() if as_in_paper(settings) else found_listing(raw)
    lists = draw_lists(listing, settings, raw)
    is_published = hashes(lists) == published("lrw")["sha256"]
    if as_in_paper(settings) and not settings["split"] and not is_published:
        raise InputError("this Python's random.sample does not give the published LRW split")
    rows = [
        Row(clip, word, f"{clip}.mp4", *LISTS[name]) for name in LISTS for clip, word in lists[name]
    ]
    return ClipTable(rows, FRAMES, SAMPLES, is_published)


def sources(raw: Path, settings: Options, rows: list[Row], scratch: Path) -> Path:
    if root := extracted(raw):
        return root
    # What was downloaded has been checked already, and cut-down copies have no known sums.
    md5s = settings["parts"] or (lrw_archive.MD5S if as_in_paper(settings) else {})
    lrw_archive.unpack(
        lrw_archive.find(raw), {row.id for row in rows}, scratch, {} if may_fill(raw) else md5s
    )
    return scratch
