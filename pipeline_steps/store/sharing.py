"""What DVC sees: links to the current experiment's shards and runs, in folders of its own.

DVC replaces whole folders and pushes all that is in them. So it never holds the only copy of a
result, nor one that has been superseded. What it pulls is linked into the store before a run.
"""

import os
import shutil
from pathlib import Path

from pipeline_steps.store.manifest import NAME, Manifest
from pipeline_steps.store.places import DVC_OUTPUTS, keyed_folders


def linked_path(name: str) -> Path:
    """Where DVC has the shard set or run of this name."""
    path = Path(name)
    return DVC_OUTPUTS[path.parents[1]] / path.parent.name / path.name


def link_file(source: str, target: str) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:  # another disk, or one without hard links
        shutil.copy2(source, target)


def link_folder(manifest: Manifest, target: Path) -> None:
    """Its manifest and the files listed there appear at `target` all at once."""
    partial = target.with_name(f"{target.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    for name in [*manifest.content["files"], NAME]:
        (partial / name).parent.mkdir(parents=True, exist_ok=True)
        link_file(str(manifest.folder / name), str(partial / name))
    shutil.rmtree(target, ignore_errors=True)
    partial.replace(target)


def is_whole(manifest: Manifest) -> bool:
    """A pull may have been interrupted."""
    return all((manifest.folder / name).is_file() for name in manifest.content["files"])


def pulled_folders() -> dict[str, Path]:
    """By name, what DVC has and the store lacks, unless it was made from other builds than ours."""
    pulled = [
        manifest
        for manifest in filter(None, map(Manifest.find, keyed_folders(*DVC_OUTPUTS.values())))
        if not Path(manifest.name, NAME).exists()
        and manifest.folder == linked_path(manifest.name)
        and is_whole(manifest)
    ]
    builds: dict[str, str | None] = {}
    return {m.name: m.folder for m in pulled if not m.staleness(builds)}


def take_in_pulled() -> None:
    for name, folder in pulled_folders().items():
        link_folder(Manifest.read(folder), Path(name))


def unlink_remade() -> None:
    """Take from DVC what the store has in another build, so that its stage runs again."""
    for folder in keyed_folders(*DVC_OUTPUTS.values()):
        linked = Manifest.find(folder)
        own = linked and Manifest.find(Path(linked.name))
        if linked and own and own.content != linked.content:
            shutil.rmtree(folder)


def offer(home: Path, names: list[str]) -> None:
    """Make DVC's folder for `home` hold exactly these results, of those that are here."""
    take_in_pulled()
    unlink_remade()
    output = DVC_OUTPUTS[home]
    output.mkdir(parents=True, exist_ok=True)
    wanted = {linked_path(name): Manifest.find(Path(name)) for name in names}
    for folder in keyed_folders(output):
        linked = Manifest.find(folder)
        if not (wanted.get(folder) and linked and is_whole(linked)):
            shutil.rmtree(folder)
    for folder, manifest in wanted.items():
        if manifest and not folder.exists():
            link_folder(manifest, folder)
