"""Giving clips their parts, so that those which share frames or are copies stay together."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator

from pipeline_steps.store.shards import StoredClip
from pipeline_steps.store.starting_model import Seen

SHARES = {"train": 0.6, "val": 0.2, "test": 0.2}  # of a base word's clips
# Unbroken speech has to be cut somewhere, and each cut may cost the clips that lie across it.
MOST_CUTS, SHORTEST_PIECE = 25, 20


def stretches(clips: list[StoredClip], frames: int) -> Iterator[list[StoredClip]]:
    """Runs of clips in which each shares frames with the last."""
    longest = max(len(clips) // MOST_CUTS, SHORTEST_PIECE)
    run: list[StoredClip] = []
    for clip in sorted(clips, key=lambda clip: (clip.recording, clip.first)):
        joins = run and clip.recording == run[-1].recording and clip.first < run[-1].first + frames
        if run and (not joins or len(run) == longest):
            yield run
            run = []
        run.append(clip)
    yield run


def parts_by_stretch(
    clips: list[StoredClip], frames: int, novel: dict[str, str], rng: random.Random, seen: Seen
) -> dict[str, str]:
    """By clip. Each stretch goes to the part that most lacks its words, rare ones above all."""
    copies = defaultdict(list)
    for clip in clips:
        copies[clip.content].append(clip)
    originals = [same[0] for same in copies.values()]
    totals = Counter(clip.word for clip in originals)
    given: Counter[tuple[str, str]] = Counter()

    def lack(word: str, part: str) -> float:
        if word in novel and novel[word] != part:
            return 0
        wanted = totals[word] * (1 if word in novel else SHARES[part])
        return (1 - given[word, part] / wanted) / totals[word]

    runs = list(stretches(originals, frames))
    parts: dict[str, str] = {}
    for run in rng.sample(runs, len(runs)):
        members = [copy for clip in run for copy in copies[clip.content]]
        allowed = [part for part in SHARES if all(seen.allows(clip, part) for clip in members)]
        _, _, part = max(
            (sum(lack(clip.word, part) for clip in run), SHARES[part], part) for part in allowed
        )
        given.update((clip.word, part) for clip in run)
        parts |= {clip.id: part for clip in members}
    return parts
