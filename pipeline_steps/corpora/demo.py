"""A synthetic corpus, written as real mp4 files in LRW's layout and read by LRW's adapter."""

import shutil
from multiprocessing import Pool
from pathlib import Path

from pipeline_steps.corpora import ClipTable, Options, Row, absent, claim, lrw, may_fill
from protocat.progress import tracked


def root(raw: Path, settings: Options) -> Path:
    """Each size of demo has a folder, so that one never changes under another's shards."""
    counts = [sum(settings["words"]), *clips_per_folder(settings).values()]
    return raw / "-".join(map(str, counts))


def clips_per_folder(settings: Options) -> dict[str, int]:
    train, validation, test = settings["clips"]
    return {"train": train + 2 * settings["held_out"], "val": validation, "test": test}


def fingerprint(raw: Path, settings: Options) -> str | None:
    folder = root(raw, settings)
    return lrw.fingerprint(folder, settings, sample=True) if lrw.extracted(folder) else None


def acquire(raw: Path, settings: Options, threads: int) -> None:
    from pipeline_steps.corpora import synthetic

    if lrw.extracted(target := root(raw, settings)):
        return
    if not may_fill(raw):
        raise absent(target, f"Remove {raw}, and the demo is generated afresh.")
    claim(raw)
    scratch = raw / ".generating"
    shutil.rmtree(scratch, ignore_errors=True)
    paths = [
        scratch / "lipread_mp4" / word / folder / f"{word}_{number + 1:05}.mp4"
        for word in synthetic.vocabulary(sum(settings["words"]))
        for folder, count in clips_per_folder(settings).items()
        for number in range(count)
    ]
    with Pool(threads) as pool:
        list(tracked(pool.imap(synthetic.write_clip, paths, 8), len(paths), "generating"))
    scratch.replace(target)


def clip_table(raw: Path, settings: Options) -> ClipTable:
    return lrw.clip_table(root(raw, settings), settings)


def sources(raw: Path, settings: Options, rows: list[Row], scratch: Path) -> Path:
    return lrw.sources(root(raw, settings), settings, rows, scratch)
