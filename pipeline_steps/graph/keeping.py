"""`protocat keep`: letting finished results stand in for those that today's code would make."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipeline_steps.graph import keys
from pipeline_steps.graph.jobs import name_of
from pipeline_steps.graph.training import FITTING_CONDITIONS, frozen_layer
from pipeline_steps.settings import Settings, in_table_order
from pipeline_steps.specs import SPECS
from pipeline_steps.specs.base import Spec
from pipeline_steps.specs.prepare import SplitClasses, WriteShards
from pipeline_steps.store import format1
from pipeline_steps.store.hashing import digest, fingerprint
from pipeline_steps.store.kept import Kept
from pipeline_steps.store.manifest import Manifest, Result
from pipeline_steps.store.places import CACHE, RUNS, SHARDS, keyed_folders, label_of
from pipeline_steps.store.published import behind_results, receipts


def spec_of(manifest: Manifest) -> Spec | None:
    """A result's settings in today's terms, or None if no step of today makes its like."""
    step, values = manifest.content["step"], dict(manifest.content["settings"])
    try:
        if manifest.content["format"] == 1:
            step, values = from_format_1(step, values)
        return SPECS[step].parse(values)
    except (KeyError, ValidationError):
        return None


def from_format_1(step: str, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Only what holds weights is carried over. The rest is quick to make again."""
    if step not in ("pretrain", "metatrain", "fit_to_noise", "import_checkpoint"):
        raise KeyError(step)
    if step == "import_checkpoint":
        step = "import_encoder" if "stream" in values else "import_model"
    if "stream" in values:
        values["encoder"] = format1.ENCODER | values["encoder"]
        values["recipe"] = format1.PRETRAINING | values.get("recipe", {})
        return step, values
    return step, values | {
        "modalities": in_table_order(values["modalities"]),
        "recipe": format1.META | values.get("recipe", {}),
        "layer": frozen_layer(values["method"], values["trainable"]),
        "conditions": FITTING_CONDITIONS,
    }


class Keeper:
    """Works through the results in the order of the flow, since each key holds its inputs'."""

    def __init__(self, settings: Settings) -> None:
        self.kept, self.shown = Kept(), behind_results()
        stored = filter(None, map(Manifest.find, keyed_folders(SHARDS, RUNS, CACHE)))
        self.manifests = {m.name: m for m in stored if m.folder == Path(m.name)}
        self.manifests |= {receipt.name: receipt for receipt in receipts()}
        self.shared_shards = settings.shared_shards
        self.checkpoints = {
            format1.sampled(path, [path]): fingerprint(path.parent, [path])
            for files in settings.checkpoints.values()
            for path in files.values()
        }
        self.successors: dict[str, str | None] = {}  # the name that today's plans know it by
        self.old_splits: dict[str, str | None] = {}
        self.results: dict[str, str] = {}  # new names with the old ones that stand in for them
        self.code: dict[str, str] = {}
        self.refused: list[str] = []

    def in_order(self) -> list[tuple[Manifest, Spec]]:
        """Of two that could stand in for one job, the one on show wins, and then the newer."""
        found = [(m, spec) for m in self.manifests.values() if (spec := spec_of(m))]
        found.sort(key=lambda pair: pair[0].content.get("finished", ""), reverse=True)
        rules = list(SPECS)
        return sorted(found, key=lambda p: (rules.index(p[1].rule()), p[0].name not in self.shown))

    def old_split(self, shards: str) -> str | None:
        """The split job that gives just the parts that a shard set of format 1 was written with."""
        from pipeline_steps.prepare.split import divide
        from pipeline_steps.store.shards import ShardSet

        corpus, places = Path(shards).parent.name, [Path(shards)]
        if self.shared_shards:
            places.append(self.shared_shards / corpus / Path(shards).name)
        manifest = next(filter(None, map(Manifest.find, places)), None)
        if manifest is None or not format1.gives_its_split(shards, corpus, None):
            return None
        number = manifest.content["settings"]["split"]
        spec = SplitClasses(corpus=corpus, selection={}, split=number, stored=True)
        shard_set = ShardSet(Result(manifest.folder))
        about = divide(shard_set, spec).about
        if about["left_out"] or about["words"] != shard_set.about["words"]:
            return None
        return self.kept.stand_in(name_of(f"{RUNS}/{corpus}/split", spec, {"shards": shards}))

    def inputs_today(self, manifest: Manifest) -> dict[str, str | None]:
        inputs = manifest.content["inputs"]
        if manifest.content["format"] == 1:
            if inputs["shards"] not in self.old_splits:
                self.old_splits[inputs["shards"]] = self.old_split(inputs["shards"])
            inputs = {
                role: name for role, name in inputs.items() if not name.startswith(f"{CACHE}/")
            }
            inputs["split"] = self.old_splits[inputs["shards"]]
            if "start" in manifest.content["settings"]:  # its split knew nothing of that model
                inputs["split"] = None
        return {role: self.successors.get(name, name) for role, name in inputs.items()}

    def successor(self, manifest: Manifest, spec: Spec) -> str | None:
        inputs = self.inputs_today(manifest)
        if None in inputs.values():
            return None
        if old := getattr(spec, "checkpoint", None):
            spec = replace(spec, checkpoint=self.checkpoints.get(old, old))  # type: ignore[call-arg]
        name = name_of(label_of(manifest.name), spec, inputs)  # type: ignore[arg-type]
        taken = self.results.get(name) or self.kept.stand_in(name)
        if taken not in self.manifests:
            self.results[name] = manifest.name
            return manifest.name
        # What was made from this one is as good as made from the other, if both are the same.
        return taken if self.manifests[taken].build == manifest.build else None

    def keep(self) -> list[Manifest]:
        """Record the stand-ins, and return them."""
        for manifest, spec in self.in_order():
            code = keys.code(*spec.modules())
            self.code |= code
            if isinstance(spec, WriteShards):
                if keys.changed(self.kept.accepted_code(manifest)):
                    self.results[f"{manifest.name}@{digest(code)}"] = manifest.name
                continue
            self.successors[manifest.name] = successor = self.successor(manifest, spec)
            if successor is None and manifest.content["format"] == 1:
                self.refused.append(manifest.name)
        if self.results:
            self.kept.record(self.results, dict(sorted(self.code.items())))
        return [self.manifests[name] for name in self.results.values()]
