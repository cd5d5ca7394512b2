"""Before any training: can the split fill the episodes that the settings ask for?"""

import numpy as np

from pipeline_steps.specs.prepare import Check
from pipeline_steps.step import Step, run
from pipeline_steps.store.split import Split
from protocat.config import EpisodeShape
from protocat.errors import InputError

PART_NAMES = {"train": "base", "val": "validation", "test": "test"}


def shortfall(
    split: Split, part: str, shape: EpisodeShape, fewest_queries: int | None
) -> str | None:
    section = "meta." if part == "train" else ""
    counts = np.bincount(split.labels(part), minlength=len(split.words))
    words = np.arange(split.base)
    if part != "train":
        words = split.base + np.flatnonzero(counts[split.base :])
    if not counts[: split.base].any():
        return f"no clip of a base word is in the {part} part. Add clips."
    if len(words) < (1 if part == "val" else shape.ways):  # validation makes do with fewer ways
        return (
            f"there are {len(words)} {PART_NAMES[part]} words, but an episode has "
            f"{shape.ways} ways. Add words or lower `{section}ways`."
        )
    queries = min(fewest_queries or shape.queries, shape.queries)
    for word in words:
        if counts[word] < shape.shots + queries:
            return (
                f"word {split.words[word]!r} has {counts[word]} clips in the {part} part, but an "
                f"episode needs {shape.shots + queries} ({shape.shots} support + {queries} "
                f"query). Add clips, or lower `{section}shots` or `{section}queries`."
            )
    try:
        split.sampler(part, shape, "generalised" if part == "train" else "test")
    except InputError as error:
        return f"in the {part} part, {error}. Set `{section}speakers` to `any`."
    return None


def check(step: Step[Check]) -> None:
    split, spec = Split(step.inputs), step.spec
    demands = [(part, s, spec.fewest_queries) for s in spec.testing for part in ("test", "val")]
    for shape in spec.training:
        demands += [("train", shape, spec.fewest_queries), ("val", shape, 1)]
    for demand in demands:
        if cause := shortfall(split, *demand):
            raise InputError(" ".join([f"{split.result.folder}: {cause}", *split.about["notes"]]))
    if spec.published_only and not split.about["published"]:
        raise InputError(
            f"{split.result.folder}: not the authors' split, so their checkpoints "
            "may have trained on its test clips. For LRW-1000, set `lrw1000.lists` to the folder "
            "data/lrw1000/split of their repository. For weights that never saw these clips, set "
            "`allow_other_split`."
        )


if __name__ == "__main__":
    run(check)
