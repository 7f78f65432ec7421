import numpy as np
import plain_heads
import pytest
import torch

from shotlab import heads
from shotlab.errors import ShotlabError
from shotlab.heads import HEADS
from shotlab.heads.pt_map import balancing_offsets

WAY = 4
TRANSDUCTIVE = {
    *("soft_kmeans", "bd_cspn", "laplacian_shot", "tim", "alpha_tim", "pt_map"),
    "transductive_finetune",
}
SHORT = {"steps": 12, "lr": 0.02}
SETTINGS = [
    ("prototypes", {}),
    ("simpleshot", {}),
    ("simpleshot", {"centre": True, "metric": "cosine"}),
    ("matching", {}),
    ("logistic", {}),
    ("logistic", {"c": 1000}),
    ("ridge", {"penalty": 0.3}),
    ("finetune", SHORT),
    ("soft_kmeans", {"steps": 3}),
    ("bd_cspn", {"top": 2, "keep_shift": True}),
    ("bd_cspn", {"top": None, "keep_shift": False}),
    ("laplacian_shot", {"keep_shift": True}),
    ("laplacian_shot", {"neighbours": 1, "weight": 2, "keep_shift": False}),
    ("tim", SHORT),
    ("tim", SHORT | {"metric": "cosine", "marginal": 0.5, "conditional": 0.7}),
    ("alpha_tim", SHORT | {"alpha": 2.5}),
    ("pt_map", {"steps": 4}),
    ("pt_map", {"steps": 4, "centre": False, "power": 0.8, "rate": 0.5}),
    ("transductive_finetune", SHORT),
    ("transductive_finetune", SHORT | {"metric": "euclidean"}),
]
each_head = pytest.mark.parametrize("name", HEADS)


def episodes(noise=1.0, counts=(2, 6, 3, 2), count=3):
    """Each episode has the classes' sizes in another order, and its images shuffled."""
    centres = torch.randn(count, WAY, 24, dtype=torch.float64)

    def drawn(sizes):
        ordered = torch.arange(WAY).repeat_interleave(torch.tensor(sizes))
        labels = torch.stack(
            [torch.randperm(WAY)[ordered][torch.randperm(len(ordered))] for _ in range(count)]
        )
        points = centres[torch.arange(count)[:, None], labels]
        return points + noise * torch.randn_like(points), labels

    return *drawn(counts), *drawn([5] * WAY)


def quick(name):
    return heads.get(name, **({"steps": 5} if "steps" in HEADS[name].model_fields else {}))


@pytest.mark.parametrize(("name", "options"), SETTINGS, ids=str)
def test_a_head_gives_what_its_plain_form_gives(name, options):
    support, labels, query, _ = episodes(noise=1.5)
    head = heads.get(name, **options)
    with torch.no_grad():
        found = head(support, labels, query, way=WAY)
    plain = getattr(plain_heads, name)
    expected = torch.stack([plain(*one, head) for one in zip(support, labels, query, strict=True)])
    torch.testing.assert_close(found.log_softmax(2), expected.log_softmax(2), atol=2e-3, rtol=0)


def test_the_svm_is_svm_logits():
    *task, _ = episodes()
    expected = heads.svm_logits(*task, way=WAY, c=0.01)
    torch.testing.assert_close(heads.get("svm", c=0.01)(*task, way=WAY), expected)


@pytest.mark.parametrize(("shot", "alpha"), [(1, 2), (3, 5), (5, 7)])
def test_alpha_tim_chooses_its_alpha_by_the_shot(shot, alpha):
    *task, _ = episodes(counts=[shot] * WAY)
    chosen, given = (
        heads.get("alpha_tim", **SHORT, alpha=a)(*task, way=WAY) for a in (None, alpha)
    )
    torch.testing.assert_close(chosen, given)


@each_head
def test_clear_classes_are_told_apart_from_an_unbalanced_support(name):
    support, labels, query, answers = episodes(noise=0.2, counts=(1, 8, 3, 1))
    with torch.inference_mode():
        logits = heads.get(name)(support.float(), labels, query.float(), way=WAY)
    assert logits.dtype == torch.float32
    assert torch.equal(logits.argmax(2), answers)


