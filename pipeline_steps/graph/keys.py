"""Hashes of what code does. Comments, docstrings, annotations and layout are no part of them."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pipeline_steps.store.hashing import digest

SOURCE = Path(__file__).parents[2]
# Registries list everything, and a job's settings hold the entry that it uses. The rest is
# bookkeeping, which shapes no result.
NOT_CODE = {
    "protocat.methods",
    "protocat.errors",
    "protocat.files",
    "protocat.hub_files",
    "protocat.progress",
    "protocat.registry",
    "protocat.training.tensorboard",
    "pipeline_steps.corpora",
    "pipeline_steps.corpora.download",
    "pipeline_steps.fields",
    "pipeline_steps.plugins",
    "pipeline_steps.step",
    "pipeline_steps.store",
    "pipeline_steps.store.hashing",
    "pipeline_steps.store.manifest",
    "pipeline_steps.store.places",
    "pipeline_steps.store.published",
}
SPECS = "pipeline_steps.specs"  # only types, whose values are in the keys
NOT_BEHAVIOUR = {"annotation", "returns", "type_comment", "type_ignores", "kind", "ctx"}


def source_file(module: str) -> Path | None:
    """A user's own module is named by its path in the working folder."""
    if module.endswith(".py") and "/" in module:
        return Path(module) if Path(module).is_file() else None
    stem = SOURCE.joinpath(*module.split("."))
    return next((p for p in (stem.with_suffix(".py"), stem / "__init__.py") if p.is_file()), None)


def declares_fields(node: ast.ClassDef) -> bool:
    """In such a class, that a name is annotated makes it a field."""
    header = " ".join(map(ast.unparse, [*node.decorator_list, *node.bases]))
    return "dataclass" in header or "NamedTuple" in header


def does_nothing(node: Any) -> bool:
    match node:
        case ast.Pass() | ast.Expr(value=ast.Constant()):
            return True
        case ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=[]):
            return True
    return False


class Module:
    """One module, reduced to a tree of plain values that is the same in every Python."""

    def __init__(self, name: str, path: Path) -> None:
        self.package = name.split(".") if path.stem == "__init__" else name.split(".")[:-1]
        self.names: set[str] = set()  # that it uses
        self.bound: set[tuple[str, str]] = set()  # by its imports: a name, and what it stands for
        self.tree = self.reduced(ast.parse(path.read_bytes(), path))
        # Outside a package's __init__, an import that only annotations use does nothing.
        self.imports = sorted(
            (bound, origin)
            for bound, origin in self.bound
            if bound in self.names or path.stem == "__init__"
        )

    def reduced(self, node: Any, has_fields: bool = False) -> Any:
        match node:
            case list():
                items = (self.reduced(item, has_fields) for item in node if not does_nothing(item))
                return [item for item in items if item != []]
            case ast.Import() | ast.ImportFrom():
                self.bound |= set(self.bindings(node))
                return []
            case ast.AnnAssign(target=target, value=value) if not has_fields:
                return self.reduced(ast.Assign([target], value)) if value else []
            case ast.JoinedStr(values=parts):
                node.values = [part for part in parts if getattr(part, "value", None) != ""]
            case ast.Constant(value=value):
                return ascii(value)
            case ast.Name(id=name):
                self.names.add(name)
            case _ if not isinstance(node, ast.AST):
                return node
        has_fields = isinstance(node, ast.ClassDef) and declares_fields(node)
        children = {
            name: self.reduced(child, has_fields)
            for name, child in ast.iter_fields(node)
            if name not in NOT_BEHAVIOUR
        }
        return {type(node).__name__: {k: v for k, v in children.items() if v not in (None, [])}}

    def bindings(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
        origin = []
        if isinstance(node, ast.ImportFrom):
            if node.level:
                origin += self.package[: len(self.package) - node.level + 1]
            if node.module:
                origin.append(node.module)
        for alias in node.names:
            yield alias.asname or alias.name.partition(".")[0], ".".join([*origin, alias.name])


def summary(module: str) -> tuple[str, set[str]]:
    """A module's hash, with that of its template if it has one, and our modules that it uses."""
    # A user's file depends on the working folder, so it is remembered by its content.
    own = source_file(module) if "/" in module else None
    return summarise(module, own.read_bytes() if own else None)


@cache
def summarise(module: str, content: bytes | None) -> tuple[str, set[str]]:
    if (path := source_file(module)) is None:
        return "", set()
    try:
        reduced, template = Module(module, path), path.with_suffix(".html")
    except SyntaxError:
        if content is None:
            raise
        return "", set()  # a user's file that is in use has been refused by now
    used = {
        origin if source_file(origin) else origin.rpartition(".")[0]
        for _, origin in reduced.imports
        if origin.startswith(("protocat.", "pipeline_steps.")) and not origin.startswith(SPECS)
    }
    page = template.read_text("utf-8") if template.exists() else ""
    return digest([reduced.tree, reduced.imports, page]), used - NOT_CODE


def code(*modules: str) -> dict[str, str]:
    """A hash for each of these modules and for every one of ours that they use."""
    found, waiting = set(), set(modules)
    while waiting:
        found.add(module := waiting.pop())
        waiting |= summary(module)[1] - found
    return {module: summary(module)[0] for module in sorted(found)}


def changed(then: dict[str, str]) -> list[str]:
    """Those of these modules whose hashes are no longer as given."""
    return [module for module, old in then.items() if summary(module)[0] != old]
