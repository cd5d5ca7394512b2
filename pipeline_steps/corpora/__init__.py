"""The registry of corpora. Only an adapter, which is a package here, knows its corpus."""

from collections.abc import Iterator, Mapping

from pipeline_steps.corpora.adapter import Adapter
from pipeline_steps.corpora.arabic import Arabic
from pipeline_steps.corpora.demo import Demo
from pipeline_steps.corpora.folder import Folder
from pipeline_steps.corpora.grid import Grid
from pipeline_steps.corpora.listed import Entry, Listed, ListedOptions
from pipeline_steps.corpora.lrw import Lrw
from pipeline_steps.corpora.lrw1000 import Lrw1000
from pipeline_steps.corpora.manifest import Manifest
from pipeline_steps.corpora.own import FOLDER, adapter_in, own_files
from pipeline_steps.corpora.starter import Starter
from pipeline_steps.specs.prepare import CorpusSpec
from protocat.errors import InputError

__all__ = ["CORPORA", "Entry", "Listed", "ListedOptions", "adapter_of"]

BUILT_IN: dict[str, type[Adapter]] = {
    kind.name: kind for kind in (Demo, Grid, Lrw, Lrw1000, Arabic, Starter, Folder, Manifest)
}


class Registry(Mapping[str, type[Adapter]]):
    """A user's file runs only when its corpus is asked for, so a draft stops nothing else."""

    def __getitem__(self, name: str) -> type[Adapter]:
        if name in BUILT_IN:
            return BUILT_IN[name]
        if not (path := FOLDER / f"{name}.py").is_file():
            raise InputError(f"{path}: is not there, and the results of {name} need it")
        return adapter_in(path, path.read_bytes())

    def __contains__(self, name: object) -> bool:
        return name in BUILT_IN or name in own_files()

    def __iter__(self) -> Iterator[str]:
        return iter(BUILT_IN | own_files())

    def __len__(self) -> int:
        return len(BUILT_IN | own_files())


CORPORA = Registry()


def adapter_of(spec: CorpusSpec) -> Adapter:
    kind = CORPORA[spec.corpus]
    return kind(kind.Options(**spec.options or {}))
