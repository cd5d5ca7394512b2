"""A synthetic corpus, written as real mp4 files in LRW's layout and read as LRW is."""

import shutil
from multiprocessing import Pool
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from pipeline_steps.corpora.adapter import Adapter, Extent, RawFiles, absent, extent_of_lists
from pipeline_steps.corpora.lrw import FRAMES, Lrw, LrwOptions, extracted
from pipeline_steps.corpora.tables import ClipTable, Row
from pipeline_steps.fields import Section, Triple
from protocat.progress import tracked


class DemoOptions(Section):
    words: Triple = (24, 8, 10)  # base, validation, test
    clips: Triple = (20, 2, 2)  # of each word, from its train, val and test folders
    held_out: PositiveInt = 5  # more clips of each base word, for validation and again for testing


class Demo(Adapter[DemoOptions]):
    name, title, Options = "demo", "Demo (synthetic data)", DemoOptions
    layout = "Remove it, and the demo is generated afresh."
    reader, splitter = Lrw.reader, Lrw.splitter
    synthetic = True

    def clips_per_folder(self) -> dict[str, int]:
        train, validation, test = self.options.clips
        return {"train": train + 2 * self.options.held_out, "val": validation, "test": test}

    def shard_options(self) -> dict[str, Any]:
        return {"words": sum(self.options.words), "clips": list(self.clips_per_folder().values())}

    def raw_options(self) -> dict[str, Any]:
        return self.options.model_dump(mode="json")

    def as_lrw(self) -> Lrw:
        """Each size of demo has a folder, so that one never changes under another's shards."""
        counts = [sum(self.options.words), *self.clips_per_folder().values()]
        return Lrw(LrwOptions(**dict(self.options)), self.raw / "-".join(map(str, counts)))

    def split_options(self, split: int, remember: bool = False) -> dict[str, Any]:
        return self.as_lrw().split_options(split)

    def raw_files(self) -> RawFiles | None:
        return self.as_lrw().raw_files()

    def can_acquire(self) -> bool:
        return self.may_fill()

    def usual_extent(self) -> Extent:
        drawn, listed = sum(self.options.clips), sum(self.clips_per_folder().values())
        return extent_of_lists(self.options, drawn, listed, FRAMES)

    def acquire(self, threads: int) -> None:
        from pipeline_steps.corpora.demo import synthetic

        if extracted(target := self.as_lrw().raw):
            return
        if not self.may_fill():
            raise absent(target, f"Remove {self.raw}, and the demo is generated afresh.")
        self.claim()
        scratch = self.raw / ".generating"
        shutil.rmtree(scratch, ignore_errors=True)
        paths = [
            scratch / "lipread_mp4" / word / folder / f"{word}_{number + 1:05}.mp4"
            for word in synthetic.vocabulary(sum(self.options.words))
            for folder, count in self.clips_per_folder().items()
            for number in range(count)
        ]
        with Pool(threads) as pool:
            list(tracked(pool.imap(synthetic.write_clip, paths, 8), len(paths), "generating"))
        scratch.replace(target)

    def clip_table(self) -> ClipTable:
        return self.as_lrw().clip_table()

    def sources(self, rows: list[Row], scratch: Path) -> Path:
        return self.as_lrw().sources(rows, scratch)
