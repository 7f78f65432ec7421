"""The catalogue's trained methods, beside plain forms of their papers' equations."""

import pytest
import torch
from helpers import VALIDATION, assert_identical, blobs
from projects import ONLY_BASELINES, new_project, plan_of, run_all
from torch import nn
from torch.nn import functional as F

import shotlab
from shotlab.classifier import Classifier
from shotlab.core.lab import DataParams, Lab
from shotlab.data.params import EpisodeShape
from shotlab.errors import ShotlabError
from shotlab.evaluation.protocol import Benchmark
from shotlab.evaluation.scores import Scores
from shotlab.methods import anil, baseline_plus, feat, fomaml, relation_net
from shotlab.models.learner import Batch, Support
from shotlab.models.loading import load_model
from shotlab.training.device import Hardware
from shotlab.training.recipe import Run
from shotlab.training.validation import Validation

RECIPES = {one.RECIPE.name: one.RECIPE for one in (baseline_plus, relation_net, feat, anil, fomaml)}
EPISODES = {"episode": {"way": 3, "shot": 2, "queries": 3}, "episodes_per_step": 1}
INNER = EPISODES | {"inner_steps": 2, "test_steps": 3, "inner_lr": 0.1}
SMALL = {
    "baseline_plus": {"batch_size": 16, "augment": {"crop_padding": 0, "flip": False}},
    "relation_net": EPISODES,
    "feat": EPISODES | {"dropout": 0.0, "temperature": 4.0},
    "anil": INNER,
    "fomaml": INNER,
}
LONGER = {name: {"steps": 50} for name in SMALL} | {
    "anil": {"steps": 80, "inner_lr": 0.5, "filters": 16},
    "fomaml": {"steps": 30},
}
LABELS = torch.tensor([[2, 0, 1, 0, 2, 1], [0, 0, 1, 2, 2, 2]])


def job_of(name, size=16, **changes):
    section = SMALL[name] | {"filters": 8, "lr": 0.01} | changes
    lab = Lab.model_construct(
        values={name: section}, data={"toy": DataParams(size=size)}, validation=VALIDATION
    )
    validation = Validation(blobs(size=size, seed=1), VALIDATION, Hardware())
    given = {"train": blobs(24, size=size), "episodes": validation}
    return RECIPES[name].job(Run(lab, RECIPES[name], "toy", 0, cache=given))


def task(name):
    """A network in float64, and two episodes' support and queries as its head takes them."""
    network = job_of(name, 32).network.double()
    features = network(255 * torch.rand(20, 32, 32, 3).double()).unflatten(0, (2, 10))
    return network, features[:, :6], features[:, 6:]


def gradients(logits, weights):
    loss = F.cross_entropy(logits.flatten(0, 1), torch.arange(8) % 3)
    return torch.autograd.grad(loss, weights, retain_graph=True)


def test_baseline_plus_trains_on_cosines_of_the_flattened_maps():
    job, images = job_of("baseline_plus", 32, scale=3.0), 255 * torch.rand(4, 32, 32, 3)
    maps, classifier = job.network.eval().stem[0](images), job.model[1]
    expected = 3 * F.cosine_similarity(maps.flatten(1)[:, None], classifier.weight, dim=2)
    torch.testing.assert_close(classifier(job.network(images).mean((2, 3))), expected)


def test_a_relation_is_the_module_on_a_class_and_a_query_joined_in_depth():
    network, support, query = task("relation_net")
    head = network.eval().head
    assert support.shape[2:] == (8, 8, 8)
    logits = head(support, LABELS, query, 3)
    for episode, number, label in torch.cartesian_prod(*map(torch.arange, logits.shape)):
        mean = support[episode, LABELS[episode] == label].mean(0)
        pair = torch.cat([mean, query[episode, number]])[None]
        torch.testing.assert_close(
            logits[episode, number, label], head.rest(head.first(pair))[0, 0]
        )


def test_relation_scores_are_regressed_on_the_matches():
    scores, labels = torch.tensor([[[0.5, 0.1], [0.2, 0.9]]]), torch.tensor([[0, 1]])
    loss = job_of("relation_net").network.loss(Batch(scores.logit(), labels, scores, labels))
    assert loss.item() == pytest.approx((0.5**2 + 0.1**2 + 0.2**2 + 0.1**2) / 4)


def attended(head, members):
    """torch's own attention, with the head's weights."""
    attention = nn.MultiheadAttention(8, 1).double()
    attention.in_proj_weight, attention.out_proj = head.projections.weight, head.out[0]
    return head.norm(members + attention(members, members, members)[0])


