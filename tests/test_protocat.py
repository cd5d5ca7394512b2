import runpy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from protocat.author_checkpoints import Checkpoint
from protocat.config import EncoderConfig
from protocat.encoders import Encoder, for_inference
from protocat.errors import InputError
from protocat.methods import METHODS
from protocat.methods.base import Episodes, Sizes
from protocat.methods.build import build
from tests.episodes import BOTH, SIZES, batch, method

RELEASED = {"protocat": "protocat-released", "protocat_plus": "protocat-plus-released"}
papers_reading = pytest.mark.parametrize("name", ["protocat", "protocat-plus"])


def saved(state, folder):
    torch.save(state, folder / "model.pth")
    return Checkpoint(folder / "model.pth")


@pytest.mark.parametrize("theirs", RELEASED)
@pytest.mark.parametrize("path", ["test", "train"])
def test_released_heads_match_the_authors_code(shared, tmp_path, theirs, path):
    reference = {
        k: torch.from_numpy(v) for k, v in np.load(shared / f"reference/small_{theirs}.npz").items()
    }
    head = build(
        METHODS[RELEASED[theirs]].path, BOTH, Sizes(8, 6, 16), temperature=8, released=True
    )
    saved(reference, tmp_path).load_head(head)
    role = ("generalised", reference["train_support_classes"][None]) if path == "train" else ()
    episodes = {
        s: Episodes(
            reference[f"support_{s}"][None], torch.arange(3), reference[f"query_{s}"][None], *role
        )
        for s in BOTH
    }
    assert_close(head.eval()(episodes)[0], reference[f"{path}_logits"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("theirs", RELEASED)
@torch.no_grad()
def test_imported_full_size_models_match_the_authors_code(shared, tmp_path, theirs):
    stand_in = runpy.run_path(str(shared / "reference/stand_in.py"))
    expected = np.load(shared / "reference/expected.npz")
    state = {
        name.replace(".", ".module.", 1): v for name, v in stand_in["state_dict"](theirs).items()
    }
    checkpoint, episodes = saved(state, tmp_path), {}
    for stream, backend, clips in zip(
        ("video", "audio"), ("lstm", "gru"), stand_in["clips"](), strict=True
    ):
        encoder = Encoder(stream, EncoderConfig(backend=backend), 29)
        checkpoint.load_encoder(encoder, stream)
        embeddings = for_inference(encoder)(clips)
        np.testing.assert_allclose(
            embeddings[..., ::32], expected[f"{stream}_embedding_every_32nd"], rtol=1e-4, atol=1e-4
        )
        episodes[stream] = Episodes(embeddings[None, :5], torch.arange(5), embeddings[None, 5:])
    head = build(METHODS[RELEASED[theirs]].path, BOTH, Sizes(64, 29, 2048), released=True)
    checkpoint.load_head(head)
    np.testing.assert_allclose(head.eval()(episodes)[0], expected[f"{theirs}_logits"], rtol=1e-4)
    (tmp_path / "model.pth").unlink()


def test_a_checkpoint_that_does_not_fit_is_refused_by_tensor(tmp_path):
    head = method("protocat-released", ("audio",))
    with pytest.raises(
        InputError, match=r"share_prototypes_audio is \[2, 2\].*w_qs.weight is missing"
    ):
        saved({"share_prototypes_audio": torch.zeros(2, 2)}, tmp_path).load_head(head)
    with pytest.raises(InputError, match="not a checkpoint of plain tensors"):
        saved({"code": tmp_path}, tmp_path)


def test_protocat_equals_the_equations_written_out():
    model, episodes = method("protocat"), batch(count=1)
    joint = {
        s: torch.cat([model.base[s], episodes[s].support[0].unflatten(0, (3, 2)).mean(1)])
        for s in BOTH
    }
    logits = []
    for name, rows, context in [
        ("audio", "audio", "audio"),
        ("video", "video", "video"),
        ("cross", "audio", "video"),
    ]:
        block, frames = model.adapters[name], []
        for x, y in zip(joint[rows].unbind(1), joint[context].unbind(1), strict=True):
            weights = torch.softmax(block.query(x) @ block.key(y).T / SIZES.dim**0.5, dim=-1)
            frames.append(x + block.output(weights @ block.value(y)))
        gaps = episodes[context].query[0, :, None] - torch.stack(frames, dim=1)
        logits.append(-gaps.square().sum(-1).mean(-1) / model.log_tau.exp())
    assert_close(model(episodes)[0], sum(logits) / 3)
    model.fuse = "probabilities"
    assert_close(model(episodes)[0].exp(), sum(x.softmax(-1) for x in logits) / 3)


def base_logits_move(model):
    episodes = batch()
    others = {s: replace(e, support=e.support + 1) for s, e in episodes.items()}
    return not torch.allclose(*(model(e)[..., : SIZES.base] for e in (episodes, others)))


@papers_reading
def test_a_new_support_changes_the_base_logits(name):
    assert base_logits_move(method(name))


def test_base_logits_stand_still_in_the_release_and_without_their_transformation():
    assert not base_logits_move(method("protocat-released"))
    assert not base_logits_move(method("protocat", over="frames"))
    assert not base_logits_move(method("protocat", transform="novel"))
    assert base_logits_move(method("protocat", transform="base"))


@papers_reading
def test_permuting_base_classes_permutes_the_output(name):
    model, order = method(name), torch.tensor([3, 5, 0, 1, 4, 2])
    before = model(batch())
    for base in model.base.values():
        base.data = base.data[order]
    assert_close(model(batch()), before[..., [*order, 6, 7, 8]])


@pytest.mark.parametrize(
    ("name", "leaks"), [("protocat", False), ("protocat-plus", False), ("protocat-released", True)]
)
def test_replaced_base_prototypes_get_no_gradient_except_in_the_release(name, leaks):
    model = method(name).train()
    episodes = batch(count=1, role="generalised", replaced=torch.tensor([[4, 0, 2]]))
    model.loss(episodes, torch.arange(6)[None]).backward()
    for base in model.base.values():
        assert bool(base.grad[[4, 0, 2]].any()) == leaks
        assert base.grad[[1, 3, 5]].flatten(1).any(dim=1).all()


@papers_reading
def test_the_attention_starts_as_the_identity(name):
    fresh = build(METHODS[name].path, ("audio",), SIZES).double().eval()
    nearest = method("protonet", ("audio",))
    fresh.base["audio"].data = nearest.heads["audio"].base
    assert_close(fresh(batch(("audio",))), nearest(batch(("audio",))))
