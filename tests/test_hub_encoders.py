"""Hub encoders, as tiny random models in folders. Only the slow test downloads anything."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections import ChainMap
from itertools import pairwise

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from torch.testing import assert_close

from pipeline_steps import hub
from protocat.config import EncoderConfig
from protocat.encoders import Encoder, for_inference
from protocat.encoders.hub import Whitening
from protocat.errors import InputError
from protocat.files import checksum
from protocat.media.clip import Clip
from protocat.recognition.bundle import Bundle
from protocat.registry import HUB_FAMILIES
from protocat.weights import read_weights
from tests.projects import ROOT, flip_a_byte, remade

SOUND = torch.from_numpy(np.random.default_rng(0).integers(-9999, 9999, (2, 16_000), np.int16))
WHISPER = {"d_model": 16, "encoder_layers": 3, "decoder_layers": 1, "max_source_positions": 100}
WHISPER |= {f"{part}_attention_heads": 2 for part in ("encoder", "decoder")}
WHISPER |= {"encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "init_std": 0.2}
WAV2VEC2 = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
WAV2VEC2 |= {"intermediate_size": 16, "conv_dim": [8] * 7, "initializer_range": 0.2}


def saved(folder, kind="whisper", **changes):
    """With a head for a task, as most models on the hub have."""
    torch.manual_seed(0)
    is_whisper = kind == "whisper"
    config = transformers.AutoConfig.for_model(
        kind, **WHISPER if is_whisper else WAV2VEC2 | changes
    )
    auto = transformers.AutoModelForSpeechSeq2Seq if is_whisper else transformers.AutoModelForCTC
    model = auto.from_config(config).eval()
    model.save_pretrained(folder)
    return model.base_model


def loaded(model, **settings):
    config, weights = hub.resolve(EncoderConfig(model=str(model), **settings), record=False)
    encoder = Encoder("audio", config, 25)
    encoder.frontend.load(weights)
    return encoder.eval()


def theirs(model, sound):
    """Every layer's output, by transformers' own features and forward pass."""
    if model.config.model_type != "whisper":
        output = model(sound, output_hidden_states=True)
    else:
        positions = model.encoder.embed_positions.weight[:50]  # it insists on filling them all
        model.encoder.embed_positions = torch.nn.Embedding.from_pretrained(positions)
        model.encoder.config.max_source_positions = 50
        extractor = transformers.WhisperFeatureExtractor(chunk_length=1)
        features = extractor(list(sound.numpy()), sampling_rate=16_000, return_tensors="pt")
        output = model.encoder(features.input_features, output_hidden_states=True)
    return [*output.hidden_states[:-1], output.last_hidden_state]


@pytest.mark.parametrize("layers", [(1, 2), (2, 3)])
@pytest.mark.parametrize("kind", [*HUB_FAMILIES, "stable"])
def test_the_chosen_layers_equal_transformers_own(kind, layers, tmp_path):
    stable = {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}
    model = saved(tmp_path, "wav2vec2", **stable) if kind == "stable" else saved(tmp_path, kind)
    encoder = loaded(tmp_path, hub_layers=layers, hub_steps=1, hub_width=0)
    sound = encoder.frontend.scale(SOUND)
    wanted = [theirs(model, sound)[layer] for layer in layers]
    assert_close(encoder.frontend.hidden_states(sound), wanted, atol=1e-4, rtol=1e-4)
    pooled = torch.cat([F.layer_norm(x, (16,)).mean(dim=1, keepdim=True) for x in wanted], dim=-1)
    assert_close(for_inference(encoder)(SOUND), pooled, atol=1e-4, rtol=1e-4)
    encoder.train()(SOUND).sum().backward()  # several ranks would hang on an unused weight
    assert not [n for n, p in encoder.named_parameters() if p.requires_grad and p.grad is None]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openai/whisper-tiny", "facebook/wav2vec2-base-960h"])
def test_the_pinned_models_equal_transformers_own(name):
    config, _ = hub.resolve(EncoderConfig(model=name), record=True)
    model = transformers.AutoModel.from_pretrained(name, revision=config.revision).eval()
    frontend = loaded(name).frontend
    sound = frontend.scale(SOUND)
    wanted = theirs(model, sound)[config.hub_layers[0]]
    assert_close(frontend.hidden_states(sound), [wanted], atol=2e-3, rtol=1e-3)


def test_sparse_padding_is_close_to_whispers_own_and_takes_any_length(tmp_path):
    saved(tmp_path)
    frontend = loaded(tmp_path, hub_steps=0, hub_width=0, options={"padded": True}).frontend
    sound = frontend.scale(SOUND[:, :6400])
    assert frontend(sound).shape == (2, 10, 16)
    (sparse,) = frontend.hidden_states(sound)
    frontend.padded = False
    (full,), (bare,) = (frontend.hidden_states(F.pad(sound, (3200, n))) for n in (22_400, 1920))
    errors = [(x - full[:, 10:30]).norm() for x in (sparse, bare[:, 10:30])]
    assert errors[0] < errors[1] / 2


def test_whitening_plays_down_what_varies_within_words():
    torch.manual_seed(0)
    labels = torch.arange(4).repeat_interleave(50)
    features = F.pad(F.one_hot(labels) + 0.05 * torch.randn(200, 4), (0, 1))[:, None]
    features[..., -1] = 5 * torch.randn(200, 1)  # the voice
    whitening = Whitening(1, 5, 5)
    whitening.fit(features, labels)

    def accuracy(x):
        return (torch.cdist(x[:, 0], x[::50, 0]).argmin(dim=1) == labels).float().mean()

    assert accuracy(whitening(features)) > accuracy(features) + 0.2


def test_a_config_cannot_name_code_to_download(tmp_path):
    saved(tmp_path, "wav2vec2")
    config, _ = hub.resolve(EncoderConfig(model=str(tmp_path)), record=False)
    config.hub.update(dict.fromkeys(["attn_implementation", "_attn_implementation"], "other"))
    assert Encoder("audio", config, 25).frontend.network.config._attn_implementation == "sdpa"


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"model_type": "bert"}, {}, "of the type 'bert'"),
        ({}, {"hub_layers": (4,)}, "has layers 1 to 3"),
        ({"encoder_layers": 4}, {}, "model.safetensors: lacks layers.3"),
        ({"encoder_ffn_dim": 8}, {}, "model.safetensors: its shapes differ"),
    ],
)
def test_a_folder_that_does_not_fit_is_refused(changes, settings, message, tmp_path):
    saved(tmp_path)
    path = tmp_path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, **settings)


def test_weights_that_were_damaged_in_the_cache_are_refused(tmp_path):
    saved(tmp_path)
    link = tmp_path / "model.safetensors"
    link.symlink_to(blob := link.rename(tmp_path / checksum(link)))
    loaded(tmp_path)
    flip_a_byte(blob)
    with pytest.raises(InputError, match="damaged; delete it"):
        loaded(tmp_path)


def planned(project, **environment):
    """The encoder's revision, from a process of its own, as the client reads its settings once."""
    code = (
        "import sys; sys.modules.update(torch=None, transformers=None)\n"
        "from pipeline_steps.graph import startup\n"
        "print(startup.start({}, True).experiments[0].encoder('audio').spec.encoder.revision)"
    )
    environment |= {"HF_HUB_CACHE": str(project / "hub"), "PYTHONPATH": str(ROOT)}
    environment |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=project.root,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    return done.stdout.strip() or done.stderr


