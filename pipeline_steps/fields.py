"""The kinds of value that settings have, shared by the pipeline's own and each corpus's."""

import difflib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt

Item = TypeVar("Item")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def as_list(value: Any) -> Any:
    """Accept `a` and `a,b`, as typed after `--config`, for `[a]` and `[a, b]`."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int) else value


def suggestion(name: Any, known: Collection[str]) -> str:
    close = difflib.get_close_matches(str(name).lower(), list(known), 1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


def one_of(known: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known:
            raise ValueError(f"unknown name {name!r}: {suggestion(name, known)}")
        return name

    return AfterValidator(check)


def without_password(url: str) -> str:
    if "@" in url:
        raise ValueError("must hold no user name or password: use the environment or netrc")
    return url.rstrip("/")


Several = Annotated[
    list[Item],
    BeforeValidator(as_list),
    AfterValidator(lambda items: list(dict.fromkeys(items))),
    Field(min_length=1),
]
Triple = Annotated[tuple[PositiveInt, PositiveInt, PositiveInt], BeforeValidator(as_list)]
Url = Annotated[str, AfterValidator(without_password)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
