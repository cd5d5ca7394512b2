"""Reading the settings: the preset, under params.yaml, under `--config`.

Nothing that was typed is dropped or guessed at. A mistake is named with its file and line.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from pipeline_steps import PROJECT
from pipeline_steps.fields import suggestion
from pipeline_steps.settings import Settings
from protocat.errors import InputError

PRESETS = PROJECT / "workflow" / "presets"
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


def preset(name: Any) -> dict[str, Any]:
    known = sorted(path.stem for path in PRESETS.glob("*.yaml"))
    if name not in known:
        raise InputError(f"preset: unknown name {name!r}: {suggestion(name, known)}")
    values = read_yaml(PRESETS / f"{name}.yaml").values
    return merged(preset(values.pop("extends")), values) if "extends" in values else values


def with_whole_overrides(values: dict[str, Any]) -> dict[str, Any]:
    """Users give a method's changes to `meta`, and `Settings` holds its whole recipe."""
    meta, overrides = values.get("meta"), values.get("overrides")
    if not (isinstance(meta, Mapping) and isinstance(overrides, Mapping)):
        return values
    return values | {"overrides": merged(dict.fromkeys(overrides, meta), overrides)}


def errors_in(values: dict[str, Any]) -> list[Any]:
    try:
        Settings(**values)
    except ValidationError as error:
        return error.errors()
    return []


def explained(error: Any) -> tuple[Address, str]:
    """The setting and the cause, but never the value, which could be a password."""
    address = tuple(str(part) for part in error["loc"] if part != "[key]")
    if error["type"] not in UNKNOWN:
        return address, error["msg"].removeprefix("Value error, ")
    *sections, name = address
    if ":" in name:
        return (*sections, name.partition(":")[0]), "put a space after the colon"
    known = Settings.model_fields
    if sections:
        known = vars(known["meta" if sections[0] == "overrides" else sections[0]].default)
    return address, f"unknown setting: {suggestion(name, known)}"


def mistakes_in(values: dict[str, Any]) -> list[tuple[Address, str]]:
    """A name is checked even where its value is empty."""
    errors = [e for e in errors_in(values) if e["type"] in UNKNOWN or e["loc"][-1:] == ("[key]",)]
    errors = errors or errors_in(without_empty(values))
    if any(error["loc"][:1] == ("meta",) for error in errors):  # each override would repeat it
        errors = [error for error in errors if error["loc"][:1] != ("overrides",)]
    return list(map(explained, errors))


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
            return any(name.startswith(".".join(address)) for name in typed)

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
    values = with_whole_overrides(merged(preset(chosen["preset"]), chosen))
    refuse(mistakes_in(values), sources)
    settings = Settings(**without_empty(values))
    for source in sources:
        refuse(list(guesses_in(source, settings)), [source])
    return settings
