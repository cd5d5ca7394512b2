"""What all specs share: which of their fields are in a key, and their form in JSON."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import TypeAdapter

from pipeline_steps.store.places import CACHE


def unkeyed(default: Any = None) -> Any:
    """A field that shapes no result, such as a path. It is in no key and in no manifest."""
    return field(default=default, compare=False)


converter: Callable[[type], TypeAdapter] = cache(TypeAdapter)


@dataclass(frozen=True, kw_only=True)
class Spec:
    step: ClassVar[str]  # its module in pipeline_steps, the last part of which names the rule
    home: ClassVar[Path] = CACHE
    user_names: ClassVar[dict[str, str]] = {}  # for the fields that users know by another name
    trains: ClassVar[bool] = False

    @classmethod
    def rule(cls) -> str:
        return cls.step.rpartition(".")[2]

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        return converter(cls).validate_python(values)

    def as_json(self) -> dict[str, Any]:
        return converter(type(self)).dump_python(self, mode="json")

    def keyed(self) -> dict[str, Any]:
        values = self.as_json()
        return {field.name: values[field.name] for field in fields(self) if field.compare}

    def modules(self) -> list[str]:
        """Where the job's code starts: the step, and what it loads by name."""
        return [f"pipeline_steps.{self.step}"]
