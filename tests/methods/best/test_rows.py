"""The rows beside `best`: one network, transductive, and with the validation classes."""

import contextlib

import pytest
import torch
from helpers import MEMBER, VALIDATION, blobs
from photos import shotlab
from projects import ONLY_BASELINES, ROOT, new_project, plan_of, run_all, run_report
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.best_verify import (
    DATASET,
    MODEL,
    PARAMS,
    SEED,
    faults,
    in_bytes,
    pack,
    reported,
    scoring_of,
)
from shotlab.core.lab import Lab
from shotlab.data.imageset import ImageSet
from shotlab.methods.best.member import Backbone, Member
from shotlab.methods.best.network import ensemble_of, on_principal_axes
from shotlab.methods.best.params import GRID, BestParams, MuonParams, StageReadout
from shotlab.methods.best.readout import Readout
from shotlab.methods.best.student import Imitation, SingleJob, side_by_side
from shotlab.models.loading import load_model
from shotlab.models.params import ResNetParams
from shotlab.models.resnet12 import Stem, last_block
from shotlab.pipeline.checks import load_plan
from shotlab.report.best.compute import RESNET12, operations
from shotlab.report.results import Results
from shotlab.training.device import Hardware
from shotlab.training.loop import Session, train
from shotlab.training.validation import Validation


def cosines(features):
    rows = F.normalize(features.flatten(1))
    return rows @ rows.T


@torch.no_grad()
def test_a_folded_imitation_keeps_the_cosines_between_images():
    readout, maps = Readout(5, StageReadout(), 8), torch.randn(9, 5, GRID, GRID)
    imitation = Imitation([[readout] * 3])
    for weight in imitation.parameters():
        weight.normal_(std=0.1)
    imitation.fold_into(readout)
    torch.testing.assert_close(cosines(readout(maps)), cosines(imitation(maps)))


@torch.no_grad()
def test_members_side_by_side_give_the_maps_of_each():
    members, images = [Backbone([4, 6, 8, 10]), Backbone([3, 5, 7, 9])], torch.rand(6, 16, 16, 3)
    for member in members:
        member(255 * images)  # So that each has its own batch statistics.
    each = zip(*(member.eval()(255 * images) for member in members), strict=True)
    found = side_by_side(members).eval()(255 * images)
    torch.testing.assert_close(found, [torch.cat(maps, 1) for maps in each])


@torch.no_grad()
def test_a_student_starts_with_each_members_readout_facing_that_members_targets():
    members = {"a": Member(MEMBER), "b": Member(MEMBER.changed({"widths": [3, 5, 7, 9]}))}
    data, params = blobs(per_class=4), BestParams(members=["a", "b"], turns={"a": [0, 1]})
    teacher = ensemble_of(members, params, data, Hardware())
    validation = Validation(blobs(seed=1), VALIDATION, Hardware())
    job = SingleJob(teacher, data, validation, MuonParams(steps=1), 0)
    parts = teacher.stem.parts(torch.tensor(data.images))
    for stage, flat in enumerate(job.targets.split(job.wanted, 1)):
        targets = flat.unflatten(1, (params.patterns, -1))
        for reading, place in (
            (0, slice(MEMBER.widths[2 + stage])),
            (2, slice(-7 - 2 * stage, None)),
        ):
            readout, part = teacher.stem.readouts[2 * reading + stage], parts[2 * reading + stage]
            torch.testing.assert_close(job.imitations[stage].mixing[place, place], readout.mixing)
            torch.testing.assert_close(targets[..., place].flatten(1), part.half())


def test_a_student_with_one_view_comes_to_compare_images_as_its_teacher_does():
    torch.manual_seed(0)
    members = {name: Member(MEMBER.changed({"widths": [8, 8, 16, 16]})) for name in "ab"}
    data, params = blobs(size=16), BestParams(members=["a", "b"], turns={"a": [0, 1]})
    teacher = ensemble_of(members, params, data, Hardware())
    lesson = MuonParams(steps=100, adam_lr=0.02, augment={"crop_padding": 0, "jitter": 0.0})
    validation = Validation(blobs(size=16, seed=1), VALIDATION, Hardware())
    job = SingleJob(teacher, data, validation, lesson, 0)

    def distance():
        images = torch.tensor(data.images)
        return (cosines(job.network.eval()(images)) - cosines(teacher(images))).norm()

    job.validate()
    before = distance()
    train(job, Session(keep_last=True))
    assert distance() < 0.75 * before
    assert job.network.stem.operations(16) == Backbone([16, 16, 32, 32]).operations(16)


def test_an_episode_on_its_principal_axes_has_the_same_products():
    points = torch.randn(2, 12, 50) + 1
    found = torch.cat(on_principal_axes(points[:, :3], points[:, 3:]), 1)
    for ours, plain in zip(found, points, strict=True):
        torch.testing.assert_close(ours @ ours.T, cosines(plain - plain.mean(0)), rtol=0, atol=2e-4)


def test_published_compute_counts_the_operations_of_resnet12():
    params = ResNetParams(widths=[64, 160, 320, 640])
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        last_block(params).eval()(Stem(params).eval()(torch.zeros(1, 32, 32, 3)))
    assert counter.get_total_flops() == RESNET12


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    changes = ONLY_BASELINES | {
        "methods.main": ["pixels"],
        "best": {"glyphs": {"members": ["upright"], "mirror": False, "ridge": 2.0}},
        "best.glyphs.resemblance": {"weight": 0.3, "width": 8, "steps": 5},
        "best_single": {"glyphs": {"steps": 2}},
        "best_transductive": {"head": "soft_kmeans"},
        "best.symbols": {"members": ["upright"], "mirror": False},
        "best_variants.best_trainval": {"datasets": ["glyphs"], "train_on": ["train", "val"]},
        "also_score": {"imbalance": 2, "methods": ["best_transductive"]},
    }
    return run_report(run_all(new_project(tmp_path_factory.mktemp("rows"), changes)))


