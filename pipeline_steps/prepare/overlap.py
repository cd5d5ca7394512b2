"""Speech that two parts of a split have in common: finding it, removing it, and stating it."""

from collections import defaultdict
from itertools import combinations

from pipeline_steps.corpora.tables import PARTS
from pipeline_steps.store.shards import StoredClip

Parts = dict[str, list[StoredClip]]


class Footage:
    """Some clips, of which one can ask whether another shares a frame with any."""

    def __init__(self, clips: list[StoredClip], frames: int) -> None:
        self.frames, self.contents = frames, {clip.content for clip in clips}
        self.starts = defaultdict(list)
        for clip in clips:
            self.starts[clip.recording].append(clip.first)

    def overlaps(self, clip: StoredClip) -> bool:
        starts = self.starts.get(clip.recording, ())
        is_near = any(abs(start - clip.first) < self.frames for start in starts)
        return is_near or clip.content in self.contents


def disjoint(parts: Parts, frames: int) -> Parts:
    """Keep one of each set of copies, and drop what shares a frame with an earlier part.

    Copies within a part go too, or one would be the support for the other as a query.
    """
    kept: Parts = {}
    for part in PARTS:
        earlier = Footage([clip for clips in kept.values() for clip in clips], frames)
        originals: dict[str, StoredClip] = {}
        for clip in parts[part]:
            if not earlier.overlaps(clip):
                originals.setdefault(clip.content, clip)
        kept[part] = list(originals.values())
    return kept


def overlap(parts: Parts, frames: int) -> dict[str, float]:
    """For each pair of parts, the percent of the later one's clips that overlap the earlier one.

    "all" is the percent of held-out clips that overlap any earlier part.
    """
    footage = {part: Footage(clips, frames) for part, clips in parts.items()}
    shares, overlapping = {}, set()
    for earlier, later in combinations(PARTS, 2):
        found = {(later, clip.id) for clip in parts[later] if footage[earlier].overlaps(clip)}
        shares[f"{later} with {earlier}"] = len(found) / max(len(parts[later]), 1)
        overlapping |= found
    shares["all"] = len(overlapping) / max(len(parts["val"]) + len(parts["test"]), 1)
    return {name: round(100 * share, 2) for name, share in shares.items()}
