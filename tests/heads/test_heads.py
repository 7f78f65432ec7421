import numpy as np
import pytest
import torch
from scipy.optimize import LinearConstraint, minimize

from shotlab.heads import active_set, prototype_logits, svm_logits
from shotlab.heads.scaled import ScaledHead

WAY = 3
KINDS = [
    "balanced",
    "one_shot",
    "unbalanced",
    "absent_class",
    "duplicates",
    "duplicates_across_classes",
    "one_zero_image",
    "all_zero",
    "more_images_than_features",
    "small",
    "large",
    "mixed_norms",
]


def episode(kind, seed=0):
    rng = np.random.default_rng(seed)
    labels = {
        "one_shot": [2, 0, 1],
        "unbalanced": [2, 0, 0, 0, 1, 0, 2],
        "absent_class": [0, 2, 2, 0],
    }.get(kind, [1, 0, 2, 2, 0, 1])
    width = 2 if kind == "more_images_than_features" else 8
    support, query = rng.normal(size=(len(labels), width)), rng.normal(size=(4, width))
    match kind:
        case "duplicates":
            support[4] = support[1]
        case "duplicates_across_classes":
            support[0] = support[1]
        case "one_zero_image":
            support[0] = 0
        case "all_zero":
            support[:] = 0
        case "small":
            support, query = support * 1e-4, query * 1e-4
        case "large":
            support, query = support * 1e4, query * 1e4
        case "mixed_norms":
            support *= np.logspace(-2, 2, len(labels))[:, None]
    return torch.tensor(support)[None], torch.tensor(labels)[None], torch.tensor(query)[None]


def general_solver_logits(support, labels, query, way, c):
    """The dense problem, with its variables scaled to unit curvature, given to SLSQP."""
    support, query = support[0].numpy(), query[0].numpy()
    targets = np.eye(way)[labels[0]].ravel()
    hessian = np.kron(support @ support.T + np.eye(len(support)), np.eye(way))
    unit = np.diag(hessian) ** -0.5
    unit *= unit.max()
    size = unit.max() ** -1
    curvature, slope = size * hessian * np.outer(unit, unit), size * targets * unit
    solution = minimize(
        lambda a: (a @ curvature @ a / 2 - slope @ a, curvature @ a - slope),
        np.zeros(len(targets)),
        jac=True,
        method="SLSQP",
        bounds=[(None, top) for top in c * targets / unit],
        constraints=LinearConstraint(np.kron(np.eye(len(support)), np.ones(way)), 0, 0),
        options={"ftol": 1e-15, "maxiter": 1000},
    )
    return query @ support.T @ (solution.x * unit).reshape(-1, way)