@pytest.mark.slow
def test_each_row_is_trained_scored_and_labelled(project):
    report = (project / "reports/demo/best.md").read_text()
    for label in ("one view", "all the queries", "validation classes too"):
        assert label in report

    with contextlib.chdir(project):
        stages = plan_of(project)
        runs = {stage.name: stage.run for stage in stages if stage.dataset == "glyphs"}
        member, both, scores = (
            runs["best_member"],
            runs["best_trainval_member"],
            Results(stages).scores,
        )
        each = [*member.images.counts.values(), *member.val_images.counts.values()]
        assert [*next(both.trainings()).job.train.counts.values()] == each
        assert both.params == member.params.changed({"keep": "last"})
    assert {name for (_, name), seeds in scores.items() if seeds[0].transductive} == {
        "best_transductive"
    }
    assert {one.split for one in scores["glyphs", "best_trainval"][0].series} == {"test"}
    assert scores["symbols", "best"][0].fingerprint != scores["glyphs", "best"][0].fingerprint


@pytest.mark.slow
def test_comparing_a_row_that_has_no_validation_scores_asks_for_the_test(project, monkeypatch):
    monkeypatch.chdir(project)
    assert "with --test" in str(shotlab("compare", "best_trainval", "best").exception)
    assert shotlab("compare", "best_trainval", "best", "--test").exit_code == 0


@pytest.mark.slow
def test_verifying_passes_the_scored_weights_and_no_others(project, monkeypatch, tmp_path):
    monkeypatch.chdir(project)
    files = {
        one.name: one.run.model_file()
        for one in plan_of(project)
        if one.run and one.dataset == "glyphs"
    }
    best, report = scoring_of(Lab.read(), "glyphs", 0), project / "reports/demo/best.md"
    test = ImageSet.load(project / "artifacts/demo/glyphs/data/test.safetensors")
    assert not [*faults(best, files["best"], test, report)]
    found = " ".join(faults(best, files["best_trainval"], test, report))
    assert "from the stored scores" in found
    # Other weights can tie in the mean of so few episodes, so the report is made wrong instead.
    first, second = reported(report.read_text(), "glyphs", 0)
    (wrong := tmp_path / "README.md").write_text(
        f"| glyphs | `best` | 0 | {first + 0.1:.2f} | {second:.2f} |"
    )
    (fault,) = faults(best, files["best"], test, wrong)
    assert fault == "5-way 1-shot is more than 0.05 points from the report."


@torch.no_grad()
@pytest.mark.parametrize(("most_bytes", "share", "error"), [(1e9, 0.6, 0.01), (0, 0.4, 0.2)])
def test_a_packed_model_is_smaller_and_gives_nearly_the_same_vectors(
    tmp_path, most_bytes, share, error
):
    """These bounds are for an untrained member. `make verify` checks the trained ones."""
    data, member = blobs(per_class=4), Member(MEMBER.changed({"widths": [8, 16, 32, 32]}))
    params = BestParams(members=["a"], resemblance={"weight": 0.3, "width": 32, "steps": 30})
    network = ensemble_of({"a": member}, params, data, Hardware())
    network.save(whole := tmp_path / "whole.safetensors", "")
    pack(whole, packed := tmp_path / "packed.safetensors", most_bytes)
    assert packed.stat().st_size < share * whole.stat().st_size
    images = torch.tensor(data.images)
    assert (load_model(packed)(images) - network(images)).norm() < error * network(images).norm()


def test_a_kernel_in_bytes_gives_what_it_gave_after_its_batch_norm():
    shapes = {"conv.weight": (8, 4, 3, 3), "norm.running_mean": (8,), "norm.running_var": (8,)}
    arrays = {f"a.{name}": (torch.rand(shape) / 99).numpy() for name, shape in shapes.items()}
    images, outputs = torch.randn(2, 4, 6, 6), []
    for layer in (arrays, in_bytes(arrays, "a")):
        kernel, mean, variance = (torch.tensor(x).float() for x in layer.values())
        outputs.append(torch.nn.functional.batch_norm(torch.conv2d(images, kernel), mean, variance))
    assert 0 < (outputs[0] - outputs[1]).norm() < 0.01 * outputs[0].norm()


def test_the_committed_weights_are_of_the_recipe_that_they_are_verified_against():
    *members, readout = scoring_of(Lab.read(ROOT / PARAMS), DATASET, SEED).lineage
    network = load_model(ROOT / MODEL)
    assert network.params == readout.params
    assert network.widths == [member.params.widths for member in members]
    assert sum(file.stat().st_size for file in (ROOT / MODEL.parent).iterdir()) < 10e6


def test_compute_is_one_seeds_with_the_teachers_and_is_unknown_without_a_count(monkeypatch):
    monkeypatch.chdir(ROOT)
    results = Results(load_plan(ROOT / "profiles/best_large.yaml"))
    counted = {
        s: one for s, one in results.records.items() if "operations" in one and s.dataset == "fc100"
    }
    member, student = (
        sum(one["operations"] for s, one in counted.items() if (s.name, s.seed) == (name, 0))
        for name in ("best_member", "best_single")
    )
    assert min(member, student) > 0
    assert operations(results, "best") == member
    assert operations(results, "best_single") == member + student
    for stage, record in counted.items():
        if stage.name == "best_member":
            del record["operations"]
    assert operations(results, "best_single") == 0
