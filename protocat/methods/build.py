"""From a registry entry to a method."""

from importlib import import_module
from typing import Any

from protocat.methods.base import Fused, Head, Method, Sizes


def build(path: str, streams: tuple[str, ...], sizes: Sizes, **options: Any) -> Method:
    module, name = path.split(":")
    kind = getattr(import_module(f"protocat.methods.{module}"), name)
    if issubclass(kind, Head):
        return Fused({stream: kind(sizes, **options) for stream in streams})
    return kind(streams, sizes, **options)
