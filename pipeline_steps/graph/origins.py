"""Where an encoder comes from: its architecture and first weights, as fields of a `Pretrain`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline_steps import plugins
from pipeline_steps.specs.base import converter
from pipeline_steps.specs.train import Start
from pipeline_steps.store import format1
from pipeline_steps.store.starting_model import read_json
from protocat.config import STREAMS, EncoderConfig
from protocat.errors import InputError
from protocat.registry import own_file


def origin(stream: str, asked: EncoderConfig, bundle: Path | None, record: bool) -> dict[str, Any]:
    """A bundle's encoder brings its own architecture. Whether to fine-tune it is asked anew."""
    if bundle is None:
        config, weights = plugins.resolve_encoder(stream, asked, record)
        return {"encoder": config, "weights": weights}
    card = read_json(bundle / "model.json")
    modality = next((name for name in card["heads"] if stream in STREAMS[name]), None)
    if modality is None:
        raise InputError(
            f"start_from: {bundle} has no encoder for {stream}; "
            f"set `modalities` to {', '.join(card['heads'])}"
        )
    config = converter(EncoderConfig).validate_python(format1.ENCODER | card["encoders"][stream])
    if config.pretrained:
        config = replace(config, fine_tune=asked.fine_tune, fine_tune_rate=asked.fine_tune_rate)
    if file := own_file(config.model):
        # Only the working folder's file of that name can run, and never the bundle's.
        if (name := Path(file).stem) not in plugins.names_in(plugins.OWN_ENCODERS):
            raise InputError(
                f"start_from: {bundle} has an encoder of its own. Read {bundle / file}, "
                f"and if you trust it, copy it to {plugins.OWN_ENCODERS}/ here."
            )
        config, _ = plugins.resolve_encoder(stream, replace(config, model=name), record)
    start = Start(modality, card["heads"][modality]["sha256"])
    return {"encoder": config, "start": start, "start_from": bundle}