@pytest.mark.parametrize("c", [0.1, 5.0])
@pytest.mark.parametrize("kind", KINDS)
def test_svm_logits_agree_with_a_general_solver(kind, c):
    for seed in range(3):
        support, labels, query = episode(kind, seed)
        expected = general_solver_logits(support, labels, query, WAY, c)
        logits = svm_logits(support, labels, query, way=WAY, c=c)[0]
        np.testing.assert_allclose(logits, expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("kind", KINDS)
def test_svm_gradient_agrees_with_finite_differences(kind):
    support, labels, query = episode(kind)
    unit = {"small": 1e-4, "large": 1e4}.get(kind, 1)

    def logits(support, query):
        return svm_logits(support * unit, labels, query * unit, way=WAY) / min(unit, 1) ** 2

    inputs = (support / unit).requires_grad_(), (query / unit).requires_grad_()
    assert torch.autograd.gradcheck(logits, inputs, eps=1e-5, atol=1e-5, rtol=1e-3, fast_mode=True)


@pytest.mark.parametrize("norm", [1e-20, 1e-6, 1e3, 1e6, 1e9, 1e15])
@pytest.mark.parametrize("kind", ["balanced", "duplicates", "duplicates_across_classes"])
@pytest.mark.parametrize("seed", range(5))
def test_svm_solves_at_any_norm(kind, norm, seed):
    support, labels, _ = episode(kind, seed)
    support = (support * norm).requires_grad_()
    logits = svm_logits(support, labels, support, way=WAY)
    logits.square().sum().backward()
    assert logits.isfinite().all()
    assert support.grad.isfinite().all()
    if norm < 1:  # Every image is inside the margin, so the dual sits on its bounds.
        dual = 0.1 * (WAY * torch.eye(WAY).double()[labels] - 1) / (WAY - 1)
        torch.testing.assert_close(logits, support @ support.mT @ dual, rtol=1e-6, atol=0)
    else:  # The margin is hard, but for the first two images, which may be one under two labels.
        top = logits.detach()[0, 2:].topk(2)
        assert top.indices[:, 0].tolist() == labels[0, 2:].tolist()
        assert (top.values[:, 0] - top.values[:, 1]).min() == pytest.approx(1, abs=0.01)


def test_an_episode_is_solved_the_same_alone_and_in_a_batch():
    episodes = [episode(kind) for kind in ("balanced", "large", "all_zero", "duplicates")]
    together = svm_logits(*(torch.cat(parts) for parts in zip(*episodes, strict=True)), way=WAY)
    alone = torch.cat([svm_logits(*one, way=WAY) for one in episodes])
    torch.testing.assert_close(together, alone, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("head", [svm_logits, prototype_logits])
def test_no_episodes_give_no_logits(head):
    assert head(*(part[:0] for part in episode("balanced")), way=WAY).shape == (0, 4, WAY)


def test_a_support_that_is_not_finite_spoils_only_its_own_episode():
    support, labels, query = (part.repeat_interleave(2, 0) for part in episode("balanced"))
    support[0, 0, 0] = torch.nan
    logits = svm_logits(support, labels, query, way=WAY)
    assert logits[0].isnan().all()
    torch.testing.assert_close(logits[1:], svm_logits(*episode("balanced"), way=WAY))


@pytest.mark.parametrize("head", [svm_logits, prototype_logits])
def test_the_order_of_the_support_does_not_matter(head):
    support, labels, query = episode("unbalanced")
    order = torch.randperm(labels.shape[1])
    torch.testing.assert_close(
        head(support[:, order], labels[:, order], query, way=WAY),
        head(support, labels, query, way=WAY),
    )


@pytest.mark.parametrize("head", [svm_logits, prototype_logits])
def test_heads_keep_their_precision_under_autocast(head):
    support, labels, query = episode("balanced")
    with torch.autocast("cpu", torch.bfloat16):
        logits = head(support.float(), labels, query.float(), way=WAY)
    torch.testing.assert_close(logits, head(support, labels, query, way=WAY).float())


def test_prototypes_are_class_means():
    support, labels, query = episode("absent_class")
    logits = prototype_logits(support, labels, query, way=WAY)[0]
    for label in (0, 2):
        mean = support[0, labels[0] == label].mean(0)
        torch.testing.assert_close(logits[:, label], -(query[0] - mean).square().mean(1))
    assert logits[:, 1].isneginf().all()


def test_bad_arguments_are_named():
    support, labels, query = episode("balanced")
    with pytest.raises(ValueError, match="episodes, S, D"):
        svm_logits(support[0], labels[0], query[0], way=WAY)
    with pytest.raises(ValueError, match="from 0 to 2"):
        svm_logits(support, labels + 1, query, way=WAY)
    with pytest.raises(ValueError, match="c must be positive"):
        svm_logits(support, labels, query, way=WAY, c=0)


def test_a_pooling_head_is_the_head_on_each_maps_mean():
    support, query = torch.randn(2, 6, 4, 3, 3), torch.randn(2, 5, 4, 3, 3)
    labels = torch.arange(3).repeat(2, 2)
    expected = svm_logits(support.mean((3, 4)), labels, query.mean((3, 4)), way=3)
    torch.testing.assert_close(ScaledHead("svm", pool=True)(support, labels, query, 3), expected)
    assert not torch.allclose(ScaledHead("svm")(support, labels, query, 3), expected)


def test_a_normalising_head_ignores_a_shift_a_gain_and_the_other_queries():
    maps = torch.randn(2, 10, 8, 2, 2, generator=torch.Generator().manual_seed(0))
    support, query, labels = maps[:, :6], maps[:, 6:], torch.arange(3).repeat(2, 2)
    head = ScaledHead("svm", pool=True, normalise=True)
    logits = head(support, labels, query, 3)
    torch.testing.assert_close(head(7 * support + 3, labels, 7 * query + 3, 3), logits)
    torch.testing.assert_close(head(support, labels, query[:, :1], 3), logits[:, :1])
    assert head(0 * support, labels, 0 * query, 3).isfinite().all()


@pytest.mark.parametrize("rank", [3, 200])
@pytest.mark.parametrize("norm", [0.3, 3, 25])
def test_guessing_the_bounds_in_float32_gives_the_interior_points_logits_and_gradients(
    rank, norm, monkeypatch
):
    labels = torch.randint(WAY, (3, 30))
    rows = torch.nn.functional.normalize(
        (torch.randn(3, 40, rank) @ torch.randn(rank, 200)).relu(), dim=2
    )
    weights = torch.randn(3, 10, WAY)

    def solved(rows):
        logits = svm_logits(rows.requires_grad_()[:, :30], labels, rows[:, 30:], way=WAY)
        return logits, torch.autograd.grad((weights * logits).sum(), rows)[0]

    fast = solved(norm * rows)
    monkeypatch.setattr(active_set, "MAX_GUESSES", 0)
    for ours, exact in zip(fast, solved(norm * rows.double()), strict=True):
        assert (ours - exact).norm() < 1e-3 * exact.norm()
