"""A corpus's held-out clips, relabelled for a model that was trained elsewhere."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from pipeline_steps.prepare.copies import with_copies_merged
from pipeline_steps.specs.evaluate import ScoreModel
from pipeline_steps.store.manifest import Result
from pipeline_steps.store.shards import StoredClip
from pipeline_steps.store.split import Split
from pipeline_steps.store.starting_model import Seen, speaker_mark
from protocat.errors import InputError


class UnseenSplit(Split):
    """The base words are the model's, and the novel ones the corpus's that it has not seen."""

    def __init__(
        self, inputs: Mapping[str, Result], known: list[str], seen: Seen, spec: ScoreModel
    ) -> None:
        super().__init__(inputs)
        own, shape = Split(inputs), spec.cases[0].shape
        self.known = {word.casefold(): label for label, word in enumerate(known)}
        self.notes: list[str] = []
        clips = self.shards.catalogue().clips
        if spec.has_copies:
            clips = with_copies_merged(self.shards, clips)
        needed = shape.shots + min(spec.fewest_queries or shape.queries, shape.queries)
        parts = {part: self.usable(own, clips, seen, part, needed) for part in ("val", "test")}
        novel = {
            part: {clip.word for clip in some if clip.word.casefold() not in self.known}
            for part, some in parts.items()
        }
        if len(novel["test"]) < shape.ways:
            raise InputError(
                f"score_model: {len(novel['test'])} test words are new to {spec.bundle} and have "
                f"{needed} clips that it has not seen, but an episode has {shape.ways} ways. "
                "Lower `ways`, `shots` or `queries`, or choose another `split`."
            )
        new = {word: len(known) + n for n, word in enumerate(sorted(novel["val"] | novel["test"]))}
        self.words, self.base = [*known, *new], len(known)
        rows = [
            (part, clip.row, new.get(clip.word, self.known.get(clip.word.casefold())))
            for part, some in parts.items()
            for clip in some
        ]
        columns = map(np.array, zip(*rows, strict=True))
        self.table = dict(zip(("part", "row", "label"), columns, strict=True))

    def usable(
        self, own: Split, clips: dict[str, StoredClip], seen: Seen, part: str, needed: int
    ) -> list[StoredClip]:
        """The part's unseen clips of known words, and of novel words that have `needed` of them."""
        some, novel = [clips[name] for name in own.column(part, "id")], set(own.words[own.base :])
        some = [clip for clip in some if clip.word in novel or clip.word.casefold() in self.known]
        # Where the corpus holds speakers out, one whom the model has heard is not held out.
        by_speaker = {c.speaker for c in some}.isdisjoint([None, *own.column("train", "speaker")])

        def is_unseen(clip: StoredClip) -> bool:
            speaker = speaker_mark(own.shards.about["corpus"], clip.speaker)
            if by_speaker and not seen.allows_marks({speaker}, part):
                return False
            is_known = clip.word.casefold() in self.known
            return (is_known or seen.allows_word(clip.word, part)) and seen.allows(clip, part)

        unseen = list(filter(is_unseen, some))
        counts = Counter(c.word for c in unseen if c.word.casefold() not in self.known)
        short = {word for word, count in counts.items() if count < needed}
        if part == "test" and (gone := len(some) - len(unseen)):
            self.notes.append(
                f"{gone} test clips were left out, as the model has seen them, their word or "
                "their speaker."
            )
        if part == "test" and short:
            self.notes.append(f"{len(short)} test words were left out, with too few clips.")
        return [clip for clip in unseen if clip.word not in short]

    def word_counts(self, part: str) -> tuple[int, int]:
        """How many base and novel words have clips in the part."""
        is_base = np.unique(self.labels(part)) < self.base
        return int(is_base.sum()), int((~is_base).sum())
