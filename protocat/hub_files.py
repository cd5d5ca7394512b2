"""A file of a model on the hub: from the cache, or else by download."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from protocat.errors import InputError


def cached(model: str, revision: str | None, name: str) -> Any:
    """A path as text, None if the cache does not know, or else a mark that there is none."""
    from huggingface_hub import try_to_load_from_cache

    return try_to_load_from_cache(model, name, revision=revision)


def from_hub(model: str, revision: str | None, name: str, use: str) -> Path | None:
    """None if the model has no such file. `use` says how to use a folder in the hub's place.

    The cache comes first, so that a branch stays at the commit that it had when first used.
    """
    if (known := cached(model, revision, name)) is not None:
        return Path(known) if isinstance(known, str) else None
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    try:
        # Asked once first, since a download retries for half a minute where there is no network.
        with suppress(errors.RemoteEntryNotFoundError):  # which the download notes in the cache
            get_hf_file_metadata(hf_hub_url(model, name, revision=revision))
        return Path(hf_hub_download(model, name, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # the client's own, and those of whichever HTTP library it uses
        at = f" --revision {revision}" if revision else ""
        raise InputError(
            f"{model} is not a folder, is not in the cache, and cannot be downloaded "
            f"({type(error).__name__}). Check the name, or supply a folder: where there is a "
            f"network, run `hf download {model}{at} --local-dir FOLDER`, copy FOLDER here, and "
            f"{use}."
        ) from None
