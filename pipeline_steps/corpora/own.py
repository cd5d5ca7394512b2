"""A user's own corpus: the one subclass of `Listed` in corpora/NAME.py of the working folder."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from pipeline_steps.corpora.adapter import Adapter
from pipeline_steps.corpora.listed import Entry, Listed, ListedOptions
from pipeline_steps.store.places import RAW
from protocat.errors import InputError

FOLDER = Path("corpora")


def own_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("[!._]*.py"))}


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """A mistake in the user's code becomes one line, which says where it is."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        cause = str(error)
        if isinstance(error, SyntaxError) and error.filename == str(path):
            lines, cause = [error.lineno], error.msg
        if isinstance(error, InputError) and not lines:
            raise
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{place}: {type(error).__name__}: {cause}") from None


@cache
def adapter_in(path: Path, source: bytes) -> type[Adapter]:
    name = path.stem
    if not (name.isascii() and name.isidentifier()):
        raise InputError(f"{path}: name the file with letters, digits and _ alone, a letter first")
    # Named by its path, which is how keys find a user's code.
    module = sys.modules[path.as_posix()] = ModuleType(path.as_posix())
    module.__file__ = str(path)
    with blaming(path):
        exec(compile(source, path, "exec"), vars(module))
    classes = {kind for kind in vars(module).values() if isinstance(kind, type)}
    found = [k for k in classes if issubclass(k, Listed) and k.__module__ == module.__name__]
    if len(found) != 1 or found[0].entries is Listed.entries:
        raise InputError(f"{path}: must define one subclass of `Listed`, with a method `entries`")
    kind: Any = found[0]
    if not (isinstance(kind.Options, type) and issubclass(kind.Options, ListedOptions)):
        raise InputError(f"{path}: `Options` must be a subclass of `ListedOptions`")
    if required := [n for n, field in kind.Options.model_fields.items() if field.is_required()]:
        raise InputError(f"{path}: give the option `{required[0]}` a default")
    users_entries = kind.entries

    def entries(self: Listed) -> list[Entry]:
        with blaming(path):
            listed = list(users_entries(self))
            if not all(isinstance(entry, Entry) for entry in listed):
                raise TypeError("`entries` must yield an Entry(file, word) for each clip")
            return [entry.as_read() for entry in listed]

    kind.name, kind.listed_in, kind.entries = name, str(path), entries
    kind.title = getattr(kind, "title", name)
    kind.layout = getattr(kind, "layout", f"{path} says what is read from {RAW / name}.")
    return kind
