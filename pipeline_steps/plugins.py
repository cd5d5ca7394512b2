"""A user's own methods and encoders: methods/NAME.py and encoders/NAME.py in the working folder.

Their files are read here and not run, so that planning needs no torch.
"""

import ast
import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline_steps import hub
from pipeline_steps.fields import suggestion
from protocat.config import EncoderConfig
from protocat.errors import InputError
from protocat.methods import METHODS, OTHER_METHODS, Entry
from protocat.registry import ENCODERS, PINNED

OWN_METHODS, OWN_ENCODERS = Path("methods"), Path("encoders")
NAME = re.compile(r"[^\W_][\w-]*")
FLAGS = ("exportable", "trains_encoders", "noisy_validation", "both_depths")  # of an `Entry`
BUILT_IN = METHODS | OTHER_METHODS
OURS = ("protocat", "pipeline_steps")


def names_in(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.py") if NAME.fullmatch(path.stem))


def method_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *names_in(OWN_METHODS)]))


def known_method(name: str) -> str:
    if name not in (known := method_names()):
        advice = f"{suggestion(name, known)} (a method of your own goes in {OWN_METHODS}/NAME.py)"
        raise ValueError(f"unknown name {name!r}: {advice}")
    return name


def refuse_neighbours(file: Path, tree: ast.Module) -> None:
    """Another file of the user's would be in no key and in no bundle."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        modules = [a.name for a in node.names] if isinstance(node, ast.Import) else [node.module]
        for module in modules:
            top, place = str(module).split(".")[0], Path(*str(module).split("."))
            near = [Path(f"{place}.py"), Path(top, "__init__.py"), file.with_name(f"{top}.py")]
            is_near = top not in OURS and any(path.is_file() and path != file for path in near)
            if getattr(node, "level", 0) or is_near or top == file.parent.name:
                raise InputError(
                    f"{file}, line {node.lineno}: imports another file of this folder. Move that "
                    "code into this file, so that results and exported models follow it."
                )


def class_in(folder: Path, name: str, built_in: Any) -> tuple[Path, ast.ClassDef]:
    """The class that is named like its file, or else the file's last."""
    file = folder / f"{name}.py"
    if name in built_in:
        raise InputError(f"{file}: {name!r} is the name of a built-in one; rename the file")
    try:
        tree = ast.parse(file.read_bytes(), file)
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise InputError(f"{file}, line {line}: {cause}") from None
    refuse_neighbours(file, tree)
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    if not classes:
        raise InputError(f"{file}: defines no class")
    plain = re.sub("[-_]", "", name).lower()
    return file, next((node for node in classes if node.name.lower() == plain), classes[-1])


def method_entry(name: str) -> Entry:
    if name not in names_in(OWN_METHODS):
        return BUILT_IN[name]
    file, kind = class_in(OWN_METHODS, name, BUILT_IN)
    flags: dict[str, Any] = {}
    for node in kind.body:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=flag)], value=value)
                | ast.AnnAssign(target=ast.Name(id=flag), value=value)
            ) if flag in FLAGS:
                flags[flag] = getattr(value, "value", None)
                if not isinstance(flags[flag], bool):
                    raise InputError(f"{file}, line {node.lineno}: {flag} must be True or False")
    if flags.get("both_depths") or flags.get("noisy_validation"):  # those read stored features
        flags["trains_encoders"] = False
    return Entry(f"{file.as_posix()}:{kind.name}", **flags)


def typed(options: Any) -> Any:
    """`--config` gives nested numbers and truth values as text."""
    if isinstance(options, dict):
        return {name: typed(value) for name, value in options.items()}
    if isinstance(options, list):
        return list(map(typed, options))
    if isinstance(options, str) and re.fullmatch(r"(?i)true|false|-?\d+(\.\d+)?(e-?\d+)?", options):
        with suppress(ValueError):
            return json.loads(options.lower())
    return options


def resolve_encoder(
    stream: str, config: EncoderConfig, record: bool
) -> tuple[EncoderConfig, Path | None]:
    """What `model` names, and the file of its weights if it is from the hub."""
    name, own = config.model, names_in(OWN_ENCODERS)
    config = replace(config, options=typed(config.options), hub={})
    if (name in own or name in ENCODERS) and (config.revision or config.hub_layers):
        raise InputError(f"{stream}: `revision` and `hub_layers` need a `model` from the hub")
    if name in own:
        file, kind = class_in(OWN_ENCODERS, name, ENCODERS)
        return replace(config, model=f"{file.as_posix()}:{kind.name}"), None
    if stream in ENCODERS.get(name, ()):
        if name == "resnet" and config.pretrained:
            raise InputError(f"{stream}.pretrained: the ResNet has no weights; see `start_from`")
        if name == "lips" and config.fine_tune:
            raise InputError(f"{stream}.fine_tune: `lips` stays frozen; use `add_backend: true`")
        config = replace(config, pretrained=config.pretrained or name == "lips")  # by its sound
        return config, None
    if stream == "audio" and ("/" in name or Path(name).is_dir()) and not name.endswith(".py"):
        return hub.resolve(config, record)
    known = [*ENCODERS, *own, *(PINNED if stream == "audio" else ())]
    raise InputError(
        f"{stream}.model: unknown name {name!r}: {suggestion(name, known)} (an encoder of your "
        f"own goes in {OWN_ENCODERS}/NAME.py, and `audio` also takes a hub model or its folder)"
    )
