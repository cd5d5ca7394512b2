"""The registry of corpora. Only an adapter, which is a package here, knows its corpus."""

from pipeline_steps.corpora.adapter import Adapter
from pipeline_steps.corpora.demo import Demo
from pipeline_steps.corpora.folder import Folder
from pipeline_steps.corpora.grid import Grid
from pipeline_steps.corpora.lrw import Lrw
from pipeline_steps.corpora.lrw1000 import Lrw1000
from pipeline_steps.specs.prepare import CorpusSpec

CORPORA: dict[str, type[Adapter]] = {kind.name: kind for kind in (Demo, Grid, Lrw, Lrw1000, Folder)}


def adapter_of(spec: CorpusSpec) -> Adapter:
    kind = CORPORA[spec.corpus]
    return kind(kind.Options(**spec.options or {}))