@pytest.mark.parametrize("how", ["offline", "closed port"])
def test_with_no_network_and_no_cache_planning_says_how_to_supply_a_folder(bare, how):
    bare.set(audio={"model": "openai/whisper-tiny"})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint, started = f"http://127.0.0.1:{closed.getsockname()[1]}", time.monotonic()
        output = planned(bare, HF_ENDPOINT=endpoint, HF_HUB_OFFLINE=str(int(how == "offline")))
    assert "--local-dir FOLDER" in output
    assert time.monotonic() - started < 15


def test_a_cached_model_is_planned_at_its_commit_with_no_network_and_no_torch(bare):
    commit, home = "ab" * 20, bare / "hub/models--someone--tiny"
    saved(home / "snapshots" / commit)
    (home / "refs").mkdir()
    (home / "refs/main").write_text(commit)
    bare.set(audio={"model": "someone/tiny"})
    assert planned(bare, HF_HUB_OFFLINE="1") == commit


def test_a_folder_is_keyed_by_its_content_and_a_frozen_model_by_no_recipe(bare):
    saved(bare / "one")
    shutil.copytree(bare / "one", bare / "two")
    bare.set(audio={"model": "one"}, modalities=["audio"], methods=["protonet", "gru"])
    first = bare.plan()
    assert remade(first, bare.plan(audio={"model": "two"})) == set()
    assert "encoder-audio-folder" not in remade(first, bare.plan(pretrain={"epochs": 9}, seed=1))
    assert "train-protonet" not in remade(first, bare.plan(audio={"hidden": 6}))
    flip_a_byte(bare / "one/model.safetensors")
    assert "encoder-audio-folder" in remade(first, bare.plan())


