"""Whether the raw data is still what a shard set was made from."""

from pipeline_steps.corpora.adapter import Adapter
from pipeline_steps.store import format1
from pipeline_steps.store.hashing import REMEMBERED
from pipeline_steps.store.manifest import Manifest
from protocat.files import write_text


def raw_change(shards: Manifest, adapter: Adapter, remember: bool) -> str | None:
    """None also where the raw data is absent, or is in a form that cannot be compared."""
    raw, then = adapter.raw_files(), shards.content["raw"]
    if raw is None or raw.form != then.partition(":")[0]:
        return None
    now = raw.fingerprint(remember)
    if shards.content["format"] == 1:
        # Its own fingerprint only samples the files, so a whole one is noted at first sight.
        note = REMEMBERED / shards.folder.name
        if note.exists():
            then = note.read_text()
        elif then == format1.fingerprint(adapter, raw):
            then = now
            if remember:
                write_text(note, now)
    if now == then:
        return None
    return f"{adapter.raw} has changed since {shards.folder} was made from it"
