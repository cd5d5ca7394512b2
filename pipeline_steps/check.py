"""Before any training: can the corpus fill the episodes that the settings ask for?"""

from typing import Any

import numpy as np

from pipeline_steps.corpus import Corpus
from pipeline_steps.step import Step, run
from protocat.errors import InputError

PART_NAMES = {"train": "base", "val": "validation", "test": "test"}


def check_part(
    corpus: Corpus, part: str, shape: dict[str, Any], fewest_queries: int | None
) -> None:
    where, setting = corpus.shards.manifest.folder, "meta." if part == "train" else ""
    counts = np.bincount(corpus.labels(part), minlength=len(corpus.words))
    words = (
        np.arange(corpus.base)
        if part == "train"
        else corpus.base + np.flatnonzero(counts[corpus.base :])
    )
    if not counts[: corpus.base].any():
        raise InputError(f"{where}: no clip of a base word is in the {part} part. Add clips.")
    # Validation makes do with fewer ways.
    if len(words) < (1 if part == "val" else shape["ways"]):
        raise InputError(
            f"{where}: there are {len(words)} {PART_NAMES[part]} words, but an episode has "
            f"{shape['ways']} ways. Add words or lower `{setting}ways`."
        )
    queries = min(fewest_queries or shape["queries"], shape["queries"])
    for word in words:
        if counts[word] < shape["shots"] + queries:
            raise InputError(
                f"{where}: word {corpus.words[word]!r} has {counts[word]} clips in the {part} "
                f"part, but an episode needs {shape['shots'] + queries} ({shape['shots']} support "
                f"+ {queries} query). Add clips, or lower `{setting}shots` or `{setting}queries`."
            )


def check(step: Step) -> None:
    corpus, fewest = Corpus(step.inputs["shards"]), step.settings["fewest_queries"]
    for shape in step.settings["testing"]:
        check_part(corpus, "test", shape, fewest)
        check_part(corpus, "val", shape, fewest)
    for shape in step.settings["training"]:
        check_part(corpus, "train", shape, fewest)
        check_part(corpus, "val", shape, 1)
    if step.settings["published_only"] and not corpus.about["published"]:
        raise InputError(
            f"{corpus.shards.manifest.folder}: not the authors' split, so their checkpoints "
            "may have trained on its test clips. For LRW-1000, set `lrw1000.lists` to the folder "
            "data/lrw1000/split of their repository. For weights that never saw these clips, set "
            "`allow_other_split`."
        )


if __name__ == "__main__":
    run(check)
