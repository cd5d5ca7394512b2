"""LRW's clip ids, such as ABOUT/train/ABOUT_00001, by word and official folder."""

from collections import defaultdict
from collections.abc import Iterable

from pipeline_steps.corpora.lists import published

FOLDERS = ("train", "val", "test")
Listing = dict[str, dict[str, list[str]]]


def published_listing() -> Listing:
    """Of the authors' hundred words. The ids follow from the counts, with no look at the data."""
    return {
        word: {
            folder: [f"{word}/{folder}/{word}_{number + 1:05}" for number in range(count)]
            for folder, count in zip(FOLDERS, (train, 50, 50), strict=True)
        }
        for word, train in published("lrw")["train_clips"].items()
    }


def listing_of(clips: Iterable[str]) -> Listing:
    listing: Listing = defaultdict(lambda: {folder: [] for folder in FOLDERS})
    for clip in sorted(clips):
        word, folder, _ = clip.split("/")
        listing[word][folder].append(clip)
    return listing
