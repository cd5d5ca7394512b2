"""Planning one shard set: whether it exists, and whether the raw data still agrees with it."""

from pathlib import Path
from typing import Any

from pipeline_steps import corpora, keys
from pipeline_steps.jobs import CACHE, SHARDS, Job
from pipeline_steps.manifest import NAME
from pipeline_steps.settings import Settings
from protocat.errors import InputError
from protocat.files import write_text

# Raise this when the same settings would give other shards; a golden test tells when.
SHARD_FORMAT = 1
PLACES = ("url", "parts", "lists", "frames", "audio", "info")  # settings that are in no key


def plan_shards(settings: Settings, corpus: str, split: int) -> list[Job]:
    """The jobs that acquire the corpus, list its clips and write its shards."""
    adapter, facts = corpora.adapter(corpus), corpora.CORPORA[corpus]
    section = getattr(settings, corpus).model_dump(mode="json")
    places = {name: section.pop(name) for name in PLACES if name in section}
    keyed: dict[str, Any] = section | {"corpus": corpus, "split": split, "crop": settings.crop}
    keyed |= {"format": SHARD_FORMAT, "data_version": settings.data_version}
    if facts.reader == "faces":
        keyed["landmarks"] = settings.landmarks
    if lists := places.get("lists"):
        keyed["own_lists"] = keys.fingerprint(Path(lists), Path(lists).glob("*.csv"))
    raw = corpora.RAW / corpus
    if raw.is_symlink() and not raw.exists():
        fingerprint = None
    else:
        fingerprint = adapter.fingerprint(raw, keyed | places)
    if facts.changes:
        keyed["clips"] = remembered(corpus, fingerprint)

    local = places | {"max_skipped": settings.max_skipped}
    acquire = Job("acquire", CACHE / corpus, "acquire", keyed, local=local, reusable=False)
    table = Job(
        "clip_table", CACHE / corpus, "clips", keyed, local=local, reusable=False, after=[acquire]
    )
    shards = Job(
        "shards",
        SHARDS / corpus,
        f"split{split}",
        keyed,
        local=local | {"table": table.name},
        after=[table],
    )
    if settings.shared_shards and not (shards.folder / NAME).exists():
        if not settings.shared_shards.is_dir():
            raise InputError(f"shared_shards: {settings.shared_shards} is not a folder")
        copy = settings.shared_shards / corpus / shards.folder.name
        shards.elsewhere = copy if (copy / NAME).exists() else None
    if shards.manifest and fingerprint:
        # An archive and its unpacked folder cannot be compared.
        (form, now), (old_form, then) = (
            fingerprint.split(":"),
            shards.manifest.content["raw"].split(":"),
        )
        if form == old_form and now != then:
            raise InputError(
                f"{raw} has changed since {shards.folder} was made from it. Put it back, or "
                f"raise `data_version` to {settings.data_version + 1} to make new shards."
            )
    return [acquire, table, shards]


def remembered(corpus: str, fingerprint: str | None) -> str | None:
    """Keep the fingerprint in a file for git, so that a clone without the clips finds the key."""
    path = Path("data", f"{corpus}.fingerprint")
    stored = path.read_text().strip() if path.exists() else None
    if fingerprint and fingerprint != stored:
        write_text(path, f"{fingerprint}\n")
    return fingerprint or stored