def test_feat_measures_the_queries_against_prototypes_that_attended_to_each_other():
    network, support, query = task("feat")
    logits = network.head(support, LABELS, query, 3)
    for found, rows, labels, queries in zip(logits, support, LABELS, query, strict=True):
        means = torch.stack([rows[labels == label].amax((2, 3)).mean(0) for label in range(3)])
        distances = torch.cdist(queries.amax((2, 3)), attended(network.head, means))
        torch.testing.assert_close(found, -distances.square() / 4)


def test_feats_second_loss_adapts_each_class_with_its_queries():
    job, labels = job_of("feat", contrastive=0.3), torch.tensor([[2, 0, 1, 0, 2, 1, 1, 2, 0]])
    head, maps = job.network.double().head, torch.randn(1, 9, 8, 1, 1).double()
    classes = [attended(head, maps[labels == label].flatten(1)) for label in range(3)]
    distances = torch.cdist(torch.cat(classes), torch.stack(classes).mean(1))
    second = F.cross_entropy(-distances.square() / 4, torch.arange(9) // 3)
    logits, truth = torch.randn(1, 3, 3).double(), labels[:, 6:]
    loss = job.network.loss(Batch(logits, truth, maps[:, 6:], truth, maps[:, :6], labels[:, :6]))
    torch.testing.assert_close(loss, F.cross_entropy(logits[0], truth[0]) + 0.3 * second)


@pytest.mark.parametrize(("training", "steps"), [(True, 2), (False, 3)])
def test_anil_has_the_logits_and_the_second_order_gradient_of_autograd(training, steps):
    network, support, query = task("anil")
    head, expected = network.head.train(training), []
    for rows, labels, queries in zip(support.flatten(2), LABELS, query.flatten(2), strict=True):
        weights = list(head.linear.parameters())
        for _ in range(steps):
            loss = F.cross_entropy(F.linear(rows, *weights), labels)
            slopes = torch.autograd.grad(loss, weights, create_graph=True)
            weights = [weight - 0.1 * slope for weight, slope in zip(weights, slopes, strict=True)]
        expected.append(F.linear(queries, *weights))
    logits, expected = head(support, LABELS, query, 3), torch.stack(expected)
    torch.testing.assert_close(logits, expected)
    learning = [weight for weight in network.parameters() if weight.requires_grad]
    torch.testing.assert_close(gradients(logits, learning), gradients(expected, learning))


def test_fomamls_gradient_is_that_of_a_fine_tuned_copy():
    network, support, query = task("fomaml")
    learning, copies, expected = [*network.head.body, *network.head.linear.parameters()], [], []
    for images, labels, queries in zip(support, LABELS, query, strict=True):
        blocks = [
            nn.Sequential(nn.Conv2d(n, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8))
            for n in (3, 8, 8, 8)
        ]
        layers = [part for block in blocks for part in (block, nn.ReLU(), nn.MaxPool2d(2))]
        copy = nn.Sequential(*layers, nn.Flatten(), nn.Linear(32, 3)).double()
        for theirs, ours in zip(copy.parameters(), learning, strict=True):
            theirs.data.copy_(ours)
        optimizer = torch.optim.SGD(copy.parameters(), 0.1)
        for _ in range(2):
            optimizer.zero_grad()
            F.cross_entropy(copy(images), labels).backward()
            optimizer.step()
        for _, norm in blocks:
            norm.register_forward_hook(with_the_supports_statistics)
        expected.append(copy(torch.cat([images, queries]))[6:])
        copies += copy.parameters()
    logits, expected = network.head(support, LABELS, query, 3), torch.stack(expected)
    torch.testing.assert_close(logits, expected)
    theirs, count = gradients(expected, copies), len(learning)
    summed = tuple(map(torch.add, theirs[:count], theirs[count:]))
    torch.testing.assert_close(gradients(logits, learning), summed)


def with_the_supports_statistics(norm, given, _):
    x = given[0].movedim(1, -1)
    seen = x[:6].flatten(0, 2)
    x = (x - seen.mean(0)) / (seen.var(0, correction=0) + norm.eps).sqrt()
    return (norm.weight * x + norm.bias).movedim(-1, 1)


@pytest.mark.parametrize("name", RECIPES)
def test_it_learns_what_serves_new_classes_and_is_stored_as_it_is(name, tmp_path):
    job = job_of(name, **LONGER[name])
    benchmark = Benchmark(blobs(12, size=16, seed=2), 0, Hardware())

    def accuracy(network):
        """The benchmark refuses a method that is not inductive."""
        benchmark.stem_features.clear()
        shape = EpisodeShape(way=3, shot=2, queries=5)
        return benchmark.accuracies(network.eval(), [shape], 20)[0].mean()

    before = accuracy(job.network)
    for step in range(job.steps):
        job.step(step)
    job.network.save(path := tmp_path / "model.safetensors", "", 16)
    loaded = Hardware().place(load_model(path))
    assert accuracy(loaded) > before + 10
    with torch.no_grad():
        images = torch.tensor(blobs(1, size=16).images)
        ours, stored = (
            one.eval().head(one(images[:6])[None], LABELS[:1], one(images[6:])[None], 3)
            for one in (job.network, loaded)
        )
    assert_identical(ours, stored)


@pytest.mark.parametrize("name", RECIPES)
def test_predict_runs_it_with_its_own_head(name, tmp_path):
    network = job_of(name).network.eval()
    network.save(tmp_path / "model.safetensors", "toy", 16)
    images = torch.randint(256, (8, 16, 16, 3), dtype=torch.uint8)
    classifier = Classifier(tmp_path / "model.safetensors").fit(images[:6].numpy(), LABELS[0])
    learner = network.eval()
    with torch.no_grad():
        features = learner.embed(learner.stem(images.float()))[None]
        logits = learner.fit(Support(features[:, :6], LABELS[:1], 3))(features[:, 6:])
    found = classifier.predict_proba(images[6:].numpy())
    assert found.argsort().tolist() == logits[0].argsort().tolist()
    with pytest.raises(ShotlabError, match="adapts to the support"):
        classifier.save(tmp_path / "classifier.safetensors")


def test_a_learned_last_layer_takes_fewer_classes_and_refuses_more(tmp_path):
    network, support, query = task("anil")
    assert network.head(support, LABELS % 2, query, 2).shape == (2, 4, 2)
    with pytest.raises(ShotlabError, match="outputs for 3 classes, and the task has 4"):
        network.head(support, LABELS, query, 4)
    for place in ("evaluate.way", "validation.way"):
        with pytest.raises(ShotlabError, match=f"{place} is 6.\nRaise anil.episode.way"):
            plan_of(new_project(tmp_path, ONLY_BASELINES | {"methods.main": ["anil"], place: 6}))


def test_only_listed_methods_are_trained_and_each_by_its_own_code(tmp_path):
    listed = ONLY_BASELINES | {"methods.main": ["feat", "anil"]}
    steps = plan_of(new_project(tmp_path, listed))
    uses = {s.name: "feat.py" in [path.name for path in s.code] for s in steps}
    assert uses == {"download": False, "feat": True, "anil": False, "evaluate_trained": True}


def test_a_head_needs_only_its_backbone_trained_which_must_have_features(tmp_path):
    def planned(backbone):
        listed = {"methods.main": ["ridge"], "heads": {"ridge": {"backbone": backbone}}}
        return [stage.name for stage in plan_of(new_project(tmp_path, ONLY_BASELINES | listed))]

    assert planned("anil") == ["download", "anil", "evaluate_trained"]
    assert planned("pretrain") == ["download", "pretrain", "evaluate_heads"]
    for wrong in ("fomaml", "conv4", ["feat"]):
        with pytest.raises(ShotlabError, match=r"heads.ridge.backbone is .* Take one of pretrain"):
            planned(wrong)


def test_a_slow_method_is_validated_on_the_first_few_episodes():
    usual, few = (job_of("fomaml", validation_episodes=cap).validation for cap in (None, 2))
    for shot, episodes in few.episodes.items():
        assert len(usual.episodes[shot].support) == VALIDATION.episodes > 2
        assert episodes.support.tolist() == usual.episodes[shot].support[:2].tolist()


@pytest.mark.slow
def test_the_pipeline_and_a_notebook_give_the_same_scores(tmp_path):
    short = {"steps": 1, "filters": 4}
    sections = {"feat": short, "fomaml": short | {"inner_steps": 1, "test_steps": 1}}
    changes = {"methods.main": [*sections, "tim"], "also_score.ways": [6], "evaluate.shots": [5]}
    changes["heads"] = {"tim": {"backbone": "feat"}}
    run_all(new_project(tmp_path, ONLY_BASELINES | sections | changes))
    episodes = shotlab.benchmark("glyphs", split="test", shot=5, queries=5, episodes=4)
    for name, network, head, ways in [
        ("feat", "feat", None, {5, 6}),
        ("tim", "feat", "tim", {5, 6}),
        ("fomaml", "fomaml", None, {5}),
    ]:
        scores = Scores.load(tmp_path / f"results/demo/trained/glyphs/seed-0/scores/{name}.json")
        assert {one.way for one in scores.series} == ways
        (series,) = [one for one in scores.series if (one.split, one.way) == ("test", 5)]
        model = shotlab.load(tmp_path / "artifacts/demo/trained/glyphs/seed-0" / network)
        result = shotlab.evaluate(model, episodes, head)
        assert series.values == pytest.approx(result.accuracies, abs=1e-3)
    with pytest.raises(ShotlabError, match="no features without a support"):
        shotlab.evaluate(model, episodes, "ridge")
