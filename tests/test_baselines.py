"""Each baseline against worked figures, closed forms or another library."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.spatial.distance import cdist
from sklearn.svm import LinearSVC
from torch.testing import assert_close

from protocat.methods.base import Episodes, Sizes, cross_entropy, products, unit, usual_tau
from protocat.methods.bootstrapped_maml import divergence
from protocat.methods.inner_loop import DECAY, MOMENTUM, STEPS, descend
from protocat.methods.matchingnet import MatchingNet
from protocat.methods.metaoptnet import COST, solve_svm
from tests.episodes import SIZES, batch, episodes, method

IDENTITY = torch.eye(SIZES.dim, dtype=torch.float64)


def head(name):
    return method(name, ("audio",)).heads["audio"]


def logits(model, given):
    return model(given, model.prepare())


def vec(x):
    return (x.flatten(-2) / math.sqrt(x.shape[-2])).detach().numpy()


def averaging(attention):
    attention.query.weight.data.zero_()
    attention.value.weight.data, attention.output.weight.data = IDENTITY, IDENTITY


def test_protonet_is_minus_the_squared_distance_frame_by_frame():
    model, given = head("protonet"), episodes(count=1)
    prototypes = torch.cat([model.base, given.support[0].unflatten(0, (3, 2)).mean(dim=1)])
    expected = -cdist(vec(given.query[0]), vec(prototypes), "sqeuclidean") / usual_tau(SIZES)
    np.testing.assert_allclose(logits(model, given)[0], expected)
    model.base[1] = model.base[0].flip(0)
    assert not torch.allclose(*logits(model, given)[0, :, :2].T)


def test_matchingnet_attends_to_examples_and_not_to_their_mean():
    angles = torch.tensor([60.0, -60, 30, 30, 60]).deg2rad()
    points = torch.stack([angles.cos(), angles.sin()], dim=-1)[None, :, None]
    given = Episodes(points[:, :4], torch.tensor([0, 0, 1, 1]), points[:, 4:], "novel")
    assert logits(MatchingNet(Sizes(1, 1, 2)), given).softmax(-1)[0, 0, 0].item() == pytest.approx(
        0.65624, abs=1e-5
    )


def scalar_example(second_order):
    start = torch.zeros((), dtype=torch.float64, requires_grad=True)
    return start, descend(start, lambda w: 2 * (w - 1), 2, 0.1, second_order=second_order)


@pytest.mark.parametrize(("second_order", "gradient"), [(True, -1.6896), (False, -2.64)])
def test_maml_scalar_example(second_order, gradient):
    start, adapted = scalar_example(second_order)
    ((adapted - 3) ** 2 / 2).backward()
    assert (adapted.item(), start.grad.item()) == pytest.approx((0.36, gradient))


@pytest.mark.parametrize("second_order", [True, False])
def test_only_second_order_maml_matches_finite_differences(second_order):
    weights = torch.randn(2, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))

    def network(w):
        return (w[1] * w[0].tanh()).sum()

    def outer(start):
        gradient = torch.func.grad(lambda w: (network(w) - 1) ** 2)
        return network(descend(start, gradient, 3, 0.1, 0.5, 0.01, second_order)) ** 2

    assert (
        torch.autograd.gradcheck(outer, weights.requires_grad_(), raise_exception=False)
        == second_order
    )


def test_mamls_inner_steps_are_those_of_sgd_on_a_linear_head():
    model, given = method("maml", ("audio",)), batch(("audio",), count=1)
    support, frames = given["audio"].support[0].flatten(1), SIZES.frames
    weights = F.pad(model.base["audio"].detach().flatten(1) / frames, (0, 0, 0, 3)).requires_grad_()
    optimiser = torch.optim.SGD([weights], model.rate / frames, MOMENTUM, weight_decay=DECAY)
    for _ in range(STEPS):
        optimiser.zero_grad()
        F.cross_entropy(support @ weights.T, SIZES.base + given["audio"].labels).backward()
        optimiser.step()
    assert_close(model(given)[0], given["audio"].query[0].flatten(1) @ weights.T)


@pytest.mark.parametrize(("steps", "gradient"), [(1, -0.16896), (2, -0.321024)])
def test_bootstrapped_scalar_example(steps, gradient):
    start, adapted = scalar_example(second_order=True)
    target = descend(adapted, lambda w: w - 3, steps, 0.1).detach()
    ((adapted - target) ** 2 / 2).backward()
    assert start.grad.item() == pytest.approx(gradient)


def test_bootstrapped_loss_pulls_the_learner_to_its_target():
    learner, target = torch.randn(2, 1, 4, 5, generator=torch.Generator().manual_seed(0))
    divergence(learner.requires_grad_(), target, torch.zeros(1, 4)).backward()
    assert_close(learner.grad, (learner.softmax(-1) - target.softmax(-1)).detach() / 4)
    model, targets = method("bootstrapped-maml"), torch.arange(6)[None].repeat(2, 1)
    assert model.loss(batch(), targets) > 0
    model.target_steps = 0
    assert model.loss(batch(), targets).item() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("ridge", [0.0, 1.0])
def test_metaoptnets_svm_is_scikit_learns(ridge):
    x, y = np.random.default_rng(0).normal(size=(12, 20)), np.arange(12) % 4
    gram, labels = torch.from_numpy(x @ x.T)[None], F.one_hot(torch.from_numpy(y)).double()
    svm = LinearSVC(
        multi_class="crammer_singer", C=COST, fit_intercept=False, tol=1e-10, max_iter=10**6
    )
    expected = svm.fit(np.hstack([x, math.sqrt(ridge) * np.eye(12)]), y).coef_[:, :20]
    np.testing.assert_allclose(
        solve_svm(gram, labels, ridge, 1e-12)[0].T.numpy() @ x, expected, atol=1e-8
    )
    np.testing.assert_allclose(solve_svm(gram, labels, ridge)[0].T.numpy() @ x, expected, atol=1e-4)


@pytest.mark.parametrize(("norm", "dual"), [(1, 0.1), (16, 0.0470588)])
def test_metaoptnet_on_orthogonal_rows(norm, dual):
    eye = torch.eye(5, dtype=torch.float64)
    assert_close(
        solve_svm(norm * eye[None], eye, tolerance=1e-9)[0],
        dual * (1.25 * eye - 0.25),
        atol=1e-7,
        rtol=0,
    )


def test_feat_attends_over_classes():
    model, given = head("feat"), episodes(count=1)
    moved = replace(given, support=given.support + (given.labels == 0)[:, None, None])
    assert (logits(model, given) != logits(model, moved)).all()
    averaging(model.attention)
    model.attention.output.bias.data.zero_()
    rows = given.join(model.base, given.prototypes)
    adapted = model.attention.adapt(given, model.prepare(), given.prototypes, given.prototypes)
    assert_close(adapted, model.attention.norm(rows + rows.mean(dim=1, keepdim=True)))


def test_dfsl_borrows_the_matching_base_weight():
    model = head("dfsl")
    model.base.data = model.base.data[:, :1].repeat(1, SIZES.frames, 1)
    model.keys.data, model.query.weight.data = model.base.data[:, 0], IDENTITY
    for parameter, value in [
        (model.own_share, 0),
        (model.borrowed_share, 1),
        (model.query.bias, 0),
        (model.sharpness, 1e4),
    ]:
        parameter.data.fill_(value)
    given = replace(episodes(count=1, ways=1, shots=1), support=model.base[None, 2:3])
    assert_close(model.generate(given, model.prepare())[0, 0], unit(model.base[2]))


def test_dfsl_hides_replaced_classes_and_ignores_scale():
    model, given = (
        head("dfsl"),
        episodes(count=1, role="generalised", replaced=torch.tensor([[4, 0, 2]])),
    )
    cross_entropy(logits(model, given), torch.arange(6)[None]).backward()
    for parameter in (model.base, model.keys):
        assert not parameter.grad[[4, 0, 2]].any()
        assert parameter.grad[[1, 3, 5]].any()
    assert_close(
        logits(model, replace(given, support=3 * given.support, query=given.query / 7)),
        logits(model, given),
    )


def test_castle_synthesises_from_prototypes_and_its_dictionary():
    model, given = head("castle"), episodes(count=1)
    moved = replace(given, support=given.support + (given.labels == 0)[:, None, None])
    same = logits(model, given) == logits(model, moved)
    assert same[..., : SIZES.base].all()
    assert not same[..., SIZES.base :].any()
    averaging(model.attention)
    novel = given.prototypes
    expected = novel + (novel.sum(dim=1, keepdim=True) + model.dictionary.sum(dim=0)) / (
        3 + 2 * SIZES.base
    )
    assert_close(logits(model, given)[..., SIZES.base :], products(given.query, unit(expected)))
