"""Planning a corpus's shards and splits: which set serves, and whether the raw data agrees."""

from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pipeline_steps.corpora.tables import BOTH
from pipeline_steps.fields import Section
from pipeline_steps.graph import keys
from pipeline_steps.graph.jobs import Graph, Job
from pipeline_steps.settings import Settings
from pipeline_steps.specs.prepare import Acquire, ListClips, SplitClasses, WriteShards
from pipeline_steps.store import format1
from pipeline_steps.store.hashing import digest
from pipeline_steps.store.manifest import NAME
from pipeline_steps.store.raw import raw_change
from pipeline_steps.store.starting_model import seen_by
from protocat.config import CONDITIONS
from protocat.errors import InputError
from protocat.files import write_text

# Raise this when the same settings would give other shards; a golden test tells when.
SHARD_VERSION = 2
MOST_NAMED = 5  # of the files that are not read
SomeSection = TypeVar("SomeSection", bound=Section)


class ShardSets:
    """With `record`, fingerprints of the raw data are written down for later runs."""

    def __init__(self, graph: Graph, settings: Settings, corpus: str, record: bool) -> None:
        self.graph, self.settings, self.corpus, self.record = graph, settings, corpus, record
        self.adapter = settings.adapter(corpus)
        self.common: dict[str, Any] = {
            "corpus": corpus,
            "options": self.adapter.options.model_dump(mode="json"),
            "max_skipped": settings.max_skipped,
        }
        self.used: dict[str, Job] = {}
        if (shared := settings.shared_shards) and not shared.is_dir():
            raise InputError(f"shared_shards: {shared} is not a folder")

    @property
    def fingerprint_file(self) -> Path:
        """For git, so that a clone without a user's recordings still finds their shards."""
        return Path("data", f"{self.corpus}.fingerprint")

    def saved(self) -> list[str]:
        """The fingerprint, and then the stream if there is only one."""
        return self.fingerprint_file.read_text().split() if self.fingerprint_file.exists() else []

    @cached_property
    def streams(self) -> tuple[str, ...]:
        return self.adapter.streams(self.record) or tuple(self.saved()[1:]) or BOTH

    @property
    def lone_stream(self) -> list[str]:
        return [] if self.streams == BOTH else list(self.streams)

    def recordings(self) -> str | None:
        if not self.adapter.is_collection:
            return None
        if raw := self.adapter.raw_files():
            return raw.fingerprint(self.record)
        return next(iter(self.saved()), None)

    @cached_property
    def spec(self) -> WriteShards:
        streams = {"streams": self.lone_stream} if self.lone_stream else {}
        finds_faces = self.adapter.finds_faces and "video" in self.streams
        return WriteShards(
            **self.common,
            selection=self.adapter.shard_options() | streams,
            version=SHARD_VERSION,
            data_version=self.settings.data_version,
            crop=self.settings.crop,
            landmarks=self.settings.landmarks if finds_faces else None,
            recordings=self.recordings(),
        )

    @cached_property
    def whole(self) -> Job:
        """The shard set from which every split can be drawn."""
        listing: dict[str, Any] = self.common | {"selection": self.spec.selection}
        acquire = self.graph.add(Acquire(**listing), f"{self.corpus}/acquire")
        table = self.graph.add(ListClips(**listing), f"{self.corpus}/clip-table", {"raw": acquire})
        job = self.graph.add(self.spec, f"{self.corpus}/clips", {"clip_table": table})
        if (shared := self.settings.shared_shards) and not (job.folder / NAME).exists():
            copy = shared / self.corpus / job.folder.name
            if (copy / NAME).exists():
                job.folder, job.inputs = copy, {}
        return job

    def shards(self, split: int) -> Job:
        """A set that 0.2.0 wrote for this split goes on serving, as its runs were made from it."""
        homes = [WriteShards.home, *filter(None, [self.settings.shared_shards])]
        folders = [*self.graph.pulled.values()]
        folders += [folder for home in homes for folder in sorted((home / self.corpus).glob("*"))]
        if old := format1.matching_shards(folders, self.adapter, self.spec, split):
            job = self.graph.jobs.setdefault(old.name, Job(self.spec, old.name, old.folder))
            recordings = old.content["settings"].get("clips") if self.spec.recordings else None
        else:
            job, recordings = self.whole, self.spec.recordings
        if recordings and self.record and not self.used:
            path, line = self.fingerprint_file, " ".join([recordings, *self.lone_stream]) + "\n"
            if not path.exists() or path.read_text() != line:
                write_text(path, line)
        return self.used.setdefault(job.name, job)

    def split(self, shards: Job, split: int) -> Job:
        bundle = self.settings.start_from
        selection = self.adapter.split_options(split, self.record)
        stored = format1.gives_its_split(shards.name, self.corpus, bundle)
        spec = SplitClasses(
            **self.common,
            selection={} if stored else selection,
            split=split,
            stored=stored,
            seen=digest(seen_by(bundle, self.corpus).as_json()) if bundle else None,
            start_from=bundle,
        )
        return self.graph.add(spec, f"{self.corpus}/split", {"shards": shards})

    def check_raw_data(self) -> None:
        for job in self.used.values():
            if job.manifest and (change := raw_change(job.manifest, self.adapter, self.record)):
                raise InputError(
                    f"{change}. Put it back, or raise `data_version` to "
                    f"{self.settings.data_version + 1} to make new shards."
                )

    def notices(self) -> list[str]:
        notices = self.adapter.notices()
        if unread := self.adapter.unread_files():
            more = f", and {len(unread) - MOST_NAMED} more" if len(unread) > MOST_NAMED else ""
            names = ", ".join(map(str, unread[:MOST_NAMED]))
            notices.append(f"Not read as recordings: {names}{more}. {self.adapter.layout}")
        for job in self.used.values():
            if job.manifest and (
                changed := keys.changed(self.graph.kept.accepted_code(job.manifest))
            ):
                notices.append(
                    f"The code that made {job.folder} has changed since: {', '.join(changed)}. "
                    f"Raise `data_version` to {self.settings.data_version + 1} to crop again, or "
                    "run `protocat keep` if the crops are the same."
                )
        return notices


def narrowed(section: SomeSection, name: str, possible: list[str], cause: str) -> SomeSection:
    """A list that is a default shrinks to what is possible. One that was typed must be so."""
    field = name.rpartition(".")[2]
    wanted = getattr(section, field)
    kept = [value for value in wanted if value in possible]
    if kept != wanted and (field in section.model_fields_set or not kept):
        lacking = ", ".join(value for value in wanted if value not in kept)
        raise InputError(f"{name}: {cause}, so it cannot give {lacking}. Leave that out.")
    return section.model_copy(update={field: kept})


def fitted_to_streams(settings: Settings, shard_sets: list[ShardSets]) -> Settings:
    """With only the modalities and conditions that every corpus has the streams for."""
    lone = {sets.streams[0]: sets.corpus for sets in shard_sets if sets.lone_stream}
    if len(lone) > 1:
        raise InputError(f"corpora: {' and '.join(lone.values())} have no stream in common")
    for stream, corpus in lone.items():
        cause = f"{corpus} has only {stream}"
        conditions = [name for name in CONDITIONS if CONDITIONS[name].stream in (None, stream)]
        robustness = narrowed(settings.robustness, "robustness.conditions", conditions, cause)
        settings = narrowed(settings, "modalities", [stream], cause)
        settings = settings.model_copy(update={"robustness": robustness})
    for sets in shard_sets:
        sets.settings = settings
    return settings
