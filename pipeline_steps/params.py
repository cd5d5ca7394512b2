"""Reading the settings: the preset, under params.yaml, under `--config`.

Nothing that was typed is dropped or guessed at. A mistake is named with its file and line.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from pipeline_steps import PROJECT
from pipeline_steps.fields import as_list, suggestion
from pipeline_steps.settings import Settings, with_own_corpora
from protocat.errors import InputError

PRESETS = PROJECT / "workflow" / "presets"
OWN_PRESETS = Path("presets")  # in the working folder
PARAMS = Path("params.yaml")
UNKNOWN = ("extra_forbidden", "unexpected_keyword_argument")  # pydantic's kinds of error
THOUSANDS = re.compile(r"\d+\.\d{3}")  # 10.000 is ten to some people, and ten thousand to others
Address = tuple[str, ...]  # of a setting, such as ("meta", "epochs")


@dataclass(frozen=True)
class Source:
    """Settings from one place. A file also has the YAML nodes, which know their lines."""

    name: str
    values: dict[str, Any]
    nodes: dict[Address, tuple[int, Node]] = field(default_factory=dict)

    def place(self, address: Address) -> str:
        for length in range(len(address), 0, -1):
            if address[:length] in self.nodes:
                return f"{self.name}, line {self.nodes[address[:length]][0]}"
        return self.name


def located(node: Node | None, above: Address = ()) -> Iterator[tuple[Address, tuple[int, Node]]]:
    children = []
    if isinstance(node, MappingNode):
        children = [(str(key.value), key, value) for key, value in node.value]
    elif isinstance(node, SequenceNode):
        children = [(str(number), item, item) for number, item in enumerate(node.value)]
    for name, start, value in children:
        yield (*above, name), (start.start_mark.line + 1, value)
        yield from located(value, (*above, name))


def read_yaml(path: Path) -> Source:
    text = path.read_bytes()
    try:
        values = YAML(typ="safe", pure=True).load(text) or {}
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = str(getattr(error, "problem", "is not UTF-8 text")).partition(" with value")[0]
        raise InputError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {cause}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected lines of the form `name: value`")
    return Source(str(path), values, dict(located(YAML(typ="safe", pure=True).compose(text))))


def leaves(value: Any, above: Address = ()) -> Iterator[tuple[Address, Any]]:
    """Each plain value inside nested sections and lists."""
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if not isinstance(value, Mapping):
        yield above, value
        return
    for name, inner in value.items():
        yield from leaves(inner, (*above, str(name)))


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Nested sections merge. An empty value leaves the one beneath, or else stays empty."""
    result = dict(under)
    for key, value in over.items():
        beneath = result.get(str(key))
        if isinstance(value, Mapping):
            value = merged(beneath if isinstance(beneath, Mapping) else {}, value)
        result[str(key)] = beneath if value is None else value
    return result


def without_empty(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: without_empty(value) if isinstance(value, Mapping) else value
        for name, value in values.items()
        if value is not None
    }


def preset_files() -> dict[str, Path]:
    files = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    for path in sorted([*OWN_PRESETS.glob("[!.]*.yaml"), *OWN_PRESETS.glob("[!.]*.yml")]):
        if files.setdefault(path.stem, path) != path:
            raise InputError(f"{path}: there is a preset {path.stem} already; rename the file")
    return files


def presets(name: Any, place: str = "preset", above: tuple[str, ...] = ()) -> list[Source]:
    """This preset, after those that it extends."""
    files, name = preset_files(), str(name)
    if name not in files:
        raise InputError(f"{place}: unknown name {name!r}: {suggestion(name, files)}")
    if name in above:
        raise InputError(f"{place}: {name} would extend itself")
    source = read_yaml(files[name])
    if "preset" in source.values:
        raise InputError(f"{source.place(('preset',))}: a preset builds on another with `extends`")
    if (parent := source.values.pop("extends", None)) is None:
        return [source]
    return [*presets(parent, f"{source.place(('extends',))}: extends", (*above, name)), source]