@each_head
def test_the_order_of_the_images_and_the_other_episodes_change_nothing(name):
    (support, labels, query, _), head = episodes(), quick(name)
    known, asked = torch.randperm(support.shape[1]), torch.randperm(query.shape[1])
    alone = head(support[1:2, known], labels[1:2, known], query[1:2, asked], way=WAY)
    together = head(support, labels, query, way=WAY)
    torch.testing.assert_close(alone, together[1:2, asked], atol=1e-5, rtol=0)


@each_head
def test_a_head_is_transductive_if_and_only_if_other_queries_move_a_query(name):
    (support, labels, query, _), head = episodes(), quick(name)
    few, many = (head(support, labels, query[:, :n], way=WAY)[:, :6] for n in (6, None))
    assert head.transductive == (name in TRANSDUCTIVE)
    assert head.transductive == (not torch.allclose(few, many, atol=1e-9, rtol=0))


@each_head
def test_awkward_features_give_numbers_and_are_left_as_they_were(name):
    support, labels, query, _ = episodes(counts=[1] * WAY, count=4)
    for points in (support, query):
        points[0], points[1] = 0, 1
        points[2] *= 1e6
    for count in (0, 1, 7):
        task = support.float(), labels, query[:, :count].float()
        before = [part.clone() for part in task]
        logits = quick(name)(*task, way=WAY)
        assert logits.shape == (4, count, WAY)
        assert logits.isfinite().all()
        assert all(map(torch.equal, task, before))


@each_head
def test_nan_stays_in_its_episode(name):
    (support, labels, query, _), head = episodes(), quick(name)
    clean = head(support, labels, query, way=WAY)
    support[0, 0, 0] = torch.nan
    logits = head(support, labels, query, way=WAY)
    assert logits[0].isnan().any()
    torch.testing.assert_close(logits[1:], clean[1:], atol=1e-5, rtol=0)


@each_head
def test_gradients_pass_through_the_heads_that_say_so(name):
    (support, labels, query, _), head = episodes(count=1), quick(name)
    task = support[..., :4].requires_grad_(), query[:, :5, :4].requires_grad_()
    assert head(task[0], labels, task[1], way=WAY).requires_grad == head.differentiable
    if head.differentiable:
        assert torch.autograd.gradcheck(
            lambda s, q: head(s, labels, q, way=WAY), task, atol=1e-4, fast_mode=True
        )


def test_episodes_in_groups_get_what_they_get_together(monkeypatch):
    *task, _ = episodes()
    together = quick("tim")(*task, way=WAY)
    monkeypatch.setattr(HEADS["tim"], "group_bytes", 1)
    torch.testing.assert_close(quick("tim")(*task, way=WAY), together)


@pytest.mark.parametrize("scale", [1, 30, 300])
def test_the_transport_gives_each_class_its_share_however_sure_the_logits(scale):
    logits = scale * torch.randn(20, 5, 23)
    logits[:, 0] += scale
    plan = (logits + balancing_offsets(logits, torch.zeros(20, 5, 1))).softmax(1)
    torch.testing.assert_close(plan.sum(2), torch.full((20, 5), 23 / 5), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tin", {}, 'no head "tin". Choose from prototypes, .*tim'),
        ("tim", {"step": 3}, 'no option "step". It has steps, lr'),
        ("prototypes", {"c": 1}, "It has none"),
        ("ridge", {"penalty": 0}, "penalty=0. Input should be greater than 0"),
        ("tim", {"metric": "l1"}, "'cosine', 'squared' or 'euclidean'"),
    ],
)
def test_a_wrong_name_or_option_is_named(name, options, message):
    with pytest.raises(ShotlabError, match=message):
        heads.get(name, **options)


def test_options_may_be_numpys_numbers():
    assert heads.get("tim", steps=np.int64(3), lr=np.float32(0.5)) == heads.get(
        "tim", steps=3, lr=0.5
    )


def test_a_wrong_shape_or_a_class_without_support_is_refused():
    support, labels, query, _ = episodes()
    with pytest.raises(ValueError, match=r"Expected support \(episodes, S, D\)"):
        heads.get("tim")(support[0], labels[0], query[0], way=WAY)
    with pytest.raises(ValueError, match="Episode 0 has no support for class 4"):
        heads.get("tim")(support, labels, query, way=WAY + 1)
