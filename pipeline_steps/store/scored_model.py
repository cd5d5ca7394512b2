"""The model bundle that `score_model` names, as far as it can be read without torch."""

from pathlib import Path
from typing import Any

from pipeline_steps.store.starting_model import Seen, read_json, seen_by
from protocat.errors import InputError


def read_scored(bundle: Path, corpus: str) -> tuple[dict[str, Any], Seen]:
    """Its card, and what it has seen."""
    try:
        card = read_json(bundle / "model.json")
        if not isinstance(card, dict) or not card.keys() >= {"heads", "method", "words", "corpus"}:
            raise InputError(f"score_model: {bundle / 'model.json'} does not describe a model")
        return card, seen_by(bundle, corpus)
    except InputError as error:
        raise InputError(str(error).replace("start_from:", "score_model:", 1)) from None
