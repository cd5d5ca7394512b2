"""From a registry entry to a method."""

from typing import Any

from protocat.methods.base import Fused, Head, Method, Sizes
from protocat.registry import load_class


def build(path: str, streams: tuple[str, ...], sizes: Sizes, **options: Any) -> Method:
    kind = load_class(path, "protocat.methods")
    if issubclass(kind, Head):
        return Fused({stream: kind(sizes[stream], **options) for stream in streams})
    return kind(streams, sizes, **options)
