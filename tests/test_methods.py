"""What must hold for every method in the registry."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from protocat.config import STREAMS, EpisodeShape
from protocat.data.embedding import Embeddings
from protocat.data.episodes import Sampler
from protocat.evaluation import scoring
from protocat.methods import METHODS
from protocat.methods.base import Episodes, Fused, Sizes, TrainingSet, is_pairwise, products
from protocat.methods.protonet import ProtoNet
from tests.episodes import BOTH, SIZES, batch, episodes, method

every_method = pytest.mark.parametrize("name", METHODS)


def changed(episodes, **changes):
    return {
        s: replace(e, **{k: change(getattr(e, k)) for k, change in changes.items()})
        for s, e in episodes.items()
    }


@every_method
@pytest.mark.parametrize("modality", STREAMS)
@pytest.mark.parametrize(("ways", "shots"), [(1, 1), (4, 3)])
def test_logits_cover_base_and_novel_words(name, modality, ways, shots):
    logits = method(name, STREAMS[modality])(batch(STREAMS[modality], ways=ways, shots=shots))
    assert logits.shape == (2, 6, SIZES.base + ways)
    assert logits.isfinite().all()


@every_method
def test_a_query_does_not_depend_on_other_queries(name):
    model, episodes = method(name), batch()
    assert_close(
        model(changed(episodes, query=lambda query: query[:, 2:3])), model(episodes)[:, 2:3]
    )


@every_method
def test_evaluation_changes_no_state(name):
    model = method(name)
    before, first = copy.deepcopy(model.state_dict()), model(batch())
    model(batch(ways=2, shots=1))
    assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(model(batch()), first)


@every_method
def test_permuting_the_new_words_permutes_their_logits(name):
    model, episodes, order = method(name), batch(shots=1), torch.tensor([2, 0, 1])
    columns = torch.cat([torch.arange(SIZES.base), SIZES.base + order])
    assert_close(
        model(changed(episodes, support=lambda s: s[:, order])), model(episodes)[..., columns]
    )


@every_method
@pytest.mark.parametrize("streams", [("video",), BOTH])
@pytest.mark.parametrize(
    ("shots", "count", "batch_clips"),
    [(2, 5, 1000), (2, 3, 5), (1, 80, 1000), (1, 80, 7)],  # 80 episodes repeat their supports
)
def test_batched_and_cached_evaluation_equals_one_plain_episode_at_a_time(
    monkeypatch, name, streams, shots, count, batch_clips
):
    monkeypatch.setitem(scoring.BATCH_VALUES, "cpu", batch_clips * SIZES.frames * SIZES.dim)
    monkeypatch.setattr(scoring, "WORDS_AT_ONCE", 5)
    labels = np.repeat(np.arange(SIZES.base + 4), 4)
    torch.manual_seed(2)
    supports, queries = (
        {s: Embeddings(torch.randn(len(labels), *SIZES.shape[1:]).half()) for s in streams}
        for _ in range(2)
    )
    sampler = Sampler(labels, SIZES.base, EpisodeShape(3, shots, 2), "test")
    draw, model = sampler.draw(count, np.random.default_rng(0)), method(name, streams).float()
    fast = scoring.logits_of(model, draw, supports, queries)
    for number in (0, count // 2, count - 1):
        plain = {
            s: Episodes(
                supports[s].read(draw.support[number]).float()[None],
                torch.arange(3).repeat_interleave(shots),
                queries[s].read(draw.query[number]).float()[None],
            )
            for s in streams
        }
        assert_close(fast[number], model(plain)[0], rtol=1e-3, atol=1e-3)


def test_an_episode_larger_than_a_batch_adapts_its_new_words_once(monkeypatch):
    monkeypatch.setitem(scoring.BATCH_VALUES, "cpu", 5 * SIZES.frames * SIZES.dim)
    labels = np.repeat(np.arange(SIZES.base + 4), 4)
    table = {"video": Embeddings(torch.randn(len(labels), *SIZES.shape[1:]).half())}
    sampler = Sampler(labels, SIZES.base, EpisodeShape(3, 1, 2), "test")
    model, roles = method("protocat-released", ("video",)).float(), []
    model.register_forward_pre_hook(lambda _, given: roles.append(given[0]["video"].role))
    scoring.logits_of(model, sampler.draw(2, np.random.default_rng(0)), table)
    assert roles.count("novel") == 2


def test_a_subclass_is_not_taken_to_be_pairwise():
    class Centred(ProtoNet):
        pass

    assert is_pairwise(Fused({"audio": ProtoNet(SIZES)}))
    assert not is_pairwise(Fused({"audio": Centred(SIZES)}))


@every_method
def test_training_reaches_the_embeddings_and_every_parameter(name):
    """Several ranks would hang on a parameter with no gradient."""
    model = method(name).train()
    replaced = torch.tensor([[4, 0, 2], [1, 5, 3]]) if model.role == "generalised" else None
    episodes = changed(batch(role=model.role, replaced=replaced), query=torch.Tensor.requires_grad_)
    model.loss(episodes, torch.tensor([[0, 0, 1, 1, 2, -1]] * 2)).backward()
    assert all(e.query.grad.abs().sum() > 0 for e in episodes.values())
    assert all(
        p.grad is not None and p.grad.isfinite().all()
        for p in model.parameters()
        if p.requires_grad
    )


@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name].exportable])
@pytest.mark.parametrize("labels", [[], [0, 1, 1, 1, 2, 0]])
def test_exportable_methods_take_no_words_or_uneven_ones(name, labels):
    labels = torch.tensor(labels, dtype=torch.long)
    episodes = changed(batch(), support=lambda s: s[:, : len(labels)], labels=lambda _: labels)
    logits = method(name)(episodes)
    assert logits.shape[-1] == SIZES.base + len(labels.unique())
    assert logits.isfinite().all()


@every_method
@pytest.mark.parametrize("audio", [(5, 12), (1, 4)])
def test_the_streams_may_differ_in_steps_and_width(name, audio):
    sizes = Sizes(SIZES.base, *audio, by_stream={"video": (SIZES.frames, SIZES.dim)})
    model = method(name, sizes=sizes).float()
    labels = torch.arange(sizes.base).repeat(4)
    clips = {s: torch.randn(24, *sizes[s].shape[1:]) for s in BOTH}
    model.start({s: TrainingSet(partial(iter, [clips[s]]), labels) for s in BOTH})
    model.double()
    logits = model({s: episodes(sizes=sizes[s]) for s in BOTH})
    assert logits.shape == (2, 6, SIZES.base + 3) and logits.isfinite().all()
    replaced = torch.tensor([[4, 0, 2], [1, 5, 3]]) if model.role == "generalised" else None
    training = {s: episodes(sizes=sizes[s], role=model.role, replaced=replaced) for s in BOTH}
    training = changed(training, query=torch.Tensor.requires_grad_)
    model.train().loss(training, torch.tensor([[0, 0, 1, 1, 2, -1]] * 2)).backward()
    assert all(e.query.grad.abs().sum() > 0 for e in training.values())
    assert all(p.grad is not None for p in model.parameters() if p.requires_grad)


def test_bootstrapping_takes_the_steps_of_sgd_on_the_fused_heads():
    sizes = Sizes(SIZES.base, 5, 12, by_stream={"video": (3, 8)})
    model = method("bootstrapped-maml", sizes=sizes)
    both = {stream: episodes(count=1, sizes=sizes[stream]) for stream in BOTH}
    logits, targets = model(both).detach(), torch.arange(6)[None]
    changes = {s: torch.zeros(1, 9, *sizes[s].shape[1:]).double().requires_grad_() for s in BOTH}
    # A stream's rate is for its own loss, on sums over its frames.
    groups = [{"params": changes[s], "lr": 2 * model.rates[s] * sizes[s].frames} for s in BOTH]
    optimiser = torch.optim.SGD(groups)

    def changed_logits():
        return logits + sum(products(both[s].query, changes[s]) for s in BOTH) / 2

    for _ in range(model.target_steps):
        optimiser.zero_grad()
        F.cross_entropy(changed_logits()[0], targets[0]).backward()
        optimiser.step()
    assert_close(model.bootstrapped(logits, both, targets), changed_logits())


@pytest.mark.parametrize("ways", [3, 9])
def test_episodes_of_the_papers_width_are_scored_by_plain_distances(ways):
    sizes, labels = Sizes(base=2, frames=9, dim=2048), np.repeat(np.arange(12), 4)
    stored, head = torch.randn(len(labels), 9, 2048).half(), ProtoNet(sizes)
    head.base.normal_()
    draw = Sampler(labels, 2, EpisodeShape(ways, 1, 2), "test").draw(2, np.random.default_rng(0))
    fast = scoring.logits_of(Fused({"video": head}), draw, {"video": Embeddings(stored)})
    for logits, support, query in zip(fast, draw.support, draw.query, strict=True):
        rows = torch.cat([head.base, stored[support].float()])
        distances = (stored[query].float()[:, None] - rows).square().sum(dim=-1).mean(dim=-1)
        assert_close(logits, distances / -64, rtol=1e-4, atol=1e-3)
