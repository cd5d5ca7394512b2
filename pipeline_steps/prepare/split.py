"""Divide a shard set's words and clips into training, validation and test, which share nothing.

The corpus's own module draws the split. What follows holds for every corpus, whatever it drew.
"""

from dataclasses import replace
from importlib import import_module
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline_steps.corpora import adapter_of
from pipeline_steps.corpora.tables import PARTS, ClassSplit
from pipeline_steps.prepare.overlap import Parts, disjoint, overlap
from pipeline_steps.prepare.skipping import refuse_too_many
from pipeline_steps.specs.prepare import SplitClasses
from pipeline_steps.step import Step, run
from pipeline_steps.store.shards import ShardSet, StoredClip
from pipeline_steps.store.starting_model import SEEN, Seen, seen_by, speaker_mark, word_mark
from protocat.errors import InputError
from protocat.progress import log


class Outcome(NamedTuple):
    parts: Parts
    about: dict[str, Any]
    seen: Seen


def unseen(parts: Parts, drawn: ClassSplit, seen: Seen, corpus: str) -> Parts:
    """Without the held-out words, speakers and clips that the starting model has seen."""

    def is_allowed(clip: StoredClip, part: str) -> bool:
        if clip.word in drawn.novel and not seen.allows_word(clip.word, part):
            return False
        if drawn.by_speaker and not seen.allows_marks({speaker_mark(corpus, clip.speaker)}, part):
            return False
        return seen.allows(clip, part)

    return {part: [c for c in clips if is_allowed(c, part)] for part, clips in parts.items()}


def seen_after(parts: Parts, before: Seen, corpus: str) -> Seen:
    """What a model that trains on this split will have seen."""
    marks = {part: set(earlier) for part, earlier in before.marks.items()}
    for part in marks:
        marks[part].update(mark for c in parts[part] for mark in (c.content, c.recording))
        marks[part].update(map(word_mark, {clip.word for clip in parts[part]}))
        marks[part].update(speaker_mark(corpus, s) for s in {c.speaker for c in parts[part]})
    return Seen(marks)


def left_out(before: Parts, after: Parts, cause: str) -> list[dict[str, str]]:
    kept = {clip.id for clips in after.values() for clip in clips}
    gone = (clip.id for clips in before.values() for clip in clips if clip.id not in kept)
    return [{"clip": clip, "cause": cause} for clip in gone]


def divide(shards: ShardSet, spec: SplitClasses) -> Outcome:
    adapter, frames, catalogue = adapter_of(spec), shards.about["frames"], shards.catalogue()
    if adapter.is_collection and "audio" in shards.about["streams"]:
        from pipeline_steps.prepare.copies import with_copies_merged

        catalogue = replace(catalogue, clips=with_copies_merged(shards, catalogue.clips))
    seen = seen_by(spec.start_from, spec.corpus)
    has_copies = len({clip.content for clip in catalogue.clips.values()}) < len(catalogue.clips)
    if spec.stored and adapter.is_collection and has_copies:
        # The stored split knew nothing of them, and dropping them could empty a part.
        share = shards.result.manifest.content["settings"]["novel_share"]
        spec = replace(spec, stored=False, selection={"novel_share": share})
    if spec.stored:
        drawn = shards.own_split()
    else:
        drawn = import_module(adapter.splitter).draw(catalogue, spec, seen)

    causes = {problem["clip"]: problem["cause"] for problem in shards.about["skipped"]}
    missing = [
        {"clip": clip, "cause": causes.pop(clip, "is not in the shards")}
        for clip, _ in drawn.clips
        if clip not in catalogue.clips
    ]
    refuse_too_many(missing, len(drawn.clips), spec)
    listed = {row.id for row in catalogue.rows}
    missing += [{"clip": c, "cause": cause} for c, cause in causes.items() if c not in listed]

    parts: Parts = {part: [] for part in PARTS}
    for clip, part in drawn.clips:
        if clip in catalogue.clips:
            parts[part].append(catalogue.clips[clip])
    for clips in parts.values():
        clips.sort(key=lambda clip: clip.source)
    separate = parts if drawn.as_authors else disjoint(parts, frames)
    final = unseen(separate, drawn, seen, spec.corpus)
    repeated = left_out(parts, separate, "is a copy, or shares frames with another part")
    learnt = left_out(separate, final, "was seen by the starting model")
    if emptied := [part for part in PARTS if separate[part] and not final[part]]:
        raise InputError(
            f"start_from: {spec.start_from} has seen every clip of the {emptied[0]} part, so "
            "nothing is left to hold out. Use the split that it was trained on, or another model."
        )

    notes = list(drawn.notes)
    if repeated:
        notes.append(f"{len(repeated)} clips were left out as copies of others, in whole or part.")
    if learnt:
        notes.append(f"{len(learnt)} clips were left out, as the starting model has seen them.")
    words = {clip.word for clips in final.values() for clip in clips}
    base, novel = sorted(words - drawn.novel.keys()), sorted(words & drawn.novel.keys())
    about = {
        "split": spec.split,
        "words": base + novel,
        "base": len(base),
        "published": drawn.published and not learnt,
        "overlap": overlap(final, frames),
        "credit": adapter.credit,
        "sound": adapter.sound_window(frames),
        "notes": notes,
        "skipped": missing,
        "left_out": repeated + learnt,
    }
    return Outcome(final, about, seen_after(final, seen, spec.corpus))


def split(step: Step[SplitClasses]) -> None:
    shards = ShardSet(step.inputs["shards"])
    parts, about, seen = divide(shards, step.spec)
    for note in about["notes"]:
        log.warning(note)
    labels, keys = {word: n for n, word in enumerate(about["words"])}, shards.column("key")
    rows = [
        {"id": clip.id, "key": str(keys[clip.row]), "word": clip.word, "part": part}
        | {"novel": labels[clip.word] >= about["base"], "label": labels[clip.word], "row": clip.row}
        for part, clips in parts.items()
        for clip in clips
    ]
    pq.write_table(pa.Table.from_pylist(rows), step.out / "split.parquet")
    step.write_json("split.json", about)
    step.write_json(SEEN, seen.as_json())


if __name__ == "__main__":
    run(split)