def test_fine_tuning_moves_the_weights_gently(bare):
    model = saved(bare / "whisper")
    bare.set(audio={"model": "whisper", "fine_tune": True}, modalities=["audio"], trainable="all")
    bare.set(methods=["protonet"], pretrain={"rate": 0.5}, meta={"rate": 0.5})
    bare.made("runs")
    values = [model.encoder.conv1.weight]
    for run in ("encoder-*/encoder", "train-*/audio"):
        weights = read_weights(bare.one(f"results/runs/demo/{run}.safetensors"))
        values += [weights[name] for name in weights if name.endswith("conv1.weight")]
    assert all(0 < (a - b).abs().max() < 1e-3 for a, b in pairwise(values))


@pytest.mark.parametrize("add_backend", [False, True])
def test_a_frozen_model_runs_beside_our_video_encoder_and_its_bundle_stands_alone(
    bare, add_backend
):
    model = saved(bare / "whisper")
    bare.set(audio={"model": "whisper", "add_backend": add_backend}, trainable="all")
    bare.set(methods=["lstm", "protocat"], modalities=["audio-visual"])
    jobs = bare.made("runs", "model")
    encodings = [job for job in jobs if job.rule == "embed" and "embeddings" not in job.inputs]
    assert [job.spec.stream for job in encodings].count("audio") == 1

    shutil.rmtree(bare / "whisper")
    bundle = Bundle(shutil.copytree(bare / "results/models/demo", bare / "mine"))
    encoder = bundle.model("audio-visual").encoders["audio"]
    assert torch.equal(encoder.frontend.network.conv1.weight, model.encoder.conv1.weight)
    clip = Clip(np.zeros((bundle.frames, 96, 96), np.uint8), SOUND[0, :8320].numpy())
    embedded = bundle.model("audio-visual").embed([clip])
    assert embedded["audio"].shape == (1, 3, 8 if add_backend else 16)
    assert bundle.model("audio-visual").logits(embedded, embedded, torch.tensor([0])).shape == (
        1,
        6,
    )

    bare.set(start_from="mine", methods=["protonet"], modalities=["audio"])
    bare.set(pretrain={"epochs": 0}, audio={"model": "resnet"})
    started = [job for job in bare.made("runs") if job.rule in ("pretrain", "train_backend")]
    weights = [
        read_weights(bare / job.folder / "encoder.safetensors", "encoders.") for job in started
    ]
    assert_close(dict(ChainMap(*weights)), dict(encoder.state_dict()))
