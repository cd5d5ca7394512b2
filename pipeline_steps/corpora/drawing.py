"""The split of a user's corpus: by the parts that it gives, by speaker, or else by stretch."""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from pipeline_steps.corpora.speakers import ENOUGH_SPEAKERS, described, divide_speakers
from pipeline_steps.corpora.stretches import parts_by_stretch
from pipeline_steps.corpora.tables import PARTS, ClassSplit
from pipeline_steps.prepare.overlap import Footage, disjoint
from pipeline_steps.specs.prepare import SplitClasses
from pipeline_steps.store.places import RAW
from pipeline_steps.store.shards import Catalogue
from pipeline_steps.store.starting_model import Seen, speaker_mark
from protocat.config import FRAME_RATE
from protocat.errors import InputError

FEWEST_WORDS, FEWEST_CLIPS = 6, 4
EPISODE_CLIPS = 2  # a support and a query
MOST_NAMED = 5


def novel_count(words: int, share: float) -> int:
    """For validation, and again for test."""
    return min(max(round(share * words), 2), words // 2 - 1)


def novel_words(words: list[str], share: float, seen: Seen) -> dict[str, str]:
    """The first words validate and the next ones test, passing over those that may not."""
    unlearnt = [word for word in words if seen.allows_word(word, "val")]
    count = min(novel_count(len(words), share), len(unlearnt) // 2)
    unlearnt.sort(key=lambda word: seen.allows_word(word, "test"))
    test = [word for word in unlearnt[count:] if seen.allows_word(word, "test")][:count]
    if len(test) < 2:
        raise InputError(
            f"start_from: that model has been trained or validated on too many of these words. "
            f"Validation and test need two words each that it has not learnt, and {len(unlearnt)} "
            "are left: add words, or start from another model."
        )
    return dict.fromkeys(unlearnt[:count], "val") | dict.fromkeys(test, "test")


class Drawing:
    """In the methods, `parts` holds each clip's part by its id."""

    def __init__(self, catalogue: Catalogue, spec: SplitClasses, seen: Seen) -> None:
        self.catalogue, self.spec, self.seen = catalogue, spec, seen
        self.clips, self.rng = list(catalogue.clips.values()), random.Random(spec.split)
        words = sorted({clip.word for clip in self.clips})
        self.words = self.rng.sample(words, len(words))
        self.held_out, self.share = spec.selection.get("held_out"), spec.selection["novel_share"]

    def supply(self, parts: dict[str, str]) -> Counter[tuple[str, str]]:
        """How many clips each word has in each part, once no two parts overlap."""
        divided = {part: [c for c in self.clips if parts.get(c.id) == part] for part in PARTS}
        kept = disjoint(divided, self.catalogue.frames)
        return Counter((clip.word, part) for part in PARTS for clip in kept[part])

    def novel_within(self, parts: dict[str, str], keep_given: bool = False) -> dict[str, str]:
        """Words that training lacks are novel. More are drawn, unless those are to be kept."""
        supply = self.supply(parts)
        novel: dict[str, str] = {}

        def fits(word: str, part: str) -> bool:
            return supply[word, part] >= EPISODE_CLIPS and self.seen.allows_word(word, part)

        def size(part: str) -> int:
            return list(novel.values()).count(part)

        for word in (word for word in self.words if not supply[word, "train"]):
            if open_parts := [part for part in ("test", "val") if fits(word, part)]:
                novel[word] = min(open_parts, key=size)
        for part, fewest in {"test": 2, "val": 1}.items():
            if keep_given and size(part) >= fewest:
                continue
            spare = [word for word in self.words if word not in novel and fits(word, part)]
            # A share of the words that can serve, or a corpus's few common ones would all be taken.
            common = sum(supply[word, part] >= EPISODE_CLIPS for word in self.words)
            count = max(novel_count(common, self.share), fewest) - size(part)
            novel |= dict.fromkeys(spare[: max(count, 0)], part)
            if size(part) < fewest:
                raise InputError(
                    f"the {part} part needs {fewest} new words with {EPISODE_CLIPS} clips each, "
                    f"and has {size(part)}"
                )
        return novel

    def split(self, parts: dict[str, str], novel: dict[str, str], *notes: str) -> ClassSplit:
        """Without the clips of novel words outside their part, or words too rare for an episode."""
        parts = {c.id: parts[c.id] for c in self.clips if novel.get(c.word) in (None, parts[c.id])}
        supply, said = self.supply(parts), list(notes)
        rare = sorted(w for w in self.words if supply[w, novel.get(w, "train")] < EPISODE_CLIPS)
        if len(set(self.words) - set(rare) - set(novel)) < 2:
            raise InputError(f"fewer than two base words have {EPISODE_CLIPS} clips to train on")
        if rare:
            names = ", ".join(rare[:MOST_NAMED]) + (" and others" if rare[MOST_NAMED:] else "")
            said.append(f"{len(rare)} words were left out, as they have too few clips: {names}.")
        if unused := len(self.clips) - len(parts):
            said.append(f"{unused} clips of new words are not used, as they lie in other parts.")
        seconds = self.catalogue.frames / FRAME_RATE
        lengths = [(row.end or 0) - (row.start or 0) for row in self.catalogue.rows]
        if longer := sum(length > seconds + 1e-6 for length in lengths):
            said.append(
                f"{longer} words last longer than a clip's {seconds:g} s, and lose their ends: "
                f"`{self.spec.corpus}.clip_frames` sets the length."
            )
        clips = [(c.id, parts[c.id]) for c in self.clips if c.id in parts and c.word not in rare]
        return ClassSplit(
            clips, {w: part for w, part in novel.items() if w not in rare}, notes=said
        )

    def as_given(self, parts: dict[str, str]) -> ClassSplit:
        if absent := [part for part in PARTS if part not in parts.values()]:
            raise InputError(f"no clip has the part {absent[0]}: give all three parts, or none")
        frames = self.catalogue.frames
        for part in PARTS:
            footage = Footage([clip for clip in self.clips if parts[clip.id] == part], frames)
            for clip in (c for c in self.clips if parts[c.id] != part and footage.overlaps(c)):
                twin = next(
                    other
                    for other in self.clips
                    if parts[other.id] == part and Footage([other], frames).overlaps(clip)
                )
                raise InputError(
                    f"{twin.id} ({part}) and {clip.id} ({parts[clip.id]}) are copies, or their "
                    f"clips of {frames} frames overlap. Give them one part, or remove one."
                )
        speakers = {clip.speaker: parts[clip.id] for clip in self.clips if clip.speaker}
        shared = [c.speaker for c in self.clips if c.speaker and speakers[c.speaker] != parts[c.id]]
        if self.held_out == "speakers" and (shared or not speakers):
            cause = f"{shared[0]!r} is in two of the given parts" if shared else "none is named"
            raise InputError(f"speakers cannot be held out, as {cause}")
        notes = [f"The given parts have {len(set(shared))} speakers in common."] if shared else []
        drawn = self.split(parts, self.novel_within(parts, keep_given=True), *notes)
        return replace(drawn, by_speaker=bool(speakers) and not shared)

    def by_speaker(self) -> ClassSplit:
        def allows(speaker: str, part: str) -> bool:
            return self.seen.allows_marks({speaker_mark(self.spec.corpus, speaker)}, part)

        if nameless := [clip.id for clip in self.clips if not clip.speaker]:
            raise InputError(f"{nameless[0]} has no speaker")
        everyone = {str(clip.speaker): "train" for clip in self.clips}
        speakers = divide_speakers(everyone, self.rng, allows)
        parts = {clip.id: speakers[str(clip.speaker)] for clip in self.clips}
        drawn = self.split(parts, self.novel_within(parts), described(speakers))
        return replace(drawn, by_speaker=True)

    def by_stretch(self) -> ClassSplit:
        takes = Counter(word for word, _ in {(clip.word, clip.content) for clip in self.clips})
        words = [word for word in self.words if takes[word] >= FEWEST_CLIPS]
        if len(words) < FEWEST_WORDS:
            raise InputError(
                f"has {len(words)} words with {FEWEST_CLIPS} clips that can be read and are not "
                f"copies of others, but training needs {FEWEST_WORDS}"
            )
        novel = novel_words(words, self.share, self.seen)
        parts = parts_by_stretch(self.clips, self.catalogue.frames, novel, self.rng, self.seen)
        return self.split(parts, novel)

    def draw(self, by_clip: Callable[[], ClassSplit]) -> ClassSplit:
        """`by_clip` draws where neither parts nor speakers decide."""
        if len(self.words) < FEWEST_WORDS:
            raise InputError(f"has {len(self.words)} words, but training needs {FEWEST_WORDS}")
        if given := self.catalogue.facts.get("parts"):
            return self.as_given(given)
        if self.held_out == "speakers":
            return self.by_speaker()
        speakers = {clip.speaker for clip in self.clips} - {None}
        if self.held_out == "clips" or len(speakers) < 2:
            return by_clip()
        cause = f"that takes {ENOUGH_SPEAKERS}, and there are {len(speakers)}"
        if len(speakers) >= ENOUGH_SPEAKERS:
            try:
                return self.by_speaker()
            except InputError as error:
                cause = str(error)
        drawn = by_clip()
        return replace(drawn, notes=[f"Speakers are not held out: {cause}.", *drawn.notes])


def draw(
    catalogue: Catalogue,
    spec: SplitClasses,
    seen: Seen,
    by_clip: Callable[[], ClassSplit] | None = None,
) -> ClassSplit:
    drawing = Drawing(catalogue, spec, seen)
    try:
        return drawing.draw(by_clip or drawing.by_stretch)
    except InputError as error:
        raise InputError(f"{RAW / spec.corpus}: {error}") from None