def with_whole_overrides(values: dict[str, Any]) -> dict[str, Any]:
    """Users give a method's changes to `meta`, and `Settings` holds its whole recipe."""
    meta, overrides = values.get("meta"), values.get("overrides")
    if not (isinstance(meta, Mapping) and isinstance(overrides, Mapping)):
        return values
    return values | {"overrides": merged(dict.fromkeys(overrides, meta), overrides)}


def errors_in(schema: type[Settings], values: dict[str, Any]) -> list[Any]:
    try:
        schema(**values)
    except ValidationError as error:
        return error.errors()
    return []


def explained(schema: type[Settings], error: Any) -> tuple[Address, str]:
    """The setting and the cause, but never the value, which could be a password."""
    address = tuple(str(part) for part in error["loc"] if part != "[key]")
    if error["type"] not in UNKNOWN:
        return address, error["msg"].removeprefix("Value error, ")
    *sections, name = address
    if ":" in name:
        return (*sections, name.partition(":")[0]), "put a space after the colon"
    known = schema.model_fields
    if sections:
        section: Any = known["meta" if sections[0] == "overrides" else sections[0]]
        known = getattr(section.annotation, "model_fields", None) or vars(section.default)
    return address, f"unknown setting: {suggestion(name, known)}"


def mistakes_in(schema: type[Settings], values: dict[str, Any]) -> list[tuple[Address, str]]:
    """A name is checked even where its value is empty."""
    errors = errors_in(schema, values)
    errors = [e for e in errors if e["type"] in UNKNOWN or e["loc"][-1:] == ("[key]",)]
    errors = errors or errors_in(schema, without_empty(values))
    if any(error["loc"][:1] == ("meta",) for error in errors):  # each override would repeat it
        errors = [error for error in errors if error["loc"][:1] != ("overrides",)]
    return [explained(schema, error) for error in errors]


def guesses_in(source: Source, settings: Settings) -> Iterator[tuple[Address, str]]:
    """Numbers that validation has had to guess at."""
    read = dict(leaves(settings.model_dump()))
    for address, typed in leaves(source.values):
        kind = type(read.get(address))
        if kind in (int, float) and isinstance(typed, bool):
            yield address, "expected a number"
        if address in source.nodes:
            is_ambiguous = bool(THOUSANDS.fullmatch(str(source.nodes[address][1].value)))
        else:  # Snakemake has read the text already
            is_ambiguous = "." in str(typed)
        if kind is int and is_ambiguous:
            yield address, "write a whole number in digits alone, such as 10000"


def refuse(mistakes: list[tuple[Address, str]], sources: list[Source]) -> None:
    def line(address: Address, cause: str) -> str:
        def likeness(source: Source) -> int:
            typed = (".".join(other) for other, _ in leaves(source.values))
            if any(name.startswith(".".join(address)) for name in typed):
                return 2
            return address == ("corpora",) and source is sources[0]  # a preset that names none

        source = max(reversed(sources), key=likeness)
        if not address:
            return f"{' or '.join(source.name for source in sources)}: {cause}"
        return f"{source.place(address)}: {'.'.join(address)}: {cause}"

    if mistakes:
        raise InputError("\n".join(line(*mistake) for mistake in mistakes))


def load(config: Mapping[str, Any], params: Path = PARAMS) -> Settings:
    sources = [read_yaml(params) if params.exists() else Source(str(params), {})]
    if config:
        sources.append(Source("--config", dict(config)))
    chosen: dict[str, Any] = {"preset": "demo"}
    for source in sources:
        chosen = merged(chosen, source.values)
    layers = presets(chosen["preset"])
    values = with_whole_overrides(reduce(merged, [*(layer.values for layer in layers), chosen], {}))
    sources = [layer for layer in layers if Path(layer.name).parent == OWN_PRESETS] + sources
    corpora = as_list(values.get("corpora"))
    schema = with_own_corpora([*values, *(corpora if isinstance(corpora, list) else [])])
    refuse(mistakes_in(schema, values), sources)
    settings = schema(**without_empty(values))
    for source in sources:
        refuse(list(guesses_in(source, settings)), [source])
    return settings
