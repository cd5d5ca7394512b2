"""wav2vec 2.0 (Baevski et al., 2020), and the models that share its layout, such as HuBERT."""

from typing import Any

from torch import Tensor, nn

from protocat.data.inputs import scaled
from protocat.encoders.hub import HubFrontend

# These draw from NumPy's global generator or leave weights without a gradient.
NO_MASKING = {"layerdrop": 0.0, "mask_time_prob": 0.0, "mask_feature_prob": 0.0}


class Wav2Vec2(HubFrontend):
    def build(self, hub: dict[str, Any], frames: int) -> Any:
        from transformers import AutoModel

        self.normalises = hub.get("do_normalize", True)
        changes = NO_MASKING | {"num_hidden_layers": max(self.layers), "add_adapter": False}
        network = AutoModel.from_config(self.network_config(hub | changes))
        network.feature_extractor._freeze_parameters()  # as its authors fine-tune it
        if hasattr(network, "masked_spec_embed"):
            del network.masked_spec_embed
        if hub.get("do_stable_layer_norm") and max(self.layers) < hub["num_hidden_layers"]:
            network.encoder.layer_norm = nn.Identity()  # it belongs to the last layer
        return network

    def network_config(self, values: dict[str, Any]) -> Any:
        """Only the family's own public settings pass, as others can name code to download."""
        from transformers import AutoConfig

        known = AutoConfig.for_model(self.model_type).to_dict().keys() - {"model_type"}
        values = {name: values[name] for name in known & values.keys() if name[0] != "_"}
        attention = "eager" if self.model_type == "wavlm" else "sdpa"
        return AutoConfig.for_model(self.model_type, **values, attn_implementation=attention)

    def scale(self, clips: Tensor) -> Tensor:
        return scaled(clips) if self.normalises else clips / 32768

    def hidden_states(self, sound: Tensor) -> list[Tensor]:
        output = self.network(sound, output_hidden_states=True)
        states = [*output.hidden_states[:-1], output.last_hidden_state]
        return [states[number] for number in self.layers]
